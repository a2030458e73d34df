package pixel

import (
	"math"
	"sort"

	"github.com/anylane/anylane/internal/cpu/kernel"
)

// WarpBits is the binary places of a coordinate.
const WarpBits = 10

// A Warping samples an image along straight lines. Place i of a line is its origin plus term i.
type Warping struct {
	terms                          [2][]int64 // x and y; each only rises or only falls
	wrapped                        [2][]int32 // their low bits, which give the sum wherever that is inside the image
	width, height, channels, pitch int
	kind                           lineKind
}

// NewWarping takes the terms, and the sides, the channels and the bytes between the rows of an image.
func NewWarping(x, y []int64, width, height, channels, pitch int, blend bool) *Warping {
	w := &Warping{terms: [2][]int64{x, y}, width: width, height: height, channels: channels, pitch: pitch,
		kind: warpNearest}
	if blend {
		w.kind = warpGrey + lineKind(min(channels-1, 1))
	}
	for axis, terms := range w.terms {
		rises := terms[len(terms)-1] > terms[0]
		for i, t := range terms {
			if before := terms[max(i-1, 0)]; t != before && t > before != rises {
				panic("pixel: the terms of a warp are not in order")
			}
			w.wrapped[axis] = append(w.wrapped[axis], int32(t))
		}
	}
	return w
}

// Between returns the places of a line whose whole coordinates are from low up to, but not including, high.
func (w *Warping) Between(origin [2]int64, low, high [2]int) (first, end int) {
	end = len(w.terms[0])
	for axis, terms := range w.terms {
		falls := terms[len(terms)-1] < terms[0]
		crossing := func(bound int) int {
			return sort.Search(len(terms), func(i int) bool {
				return (origin[axis]+terms[i])>>WarpBits >= int64(bound) != falls
			})
		}
		a, b := crossing(low[axis]), crossing(max(high[axis], low[axis]))
		first, end = max(first, min(a, b)), min(end, max(a, b))
	}
	return first, max(first, end)
}

// Warp samples the image in l.In[0], and gives each pixel of l.Out four bytes. It does only the part of the line that
// lies well inside the image, and returns that.
func (s *Set) Warp(l *Line, w *Warping, origin [2]int64) (first, end int) {
	reach := min(int(w.kind-warpNearest), 1)
	// Four bytes are read from the start of each pixel.
	first, end = w.Between(origin, [2]int{}, [2]int{w.width - reach - 3/w.channels, w.height - reach})
	image := l.In[0][: (w.height-1)*w.pitch+w.width*w.channels : len(l.In[0])]
	run := s.lines[w.kind]
	if run == nil || end-first < s.Lanes || len(image) > math.MaxInt32 || max(w.width, w.height) >= 1<<(31-WarpBits) {
		for i := first; i < end; i++ {
			x, y := origin[0]+w.terms[0][i], origin[1]+w.terms[1][i]
			at := image[int(y>>WarpBits)*w.pitch+int(x>>WarpBits)*w.channels:]
			for c := range w.channels {
				right, below := c+reach*w.channels, reach*w.pitch
				l.Out[4*i+c] = BlendCorners(at[c], at[right], at[below+c], at[below+right], x, y)
			}
		}
		return first, end
	}
	p := &l.args
	p.count, p.out[0] = end-first, start(l.Out[4*first:], 4*(end-first))
	p.in = [4]uintptr{kernel.Address(w.wrapped[0][first:]), kernel.Address(w.wrapped[1][first:]), kernel.Address(image),
		kernel.Address(image) + uintptr(w.pitch)}
	p.numbers = [8]uint32{uint32(origin[0]), uint32(origin[1]), uint32(w.channels), uint32(w.pitch)}
	run(p)
	return first, end
}

// BlendCorners is the arithmetic of Warp, for the four levels around a place, in the order of reading.
func BlendCorners(a, b, c, d uint8, x, y int64) uint8 {
	across, down := int(x&(1<<WarpBits-1))<<(15-WarpBits), int(y&(1<<WarpBits-1))<<(15-WarpBits)
	top, bottom := int(a)<<7+scaled((int(b)-int(a))<<7, across), int(c)<<7+scaled((int(d)-int(c))<<7, across)
	return uint8((top + scaled(bottom-top, down) + 64) >> 7)
}
