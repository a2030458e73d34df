package clgpu

import (
	"fmt"
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
)

// widestTuple is how many indices the kernel takes for one element.
const widestTuple = 4

// A picking describes a gather of any kind by how its operands move with each axis of the result.
type picking struct {
	first, width int // the axes of x that a tuple indexes
	x, indices   []int
}

func lowerGather(op ops.Gather) preparer {
	return lowerPicking(op.NoWrap, func(x, indices ir.View) picking {
		axis, _ := ir.NormaliseAxis(op.Axis, len(x.Shape))
		return picking{
			axis, 1, slices.Concat(x.Strides[:axis], make([]int, len(indices.Shape)), x.Strides[axis+1:]),
			slices.Concat(make([]int, axis), indices.Strides, make([]int, len(x.Shape)-axis-1)),
		}
	})
}

func lowerGatherElements(op ops.GatherElements) preparer {
	return lowerPicking(false, func(x, indices ir.View) picking {
		axis, _ := ir.NormaliseAxis(op.Axis, len(x.Shape))
		return picking{axis, 1, slices.Concat(x.Strides[:axis], []int{0}, x.Strides[axis+1:]), indices.Strides}
	})
}

func lowerGatherND(op ops.GatherND, tuples ir.Info) (preparer, error) {
	if width := tuples.Dim(-1); width == ir.Unknown || width > widestTuple {
		return nil, fmt.Errorf("its tuples are not known to have at most %d indices", widestTuple)
	}
	return lowerPicking(op.NoWrap, func(x, indices ir.View) picking {
		last := len(indices.Shape) - 1
		rest := x.Strides[op.BatchDims+indices.Shape[last]:]
		return picking{
			op.BatchDims, indices.Shape[last],
			slices.Concat(x.Strides[:op.BatchDims], make([]int, last-op.BatchDims), rest),
			slices.Concat(indices.Strides[:last], make([]int, len(rest))),
		}
	}), nil
}

func lowerPicking(noWrap bool, describe func(x, indices ir.View) picking) preparer {
	layouts := backend.Operator{InputLayouts: []backend.Layout{backend.Strided, backend.Dense},
		OutputLayout: backend.Strided}
	return planned(layouts, func(e *engine, b backend.Builder, in, out []backend.Operand) error {
		p, y := describe(in[0].View, in[1].View), out[0]
		x := in[0].With(ir.View{Shape: y.Shape, Strides: p.x, Offset: in[0].Offset})
		indices := asWords(in[1].With(ir.View{Shape: y.Shape, Strides: p.indices, Offset: in[1].Offset}))
		indices.Shape, indices.Strides = y.Shape, indices.Strides[:len(y.Shape)]
		var lengths, steps [widestTuple]int
		for j := range p.width {
			lengths[j], steps[j] = in[0].Shape[p.first+j], in[0].Strides[p.first+j]<<flag(x.Type.Bits() == 64)
		}
		if e.settle(y, isHalf(x)); stored(x) == stored(y) {
			if x, y = asWords(x), asWords(y); len(y.Shape) > len(indices.Shape) {
				indices.View = indices.Unsqueeze(len(indices.Shape)).Broadcast(y.Shape)
			}
		}
		slabs(inWritingOrder([]backend.Operand{y, x, indices}), func(slab []backend.Operand) {
			l := e.launch(spec{kernel: "gather"}.role('X', stored(x)).role('Y', stored(y)), slab[0].Shape.Len())
			l.vector(slab[0].Shape...)
			l.ints(p.width)
			l.vector(lengths[:]...)
			l.vector(steps[:]...)
			l.ints(in[1].Type.Bits()/32, flag(!noWrap))
			for _, o := range slices.Backward(slab) {
				l.strided(o)
			}
			l.arguments = append(l.arguments, argument{kind: faultArgument}, argument{kind: stepArgument})
			b.Emit("gather", l)
		})
		return nil
	})
}
