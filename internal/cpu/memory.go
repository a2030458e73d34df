package cpu

import (
	"sync"
	"unsafe"
	"weak"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/pages"
)

// cacheLine is also the width of the widest vector, which takes twice as long to load when it straddles two lines.
const cacheLine = 64

// aligned returns zeros that start on a cache line. It panics as pages.Make does.
func aligned[T byte | float32](n int) []T {
	made, err := tryAligned[T](n)
	if err != nil {
		panic(err)
	}
	return made
}

func tryAligned[T byte | float32](n int) ([]T, error) {
	size := int(unsafe.Sizeof(T(0)))
	all, err := pages.Allocate[T](n + cacheLine/size)
	if err != nil {
		return nil, err
	}
	pages.Huge(as[byte](all))
	skip := int(-uintptr(unsafe.Pointer(&all[0]))%cacheLine) / size
	return all[skip : skip+n : skip+n], nil
}

// whileNeeded returns a function that makes a value on first need, and again once all who got it have dropped it. Unlike
// sync.OnceValue, it also tries again after the system has refused the memory.
func whileNeeded[T any](create func() *T) func() *T {
	var mutex sync.Mutex
	var last weak.Pointer[T]
	return func() *T {
		mutex.Lock()
		defer mutex.Unlock()
		value := last.Value()
		if value == nil {
			value = create()
			last = weak.Make(value)
		}
		return value
	}
}

// as reinterprets memory, which is aligned for the new type.
func as[To, From any](s []From) []To {
	n := len(s) * int(unsafe.Sizeof(*new(From))) / int(unsafe.Sizeof(*new(To)))
	if n == 0 {
		return nil
	}
	return unsafe.Slice((*To)(unsafe.Pointer(unsafe.SliceData(s))), n)
}

func fill[T any](s []T, v T) {
	if len(s) > 0 {
		s[0] = v
	}
	for done := 1; done < len(s); done *= 2 {
		copy(s[done:], s[:done])
	}
}

// inScratch is the buffer of an operand that lives in a worker's scratch, from worker.origin on.
var inScratch = new(backend.Buffer)

// bytes returns a buffer's memory in the current run.
func (s *state) bytes(b *backend.Buffer) []byte {
	switch {
	case b == nil:
		return nil
	case b.Space == backend.InArena:
		return s.arena[b.Offset : b.Offset+b.Size]
	case b.Space == backend.InPort:
		return s.ports[b.Index].Host
	case b.Space == backend.InConstants:
		return s.constants[b.Offset : b.Offset+b.Size]
	}
	return b.Memory.(memory)
}

func (w *worker) bytes(b *backend.Buffer) []byte {
	if b == inScratch {
		return as[byte](w.scratch)
	} else if b != nil && b.Space == backend.InScratch {
		return as[byte](w.windows[b.Index].data)
	}
	return w.state.bytes(b)
}

// originOf returns the element of a buffer with which its memory begins.
func (w *worker) originOf(b *backend.Buffer) int {
	if b == inScratch {
		return w.origin
	} else if b != nil && b.Space == backend.InScratch {
		return w.windows[b.Index].origin
	}
	return 0
}

// from returns a buffer from an element on.
func (w *worker) from(b *backend.Buffer, at int) []float32 { return w.floats(b)[at-w.originOf(b):] }

func (w *worker) floats(b *backend.Buffer) []float32 { return as[float32](w.bytes(b)) }

// view returns a block of a stack of matrices whose rows are contiguous, from its first row on.
func (w *worker) view(o *backend.Operand, b block) kernel.Matrix {
	p := planeOf(&o.View, b)
	return kernel.Matrix{Data: w.from(o.Buffer, p.offset), Pitch: p.row}
}

// bytesOf is view for any type.
func (w *worker) bytesOf(o *backend.Operand, b block) kernel.Bytes {
	p, width := planeOf(&o.View, b), ir.Width(o.Type)
	return kernel.Bytes{Data: w.bytes(o.Buffer)[p.offset*width:], Pitch: p.row * width}
}

// roomy returns a buffer's memory, and in the arena the line after it too. The kernels read whole steps and vectors
// of bytes, and ignore what is too much.
func (w *worker) roomy(b *backend.Buffer) []byte {
	data := w.bytes(b)
	if b.Space == backend.InArena {
		return data[:len(data)+cacheLine]
	}
	return data
}

// fixed wraps weights that an operator has packed, so that a task can take them or an operand alike.
func fixed(data []float32) *backend.Buffer {
	return &backend.Buffer{Space: backend.InMemory, Memory: memory(as[byte](data))}
}

// rows is a Pitched operand as a matrix.
type rows struct {
	buffer        *backend.Buffer
	offset, pitch int
}

func rowsOf(o backend.Operand) rows { return rows{o.Buffer, o.Offset, o.Pitch()} }

func (w *worker) matrix(r rows, first int) kernel.Matrix {
	return kernel.Matrix{Data: w.floats(r.buffer)[r.offset+first*r.pitch:], Pitch: r.pitch}
}
