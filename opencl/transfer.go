package opencl

import (
	"cmp"
	"unsafe"

	"github.com/anylane/anylane/opencl/internal/driver"
	"github.com/anylane/anylane/opencl/internal/native"
)

const (
	nonBlocking = 0
	blocking    = 1
)

// Write copies data into a buffer at an offset in bytes. The caller may change data as soon as it returns.
func (q *Queue) Write(buffer *Buffer, offset int, data []byte) error {
	if err := q.checkBuffer(buffer, offset, len(data)); err != nil || len(data) == 0 {
		return err
	}
	f := q.begin()
	defer f.end()
	// A blocking write may return before earlier commands end, once the driver has its own copy, so this unpins
	// nothing.
	return q.enqueue(f, nil, driver.EnqueueWriteBuffer, buffer.handle, blocking, uintptr(offset), uintptr(len(data)),
		f.pin(data))
}

// Read fills data from a buffer at an offset in bytes.
func (q *Queue) Read(buffer *Buffer, offset int, data []byte) error {
	if err := q.checkBuffer(buffer, offset, len(data)); err != nil {
		return err
	}
	if len(data) == 0 {
		return q.Finish()
	}
	f := q.begin()
	defer f.end()
	return q.await(f, driver.EnqueueReadBuffer, buffer.handle, blocking, uintptr(offset), uintptr(len(data)),
		f.pin(data))
}

// StartWrite is Write without the wait. Leave data alone until the command has ended. It stays pinned until this or a
// later command is waited for.
func (q *Queue) StartWrite(buffer *Buffer, offset int, data []byte, done *Event) error {
	return q.start(driver.EnqueueWriteBuffer, buffer, offset, data, done)
}

// StartRead is Read without the wait. Leave data alone until the command has ended. It stays pinned until this or a
// later command is waited for.
func (q *Queue) StartRead(buffer *Buffer, offset int, data []byte, done *Event) error {
	return q.start(driver.EnqueueReadBuffer, buffer, offset, data, done)
}

func (q *Queue) start(function driver.Function, buffer *Buffer, offset int, data []byte, done *Event) error {
	if err := q.checkBuffer(buffer, offset, len(data)); err != nil {
		return err
	}
	if len(data) == 0 {
		return q.Marker(done)
	}
	f := q.begin()
	defer f.end()
	q.transfers.Lock()
	defer q.transfers.Unlock()
	err := q.enqueue(f, done, function, buffer.handle, nonBlocking, uintptr(offset), uintptr(len(data)), f.pin(data))
	if err != nil {
		return err
	}
	q.transfers.pin(data)
	if done != nil {
		done.transfers = q.transfers.started.Load()
	}
	return nil
}

// Copy copies size bytes between buffers, or between parts of one that do not overlap.
func (q *Queue) Copy(to *Buffer, toOffset int, from *Buffer, fromOffset, size int, done *Event) error {
	if err := cmp.Or(q.checkBuffer(to, toOffset, size), q.checkBuffer(from, fromOffset, size)); err != nil {
		return err
	}
	if size == 0 {
		return q.Marker(done)
	}
	f := q.begin()
	defer f.end()
	return q.enqueue(f, done, driver.EnqueueCopyBuffer, from.handle, to.handle, uintptr(fromOffset), uintptr(toOffset),
		uintptr(size))
}

// Fill repeats a pattern over size bytes of a buffer. The pattern's length is a power of two up to 128, and divides
// both offset and size.
func (q *Queue) Fill(buffer *Buffer, offset, size int, pattern []byte, done *Event) error {
	if err := q.checkBuffer(buffer, offset, size); err != nil {
		return err
	}
	n := len(pattern)
	validLength := n > 0 && n <= 128 && n&(n-1) == 0
	if !validLength || offset%n != 0 || size%n != 0 {
		return invalid("a pattern of %d bytes cannot fill %d at offset %d: want a power of two up to 128 that "+
			"divides both", n, size, offset)
	}
	if size == 0 {
		return q.Marker(done)
	}
	f := q.begin()
	defer f.end()
	return q.enqueue(f, done, driver.EnqueueFillBuffer, buffer.handle, f.copyOf(pattern), uintptr(len(pattern)),
		uintptr(offset), uintptr(size))
}

// MapMode says what the host will do with mapped memory.
type MapMode uint32

// The map modes.
const (
	MapRead      MapMode = 1
	MapReadWrite MapMode = 3
	// MapOverwrite promises to write every byte, so that the driver need not fetch the old ones.
	MapOverwrite MapMode = 4
)

// flags returns the mode as the device knows it: OpenCL 1.1 lacks CL_MAP_WRITE_INVALIDATE_REGION.
func (m MapMode) flags(device *Device) (uintptr, error) {
	const write = 2
	switch {
	case m != MapRead && m != MapReadWrite && m != MapOverwrite:
		return 0, invalid("map mode %d: want MapRead, MapReadWrite or MapOverwrite", m)
	case m == MapOverwrite && !device.Version.AtLeast(1, 2):
		return write, nil
	}
	return uintptr(m), nil
}

// Map returns size bytes of a buffer as host memory, which is valid until [Queue.Unmap]. No kernel may use the buffer
// meanwhile.
func (q *Queue) Map(buffer *Buffer, mode MapMode, offset, size int) ([]byte, error) {
	if err := q.checkBuffer(buffer, offset, size); err != nil {
		return nil, err
	}
	flags, err := mode.flags(q.context.device)
	if err != nil {
		return nil, err
	}
	if size == 0 {
		return nil, q.Finish()
	}
	f := q.begin()
	defer f.end()
	earlier := q.transfers.started.Load()
	address, err := f.create(driver.EnqueueMapBuffer, q.handle, buffer.handle, blocking, flags, uintptr(offset),
		uintptr(size), 0, 0, 0)
	if err != nil {
		return nil, err
	}
	q.transfers.unpin(earlier)
	return unsafe.Slice((*byte)(native.Pointer(address)), size), nil
}

// Unmap gives back the very slice that [Queue.Map] returned.
func (q *Queue) Unmap(buffer *Buffer, mapped []byte, done *Event) error {
	if err := q.checkBuffer(buffer, 0, len(mapped)); err != nil {
		return err
	}
	if len(mapped) == 0 {
		return q.Marker(done)
	}
	f := q.begin()
	defer f.end()
	return q.enqueue(f, done, driver.EnqueueUnmapMemObject, buffer.handle, addressOf(mapped))
}

// checkBuffer checks that a range lies in an open buffer of the queue's context.
func (q *Queue) checkBuffer(buffer *Buffer, offset, size int) error {
	if q == nil {
		return ErrClosed
	}
	if err := buffer.checkRange(offset, size); err != nil {
		return err
	}
	return q.checkSameContext(&buffer.object)
}
