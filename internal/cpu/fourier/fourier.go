// Package fourier is the CPU's FFT, in float32 and float64.
//
// It vectorises across transforms: a panel has one in each lane, so that no butterfly moves a number between lanes. Transforms
// that are too few or too long for that are each taken as a matrix, whose columns and then rows fill the panels. Prime factors
// up to 61 may have a radix of their own, and any length may take Bluestein's method. A real signal of even length is
// transformed as half as many complex numbers.
//
// The error is within 4ε of a result's norm for lengths up to a million, where ε is 2⁻²³ or 2⁻⁵². A NaN or an infinity spoils
// only its own transform. Denormal numbers count as zero.
//
//	fourier.go    the operator, and the problem that it states for a set of shapes
//	method.go     choosing the algorithm and its sizes
//	short.go      transforms that each fit a lane of a panel
//	long.go       the four-step FFT
//	real.go       real signals as complex ones of half the length
//	bluestein.go  Bluestein's method
//	stockham.go   the passes of a mixed-radix FFT
//	sweep.go      a step: each panel is loaded, worked on and stored
//	side.go       those loads and stores
//	tables.go     roots of unity, and the tables that a plan makes of them
package fourier

import (
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/kernel/vector"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// CanPrepare reports whether an ops.DFT or an ops.WindowedDFT is of a type that Prepare takes.
func CanPrepare(n *ir.Node) bool {
	return n.Inputs[0].Type == tensor.Float32 || n.Inputs[0].Type == tensor.Float64
}

// Prepare readies a node that CanPrepare.
func Prepare(e *task.Engine, n *ir.Node) backend.Operator {
	op, plan := n.Op, planIn[float32]
	if n.Inputs[0].Type == tensor.Float64 {
		plan = planIn[float64]
	}
	return backend.Operator{
		InputLayouts: []backend.Layout{backend.Strided}, OutputLayout: backend.Strided,
		Plan: func(b backend.Builder, in, out []backend.Operand) error { return plan(e, b, op, in, out[0]) },
	}
}

// A problem is transforms of one length. Its operands are [lines..., elements, 1 or 2 parts]. The input may have fewer elements
// than the length, and zeros then follow. The output has the first elements of the result.
type problem struct {
	in, out backend.Operand
	window  backend.Operand // [elements of the input, 1 or its parts], with no Buffer for none
	length  int
	inverse bool
	// isPacked is set where a real signal, which is the input or an inverse's output, is taken as pairs.
	isPacked bool
}

func linesOf(o backend.Operand) ir.View {
	rank := len(o.Shape) - 2
	return ir.View{Shape: o.Shape[:rank], Strides: o.Strides[:rank], Offset: o.Offset}
}

func elementsOf(o backend.Operand) int { return o.Shape[len(o.Shape)-2] }
func partsOf(o backend.Operand) int    { return o.Shape[len(o.Shape)-1] }

// hasContiguousLines reports whether the numbers of each line follow each other in memory.
func hasContiguousLines(o backend.Operand) bool { return o.Contiguous(len(o.Shape) - 2) }

// asLines gives the input and the output the form that a problem has, with as few axes of lines as will do.
func asLines(in, out backend.Operand, axis int) (_, _ backend.Operand) {
	last := len(in.Shape) - 1
	order := slices.Insert(slices.Delete(ir.Iota(last+1), axis, axis+1), last-1, axis)
	operands := []backend.Operand{in.With(in.Permute(order)), out.With(out.Permute(order))}
	for i, lines := range ir.Coalesce(linesOf(operands[0]), linesOf(operands[1])) {
		o := &operands[i]
		o.Shape, o.Strides = slices.Concat(lines.Shape, o.Shape[last-1:]), slices.Concat(lines.Strides, o.Strides[last-1:])
	}
	return operands[0], operands[1]
}

// A planner emits the steps of a problem.
type planner[T vector.Real] struct {
	problem
	engine  *task.Engine
	builder backend.Builder
	kernels vector.Fourier[T] // only to ask about
}

func planIn[T vector.Real](e *task.Engine, b backend.Builder, op ir.Op, in []backend.Operand, out backend.Operand) error {
	if in[0].Buffer == nil {
		return e.PlanReference(b, op, in, out)
	}
	p := &planner[T]{engine: e, builder: b}
	p.kernels.Use(e.Vector)
	p.state(op, in, out)

	m, ok := choose(p.sizes())
	switch {
	case !ok:
		return e.PlanReference(b, op, in, out)
	case m.columns == 0:
		return p.planShort(m)
	}
	return p.planLong(m)
}

// state sets the problem.
func (p *planner[T]) state(op ir.Op, in []backend.Operand, out backend.Operand) {
	dft, _ := op.(ops.DFT)
	if windowed, ok := op.(ops.WindowedDFT); ok {
		dft, p.window = windowed.Transform(), in[3]
	}
	axis, length, _ := dft.Signal(backend.Infos(in))
	p.length, p.inverse = length, dft.Inverse

	givesReal, read := dft.Inverse && dft.OneSided, length
	if givesReal {
		read = length/2 + 1
	}
	x := in[0].With(in[0].Slice(axis, 0, min(in[0].Shape[axis], read), 1))
	p.in, p.out = asLines(x, out, axis)
	p.window.View = ir.View{Shape: ir.Shape{x.Shape[axis], 1}, Strides: []int{1, 1}, Offset: p.window.Offset}

	switch {
	case givesReal:
		p.stateRealInverse()
	case !dft.Inverse:
		p.isPacked = partsOf(p.in) == 1 && length%2 == 0
	}
}

// sizes describes the complex transforms that the problem comes down to.
func (p *planner[T]) sizes() sizes {
	s := sizes{
		length: p.length, given: elementsOf(p.in), wanted: elementsOf(p.out),
		lines: linesOf(p.in).Shape.Len(), lanes: p.kernels.Lanes, elementBytes: 2 * p.kernels.Lanes * ir.ElementSize(p.in.Type),
	}
	if p.isPacked {
		s.length /= 2
		s.given, s.wanted = task.CeilDiv(s.given, 2), s.length
	}
	if p.isPacked && p.inverse {
		s.given = s.length
	}
	return s
}

// scale returns the operation that ends an inverse transform, for so many elements.
func (p *planner[T]) scale(elements int) operation[T] {
	factor := []T{T(1 / float64(p.sizes().length))}
	return func(x *panel[T]) {
		rows := x.rows(1)
		x.Weigh(rows, rows, 2*elements, factor, 0)
	}
}
