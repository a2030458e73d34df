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
	axes, x, last := j.window.Axes, j.left, len(j.head)-1
	side := unrolledSide * flag(axes[0].Size == unrolledSide && axes[1].Size == unrolledSide && !j.window.Volume)
	s := spec{kernel: "depthwise", defines: fmt.Sprintf("SIDE=%d %s", side, j.window.defines())}
	s = s.role('X', stored(x)).role('W', stored(taps))
	// A tail that cannot be walked like the result runs by itself, after a kernel that only stores.
	plain := plainTail(tensor.Float32, headInput)
	whole, bare := s, s
	whole.tail, bare.tail = c.tail.spec(j.operands), plain.spec([]backend.Operand{{Type: tensor.Float32}})
	out, fused := flattenAll(j.operands, 0, last)
	var parts backend.Operand
	s, t := whole, c.tail
	if fused = fused && slices.Equal(j.head, j.operands[0].Shape); !fused {
		parts = b.Temporary(tensor.Float32, j.head)
		s, t, out = bare, plain, []backend.Operand{asMatrix(parts)}
	}
	out = each(out, func(v ir.View) ir.View { return withRank(v, kernelRank) })
	channels := j.head[last]
	l := c.launch(s, j.head[:last].Len()*ceilDiv(channels, 4))
	if c.leastRows > 0 && len(j.operands) > 1+flag(c.biased) {
		apart := elementwiseSpec(c.tail, j.operands, true)
		l.spares = []*function{c.function(whole), c.function(bare), c.function(apart)}
	}
	l.ints(channels, channels/c.groups, j.window.taps())
	l.operand(x)
	l.ints(x.Strides[2], flag(x.Buffer != nil && channels == c.groups && inQuads(x.View) && inQuads(taps.View)))
	l.operand(taps)
	j.window.pass(l)
	t.pass(l, out, allInQuads(out))
	b.Emit("depthwise", l)
	if !fused {
		c.elementwise(b, "elementwise", c.tail, j.operands, &sums{parts, 1, 0})
	}
}
