package imageops

import (
	"fmt"
	"math"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// WarpAffine gives pixel (x, y) of its result what its input has at (M[0]·x + M[1]·y + M[2], M[3]·x + M[4]·y + M[5]),
// where the centres of pixels are whole numbers.
type WarpAffine struct {
	M             [6]float64
	Width, Height int
	Bilinear      bool // blend the four pixels around that point, instead of taking the nearest
	Boundary
	// Reorient says that M only turns or mirrors the axes. The size and the translation then follow from the input,
	// which just fills the result.
	Reorient bool
}

// WarpBits is the number of binary places that a WarpAffine keeps of the x and y terms of a coordinate. Every device
// then finds the same pixel.
const WarpBits = 10

// maxCoordinate bounds a coordinate, so that it fits an int32 with room for a border's arithmetic.
const maxCoordinate = 1 << 28

// Resolve returns a warp that is not a Reorient, and does the same to an image of a known shape.
func (w WarpAffine) Resolve(image ir.Shape) WarpAffine {
	if !w.Reorient {
		return w
	}

	w.Reorient = false
	w.Width, w.Height = image[1], image[0]
	if w.M[0] == 0 { // the axes are swapped
		w.Width, w.Height = w.Height, w.Width
	}
	// A mirrored axis starts from its far end.
	w.M[2] = -min(w.M[0]+w.M[1], 0) * float64(image[1]-1)
	w.M[5] = -min(w.M[3]+w.M[4], 0) * float64(image[0]-1)
	return w
}

// Terms returns for each column, and for each row, what it adds to a point in the input: x then y, each as whole pixels
// followed by the fraction in WarpBits. Unless the warp blends, half a pixel is included, so that rounding down finds
// the nearest.
func (w WarpAffine) Terms() (columns, rows [][4]int32) {
	table := func(n int, dx, x, dy, y float64) [][4]int32 {
		terms := make([][4]int32, n)
		for i := range terms {
			for axis, at := range [2]float64{float64(dx*float64(i)) + x, float64(dy*float64(i)) + y} {
				fixed := int64(math.Round(at * (1 << WarpBits)))
				terms[i][2*axis], terms[i][2*axis+1] = int32(fixed>>WarpBits), int32(fixed&(1<<WarpBits-1))
			}
		}
		return terms
	}

	half := 0.5
	if w.Bilinear {
		half = 0
	}
	return table(w.Width, w.M[0], 0, w.M[3], 0), table(w.Height, w.M[1], w.M[2]+half, w.M[4], w.M[5]+half)
}

// Infer implements ir.Op.
func (w WarpAffine) Infer(in []ir.Info) ([]ir.Info, error) {
	shape, err := expectOneImage(in)
	if err != nil {
		return nil, err
	}
	if w.Border > ops.BorderReflect {
		return nil, errWraps
	}
	if w.Reorient {
		w = w.Resolve(shape)
		return ir.OneOutput(tensor.Uint8, ir.Shape{w.Height, w.Width, shape[2]})
	}

	if err := checkSize(w.Width, w.Height); err != nil {
		return nil, err
	}
	for _, m := range [][]float64{w.M[:3], w.M[3:]} {
		if !(math.Abs(m[0])*float64(w.Width)+math.Abs(m[1])*float64(w.Height)+math.Abs(m[2]) < maxCoordinate) {
			return nil, fmt.Errorf("the transform reads more than %d pixels away from the image", maxCoordinate)
		}
	}
	return ir.OneOutput(tensor.Uint8, ir.Shape{w.Height, w.Width, shape[2]})
}
