package elementwise

import (
	"math"
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/clgpu/clruntime"
	"github.com/anylane/anylane/internal/clgpu/kernels"
	"github.com/anylane/anylane/internal/clgpu/strided"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// An Epilogue is the element-wise formula with which a kernel ends, and the store of its result. Each of the formula's
// inputs is the kernel's own result (the accumulator), a constant of one element, or a strided operand.
//
// Its operands travel together as a list of one shape: the output, then the inputs that are in memory.
type Epilogue struct {
	formula   string
	cost      int
	byElement bool // the formula is too long to be in a program four times
	inputs    []epilogueInput
	// FitsHalf says that nothing in the formula is likely to take a value out of the range of half precision.
	FitsHalf bool
	// FixedShapes says that its node's shapes never change, so that it may have a program for just their class.
	FixedShapes bool
}

type epilogueInput struct {
	kind        kernels.InputKind
	elementType tensor.Type
	bits        int64 // of a scalar, which is an argument so that its value makes no new program
	constant    bool
	perColumn   bool // it is a constant with only a last axis
	mayResize   bool // the length of its last axis may change
}

// epilogueOf prepares a chain. With hasAccumulator set, its first input is the accumulator.
func epilogueOf(chain ir.Chain, in []ir.Info, hasAccumulator bool) (*Epilogue, error) {
	t := &Epilogue{FitsHalf: chain.KeepsHalfRange(in)}
	kinds := make([]ir.Info, len(in))
	var numbers []int
	for i, v := range in {
		input := epilogueInput{kind: kernels.MemoryInput, elementType: v.Type, constant: v.Const != nil}
		switch {
		case i == 0 && hasAccumulator:
			input.kind = kernels.AccumulatorInput
		case v.Const.Len() == 1 && v.Type == tensor.Float64:
			input.kind = kernels.ScalarInput
			input.bits = int64(math.Float64bits(ir.ToFloat64(v.Const)[0]))
		case v.Const.Len() == 1 && ir.IsFloat(v.Type):
			input.kind = kernels.ScalarInput
			value := ir.ToFloat64(v.Const)[0]
			input.bits = int64(math.Float32bits(float32(value)))
			if !math.IsNaN(value) {
				numbers = append(numbers, i)
			}
		case v.Const.Len() == 1:
			input.kind = kernels.ScalarInput
			input.bits = ir.ToInt64(v.Const)[0]
		case v.Rank() != 0:
			input.perColumn = input.constant && v.Len() == v.Dim(-1)
			input.mayResize = v.Dim(-1) == ir.Unknown
		}
		t.inputs = append(t.inputs, input)
		kinds[i] = ir.Info{Type: v.Type, Unranked: true}
	}

	traced, err := chain.InferAll(kinds)
	if err != nil {
		return nil, err
	}
	types := make([]tensor.Type, len(traced))
	for i, v := range traced {
		types[i] = v.Type
	}
	t.cost = kernels.FormulaCost(chain, types)
	t.formula, err = kernels.FormulaSource(chain, types, numbers)
	return t, err
}

// StoreOnly stores its only input.
func StoreOnly(t tensor.Type, kind kernels.InputKind) *Epilogue {
	formula, _ := kernels.FormulaSource(ir.Chain{}, []tensor.Type{t}, nil)
	return &Epilogue{formula: formula, inputs: []epilogueInput{{kind: kind, elementType: t}}, FitsHalf: true}
}

// PrependOp returns a chain of the given number of inputs that first applies f to its first input and a new second.
func PrependOp(f ir.Func, chain ir.Chain, inputs int) ir.Chain {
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

// nodeInputs returns the inputs that the node supplies: all but the accumulator.
func (t *Epilogue) nodeInputs() []epilogueInput {
	if t.inputs[0].kind == kernels.AccumulatorInput {
		return t.inputs[1:]
	}
	return t.inputs
}

// InputLayouts returns the layouts of the given inputs.
func (t *Epilogue) InputLayouts() []backend.Layout {
	layouts := slices.Repeat([]backend.Layout{backend.Strided}, len(t.nodeInputs()))
	for i, input := range t.nodeInputs() {
		if input.kind == kernels.ScalarInput {
			layouts[i] = backend.Prepacked
		}
	}
	return layouts
}

// argumentBytes is what EPILOGUE_PARAMETERS take.
func (t *Epilogue) argumentBytes() int {
	const strided = 8 + 4 + 16
	size := 4 + strided
	for _, input := range t.inputs {
		switch input.kind {
		case kernels.ScalarInput:
			size += max(4, ir.ElementSize(input.elementType))
		case kernels.MemoryInput:
			size += strided
		}
	}
	return size
}

// BroadcastOperands returns the operands, given the output, the shape on which the formula works, and the given inputs.
func (t *Epilogue) BroadcastOperands(out backend.Operand, shape ir.Shape, in []backend.Operand) []backend.Operand {
	list := append(make([]backend.Operand, 0, 1+len(in)), out)
	for i, input := range t.nodeInputs() {
		if input.kind == kernels.MemoryInput {
			list = append(list, in[i].With(in[i].Broadcast(shape)))
		}
	}
	return list
}

// Operands is BroadcastOperands for a formula whose result is the output. It chooses how that is kept: as halves only
// if every input that varies is.
func (t *Epilogue) Operands(e *clruntime.Engine, out backend.Operand, in []backend.Operand) []backend.Operand {
	someHalf := len(t.nodeInputs()) < len(t.inputs)
	allHalf := true
	for i, input := range t.nodeInputs() {
		if input.kind == kernels.MemoryInput && !input.constant && input.elementType != tensor.Bool {
			someHalf = true
			allHalf = allHalf && clruntime.IsHalf(in[i])
		}
	}
	e.ChooseStorage(out, t.FitsHalf && someHalf && allHalf)
	return t.BroadcastOperands(out, out.Shape, in)
}

// AllInQuads reports whether an epilogue can work on four elements at a time.
func AllInQuads(operands []backend.Operand) bool {
	return !slices.ContainsFunc(operands, func(o backend.Operand) bool {
		last := len(o.Shape) - 1
		return !strided.InQuads(o.View) && (o.Strides[last] != 0 || o.Shape[last]%4 != 0)
	})
}

// AddArguments adds EPILOGUE_PARAMETERS. The operands have Rank axes.
func (t *Epilogue) AddArguments(l *clruntime.Launch, operands []backend.Operand, quads bool) {
	l.Ints(kernels.Flag(quads))
	l.Strided(operands[0])
	for _, input := range t.inputs {
		switch {
		case input.kind == kernels.MemoryInput:
			operands = operands[1:]
			l.Strided(operands[0])
		case input.kind == kernels.ScalarInput && input.elementType.Bits() == 64:
			l.Vector(int(int32(input.bits)), int(input.bits>>32))
		case input.kind == kernels.ScalarInput:
			l.Vector(int(int32(input.bits)))
		}
	}
}

// Spec returns what the source of a program needs to know of the epilogue.
func (t *Epilogue) Spec(operands []backend.Operand) kernels.EpilogueSpec {
	inputs := make([]byte, 0, 2*len(t.inputs))
	out := clruntime.StorageType(operands[0])
	for _, input := range t.inputs {
		if input.kind == kernels.MemoryInput {
			operands = operands[1:]
			input.elementType = clruntime.StorageType(operands[0])
		}
		inputs = append(inputs, byte(input.kind), byte(input.elementType))
	}
	s := kernels.EpilogueSpec{Formula: t.formula, Cost: t.cost, Inputs: string(inputs), Out: out}
	if t.byElement {
		s.Store = kernels.StoreElements
	}
	return s
}

// InQuads reports whether the epilogue works on four elements at a time in a kernel that includes epilogue.cl.
func (t *Epilogue) InQuads(operands []backend.Operand) bool {
	return !t.byElement && AllInQuads(operands)
}

// SpecialisedSpec is Spec for a kernel that includes epilogue.cl, with all that the compiler may be told of the operands.
// Their last axis must keep its length when shapes change, so that its alignment does.
func (t *Epilogue) SpecialisedSpec(operands []backend.Operand) kernels.EpilogueSpec {
	s := t.Spec(operands)
	if !t.InQuads(operands) {
		s.Store = kernels.StoreElements
		return s
	}

	s.Store = kernels.StoreQuads
	inputs := []byte(s.Inputs)
	for i, input := range t.inputs {
		if input.kind == kernels.MemoryInput {
			operands = operands[1:]
			inputs[2*i] = byte(input.knownKind(operands[0]))
		}
	}
	s.Inputs = string(inputs)
	return s
}

// knownKind returns the narrowest kind that an input in memory has for all shapes.
func (in epilogueInput) knownKind(o backend.Operand) kernels.InputKind {
	last := len(o.Shape) - 1
	switch {
	case in.mayResize:
		return kernels.MemoryInput
	case o.Strides[last] == 0:
		return kernels.RepeatedInput
	case in.perColumn && (last == 0 || o.Strides[last-1] == 0 || o.Shape[last-1] == 1):
		return kernels.ColumnInput
	}
	return kernels.QuadInput
}

// VariesByRow reports whether some input is other than a constant for each column, and so may broadcast in another way
// when the shapes change.
func (t *Epilogue) VariesByRow(operands []backend.Operand, batch int) bool {
	inMemory := slices.DeleteFunc(slices.Clone(t.inputs), func(in epilogueInput) bool {
		return in.kind != kernels.MemoryInput
	})
	for i, o := range operands[1:] {
		if stride, ok := o.MergedStride(batch, len(o.Shape)-1); !inMemory[i].constant || !ok || stride != 0 {
			return true
		}
	}
	return false
}
