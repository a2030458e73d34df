package clruntime

import (
	"cmp"
	"fmt"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/clgpu/kernels"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/pages"
	"github.com/anylane/anylane/opencl"
	"github.com/anylane/anylane/tensor"
)

// MaxAllocation returns the most bytes in one allocation.
func (d *Device) MaxAllocation() int {
	return int(min(kernels.MaxBufferBytes, cmp.Or(d.CL.MaxAllocation,
		kernels.MaxBufferBytes))) / bufferAlignment * bufferAlignment
}

// NewBuffer returns size bytes, which start as a copy of data unless that is nil.
func (e *Engine) NewBuffer(size int, data []byte) (buffer *opencl.Buffer, err error) {
	switch most := e.MaxAllocation(); {
	case size > most:
		err = fmt.Errorf("%w: the most in one piece is %d", opencl.ErrOutOfMemory, most)
	case data != nil:
		buffer, err = e.Context.NewBufferFrom(opencl.ReadOnly, data)
	default:
		buffer, err = e.Context.NewBuffer(opencl.ReadWrite, size)
	}
	if err != nil {
		return nil, fmt.Errorf("allocating %d bytes on %s: %w", size, e.Name(), err)
	}
	return buffer, nil
}

// StoreConstant implements backend.Engine.
func (e *Engine) StoreConstant(t *tensor.Tensor) (backend.Memory, error) {
	// A mapped file that is cut short faults, which inside a driver would end the process.
	if pages.IsMapped(t.Bytes()) {
		var scratch pages.Scratch
		defer scratch.Close()
		copied := ir.Load{Scratch: &scratch}.NewTensor(t.Type(), t.Shape()...)
		pages.Copy(copied.Bytes(), t.Bytes())
		t = copied
	}

	buffer, err := e.NewBuffer(len(t.Bytes()), t.Bytes())
	if err != nil {
		return nil, err
	}
	e.CloseWithEngine(buffer)
	return &Memory{e.queue, buffer}, nil
}

// Allocate implements backend.Engine.
func (e *Engine) Allocate(size int) (backend.Memory, error) {
	buffer, err := e.NewBuffer(size, nil)
	if err != nil {
		return nil, err
	}
	return &Memory{e.queue, buffer}, nil
}

// A Memory implements backend.Memory.
type Memory struct {
	queue  *opencl.Queue
	buffer *opencl.Buffer
}

// Read implements backend.Memory.
func (m *Memory) Read(into []byte) error { return m.queue.Read(m.buffer, 0, into) }

// Release implements backend.Memory.
func (m *Memory) Release() error { return m.buffer.Close() }

// Write replaces the contents, and waits until they have arrived. A blocking write alone may return once the driver has
// its own copy, which a run on another queue would then overtake.
func (m *Memory) Write(from []byte) error {
	if err := m.queue.Write(m.buffer, 0, from); err != nil {
		return err
	}
	return m.queue.Finish()
}

// BufferOperand returns a view of an allocation as an operand.
func (e *Engine) BufferOperand(buffer *opencl.Buffer, t tensor.Type, v ir.View) backend.Operand {
	held := &backend.Buffer{Space: backend.InWeights, Size: buffer.Size(), Memory: &Memory{e.queue, buffer}}
	return backend.Operand{View: v, Type: t, Buffer: held}
}

// UploadConstant is StoreConstant for a constant that a kernel reads.
func (e *Engine) UploadConstant(t *tensor.Tensor) (backend.Operand, error) {
	held, err := e.StoreConstant(t)
	if err != nil {
		return backend.Operand{}, err
	}
	return e.BufferOperand(held.(*Memory).buffer, t.Type(), ir.Dense(t.Shape())), nil
}

// SharedConstant uploads what pack makes, unless an earlier call had an equal key. The key must keep no weights alive.
func (e *Engine) SharedConstant(key any, pack func() *tensor.Tensor) (backend.Operand, error) {
	if known, ok := e.sharedConstants.Load(key); ok {
		return known.(backend.Operand), nil
	}
	o, err := e.UploadConstant(pack())
	if err == nil {
		e.sharedConstants.Store(key, o)
	}
	return o, err
}

// A growableBuffer is an allocation that grows.
type growableBuffer struct{ *opencl.Buffer }

// grownSize returns what to allocate for size bytes. A buffer that has had to grow is given half as much again, since a
// decoder asks for a little more with every token.
func (e *Engine) grownSize(old, size int) int {
	return max(size, int(min(int64(old)*3/2, int64(e.MaxAllocation()))))
}

// reserve ensures a capacity of size bytes, and forgets the contents if it has to grow.
func (r *growableBuffer) reserve(e *Engine, size int) (err error) {
	old := r.Size()
	if size <= old {
		return nil
	}
	err = r.Close()
	r.Buffer = nil
	if err == nil {
		r.Buffer, err = e.NewBuffer(e.grownSize(old, size), nil)
	}
	return err
}
