package task

import (
	"cmp"
	"slices"
	"unsafe"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/cpu/kernel/vector"
	"github.com/anylane/anylane/internal/ir"
)

// A Plane is a matrix with any strides, counted in elements.
type Plane struct{ Offset, Row, Column int }

// RowMajor returns the plane whose rows are contiguous, and a pitch apart.
func RowMajor(pitch int) Plane { return Plane{Row: pitch, Column: 1} }

// At returns the place of an element.
func (p Plane) At(row, column int) int { return p.Offset + row*p.Row + column*p.Column }

// Transposed returns the plane with its rows and columns exchanged.
func (p Plane) Transposed() Plane { return Plane{p.Offset, p.Column, p.Row} }

// PlaneOf returns a block of a view whose last two axes are the rows and columns.
func PlaneOf(v *ir.View, b Block) Plane {
	last := len(v.Shape) - 1
	p := Plane{Row: v.Strides[last-1], Column: v.Strides[last]}
	p.Offset = v.OffsetOf(b.Matrix, last-1) + b.Row*p.Row + b.Column*p.Column
	return p
}

// CoalesceToMatrices merges the axes that it can in views of one shape, but leaves at least two.
func CoalesceToMatrices(views ...ir.View) []ir.View {
	views = ir.Coalesce(views...)
	for i, v := range views {
		if len(v.Shape) == 1 {
			views[i] = v.Unsqueeze(0)
		}
	}
	return views
}

// AsColumns returns a view as [outer, along some axes, inner], if those are neighbours and have a run of memory inside them.
func AsColumns(x ir.View, axes []int) (ir.View, bool) {
	if len(axes) == 0 {
		return x, false
	}
	first, end := axes[0], axes[len(axes)-1]+1
	inner := x.Shape[end:].Len()
	if end-first != len(axes) || inner <= 1 || !x.Contiguous(end) {
		return x, false
	}
	return x.Reshape(ir.Shape{x.Shape[:first].Len(), x.Shape[first:end].Len(), inner})
}

// ShortRowsToColumns is for a reduction along some axes. If that has many lines, each too short for a kernel to be worth
// starting on, it returns a copy in which they are columns, and its one axis to reduce.
func (e *Engine) ShortRowsToColumns(b backend.Builder, x backend.Operand, axes []int) (backend.Operand, []int) {
	const longestShortRow, manyLines = 12, 64
	rows := MoveToEnd(x, axes...)
	kept := len(x.Shape) - len(axes)
	lines, length := rows.Shape[:kept].Len(), rows.Shape[kept:].Len()
	if view, ok := AsColumns(x.View, axes); ok && view.Shape[2] >= e.Vector.Lanes || length > longestShortRow || lines < manyLines {
		return x, axes
	}

	order := ir.Iota(len(x.Shape))
	columns := b.ToLayout(rows.With(rows.Permute(slices.Concat(order[kept:], order[:kept]))), backend.Dense)
	view, _ := columns.Reshape(ir.Shape{length, lines})
	return columns.With(view), []int{0}
}

// FoldFewColumns is for a reduction whose view AsColumns has too few of them to fill the vectors. It takes several rows as one,
// lets reduce fold those into a dense temporary, and returns that as a few rows. It returns x itself if that does not pay.
func (e *Engine) FoldFewColumns(
	b backend.Builder, x backend.Operand, reduce func(out, x backend.Operand),
) (_ backend.Operand, isFolded bool) {
	const longestRow, leastRows = 256, 16
	matrices, rows, columns := x.Shape[0], x.Shape[1], x.Shape[2]
	for joined := min(longestRow/columns, rows/leastRows); joined > 2 && columns < 2*e.Vector.Lanes; joined-- {
		if rows%joined != 0 {
			continue
		}
		wide, ok := x.Reshape(ir.Shape{matrices, rows / joined, joined * columns})
		if !ok {
			break
		}
		folded := b.Temporary(x.Type, ir.Shape{matrices, joined, columns})
		reduce(folded, x.With(wide))
		return folded, true
	}
	return x, false
}

// MoveToEnd returns an operand with some axes moved to the end.
func MoveToEnd(o backend.Operand, axes ...int) backend.Operand {
	others := slices.DeleteFunc(ir.Iota(len(o.Shape)), func(axis int) bool { return slices.Contains(axes, axis) })
	return o.With(o.Permute(append(others, axes...)))
}

// WriteAs lets write fill out, by way of a temporary if out does not have the layout that it needs.
func (e *Engine) WriteAs(b backend.Builder, out backend.Operand, l backend.Layout, write func(backend.Operand) error) error {
	if l.Admits(out.View) {
		return write(out)
	}
	temporary := b.Temporary(out.Type, out.Shape)
	if err := write(temporary); err != nil {
		return err
	}
	return e.Copy(b, out, temporary)
}

