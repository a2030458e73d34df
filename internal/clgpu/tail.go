package clgpu

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// A tail is the element-wise formula with which a kernel ends, and the store of its result. Each of the formula's
// inputs is the kernel's own result (the head), a constant of one element, or a strided operand.
//
// Its operands travel together as a list of one shape: the output, then the inputs that are in memory.
type tail struct {
	formula string
	inputs  []tailInput
	// tame says that nothing in the formula is likely to take a value out of the range of half precision.
	tame bool
}

type inputKind byte

const (
	headInput inputKind = iota
	scalarInput
	memoryInput
)

type tailInput struct {
	kind     inputKind
	typ      tensor.Type
	bits     int64 // of a scalar, which is an argument so that its value makes no new program
	constant bool
}

// newTail prepares a chain. With headed set, its first input is the head.
func newTail(chain ir.Chain, in []ir.Info, headed bool) (*tail, error) {
	t, kinds := &tail{tame: true}, make([]ir.Info, len(in))
	for i, v := range in {
		input := tailInput{kind: memoryInput, typ: v.Type, constant: v.Const != nil}
		switch {
		case i == 0 && headed:
			input.kind = headInput
		case v.Const.Len() == 1 && ir.IsFloat(v.Type):
			input.kind, input.bits = scalarInput, int64(math.Float32bits(float32(ir.ToFloat64(v.Const)[0])))
		case v.Const.Len() == 1:
			input.kind, input.bits = scalarInput, ir.ToInt64(v.Const)[0]
		}
		t.inputs, kinds[i] = append(t.inputs, input), ir.Info{Type: v.Type, Unranked: true}
	}
	for _, link := range chain.Links {
		// A bound, however large, cannot make a value larger.
		bounds := link.Func == ir.Clamp || link.Func == ir.Max || link.Func == ir.Min
		large := slices.ContainsFunc(link.Args, func(i int) bool { return !fitsHalf(ir.InputAt(in, i).Const) })
		squares := link.Func == ir.Mul && link.Args[0] == link.Args[1]
		t.tame = t.tame && (bounds || !large) && !squares && !slices.Contains(wildFunctions, link.Func)
	}
	traced, err := chain.InferAll(kinds)
	if err != nil {
		return nil, err
	}
	types := make([]tensor.Type, len(traced))
	for i, v := range traced {
		types[i] = v.Type
	}
	t.formula, err = printFormula(chain, types)
	return t, err
}

// wildFunctions give results that are far larger than their arguments, or that need more digits than half has.
var wildFunctions = []ir.Func{ir.Exp, ir.Pow, ir.Reciprocal, ir.Sinh, ir.Cosh, ir.Tan, ir.Cast}

// plainTail stores its only input.
func plainTail(t tensor.Type, kind inputKind) *tail {
	formula, _ := printFormula(ir.Chain{}, []tensor.Type{t})
	return &tail{formula: formula, inputs: []tailInput{{kind: kind, typ: t}}, tame: true}
}

// startingWith returns a chain of the given number of inputs that first applies f to its first input and a new second.
func startingWith(f ir.Func, chain ir.Chain, inputs int) ir.Chain {
	links := []ir.Link{{Map: ir.Map{Func: f}, Args: []int{0, 1}}}
	for _, link := range chain.Links {
		link.Args = slices.Clone(link.Args)
		for i, arg := range link.Args {
			switch {
			case arg == 0:
				link.Args[i] = inputs + 1
			case arg < inputs:
				link.Args[i]++
			default:
				link.Args[i] += 2
			}
		}
		links = append(links, link)
	}
	return ir.Chain{Links: links}
}

// given returns the inputs that the node supplies: all but the head.
func (t *tail) given() []tailInput { return t.inputs[flag(t.inputs[0].kind == headInput):] }

// reads returns the layouts of the given inputs.
func (t *tail) reads() []backend.Layout {
	layouts := slices.Repeat([]backend.Layout{backend.Strided}, len(t.given()))
	for i, input := range t.given() {
		if input.kind == scalarInput {
			layouts[i] = backend.Prepacked
		}
	}
	return layouts
}

// argumentBytes is what TAIL_PARAMETERS take.
func (t *tail) argumentBytes() int {
	const strided = 8 + 4 + 16
	size := 4 + strided
	for _, input := range t.inputs {
		size += [...]int{scalarInput: max(4, ir.ElementSize(input.typ)), memoryInput: strided}[input.kind]
	}
	return size
}

// list returns the operands, given the output, the shape on which the formula works, and the given inputs.
func (t *tail) list(out backend.Operand, shape ir.Shape, in []backend.Operand) []backend.Operand {
	list := append(make([]backend.Operand, 0, 1+len(in)), out)
	for i, input := range t.given() {
		if input.kind == memoryInput {
			list = append(list, in[i].With(in[i].Broadcast(shape)))
		}
	}
	return list
}

// operands is list for a formula whose result is the output. It settles how that is kept: as halves only if every input
// that varies is.
func (t *tail) operands(e *engine, out backend.Operand, in []backend.Operand) []backend.Operand {
	someHalf, allHalf := len(t.given()) < len(t.inputs), true
	for i, input := range t.given() {
		if input.kind == memoryInput && !input.constant && input.typ != tensor.Bool {
			someHalf, allHalf = true, allHalf && isHalf(in[i])
		}
	}
	e.settle(out, t.tame && someHalf && allHalf)
	return t.list(out, out.Shape, in)
}

