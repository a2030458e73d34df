package layers

import (
	"fmt"
	"math"
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/clgpu/clruntime"
	"github.com/anylane/anylane/internal/clgpu/elementwise"
	"github.com/anylane/anylane/internal/clgpu/kernels"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// The kernels of any_window.cl make one element in each work-item. They serve integers, float64, windows of more than
// gemm.MaxSpatialAxes, and the places of maxima.

// An anyWindow is the window of such a kernel.
type anyWindow struct {
	axes          []ops.WindowAxis // the outermost first
	transposed    bool
	countsPadding bool
}

// newLaunch starts a launch for a result y, and adds WINDOW_PARAMETERS.
func (w anyWindow) newLaunch(e *clruntime.Engine, b backend.Builder, s kernels.Spec, y ir.Shape) (*clruntime.Launch, error) {
	var table []int
	taps, pixels := 1.0, 1
	for _, axis := range slices.Backward(w.axes) {
		if w.transposed {
			axis.In, axis.Out = axis.Out, axis.In
		}
		from, to := 0, axis.In
		if w.countsPadding {
			from, to = -axis.Before, axis.In+axis.After
		}
		table = append(table, axis.In, axis.Out, axis.Stride, axis.Before, axis.Size, axis.Dilation, from, to)
		taps *= float64(axis.Size)
		pixels *= axis.In
	}
	if taps > math.MaxInt32 {
		return nil, fmt.Errorf("%w: a window of %.0f taps", backend.ErrTooLarge, taps)
	}

	s.Defines += fmt.Sprint(" TRANSPOSED=", kernels.Flag(w.transposed))
	l := e.NewGridLaunch(s, y[len(y)-1], y.Spatial().Len(), y[0])
	l.Ints(len(w.axes), int(taps)/w.axes[len(w.axes)-1].Size, pixels)
	l.Operand(intTable(b, table))
	return l, nil
}

// lowerAnyPool lowers a pool, or with places an ops.MaxPoolIndices of its window.
func lowerAnyPool(op ops.Pool, places bool) clruntime.Preparer {
	return withDenseOperands(func(e *clruntime.Engine, b backend.Builder, in, out []backend.Operand) error {
		x, y := in[0], out[0]
		axes, err := op.WindowAxes(x.Shape.Spatial(), nil)
		if err != nil {
			return err
		}
		e.ChooseStorage(y, false)
		if places {
			y = elementwise.AsWords(y)
		}

		s := withRoles(kernels.Spec{Kernel: "any_pool", Defines: anyPoolDefines(e.Device, op, places, x.Type)}, "XY", x, y)
		l, err := anyWindow{axes: axes, countsPadding: op.CountIncludePad}.newLaunch(e, b, s, out[0].Shape)
		if err != nil {
			return err
		}
		addOperands(l, x, y)
		b.Emit("any_pool", l)
		return nil
	})
}

func anyPoolDefines(d *clruntime.Device, op ops.Pool, places bool, t tensor.Type) string {
	result := "LARGEST"
	switch {
	case places:
		result = "PLACE_OF_LARGEST"
	case op.Average && ir.IsFloat(t):
		result = "FLOAT_MEAN"
	case op.Average:
		result = "INTEGER_MEAN"
	}

	least := extremes(t)
	if ir.IsFloat(t) {
		least = "LOWEST=-FLT_MAX"
	}
	sum := accumulator(d, t)
	return fmt.Sprintf("RESULT=%s VALUE=%s SUM=%s %s%s", result, kernels.ValueType(t), kernels.ValueType(sum), least, divideDefine(sum))
}

// lowerAnyConv lowers a convolution that has no epilogue.
func lowerAnyConv(c *convolution) clruntime.Preparer {
	return withDenseOperands(func(e *clruntime.Engine, b backend.Builder, in, out []backend.Operand) error {
		x, weights, bias, y := in[0], in[1], optional(in, 2), out[0]
		axes, err := c.windowAxes(x.Shape.Spatial(), weights.Shape.Spatial())
		if err != nil {
			return err
		}
		e.ChooseStorage(y, false)
		biased := isGiven(bias)
		bias.Type = x.Type

		s := withRoles(kernels.Spec{Kernel: "any_conv", Defines: accumulatorDefines(x.Type)}, "XWBY", x, weights, bias, y)
		l, err := anyWindow{axes: axes, transposed: c.transposed}.newLaunch(e, b, s, y.Shape)
		if err != nil {
			return err
		}
		l.Ints(c.groups, weights.Shape[0]/c.groups, weights.Shape[len(weights.Shape)-1], kernels.Flag(biased))
		addOperands(l, x, weights, bias, y)
		b.Emit("any_conv", l)
		return nil
	})
}
