package cpu

import (
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// wholeWindow is the most taps that are folded in one pass. Past it, going along one axis at a time saves more loads
// than the values in between cost.
const wholeWindow = 16

func (e *engine) pool(n *ir.Node) backend.Operator {
	op := n.Op.(ir.Pool)
	emit := func(b backend.Builder, out, x backend.Operand, slides []ir.Slide) {
		t := &windowTask{kind: kernel.Largest, in: x}
		if t.finish, _ = new(tail).bind(nil, out, asMatrix); op.Average {
			t.kind = kernel.Mean
		}
		e.emitWindow(b, "pool", t, slides, op)
	}
	plan := func(b backend.Builder, in, out []backend.Operand) error {
		x := in[0]
		if slices.Max(op.Size) > mostTaps || x.Buffer == nil {
			return e.plainly(b, op, in, out[0])
		}
		slides, _ := op.Slides(x.Shape.Spatial(), nil)
		for axis := 0; axis < len(slides)-1 && ir.Shape(op.Size[axis:]).Len() > wholeWindow; axis++ {
			shape, alone := slices.Clone(x.Shape), make([]ir.Slide, len(slides))
			for i := range alone {
				alone[i] = still(shape[1+i])
			}
			shape[1+axis] = slides[axis].Out
			alone[axis], slides[axis] = slides[axis], still(slides[axis].Out)
			next := b.Temporary(tensor.Float32, shape)
			emit(b, next, x, alone)
			x = next
		}
		emit(b, out[0], x, slides)
		return nil
	}
	return backend.Operator{Reads: []backend.Layout{backend.Pitched}, Writes: backend.Pitched, Plan: plan}
}

// still returns the slide that leaves an axis as it is.
func still(length int) ir.Slide {
	return ir.Slide{In: length, Out: length, Size: 1, Stride: 1, Dilation: 1}
}
