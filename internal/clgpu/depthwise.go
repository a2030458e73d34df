package clgpu

import (
	"context"
	"fmt"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/ref"
	"github.com/anylane/anylane/tensor"
)

// filtersLast turns depthwise weights [filters, kernel..., 1] into what the kernel reads.
func filtersLast(rank int) []int { return append(ir.Iota(rank)[1:], 0) }

// holdTaps places constant depthwise weights on the device. They are too few to be worth keeping as halves.
func (e *engine) holdTaps(w *tensor.Tensor) (backend.Operand, error) {
	taps, err := ref.Eval(context.Background(), ops.Transpose{Perm: filtersLast(len(w.Shape()))}, w)
	if err != nil {
		return backend.Operand{}, err
	}
	return e.held(taps[0])
}

// unrolledSide is the window that has a kernel of its own, being in nearly every network for phones.
const unrolledSide = 3

func (c *convolution) depthwise(b backend.Builder, j job, w backend.Operand) {
	taps := c.taps
	if taps.Buffer == nil {
		taps = b.ToLayout(w.With(w.Permute(filtersLast(len(w.Shape)))), backend.Dense)
	}
	axes, x, last := j.window.Axes, j.left, len(j.head)-1
	side := unrolledSide * flag(axes[0].Size == unrolledSide && axes[1].Size == unrolledSide && !j.window.Volume)
	s := spec{kernel: "depthwise", defines: fmt.Sprintf("SIDE=%d %s", side, j.window.defines())}
	s.packed = c.family.frugal
	s = s.role('X', stored(x)).role('W', stored(taps))
	e, channels := c.ending(b, s, j, 0, 1), j.head[last]
	out := each(e.out, func(v ir.View) ir.View { return withRank(v, kernelRank) })
	l := c.launch(e.spec, j.head[:last].Len()*ceilDiv(channels, 4))
	l.spares = e.spares
	l.ints(channels, channels/c.groups, j.window.taps())
	l.operand(x)
	l.ints(x.Strides[2], flag(x.Buffer != nil && channels == c.groups && inQuads(x.View) && inQuads(taps.View)))
	l.operand(taps)
	j.window.pass(l)
	e.tail.pass(l, out, allInQuads(out))
	b.Emit("depthwise", l)
	c.finish(b, "elementwise", j, e)
}
