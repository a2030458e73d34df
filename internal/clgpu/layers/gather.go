package layers

import (
	"fmt"
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/clgpu/clruntime"
	"github.com/anylane/anylane/internal/clgpu/elementwise"
	"github.com/anylane/anylane/internal/clgpu/kernels"
	"github.com/anylane/anylane/internal/clgpu/strided"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
)

// maxTupleWidth is how many indices the kernel takes for one element.
const maxTupleWidth = 4

// A gatherStrides describes a gather of any kind by how its operands move with each axis of the result.
type gatherStrides struct {
	first, width int // the axes of x that a tuple indexes
	x, indices   []int
}

// LowerGather lowers a gather along one axis.
func LowerGather(op ops.Gather) clruntime.Preparer {
	return lowerStridedGather(op.NoWrap, op.Assertion, func(x, indices ir.View) gatherStrides {
		axis, _ := ir.NormaliseAxis(op.Axis, len(x.Shape))
		return gatherStrides{
			axis, 1, slices.Concat(x.Strides[:axis], make([]int, len(indices.Shape)), x.Strides[axis+1:]),
			slices.Concat(make([]int, axis), indices.Strides, make([]int, len(x.Shape)-axis-1)),
		}
	})
}

// LowerGatherElements lowers a gather with an index for each element of the result.
func LowerGatherElements(op ops.GatherElements) clruntime.Preparer {
	return lowerStridedGather(false, ops.Assertion{}, func(x, indices ir.View) gatherStrides {
		axis, _ := ir.NormaliseAxis(op.Axis, len(x.Shape))
		return gatherStrides{axis, 1, slices.Concat(x.Strides[:axis], []int{0}, x.Strides[axis+1:]), indices.Strides}
	})
}

// LowerGatherND lowers a gather by tuples of indices.
func LowerGatherND(op ops.GatherND, tuples ir.Info) (clruntime.Preparer, error) {
	if width := tuples.Dim(-1); width == ir.Unknown || width > maxTupleWidth {
		return nil, fmt.Errorf("its tuples are not known to have at most %d indices", maxTupleWidth)
	}
	return lowerStridedGather(op.NoWrap, ops.Assertion{}, func(x, indices ir.View) gatherStrides {
		last := len(indices.Shape) - 1
		rest := x.Strides[op.BatchDims+indices.Shape[last]:]
		return gatherStrides{
			op.BatchDims, indices.Shape[last],
			slices.Concat(x.Strides[:op.BatchDims], make([]int, last-op.BatchDims), rest),
			slices.Concat(indices.Strides[:last], make([]int, len(rest))),
		}
	}), nil
}

func lowerStridedGather(
	noWrap bool, assertion ops.Assertion, describe func(x, indices ir.View) gatherStrides,
) clruntime.Preparer {
	layouts := backend.Operator{InputLayouts: []backend.Layout{backend.Strided, backend.Dense},
		OutputLayout: backend.Strided}
	return clruntime.Stateless(layouts, func(e *clruntime.Engine, b backend.Builder, in, out []backend.Operand) error {
		p := describe(in[0].View, in[1].View)
		y := out[0]
		x := in[0].With(ir.View{Shape: y.Shape, Strides: p.x, Offset: in[0].Offset})
		indices := elementwise.AsWords(in[1].With(ir.View{Shape: y.Shape, Strides: p.indices, Offset: in[1].Offset}))
		indices.Shape, indices.Strides = y.Shape, indices.Strides[:len(y.Shape)]
		var lengths, steps [maxTupleWidth]int
		for j := range p.width {
			lengths[j], steps[j] = in[0].Shape[p.first+j], in[0].Strides[p.first+j]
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
				l.Ints(in[1].Type.Bits()/32, kernels.Flag(!noWrap))
				for _, o := range slices.Backward(views) {
					l.Strided(o)
				}
				l.IndexFault(assertion)
				b.Emit("gather", l)
			})
		return nil
	})
}
