package pixel

import (
	"math"
	"sort"

	"github.com/anylane/anylane/internal/cpu/kernel"
)

// An affine warp by inverse mapping, in fixed point. Each output row samples the input along a straight line: pixel i
// is at the row's origin plus delta i, and the deltas are the same for every row.

// WarpBits is the fractional bits of a coordinate.
const WarpBits = 10

// A Warper holds the deltas of a warp, and the layout of its input.
type Warper struct {
	deltas                          [2][]int64 // x and y; each only rises or only falls
	deltas32                        [2][]int32 // their low bits, which give the sum wherever that is inside the image
	width, height, channels, stride int
	kernel                          kernelID
}

// NewWarper takes the deltas, and the sides, the channels and the bytes between the rows of an image.
func NewWarper(x, y []int64, width, height, channels, stride int, bilinear bool) *Warper {
	w := &Warper{deltas: [2][]int64{x, y}, width: width, height: height, channels: channels, stride: stride}
	switch {
	case !bilinear:
		w.kernel = warpNearest
	case channels == 1:
		w.kernel = warpBilinearGrey
	default:
		w.kernel = warpBilinearColour
	}

	for axis, deltas := range w.deltas {
		rises := deltas[len(deltas)-1] > deltas[0]
		for i, d := range deltas {
			if before := deltas[max(i-1, 0)]; d != before && (d > before) != rises {
				panic("pixel: the deltas of a warp are not monotonic")
			}
			w.deltas32[axis] = append(w.deltas32[axis], int32(d))
		}
	}
	return w
}

// Clip returns the pixels of a row whose whole coordinates are from low up to, but not including, high.
func (w *Warper) Clip(origin [2]int64, low, high [2]int) (first, end int) {
	end = len(w.deltas[0])
	for axis, deltas := range w.deltas {
		falls := deltas[len(deltas)-1] < deltas[0]
		crossing := func(bound int) int {
			return sort.Search(len(deltas), func(i int) bool {
				reached := (origin[axis]+deltas[i])>>WarpBits >= int64(bound)
				return reached != falls
			})
		}
		a, b := crossing(low[axis]), crossing(max(high[axis], low[axis]))
		first, end = max(first, min(a, b)), min(end, max(a, b))
	}
	return first, max(first, end)
}

// Warp samples the image in r.In[0], and gives each pixel of r.Out four bytes. It does only the part of the row that
// needs no border, and returns that.
func (s *Set) Warp(r *Row, w *Warper, origin [2]int64) (first, end int) {
	neighbour := 1 // how far right and down the other taps are
	if w.kernel == warpNearest {
		neighbour = 0
	}
	overread := 3 / w.channels // in pixels, since four bytes are read from the start of each
	first, end = w.Clip(origin, [2]int{}, [2]int{w.width - neighbour - overread, w.height - neighbour})

	image := r.In[0][: (w.height-1)*w.stride+w.width*w.channels : len(r.In[0])]
	fitsInt32 := len(image) <= math.MaxInt32 && max(w.width, w.height) < 1<<(31-WarpBits)
	run := s.kernels[w.kernel]
	if run == nil || end-first < s.Lanes || !fitsInt32 {
		for i := first; i < end; i++ {
			x, y := origin[0]+w.deltas[0][i], origin[1]+w.deltas[1][i]
			at := image[int(y>>WarpBits)*w.stride+int(x>>WarpBits)*w.channels:]
			for c := range w.channels {
				right, below := c+neighbour*w.channels, neighbour*w.stride
				r.Out[4*i+c] = Bilinear(at[c], at[right], at[below+c], at[below+right], x, y)
			}
		}
		return first, end
	}

	p := &r.args
	p.count = end - first
	p.out[0] = checkedAddress(r.Out[4*first:], 4*p.count)
	p.deltas = [2]uintptr{kernel.Address(w.deltas32[0][first:]), kernel.Address(w.deltas32[1][first:])}
	p.origin = [2]uint32{uint32(origin[0]), uint32(origin[1])}
	p.strides = [2]uint32{uint32(w.channels), uint32(w.stride)}
	p.top = kernel.Address(image)
	p.bottom = p.top + uintptr(w.stride)
	run(p)
	return first, end
}

// Bilinear is the arithmetic of Warp, for the four samples around (x, y).
func Bilinear(topLeft, topRight, bottomLeft, bottomRight uint8, x, y int64) uint8 {
	const fraction, widen = 1<<WarpBits - 1, 15 - WarpBits
	fx, fy := int(x&fraction)<<widen, int(y&fraction)<<widen
	top := lerpQ15(int(topLeft)<<7, int(topRight)<<7, fx)
	bottom := lerpQ15(int(bottomLeft)<<7, int(bottomRight)<<7, fx)
	return uint8((lerpQ15(top, bottom, fy) + 1<<6) >> 7)
}
