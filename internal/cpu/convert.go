package cpu

import (
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
	"github.com/x448/float16"
)

// content is what a chain's register holds. One of int64 is declared as float32 too; its pitch counts its own elements.
type content interface{ float32 | int64 }

func line[T content](m kernel.Matrix, row, n int) []T { return as[T](m.Data)[row*m.Pitch:][:n] }

// each applies a function that has no kernel.
func each[In, Out content](f func(x, y, z In) Out) func(kernel.Matrix, *[3]kernel.Matrix, int, int) {
	return func(out kernel.Matrix, in *[3]kernel.Matrix, rows, columns int) {
		for row := range rows {
			x, y, z := line[In](in[0], row, columns), line[In](in[1], row, columns), line[In](in[2], row, columns)
			results := line[Out](out, row, columns)
			for i := range results {
				results[i] = f(x[i], y[i], z[i])
			}
		}
	}
}

// narrower returns the function that wraps a result round as storing it would.
func narrower(t tensor.Type) func(int64) int64 {
	spare := 64 - t.Bits()
	switch {
	case t == tensor.Bool:
		return func(x int64) int64 { return int64(kind(x != 0)) }
	case ir.IsSigned(t):
		return func(x int64) int64 { return x << spare >> spare }
	}
	return func(x int64) int64 { return int64(uint64(x) << spare >> spare) }
}

// A loader returns a register with part of an operand: the one that it is offered, or the operand itself.
type loader func(w *worker, offered kernel.Matrix, src []byte, from plane, rows, columns int) kernel.Matrix

// A storer writes a register to an output.
type storer func(w *worker, dst []byte, to plane, from kernel.Matrix, rows, columns int)

type number interface {
	float32 | int8 | int16 | int32 | int64 | uint8 | uint16 | uint32
}

func cast[From, To number](dst []To, d, dStep int, src []From, s, sStep, n int) {
	for ; n > 0; n, d, s = n-1, d+dStep, s+sStep {
		dst[d] = To(src[s])
	}
}

// A converter moves n elements between strided lines, changing their type.
type converter[From, To any] func(dst []To, d, dStep int, src []From, s, sStep, n int)

func loadWith[T any, R content](convert converter[T, R]) loader {
	return func(_ *worker, out kernel.Matrix, src []byte, from plane, rows, columns int) kernel.Matrix {
		if from.row == 0 {
			rows, out.Pitch = 1, 0
		}
		for row := range rows {
			convert(as[R](out.Data), row*columns, 1, as[T](src), from.offset+row*from.row, from.column, columns)
		}
		return out
	}
}

func storeWith[R content, T any](convert converter[R, T]) storer {
	return func(_ *worker, dst []byte, to plane, from kernel.Matrix, rows, columns int) {
		for row := range rows {
			convert(as[T](dst), to.offset+row*to.row, to.column, as[R](from.Data), row*from.Pitch, 1, columns)
		}
	}
}

// A traffic moves one element type in and out of both kinds of register.
type traffic struct {
	load  [2]loader
	store [2]storer
}

func trafficOf[T number]() traffic {
	return traffic{
		[2]loader{loadWith(cast[T, float32]), loadWith(cast[T, int64])},
		[2]storer{storeWith(cast[float32, T]), storeWith(cast[int64, T])},
	}
}

func trafficFor(t tensor.Type) traffic {
	return map[tensor.Type]func() traffic{
		tensor.Float32: floatTraffic, tensor.Float16: halfTraffic, tensor.Bool: trafficOf[uint8],
		tensor.Int8: octetTraffic[int8], tensor.Int16: trafficOf[int16], tensor.Int32: trafficOf[int32],
		tensor.Int64: trafficOf[int64], tensor.Uint8: octetTraffic[uint8], tensor.Uint16: trafficOf[uint16],
		tensor.Uint32: trafficOf[uint32],
	}[t]()
}

func loaderOf(t tensor.Type, integer bool) loader { return trafficFor(t).load[kind(integer)] }
func storerOf(t tensor.Type, integer bool) storer { return trafficFor(t).store[kind(integer)] }

func floatTraffic() traffic {
	return traffic{load: [2]loader{loadFloats}, store: [2]storer{storeWith(cast[float32, float32])}}
}

func loadFloats(w *worker, out kernel.Matrix, src []byte, from plane, rows, columns int) kernel.Matrix {
	if from.column == 1 {
		return kernel.Matrix{Data: as[float32](src)[from.offset:], Pitch: from.row}
	}
	if from.row == 0 {
		rows, out.Pitch = 1, 0
	}
	w.move(out.Data, plane{0, columns, 1}, as[float32](src), from, rows, columns)
	return out
}

// octetTraffic has kernels for rows of bytes that are read as float32, or were made so by quantising.
func octetTraffic[T int8 | uint8]() traffic {
	t, signed := trafficOf[T](), ^T(0) < 0
	load, store := t.load[0], t.store[0]
	t.load[0] = func(w *worker, out kernel.Matrix, src []byte, from plane, rows, columns int) kernel.Matrix {
		if from.column != 1 || from.row <= 0 {
			return load(w, out, src, from, rows, columns)
		}
		c := &w.conversion
		c.Codes, c.Reals = kernel.Bytes{Data: src[from.offset:], Pitch: from.row}, out
		c.Signed, c.Rows, c.Columns = signed, rows, columns
		w.set.Decode(c)
		return out
	}
	t.store[0] = func(w *worker, dst []byte, to plane, from kernel.Matrix, rows, columns int) {
		if to.column != 1 {
			store(w, dst, to, from, rows, columns)
			return
		}
		c := &w.conversion
		c.Codes, c.Reals = kernel.Bytes{Data: dst[to.offset:], Pitch: to.row}, from
		c.Signed, c.Rows, c.Columns = signed, rows, columns
		w.set.Encode(c)
	}
	return t
}

func halfTraffic() traffic {
	widen := func(dst []float32, d, dStep int, src []float16.Float16, s, sStep, n int) {
		for i := range n {
			dst[d+i*dStep] = src[s+i*sStep].Float32()
		}
	}
	narrow := func(dst []float16.Float16, d, dStep int, src []float32, s, sStep, n int) {
		for i := range n {
			dst[d+i*dStep] = float16.Fromfloat32(src[s+i*sStep])
		}
	}
	return traffic{load: [2]loader{loadWith(widen)}, store: [2]storer{storeWith(narrow)}}
}
