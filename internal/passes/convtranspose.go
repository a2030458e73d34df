package passes

import (
	"math"
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
)

const (
	// mostPhasesPerTap bounds the phases, which a stride that is much longer than the kernel makes many.
	mostPhasesPerTap = 16
	// mostPhaseBlocks bounds the convolutions that replace one. Without dilation there are two for each axis at most.
	mostPhaseBlocks = 64
)

// lowerConvTranspose rewrites a transposed convolution in its sub-pixel form: one of stride s is s² ordinary
// convolutions whose outputs interleave. A phase is an output's index modulo the stride, and decides which taps reach
// it. Phases that read the same inputs share one convolution. The others cannot, because filling their kernels out with
// zeros would carry a NaN or an infinity beyond its window.
func lowerConvTranspose(r *rewriter, op ir.Op, in []*ir.Value) *ir.Value {
	t, ok := op.(ops.ConvTranspose)
	if !ok {
		return nil
	}
	x, weights, bias := in[0], in[1], input(in, 2)
	if x.Unranked || weights.Const == nil || weights.Len() == 0 || bias != nil && bias.Const == nil {
		return nil
	}
	// A depthwise convolution stays one only if it has a single phase.
	isDepthwise := t.Groups > 1 && weights.Dim(0) == t.Groups && weights.Dim(-1) == 1
	axes := phaseAxes(t, x.Shape.Spatial(), weights.Shape.Spatial(), !isDepthwise)
	if axes == nil && isDepthwise {
		axes = phaseAxes(t, x.Shape.Spatial(), weights.Shape.Spatial(), true)
	}
	if axes == nil || !r.budget.reserve(float64(weights.Len())) {
		return nil
	}

	extras := []int{0}
	for _, axis := range axes {
		extras = append(extras, axis.extra)
	}
	grid := r.apply(ir.Add, r.add(ops.Slice{}, r.add(ir.ShapeOf{}, x), ir.Ints(0), ir.Ints(-1)), ir.Ints(extras...))

	s := subPixel{rewriter: r, x: x, weights: weights, bias: bias, grid: grid, groups: t.Groups, axes: axes}
	return s.interleave(s.blocks(nil))
}

// A phaseAxis is one spatial axis of the sub-pixel form.
type phaseAxis struct {
	ops.WindowAxis // as ops.ConvTranspose.WindowAxes gives it
	runs           []phaseRun
	extra          int // how many more positions each phase has than the input
}

// A phaseRun is neighbouring phases that read the same inputs. It lists the taps of each, of which there may be none.
type phaseRun [][]int

// offset returns how far behind an output's position is the input that a tap reads.
func (a phaseAxis) offset(tap int) int { return tap * a.Dilation / a.Stride }

// phaseAxes returns nil for a convolution that must stay as it is. Without mayShare, each run is one phase.
func phaseAxes(t ops.ConvTranspose, image, kernel ir.Shape, mayShare bool) []phaseAxis {
	// Unless the size of the result is given, what is cut from it does not depend on the size of the input.
	image = slices.Clone(image)
	for i, n := range image {
		if n != ir.Unknown {
			continue
		}
		if t.OutputShape != nil {
			return nil
		}
		image[i] = 1 << 10 // any size that the pads do not use up
	}
	windows, err := t.WindowAxes(image, kernel)
	if err != nil {
		return nil
	}

	var axes []phaseAxis
	phasesPerTap := 1.0
	blocks := 1
	for _, s := range windows {
		phasesPerTap *= max(1, float64(s.Stride)/float64(s.Size))
		if phasesPerTap > mostPhasesPerTap {
			return nil
		}
		axis := newPhaseAxis(s, mayShare)
		if len(axis.runs) > mostPhaseBlocks/blocks {
			return nil
		}
		axes = append(axes, axis)
		blocks *= len(axis.runs)
	}
	return axes
}

func newPhaseAxis(s ops.WindowAxis, mayShare bool) phaseAxis {
	phases := make([][]int, s.Stride)
	for tap := range s.Size {
		phase := tap * s.Dilation % s.Stride
		phases[phase] = append(phases[phase], tap)
	}

	a := phaseAxis{WindowAxis: s, extra: max(0, (s.Before+s.In+s.Stride-1)/s.Stride-s.Out)}
	sameInput := func(tap, other int) bool { return a.offset(tap) == a.offset(other) }
	for phase, taps := range phases {
		if phase == 0 || !mayShare || !slices.EqualFunc(taps, phases[phase-1], sameInput) {
			a.runs = append(a.runs, nil)
		}
		a.runs[len(a.runs)-1] = append(a.runs[len(a.runs)-1], taps)
		if len(taps) > 0 { // so that no pad is negative
			a.extra = max(a.extra, a.offset(taps[0]))
		}
	}
	return a
}

// A subPixel builds the sub-pixel form of one transposed convolution.
type subPixel struct {
	*rewriter
	x, weights, bias *ir.Value
	grid             *ir.Value // the batch, then the positions of a phase along each axis
	groups           int
	axes             []phaseAxis
}

// filters returns how many each group has.
func (s subPixel) filters() int { return s.weights.Dim(0) / s.groups }

