package imageops

import (
	"fmt"
	"math"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// A Sampler is the method of a Resize. The first three are as OpenCV defines them, and the others as Pillow does.
type Sampler uint8

// The samplers.
const (
	NearestPixel Sampler = iota
	Bilinear
	Area
	Triangle // bilinear, widened so that it does not alias
	Bicubic  // Catmull-Rom, widened likewise
)

// A Rect is part of an image.
type Rect struct {
	X, Y, Width, Height int
}

// Resize scales an image, or the Region of it unless that is zero. With NotSmaller, it crops the centre that has
// the result's proportions first. With NotLarger, it keeps the proportions, and centres the result on PadColour (a
// letterbox).
type Resize struct {
	Region        Rect
	Width, Height int
	Sampler       Sampler
	AspectPolicy  ops.AspectPolicy
	PadColour     Pixel
}

// Infer implements ir.Op.
func (r Resize) Infer(in []ir.Info) ([]ir.Info, error) {
	shape, err := expectOneImage(in)
	if err != nil {
		return nil, err
	}
	if err := checkSize(r.Width, r.Height); err != nil {
		return nil, err
	}
	if r.Sampler > Bicubic {
		return nil, fmt.Errorf("there is no method of resizing numbered %d", r.Sampler)
	}
	outside := func(start, length, side int) bool { return start < 0 || side != ir.Unknown && start > side-length }
	if p := r.Region; outside(p.X, p.Width, shape[1]) || outside(p.Y, p.Height, shape[0]) {
		return nil, fmt.Errorf("%d×%d pixels from (%d,%d) do not lie inside an image of shape %v",
			p.Width, p.Height, p.X, p.Y, shape)
	}
	return ir.OneOutput(tensor.Uint8, ir.Shape{r.Height, r.Width, shape[2]})
}

// A ResizePlan says how a Resize scales part of its input to part of its output. The filters count from the
// corners of those parts, and the taps of one output are neighbours.
type ResizePlan struct {
	From, To             Rect
	Horizontal, Vertical ops.ResampleFilter
	// RoundsBetween says that one axis is scaled to whole levels before the other, with weights that have WeightBits, so
	// that every device gets the same. Otherwise neither filter has more than two taps.
	RoundsBetween bool
	VerticalFirst bool // the order of those axes
}

// WeightBits is the most binary places with which a weighted sum of levels fits an int32, given that weights may be
// negative. Pillow has as many.
const WeightBits = 22

// Passes returns two plans that each scale one axis, and together do one that is VerticalFirst.
func (p ResizePlan) Passes() (down, across ResizePlan) {
	between := Rect{0, 0, p.From.Width, p.To.Height}
	same := func(n int) ops.ResampleFilter { return NearestPixel.filter(n, n) }
	down = ResizePlan{From: p.From, To: between, Horizontal: same(between.Width), Vertical: p.Vertical,
		RoundsBetween: true}
	across = ResizePlan{From: between, To: p.To, Horizontal: p.Horizontal, Vertical: same(between.Height),
		RoundsBetween: true}
	return down, across
}

// Plan works out the resize of an image with a known shape.
func (r Resize) Plan(image ir.Shape) ResizePlan {
	p := ResizePlan{From: r.Region, To: Rect{0, 0, r.Width, r.Height}}
	if r.Region == (Rect{}) {
		p.From = Rect{0, 0, image[1], image[0]}
	}
	switch r.AspectPolicy {
	case ops.NotSmaller:
		p.From = p.From.centre(p.To)
	case ops.NotLarger:
		p.To = p.To.centre(p.From)
	}

	filter := r.Sampler.filter
	grows := p.To.Width > p.From.Width || p.To.Height > p.From.Height
	switch {
	case r.Sampler == Area && grows:
		filter = enlargedArea
	case r.Sampler >= Area:
		p.RoundsBetween = true
	}
	p.Horizontal, p.Vertical = filter(p.From.Width, p.To.Width), filter(p.From.Height, p.To.Height)

	if p.RoundsBetween {
		r.Sampler.quantiseWeights(p.Horizontal)
		r.Sampler.quantiseWeights(p.Vertical)
		// This is Pillow's rule, and the order shows where a bicubic filter overshoots black or white.
		rowsLost := p.From.Height - p.To.Height
		p.VerticalFirst = r.Sampler != Area && rowsLost > 0 && rowsLost > 2*(p.From.Width-p.To.Width)
	}
	return p
}

// quantiseWeights rounds the weights to WeightBits binary places. Pillow rounds each by itself. For an area, and where
// so many errors could reach half a level, each makes up for those before it.
func (s Sampler) quantiseWeights(f ops.ResampleFilter) {
	var carriedError float64
	for i, w := range f.Weight {
		if (s == Area || f.Taps > 1<<14) && i%f.Taps > 0 && w != 0 {
			w += carriedError
		}
		f.Weight[i] = math.Round(w*(1<<WeightBits)) / (1 << WeightBits)
		carriedError = w - f.Weight[i]
	}
}

// centre returns the largest middle part of r that has the proportions of like.
func (r Rect) centre(like Rect) Rect {
	scaled := func(side, by, over, most int) int {
		return int(min(max(math.Round(float64(side)*float64(by)/float64(over)), 1), float64(most)))
	}
	width := scaled(r.Height, like.Width, like.Height, r.Width)
	height := scaled(r.Width, like.Height, like.Width, r.Height)
	return Rect{r.X + (r.Width-width)/2, r.Y + (r.Height-height)/2, width, height}
}

// contiguousFilter returns a filter in which each output weighs a run of inputs from first on, with weights that it
// normalises.
func contiguousFilter(in, out, taps int, first func(o int) int, weight func(o, i int) float64) ops.ResampleFilter {
	taps = min(taps, in)
	f := ops.ResampleFilter{Taps: taps, Index: make([]int32, out*taps), Weight: make([]float64, out*taps)}
	for o := range out {
		start := min(max(first(o), 0), in-taps)
		total := 0.0
		for t := range taps {
			f.Index[o*taps+t] = int32(start + t)
			f.Weight[o*taps+t] = weight(o, start+t)
			total += f.Weight[o*taps+t]
		}
		for t := range taps {
			f.Weight[o*taps+t] /= total
		}
	}
	return f
}

// inverseScale returns how far apart outputs are in the input. It is the reciprocal of a quotient, as in OpenCV, since
// its last bit decides which pixel is nearest.
func inverseScale(in, out int) float64 { return 1 / (float64(out) / float64(in)) }

func (s Sampler) filter(in, out int) ops.ResampleFilter {
	scale := inverseScale(in, out)
	switch {
	case in == out:
		return contiguousFilter(in, out, 1, func(o int) int { return o }, func(int, int) float64 { return 1 })
	case s == NearestPixel:
		return contiguousFilter(in, out, 1, func(o int) int { return int(float64(o) * scale) }, func(int, int) float64 {
			return 1
		})
	case s == Area:
		// An output is n long and an input d, in units of 1/out of a pixel. The weight is their overlap.
		n, d := int64(in), int64(out)
		taps := in / out
		if in%out != 0 {
			taps += 2
		}
		return contiguousFilter(in, out, taps, func(o int) int { return int(int64(o) * n / d) },
			func(o, i int) float64 {
				return float64(max(min(int64(o+1)*n, int64(i+1)*d)-max(int64(o)*n, int64(i)*d), 0))
			})
	}

	kernel := ops.Resize{Interpolation: ops.Linear}
	width := max(scale, 1)
	switch s {
	case Bilinear:
		width = 1
	case Bicubic:
		kernel = ops.Resize{Interpolation: ops.Cubic, CubicA: -0.5}
	}
	support := float64(kernel.Interpolation) * width
	centre := func(o int) float64 { return (float64(o)+0.5)*scale - 0.5 }
	return contiguousFilter(in, out, int(math.Ceil(2*support)), func(o int) int {
		return int(math.Floor(centre(o)-support)) + 1
	},
		func(o, i int) float64 { return kernel.Weight((float64(i) - centre(o)) / width) })
}

// enlargedArea blends the two pixels where an output begins. That is the mean over its area along an axis that grows.
// OpenCV then treats the other axis alike, even if that shrinks.
func enlargedArea(in, out int) ops.ResampleFilter {
	first := func(o int) int { return min(int(float64(o)*inverseScale(in, out)), in-1) }
	return contiguousFilter(in, out, 2, first, func(o, i int) float64 {
		second := max(float64(o+1)-float64(first(o)+1)*(float64(out)/float64(in)), 0)
		second -= math.Floor(second)
		if first(o) == in-1 {
			second = 0
		}
		switch i - first(o) {
		case 0:
			return 1 - second
		case 1:
			return second
		}
		return 0
	})
}
