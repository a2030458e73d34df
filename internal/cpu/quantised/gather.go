package quantised

import (
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/cpu/kernel/pointwise"
	"github.com/anylane/anylane/internal/cpu/kernel/vector"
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
		t.blocks = task.CeilDiv(t.depth, weights.blockSize())
		t.tiles = e.CountTiles(float64(e.Vector.Lanes)*float64(out[0].Shape.Len()), in[0].Shape.Len())
		b.Emit("block-quantised gather", &task.Step{Task: t, Tiles: t.tiles, Scratch: t.blocks * (2 + weights.blockSize()/4), Scalar: true})
		return nil
	}
	reads := []backend.Layout{backend.Dense, backend.Prepacked, backend.Prepacked, backend.Prepacked}
	return backend.Operator{InputLayouts: reads, Plan: plan}
}

type gatherTask struct {
	weights        table
	depth, columns int
	blocks         int // in a column
	indices, out   backend.Operand
	tiles          int
}

// An unpackedColumn has a byte for each weight, and the parameters of each block.
type unpackedColumn struct {
	values             []byte
	scales, zeroPoints []float32
}

func (t *gatherTask) Tile(w *task.Worker, tile int) {
	out, unpacked := task.Elements[float32](w, t.out), &locals.Of(w).column
	unpacked.scales, unpacked.zeroPoints = w.Scratch[:t.blocks], w.Scratch[t.blocks:][:t.blocks]
	unpacked.values = kernel.As[byte](w.Scratch[2*t.blocks:])[:t.blocks*t.weights.blockSize()]
	for i, end := task.Span(len(out)/t.depth, t.tiles, tile); i < end; i++ {
		embedding := out[i*t.depth:][:t.depth]
		if column, ok := ops.IndexInTable(t.index(w, i), t.columns); ok {
			t.weights.unpackColumn(unpacked, column)
			t.dequantise(w, embedding, unpacked)
		} else {
			clear(embedding)
		}
	}
}

var byteToFloat = pointwise.Cast(tensor.Uint8, tensor.Float32)

// dequantise fills an embedding, whose last block may be short.
func (t *gatherTask) dequantise(w *task.Worker, embedding []float32, c *unpackedColumn) {
	cast := &locals.Of(w).tile
	cast.Out, cast.In[0] = kernel.Bytes{Data: kernel.As[byte](embedding)}, kernel.Bytes{Data: c.values}
	cast.Rows, cast.Columns = 1, len(embedding)
	w.Pointwise.Map(byteToFloat, cast)

	r, size := &w.Rows, t.weights.blockSize()
	for block := 0; block < t.blocks; block += r.Rows {
		rest := embedding[block*size:]
		r.Out, r.Rows, r.Columns = kernel.Matrix{Data: rest, Pitch: size}, max(1, len(rest)/size), min(size, len(rest))
		r.In = [3]kernel.Matrix{r.Out, {Data: c.scales[block:], Pitch: 1}, {Data: c.zeroPoints[block:], Pitch: 1}}
		w.Vector.MapScalars(vector.Dequantise, r)
	}
}

func (t *gatherTask) index(w *task.Worker, i int) int64 {
	if t.indices.Type == tensor.Int32 {
		return int64(task.Elements[int32](w, t.indices)[i])
	}
	return task.Elements[int64](w, t.indices)[i]
}
