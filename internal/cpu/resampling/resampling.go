// Package resampling has the CPU's operators whose every output combines a list of input pixels, its taps. Go code lists the
// taps, once for all the channels, and the kernel vector.Sparse combines them.
//
//	taps.go           a worker's list of taps
//	resize.go         resizing, an axis at a time
//	nearest.go        resizing to the nearest pixel, in any type
//	gridsample.go     sampling at the points of a grid
//	regions.go        RoiAlign and MaxRoiPool
//	argmaxpool.go     the indices of a max pool
//	convtranspose.go  a transposed convolution that has no sub-pixel form
//	overlapadd.go     adding windows into an image, which goes by its inputs and lists no taps
package resampling

import (
	"github.com/anylane/anylane/internal/cpu/kernel/vector"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
)

// A local is what each worker needs to call the kernels.
type local struct {
	sparse vector.Sparse
	taps   tapList
	along  [4]ops.GridTap // of a point, along one axis
}

var locals = task.NewLocal[local]()

func (l *local) Forget() { l.sparse, l.taps.sparse = vector.Sparse{}, vector.Sparse{} }

// listingCost is that of listing one tap, in operations on vectors.
const listingCost = 8

// countTiles returns into how many tiles to cut so many outputs, each with some taps of a number of channels.
func countTiles(e *task.Engine, outputs, taps, channels int) int {
	return e.CountTiles(float64(outputs)*float64(taps+1)*float64(channels+listingCost*e.Vector.Lanes), outputs)
}

// A position is that of a pixel in a stack of images.
type position struct {
	image int
	along [ir.MaxRank]int
}

// locate returns the position of a pixel by its number.
func locate(images ir.Shape, pixel int) (p position) {
	for axis := len(images) - 3; axis >= 0; axis-- {
		p.along[axis], pixel = pixel%images[1+axis], pixel/images[1+axis]
	}
	p.image = pixel
	return p
}

// advance moves on to the next pixel.
func (p *position) advance(images ir.Shape) {
	for axis := len(images) - 3; axis >= 0; axis-- {
		p.along[axis]++
		if p.along[axis] < images[1+axis] {
			return
		}
		p.along[axis] = 0
	}
	p.image++
}
