package ref

import (
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/pages"
)

func triangles(c *call) {
	corners, out := ir.ToFloat64(c.in[0]), pages.Make[float64](c.out[0].Len())
	filters := c.out[0].Shape()[1]
	for i := range out {
		row, j := float64(i/filters), i%filters
		left, centre, right := corners[j], corners[j+1], corners[j+2]
		switch {
		case row == centre:
			out[i] = 1
		case left < row && row < centre:
			out[i] = (row - left) / (centre - left)
		case centre < row && row < right:
			out[i] = (right - row) / (right - centre)
		}
	}
	store(c.out[0], out)
}
