package kernels

import (
	"fmt"
	"strings"

	"github.com/anylane/anylane/tensor"
)

// An InputKind says where an input of an epilogue comes from.
type InputKind byte

// An input is the kernel's own result, a constant that is passed as an argument, or a strided operand.
const (
	AccumulatorInput InputKind = iota
	ScalarInput
	MemoryInput
)

// An EpilogueSpec is an epilogue's part of a spec.
type EpilogueSpec struct {
	Formula string
	Inputs  string // pairs of bytes: the kind, and the type in memory
	Out     tensor.Type
}

// write generates the macros EPILOGUE_PARAMETERS, EPILOGUE_LIST and EPILOGUE, which declare, list and pass the
// operands, and four functions: apply returns one element and store_result1 stores it; apply4 and store_result4 do so
// for a quad. Unless apply4 is told that an operand may repeat along the last axis, it has no branch.
func (s EpilogueSpec) write(text *strings.Builder) {
	parameters, names := "int quads, OUTPUT(OUT, out), int4 out_strides", "quads, out, out_at, out_strides"
	list := "V(int, quads) LISTED_OUTPUT(V, M, OUT, out) V(int4, out_strides)"
	var singles, quads []string // the formula's arguments; $ stands for a lane
	var loads string
	writeOperandMacros(text, "OUT", s.Out)
	for i := range len(s.Inputs) / 2 {
		name := fmt.Sprint("in", i)
		t := tensor.Type(s.Inputs[2*i+1])
		switch InputKind(s.Inputs[2*i]) {
		case AccumulatorInput:
			singles, quads = append(singles, "acc"), append(quads, "acc.$")
		case ScalarInput:
			declared := WrappingType(t)
			parameters = parameters + ", " + declared + " " + name
			names = names + ", " + name
			list += fmt.Sprintf(" V(%s, %s)", declared, name)
			singles, quads = append(singles, name), append(quads, name)
		case MemoryInput:
			role, at := fmt.Sprintf("IN%d_", i), fmt.Sprintf("%[1]s + (%[1]s_at + place(at, %[1]s_strides))", name)
			writeOperandMacros(text, role, t)
			parameters += fmt.Sprintf(", INPUT(%s, %[2]s), int4 %[2]s_strides", role, name)
			list += fmt.Sprintf(" LISTED_INPUT(V, M, %s, %[2]s) V(int4, %[2]s_strides)", role, name)
			names += fmt.Sprintf(", %[1]s, %[1]s_at, %[1]s_strides", name)
			loads += fmt.Sprintf(
				"    %[1]s4 q%[2]d = !repeats || %[3]s_strides.w ? LOAD4(%[4]s, %[5]s) : (%[1]s4)LOAD(%[4]s, %[5]s);\n",
				ValueType(t), i, name, role, at)
			singles, quads = append(singles, "LOAD("+role+", "+at+")"), append(quads, fmt.Sprintf("q%d.$", i))
		}
	}

	var lanes []string
	result := ValueType(s.Out)
	for _, lane := range []string{"x", "y", "z", "w"} {
		lanes = append(lanes, "formula("+strings.ReplaceAll(strings.Join(quads, ", "), "$", lane)+")")
	}

	fmt.Fprintf(text, `#define EPILOGUE_PARAMETERS %s
#define EPILOGUE_LIST(V, M) %s
#define EPILOGUE %s
%s
INLINE %s apply(float acc, int4 at, EPILOGUE_PARAMETERS) { return formula(%s); }
INLINE void store_result1(float acc, int4 at, EPILOGUE_PARAMETERS) {
    STORE(OUT, out + (out_at + place(at, out_strides)), apply(acc, at, EPILOGUE));
}
typedef %s4 result4;
INLINE result4 apply4(float4 acc, int4 at, bool repeats, EPILOGUE_PARAMETERS) {
%s    return (result4)(%s);
}
INLINE void store_result4(float4 acc, int4 at, EPILOGUE_PARAMETERS) {
    STORE4(OUT, out + (out_at + place(at, out_strides)), apply4(acc, at, true, EPILOGUE));
}
`, parameters, list, names, s.Formula, result, strings.Join(singles, ", "), result, loads, strings.Join(lanes, ", "))
}
