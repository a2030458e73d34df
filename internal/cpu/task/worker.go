package task

import (
	"context"
	"math/bits"
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/cpu/kernel/vector"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// A Worker is what one thread uses during a run.
type Worker struct {
	*Engine
	run    *State
	thread int

	Scratch     []float32 // for the current task
	Temporaries []float32 // for the element-wise chain that it evaluates
	// ScratchOrigin is the element of an operand in ScratchBuffer with which Scratch begins.
	ScratchOrigin int
	// The arguments of the vector kernels that most tasks use. Those of other kernels are in Locals.
	Rows       vector.Rows
	Conversion vector.Conversion

	locals     []any
	forgetters []forgetter // by Local, or nil
	usedLocals uint64      // a bit for each that this run has asked for
	// The line buffers of a depth-first step, and the number of that step.
	lineBuffers    [mostStages]lineBuffer
	lineBufferStep uint64
}

// NewWorker returns a worker outside any run, which can reach only constants.
func (e *Engine) NewWorker() *Worker {
	return &Worker{Engine: e, locals: make([]any, len(localMakers)), forgetters: make([]forgetter, len(localMakers))}
}

// A Local is a variable of which each worker has its own. Packages keep the arguments of their kernels in one, which would
// otherwise be allocated for each call. If *T has a method Forget, that is called after each run that uses it, so that
// the arguments do not keep the caller's tensors alive.
type Local[T any] struct{ index int }

type forgetter interface{ Forget() }

// localMakers has a constructor for each Local.
var localMakers []func() any

// NewLocal declares a Local. It is for the initialiser of a package's variable.
func NewLocal[T any]() Local[T] {
	if len(localMakers) == 64 {
		panic("task: a worker has no bit for another Local")
	}
	localMakers = append(localMakers, func() any { return new(T) })
	return Local[T]{len(localMakers) - 1}
}

// Of returns a worker's own variable.
func (l Local[T]) Of(w *Worker) *T {
	if w.locals[l.index] == nil {
		w.makeLocal(l.index)
	}
	w.usedLocals |= 1 << (l.index & 63)
	return w.locals[l.index].(*T)
}

func (w *Worker) makeLocal(index int) {
	w.locals[index] = localMakers[index]()
	w.forgetters[index], _ = w.locals[index].(forgetter)
}

func (w *Worker) forget() {
	w.Rows, w.Conversion = vector.Rows{}, vector.Conversion{}
	for ; w.usedLocals != 0; w.usedLocals &= w.usedLocals - 1 {
		if f := w.forgetters[bits.TrailingZeros64(w.usedLocals)]; f != nil {
			f.Forget()
		}
	}
}

// Cancelled reports whether the run's context has ended. A tile that may be long looks from time to time.
func (w *Worker) Cancelled() bool { return w.run.ctx.Err() != nil }

// Context returns the run's context.
func (w *Worker) Context() context.Context { return w.run.ctx }

// Fail makes the step return an error.
func (w *Worker) Fail(err error) { w.run.threads.Fail(err) }

// StepNumber counts the steps of all runs. It tells whether what a tile left in the scratch belongs to the current step.
func (w *Worker) StepNumber() uint64 { return w.run.stepNumber }

// Tiles returns how many the current step has in this run.
func (w *Worker) Tiles() int { return w.run.tiles }

// ScratchBuffer is the buffer of an operand that lives in Worker.Scratch.
var ScratchBuffer = new(backend.Buffer)

// Bytes returns a buffer's memory in the current run. For one that is held only in part, see Origin.
func (w *Worker) Bytes(b *backend.Buffer) []byte {
	switch {
	case b == nil:
		return nil
	case b == ScratchBuffer:
		return kernel.As[byte](w.Scratch)
	case b.Space == backend.InArena:
		return w.run.arena[b.Offset : b.Offset+b.Size]
	case b.Space == backend.InPort:
		return w.run.ports[b.Index].Host
	case b.Space == backend.InConstants:
		return w.run.constants[b.Offset : b.Offset+b.Size]
	case b.Space == backend.InScratch:
		return kernel.As[byte](w.lineBuffers[b.Index].data)
	}
	return b.Memory.(Memory)
}

// BytesWithSlack is Bytes, and in the arena the cache line after it too. The int8 kernels read whole depth steps and whole
// vectors, and ignore what is too much.
func (w *Worker) BytesWithSlack(b *backend.Buffer) []byte {
	data := w.Bytes(b)
	if b.Space == backend.InArena {
		return data[:len(data)+CacheLine]
	}
	return data
}

// IsDirect reports whether all the buffers are in the arena or are ports.
func IsDirect(buffers ...*backend.Buffer) bool {
	return !slices.ContainsFunc(buffers, func(b *backend.Buffer) bool {
		return b == nil || b == ScratchBuffer || b.Space != backend.InArena && b.Space != backend.InPort
	})
}

// BytesFrom returns the memory of a buffer that IsDirect from a byte on, and in the arena all that follows. It is inlined,
// for the steps that take only nanoseconds. Their buffers must not be those between two Stages.
func (w *Worker) BytesFrom(b *backend.Buffer, at int) []byte {
	if b.Space == backend.InPort {
		return w.run.ports[b.Index].Host[at:]
	}
	return w.run.arena[b.Offset+at:]
}

// Floats is Bytes for float32.
func (w *Worker) Floats(b *backend.Buffer) []float32 { return kernel.As[float32](w.Bytes(b)) }

// Origin returns the 32-bit element of a buffer with which its memory begins. That is 0, unless it is in a worker's scratch.
func (w *Worker) Origin(b *backend.Buffer) int {
	switch {
	case b == ScratchBuffer:
		return w.ScratchOrigin
	case b != nil && b.Space == backend.InScratch:
		return w.lineBuffers[b.Index].origin
	}
	return 0
}

// OriginOf is Origin in the elements of an operand. Halves are the only narrower ones that a line buffer holds.
func (w *Worker) OriginOf(o *backend.Operand) int {
	if o.Type == tensor.Float16 {
		return 2 * w.Origin(o.Buffer)
	}
	return w.Origin(o.Buffer)
}

// FloatsFrom returns a buffer from an element on.
func (w *Worker) FloatsFrom(b *backend.Buffer, at int) []float32 { return w.Floats(b)[at-w.Origin(b):] }

// Dense returns the bytes of a dense operand.
func (w *Worker) Dense(o backend.Operand) []byte {
	if o.Buffer == nil {
		return nil
	}
	width := ir.ElementSize(o.Type)
	return w.Bytes(o.Buffer)[o.Offset*width:][:o.Shape.Len()*width]
}

// Elements returns those of a dense operand.
func Elements[T any](w *Worker, o backend.Operand) []T { return kernel.As[T](w.Dense(o)) }

// FloatBlock returns a block of a stack of matrices whose rows are contiguous, from its first element on.
func (w *Worker) FloatBlock(o *backend.Operand, b Block) kernel.Matrix {
	p := PlaneOf(&o.View, b)
	return kernel.Matrix{Data: w.FloatsFrom(o.Buffer, p.Offset), Pitch: p.Row}
}

// ByteBlock is FloatBlock for any type.
func (w *Worker) ByteBlock(o *backend.Operand, b Block) kernel.Bytes {
	p, width := PlaneOf(&o.View, b), ir.ElementSize(o.Type)
	return kernel.Bytes{Data: w.Bytes(o.Buffer)[(p.Offset-w.OriginOf(o))*width:], Pitch: p.Row * width}
}

// MapLine applies a function along out. The arguments that it does not take may be nil.
func (w *Worker) MapLine(f vector.Func, out, a, b, c []float32) {
	r := &w.Rows
	r.Out, r.In = kernel.Matrix{Data: out}, [3]kernel.Matrix{{Data: a}, {Data: b}, {Data: c}}
	r.Rows, r.Columns = 1, len(out)
	w.Vector.Map(f, r)
}
