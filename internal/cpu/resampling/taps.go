package resampling

import (
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/cpu/kernel/vector"
	"github.com/anylane/anylane/internal/cpu/task"
)

const (
	// mostTaps fill 12 KB of a list, which stays in L1. A cubic sample in five dimensions has as many.
	mostTaps = 1024
	// mostListedRows make the cost of a call negligible.
	mostListedRows = 128
)

// A tapList gathers the taps of consecutive outputs, and computes those whenever it is full. An output is a dense row of
// channels.
type tapList struct {
	sparse      vector.Sparse
	rows, taps  int
	firstOfRow  int  // the current row's first tap
	isContinued bool // some of that row's taps are in its output already
	counts      [mostListedRows]int
	starts      [mostTaps]int
	weights     [mostTaps]float32
}

// beginTaps returns the worker's list, empty, for the outputs from the start of out on.
func beginTaps(w *task.Worker, kind vector.SparseKind, out, in []float32, channels int) *tapList {
	l := &locals.Of(w).taps
	l.sparse.Kind, l.sparse.In, l.sparse.Columns = kind, in, channels
	l.sparse.Out = kernel.Matrix{Data: out, Pitch: channels}
	l.rows, l.taps, l.isContinued = 0, 0, false
	return l
}

// beginRow makes room for an output of up to so many taps. One with more than mostTaps starts an empty list, so that its
// pieces do not depend on the outputs before it.
func (l *tapList) beginRow(w *task.Worker, taps int) {
	if l.rows == mostListedRows || taps > mostTaps-l.taps {
		l.flush(w)
	}
	l.firstOfRow = l.taps
}

// add appends a tap, for which beginRow has made room.
func (l *tapList) add(start int, weight float32) {
	l.starts[l.taps], l.weights[l.taps] = start, weight
	l.taps++
}

// addToLong is add for a row of any length. It needs a row of the worker's scratch.
func (l *tapList) addToLong(w *task.Worker, start int, weight float32) {
	if l.taps == mostTaps {
		l.computePiece(w)
	}
	l.add(start, weight)
}

func (l *tapList) endRow(w *task.Worker) {
	if l.isContinued {
		l.computePiece(w)
		l.sparse.Out, l.isContinued = l.sparse.Out.From(1, 0), false
		return
	}
	l.counts[l.rows] = l.taps - l.firstOfRow
	l.rows++
}

// computePiece combines the listed taps, which are all of one long row, with those before them.
func (l *tapList) computePiece(w *task.Worker) {
	p, out := &l.sparse, l.sparse.Out
	if l.isContinued {
		p.Out.Data = w.Scratch
	}
	l.counts[0] = l.taps
	l.compute(w, 1)

	if l.isContinued {
		merge := vector.Add
		if p.Kind == vector.WeightedMax {
			merge = vector.Max
		}
		w.MapLine(merge, out.Data[:p.Columns], out.Data, w.Scratch, nil)
	}
	p.Out, l.isContinued = out, true
}

// flush computes the rows that have ended.
func (l *tapList) flush(w *task.Worker) {
	if rows := l.rows; rows > 0 {
		l.compute(w, rows)
		l.sparse.Out = l.sparse.Out.From(rows, 0)
	}
}

func (l *tapList) compute(w *task.Worker, rows int) {
	p := &l.sparse
	p.Rows, p.Counts, p.Starts, p.Weights = rows, l.counts[:rows], l.starts[:l.taps], l.weights[:l.taps]
	w.Vector.Sparse(p)
	l.rows, l.taps = 0, 0
}

// endEmptyRow makes the next output zeros, which the largest of no taps would not be.
func (l *tapList) endEmptyRow(w *task.Worker) {
	l.flush(w)
	clear(l.sparse.Out.Row(0, l.sparse.Columns))
	l.sparse.Out = l.sparse.Out.From(1, 0)
}
