package ref

import (
	"math"
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/pages"
	"github.com/anylane/anylane/tensor"
)

// lowest returns the lowest finite value of a type.
func lowest(t tensor.Type) float64 {
	switch t {
	case tensor.Float16:
		return -65504
	case tensor.BFloat16:
		return -0x1.FEp127
	case tensor.Float32:
		return -math.MaxFloat32
	case tensor.Float64:
		return -math.MaxFloat64
	}
	low, _ := ir.IntegerRange(t)
	return low
}

// maxPoolExactly is for 64-bit integers, which a float64 would round.
func maxPoolExactly(op ops.Pool, c *call) {
	typ, channels := c.in[0].Type(), c.infos[0].Dim(-1)
	x, larger := ir.ToInt64(c.in[0]), IntegerFormula(ir.Max, typ)
	out := filled(int64(lowest(typ)), c.out[0].Len())
	axes, _ := op.WindowAxes(c.infos[0].Shape.Spatial(), nil)
	for i := 0; i < len(out) && c.ctx.Err() == nil; i++ {
		for _, source := range taps(axes, i/channels) {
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
	x, out := ir.ToFloat64(c.in[0]), pages.Make[float64](c.out[0].Len())
	channels := c.infos[0].Dim(-1)
	axes, _ := op.WindowAxes(c.infos[0].Shape.Spatial(), nil)
	var window []float64
	for pixel := 0; pixel < len(out)/channels && c.ctx.Err() == nil; pixel++ {
		counted := 1.0
		for i, rest := len(axes)-1, pixel; i >= 0; i-- {
			counted *= float64(op.Divisor(axes[i], rest%axes[i].Out))
			rest /= axes[i].Out
		}
		for channel := range channels {
			window = window[:0]
			for _, source := range taps(axes, pixel) {
				window = append(window, x[source*channels+channel])
			}
			result := &out[pixel*channels+channel]
			switch {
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

func maxPoolIndices(op ops.MaxPoolIndices, c *call) {
	compare, out, channels := comparator(c.in[0]), ir.Elements[int64](c.out[0]), c.infos[0].Dim(-1)
	image := c.infos[0].Shape.Spatial()
	axes, _ := op.WindowAxes(image, nil)
	for i := 0; i < len(out) && c.ctx.Err() == nil; i++ {
		best := -1
		for _, source := range taps(axes, i/channels) {
			if at := source*channels + i%channels; best < 0 || compare(at, best) > 0 {
				best, out[i] = at, int64(source%image.Len())
			}
		}
	}
}
