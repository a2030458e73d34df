package layers

import (
	"fmt"
	"math"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/clgpu/clruntime"
	"github.com/anylane/anylane/internal/clgpu/gemm"
	"github.com/anylane/anylane/internal/clgpu/kernels"
	"github.com/anylane/anylane/internal/clgpu/strided"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
)

// poolBlock is what a work-item makes: four channels of a pixel.
var poolBlock = gemm.Config{M0: 1, N0: 4}

func lowerPool(op ops.Pool, n *ir.Node) clruntime.Preparer {
	t := n.Inputs[0].Type
	fitsFloat := ir.IsFloat(t) || ir.Is8Bit(t) && !op.Average
	if !fitsFloat || len(op.Size) > gemm.MaxSpatialAxes {
		return lowerAnyPool(op, false)
	}

	channelsVary := n.Inputs[0].Dim(-1) == ir.Unknown
	layouts := backend.Operator{InputLayouts: []backend.Layout{backend.RowStrided}, OutputLayout: backend.RowStrided}
	return clruntime.Stateless(layouts, func(e *clruntime.Engine, b backend.Builder, in, out []backend.Operand) error {
		windowAxes, err := op.WindowAxes(in[0].Shape.Spatial(), nil)
		if err != nil {
			return err
		}
		e.ChooseStorage(out[0], clruntime.IsHalf(in[0]))
		x, y := asMatrix(in[0]), []backend.Operand{asMatrix(out[0])}
		w := gemm.WindowOf(windowAxes)

		defines := fmt.Sprintf("%s LAYERED=0 SPLIT=0 AVERAGE=%d ALIGNED=%d", blockDefines(poolBlock, w), kernels.Flag(op.Average),
			kernels.Flag(!channelsVary && strided.InQuads(x.View)))
		s := kernels.Spec{Kernel: "pool", Defines: defines, Epilogue: plainStore.Spec(y)}
		if e.Family.Specialised() && !channelsVary {
			s.Epilogue = plainStore.SpecialisedSpec(y)
		}
		s.PackedArguments = e.Family.PackArguments
		o := outputStage{spec: s.WithOperand('X', clruntime.StorageType(x)), epilogue: plainStore}

		l := o.newBlockLaunch(e, poolBlock, w, y[0].Shape)
		l.Float(lowest(y[0]))
		from, to := countedPlaces(w, op.CountIncludePad)
		l.Vector(from[:]...)
		l.Vector(to[:]...)
		l.Operand(x)
		l.Ints(x.Strides[2])
		o.addEpilogue(l, y)
		b.Emit("pool", l)
		return nil
	})
}

// lowest returns the least finite value that an operand can hold.
func lowest(o backend.Operand) float64 {
	switch {
	case clruntime.IsHalf(o):
		return -ir.MaxHalf
	case ir.IsInteger(o.Type):
		least, _ := ir.IntegerRange(o.Type)
		return least
	}
	return -math.MaxFloat32
}

// countedPlaces returns between which places of each axis a tap counts towards a mean.
func countedPlaces(w gemm.Window, withPadding bool) (from, to [4]int) {
	for i, s := range w.Axes {
		to[i] = s.In
		if withPadding {
			from[i], to[i] = -s.Before, s.In+s.After
		}
	}
	return from, to
}

// asMatrix returns a RowStrided operand as [1, 1, pixels, channels].
func asMatrix(o backend.Operand) backend.Operand {
	last := len(o.Shape) - 1
	return o.With(ir.View{
		Shape:   ir.Shape{1, 1, o.Shape[:last].Len(), o.Shape[last]},
		Strides: []int{0, 0, o.RowStride(), 1}, Offset: o.Offset,
	})
}
