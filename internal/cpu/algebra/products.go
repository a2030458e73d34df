package algebra

import (
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/elementwise"
	"github.com/anylane/anylane/internal/cpu/gemm"
	"github.com/anylane/anylane/internal/cpu/kernel/matrix"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

var productFormats = map[tensor.Type]matrix.Format{
	tensor.Float64: matrix.Float64, tensor.Int32: matrix.Int32, tensor.Uint32: matrix.Int32,
	tensor.Int64: matrix.Int64, tensor.Uint64: matrix.Int64,
}

// CanMultiply reports whether MatMul or Conv takes a node of its kind.
func CanMultiply(n *ir.Node) bool {
	_, hasFormat := productFormats[n.Inputs[0].Type]
	return hasFormat && n.Inputs[1].Len() != 0
}

// A rightOperand is the second input of a product, which is packed at load if it is a constant.
type rightOperand struct {
	engine     *task.Engine
	kernel     *matrix.Kernel
	asMatrices func(ir.View) ir.View
	prepacked  *gemm.Uniform
}

func newRightOperand(e *task.Engine, n *ir.Node, format matrix.Format, asMatrices func(ir.View) ir.View) *rightOperand {
	r := &rightOperand{engine: e, kernel: e.Matrix[format], asMatrices: asMatrices}
	if v := n.Inputs[1]; v.Const.Len() > 0 {
		r.prepacked = new(gemm.PrepackUniform(e, r.kernel, v.Const, asMatrices(ir.Dense(v.Shape))))
	}
	return r
}

// layout returns Prepacked, or else the given one.
func (r *rightOperand) layout(otherwise backend.Layout) backend.Layout {
	if r.prepacked != nil {
		return backend.Prepacked
	}
	return otherwise
}

func (r *rightOperand) packed(b backend.Builder, given backend.Operand) gemm.Uniform {
	if r.prepacked != nil {
		return *r.prepacked
	}
	return gemm.EmitUniformPack(r.engine, b, r.kernel, given.With(r.asMatrices(given.View)))
}

// MatMul prepares an ops.MatMul for which CanMultiply holds.
func MatMul(e *task.Engine, n *ir.Node) backend.Operator {
	return prepareProduct(e, n, "gemm", productFormats[n.Inputs[0].Type], func(v ir.View) ir.View { return v })
}

// SquaredDistances prepares an ops.SquaredDistances. It is a matrix product whose terms are squared differences.
func SquaredDistances(e *task.Engine, n *ir.Node) backend.Operator {
	format := matrix.Distances32
	if n.Inputs[0].Type == tensor.Float64 {
		format = matrix.Distances64
	}
	return prepareProduct(e, n, "distances", format, func(v ir.View) ir.View { return v.Permute([]int{1, 0}) })
}

// prepareProduct is given the function that makes the node's second input the right operand of an ops.MatMul.
func prepareProduct(
	e *task.Engine, n *ir.Node, name string, format matrix.Format, asRight func(ir.View) ir.View,
) backend.Operator {
	right := newRightOperand(e, n, format, func(v ir.View) ir.View { return gemm.RightMatrices(asRight(v)) })
	epilogue := elementwise.WholeEpilogue(n)
	plan := func(b backend.Builder, in, out []backend.Operand) error {
		weights, view := right.packed(b, in[1]), asRight(in[1].View)
		anchor := elementwise.Anchor{Shape: out[0].Shape, Reshapers: gemm.MatMulReshapers(in[0].View, view)}
		anchor.Emit = func(output elementwise.Output, reshaper int) {
			b.Emit(name, gemm.NewUniform(e, gemm.MatMulInput(in[0], view, anchor.Shape, reshaper), weights, output))
		}
		return epilogue.Plan(e, b, in, out[0], anchor)
	}
	reads := []backend.Layout{backend.InnerContiguous, right.layout(backend.Strided)}
	return backend.Operator{InputLayouts: reads, OutputLayout: backend.InnerContiguous, Plan: plan}
}

// Conv prepares an ops.Conv for which CanMultiply holds. Each group is a product, even in a depthwise convolution.
func Conv(e *task.Engine, n *ir.Node) backend.Operator {
	op := n.Op.(ops.Conv)
	right := newRightOperand(e, n, productFormats[n.Inputs[0].Type], func(v ir.View) ir.View { return gemm.GroupMatrices(op, v) })
	epilogue := elementwise.WholeEpilogue(n)
	plan := func(b backend.Builder, in, out []backend.Operand) error {
		axes, _ := op.WindowAxes(in[0].Shape.Spatial(), in[1].Shape.Spatial())
		x, err := padWithZeros(e, b, in[0], axes)
		if err != nil {
			return err
		}
		weights := right.packed(b, in[1])
		if len(in) > 2 {
			weights.Bias = in[2]
		}

		anchor := elementwise.Anchor{Shape: out[0].Shape, Reshapers: []elementwise.Reshaper{gemm.ByGroup(op.Groups)}}
		anchor.Emit = func(output elementwise.Output, _ int) {
			b.Emit("conv", gemm.NewUniformConv(e, x, axes, weights, output))
		}
		return epilogue.Plan(e, b, in, out[0], anchor)
	}
	reads := []backend.Layout{backend.Strided, right.layout(backend.Dense)}
	return backend.Operator{InputLayouts: reads, OutputLayout: backend.RowStrided, Plan: plan}
}

// padWithZeros is gemm.PadWithZeros for any type.
func padWithZeros(e *task.Engine, b backend.Builder, x backend.Operand, axes []ops.WindowAxis) (backend.Operand, error) {
	shape := gemm.PaddedShape(x.Shape, axes)
	if slices.Equal(shape, x.Shape) {
		return b.ToLayout(x, backend.RowStrided), nil
	}

	padded, zero := b.Temporary(x.Type, shape), b.Constant(tensor.New(x.Type))
	if err := e.Copy(b, padded, zero.With(zero.Broadcast(shape))); err != nil {
		return x, err
	}
	if x.Buffer == nil {
		return padded, nil
	}

	inside := padded.View
	for i, s := range axes {
		inside = inside.Slice(1+i, s.Before, s.In, 1)
	}
	return padded, e.Copy(b, padded.With(inside), x)
}
