package layers

import (
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// A cacheWriteTask has a matrix for each head. In place its rows are the new ones, and otherwise all those of the result.
type cacheWriteTask struct {
	task.Grid
	past, rows, out backend.Operand
	starts, ends    backend.Operand
	isInPlace       bool
}

// CacheWrite prepares an ops.CacheWrite. Each of the past, the new rows and the result may be halves or float32.
func CacheWrite(e *task.Engine, _ *ir.Node) backend.Operator {
	plan := func(b backend.Builder, in, out []backend.Operand) error {
		t := &cacheWriteTask{
			past: in[ops.CachePast], rows: in[ops.CacheRows], out: out[0], starts: in[ops.CacheStarts], ends: in[ops.CacheEnds],
			isInPlace: in[ops.CachePast].Buffer == out[0].Buffer,
		}
		shape := t.out.Shape
		heads, rows, size := shape[0]*shape[1], shape[ops.CacheAxis], shape[3]
		if t.isInPlace {
			rows = max(t.rows.Shape[ops.CacheAxis], 1) // the bounds are checked even if there are none
		}
		t.Grid = e.NewGrid(heads, task.Whole(rows, 1), task.Whole(1, 1), 4*float64(heads)*float64(rows)*float64(size))
		b.Emit("cache write", &task.Step{Task: t, Tiles: t.Tiles})
		return nil
	}
	return backend.Operator{
		InputLayouts: []backend.Layout{backend.InnerContiguous, backend.InnerContiguous}, OutputLayout: backend.InnerContiguous,
		Plan: plan,
	}
}

func (t *cacheWriteTask) Tile(w *task.Worker, tile int) {
	starts, ends := task.Elements[int64](w, t.starts), task.Elements[int64](w, t.ends)
	if !t.hasValidBounds(starts, ends) {
		w.Fail(ops.ErrCacheBounds)
		return
	}

	for i, end := t.BlocksOf(tile); i < end; i++ {
		b := t.Block(i)
		entry := b.Matrix / t.out.Shape[1]
		added := keyRange{int(ops.ForEntry(starts, entry, 0)), int(ops.ForEntry(ends, entry, 0))}
		rows := keyRange{b.Row, b.Row + b.Rows}
		if t.isInPlace {
			rows = keyRange{added.first + rows.first, added.first + rows.end}
		} else {
			t.copyRows(w, b.Matrix, keyRange{0, added.first}.within(rows), &t.past, 0)
			t.clearRows(w, b.Matrix, keyRange{added.end, rows.end}.within(rows))
		}
		t.copyRows(w, b.Matrix, added.within(rows), &t.rows, added.first)
	}
}

// hasValidBounds looks at every entry, so that a run which fails has written nothing to a cache that it would keep.
func (t *cacheWriteTask) hasValidBounds(starts, ends []int64) bool {
	past, added, length := t.past.Shape[ops.CacheAxis], t.rows.Shape[ops.CacheAxis], t.out.Shape[ops.CacheAxis]
	for entry := range max(len(starts), len(ends)) {
		if !ops.ValidCacheBounds(ops.ForEntry(starts, entry, 0), ops.ForEntry(ends, entry, 0), past, added, length) {
			return false
		}
	}
	return true
}

// copyRows fills some rows of a head from a source, whose first row is that of the result at origin.
func (t *cacheWriteTask) copyRows(w *task.Worker, head int, rows keyRange, src *backend.Operand, origin int) {
	count, size := rows.count(), t.out.Shape[3]
	if count == 0 {
		return
	}
	to, from := rowsOf(&t.out, head, rows.first), rowsOf(src, head, rows.first-origin)
	to.Column, from.Column = 1, 1 // rows of a single element may have had any stride
	if to.Row == size && from.Row == size {
		count, size = 1, count*size
	}

	switch src.Type {
	case t.out.Type:
		dstBytes, srcBytes, width := w.Bytes(t.out.Buffer), w.Bytes(src.Buffer), ir.ElementSize(src.Type)
		for row := range count {
			copy(dstBytes[to.At(row, 0)*width:][:size*width], srcBytes[from.At(row, 0)*width:])
		}
	case tensor.Float16:
		w.WidenHalves(w.Floats(t.out.Buffer), to, w.Bytes(src.Buffer), from, count, size)
	default:
		w.NarrowFloats(w.Bytes(t.out.Buffer), to, w.Floats(src.Buffer), from, count, size)
	}
}

func (t *cacheWriteTask) clearRows(w *task.Worker, head int, rows keyRange) {
	to, data, width := rowsOf(&t.out, head, rows.first), w.Bytes(t.out.Buffer), ir.ElementSize(t.out.Type)
	for row := range rows.count() {
		clear(data[to.At(row, 0)*width:][:t.out.Shape[3]*width])
	}
}
