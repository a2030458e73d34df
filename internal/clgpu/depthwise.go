package clgpu

import (
	"context"
	"fmt"
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ref"
	"github.com/anylane/anylane/tensor"
)

// filtersLast turns depthwise weights [filters, kernel..., 1] into what the kernel reads.
func filtersLast(rank int) []int { return append(ir.Iota(rank)[1:], 0) }

// holdTaps places constant depthwise weights on the device. They are too few to be worth keeping as halves.
func (e *engine) holdTaps(w *tensor.Tensor) (backend.Operand, error) {
	taps, err := ref.Eval(context.Background(), ir.Transpose{Order: filtersLast(len(w.Shape()))}, w)
	if err != nil {
		return backend.Operand{}, err
	}
	held, err := e.Hold(taps[0])
	if err != nil {
		return backend.Operand{}, err
	}
	return e.inMemory(held.(*memory).buffer, w.Type(), ir.Dense(taps[0].Shape())), nil
}

// unrolledSide is the window that has a kernel of its own, being in nearly every network for phones.
const unrolledSide = 3

func (c *convolution) depthwise(b backend.Builder, j job, w backend.Operand) {
	taps := c.taps
	if taps.Buffer == nil {
		taps = b.Arrange(w.With(w.Permute(filtersLast(len(w.Shape)))), backend.Dense)
	}
	t, last := c.tail, len(j.head)-1
	out, fused := flattenAll(j.operands, 0, last)
	var parts backend.Operand
	if fused = fused && slices.Equal(j.head, j.operands[0].Shape); !fused {
		parts = b.Temporary(tensor.Float32, j.head)
		t, out = plainTail(tensor.Float32, headInput), []backend.Operand{asMatrix(parts)}
	}
	out = each(out, func(v ir.View) ir.View { return withRank(v, kernelRank) })
	axes, x, channels := j.window.Axes, j.left, j.head[last]
	side := unrolledSide * flag(axes[0].Size == unrolledSide && axes[1].Size == unrolledSide && !j.window.Volume)
	s := spec{kernel: "depthwise", defines: fmt.Sprintf("SIDE=%d %s", side, j.window.defines()), tail: t.spec(out)}
	l := c.launch(s.role('X', stored(x)).role('W', stored(taps)), j.head[:last].Len()*ceilDiv(channels, 4))
	l.ints(channels, channels/c.op.Groups, j.window.taps())
	l.operand(x)
	l.ints(x.Strides[2], flag(x.Buffer != nil && channels == c.op.Groups && inQuads(x.View) && inQuads(taps.View)))
	l.operand(taps)
	j.window.pass(l)
	t.pass(l, out, allInQuads(out))
	b.Emit("depthwise", l)
	if !fused {
		c.elementwise(b, "elementwise", c.tail, j.operands, &sums{parts, 1, 0})
	}
}
