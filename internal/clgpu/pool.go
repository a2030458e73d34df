package clgpu

import (
	"math"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

func lowerPool(op ops.Pool) (preparer, error) {
	layouts := backend.Operator{InputLayouts: []backend.Layout{backend.RowStrided}, OutputLayout: backend.RowStrided}
	return planned(layouts, func(e *engine, b backend.Builder, in, out []backend.Operand) error {
		slides, err := op.WindowAxes(in[0].Shape.Spatial(), nil)
		if err != nil {
			return err
		}
		e.settle(out[0], isHalf(in[0]))
		x, y, w := asMatrix(in[0]), []backend.Operand{asMatrix(out[0])}, windowOf(slides)
		t, lowest := plainTail(tensor.Float32, headInput), -math.MaxFloat32
		if isHalf(y[0]) {
			lowest = -largestHalf
		} else if ir.IsInteger(x.Type) {
			lowest, _ = ir.IntegerRange(x.Type)
		}
		pixels, channels := y[0].Shape[2], y[0].Shape[3]
		l := e.launch(spec{kernel: "pool", defines: w.defines(), tail: t.spec(y)}.role('X', stored(x)),
			pixels*ceilDiv(channels, 4))
		l.ints(channels, flag(op.Average))
		l.float(lowest)
		l.operand(x)
		l.ints(x.Strides[2], flag(inQuads(x.View)))
		w.axes(l, func(s ops.WindowAxis) int { return -s.Before * flag(op.CountIncludePad) })
		w.axes(l, func(s ops.WindowAxis) int { return s.In + s.After*flag(op.CountIncludePad) })
		w.pass(l)
		t.pass(l, y, allInQuads(y))
		b.Emit("pool", l)
		return nil
	}), checkSpatialAxes(len(op.Size))
}

// asMatrix returns a RowStrided operand as [1, 1, pixels, channels].
func asMatrix(o backend.Operand) backend.Operand {
	last := len(o.Shape) - 1
	return o.With(ir.View{
		Shape:   ir.Shape{1, 1, o.Shape[:last].Len(), o.Shape[last]},
		Strides: []int{0, 0, o.RowStride(), 1}, Offset: o.Offset,
	})
}
