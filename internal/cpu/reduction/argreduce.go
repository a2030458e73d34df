package reduction

import (
	"bytes"
	"unsafe"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/cpu/kernel/vector"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
)

// An argTask finds the place of each line's extreme. Vector kernels find the extreme of each piece of the line, and only the
// best piece is searched.
type argTask[T vector.Foldable] struct {
	layout
	fold *vector.Fold[T, T]
	last bool // of equal elements, it takes the last
	out  backend.Operand
}

// The lengths of a piece of a row and of a column, which balance comparing the pieces against searching one.
const rowPiece, columnPiece = 1024, 16

func planArgReduce[T vector.Foldable](e *task.Engine, op ops.ArgReduce) planFunc {
	fold := vector.NewFold[T, T](e.Vector, vector.FoldMax)
	if op.Min {
		fold = vector.NewFold[T, T](e.Vector, vector.FoldMin)
	}
	return func(b backend.Builder, in, out []backend.Operand) error {
		axis, _ := ir.NormaliseAxis(op.Axis, len(in[0].Shape))
		t := &argTask[T]{layout: newLayout(e, b, in[0], []int{axis}, fold.Lanes), fold: fold, last: op.SelectLastIndex, out: out[0]}
		b.Emit("argmax", &task.Step{Task: t, Tiles: t.Tiles, Scratch: scratchFor(2), Scalar: fold.IsScalar(t.contiguous())})
		return nil
	}
}

func (t *argTask[T]) Tile(w *task.Worker, tile int) {
	out := task.Elements[int64](w, t.out)
	for i, end := t.BlocksOf(tile); i < end; i++ {
		b := t.Block(i)
		in, places := linesOf[T](w, &t.layout, b), out[t.firstResult(b):][:b.Columns]
		switch {
		case t.byColumns:
			t.searchColumns(w, places, in)
		case t.length <= rowPiece:
			t.searchRows(w, places, in)
		default:
			for j := range places {
				places[j] = int64(t.searchLongRow(w, in.Row(j, t.length)))
			}
		}
	}
}

func (t *argTask[T]) searchRows(w *task.Worker, places []int64, in vector.RowView[T]) {
	const cachedElements = 4096 // so that the search finds them in L1
	rows := min(blockLines, cachedElements/t.length)
	for first := 0; first < len(places); first += rows {
		extremes := totalsOf[T](w, 0, min(rows, len(places)-first))
		t.fold.Rows(&locals.Of(w).FoldArgs, extremes, in.From(first), t.length)
		for i, extreme := range extremes {
			places[first+i] = int64(findInRow(in.Row(first+i, t.length), extreme, t.last))
		}
	}
}

func (t *argTask[T]) searchLongRow(w *task.Worker, row []T) int {
	best, start := row[0], 0
	for first := 0; first < len(row) && !w.Cancelled(); {
		length := min(rowPiece, len(row)-first)
		extremes := totalsOf[T](w, 0, min(pieceLength, len(row)-first)/length)
		t.fold.Rows(&locals.Of(w).FoldArgs, extremes, vector.RowView[T]{Data: row, Offset: first, Pitch: length}, length)
		for _, extreme := range extremes {
			if t.replaces(extreme, best) {
				best, start = extreme, first
			}
			first += length
		}
	}
	return start + findInRow(row[start:min(len(row), start+rowPiece)], best, t.last)
}

func (t *argTask[T]) searchColumns(w *task.Worker, places []int64, in vector.RowView[T]) {
	best, extremes := totalsOf[T](w, 0, len(places)), totalsOf[T](w, 1, len(places))
	copy(best, in.Row(0, len(best)))
	clear(places)
	for first := 0; first < t.length && (first == 0 || !w.Cancelled()); first += columnPiece {
		copy(extremes, in.Row(first, len(extremes)))
		t.fold.Columns(&locals.Of(w).FoldArgs, extremes, in.From(first), min(columnPiece, t.length-first))
		for j, extreme := range extremes {
			if t.replaces(extreme, best[j]) {
				best[j], places[j] = extreme, int64(first)
			}
		}
	}

	for j, start := range places {
		piece := line(&t.layout, in, j).From(int(start))
		places[j] += int64(findInColumn(piece, min(columnPiece, t.length-int(start)), best[j], t.last))
	}
}

// replaces reports whether a later element is chosen over the best so far. A NaN comes before any number.
func (t *argTask[T]) replaces(v, best T) bool {
	switch {
	case v < best:
		return t.fold.Op == vector.FoldMin
	case v > best:
		return t.fold.Op == vector.FoldMax
	case same(v, best):
		return t.last
	}
	return v != v
}

func same[T vector.Foldable](a, b T) bool { return a == b || a != a && b != b }

// findInColumn returns the first or the last row that has a value in the first column.
func findInColumn[T vector.Foldable](in vector.RowView[T], rows int, value T, last bool) int {
	row, step := 0, 1
	if last {
		row, step = rows-1, -1
	}
	for left := rows - 1; left > 0 && !same(value, in.Data[in.Offset+row*in.Pitch]); left-- {
		row += step
	}
	return row
}

// findInRow is findInColumn for contiguous elements.
func findInRow[T vector.Foldable](row []T, value T, last bool) int {
	if last || value != value {
		return findInColumn(vector.RowView[T]{Data: row, Pitch: 1}, len(row), value, last)
	}
	if unsafe.Sizeof(value) == 1 {
		return bytes.IndexByte(kernel.As[byte](row), byte(value))
	}

	i := 0
	for ; i+4 < len(row); i += 4 {
		if four := (*[4]T)(row[i : i+4]); four[0] == value || four[1] == value || four[2] == value || four[3] == value {
			break
		}
	}
	for i < len(row)-1 && row[i] != value {
		i++
	}
	return i
}
