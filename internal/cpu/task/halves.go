package task

import (
	"cmp"
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/cpu/kernel/vector"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
	"github.com/x448/float16"
)

// At precision F16, the operand of a float32 value has the type Float16 if it is stored so.

// Pairs returns an operand of halves as one of float32, each of which stands for two neighbours on the last axis. Code that
// only moves channels, or treats each by itself, can then serve both types. That needs every row to be whole pairs.
func Pairs(halves backend.Operand) (pairs backend.Operand, ok bool) {
	last := len(halves.Shape) - 1
	pairs = halves.With(ir.View{Shape: slices.Clone(halves.Shape), Strides: slices.Clone(halves.Strides)})
	pairs.Type, pairs.Offset = tensor.Float32, halves.Offset/2
	pairs.Shape[last] /= 2

	ok = halves.Type == tensor.Float16 && halves.Strides[last] == 1 && halves.Offset%2 == 0 && halves.Shape[last]%2 == 0
	for axis, stride := range halves.Strides[:last] {
		pairs.Strides[axis] = stride / 2
		ok = ok && (stride%2 == 0 || halves.Shape[axis] == 1)
	}
	return pairs, ok
}

// ToPairs is Pairs for halves with an even last axis. It copies them if their layout needs that.
func (e *Engine) ToPairs(b backend.Builder, halves backend.Operand) (backend.Operand, error) {
	if pairs, ok := Pairs(halves); ok || halves.Buffer == nil {
		return pairs, nil
	}
	dense := b.Temporary(tensor.Float16, halves.Shape)
	pairs, _ := Pairs(dense)
	return pairs, e.Copy(b, dense, halves)
}

// Unpair is the inverse of Pairs.
func Unpair(pairs backend.Operand) backend.Operand {
	last := len(pairs.Shape) - 1
	halves := pairs.With(ir.View{Shape: slices.Clone(pairs.Shape), Strides: make([]int, last+1), Offset: 2 * pairs.Offset})
	halves.Type = tensor.Float16
	halves.Shape[last] *= 2
	halves.Strides[last] = 1
	for axis, stride := range pairs.Strides[:last] {
		halves.Strides[axis] = 2 * stride
	}
	return halves
}

// ToType returns halves as float32 or the reverse, after a copy to a temporary if the operand is not of that type.
func (e *Engine) ToType(b backend.Builder, x backend.Operand, t tensor.Type) (backend.Operand, error) {
	if x.Type == t || x.Buffer == nil {
		x.Type = t
		return x, nil
	}
	converted := b.Temporary(t, x.Shape)
	return converted, e.Copy(b, converted, x)
}

// convert is Copy between halves and float32. It goes through the halves in the order of their memory. If the float32 then
// need transposing, that is a step of its own, since only they have a kernel for it.
func (e *Engine) convert(b backend.Builder, dst, src backend.Operand) error {
	narrows := dst.Type == tensor.Float16
	halves, floats := src, dst
	if narrows {
		halves, floats = dst, src
	}
	order := ir.Iota(len(halves.Shape))
	slices.SortStableFunc(order, func(i, j int) int { return cmp.Compare(halves.Strides[j], halves.Strides[i]) })
	views := CoalesceToMatrices(halves.Permute(order), floats.Permute(order))
	halves, floats = halves.With(views[0]), floats.With(views[1])

	last := len(halves.Shape) - 1
	if halves.Strides[last] == 1 && floats.Strides[last] != 1 && halves.Shape[last] > 1 {
		between := b.Temporary(tensor.Float32, halves.Shape)
		if narrows {
			return cmp.Or(e.Copy(b, between, floats), e.convert(b, halves, between))
		}
		return cmp.Or(e.convert(b, between, halves), e.Copy(b, floats, between))
	}

	t := &convertTask{halves: halves, floats: floats, narrows: narrows}
	t.Grid = e.NewGrid(halves.Shape[:last-1].Len(), Whole(halves.Shape[last-1], 1), Whole(halves.Shape[last], CacheLine),
		4*float64(halves.Shape.Len()))
	b.Emit("convert", &Step{Task: t, Tiles: t.Tiles})
	return nil
}

type convertTask struct {
	Grid
	halves, floats backend.Operand
	narrows        bool
}

func (t *convertTask) Tile(w *Worker, tile int) {
	halves, floats := w.Bytes(t.halves.Buffer), w.Floats(t.floats.Buffer)
	for i, end := t.BlocksOf(tile); i < end; i++ {
		b := t.Block(i)
		inHalves, inFloats := PlaneOf(&t.halves.View, b), PlaneOf(&t.floats.View, b)
		if t.narrows {
			w.NarrowFloats(halves, inHalves, floats, inFloats, b.Rows, b.Columns)
		} else {
			w.WidenHalves(floats, inFloats, halves, inHalves, b.Rows, b.Columns)
		}
	}
}

// WidenHalves is CopyPlane from halves to float32.
func (w *Worker) WidenHalves(dst []float32, to Plane, src []byte, from Plane, rows, columns int) {
	if c := w.conversionOf(src, from, dst, to, rows, columns); c != nil {
		w.Vector.WidenHalves(c)
		return
	}
	halves := kernel.As[float16.Float16](src)
	for row := range rows {
		for i := range columns {
			dst[to.At(row, i)] = halves[from.At(row, i)].Float32()
		}
	}
}

// NarrowFloats is CopyPlane from float32 to halves.
func (w *Worker) NarrowFloats(dst []byte, to Plane, src []float32, from Plane, rows, columns int) {
	if c := w.conversionOf(dst, to, src, from, rows, columns); c != nil {
		w.Vector.NarrowFloats(c)
		return
	}
	halves := kernel.As[float16.Float16](dst)
	for row := range rows {
		for i := range columns {
			halves[to.At(row, i)] = float16.Fromfloat32(src[from.At(row, i)])
		}
	}
}

// conversionOf returns the argument for a kernel, or nil if the strides do not suit one.
func (w *Worker) conversionOf(halves []byte, h Plane, floats []float32, f Plane, rows, columns int) *vector.Conversion {
	if h.Column != 1 || f.Column != 1 || h.Row < 0 || f.Row < 0 {
		return nil
	}
	c := &w.Conversion
	c.Halves = kernel.Bytes{Data: halves[2*h.Offset:], Pitch: 2 * h.Row}
	c.Floats = kernel.Matrix{Data: floats[f.Offset:], Pitch: f.Row}
	c.Rows, c.Columns = rows, columns
	return c
}

// Narrowed returns a constant buffer of float32 as one of halves.
func (e *Engine) Narrowed(floats []float32) *backend.Buffer {
	halves := Aligned[byte](2 * len(floats))
	e.NewWorker().NarrowFloats(halves, RowMajor(0), floats, RowMajor(0), 1, len(floats))
	return ConstantBuffer(halves)
}
