package elementwise

import (
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// An element is what a register holds. A register of int64 is declared as float32 too, and its pitch counts its own elements.
type element interface{ float32 | int64 }

func rowOf[T element](m kernel.Matrix, row, n int) []T { return kernel.As[T](m.Data)[row*m.Pitch:][:n] }

// A tileFunc applies a function that has no vector kernel to the tiles in some registers.
type tileFunc func(out kernel.Matrix, in *[3]kernel.Matrix, rows, columns int)

func eachElement[In, Out element](f func(x, y, z In) Out) tileFunc {
	return func(out kernel.Matrix, in *[3]kernel.Matrix, rows, columns int) {
		for row := range rows {
			x, y, z := rowOf[In](in[0], row, columns), rowOf[In](in[1], row, columns), rowOf[In](in[2], row, columns)
			results := rowOf[Out](out, row, columns)
			for i := range results {
				results[i] = f(x[i], y[i], z[i])
			}
		}
	}
}

// truth is a cast to bool.
func truth[T element](x T) T {
	if x != 0 {
		return 1
	}
	return 0
}

// wrapperFor returns the function that wraps an integer round as storing it in a type would.
func wrapperFor(t tensor.Type) func(int64) int64 {
	spare := 64 - t.Bits()
	switch {
	case t == tensor.Bool:
		return truth[int64]
	case ir.IsSigned(t):
		return func(x int64) int64 { return x << spare >> spare }
	}
	return func(x int64) int64 { return int64(uint64(x) << spare >> spare) }
}

// A loader returns a register with part of an operand: the one that it is offered, or the operand itself.
type loader func(w *task.Worker, offered kernel.Matrix, src []byte, from task.Plane, rows, columns int) kernel.Matrix

// A storer writes a register to an output.
type storer func(w *task.Worker, dst []byte, to task.Plane, from kernel.Matrix, rows, columns int)

type number interface {
	float32 | int8 | int16 | int32 | int64 | uint8 | uint16 | uint32
}

func cast[From, To number](dst []To, d, dStep int, src []From, s, sStep, n int) {
	for ; n > 0; n, d, s = n-1, d+dStep, s+sStep {
		dst[d] = To(src[s])
	}
}

func widenBFloat16(dst []float32, d, dStep int, src []tensor.BF16, s, sStep, n int) {
	for ; n > 0; n, d, s = n-1, d+dStep, s+sStep {
		dst[d] = src[s].Float32()
	}
}

func narrowBFloat16(dst []tensor.BF16, d, dStep int, src []float32, s, sStep, n int) {
	for ; n > 0; n, d, s = n-1, d+dStep, s+sStep {
		dst[d] = tensor.ToBF16(src[s])
	}
}

// A converter moves n elements between strided lines, changing their type.
type converter[From, To any] func(dst []To, d, dStep int, src []From, s, sStep, n int)

func loadWith[T any, R element](convert converter[T, R]) loader {
	return func(_ *task.Worker, out kernel.Matrix, src []byte, from task.Plane, rows, columns int) kernel.Matrix {
		if from.Row == 0 {
			rows, out.Pitch = 1, 0
		}
		for row := range rows {
			convert(kernel.As[R](out.Data), row*columns, 1, kernel.As[T](src), from.Offset+row*from.Row, from.Column, columns)
		}
		return out
	}
}

func storeWith[R element, T any](convert converter[R, T]) storer {
	return func(_ *task.Worker, dst []byte, to task.Plane, from kernel.Matrix, rows, columns int) {
		for row := range rows {
			convert(kernel.As[T](dst), to.Offset+row*to.Row, to.Column, kernel.As[R](from.Data), row*from.Pitch, 1, columns)
		}
	}
}

// An access loads one element type into each class of register, and stores it from each.
type access struct {
	load  [classes]loader
	store [classes]storer
}

var accesses = map[tensor.Type]access{
	tensor.Float32: floatAccess(), tensor.Bool: castAccess[uint8](),
	tensor.Int8: byteAccess[int8](), tensor.Int16: int16Access(), tensor.Int32: castAccess[int32](),
	tensor.Int64: castAccess[int64](), tensor.Uint8: byteAccess[uint8](), tensor.Uint16: castAccess[uint16](),
	tensor.Uint32: castAccess[uint32](), tensor.Float16: {load: [classes]loader{loadHalves}, store: [classes]storer{storeHalves}},
	tensor.BFloat16: {load: [classes]loader{loadWith(widenBFloat16)}, store: [classes]storer{storeWith(narrowBFloat16)}},
}

func castAccess[T number]() access {
	return access{
		load:  [classes]loader{floats: loadWith(cast[T, float32]), integers: loadWith(cast[T, int64])},
		store: [classes]storer{floats: storeWith(cast[float32, T]), integers: storeWith(cast[int64, T])},
	}
}

func floatAccess() (a access) {
	a.load[floats], a.store[floats] = loadFloats, storeWith(cast[float32, float32])
	return a
}

func loadFloats(w *task.Worker, out kernel.Matrix, src []byte, from task.Plane, rows, columns int) kernel.Matrix {
	if from.Column == 1 {
		return kernel.Matrix{Data: kernel.As[float32](src)[from.Offset:], Pitch: from.Row}
	}
	if from.Row == 0 {
		rows, out.Pitch = 1, 0
	}
	w.CopyFloats(out.Data, task.RowMajor(columns), kernel.As[float32](src), from, rows, columns)
	return out
}

// int16Access has a kernel for rows that are read as float32.
func int16Access() access {
	a := castAccess[int16]()
	load := a.load[floats]
	a.load[floats] = func(w *task.Worker, out kernel.Matrix, src []byte, from task.Plane, rows, columns int) kernel.Matrix {
		if from.Column != 1 || from.Row <= 0 && rows > 1 {
			return load(w, out, src, from, rows, columns)
		}
		c := &w.Conversion
		c.Shorts, c.Floats = kernel.Bytes{Data: src[2*from.Offset:], Pitch: 2 * max(from.Row, 0)}, out
		c.Rows, c.Columns = rows, columns
		w.Vector.ShortsToFloats(c)
		return out
	}
	return a
}

// byteAccess has kernels for rows of bytes that are read as float32, or were made so by quantising.
func byteAccess[T int8 | uint8]() access {
	a, signed := castAccess[T](), ^T(0) < 0
	load, store := a.load[floats], a.store[floats]
	a.load[floats] = func(w *task.Worker, out kernel.Matrix, src []byte, from task.Plane, rows, columns int) kernel.Matrix {
		if from.Column != 1 || from.Row <= 0 {
			return load(w, out, src, from, rows, columns)
		}
		c := &w.Conversion
		c.Bytes, c.Floats = kernel.Bytes{Data: src[from.Offset:], Pitch: from.Row}, out
		c.Signed, c.Rows, c.Columns = signed, rows, columns
		w.Vector.BytesToFloats(c)
		return out
	}
	a.store[floats] = func(w *task.Worker, dst []byte, to task.Plane, from kernel.Matrix, rows, columns int) {
		if to.Column != 1 {
			store(w, dst, to, from, rows, columns)
			return
		}
		c := &w.Conversion
		c.Bytes, c.Floats = kernel.Bytes{Data: dst[to.Offset:], Pitch: to.Row}, from
		c.Signed, c.Rows, c.Columns = signed, rows, columns
		w.Vector.FloatsToBytes(c)
	}
	return a
}
