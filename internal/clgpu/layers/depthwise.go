package layers

import (
	"context"
	"fmt"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/clgpu/clruntime"
	"github.com/anylane/anylane/internal/clgpu/elementwise"
	"github.com/anylane/anylane/internal/clgpu/intmath"
	"github.com/anylane/anylane/internal/clgpu/kernels"
	"github.com/anylane/anylane/internal/clgpu/strided"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/ref"
	"github.com/anylane/anylane/tensor"
)

// filtersLast turns depthwise weights [filters, kernel..., 1] into what the kernel reads.
func filtersLast(rank int) []int { return append(ir.Iota(rank)[1:], 0) }

// uploadDepthwiseWeights places constant depthwise weights on the device. They are too few to be worth keeping as
// halves.
func uploadDepthwiseWeights(e *clruntime.Engine, w *tensor.Tensor) (backend.Operand, error) {
	taps, err := ref.Eval(context.Background(), ops.Transpose{Perm: filtersLast(len(w.Shape()))}, w)
	if err != nil {
		return backend.Operand{}, err
	}
	return e.UploadConstant(taps[0])
}

// unrolledSide is the window that has a kernel of its own, being in nearly every network for phones.
const unrolledSide = 3

func (c *convolution) depthwise(b backend.Builder, j ProductOperands, w backend.Operand) {
	taps := c.taps
	if taps.Buffer == nil {
		taps = b.ToLayout(w.With(w.Permute(filtersLast(len(w.Shape)))), backend.Dense)
	}
	axes := j.Window.Axes
	x := j.Left
	last := len(j.ResultShape) - 1
	side := 0
	if axes[0].Size == unrolledSide && axes[1].Size == unrolledSide && !j.Window.Volume {
		side = unrolledSide
	}

	s := kernels.Spec{Kernel: "depthwise", Defines: fmt.Sprintf("SIDE=%d %s", side, j.Window.Defines())}
	s.PackedArguments = c.Family.PackArguments
	s = s.WithOperand('X', clruntime.StorageType(x)).WithOperand('W', clruntime.StorageType(taps))
	e := c.planOutput(b, s, j, 0, 1)
	channels := j.ResultShape[last]
	out := strided.MapViews(e.out, func(v ir.View) ir.View { return strided.WithRank(v, strided.Rank) })
	l := c.NewLaunch(e.spec, j.ResultShape[:last].Len()*intmath.CeilDiv(channels, 4))
	l.Prebuild = e.prebuild
	l.Ints(channels, channels/c.groups, j.Window.Taps())
	l.Operand(x)
	l.Ints(x.Strides[2], kernels.Flag(x.Buffer != nil && channels == c.groups &&
		strided.InQuads(x.View) && strided.InQuads(taps.View)))
	l.Operand(taps)
	addWindow(j.Window, l)
	e.epilogue.AddArguments(l, out, elementwise.AllInQuads(out))
	b.Emit("depthwise", l)
	c.emitSeparateEpilogue(b, "elementwise", j, e)
}
