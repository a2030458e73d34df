package gemm

import (
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/cpu/kernel/matrix"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/pages"
)

// This file packs weights that a load has derived and needs no more (see pages.Discard), and frees them as it goes. The
// packed copy is written strictly in order, because the first write to a huge page makes all of it resident.

// discardFloats is how much is read between two calls of pages.Discard, so that their system calls cost little.
const discardFloats = 16 << 10

// canDiscard reports whether src is at its last reader, and a view of it is all of it as a series of dense matrices.
func canDiscard(src []float32, from ir.View) bool {
	if from.Shape.Len() != len(src) || !pages.IsLastRead(kernel.As[byte](src)) {
		return false
	}
	depth, columns := from.Shape.Dim(-2), from.Shape.Dim(-1)
	for i := range len(src) / (depth * columns) {
		plane := task.PlaneOf(&from, task.Block{Matrix: i})
		rowMajor := task.Plane{Offset: i * depth * columns, Row: columns, Column: 1}
		columnMajor := task.Plane{Offset: i * depth * columns, Row: 1, Column: depth}
		if plane != rowMajor && plane != columnMajor {
			return false
		}
	}
	return true
}

// discardRead frees the start of src after its reader has advanced from one element to another.
func discardRead(src []float32, before, after int) {
	if before/discardFloats != after/discardFloats {
		pages.Discard(kernel.As[byte](src[:after]))
	}
}

// packAndDiscard is Pack for one matrix of a view that canDiscard accepts.
func packAndDiscard(w *task.Worker, dst, src []float32, from task.Plane, depth, columns int) {
	if from.Column == 1 {
		packRowMajor(w, dst, src[from.Offset:][:depth*columns], depth, columns)
		discardRead(src, from.Offset, from.Offset+depth*columns)
		return
	}

	nr := w.Matrix[matrix.Float32].NR
	for column := 0; column < columns; column += nr {
		n := min(nr, columns-column)
		Pack(w, dst[column*depth:], src, from, depth, n)
		discardRead(src, from.Offset, from.Offset+n*depth)
		from.Offset += n * depth
	}
}

// packRowMajor packs a dense row-major matrix. A panel takes a little of every row, which would free no page until the
// end. Each band of rows is therefore first reordered in place, panel by panel, and can then be read from its start.
func packRowMajor(w *task.Worker, dst, src []float32, depth, columns int) {
	// Half a window leaves room for the huge pages that are partly written meanwhile.
	bandRows := min(depth, max(1, pages.ResidentWindow/2/4/columns))
	if bandRows == depth {
		Pack(w, dst, src, task.RowMajor(columns), depth, columns)
		return
	}
	reorderBands(w, src, bandRows, columns)

	k := w.Matrix[matrix.Float32]
	for column := 0; column < columns; column += k.NR {
		n := min(k.NR, columns-column)
		for row := 0; row < depth; row += bandRows {
			rows, band := min(bandRows, depth-row), src[row*columns:]
			panel := dst[column*depth+row*k.Padded(n):]
			w.CopyFloats(panel, task.RowMajor(k.Padded(n)), band[column*rows:], task.RowMajor(n), rows, n)
			discardRead(band, column*rows, (column+n)*rows)
		}
	}
}

// reorderBands turns each band of rows into panels without padding, in place.
func reorderBands(w *task.Worker, src []float32, bandRows, columns int) {
	var scratch pages.Scratch
	defer scratch.Close()
	original := kernel.As[float32](scratch.Allocate(4 * bandRows * columns))
	if len(original) == 0 {
		original = task.Aligned[float32](bandRows * columns)
	}

	nr := w.Matrix[matrix.Float32].NR
	for start := 0; start < len(src); start += bandRows * columns {
		band := src[start:]
		rows := copy(original, band) / columns
		for column := 0; column < columns; column += nr {
			n := min(nr, columns-column)
			w.CopyFloats(band[column*rows:], task.RowMajor(n), original[column:], task.RowMajor(columns), rows, n)
		}
	}
}
