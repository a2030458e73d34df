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
var AMXLimits = struct {
	Rows, Depth, Columns int
	InGo                 bool // without AMX, use the Go version of its instructions
}{Rows: 8, Depth: 64, Columns: 48}

// suitsAMX takes the rows of a product, which may be ir.Unknown.
func suitsAMX(e *task.Engine, rows, depth, columns int) bool {
	limits := &AMXLimits
	isLarge := (rows == ir.Unknown || rows >= limits.Rows) && depth >= limits.Depth && columns >= limits.Columns
	return isLarge && (limits.InGo || e.Matrix[matrix.Int8AMX].HasAMX())
}

// These suit the 48 KB of L1 and the 2 MB of L2 that every core with AMX has.
const (
	amxBlockBytes = 512 << 10 // of A
	amxChunkBytes = 256 << 10 // of B, beside as many that are prefetched
	mostAMXChunk  = 128       // columns, whose accumulators then take a third of L1
)

// amxFormat is int8Format on AMX. A tile's rows must lie evenly apart, so that the rows or windows of a block are first copied
// to the scratch (im2col). Each call's accumulators are requantised while they are in L1.
//
// The scratch has the results of a chunk, if an epilogue reads them there, and then the three parts below.
type amxFormat struct {
	*int8Format
	accumulatorsAt, rowSumsAt, rowsAt int
	pitch                             int // of the copied rows, in bytes
}

// An amxLocal is what a worker keeps during a block.
type amxLocal struct {
	call    matrix.AMXCall
	rows    kernel.Bytes
	results kernel.Bytes
}

func (f *int8Format) amxBlocking(taps []int) gemm.Blocking {
	const speedUp = 3 // over VNNI, with the copies and the requantisation
	return gemm.Blocking{
		Depth: []gemm.DepthBlock{{Taps: taps, Depth: f.paddedTapDepth}}, Cost: f.depth / f.kernel.KR / speedUp,
		MC: min(max(amxBlockBytes/f.depth, matrix.AMXRows), gemm.MostRows),
		NC: min(max(amxChunkBytes/f.depth/leastChunk*leastChunk, leastChunk), mostAMXChunk, f.width),
	}
}

// newAMXFormat comes after the product's Step. It returns the float32 of scratch too.
func newAMXFormat(plain *int8Format) (f *amxFormat, scratch int) {
	p := &plain.product
	f = &amxFormat{int8Format: plain, pitch: plain.depth | task.CacheLine} // an odd number of lines spreads over L1's sets
	rows := matrix.AMXPadded(p.BlockRows())
	if p.ChunksInScratch {
		f.accumulatorsAt = rows * p.NC
	}
	f.rowSumsAt = f.accumulatorsAt + matrix.AMXRows*p.NC
	f.rowsAt = f.rowSumsAt
	if f.needsRowSums {
		f.rowsAt += rows * f.kernel.NR
	}
	return f, f.rowsAt + rows*f.pitch/4
}

func (f *amxFormat) BeginBlock(w *task.Worker, c *matrix.Call, b task.Block) {
	own := &locals.Of(w).amx
	own.rows = f.copyRows(w, c)
	if !f.needsRowSums {
		return
	}

	f.kernel.BeginAMX()
	defer f.kernel.EndAMX()
	call, pitch := &own.call, 4*f.kernel.NR
	call.B, call.Columns, call.Next = f.panels(w.Bytes(f.packed), f.matrices(), 0), 1, nil
	call.Bias = kernel.As[int32](w.Bytes(f.parameters))[rowSumBiasAt:]
	for row := 0; row < b.Rows; row += matrix.AMXRows {
		call.A, call.Rows = own.rows.From(row), min(matrix.AMXRows, b.Rows-row)
		call.C = kernel.Bytes{Data: kernel.As[byte](w.Scratch[f.rowSumsAt:]), Pitch: pitch}.From(row)
		f.kernel.MultiplyOnAMX(call)
	}
}

// copyRows returns the rows of a call as a matrix. The rows and the depth that pad it may hold anything. Even rows that could
// be read in place are no faster so.
func (f *amxFormat) copyRows(w *task.Worker, c *matrix.Call) kernel.Bytes {
	taps, starts := f.product.Depth[0].Taps, c.Starts
	copied := kernel.Bytes{Data: kernel.As[byte](w.Scratch[f.rowsAt:]), Pitch: f.pitch}
	for row := 0; row < len(starts); {
		count, pitch := evenRun(starts[row:])
		for i, tap := range taps {
			to := task.Plane{Offset: row*f.pitch + i*f.paddedTapDepth, Row: f.pitch, Column: 1}
			w.CopyTile(copied.Data, to, c.A, task.Plane{Offset: starts[row] + tap, Row: pitch, Column: 1}, 1, count, f.paddedTapDepth)
		}
		row += count
	}
	return copied
}

// evenRun returns how many of the first starts lie evenly apart, and how far.
func evenRun(starts []int) (count, pitch int) {
	if len(starts) == 1 {
		return 1, 0
	}
	count, pitch = 2, starts[1]-starts[0]
	for count < len(starts) && starts[count]-starts[count-1] == pitch {
		count++
	}
	return count, pitch
}

func (f *amxFormat) BeginChunk(w *task.Worker, c *matrix.Call, chunk task.Block) {
	own := locals.Of(w)
	f.beginRequantisation(w, &own.requantisation, chunk.Rows)
	f.int8Format.BeginChunk(w, c, chunk)
	if f.product.ChunksInScratch {
		own.amx.results = c.C
	} else {
		own.amx.results = w.ByteBlock(&f.product.Output.Out, chunk)
	}
}

func (f *amxFormat) Multiply(w *task.Worker, c *matrix.Call, chunk task.Block) {
	f.kernel.BeginAMX()
	defer f.kernel.EndAMX()

	own, r := &locals.Of(w).amx, &locals.Of(w).requantisation
	r.Accumulators, r.RowSumsPitch = kernel.As[int32](w.Scratch[f.accumulatorsAt:]), f.kernel.NR
	call, residual := &own.call, r.Residual
	call.B, call.Bias, call.Columns = c.B, kernel.As[int32](c.Bias), chunk.Columns
	call.C = kernel.Bytes{Data: kernel.As[byte](r.Accumulators), Pitch: 4 * r.Pitch}

	// Each call prefetches its share of the next chunk's weights.
	size := f.kernel.Padded(chunk.Columns) * f.columnSize
	next, share := c.B.Data[size:], size/task.CeilDiv(chunk.Rows, matrix.AMXRows)
	for row := 0; row < chunk.Rows; row += matrix.AMXRows {
		call.A, call.Rows = own.rows.From(row), min(matrix.AMXRows, chunk.Rows-row)
		call.Next = next[:min(share, len(next))]
		next = next[len(call.Next):]
		f.kernel.MultiplyOnAMX(call)

		r.Rows, r.Out = call.Rows, own.results.From(row)
		if f.needsRowSums {
			r.RowSums = kernel.As[int32](w.Scratch[f.rowSumsAt+row*r.RowSumsPitch:])
		}
		if f.output == matrix.RequantisedSum {
			r.Residual = residual.From(row)
		}
		f.kernel.Requantise(r)
	}
}

func (f *amxFormat) EndChunk(w *task.Worker, chunk task.Block) { f.applyTable(w, chunk) }
