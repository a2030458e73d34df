package layers

import (
	"math"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/clgpu/clruntime"
	"github.com/anylane/anylane/internal/clgpu/elementwise"
	"github.com/anylane/anylane/internal/clgpu/gemm"
	"github.com/anylane/anylane/internal/clgpu/intmath"
	"github.com/anylane/anylane/internal/clgpu/kernels"
	"github.com/anylane/anylane/internal/clgpu/strided"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

func lowerPool(op ops.Pool) (clruntime.Preparer, error) {
	layouts := backend.Operator{InputLayouts: []backend.Layout{backend.RowStrided}, OutputLayout: backend.RowStrided}
	return clruntime.Stateless(layouts, func(e *clruntime.Engine, b backend.Builder, in, out []backend.Operand) error {
		windowAxes, err := op.WindowAxes(in[0].Shape.Spatial(), nil)
		if err != nil {
			return err
		}
		e.ChooseStorage(out[0], clruntime.IsHalf(in[0]))
		x := asMatrix(in[0])
		y := []backend.Operand{asMatrix(out[0])}
		w := gemm.WindowOf(windowAxes)
		t := elementwise.StoreOnly(tensor.Float32, kernels.AccumulatorInput)
		lowest := -math.MaxFloat32
		if clruntime.IsHalf(y[0]) {
			lowest = -ir.MaxHalf
		} else if ir.IsInteger(x.Type) {
			lowest, _ = ir.IntegerRange(x.Type)
		}

		pixels, channels := y[0].Shape[2], y[0].Shape[3]
		l := e.NewLaunch(kernels.Spec{Kernel: "pool", Defines: w.Defines(), Epilogue: t.Spec(y)}.WithOperand('X',
			clruntime.StorageType(x)),
			pixels*intmath.CeilDiv(channels, 4))
		l.Ints(channels, kernels.Flag(op.Average))
		l.Float(lowest)
		l.Operand(x)
		l.Ints(x.Strides[2], kernels.Flag(strided.InQuads(x.View)))
		counted := func(padding int) int {
			if op.CountIncludePad {
				return padding
			}
			return 0
		}
		addPerAxis(w, l, func(s ops.WindowAxis) int { return -counted(s.Before) })
		addPerAxis(w, l, func(s ops.WindowAxis) int { return s.In + counted(s.After) })
		addWindow(w, l)
		t.AddArguments(l, y, elementwise.AllInQuads(y))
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
