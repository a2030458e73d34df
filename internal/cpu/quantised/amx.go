package quantised

import (
	"github.com/anylane/anylane/internal/cpu/gemm"
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/cpu/kernel/matrix"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
)

// AMXLimits say which products run on AMX. Below them its padding, and requantising in a pass of its own, cost what the faster
// multiplication saves. Only tests change them.
var AMXLimits = struct{ Rows, Depth, Columns int }{Rows: 8, Depth: 64, Columns: 48}

// suitsAMX takes the rows of a product, which may be ir.Unknown.
func suitsAMX(e *task.Engine, rows, depth, columns int) bool {
	limits := &AMXLimits
	return (rows == ir.Unknown || rows >= limits.Rows) && depth >= limits.Depth && columns >= limits.Columns && e.HasAMX()
}

// amxFormat is int8Format on AMX. The scratch has the results of a chunk, if an epilogue reads them there, and then the three
// parts below.
type amxFormat struct {
	*int8Format
	taps                              []int
	accumulatorsAt, rowSumsAt, rowsAt int
	pitch                             int // of the copied rows, in bytes
}

// newAMXFormat comes after the product's Step. It returns the float32 of scratch too.
func newAMXFormat(plain *int8Format, taps []int) (f *amxFormat, scratch int) {
	p := &plain.product
	f = &amxFormat{int8Format: plain, taps: taps, pitch: gemm.CopyPitch(plain.depth)}
	rows := matrix.AMXPadded(p.BlockRows())
	if p.ChunksInScratch {
		f.accumulatorsAt = rows * p.NC
	}
	f.rowSumsAt = f.accumulatorsAt + matrix.AMXRows*p.NC
	f.rowsAt = f.rowSumsAt + task.RoundUp(rows, task.LineFloats)
	return f, f.rowsAt + rows*f.pitch/4
}

// chunk returns the operands that all products of a block share.
func (f *amxFormat) chunk(w *task.Worker, rows int) gemm.AMXChunk {
	return gemm.AMXChunk{
		Kernel: f.kernel, Rows: rows, A: kernel.Bytes{Data: kernel.As[byte](w.Scratch[f.rowsAt:]), Pitch: f.pitch},
		Sums: kernel.Bytes{Data: kernel.As[byte](w.Scratch[f.accumulatorsAt:]), Pitch: 4 * f.product.NC},
	}
}

// BeginBlock leaves anything in the rows and the depth that pad the block.
func (f *amxFormat) BeginBlock(w *task.Worker, c *matrix.Call, b task.Block) {
	amx := f.chunk(w, b.Rows)
	for run := range gemm.EvenRuns(c.Starts) {
		for i, tap := range f.taps {
			to := task.Plane{Offset: run.First*f.pitch + i*f.paddedTapDepth, Row: f.pitch, Column: 1}
			from := task.Plane{Offset: c.Starts[run.First] + tap, Row: run.Pitch, Column: 1}
			w.CopyTile(amx.A.Data, to, c.A, from, 1, run.Count, f.paddedTapDepth)
		}
	}
	if !f.needsRowSums {
		return
	}

	amx.B, amx.Bias, amx.Columns = f.panels(w.Bytes(f.packed), f.matrices(), 0), w.Bytes(f.parameters)[4*rowSumBiasAt:], 1
	amx.Multiply(w, func(first, count int) {
		column := task.Plane{Column: f.product.NC}
		task.CopyPlane(kernel.As[int32](w.Scratch[f.rowSumsAt+first:]), task.RowMajor(0), kernel.As[int32](amx.Sums.Data), column, 1, count)
	})
}

func (f *amxFormat) BeginChunk(w *task.Worker, c *matrix.Call, chunk task.Block) {
	f.beginRequantisation(w, &locals.Of(w).requantisation, chunk.Rows)
	f.int8Format.BeginChunk(w, c, chunk)
}

func (f *amxFormat) Multiply(w *task.Worker, c *matrix.Call, chunk task.Block) {
	amx, r := f.chunk(w, chunk.Rows), &locals.Of(w).requantisation
	amx.B, amx.Bias, amx.Columns = c.B, c.Bias, chunk.Columns
	results, residual := c.C, r.Residual
	if !f.product.ChunksInScratch {
		results = w.ByteBlock(&f.product.Output.Out, chunk)
	}

	r.Accumulators, r.RowSumsPitch = kernel.As[int32](amx.Sums.Data), 1
	amx.Multiply(w, func(first, count int) {
		r.Rows, r.Out, r.RowSums = count, results.From(first), kernel.As[int32](w.Scratch[f.rowSumsAt+first:])
		if f.output == matrix.RequantisedSum {
			r.Residual = residual.From(first)
		}
		f.kernel.Requantise(r)
	})
}

func (f *amxFormat) EndChunk(w *task.Worker, chunk task.Block) { f.applyTable(w, chunk) }
