package reduction

import (
	"math"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/kernel/vector"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// longestByteSum is the most bytes whose sum surely fits in an int32.
const longestByteSum = math.MaxInt32 / math.MaxUint8

// A quantisedMeanTask sums bytes, and dequantises only the sums.
type quantisedMeanTask[T int8 | uint8] struct {
	reduceTask[int32, T]
	op ops.QuantisedMean
}

// QuantisedMean prepares an ops.QuantisedMean.
func QuantisedMean(e *task.Engine, n *ir.Node) backend.Operator {
	op := n.Op.(ops.QuantisedMean)
	plan := planQuantisedMean[uint8](e, op)
	if n.Inputs[0].Type == tensor.Int8 {
		plan = planQuantisedMean[int8](e, op)
	}
	return backend.Operator{InputLayouts: []backend.Layout{backend.Strided}, Plan: plan}
}

func planQuantisedMean[T int8 | uint8](e *task.Engine, op ops.QuantisedMean) planFunc {
	fold := vector.NewFold[int32, T](e.Vector, vector.FoldSum)
	return func(b backend.Builder, in, out []backend.Operand) error {
		axes, _, _ := op.Axes(backend.Infos(in))
		if in[0].Buffer == nil || len(axes) == 0 || in[0].Shape.Len()/out[0].Shape.Len() > longestByteSum {
			return e.PlanReference(b, op, in, out[0])
		}
		t := &quantisedMeanTask[T]{op: op}
		t.layout, t.fold, t.out = foldedLayout(e, b, in[0], axes, 2), fold, out[0]
		b.Emit("int8 mean", &task.Step{Task: t, Tiles: t.Tiles, Scratch: scratchFor(1), Scalar: fold.IsScalar(t.contiguous())})
		return nil
	}
}

func (t *quantisedMeanTask[T]) Tile(w *task.Worker, tile int) {
	out := task.Elements[float32](w, t.out)
	for i, end := t.BlocksOf(tile); i < end; i++ {
		b := t.Block(i)
		_, sums := t.foldBlock(w, b)
		means := out[t.firstResult(b):][:len(sums)]
		for j, sum := range sums {
			means[j] = float32((float64(sum)/float64(t.length) - t.op.ZeroPoint) * t.op.Scale)
		}
	}
}
