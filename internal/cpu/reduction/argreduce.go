package reduction

import (
	"bytes"
	"slices"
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
		t := &argTask[T]{layout: foldedLayout(e, b, in[0], []int{axis}, fold.Lanes), fold: fold, last: op.SelectLastIndex, out: out[0]}
		step := &task.Step{Task: t, Tiles: t.Tiles, Scratch: scratchFor(2), Scalar: fold.IsScalar(t.contiguous())}
		if t.transposes() {
			step.Scratch += transposedRows * t.length * ir.ElementSize(in[0].Type) / 4
			step.Scalar = false
		}
		b.Emit("argmax", step)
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
		case t.transposes():
			t.searchTransposed(w, places, in)
		case t.length <= rowPiece:
			t.searchRows(w, places, in, t.length)
		default:
			for j := range places {
				places[j] = int64(t.searchLongRow(w, in.Row(j, t.length)))
			}
		}
	}
}

// Rows of up to longestTransposed, such as the classes of a pixel, are searched as columns, transposedRows at a time.
const longestTransposed, transposedRows = 96, 64

func (t *argTask[T]) transposes() bool {
	return !t.byColumns && t.length <= longestTransposed && t.Columns.Length >= transposedRows && t.x.Strides[0] >= 0 &&
		t.fold.CanFind(transposedRows)
}

func (t *argTask[T]) searchTransposed(w *task.Worker, places []int64, in vector.RowView[T]) {
	columns := vector.RowView[T]{Data: kernel.As[T](w.Scratch[scratchFor(2):]), Pitch: transposedRows}
	size := int(unsafe.Sizeof(columns.Data[0]))
	for part := range slices.Chunk(places, transposedRows) {
		from := task.Plane{Offset: in.Offset, Row: 1, Column: in.Pitch}
		w.CopyTile(kernel.As[byte](columns.Data), task.RowMajor(transposedRows), kernel.As[byte](in.Data), from, size, t.length, len(part))
		t.searchColumns(w, part, columns)
		in = in.From(len(part))
	}
}

func (t *argTask[T]) searchRows(w *task.Worker, places []int64, in vector.RowView[T], length int) {
	if t.fold.IsScalar(length) {
		for i := range places {
			row := in.Row(i, length)
			places[i] = int64(t.find(row, 0, 1, len(row), vector.FoldLine(t.fold.Op, row[0], row)))
		}
		return
	}

	const cachedElements = 4096 // so that the search finds them in L1
	whole := length &^ (t.fold.Lanes - 1)
	for len(places) > 0 {
		lanes := t.fold.RowLanes(&locals.Of(w).FoldArgs, in, min(len(places), cachedElements/length), whole)
		for ; len(lanes) > 0; lanes, places, in = lanes[t.fold.Lanes:], places[1:], in.From(1) {
			places[0] = int64(t.searchLanes(in.Row(0, length), lanes[:t.fold.Lanes]))
		}
	}
}

// searchLanes is given the extreme of each lane of a row's whole vectors. It looks only in the lanes that have the best.
func (t *argTask[T]) searchLanes(row, lanes []T) int {
	whole := len(row) &^ (len(lanes) - 1)
	best := vector.FoldLine(t.fold.Op, vector.FoldLine(t.fold.Op, lanes[0], lanes), row[whole:])
	if unsafe.Sizeof(best) == 1 && !t.last {
		return bytes.IndexByte(kernel.As[byte](row), byte(best))
	}

	place, vectors := none, int(uint32(whole)/uint32(len(lanes)))
	for lane, extreme := range lanes {
		if !same(extreme, best) {
			continue
		}
		if at := lane + len(lanes)*t.find(row, lane, len(lanes), vectors, best); place == none || (at > place) == t.last {
			place = at
		}
	}
	if place == none || t.last {
		if at := t.find(row, whole, 1, len(row)-whole, best); at != none {
			return whole + at
		}
	}
	return place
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
	var place [1]int64
	t.searchRows(w, place[:], vector.RowView[T]{Data: row, Offset: start}, min(rowPiece, len(row)-start))
	return start + int(place[0])
}

func (t *argTask[T]) searchColumns(w *task.Worker, places []int64, in vector.RowView[T]) {
	best, extremes := totalsOf[T](w, 0, len(places)), totalsOf[T](w, 1, len(places))
	copy(best, in.Row(0, len(best)))
	if t.length <= columnPiece || t.length <= longestTransposed && t.fold.CanFind(len(places)) {
		t.fold.Columns(&locals.Of(w).FoldArgs, best, in, t.length)
		t.findInColumns(w, places, in, best)
		return
	}

	t.fold.Columns(&locals.Of(w).FoldArgs, best, in, columnPiece)
	clear(places)
	for first := columnPiece; first < t.length && !w.Cancelled(); first += columnPiece {
		copy(extremes, in.Row(first, len(extremes)))
		t.fold.Columns(&locals.Of(w).FoldArgs, extremes, in.From(first), min(columnPiece, t.length-first))
		for j, extreme := range extremes {
			if t.replaces(extreme, best[j]) {
				best[j], places[j] = extreme, int64(first)
			}
		}
	}

	for j, start := range places {
		places[j] += int64(t.find(in.Data, in.Offset+int(start)*in.Pitch+j, in.Pitch, min(columnPiece, t.length-int(start)), best[j]))
	}
}

// findInColumns is find for every column and its extreme. That is NaN if any element is.
func (t *argTask[T]) findInColumns(w *task.Worker, places []int64, in vector.RowView[T], extremes []T) {
	if !t.fold.CanFind(len(places)) {
		for j, extreme := range extremes {
			places[j] = int64(t.find(in.Data, in.Offset+j, in.Pitch, t.length, extreme))
		}
		return
	}

	first, step := int64(0), int64(1)
	if !t.last { // the kernel finds the last, so it goes backwards
		first, step = int64(t.length-1), -1
		in = in.From(t.length - 1)
		in.Pitch = -in.Pitch
	}
	found := totalsOf[T](w, 1, len(places))
	t.fold.Find(&locals.Of(w).FoldArgs, found, extremes, in, t.length)
	if unsafe.Sizeof(found[0]) == 4 {
		numberRows(places, kernel.As[int32](found), first, step)
	} else {
		numberRows(places, kernel.As[int64](found), first, step)
	}
}

func numberRows[I int32 | int64](places []int64, steps []I, first, step int64) {
	for j, count := range steps[:len(places)] {
		places[j] = first + step*int64(count)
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

const none = -1

// find returns the first or the last of so many elements that has a value, or none. It looks at them all, since a branch out
// of the loop would be mispredicted.
func (t *argTask[T]) find(data []T, at, stride, count int, value T) int {
	i, step, place := 0, 1, none
	if !t.last {
		i, step = count-1, -1
		at, stride = at+i*stride, -stride
	}
	if value != value {
		for ; count > 0; count, i, at = count-1, i+step, at+stride {
			if v := data[at]; v != v {
				place = i
			}
		}
		return place
	}

	for ; count > 0; count, i, at = count-1, i+step, at+stride {
		if data[at] == value {
			place = i
		}
	}
	return place
}
