package opencl

import (
	"unsafe"

	"github.com/anylane/anylane/opencl/internal/driver"
	"github.com/anylane/anylane/opencl/internal/native"
)

// SVM is coarse-grained shared virtual memory: it has one address on host and device, so that pointers into it mean the
// same to both. The host may touch it only between [Queue.MapSVM] and [Queue.UnmapSVM].
type SVM struct {
	object // the handle is the address
	size   int
}

// NewSVM allocates size bytes of shared virtual memory. Without [Info.SVM] the error is an [UnsupportedError].
func (c *Context) NewSVM(flags MemoryFlags, size int) (*SVM, error) {
	if err := c.checkAllocation(flags, size); err != nil {
		return nil, err
	}
	if !c.device.SVM {
		return nil, c.device.lacks("shared virtual memory")
	}
	f := c.device.begin()
	defer f.end()
	address, err := f.raw(driver.SVMAlloc, c.handle, uintptr(flags&^HostVisible), uintptr(size), 0)
	if err != nil {
		return nil, err
	}
	if address == 0 {
		return nil, &Error{driver.SVMAlloc.String(), statusAllocationFailure}
	}
	return &SVM{object{c, address}, size}, nil
}

// Close frees the memory at once, so finish the commands that use it first. Its context must still be open.
func (s *SVM) Close() error {
	if s == nil || s.handle == 0 {
		return nil
	}
	if s.context.closed() {
		return ErrClosed
	}
	f := s.begin()
	defer f.end()
	_, err := f.raw(driver.SVMFree, s.context.handle, s.handle)
	s.handle = 0
	return err
}

// MapSVM returns the whole of the memory for the host to use until [Queue.UnmapSVM].
func (q *Queue) MapSVM(memory *SVM, mode MapMode) ([]byte, error) {
	if err := q.checkSVM(memory); err != nil {
		return nil, err
	}
	flags, err := mode.flags(q.context.device)
	if err != nil {
		return nil, err
	}
	f := q.begin()
	defer f.end()
	if err := q.await(f, driver.EnqueueSVMMap, blocking, flags, memory.handle, uintptr(memory.size)); err != nil {
		return nil, err
	}
	return unsafe.Slice((*byte)(native.Pointer(memory.handle)), memory.size), nil
}

// UnmapSVM hands the memory back to the device.
func (q *Queue) UnmapSVM(memory *SVM, done *Event) error {
	if err := q.checkSVM(memory); err != nil {
		return err
	}
	f := q.begin()
	defer f.end()
	return q.enqueue(f, done, driver.EnqueueSVMUnmap, memory.handle)
}

func (q *Queue) checkSVM(memory *SVM) error {
	if q == nil || memory == nil {
		return ErrClosed
	}
	return q.checkSameContext(&memory.object)
}
