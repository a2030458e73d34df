package gemm

import (
	"iter"

	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/cpu/kernel/matrix"
	"github.com/anylane/anylane/internal/cpu/task"
)

// The rows of one of AMX's tiles must lie evenly apart. Its formats therefore copy the rows or the windows of each block to the
// scratch (im2col); rows that could be read in place are no faster so. The sums of each call are finished while they are in L1.

// These suit the 48 KB of L1 and the 2 MB of L2 that every core with AMX has.
const (
	amxBlockBytes = 512 << 10 // of A
	amxChunkBytes = 256 << 10 // of B, beside as many that are prefetched
	mostAMXChunk  = 128       // columns, whose sums then take a third of L1
	leastAMXChunk = 64
)

// AMXBlocking is for a product whose packed columns have a size in bytes.
func AMXBlocking(columnSize, paddedColumns int) Blocking {
	const bytesPerMultiplyAdd = 12 // of a column, in the time of one on float32
	return Blocking{
		Depth: []DepthBlock{{}}, Cost: columnSize / bytesPerMultiplyAdd,
		MC: min(max(amxBlockBytes/columnSize, matrix.AMXRows), MostRows),
		NC: min(max(amxChunkBytes/columnSize/leastAMXChunk*leastAMXChunk, leastAMXChunk), mostAMXChunk, paddedColumns),
	}
}

// CopyPitch returns that of copied rows with a size in bytes. An odd number of lines spreads them over the sets of L1.
func CopyPitch(size int) int { return task.RoundUp(size, task.CacheLine) | task.CacheLine }

// A RowRun is consecutive rows of a call that lie a pitch of so many bytes apart.
type RowRun struct{ First, Count, Pitch int }

// EvenRuns divides the rows of a call into runs, none of which goes backwards.
func EvenRuns(starts []int) iter.Seq[RowRun] {
	return func(yield func(RowRun) bool) {
		for first := 0; first < len(starts); {
			run, rest := RowRun{First: first, Count: 1}, starts[first:]
			if len(rest) > 1 {
				run.Pitch = max(rest[1]-rest[0], 0)
			}
			for run.Count < len(rest) && rest[run.Count]-rest[run.Count-1] == run.Pitch {
				run.Count++
			}
			if !yield(run) {
				return
			}
			first += run.Count
		}
	}
}

// An AMXChunk is the operands of a chunk of a product. Sums has room for matrix.AMXRows.
type AMXChunk struct {
	Kernel        *matrix.Kernel
	A, Sums       kernel.Bytes
	B             matrix.Panels
	Bias          []byte
	Rows, Columns int
}

// Multiply calls finish whenever Sums has those of some rows.
func (c *AMXChunk) Multiply(w *task.Worker, finish func(first, count int)) {
	k, call := c.Kernel, &locals.Of(w).amx
	k.BeginAMX()
	defer k.EndAMX()
	call.B, call.Bias, call.C, call.Columns = c.B, c.Bias, c.Sums, c.Columns

	// Each call prefetches its share of the next chunk's weights.
	size := k.Padded(c.Columns) * c.B.Depth * k.B.Size()
	next, share := c.B.Data[size:], size/task.CeilDiv(c.Rows, matrix.AMXRows)
	for row := 0; row < c.Rows; row += matrix.AMXRows {
		call.A, call.Rows, call.Next = c.A.From(row), min(matrix.AMXRows, c.Rows-row), next[:min(share, len(next))]
		next = next[len(call.Next):]
		k.MultiplyOnAMX(call)
		finish(row, call.Rows)
	}
}
