package ops

import (
	"math"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/pages"
)

// A ResampleFilter resamples one axis: output o is the sum, over t below Taps, of input Index[o·Taps+t] times
// Weight[o·Taps+t]. Every index is inside the input.
type ResampleFilter struct {
	Taps    int
	Index   []int32
	Weight  []float64
	Outside []bool // nil, or the outputs that take Resize.ExtrapolationValue instead
}

// Changes reports whether a Resize does anything to an axis.
func (r Resize) Changes(s Scaling) bool {
	roundsUp := r.NearestMode == RoundCeil || r.NearestMode == RoundPreferCeil
	// This transform moves every sample by half a pixel, which only rounding down undoes.
	shifts := r.Transform == HalfPixelForNearest && (r.Interpolation != Nearest || roundsUp)
	return s.In != s.Out || s.Scale != 1 || s.Start != 0 || s.End != 1 || shifts
}

// sourceCoordinate returns where in the input the centre of output o lies.
func (r Resize) sourceCoordinate(s Scaling, o int) float64 {
	if r.Stepping != Exact {
		return r.steppedCoordinate(s, o)
	}
	x, in, out := float64(o), float64(s.In), float64(s.Out)
	switch r.Transform {
	case HalfPixelSymmetric:
		return in/2*(1-out/(s.Scale*in)) + (x+0.5)/s.Scale - 0.5
	case PyTorchHalfPixel:
		if s.Out == 1 {
			return 0
		}
	case AlignCorners:
		return x * (in - 1) / max(out-1, 1)
	case Asymmetric:
		return x / s.Scale
	case HalfPixelForNearest:
		return (x + 0.5) / s.Scale
	case CropAndResize:
		if s.Out == 1 {
			return (s.Start + s.End) / 2 * (in - 1)
		}
		return s.Start*(in-1) + x*(s.End-s.Start)*(in-1)/(out-1)
	}
	return (x+0.5)/s.Scale - 0.5
}

// steppedCoordinate is sourceCoordinate in an inexact arithmetic.
func (r Resize) steppedCoordinate(s Scaling, o int) float64 {
	x, in, out := float64(o), float64(s.In), float64(s.Out)
	switch {
	case r.Transform == AlignCorners && out > 1:
		in, out = in-1, out-1
	case r.Transform == HalfPixel || r.Transform == HalfPixelForNearest:
		x += 0.5
	}

	var at float64
	switch r.Stepping {
	case Q10Steps:
		at = math.Floor(x*math.Round(in*0x1p10/out)) / 0x1p10
	case Q16Steps:
		at = x * (math.Floor(in*0x1p16/out) + 1) / 0x1p16
	default:
		at = float64(float32(float32(x) * float32(in/out)))
	}
	if r.Transform == HalfPixel {
		return at - 0.5
	}
	return at
}

func (r Resize) round(at float64) float64 {
	// A position that only rounding error keeps from a whole or half pixel is on it.
	if snapped := math.Round(2*at) / 2; r.Stepping == Exact && math.Abs(at-snapped) < 1e-6 {
		at = snapped
	}
	switch r.NearestMode {
	case RoundPreferFloor:
		return math.Ceil(at - 0.5)
	case RoundPreferCeil:
		return math.Floor(at + 0.5)
	case RoundFloor:
		return math.Floor(at)
	}
	return math.Ceil(at)
}

// Weight returns the weight of a pixel that lies at a distance from a sample.
func (r Resize) Weight(distance float64) float64 { return r.Interpolation.weight(distance, r.CubicA) }

// weight is Resize.Weight, given the coefficient of a cubic filter.
func (i Interpolation) weight(distance, a float64) float64 {
	switch d := math.Abs(distance); {
	case i == Linear:
		return max(0, 1-d)
	case d <= 1:
		return ((a+2)*d-(a+3))*d*d + 1
	case d < 2:
		return ((a*d-5*a)*d+8*a)*d - 4*a
	}
	return 0
}

// Filter returns the taps for an axis that has elements before and after.
func (r Resize) Filter(s Scaling) ResampleFilter {
	f := ResampleFilter{Taps: 1}
	filterScale := 1.0 // below 1, it widens the filter
	if r.Antialias {
		filterScale = min(s.Scale, 1)
	}
	if r.Interpolation != Nearest {
		f.Taps = 2 * int(math.Ceil(float64(r.Interpolation)/filterScale)) // Linear reaches 1 pixel each way, Cubic 2
	}
	f.Index, f.Weight = pages.Make[int32](s.Out*f.Taps), pages.Make[float64](s.Out*f.Taps)

	last := float64(s.In - 1)
	for o := range s.Out {
		at := r.sourceCoordinate(s, o)
		index, weight := f.Index[o*f.Taps:][:f.Taps], f.Weight[o*f.Taps:][:f.Taps]
		if r.Transform == CropAndResize && !(at >= 0 && at <= last) {
			if f.Outside == nil {
				f.Outside = make([]bool, s.Out)
			}
			f.Outside[o] = true
			continue
		}
		if r.Interpolation == Nearest {
			index[0], weight[0] = int32(min(max(r.round(at), 0), last)), 1
			continue
		}

		first := math.Floor(at) - float64(f.Taps/2-1)
		total := 0.0
		for t := range index {
			position := first + float64(t)
			index[t] = int32(min(max(position, 0), last))
			if !r.ExcludeOutside || position >= 0 && position <= last {
				weight[t] = r.Weight((position - at) * filterScale)
			}
			total += weight[t]
		}
		for t := range weight {
			weight[t] /= total
		}
	}
	return f
}

// RepeatViews returns the views for a strided copy that does a resize, if its filters only repeat each element a whole
// number of times. The filter of an axis that does not change is zero.
func RepeatViews(filters []ResampleFilter, out, in ir.View) (to, from ir.View, ok bool) {
	to.Offset, from.Offset = out.Offset, in.Offset
	for axis, f := range filters {
		times := out.Shape[axis] / in.Shape[axis]
		if f.Taps > 1 || f.Outside != nil || times*in.Shape[axis] != out.Shape[axis] {
			return to, from, false
		}
		for o, index := range f.Index {
			if int(index) != o/times {
				return to, from, false
			}
		}
		to.Shape = append(to.Shape, in.Shape[axis], times)
		to.Strides = append(to.Strides, times*out.Strides[axis], out.Strides[axis])
		from.Strides = append(from.Strides, in.Strides[axis], 0)
	}
	from.Shape = to.Shape
	return to, from, true
}
