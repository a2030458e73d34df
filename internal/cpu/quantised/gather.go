package quantised

import (
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// PrepareGather readies an ops.BlockQuantisedGather. It reads the table as a product packs it, so that the two can share it.
func PrepareGather(e *task.Engine, n *ir.Node) backend.Operator {
	op, columns := n.Op.(ops.BlockQuantisedGather).Table, n.Inputs[1].Dim(0)
	weights := prepackTable(e, op, n.Inputs)
	plan := func(b backend.Builder, in, out []backend.Operand) error {
		t := &gatherTask{weights: weights, depth: op.Depth, columns: columns, indices: in[0], out: out[0]}
		const scalarCost = 3 // operations on each weight, none of them on vectors
		t.tiles = e.CountTiles(scalarCost*float64(e.Vector.Lanes)*float64(out[0].Shape.Len()), in[0].Shape.Len())
		b.Emit("block-quantised gather", &task.Step{Task: t, Tiles: t.tiles, Scalar: true})
		return nil
	}
	reads := []backend.Layout{backend.Dense, backend.Prepacked, backend.Prepacked, backend.Prepacked}
	return backend.Operator{InputLayouts: reads, Plan: plan}
}

type gatherTask struct {
	weights        table
	depth, columns int
	indices, out   backend.Operand
	tiles          int
}

func (t *gatherTask) Tile(w *task.Worker, tile int) {
	out := task.Elements[float32](w, t.out)
	for i, end := task.Span(len(out)/t.depth, t.tiles, tile); i < end; i++ {
		embedding := out[i*t.depth:][:t.depth]
		if column, ok := ops.IndexInTable(t.index(w, i), t.columns); ok {
			t.weights.dequantiseColumn(embedding, column)
		} else {
			clear(embedding)
		}
	}
}

func (t *gatherTask) index(w *task.Worker, i int) int64 {
	if t.indices.Type == tensor.Int32 {
		return int64(task.Elements[int32](w, t.indices)[i])
	}
	return task.Elements[int64](w, t.indices)[i]
}