// Copy implements backend.Engine.
func (e *Engine) Copy(b backend.Builder, dst, src backend.Operand) error {
	if dst.Type != src.Type {
		return e.convert(b, dst, src)
	}
	order := ir.Iota(len(dst.Shape))
	slices.SortStableFunc(order, func(i, j int) int { return cmp.Compare(dst.Strides[j], dst.Strides[i]) })
	views := CoalesceToMatrices(dst.Permute(order), src.Permute(order))
	dst, src = dst.With(views[0]), src.With(views[1])

	if run := newRunCopy(dst, src); run != nil {
		b.Emit("copy", &Step{Task: run, Tiles: 1})
		return nil
	}
	t := &stridedCopy{dst: dst.Buffer, src: src.Buffer, to: dst.View, from: src.View, width: ir.ElementSize(dst.Type), group: 1}
	b.Emit(t.plan(e))
	return nil
}

// A runCopy copies one short run of bytes, which takes less time than a stridedCopy needs to find its block.
type runCopy struct {
	dst, src       *backend.Buffer
	to, from, size int
}

// longestRunCopy is in bytes, and too few to share among threads.
const longestRunCopy = 8 << 10

// newRunCopy returns nil unless each of two coalesced operands is such a run.
func newRunCopy(dst, src backend.Operand) *runCopy {
	width, length := ir.ElementSize(dst.Type), dst.Shape.Len()
	isRun := dst.Contiguous(0) && src.Contiguous(0) && IsDirect(dst.Buffer, src.Buffer)
	if !isRun || length == 0 || length > longestRunCopy/width {
		return nil
	}
	return &runCopy{dst: dst.Buffer, src: src.Buffer, to: width * dst.Offset, from: width * src.Offset, size: width * length}
}

func (t *runCopy) Tile(w *Worker, _ int) {
	copy(w.BytesFrom(t.dst, t.to)[:t.size], w.BytesFrom(t.src, t.from)[:t.size])
}

// CopyFloats is CopyPlane by the vector kernels. It keeps the bits, and so serves any type of 32.
func (w *Worker) CopyFloats(dst []float32, to Plane, src []float32, from Plane, rows, columns int) {
	if to.Column != 1 || from.Row < 0 || from.Column < 0 || from.Column > 1 && from.Row != 1 {
		CopyPlane(kernel.As[uint32](dst), to, kernel.As[uint32](src), from, rows, columns)
		return
	}

	r := &w.Rows
	r.Out = kernel.Matrix{Data: dst[to.Offset:], Pitch: to.Row}
	r.In[0] = kernel.Matrix{Data: src[from.Offset:], Pitch: from.Row}
	r.Rows, r.Columns = rows, columns
	switch from.Column {
	case 0:
		w.Vector.Map(vector.Fill, r)
	case 1:
		w.Vector.Map(vector.Copy, r)
	default:
		r.In[0].Pitch, r.Rows, r.Columns = from.Column, columns, rows
		w.Vector.Transpose(r)
	}
}

// CopyPlane copies a matrix between any strides.
func CopyPlane[T any](dst []T, to Plane, src []T, from Plane, rows, columns int) {
	if columns < 8 && rows > columns { // the inner loop should be the long one
		rows, columns = columns, rows
		to, from = to.Transposed(), from.Transposed()
	}
	for row := range rows {
		d, s := to.Offset+row*to.Row, from.Offset+row*from.Row
		if to.Column == 1 && from.Column == 1 {
			copy(dst[d:d+columns], src[s:s+columns])
		} else {
			copyStrided(dst, d, to.Column, src, s, from.Column, columns)
		}
	}
}

// copyStrided copies n elements. It checks only the first and the last, since a check costs more than the copy of a byte.
// It is a function of its own so that its loops keep everything in registers.
//
//go:noinline
func copyStrided[T any](dst []T, d, dStep int, src []T, s, sStep, n int) {
	if n <= 0 {
		return
	}
	to, from := unsafe.Pointer(&dst[d]), unsafe.Pointer(&src[s])
	dst[d+(n-1)*dStep] = src[s+(n-1)*sStep]

	// The last element is left out, so that the pointers never leave the slices.
	size := int(unsafe.Sizeof(dst[0]))
	toStep, fromStep := size*dStep, size*sStep
	for ; n > 4; n -= 4 {
		*(*T)(to) = *(*T)(from)
		*(*T)(unsafe.Add(to, toStep)) = *(*T)(unsafe.Add(from, fromStep))
		to, from = unsafe.Add(to, 2*toStep), unsafe.Add(from, 2*fromStep)
		*(*T)(to) = *(*T)(from)
		*(*T)(unsafe.Add(to, toStep)) = *(*T)(unsafe.Add(from, fromStep))
		to, from = unsafe.Add(to, 2*toStep), unsafe.Add(from, 2*fromStep)
	}
	for ; n > 1; n-- {
		*(*T)(to) = *(*T)(from)
		to, from = unsafe.Add(to, toStep), unsafe.Add(from, fromStep)
	}
}
