package ref

import (
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/pages"
)

func convTranspose(op ops.ConvTranspose, c *call) {
	if ir.IsFloat(c.in[0].Type()) {
		convTransposeIn[float64](op, c)
	} else {
		convTransposeIn[int64](op, c)
	}
}

// convTransposeIn scatters each input pixel to the output pixels that its taps reach.
func convTransposeIn[T wide](op ops.ConvTranspose, c *call) {
	x, w, bias := load[T](c.in[0]), load[T](c.in[1]), load[T](c.input(2))
	out := pages.Make[T](c.out[0].Len())
	kernel := c.infos[1].Shape.Spatial()
	axes, _ := op.WindowAxes(c.infos[0].Shape.Spatial(), kernel)
	filters, depth, size := c.infos[1].Dim(0), c.infos[1].Dim(-1), kernel.Len()

	for at := 0; at < len(out); at += filters {
		copy(out[at:], bias)
	}
	for pixel := 0; pixel*op.Groups*depth < len(x) && c.ctx.Err() == nil; pixel++ {
		for tap, target := range taps(axes, pixel) {
			for f := range filters {
				group := f / (filters / op.Groups)
				out[target*filters+f] += dot(x[(pixel*op.Groups+group)*depth:][:depth], w[(f*size+tap)*depth:])
			}
		}
	}
	store(c.out[0], out)
}
