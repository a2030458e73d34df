package cpu

import (
	"cmp"
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/ir"
)

// A plane is a matrix with any strides, counted in elements.
type plane struct{ offset, row, column int }

// planeOf returns a block of a view whose last two axes are the rows and columns.
func planeOf(v *ir.View, b block) plane {
	last := len(v.Shape) - 1
	p := plane{row: v.Strides[last-1], column: v.Strides[last]}
	p.offset = v.At(b.matrix, last-1) + b.row*p.row + b.column*p.column
	return p
}

// stacked gives coalesced views at least two axes.
func stacked(views []ir.View) []ir.View {
	for i, v := range views {
		if len(v.Shape) == 1 {
			views[i] = v.Insert(0)
		}
	}
	return views
}

type copyTask struct {
	grid
	dst, src *backend.Buffer
	to, from ir.View
	width    int
}

// transposeBlock is the side of the square that is turned at once: both sides of it stay in L1.
const transposeBlock = 64

// Copy implements backend.Engine.
func (e *engine) Copy(b backend.Builder, dst, src backend.Operand) error {
	order := ir.Iota(len(dst.Shape))
	slices.SortStableFunc(order, func(i, j int) int { return cmp.Compare(dst.Strides[j], dst.Strides[i]) })
	views := stacked(ir.Coalesce(dst.Permute(order), src.Permute(order)))
	to, from, last := views[0], views[1], len(views[0].Shape)-1
	name, most := "copy", to.Shape.Len()
	// When the source runs along another axis, that one becomes the rows, so that both sides use whole cache lines.
	if nearest := slices.Index(from.Strides, 1); nearest >= 0 && from.Strides[last] != 1 {
		order = slices.Insert(slices.Delete(ir.Iota(last+1), nearest, nearest+1), last-1, nearest)
		to, from, name = to.Permute(order), from.Permute(order), "transpose"
		most = max(transposeBlock, transposeBlock*transposeBlock/min(to.Shape[last-1], to.Shape[last]))
	} else if last >= 2 && to.Shape[last-1] < min(4, to.Shape[last-2]) {
		// So few rows, as when a resize repeats each pixel, would not pay for locating their block.
		order = append(ir.Iota(last-2), last-1, last-2, last)
		to, from = to.Permute(order), from.Permute(order)
	}
	t := &copyTask{dst: dst.Buffer, src: src.Buffer, to: to, from: from, width: ir.Width(dst.Type)}
	unit := 1
	if name == "transpose" {
		unit = e.set.Lanes
	}
	t.grid = e.newGrid(to.Shape[:last-1].Len(), splitBy(to.Shape[last-1], unit, most+unit),
		splitBy(to.Shape[last], cacheLine, most+cacheLine), 4*float64(to.Shape.Len()))
	b.Emit(name, &step{task: t, tiles: t.tiles})
	return nil
}

func (t *copyTask) tile(w *worker, tile int) {
	dst, src := w.bytes(t.dst), w.bytes(t.src)
	for i, end := t.blocks(tile); i < end; i++ {
		b := t.block(i)
		to, from := planeOf(&t.to, b), planeOf(&t.from, b)
		switch t.width {
		case 1:
			move(dst, to, src, from, b.rows, b.columns)
		case 2:
			move(as[uint16](dst), to, as[uint16](src), from, b.rows, b.columns)
		case 4:
			w.move(as[float32](dst), to, as[float32](src), from, b.rows, b.columns)
		default:
			move(as[uint64](dst), to, as[uint64](src), from, b.rows, b.columns)
		}
	}
}

// move copies a matrix of 32-bit elements, of any type.
func (w *worker) move(dst []float32, to plane, src []float32, from plane, rows, columns int) {
	if to.column != 1 || from.row < 0 || from.column < 0 || from.column > 1 && from.row != 1 {
		move(as[uint32](dst), to, as[uint32](src), from, rows, columns)
		return
	}
	r := &w.rows
	r.Out = kernel.Matrix{Data: dst[to.offset:], Pitch: to.row}
	r.In[0] = kernel.Matrix{Data: src[from.offset:], Pitch: from.row}
	switch r.Rows, r.Columns = rows, columns; from.column {
	case 0:
		w.set.Map(kernel.Fill, r)
	case 1:
		w.set.Map(kernel.Copy, r)
	default:
		r.In[0].Pitch, r.Rows, r.Columns = from.column, columns, rows
		w.set.Transpose(r)
	}
}

func move[T any](dst []T, to plane, src []T, from plane, rows, columns int) {
	if columns < 8 && rows > columns { // the inner loop should be the long one
		rows, columns = columns, rows
		to, from = plane{to.offset, to.column, to.row}, plane{from.offset, from.column, from.row}
	}
	for row := range rows {
		d, s := to.offset+row*to.row, from.offset+row*from.row
		if to.column == 1 && from.column == 1 {
			copy(dst[d:d+columns], src[s:s+columns])
			continue
		}
		moveLine(dst, d, to.column, src, s, from.column, columns)
	}
}

// moveLine is a function of its own so that its loop keeps everything in registers.
//
//go:noinline
func moveLine[T any](dst []T, d, dStep int, src []T, s, sStep, n int) {
	for ; n > 0; n, d, s = n-1, d+dStep, s+sStep {
		dst[d] = src[s]
	}
}
