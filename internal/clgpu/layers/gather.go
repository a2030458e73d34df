package layers

import (
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/clgpu/clruntime"
	"github.com/anylane/anylane/internal/clgpu/elementwise"
	"github.com/anylane/anylane/internal/clgpu/kernels"
	"github.com/anylane/anylane/internal/clgpu/strided"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// maxTupleWidth is how many indices the kernel takes for one element.
const maxTupleWidth = 4

// A gatherStrides describes a gather of any kind by how its operands move with each axis of the result.
type gatherStrides struct {
	first, width int // the axes of x that a tuple indexes
	x, indices   []int
	noWrap       bool
	assertion    ops.Assertion
}

// gatherLayouts are those of a gather's operands.
var gatherLayouts = backend.Operator{InputLayouts: []backend.Layout{backend.Strided, backend.Dense}, OutputLayout: backend.Strided}

// LowerGather lowers a gather along one axis.
func LowerGather(op ops.Gather) clruntime.Preparer {
	return clruntime.Stateless(gatherLayouts, func(e *clruntime.Engine, b backend.Builder, in, out []backend.Operand) error {
		emitAxisGather(e, b, op, out[0], in[0], in[1])
		return nil
	})
}

func emitAxisGather(e *clruntime.Engine, b backend.Builder, op ops.Gather, y, x, indices backend.Operand) {
	axis, _ := ir.NormaliseAxis(op.Axis, len(x.Shape))
	gatherStrides{
		first: axis, width: 1, noWrap: op.NoWrap, assertion: op.Assertion,
		x:       slices.Concat(x.Strides[:axis], make([]int, len(indices.Shape)), x.Strides[axis+1:]),
		indices: slices.Concat(make([]int, axis), indices.Strides, make([]int, len(x.Shape)-axis-1)),
	}.emit(e, b, y, x, indices)
}

// LowerGatherElements lowers a gather with an index for each element of the result.
func LowerGatherElements(op ops.GatherElements) clruntime.Preparer {
	return clruntime.Stateless(gatherLayouts, func(e *clruntime.Engine, b backend.Builder, in, out []backend.Operand) error {
		x, indices := in[0], in[1]
		axis, _ := ir.NormaliseAxis(op.Axis, len(x.Shape))
		gatherStrides{
			first: axis, width: 1, x: slices.Concat(x.Strides[:axis], []int{0}, x.Strides[axis+1:]), indices: indices.Strides,
		}.emit(e, b, out[0], x, indices)
		return nil
	})
}

// LowerGatherND lowers a gather by tuples of indices.
func LowerGatherND(op ops.GatherND) clruntime.Preparer {
	return clruntime.Stateless(gatherLayouts, func(e *clruntime.Engine, b backend.Builder, in, out []backend.Operand) error {
		x, indices := in[0], in[1]
		last := len(indices.Shape) - 1
		if indices.Shape[last] > maxTupleWidth {
			x, indices = withOneIndex(e, b, op, x, indices)
		}

		width := indices.Shape[last]
		rest := x.Strides[op.BatchDims+width:]
		gatherStrides{
			first: op.BatchDims, width: width, noWrap: op.NoWrap,
			x:       slices.Concat(x.Strides[:op.BatchDims], make([]int, last-op.BatchDims), rest),
			indices: slices.Concat(indices.Strides[:last], make([]int, len(rest))),
		}.emit(e, b, out[0], x, indices)
		return nil
	})
}

// withOneIndex returns the operands of the same gather with the axes that a tuple indexes merged into one.
func withOneIndex(e *clruntime.Engine, b backend.Builder, op ops.GatherND, x, indices backend.Operand) (_, _ backend.Operand) {
	t := wholeTuples(indices, x.Shape[op.BatchDims:])
	t.wraps = !op.NoWrap
	last := len(indices.Shape) - 1
	entries := b.Temporary(tensor.Int32, slices.Concat(indices.Shape[:last], ir.Shape{2}))
	b.Emit("locate", t.locate(e, b, entries, false))

	end := op.BatchDims + t.width
	merged := slices.Concat(x.Shape[:op.BatchDims], ir.Shape{x.Shape[op.BatchDims:end].Len()}, x.Shape[end:])
	return reshaped(b.ToLayout(x, backend.Dense), merged...), entries.With(entries.Slice(last, 0, 1, 1))
}

func (p gatherStrides) emit(e *clruntime.Engine, b backend.Builder, y, table, tuples backend.Operand) {
	x := table.With(ir.View{Shape: y.Shape, Strides: p.x, Offset: table.Offset})
	indices := elementwise.AsWords(tuples.With(ir.View{Shape: y.Shape, Strides: p.indices, Offset: tuples.Offset}))
	indices.Shape, indices.Strides = y.Shape, indices.Strides[:len(y.Shape)]
	var lengths, steps [maxTupleWidth]int
	for j := range p.width {
		lengths[j], steps[j] = table.Shape[p.first+j], table.Strides[p.first+j]
		if x.Type.Bits() == 64 { // it moves as two words
			steps[j] *= 2
		}
	}

	e.ChooseStorage(y, clruntime.IsHalf(x))
	if clruntime.StorageType(x) == clruntime.StorageType(y) {
		x, y = elementwise.AsWords(x), elementwise.AsWords(y)
		if len(y.Shape) > len(indices.Shape) {
			indices.View = indices.Unsqueeze(len(indices.Shape)).Broadcast(y.Shape)
		}
	}

	s := kernels.Spec{Kernel: "gather"}.WithOperand('X', clruntime.StorageType(x))
	s = s.WithOperand('Y', clruntime.StorageType(y))
	strided.ForEachLaunch(elementwise.InWritingOrder([]backend.Operand{y, x, indices}),
		func(views []backend.Operand) {
			l := elementwise.NewLaunch(e, s, views[0].Shape)
			l.Ints(p.width)
			l.Vector(lengths[:]...)
			l.Vector(steps[:]...)
			l.Ints(tuples.Type.Bits()/32, kernels.Flag(!p.noWrap))
			for _, o := range slices.Backward(views) {
				l.Strided(o)
			}
			l.IndexFault(p.assertion)
			b.Emit("gather", l)
		})
}
