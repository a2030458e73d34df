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

type copyTask struct {
	Grid
	dst, src *backend.Buffer
	to, from ir.View
	width    int
}

// transposeBlock is the side of the square that is transposed at once: its source and its result stay in L1.
const transposeBlock = 64

// Copy implements backend.Engine.
func (e *Engine) Copy(b backend.Builder, dst, src backend.Operand) error {
	if dst.Type != src.Type {
		return e.convert(b, dst, src)
	}
	order := ir.Iota(len(dst.Shape))
	slices.SortStableFunc(order, func(i, j int) int { return cmp.Compare(dst.Strides[j], dst.Strides[i]) })
	views := CoalesceToMatrices(dst.Permute(order), src.Permute(order))
	to, from, last := views[0], views[1], len(views[0].Shape)-1

	if run := newRunCopy(dst.With(to), src.With(from)); run != nil {
		b.Emit("copy", &Step{Task: run, Tiles: 1})
		return nil
	}

	name, side, unit := "copy", to.Shape.Len(), 1
	if contiguous := slices.Index(from.Strides, 1); contiguous >= 0 && from.Strides[last] != 1 {
		// The axis along which the source runs becomes the rows, so that both sides use whole cache lines.
		order = slices.Insert(slices.Delete(ir.Iota(last+1), contiguous, contiguous+1), last-1, contiguous)
		to, from = to.Permute(order), from.Permute(order)
		name, unit = "transpose", e.Vector.Lanes
		side = max(transposeBlock, transposeBlock*transposeBlock/min(to.Shape[last-1], to.Shape[last]))
	} else if last >= 2 && to.Shape[last-1] < min(4, to.Shape[last-2]) {
		// So few rows, as when a resize repeats each pixel, would not pay for locating their block.
		order = append(ir.Iota(last-2), last-1, last-2, last)
		to, from = to.Permute(order), from.Permute(order)
	}

	t := &copyTask{dst: dst.Buffer, src: src.Buffer, to: to, from: from, width: ir.ElementSize(dst.Type)}
	t.Grid = e.NewGrid(to.Shape[:last-1].Len(), SplitBy(to.Shape[last-1], unit, side+unit),
		SplitBy(to.Shape[last], CacheLine, side+CacheLine), 4*float64(to.Shape.Len()))
	b.Emit(name, &Step{Task: t, Tiles: t.Tiles})
	return nil
}

// A runCopy copies one short run of bytes, which takes less time than a copyTask needs to find its block.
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

func (t *copyTask) Tile(w *Worker, tile int) {
	dst, src := w.Bytes(t.dst), w.Bytes(t.src)
	for i, end := t.BlocksOf(tile); i < end; i++ {
		b := t.Block(i)
		to, from := PlaneOf(&t.to, b), PlaneOf(&t.from, b)
		switch t.width {
		case 1:
			CopyPlane(dst, to, src, from, b.Rows, b.Columns)
		case 2:
			CopyPlane(kernel.As[uint16](dst), to, kernel.As[uint16](src), from, b.Rows, b.Columns)
		case 4:
			w.CopyFloats(kernel.As[float32](dst), to, kernel.As[float32](src), from, b.Rows, b.Columns)
		default:
			CopyPlane(kernel.As[uint64](dst), to, kernel.As[uint64](src), from, b.Rows, b.Columns)
		}
	}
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
