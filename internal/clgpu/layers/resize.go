package layers

import (
	"fmt"
	"math"
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/clgpu/clruntime"
	"github.com/anylane/anylane/internal/clgpu/elementwise"
	"github.com/anylane/anylane/internal/clgpu/intmath"
	"github.com/anylane/anylane/internal/clgpu/kernels"
	"github.com/anylane/anylane/internal/clgpu/strided"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// maxJointTaps lets a cubic filter take two axes in one pass. Wider filters are cheaper one axis at a time.
const maxJointTaps = 16

// A resampling is one pass of a resize: over an axis, and perhaps the next.
type resampling struct {
	axis    int
	filters []ops.ResampleFilter
}

// lowerResize lowers a resize that computes in float32, which holds integers of up to 16 bits.
func lowerResize(op ops.Resize, t tensor.Type) (clruntime.Preparer, error) {
	if !ir.IsFloat(t) && t.Bits() > 16 {
		return nil, fmt.Errorf("interpolating %v needs float64, in which its kernel does not compute", t)
	}
	layouts := backend.Operator{InputLayouts: []backend.Layout{backend.RowStrided}, OutputLayout: backend.RowStrided}
	return clruntime.Stateless(layouts, func(e *clruntime.Engine, b backend.Builder, in, out []backend.Operand) error {
		if ir.IsFloat(t) {
			return planResize(e, b, op, in, out)
		}
		return planIntegerResize(e, b, op, in, out[0])
	}), nil
}

// planIntegerResize resizes a float32 copy, and rounds the result.
func planIntegerResize(e *clruntime.Engine, b backend.Builder, op ops.Resize, in []backend.Operand, out backend.Operand) error {
	x, y := float32Temporary(e, b, in[0].Shape), float32Temporary(e, b, out.Shape)
	elementwise.Copy(e, b, x, in[0])
	if op.Interpolation == ops.Nearest {
		op.ExtrapolationValue = math.Trunc(op.ExtrapolationValue)
	}
	if err := planResize(e, b, op, append([]backend.Operand{x}, in[1:]...), []backend.Operand{y}); err != nil {
		return err
	}

	rounding := ir.Link{Map: ir.Map{Func: ir.Quantised, To: out.Type}, Args: []int{0, 1, 2}}
	if out.Type == tensor.Bool {
		rounding = ir.Link{Map: ir.Map{Func: ir.Cast, To: out.Type}, Args: []int{0}}
	}
	inputs := []ir.Info{y.Info(), ir.Scalar(tensor.Float32, 1).Info, ir.Scalar(tensor.Float32, 0).Info}
	t, err := elementwise.NewEpilogue(e.Device, ir.Chain{Links: []ir.Link{rounding}}, inputs[:len(rounding.Args)], false, 0)
	if err == nil {
		elementwise.Emit(e, b, "elementwise", t, []backend.Operand{out, y}, nil)
	}
	return err
}

// OnlyPicks reports whether each result of a resize is one of its inputs.
func OnlyPicks(op ops.Resize) bool {
	return op.Interpolation == ops.Nearest && op.Transform != ops.CropAndResize
}

// LowerPickingResize lowers such a resize, of any type, to a gather along each axis that changes.
func LowerPickingResize(op ops.Resize) clruntime.Preparer {
	layouts := backend.Operator{InputLayouts: []backend.Layout{backend.Strided}, OutputLayout: backend.Strided}
	return clruntime.Stateless(layouts, func(e *clruntime.Engine, b backend.Builder, in, out []backend.Operand) error {
		scalings, err := op.Scalings(backend.Infos(in))
		if err != nil {
			return err
		}
		x := in[0]
		if !slices.ContainsFunc(scalings, op.Changes) {
			elementwise.Copy(e, b, out[0], x)
		}

		for axis, s := range scalings {
			if !op.Changes(s) {
				continue
			}
			y := out[0]
			if slices.ContainsFunc(scalings[axis+1:], op.Changes) {
				y = b.Temporary(x.Type, slices.Concat(y.Shape[:axis+1], x.Shape[axis+1:]))
			}
			emitAxisGather(e, b, ops.Gather{Axis: axis}, y, x, b.Constant(tensor.Of(op.Filter(s).Index, s.Out)))
			x = y
		}
		return nil
	})
}

func planResize(e *clruntime.Engine, b backend.Builder, op ops.Resize, in, out []backend.Operand) error {
	scalings, err := op.Scalings(backend.Infos(in))
	if err != nil {
		return err
	}
	var passes []resampling
	for axis, s := range scalings {
		if !op.Changes(s) {
			continue
		}
		f := op.Filter(s)
		last := len(passes) - 1
		if last >= 0 && passes[last].axis == axis-1 && passes[last].filters[0].Taps*f.Taps <= maxJointTaps {
			passes[last].filters = append(passes[last].filters, f)
		} else {
			passes = append(passes, resampling{axis, []ops.ResampleFilter{f}})
		}
	}

	x := in[0]
	e.ChooseStorage(out[0], clruntime.IsHalf(x))
	if passes == nil {
		elementwise.Copy(e, b, out[0], x)
	}

	for i, pass := range passes {
		y := out[0]
		done := pass.axis + len(pass.filters)
		if i < len(passes)-1 {
			y = b.Temporary(tensor.Float32, slices.Concat(y.Shape[:done], x.Shape[done:]))
		}
		emitResample(e, b, pass, op.ExtrapolationValue, y, x)
		x = y
	}
	return nil
}

// view returns an operand as [outer, height, width, inner], if strides can express that.
func (r resampling) view(o backend.Operand) (backend.Operand, bool) {
	end := r.axis + len(r.filters)
	shape := ir.Shape{o.Shape[:r.axis].Len(), o.Shape[r.axis : end-1].Len(), o.Shape[end-1], o.Shape[end:].Len()}
	v, ok := o.Reshape(shape)
	return o.With(v), ok
}

func emitResample(e *clruntime.Engine, b backend.Builder, r resampling, outside float64, out, in backend.Operand) {
	x, ok := r.view(in)
	if !ok {
		x, _ = r.view(b.ToLayout(in, backend.Dense))
	}
	y, ok := r.view(out)
	if !ok {
		dense := b.Temporary(clruntime.StorageType(out), out.Shape)
		emitResample(e, b, r, outside, dense, in)
		elementwise.Copy(e, b, out, dense)
		return
	}

	down := ops.ResampleFilter{Taps: 1, Index: []int32{0}, Weight: []float64{1}}
	across := r.filters[len(r.filters)-1]
	if len(r.filters) == 2 {
		down = r.filters[0]
	}
	operands := []backend.Operand{y}
	size := slices.Clone(y.Shape)
	size[3] = intmath.CeilDiv(size[3], 4)
	s := kernels.Spec{Kernel: "resize", Epilogue: plainStore.Spec(operands)}.WithOperand('X', clruntime.StorageType(x))
	l := elementwise.NewLaunch(e, s, size)
	l.Ints(y.Shape[3])
	l.Vector(down.Taps, across.Taps)
	l.Float(outside)
	l.Operand(b.Constant(tapTable(down)))
	l.Operand(b.Constant(tapTable(across)))
	l.Strided(x)
	l.Ints(kernels.Flag(strided.InQuads(x.View)))
	plainStore.AddArguments(l, operands, elementwise.AllInQuads(operands))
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
