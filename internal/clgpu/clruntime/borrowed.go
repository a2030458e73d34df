package clruntime

import (
	"errors"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/opencl"
)

// vectorAlignment is the size of a float16, the widest vector that a kernel may load. A driver aligns its own buffers
// to at least that, but may use host memory wherever it lies.
const vectorAlignment = 64

// ShareContext has the device work in the caller's context, which it never closes. It must come before any other use.
func (d *Device) ShareContext(context *opencl.Context) { d.context, d.sharesContext = context, true }

// SharesMemory implements backend.Sharer.
func (d *Device) SharesMemory() bool { return d.sharesContext }

// NewBorrowed implements backend.Borrower.
func (e *Engine) NewBorrowed() backend.Borrowed {
	return &borrowedBuffer{Memory: Memory{queue: e.queue}, context: e.Context}
}

// A borrowedBuffer implements backend.Borrowed.
type borrowedBuffer struct {
	Memory
	context    *opencl.Context
	misaligned bool // kernels get a copy
}

// residentBuffer returns the buffer of a resident port, and whether kernels can use it in place.
func residentBuffer(memory backend.Memory) (buffer *opencl.Buffer, inPlace bool) {
	if borrowed, ok := memory.(*borrowedBuffer); ok {
		return borrowed.buffer, !borrowed.misaligned
	}
	return memory.(*Memory).buffer, true
}

func (b *borrowedBuffer) Bind(given any, isOutput bool) (backend.Extent, error) {
	buffer := given.(*opencl.Buffer)
	info, err := unexported.DescribeBuffer(b.context, buffer)
	switch {
	case err != nil:
		return backend.Extent{}, err
	case isOutput && !info.Writable:
		return backend.Extent{}, errors.New("the buffer is ReadOnly, expected ReadWrite")
	case isOutput && !info.Readable:
		return backend.Extent{}, errors.New("the buffer is WriteOnly, expected ReadWrite, since later layers may read it")
	case !info.Readable:
		return backend.Extent{}, errors.New("the buffer is WriteOnly, expected ReadOnly or ReadWrite")
	}

	b.buffer, b.misaligned = buffer, info.Start%vectorAlignment != 0
	return backend.Extent{Allocation: info.Allocation, Start: info.Start, End: info.Start + uintptr(buffer.Size())}, nil
}

func (b *borrowedBuffer) CopyFrom(source backend.Memory, size int) error {
	from, _ := residentBuffer(source)
	if err := b.queue.Copy(b.buffer, 0, from, 0, size, nil); err != nil {
		return err
	}
	return b.queue.Finish()
}

func (b *borrowedBuffer) Release() error {
	b.buffer = nil
	return nil
}
