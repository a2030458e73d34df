package ref

import (
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/pages"
)

// gridSample interpolates the input at each point of the grid. A point's taps are the outer product of those of each
// axis.
func gridSample(op ops.GridSample, c *call) {
	x, grid := ir.ToFloat64(c.in[0]), ir.ToFloat64(c.in[1])
	out := pages.Make[float64](c.out[0].Len())
	image, channels := c.infos[0].Shape.Spatial(), c.infos[0].Dim(-1)
	points := len(out) / channels
	var along []ops.GridTap
	var pixels, next []tap
	for point := 0; point < points && len(x) > 0 && c.ctx.Err() == nil; point++ {
		pixels = append(pixels[:0], tap{point / (points / c.infos[0].Dim(0)), 1})
		for axis, length := range image {
			along = op.Taps(along[:0], grid[(point+1)*len(image)-1-axis], length)
			next = next[:0]
			for _, outer := range pixels {
				for _, t := range along {
					next = append(next, tap{outer.at*length + t.At, outer.weight * t.Weight})
				}
			}
			pixels, next = next, pixels
		}
		for _, p := range pixels {
			for k, v := range x[p.at*channels:][:channels] {
				out[point*channels+k] += v * p.weight
			}
		}
	}
	store(c.out[0], out)
}