// allInQuads reports whether a tail can work on four elements at a time.
func allInQuads(operands []backend.Operand) bool {
	return !slices.ContainsFunc(operands, func(o backend.Operand) bool {
		last := len(o.Shape) - 1
		return !inQuads(o.View) && (o.Strides[last] != 0 || o.Shape[last]%4 != 0)
	})
}

// pass adds TAIL_PARAMETERS. The operands have kernelRank axes.
func (t *tail) pass(l *launch, operands []backend.Operand, quads bool) {
	l.ints(flag(quads))
	l.strided(operands[0])
	for _, input := range t.inputs {
		switch {
		case input.kind == memoryInput:
			operands = operands[1:]
			l.strided(operands[0])
		case input.kind == scalarInput && input.typ.Bits() == 64:
			l.vector(int(int32(input.bits)), int(input.bits>>32))
		case input.kind == scalarInput:
			l.vector(int(int32(input.bits)))
		}
	}
}

// A tailSpec is a tail's part of a spec.
type tailSpec struct {
	formula string
	inputs  string // pairs of bytes: the kind, and the type in memory
	out     tensor.Type
}

func (t *tail) spec(operands []backend.Operand) tailSpec {
	inputs, out := make([]byte, 0, 2*len(t.inputs)), stored(operands[0])
	for _, input := range t.inputs {
		if input.kind == memoryInput {
			operands = operands[1:]
			input.typ = stored(operands[0])
		}
		inputs = append(inputs, byte(input.kind), byte(input.typ))
	}
	return tailSpec{t.formula, string(inputs), out}
}

// print writes the macros TAIL_PARAMETERS, TAIL_LIST and TAIL, which declare, list and pass the operands, and four
// functions: apply returns one element and finish1 stores it; apply4 and finish4 do so for a quad. Unless apply4 is
// told that an operand may repeat along the last axis, it has no branch.
func (s tailSpec) print(text *strings.Builder) {
	parameters, names := "int quads, OUTPUT(OUT, out), int4 out_strides", "quads, out, out_at, out_strides"
	list := "V(int, quads) LISTED_OUTPUT(V, M, OUT, out) V(int4, out_strides)"
	var singles, quads []string // the formula's arguments; $ stands for a lane
	var loads string
	printRole(text, "OUT", s.out)
	for i := range len(s.inputs) / 2 {
		name, t := fmt.Sprint("in", i), tensor.Type(s.inputs[2*i+1])
		switch inputKind(s.inputs[2*i]) {
		case headInput:
			singles, quads = append(singles, "head"), append(quads, "head.$")
		case scalarInput:
			declared := ring(t)
			parameters, names = parameters+", "+declared+" "+name, names+", "+name
			list += fmt.Sprintf(" V(%s, %s)", declared, name)
			singles, quads = append(singles, name), append(quads, name)
		case memoryInput:
			role, at := fmt.Sprintf("IN%d_", i), fmt.Sprintf("%[1]s + (%[1]s_at + place(at, %[1]s_strides))", name)
			printRole(text, role, t)
			parameters += fmt.Sprintf(", INPUT(%s, %[2]s), int4 %[2]s_strides", role, name)
			list += fmt.Sprintf(" LISTED_INPUT(V, M, %s, %[2]s) V(int4, %[2]s_strides)", role, name)
			names += fmt.Sprintf(", %[1]s, %[1]s_at, %[1]s_strides", name)
			loads += fmt.Sprintf(
				"    %[1]s4 q%[2]d = !repeats || %[3]s_strides.w ? LOAD4(%[4]s, %[5]s) : (%[1]s4)LOAD(%[4]s, %[5]s);\n",
				valueType(t), i, name, role, at)
			singles, quads = append(singles, "LOAD("+role+", "+at+")"), append(quads, fmt.Sprintf("q%d.$", i))
		}
	}
	var lanes []string
	result := valueType(s.out)
	for _, lane := range []string{"x", "y", "z", "w"} {
		lanes = append(lanes, "formula("+strings.ReplaceAll(strings.Join(quads, ", "), "$", lane)+")")
	}
	fmt.Fprintf(text, `#define TAIL_PARAMETERS %s
#define TAIL_LIST(V, M) %s
#define TAIL %s
%s
INLINE %s apply(float head, int4 at, TAIL_PARAMETERS) { return formula(%s); }
INLINE void finish1(float head, int4 at, TAIL_PARAMETERS) {
    STORE(OUT, out + (out_at + place(at, out_strides)), apply(head, at, TAIL));
}
typedef %s4 result4;
INLINE result4 apply4(float4 head, int4 at, bool repeats, TAIL_PARAMETERS) {
%s    return (result4)(%s);
}
INLINE void finish4(float4 head, int4 at, TAIL_PARAMETERS) {
    STORE4(OUT, out + (out_at + place(at, out_strides)), apply4(head, at, true, TAIL));
}
`, parameters, list, names, s.formula, result, strings.Join(singles, ", "), result, loads, strings.Join(lanes, ", "))
}
