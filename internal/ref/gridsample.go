package ref

import (
	"math"

	"github.com/anylane/anylane/internal/ir"
)

// gridTaps appends the pixels that one number of a grid reads along an axis.
func gridTaps(all []tap, op ir.GridSample, at float64, length int) []tap {
	switch op.Units {
	case ir.OuterEdges:
		at = ((at+1)*float64(length) - 1) / 2
	case ir.OuterCentres:
		at = (at + 1) / 2 * float64(length-1)
	}
	const far = 1 << 29 // outside any image, and within an int
	at = pick(math.IsNaN(at), -far, min(max(at, -far), far))
	reach := int(op.Interpolation) // Linear reaches 1 pixel each way, Cubic 2
	first, last := int(math.Floor(at))-reach+1, int(math.Floor(at))+reach
	if op.Interpolation == ir.Nearest {
		at = math.RoundToEven(at)
		first, last = int(at), int(at)
	}
	filter := ir.Resize{Interpolation: op.Interpolation, CubicA: -0.75}
	for i := first; i <= last; i++ {
		source := op.Border.Source(i, length)
		if op.Border == ir.Reflect && op.Units == ir.OuterEdges {
			source = ir.Wrap.Source(i, 2*length)
			source = min(source, 2*length-1-source)
		}
		if source >= 0 {
			all = append(all, tap{source, filter.Weight(float64(i) - at)})
		}
	}
	return all
}

func gridSample(op ir.GridSample, c *call) {
	x, grid, out := ir.Floats(c.in[0]), ir.Floats(c.in[1]), make([]float64, c.out[0].Len())
	image, channels := c.infos[0].Shape.Spatial(), c.infos[0].Dim(-1)
	points := len(out) / channels
	var along, pixels, spare []tap
	for point := 0; point < points && len(x) > 0 && c.ctx.Err() == nil; point++ {
		pixels = append(pixels[:0], tap{point / (points / c.infos[0].Dim(0)), 1})
		for axis, length := range image {
			along, spare = gridTaps(along[:0], op, grid[(point+1)*len(image)-1-axis], length), spare[:0]
			for _, outer := range pixels {
				for _, t := range along {
					spare = append(spare, tap{outer.at*length + t.at, outer.weight * t.weight})
				}
			}
			pixels, spare = spare, pixels
		}
		for _, p := range pixels {
			for k, v := range x[p.at*channels:][:channels] {
				out[point*channels+k] += v * p.weight
			}
		}
	}
	store(c.out[0], out)
}
