package ref

import (
	"math"
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/pages"
)

func resize(op ops.Resize, c *call) {
	typ := c.in[0].Type()
	if !ir.IsFloat(typ) && op.Interpolation == ops.Nearest {
		store(c.out[0], resizeIn[int64](op, c))
		return
	}
	out := resizeIn[float64](op, c)
	if ir.IsInteger(typ) {
		low, high := ir.IntegerRange(typ)
		for i, v := range out {
			out[i] = min(max(math.RoundToEven(v), low), high)
		}
	}
	store(c.out[0], out)
}

// resizeIn applies a separable filter, one axis at a time.
func resizeIn[T wide](op ops.Resize, c *call) []T {
	x, shape := load[T](c.in[0]), slices.Clone(c.infos[0].Shape)
	scalings, _ := op.Scalings(c.infos)
	// Axes that shrink come first, so that no value on the way is larger than both the input and the result.
	var shrinking, growing []int
	for axis, s := range scalings {
		if s.Out > s.In {
			growing = append(growing, axis)
		} else {
			shrinking = append(shrinking, axis)
		}
	}

	for _, axis := range slices.Concat(shrinking, growing) {
		s := scalings[axis]
		if !op.Changes(s) {
			continue
		}
		f := op.Filter(s)
		outer, _, inner := splitAtAxis(shape, axis)
		out := pages.Make[T](outer * s.Out * inner)
		for i := range out {
			line, o := x[i/inner/s.Out*s.In*inner+i%inner:], i/inner%s.Out
			if f.Outside != nil && f.Outside[o] {
				out[i] = T(op.ExtrapolationValue)
				continue
			}
			for t := o * f.Taps; t < (o+1)*f.Taps; t++ {
				out[i] += line[int(f.Index[t])*inner] * T(f.Weight[t])
			}
		}
		x = out
		shape[axis] = s.Out
	}
	return x
}
