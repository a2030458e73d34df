package ref

import (
	"iter"
	"math"
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/pages"
	"github.com/anylane/anylane/tensor"
)

// taps yields, for one output pixel of a batch, the number of each tap that falls inside the input and the input pixel
// that it reads.
func taps(slides []ops.Slide, pixel int) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		if len(slides) == 0 {
			yield(0, pixel)
			return
		}
		s := slides[len(slides)-1]
		o := pixel % s.Out
		first, end := s.Taps(o, 0, s.In)
		if first == end { // the other axes of an empty input may be of any length
			return
		}
		for outerTap, outerPixel := range taps(slides[:len(slides)-1], pixel/s.Out) {
			for t := first; t < end; t++ {
				if !yield(outerTap*s.Size+t, outerPixel*s.In+o*s.Stride+t*s.Dilation-s.Before) {
					return
				}
			}
		}
	}
}

func conv(op ops.Conv, c *call) {
	pick(ir.IsFloat(c.in[0].Type()), convIn[float64], convIn[int64])(op, c)
}

func convIn[T wide](op ops.Conv, c *call) {
	x, w, bias, out := load[T](c.in[0]), load[T](c.in[1]), load[T](c.input(2)), pages.Make[T](c.out[0].Len())
	kernel := c.infos[1].Shape.Spatial()
	slides, _ := op.Slides(c.infos[0].Shape.Spatial(), kernel)
	filters, depth, size := c.infos[1].Dim(0), c.infos[1].Dim(-1), kernel.Len()
	for pixel := 0; pixel < len(out)/filters && c.ctx.Err() == nil; pixel++ {
		sums := out[pixel*filters:][:filters]
		if copy(sums, bias); depth == 0 { // empty weights may have a kernel of any size
			continue
		}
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
	switch t {
	case tensor.Float16:
		return -65504
	case tensor.Float32:
		return -math.MaxFloat32
	case tensor.Float64:
		return -math.MaxFloat64
	}
	low, _ := ir.Bounds(t)
	return low
}

// maxPoolExactly is for 64-bit integers, which a float64 would round.
func maxPoolExactly(op ops.Pool, c *call) {
	typ, channels := c.in[0].Type(), c.infos[0].Dim(-1)
	x, larger := ir.Integers(c.in[0]), IntegerFormula(ir.Max, typ)
	out := filled(int64(lowest(typ)), c.out[0].Len())
	slides, _ := op.Slides(c.infos[0].Shape.Spatial(), nil)
	for i := 0; i < len(out) && c.ctx.Err() == nil; i++ {
		for _, source := range taps(slides, i/channels) {
			out[i] = larger(out[i], x[source*channels+i%channels], 0)
		}
	}
	store(c.out[0], out)
}

func pool(op ops.Pool, c *call) {
	if typ := c.in[0].Type(); !op.Average && ir.IsInteger(typ) && typ.Bits() == 64 {
		maxPoolExactly(op, c)
		return
	}
	x, out, channels := ir.Floats(c.in[0]), pages.Make[float64](c.out[0].Len()), c.infos[0].Dim(-1)
	slides, _ := op.Slides(c.infos[0].Shape.Spatial(), nil)
	var window []float64
	for pixel := 0; pixel < len(out)/channels && c.ctx.Err() == nil; pixel++ {
		counted := 1.0
		for i, rest := len(slides)-1, pixel; i >= 0; i-- {
			counted *= float64(op.Counted(slides[i], rest%slides[i].Out))
			rest /= slides[i].Out
		}
		for channel := range channels {
			window = window[:0]
			for _, source := range taps(slides, pixel) {
				window = append(window, x[source*channels+channel])
			}
			switch result := &out[pixel*channels+channel]; {
			case op.Average:
				*result = meanOf(window, counted)
			case len(window) == 0:
				*result = lowest(c.in[0].Type())
			default:
				*result = slices.Max(window)
			}
		}
	}
	store(c.out[0], out)
}
