package clgpu

import (
	"math"
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// mostJointTaps lets a cubic filter take two axes in one pass. Wider filters are cheaper one axis at a time.
const mostJointTaps = 16

// A resampling is one pass of a resize: over an axis, and perhaps the next.
type resampling struct {
	axis    int
	filters []ops.ResampleFilter
}

func lowerResize(op ops.Resize) preparer {
	layouts := backend.Operator{InputLayouts: []backend.Layout{backend.RowStrided}, OutputLayout: backend.RowStrided}
	return planned(layouts, func(e *engine, b backend.Builder, in, out []backend.Operand) error {
		scalings, err := op.Scalings(backend.Infos(in))
		if err != nil {
			return err
		}
		var passes []resampling
		for axis, s := range scalings {
			if !op.Changes(s) {
				continue
			}
			f, last := op.Filter(s), len(passes)-1
			if last >= 0 && passes[last].axis == axis-1 && passes[last].filters[0].Taps*f.Taps <= mostJointTaps {
				passes[last].filters = append(passes[last].filters, f)
			} else {
				passes = append(passes, resampling{axis, []ops.ResampleFilter{f}})
			}
		}
		x := in[0]
		if e.settle(out[0], isHalf(x)); passes == nil {
			e.copy(b, out[0], x)
		}
		for i, pass := range passes {
			y := out[0]
			if done := pass.axis + len(pass.filters); i < len(passes)-1 {
				y = b.Temporary(tensor.Float32, slices.Concat(y.Shape[:done], x.Shape[done:]))
			}
			e.resample(b, pass, op.ExtrapolationValue, y, x)
			x = y
		}
		return nil
	})
}

// view returns an operand as [outer, height, width, inner], if strides can express that.
func (r resampling) view(o backend.Operand) (backend.Operand, bool) {
	end := r.axis + len(r.filters)
	shape := ir.Shape{o.Shape[:r.axis].Len(), o.Shape[r.axis : end-1].Len(), o.Shape[end-1], o.Shape[end:].Len()}
	v, ok := o.Reshape(shape)
	return o.With(v), ok
}

func (e *engine) resample(b backend.Builder, r resampling, outside float64, out, in backend.Operand) {
	x, ok := r.view(in)
	if !ok {
		x, _ = r.view(b.ToLayout(in, backend.Dense))
	}
	y, ok := r.view(out)
	if !ok {
		dense := b.Temporary(stored(out), out.Shape)
		e.resample(b, r, outside, dense, in)
		e.copy(b, out, dense)
		return
	}
	down, across := ops.ResampleFilter{Taps: 1, Index: []int32{0}, Weight: []float64{1}}, r.filters[len(r.filters)-1]
	if len(r.filters) == 2 {
		down = r.filters[0]
	}
	t, operands, size := plainTail(tensor.Float32, headInput), []backend.Operand{y}, slices.Clone(y.Shape)
	size[3] = ceilDiv(size[3], 4)
	l := e.launch(spec{kernel: "resize", tail: t.spec(operands)}.role('X', stored(x)), size.Len())
	l.vector(size...)
	l.ints(y.Shape[3])
	l.vector(down.Taps, across.Taps)
	l.float(outside)
	l.operand(b.Constant(tapTable(down)))
	l.operand(b.Constant(tapTable(across)))
	l.strided(x)
	l.ints(flag(inQuads(x.View)))
	t.pass(l, operands, allInQuads(operands))
	b.Emit("resize", l)
}

// tapTable returns a filter as resize.cl reads it.
func tapTable(f ops.ResampleFilter) *tensor.Tensor {
	table := make([]int32, 0, 2*len(f.Index))
	for i, index := range f.Index {
		if f.Outside != nil && f.Outside[i/f.Taps] {
			index = -1
		}
		table = append(table, index, int32(math.Float32bits(float32(f.Weight[i]))))
	}
	return tensor.Of(table, len(table))
}
