package ops

import (
	"fmt"
	"math"
	"slices"

	"github.com/anylane/anylane/internal/ir"
)

// GridSample reads x [N, spatial..., C] at the points of a grid [N, any..., axes], giving [N, any..., C]. A point names
// the last spatial axis first. Cubic has a coefficient of −0.75, and Nearest rounds to even.
type GridSample struct {
	Interpolation Interpolation
	Border        Border // the constant is zero; a reflection turns about what Units calls −1 and 1
	Units         GridUnits
}

// GridUnits say what the numbers in a grid mean.
type GridUnits uint8

// The units.
const (
	GridHalfPixel    GridUnits = iota // −1 and 1 are the outer edges of the first and last pixels
	GridAlignCorners                  // −1 and 1 are their centres
	GridPixels                        // 0 and the dimension less 1 are their centres
)

// Infer implements ir.Op.
func (GridSample) Infer(in []ir.Info) ([]ir.Info, error) {
	in, err := ir.CheckInputs(in, ir.Required("the input", ir.FloatTypes), ir.Required("the grid", ir.FloatTypes))
	if err != nil {
		return nil, err
	}
	x, grid := in[0], in[1]
	if x.Unranked || grid.Unranked {
		return unranked(x.Type)
	}
	// A sample reads up to 4 pixels along each axis, so the axes must be few.
	ranksFit := x.Rank() >= 3 && x.Rank() <= 7 && grid.Rank() >= 2
	if !ranksFit || !ir.Compatible(ir.Shape{grid.Dim(0), grid.Dim(-1)}, ir.Shape{x.Dim(0), x.Rank() - 2}) {
		return nil, fmt.Errorf("a grid of shape %v does not fit the channels-last input %v", grid.Shape, x.Shape)
	}
	return ir.OneOutput(x.Type, append(slices.Clone(grid.Shape[:grid.Rank()-1]), x.Dim(-1)))
}

// A GridTap is a pixel along one axis, and its weight.
type GridTap struct {
	At     int
	Weight float64
}

// InPixels returns a number of a grid as a position along an axis of length pixels, whose centres are whole numbers.
func (g GridSample) InPixels(at float64, length int) float64 {
	switch g.Units {
	case GridHalfPixel:
		return ((at+1)*float64(length) - 1) / 2
	case GridAlignCorners:
		return (at + 1) / 2 * float64(length-1)
	}
	return at
}

// Taps appends the pixels, at most 4, that one number of a grid reads along an axis.
func (g GridSample) Taps(all []GridTap, at float64, length int) []GridTap {
	const far = 1 << 29 // outside any image, and within an int
	at = min(max(g.InPixels(at, length), -far), far)
	if math.IsNaN(at) {
		at = -far
	}

	support := int(g.Interpolation) // Linear reaches 1 pixel each way, Cubic 2
	first, last := int(math.Floor(at))-support+1, int(math.Floor(at))+support
	if g.Interpolation == Nearest {
		at = math.RoundToEven(at)
		first, last = int(at), int(at)
	}

	for i := first; i <= last; i++ {
		source := i
		if i < 0 || i >= length {
			source = g.beyondEdge(i, length)
		}
		if source >= 0 {
			all = append(all, GridTap{source, g.Interpolation.weight(float64(i)-at, -0.75)})
		}
	}
	return all
}

// beyondEdge returns the pixel that stands for one outside an axis, or a negative number for none.
func (g GridSample) beyondEdge(i, length int) int {
	if g.Border == BorderReflect && g.Units == GridHalfPixel {
		source := BorderWrap.SourceIndex(i, 2*length)
		return min(source, 2*length-1-source)
	}
	return g.Border.SourceIndex(i, length)
}
