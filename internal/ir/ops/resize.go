package ops

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/anylane/anylane/internal/ir"
)

// Interpolation is the filter of a Resize.
type Interpolation uint8

// The filters.
const (
	Nearest Interpolation = iota
	Linear
	Cubic
)

// CoordinateTransform maps the coordinate of an output pixel to one in the input.
type CoordinateTransform uint8

// The transforms, as ONNX defines them.
const (
	HalfPixel CoordinateTransform = iota
	HalfPixelSymmetric
	PyTorchHalfPixel
	AlignCorners
	Asymmetric
	HalfPixelForNearest
	CropAndResize
)

// NearestMode picks the Nearest pixel.
type NearestMode uint8

// The nearest modes.
const (
	RoundPreferFloor NearestMode = iota
	RoundPreferCeil
	RoundFloor
	RoundCeil
)

// Stepping is the arithmetic that maps an output pixel to its coordinate in the input. Its rounding errors decide the
// nearest pixel wherever the exact coordinate lies on a boundary. All but Exact serve only given sizes, and the
// transforms Asymmetric, AlignCorners, HalfPixel and HalfPixelForNearest.
type Stepping uint8

// The steppings. The inexact ones are LiteRT's.
const (
	Exact        Stepping = iota
	Float32Steps          // the step and its multiples are rounded to float32
	Q10Steps              // the step is rounded to the nearest multiple of 2⁻¹⁰
	Q16Steps              // the step is the next multiple of 2⁻¹⁶ above the exact one
)

// AspectPolicy says whether given sizes may change the aspect ratio.
type AspectPolicy uint8

// The policies.
const (
	Stretch AspectPolicy = iota
	NotLarger
	NotSmaller
)

// Resize resamples x, one axis after another. Its other inputs are the region for CropAndResize, then the scales and
// the sizes, of which exactly one has elements. Each has an entry for each of Axes, or when that is nil, for every
// axis.
type Resize struct {
	Axes               []int
	Interpolation      Interpolation
	Transform          CoordinateTransform
	NearestMode        NearestMode
	Stepping           Stepping
	AspectPolicy       AspectPolicy
	CubicA             float64
	Antialias          bool
	ExcludeOutside     bool    // give taps beyond the edge no weight, instead of repeating the edge
	ExtrapolationValue float64 // the result where CropAndResize leaves the input
}

// ShapeInputs implements ir.HasShapeInputs.
func (Resize) ShapeInputs() []int { return []int{1, 2, 3} }

// A Scaling is what a Resize does to one axis.
type Scaling struct {
	In, Out    int
	Scale      float64
	Start, End float64 // the region, as fractions of the input
}

// Scalings returns what happens to each axis of a ranked input. Out is Unknown where the inputs do not yet say.
func (r Resize) Scalings(in []ir.Info) ([]Scaling, error) {
	x, region, scales, sizes := in[0], ir.InputAt(in, 1), ir.InputAt(in, 2), ir.InputAt(in, 3)
	axes := ir.Iota(x.Rank())
	if r.Axes != nil {
		var err error
		if axes, err = ir.NormaliseAxes(r.Axes, x.Rank()); err != nil {
			return nil, err
		}
	}

	all := make([]Scaling, x.Rank())
	for i, d := range x.Shape {
		all[i] = Scaling{In: d, Out: d, Scale: 1, End: 1}
	}
	for _, axis := range axes {
		all[axis].Out = ir.Unknown
	}

	given := func(v ir.Info) bool { return !v.Absent() && v.Len() != 0 }
	amounts := scales
	if !given(scales) {
		amounts = sizes
	}
	switch {
	case amounts.Len() == ir.Unknown || given(sizes) && sizes.Len() == ir.Unknown:
		return all, nil
	case given(scales) == given(sizes):
		return nil, errors.New("expected either scales or sizes")
	case amounts.Len() != len(axes):
		return nil, fmt.Errorf("got %d scales or sizes, expected %d", amounts.Len(), len(axes))
	}

	if r.Transform == CropAndResize && given(region) {
		if region.Const == nil {
			return all, nil
		}
		bounds := ir.ToFloat64(region.Const)
		if len(bounds) != 2*len(axes) {
			return nil, fmt.Errorf("the region has %d numbers, expected %d", len(bounds), 2*len(axes))
		}
		for i, axis := range axes {
			all[axis].Start, all[axis].End = bounds[i], bounds[len(axes)+i]
		}
	}

	if given(sizes) {
		return all, r.applySizes(all, axes, sizes)
	}
	if scales.Const == nil {
		return all, nil
	}
	return all, applyScales(all, axes, ir.ToFloat64(scales.Const))
}

// applyScales sets the scalings of the axes from given scales.
func applyScales(all []Scaling, axes []int, scales []float64) error {
	for i, scale := range scales {
		s := &all[axes[i]]
		// The product is rounded to float32, as the scale was: 10 times 0.7 is then 7, not just under it.
		size := math.Floor(float64(float32(float64(s.In) * scale)))
		if scale == 1 {
			size = float64(s.In)
		}
		if !(scale > 0) {
			return fmt.Errorf("cannot scale by %v", scale)
		}
		if !(size <= math.MaxInt32) {
			return fmt.Errorf("cannot scale by %v: the result is too large", scale)
		}
		s.Scale = scale
		if s.In != ir.Unknown {
			s.Out = int(size)
		}
	}
	return nil
}

// applySizes sets the scalings of the axes from given sizes, and then applies the aspect policy.
func (r Resize) applySizes(all []Scaling, axes []int, sizes ir.Info) (err error) {
	ints, _ := sizes.Ints()
	var ratios []float64
	for i, n := range ints {
		s := &all[axes[i]]
		if s.Out, err = dimension(n); err != nil {
			return err
		}
		if s.In == 0 && s.Out > 0 {
			return fmt.Errorf("cannot resize an empty axis to %d", s.Out)
		}
		if s.In > 0 && s.Out != ir.Unknown {
			s.Scale = float64(s.Out) / float64(s.In)
			ratios = append(ratios, s.Scale)
		}
	}

	if r.AspectPolicy == Stretch {
		return nil
	}
	someInputUnknown := slices.ContainsFunc(all, func(s Scaling) bool { return s.In == ir.Unknown })
	undecided := sizes.Const == nil || len(ratios) < len(axes) && someInputUnknown
	for _, axis := range axes {
		s := &all[axis]
		switch {
		case s.In == 0:
			continue
		case undecided:
			s.Out = ir.Unknown
			continue
		case r.AspectPolicy == NotLarger:
			s.Scale = slices.Min(ratios)
		default:
			s.Scale = slices.Max(ratios)
		}
		s.Out = int(min(math.Round(s.Scale*float64(s.In)), math.MaxInt32))
	}
	return nil
}

// Infer implements ir.Op.
func (r Resize) Infer(in []ir.Info) ([]ir.Info, error) {
	in, err := ir.CheckInputs(in, ir.Required("the input", ir.AnyType), ir.Optional("the region", ir.FloatTypes),
		ir.Optional("the scales", ir.FloatTypes), ir.Optional("the sizes", ir.IndexTypes))
	if err != nil {
		return nil, err
	}

	if in[0].Unranked {
		return unranked(in[0].Type)
	}
	scalings, err := r.Scalings(in)
	if err != nil {
		return nil, err
	}
	shape := make(ir.Shape, len(scalings))
	for i, s := range scalings {
		shape[i] = s.Out
	}
	return ir.OneOutput(in[0].Type, shape)
}
