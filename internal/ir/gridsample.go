package ir

import (
	"fmt"
	"slices"
)

// GridSample reads x [N, spatial..., C] at the points of a grid [N, any..., axes], giving [N, any..., C]. A point names
// the last spatial axis first. Cubic has a coefficient of −0.75, and Nearest rounds to even.
type GridSample struct {
	Interpolation Interpolation
	Border        Border // Constant is zero; Reflect turns about the places that Units calls −1 and 1
	Units         Units
}

// Units say what the numbers in a grid mean.
type Units uint8

// The units.
const (
	OuterEdges   Units = iota // −1 and 1 are the outer edges of the first and last pixels
	OuterCentres              // −1 and 1 are their centres
	Pixels                    // 0 and the dimension less 1 are their centres
)

// Infer implements Op.
func (GridSample) Infer(in []Info) ([]Info, error) {
	in, err := signature(in, input{"the input", floats, false}, input{"the grid", floats, false})
	if err != nil {
		return nil, err
	}
	x, grid := in[0], in[1]
	if x.Unranked || grid.Unranked {
		return unranked(x.Type)
	}
	// A sample reads up to 4 pixels along each axis, so the axes must be few.
	if x.Rank() < 3 || x.Rank() > 7 || grid.Rank() < 2 ||
		!compatible(Shape{grid.Dim(0), grid.Dim(-1)}, Shape{x.Dim(0), x.Rank() - 2}) {
		return nil, fmt.Errorf("a grid of shape %v does not fit the channels-last input %v", grid.Shape, x.Shape)
	}
	return one(x.Type, append(slices.Clone(grid.Shape[:grid.Rank()-1]), x.Dim(-1)))
}
