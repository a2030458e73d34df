package ref

import (
	"iter"
	"math"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// taps yields, for one output pixel of a batch, the number of each tap that falls inside the input and the input pixel
// that it reads.
func taps(slides []ir.Slide, pixel int) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		if len(slides) == 0 {
			yield(0, pixel)
			return
		}
		s := slides[len(slides)-1]
		o := pixel % s.Out
		first, end := s.Taps(o, 0, s.In)
		for outerTap, outerPixel := range taps(slides[:len(slides)-1], pixel/s.Out) {
			for t := first; t < end; t++ {
				if !yield(outerTap*s.Size+t, outerPixel*s.In+o*s.Stride+t*s.Dilation-s.Before) {
					return
				}
			}
		}
	}
}

func conv(op ir.Conv, c *call) {
	pick(ir.IsFloat(c.in[0].Type()), convIn[float64], convIn[int64])(op, c)
}

func convIn[T wide](op ir.Conv, c *call) {
	x, w, bias, out := load[T](c.in[0]), load[T](c.in[1]), load[T](c.input(2)), make([]T, c.out[0].Len())
	kernel := c.infos[1].Shape.Spatial()
	slides, _ := op.Slides(c.infos[0].Shape.Spatial(), kernel)
	filters, depth, size := c.infos[1].Dim(0), c.infos[1].Dim(-1), kernel.Len()
	for pixel := 0; pixel < len(out)/filters && c.ctx.Err() == nil; pixel++ {
		sums := out[pixel*filters:][:filters]
		copy(sums, bias)
		for tap, source := range taps(slides, pixel) {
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

// lowest returns the lowest finite value of a type.
func lowest(t tensor.Type) float64 {
	switch {
	case ir.IsSigned(t):
		return -math.Ldexp(1, t.Bits()-1)
	case t == tensor.Float16:
		return -65504
	case t == tensor.Float32:
		return -math.MaxFloat32
	case t == tensor.Float64:
		return -math.MaxFloat64
	}
	return 0
}

func pool(op ir.Pool, c *call) {
	x, out, channels := ir.Floats(c.in[0]), make([]float64, c.out[0].Len()), c.infos[0].Dim(-1)
	slides, _ := op.Slides(c.infos[0].Shape.Spatial(), nil)
	for pixel := 0; pixel < len(out)/channels && c.ctx.Err() == nil; pixel++ {
		counted := 1.0
		for i, rest := len(slides)-1, pixel; i >= 0; i-- {
			counted *= float64(op.Counted(slides[i], rest%slides[i].Out))
			rest /= slides[i].Out
		}
		for channel := range channels {
			sum, largest := 0.0, lowest(c.in[0].Type())
			for _, source := range taps(slides, pixel) {
				v := x[source*channels+channel]
				sum, largest = sum+v, max(largest, v)
			}
			out[pixel*channels+channel] = pick(op.Average, sum/max(counted, 1), largest)
		}
	}
	store(c.out[0], out)
}
