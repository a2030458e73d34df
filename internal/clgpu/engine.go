package clgpu

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/pages"
	"github.com/anylane/anylane/opencl"
	"github.com/anylane/anylane/tensor"
)

const (
	// bufferAlignment starts each value on a cache line of every GPU.
	bufferAlignment = 128
	// mostBytes lets kernels count elements in 32 bits, with room to round a global size up.
	mostBytes = 1<<31 - 1<<20
)

// An engine implements backend.Engine.
type engine struct {
	*Driver
	context   *opencl.Context
	queue     *opencl.Queue // for reading resident memory
	precision backend.Precision
	threads   int
	varied    atomic.Bool // some node has shapes that are not fixed
	// family is the driver's, without what needs PTX if that does not build.
	family family
	ptx    int // as in spec

	mutex     sync.Mutex
	owned     []io.Closer
	functions map[spec]*function

	loading sync.Mutex
	loader  *state // reshapes weights; made on first need
}

func (d *Driver) open(s backend.Settings) (*engine, error) {
	if err := d.Check(s); err != nil {
		return nil, err
	}
	context, err := d.acquire()
	if err != nil {
		return nil, err
	}
	e := &engine{
		Driver: d, context: context, family: d.family, precision: s.Precision, threads: s.Threads,
		functions: map[spec]*function{},
	}
	if e.queue, err = context.NewQueue(); err != nil {
		return nil, errors.Join(err, e.Close())
	}
	e.tryPTX()
	return e, nil
}

// largestBuffer returns the most bytes in one allocation.
func (d *Driver) largestBuffer() int {
	return int(min(mostBytes, cmp.Or(d.device.MaxAllocation, mostBytes))) / bufferAlignment * bufferAlignment
}

// Limits implements backend.Engine.
func (e *engine) Limits() backend.Limits {
	return backend.Limits{Alignment: bufferAlignment, MaxAllocation: e.largestBuffer()}
}

// function returns what a spec describes, and keeps it in the library until the engine closes.
func (e *engine) function(s spec) *function {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	s.ptx = e.ptx
	f := e.functions[s]
	if f == nil {
		f = e.library.borrow(s)
		e.functions[s] = f
	}
	return f
}

// own closes a resource with the engine, before those that it was given earlier.
func (e *engine) own(resource io.Closer) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	e.owned = append(e.owned, resource)
}

// newBuffer returns size bytes, which start as a copy of data unless that is nil.
func (e *engine) newBuffer(size int, data []byte) (buffer *opencl.Buffer, err error) {
	switch most := e.largestBuffer(); {
	case size > most:
		err = fmt.Errorf("%w: the most in one piece is %d", opencl.ErrOutOfMemory, most)
	case data != nil:
		buffer, err = e.context.NewBufferFrom(opencl.ReadOnly, data)
	default:
		buffer, err = e.context.NewBuffer(opencl.ReadWrite, size)
	}
	if err != nil {
		return nil, fmt.Errorf("allocating %d bytes on %s: %w", size, e.Name(), err)
	}
	return buffer, nil
}

// StoreConstant implements backend.Engine.
func (e *engine) StoreConstant(t *tensor.Tensor) (backend.Memory, error) {
	// A mapped file that is cut short faults, which inside a driver would end the process.
	if pages.IsMapped(t.Bytes()) {
		var scratch pages.Scratch
		defer scratch.Close()
		copied := ir.Load{Scratch: &scratch}.NewTensor(t.Type(), t.Shape()...)
		pages.Copy(copied.Bytes(), t.Bytes())
		t = copied
	}
	buffer, err := e.newBuffer(len(t.Bytes()), t.Bytes())
	if err != nil {
		return nil, err
	}
	e.own(buffer)
	return &memory{e.queue, buffer}, nil
}

// Allocate implements backend.Engine.
func (e *engine) Allocate(size int) (backend.Memory, error) {
	buffer, err := e.newBuffer(size, nil)
	if err != nil {
		return nil, err
	}
	return &memory{e.queue, buffer}, nil
}

// WorkspaceBytes implements backend.Engine. Kernels take their temporaries from the arenas.
func (*engine) WorkspaceBytes(*backend.Program) float64 { return 0 }

// Close implements backend.Engine.
func (e *engine) Close() error {
	err := e.queue.Close()
	for _, resource := range slices.Backward(e.owned) {
		err = errors.Join(err, resource.Close())
	}
	for _, f := range e.functions {
		e.library.giveBack(f)
	}
	e.owned, e.functions = nil, nil
	return errors.Join(err, e.library.trim(idleFunctions), e.release())
}

// A memory implements backend.Memory.
type memory struct {
	queue  *opencl.Queue
	buffer *opencl.Buffer
}

func (m *memory) Read(into []byte) error { return m.queue.Read(m.buffer, 0, into) }

func (m *memory) Release() error { return m.buffer.Close() }
