package tflite

import (
	"fmt"
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/lower"
	"github.com/anylane/anylane/tensor"
)

// A complex tensor is a pair of real values, so that it cannot be an input or an output of a model.
func signals() family {
	return family{"Signals", lowerings{
		"RFFT2D":      rfft2D,
		"REAL":        func(n *node) { n.out(n.complexInput(0).Value) },
		"IMAG":        func(n *node) { n.out(n.complexInput(0).imaginary) },
		"COMPLEX_ABS": complexAbs,
	}}
}

// complexConstant takes a constant apart.
func (m *graphImporter) complexConstant(t *fileTensor) value {
	pairs := fileTensor{name: t.name, element: partElements[t.element], shape: append(slices.Clone(t.shape), 2), data: t.data}
	contents, err := m.contents(&pairs)
	if err != nil {
		m.Fail(fmt.Errorf("tensor %q: %w", t.name, err))
		return value{Value: ir.Placeholder()}
	}
	part := func(i int) *ir.Value {
		return m.Add(ops.Gather{Axis: -1}, ir.Const(contents), ir.Scalar(tensor.Int64, float64(i)))
	}
	return value{Value: part(0), imaginary: part(1)}
}

// eachPart lowers an operator that only moves or selects elements, which may be quantised or complex. The formula reads
// them by way of a function, and is applied to the real and to the imaginary parts in turn.
func eachPart(formula func(n *node, part func(i int) *ir.Value) *ir.Value) func(*node) {
	return func(n *node) {
		if !n.outputTensor().isComplex() {
			n.outParts(value{Value: formula(n, n.raw)})
			return
		}
		n.outParts(value{
			Value:     formula(n, func(i int) *ir.Value { return n.complexInput(i).Value }),
			imaginary: formula(n, func(i int) *ir.Value { return n.complexInput(i).imaginary }),
		})
	}
}

func (n *node) complexProduct() value {
	x, y := n.complexInput(0), n.complexInput(1)
	return value{
		Value:     n.Map(ir.Sub, n.Map(ir.Mul, x.Value, y.Value), n.Map(ir.Mul, x.imaginary, y.imaginary)),
		imaginary: n.Map(ir.Add, n.Map(ir.Mul, x.Value, y.imaginary), n.Map(ir.Mul, x.imaginary, y.Value)),
	}
}

// complexAbs is hypot, which squares only the ratio of the parts, and so neither overflows nor underflows.
func complexAbs(n *node) {
	z := n.complexInput(0)
	a, b := n.Map(ir.Abs, z.Value), n.Map(ir.Abs, z.imaginary)
	small, large := n.Map(ir.Min, a, b), n.Map(ir.Max, a, b)
	ratio := n.Map(ir.Where, n.Map(ir.Less, small, large), n.Map(ir.Div, small, large), lower.ScalarLike(a, 1))
	n.out(n.Map(ir.Mul, large, n.Map(ir.Sqrt, n.mapScalars(ir.Add, square(n, ratio), 1))))
}

func (n *node) complexInput(i int) value {
	z := n.inputParts(i)
	if z.imaginary == nil {
		n.failf("input %d is not complex", i)
		z.imaginary = ir.Placeholder()
	}
	return z
}

// rfft2D transforms the last two axes. A converter writes a transform of one axis as one with a single row.
func rfft2D(n *node) {
	x := n.in(0)
	lengths := n.intList(1)
	n.requireShape("the list of lengths", lengths, ints(2))
	rows, columns := n.slice(lengths, 0, 0, 1), n.slice(lengths, 0, 1, 2)
	rank := x.Rank()
	y := n.Add(ops.DFT{OneSided: true}, n.unsqueeze(x, -1), columns, ints(rank-1))
	if !isZero(n.mapScalars(ir.Sub, rows, 1)) || x.Dim(-2) != 1 {
		y = n.Add(ops.DFT{}, y, rows, ints(rank-2))
	}
	n.outParts(value{Value: n.sliceAt(y, rank, 0), imaginary: n.sliceAt(y, rank, 1)})
}