// blocks returns [N, positions..., phases..., group, filter], for the given runs of the first axes and all of the
// others.
func (s subPixel) blocks(runs []phaseRun) *ir.Value {
	axis := len(runs)
	if axis == len(s.axes) {
		return s.block(runs)
	}
	var parts []*ir.Value
	for _, run := range s.axes[axis].runs {
		parts = append(parts, s.blocks(append(slices.Clip(runs), run)))
	}
	if len(parts) == 1 {
		return parts[0]
	}
	return s.add(ops.Concat{Axis: 1 + len(s.axes) + axis}, parts...)
}

// block computes the phases of one run of each axis.
func (s subPixel) block(runs []phaseRun) *ir.Value {
	var phases ir.Shape
	for _, run := range runs {
		phases = append(phases, len(run))
	}
	shape := s.add(ops.Concat{}, s.grid, ir.Ints(slices.Concat(phases, ir.Shape{s.groups, s.filters()})...))
	if slices.ContainsFunc(runs, func(run phaseRun) bool { return len(run[0]) == 0 }) {
		if s.bias == nil {
			return s.add(ops.Expand{}, ir.Scalar(s.x.Type, 0), shape)
		}
		return s.add(ops.Expand{}, s.add(ops.Reshape{}, s.bias, ir.Ints(s.groups, s.filters())), shape)
	}

	in := []*ir.Value{s.x, s.phaseFilters(runs), nil}
	if s.bias != nil {
		byGroup := s.add(ops.Reshape{}, s.bias, ir.Ints(s.groups, 1, s.filters()))
		in[2] = s.add(ops.Reshape{}, s.add(ops.Expand{}, byGroup, ir.Ints(phases.Len(), 1)), ir.Ints(-1))
	}
	y := s.add(ops.Conv{Window: s.window(runs), Groups: s.groups}, in...)
	if s.groups > 1 && phases.Len() > 1 { // the channels of a convolution go by group
		y = s.add(ops.Reshape{AllowZero: true}, y, s.add(ops.Concat{}, s.grid, ir.Ints(s.groups, phases.Len(), s.filters())))
		outer := 1 + len(runs)
		y = s.add(ops.Transpose{Perm: append(ir.Iota(outer), outer+1, outer, outer+2)}, y)
	}
	return s.add(ops.Reshape{AllowZero: true}, y, shape)
}

// window returns the pads and dilations of the convolution for one run of each axis.
func (s subPixel) window(runs []phaseRun) ops.Window {
	w := ops.Window{Dilations: slices.Repeat([]int{1}, len(runs)), Pads: make([]int, 2*len(runs))}
	for i, a := range s.axes {
		taps := runs[i][0]
		nearest, furthest := a.offset(taps[0]), a.offset(taps[len(taps)-1])
		w.Pads[i], w.Pads[len(runs)+i] = furthest, a.extra-nearest
		if len(taps) > 1 {
			w.Dilations[i] = a.offset(taps[1]) - nearest
		}
	}
	return w
}

// phaseFilters returns the weights [group · phases... · filter, taps..., channels], with the taps reversed.
func (s subPixel) phaseFilters(runs []phaseRun) *ir.Value {
	var phases, kernel ir.Shape
	for _, run := range runs {
		phases, kernel = append(phases, len(run)), append(kernel, len(run[0]))
	}
	depth, filters := s.weights.Dim(-1), s.filters()
	split := ir.Zeros(s.weights.Type, slices.Concat([]int{s.weights.Dim(0) * phases.Len()}, kernel, []int{depth})...)

	row := depth * ir.ElementSize(s.weights.Type) // in bytes
	size := s.weights.Shape.Spatial().Len()
	phaseStrides, tapStrides := ir.Dense(phases).Strides, ir.Dense(kernel).Strides
	for i := range phases.Len() * kernel.Len() {
		phase, tap := i/kernel.Len(), i%kernel.Len()
		source := 0 // the tap of the original kernel
		for axis, run := range runs {
			taps := run[phase/phaseStrides[axis]%len(run)]
			source = source*s.axes[axis].Size + taps[len(taps)-1-tap/tapStrides[axis]%len(taps)]
		}
		for f := range s.weights.Dim(0) {
			to := (f/filters*phases.Len()+phase)*filters + f%filters
			copy(split.Bytes()[(to*kernel.Len()+tap)*row:][:row], s.weights.Const.Bytes()[(f*size+source)*row:])
		}
	}
	return ir.Const(split)
}

// interleave turns [N, positions..., phases..., group, filter] into the result, and cuts the pads from it.
func (s subPixel) interleave(y *ir.Value) *ir.Value {
	order, strides := []int{0}, []int{1}
	var starts, ends []int
	for i, a := range s.axes {
		order = append(order, 1+i, 1+len(s.axes)+i)
		strides = append(strides, a.Stride)

		end := a.Before + a.In - (a.Out+a.extra)*a.Stride // counted back from the last position
		if end == 0 {
			end = math.MaxInt
		}
		starts, ends = append(starts, a.Before), append(ends, end)
	}

	y = s.add(ops.Transpose{Perm: append(order, 1+2*len(s.axes), 2+2*len(s.axes))}, y)
	shape := s.add(ops.Concat{}, s.apply(ir.Mul, s.grid, ir.Ints(strides...)), ir.Ints(s.weights.Dim(0)))
	y = s.add(ops.Reshape{AllowZero: true}, y, shape)
	return s.add(ops.Slice{}, y, ir.Ints(starts...), ir.Ints(ends...), ir.Ints(ir.Iota(1 + len(s.axes))[1:]...))
}
