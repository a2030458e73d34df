package kernels

import (
	"fmt"
	"strings"

	"github.com/anylane/anylane/tensor"
)

// An InputKind says where an input of an epilogue comes from.
type InputKind byte

// An input is the kernel's own result, a constant that is passed as an argument, or a strided operand. The last three
// kinds are operands of whose strides the compiler is told something.
const (
	AccumulatorInput InputKind = iota
	ScalarInput
	MemoryInput
	QuadInput     // it is in quads
	ColumnInput   // and the same for every row, as a bias is
	RepeatedInput // it is the same for every column
)

// knownStrides tell the compiler what a kind says of the strides of an operand.
var knownStrides = map[InputKind]string{
	QuadInput: "$_strides.w = 1; ", ColumnInput: "$_strides.zw = (int2)(0, 1); ", RepeatedInput: "$_strides.w = 0; ",
}

// A StoreClass says how many results a kernel passes through its epilogue at once.
type StoreClass byte

// The argument quads decides, or else the program.
const (
	StoreAsTold StoreClass = iota
	StoreQuads
	StoreElements
)

var quadsMacros = [...]string{StoreAsTold: "quads", StoreQuads: "1", StoreElements: "0"}

// An EpilogueSpec is an epilogue's part of a spec.
type EpilogueSpec struct {
	Formula string
	Cost    int    // as FormulaCost gives
	Inputs  string // pairs of bytes: the kind, and the type in memory
	Out     tensor.Type
	Store   StoreClass
}

// epilogueText holds the parts of epilogueTemplate.
type epilogueText struct {
	list, names, operands, strides string
	columnLoads, otherLoads        string
	singles, quads                 []string // the formula's arguments; $ stands for a lane
	accumulator                    string
}

// epilogueTemplate has the macros that declare and pass the operands, and those on which common/epilogue.cl builds. Its
// two functions serve the kernels that store their results themselves: apply returns one element, and apply4 a quad of
// which no operand repeats along the last axis.
const epilogueTemplate = `#define QUADS {quads}
#define FORMULA_COST {cost}
#define OPERANDS_LIST(V, M) LISTED_OUTPUT(V, M, OUT, out) V(int4, out_strides){list}
#define EPILOGUE_LIST(V, M) V(int, quads) OPERANDS_LIST(V, M)
#define EPILOGUE_PARAMETERS int quads OPERANDS_LIST(AS_VALUE, AS_MEMORY)
#define EPILOGUE quads, out, out_at, out_strides{names}
#define EACH_OPERAND(F) F(out){operands}
#define ASSUME_STRIDES {strides}
#define LOAD_COLUMN_INPUTS {columnLoads}
#define LOAD_OTHER_INPUTS {otherLoads}
#define FORMULA1(acc) formula({singles})
#define FORMULA4(acc) (result4)({lanes})
#define AS_ACCUMULATOR4 convert_{accumulator}4
typedef {accumulator}4 accumulator4;
typedef {result}4 result4;
{formula}
#define SEEK(name) name##_at += place(at, name##_strides);
#define CONTIGUOUS(name) name##_strides.w = 1;
INLINE {result} apply(float acc, int4 at, EPILOGUE_PARAMETERS) {
    EACH_OPERAND(SEEK)
    return FORMULA1(acc);
}
INLINE result4 apply4(float4 acc, int4 at, EPILOGUE_PARAMETERS) {
    EACH_OPERAND(CONTIGUOUS)
    EACH_OPERAND(SEEK)
    LOAD_COLUMN_INPUTS LOAD_OTHER_INPUTS
    return FORMULA4(acc);
}
`

// write generates the epilogue's code.
func (s EpilogueSpec) write(text *strings.Builder) {
	parts := epilogueText{accumulator: "float"}
	writeOperandMacros(text, "OUT", s.Out)
	if s.Store == StoreQuads {
		parts.strides = "out_strides.w = 1; "
	}
	for i := range len(s.Inputs) / 2 {
		parts.addInput(text, i, InputKind(s.Inputs[2*i]), tensor.Type(s.Inputs[2*i+1]))
	}

	var lanes []string
	for _, lane := range []string{"x", "y", "z", "w"} {
		lanes = append(lanes, "formula("+strings.ReplaceAll(strings.Join(parts.quads, ", "), "$", lane)+")")
	}

	text.WriteString(strings.NewReplacer(
		"{quads}", quadsMacros[s.Store], "{cost}", fmt.Sprint(s.Cost), "{formula}", s.Formula,
		"{list}", parts.list, "{names}", parts.names, "{operands}", parts.operands, "{strides}", parts.strides,
		"{columnLoads}", parts.columnLoads, "{otherLoads}", parts.otherLoads,
		"{singles}", strings.Join(parts.singles, ", "), "{lanes}", strings.Join(lanes, ", "),
		"{accumulator}", parts.accumulator, "{result}", ValueType(s.Out),
	).Replace(epilogueTemplate))
}

// addInput adds the formula's ith input, and writes the macros for its type if it is in memory.
func (e *epilogueText) addInput(text *strings.Builder, i int, kind InputKind, t tensor.Type) {
	name := fmt.Sprint("in", i)
	switch kind {
	case AccumulatorInput:
		e.accumulator = ValueType(t)
		e.singles = append(e.singles, "acc")
		e.quads = append(e.quads, "acc.$")
		return
	case ScalarInput:
		e.list += fmt.Sprintf(" V(%s, %s)", WrappingType(t), name)
		e.names += ", " + name
		e.singles = append(e.singles, name)
		e.quads = append(e.quads, name)
		return
	}

	role := fmt.Sprintf("IN%d_", i)
	writeOperandMacros(text, role, t)
	e.list += fmt.Sprintf(" LISTED_INPUT(V, M, %s, %[2]s) V(int4, %[2]s_strides)", role, name)
	e.names += fmt.Sprintf(", %[1]s, %[1]s_at, %[1]s_strides", name)
	e.operands += " F(" + name + ")"
	e.strides += strings.ReplaceAll(knownStrides[kind], "$", name)

	element := fmt.Sprintf("%s, %[2]s + (uint)%[2]s_at", role, name)
	e.singles = append(e.singles, "LOAD("+element+")")
	e.quads = append(e.quads, name+"_quad.$")
	load := fmt.Sprintf("%[1]s4 %[2]s_quad = %[2]s_strides.w ? LOAD4(%[3]s) : (%[1]s4)LOAD(%[3]s); ",
		ValueType(t), name, element)
	if kind == ColumnInput {
		e.columnLoads += load
	} else {
		e.otherLoads += load
	}
}
