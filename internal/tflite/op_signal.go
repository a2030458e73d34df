package tflite

import (
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/lower"
)

// A complex tensor is a pair of real values, so that it cannot be an input or an output of a model.
func signals() family {
	return family{"Signals", lowerings{
		"RFFT2D":      rfft2D,
		"REAL":        func(n *node) { n.out(n.complexInput().Value) },
		"IMAG":        func(n *node) { n.out(n.complexInput().imaginary) },
		"COMPLEX_ABS": complexAbs,
	}}
}

// complexAbs is hypot, which squares only the ratio of the parts, and so neither overflows nor underflows.
func complexAbs(n *node) {
	z := n.complexInput()
	a, b := n.Map(ir.Abs, z.Value), n.Map(ir.Abs, z.imaginary)
	small, large := n.Map(ir.Min, a, b), n.Map(ir.Max, a, b)
	ratio := n.Map(ir.Where, n.Map(ir.Less, small, large), n.Map(ir.Div, small, large), lower.ScalarLike(a, 1))
	n.out(n.Map(ir.Mul, large, n.Map(ir.Sqrt, n.mapScalars(ir.Add, square(n, ratio), 1))))
}

func (n *node) complexInput() value {
	z := n.inputParts(0)
	if z.imaginary == nil {
		n.failf("its input is not complex")
		z.imaginary = ir.Placeholder()
	}
	return z
}

// rfft2D transforms the last two axes. A converter writes a transform of one axis as one with a single row.
func rfft2D(n *node) {
	x := n.in(0)
	lengths := n.constantInts(1, 2)
	rank := x.Rank()
	y := n.Add(ops.DFT{OneSided: true}, n.unsqueeze(x, -1), ints(lengths[1]), ints(rank-1))
	if lengths[0] != 1 || x.Dim(-2) != 1 {
		y = n.Add(ops.DFT{}, y, ints(lengths[0]), ints(rank-2))
	}
	n.outParts(value{Value: n.sliceAt(y, rank, 0), imaginary: n.sliceAt(y, rank, 1)})
}
