package imageops

import (
	"errors"
	"fmt"
	"math"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// MaxKernelSide is the longest side of a Neighbourhood.
const MaxKernelSide = 9

// A Neighbourhood is the pixels around one, which is at its centre. Filters treat each channel by itself.
type Neighbourhood struct {
	Width, Height int
	Boundary
}

func (n Neighbourhood) infer(in []ir.Info) ([]ir.Info, error) {
	if n.Width%2 != 1 || n.Height%2 != 1 || max(n.Width, n.Height) > MaxKernelSide {
		return nil, fmt.Errorf("the window is %d×%d, expected odd sides from 1 to %d", n.Width, n.Height, MaxKernelSide)
	}
	if n.Border > ops.BorderReflect {
		return nil, errWraps
	}
	shape, err := expectOneImage(in)
	return []ir.Info{{Type: tensor.Uint8, Shape: shape}}, err
}

// Filter2D weighs each neighbourhood with a kernel, which is listed row by row and is not flipped, and adds Offset.
// With several kernels, as for the size of a gradient, the result is the clamped sum of the level from each.
type Filter2D struct {
	Neighbourhood
	Kernels  [][]float64
	Offset   float64
	Absolute bool // drop the sign before rounding
}

// Infer implements ir.Op.
func (c Filter2D) Infer(in []ir.Info) ([]ir.Info, error) {
	out, err := c.infer(in)
	if err != nil {
		return nil, err
	}
	if len(c.Kernels) == 0 {
		return nil, errors.New("there is no kernel")
	}
	for _, k := range c.Kernels {
		if len(k) != c.Width*c.Height {
			return nil, fmt.Errorf("a %d×%d kernel needs %d weights, got %d", c.Width, c.Height, c.Width*c.Height,
				len(k))
		}
		if err := checkFinite("the kernel", k...); err != nil {
			return nil, err
		}
	}
	return out, checkFinite("the offset", c.Offset)
}

// SeparateKernel returns a column and a row whose product is a kernel, if that changes no result by a hundredth of a
// level.
func SeparateKernel(kernel []float64, width int) (column, row []float64, ok bool) {
	largest := 0
	for i, w := range kernel {
		if math.Abs(w) > math.Abs(kernel[largest]) {
			largest = i
		}
	}

	pivot := largest
	// With the least of its column as the unit, a kernel of binary fractions has factors that are such fractions too.
	for i := pivot % width; i < len(kernel); i += width {
		if w := math.Abs(kernel[i]); w < math.Abs(kernel[pivot]) && w > math.Abs(kernel[largest])/64 {
			pivot = i
		}
	}

	row = kernel[pivot-pivot%width:][:width]
	for i := pivot % width; i < len(kernel); i += width {
		column = append(column, kernel[i]/kernel[pivot])
	}

	var totalError float64
	for i, w := range kernel {
		totalError += math.Abs(w - column[i/width]*row[i%width])
	}
	return column, row, 255*totalError < 0.01
}

// A Rank is a position among sorted levels.
type Rank uint8

// The ranks.
const (
	RankMin Rank = iota
	RankMedian
	RankMax
)

var rankNames = [...]string{RankMin: "Erode", RankMedian: "Median", RankMax: "Dilate"}

// RankFilter picks one level of each neighbourhood.
type RankFilter struct {
	Neighbourhood
	Rank Rank
}

func (r RankFilter) String() string { return rankNames[r.Rank] }

// Infer implements ir.Op.
func (r RankFilter) Infer(in []ir.Info) ([]ir.Info, error) { return r.infer(in) }

// A ThresholdAction turns a level into level&Keep | Set, and so keeps it or replaces it.
type ThresholdAction struct {
	Keep, Set uint8
}

// Threshold applies one action to the levels above Value, and another to the rest.
type Threshold struct {
	Value       uint8
	Above, Rest ThresholdAction
}

// Infer implements ir.Op.
func (Threshold) Infer(in []ir.Info) ([]ir.Info, error) {
	shape, err := expectOneImage(in)
	return []ir.Info{{Type: tensor.Uint8, Shape: shape}}, err
}
