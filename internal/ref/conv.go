package ref

import (
	"iter"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/pages"
)

// taps yields, for one output pixel of a batch, the number of each tap that falls inside the input and the input pixel
// that it reads.
func taps(axes []ops.WindowAxis, pixel int) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		if len(axes) == 0 {
			yield(0, pixel)
			return
		}
		s := axes[len(axes)-1]
		o := pixel % s.Out
		first, end := s.Taps(o, 0, s.In)
		if first == end { // the other axes of an empty input may be of any length
			return
		}
		for outerTap, outerPixel := range taps(axes[:len(axes)-1], pixel/s.Out) {
			for t := first; t < end; t++ {
				if !yield(outerTap*s.Size+t, outerPixel*s.In+o*s.Stride+t*s.Dilation-s.Before) {
					return
				}
			}
		}
	}
}

func conv(op ops.Conv, c *call) {
	if ir.IsFloat(c.in[0].Type()) {
		convIn[float64](op, c)
	} else {
		convIn[int64](op, c)
	}
}

func convIn[T wide](op ops.Conv, c *call) {
	x, w, bias := load[T](c.in[0]), load[T](c.in[1]), load[T](c.input(2))
	out := pages.Make[T](c.out[0].Len())
	kernel := c.infos[1].Shape.Spatial()
	axes, _ := op.WindowAxes(c.infos[0].Shape.Spatial(), kernel)
	filters, depth, size := c.infos[1].Dim(0), c.infos[1].Dim(-1), kernel.Len()

	for pixel := 0; pixel < len(out)/filters && c.ctx.Err() == nil; pixel++ {
		sums := out[pixel*filters:][:filters]
		copy(sums, bias)
		if depth == 0 { // empty weights may have a kernel of any size
			continue
		}
		for tap, source := range taps(axes, pixel) {
			for f := range sums {
				group := f / (filters / op.Groups)
				sums[f] += dot(x[(source*op.Groups+group)*depth:][:depth], w[(f*size+tap)*depth:])
			}
		}
	}
	store(c.out[0], out)
}

func dot[T wide](a, b []T) (sum T) {
	for i, v := range a {
		sum += v * b[i]
	}
	return sum
}
