package opencl

import (
	"errors"
	"fmt"

	"github.com/anylane/anylane/internal/clbridge"
	"github.com/anylane/anylane/opencl/internal/driver"
)

// MemoryFlags say how kernels use a buffer or an image. Give one of the first three, and HostVisible if wanted.
type MemoryFlags uint32

// The memory flags.
const (
	ReadWrite MemoryFlags = 1 << 0
	WriteOnly MemoryFlags = 1 << 1
	ReadOnly  MemoryFlags = 1 << 2
	// HostVisible asks for memory that the host can map cheaply: shared with the device where memory is unified, and
	// page-locked for fast transfers where it is not.
	HostVisible MemoryFlags = 1 << 4

	useHostMemory  MemoryFlags = 1 << 3
	copyHostMemory MemoryFlags = 1 << 5
)

func (flags MemoryFlags) check() error {
	if access := flags &^ HostVisible; access != ReadWrite && access != WriteOnly && access != ReadOnly {
		return invalid("memory flags %#x: want one of ReadWrite, WriteOnly and ReadOnly, and maybe HostVisible", flags)
	}
	return nil
}

// Buffer is a run of bytes that kernels can use.
type Buffer struct {
	object
	size  int
	flags MemoryFlags
	// allocation is the handle of the whole buffer, which a sub-buffer keeps alive even once its parent is closed.
	allocation uintptr
	// parent is the buffer that a sub-buffer is part of.
	parent *Buffer
	// start is a sub-buffer's offset in the whole.
	start int
	// host is the address of the Go memory that the buffer wraps, or 0.
	host   uintptr
	pinned *pinnedMemory
}

// NewBuffer makes a buffer of size bytes whose content is undefined. A driver may put off the allocation, and report
// [ErrOutOfMemory] only when the buffer is first used.
func (c *Context) NewBuffer(flags MemoryFlags, size int) (*Buffer, error) {
	return c.createBuffer(new(Buffer), flags, size, nil, 0)
}

// NewBufferFrom makes a buffer that starts as a copy of data.
func (c *Context) NewBufferFrom(flags MemoryFlags, data []byte) (*Buffer, error) {
	return c.createBuffer(new(Buffer), flags, len(data), data, copyHostMemory)
}

// WrapMemory makes a buffer whose storage is the given memory, which stays pinned until the buffer is closed. A driver
// may keep a copy, so touch the memory only between [Queue.Map] and [Queue.Unmap], and finish the commands that use the
// buffer before closing it. Memory that starts on a page is the likeliest to be used in place.
func (c *Context) WrapMemory(flags MemoryFlags, memory []byte) (*Buffer, error) {
	// This must stay small enough to inline. A caller that keeps the Buffer by value, as the GPU back end does in every
	// run, then allocates nothing.
	return c.createBuffer(new(Buffer), flags, len(memory), memory, useHostMemory)
}

// ImportMemory is like [Context.WrapMemory], but never copies: it maps the memory into the GPU with the extension
// cl_arm_import_memory. It needs [Info.ImportMemory]. Drivers want the memory to start on a cache line, or on a page.
func (c *Context) ImportMemory(flags MemoryFlags, memory []byte) (*Buffer, error) {
	if err := c.checkAllocation(flags, len(memory)); err != nil {
		return nil, err
	}
	if !c.device.ImportMemory {
		return nil, c.device.lacks("importing host memory (cl_arm_import_memory_host)")
	}
	const importType, hostMemory = 0x40B2, 0x40B3
	f := c.device.begin()
	defer f.end()
	handle, err := f.create(driver.ImportMemoryARM, c.handle, uintptr(flags), f.words(importType, hostMemory, 0),
		f.pin(memory), uintptr(len(memory)))
	if err != nil {
		return nil, err
	}
	return &Buffer{
		object: object{c, handle}, size: len(memory), flags: flags, allocation: handle, host: addressOf(memory),
		pinned: pinMemory(memory),
	}, nil
}

func (c *Context) checkAllocation(flags MemoryFlags, size int) error {
	switch {
	case c.closed():
		return ErrClosed
	case size <= 0:
		return invalid("cannot allocate %d bytes: the size must be positive", size)
	case c.device.MaxAllocation > 0 && int64(size) > c.device.MaxAllocation:
		return fmt.Errorf("%w: %d bytes exceed the %d that %s allows in one allocation",
			ErrOutOfMemory, size, c.device.MaxAllocation, c.device.Name)
	}
	return flags.check()
}

// createBuffer fills in buffer and returns it. The flag dataUse says what the driver does with data, if there is any.
func (c *Context) createBuffer(
	buffer *Buffer, flags MemoryFlags, size int, data []byte, dataUse MemoryFlags,
) (*Buffer, error) {
	if err := c.checkAllocation(flags, size); err != nil {
		return nil, err
	}

	f := c.device.begin()
	defer f.end()
	handle, err := f.create(driver.CreateBuffer, c.handle, uintptr(flags|dataUse), uintptr(size), f.pin(data))
	if err != nil {
		return nil, err
	}

	*buffer = Buffer{object: object{c, handle}, size: size, flags: flags, allocation: handle}
	if dataUse == useHostMemory {
		buffer.host, buffer.pinned = addressOf(data), pinMemory(data)
	}
	return buffer, nil
}

// Size returns the buffer's length in bytes.
func (b *Buffer) Size() int {
	if b == nil {
		return 0
	}
	return b.size
}

// Sub makes a buffer that is size bytes of b, from an offset that is a multiple of [Info.BufferAlignment]. It must be
// closed too, and can itself be divided while the first buffer is open.
func (b *Buffer) Sub(offset, size int) (*Buffer, error) {
	if err := b.checkRange(offset, size); err != nil {
		return nil, err
	}
	if alignment := b.context.device.BufferAlignment; alignment > 0 && offset%alignment != 0 {
		return nil, invalid("a sub-buffer starts at %d, which is not a multiple of %d bytes", offset, alignment)
	}
	if b.parent != nil { // OpenCL has no sub-buffers of sub-buffers
		return b.parent.Sub(b.start+offset, size)
	}
	const region = 0x1220
	f := b.begin()
	defer f.end()
	handle, err := f.create(driver.CreateSubBuffer, b.handle, 0, region, f.words(uintptr(offset), uintptr(size)))
	if err != nil {
		return nil, err
	}
	return &Buffer{
		object: object{b.context, handle}, size: size, flags: b.flags, allocation: b.allocation, parent: b,
		start: offset, host: b.host, pinned: b.pinned.retain(),
	}, nil
}

// checkRange checks that the buffer is open, and that a range lies inside it.
func (b *Buffer) checkRange(offset, size int) error {
	switch {
	case b == nil || b.handle == 0:
		return ErrClosed
	case offset < 0 || size < 0 || offset > b.size || size > b.size-offset:
		return invalid("%d bytes at offset %d do not fit in a buffer of %d", size, offset, b.size)
	}
	return nil
}

func (c *Context) describeBuffer(b *Buffer) (clbridge.BufferInfo, error) {
	switch {
	case c.closed():
		return clbridge.BufferInfo{}, fmt.Errorf("the context is closed: %w", ErrClosed)
	case b == nil || b.handle == 0:
		return clbridge.BufferInfo{}, fmt.Errorf("the buffer is closed: %w", ErrClosed)
	case b.context != c:
		return clbridge.BufferInfo{}, errors.New("the buffer belongs to another context than the model's")
	}

	info := clbridge.BufferInfo{
		Readable: b.flags&WriteOnly == 0, Writable: b.flags&ReadOnly == 0, Start: b.host + uintptr(b.start),
	}
	if b.host == 0 {
		info.Allocation = b.allocation
	}
	return info, nil
}

// Close releases the buffer. The driver frees it once the commands that use it have ended.
func (b *Buffer) Close() error {
	if b == nil || b.handle == 0 {
		return nil
	}
	defer b.pinned.release()
	return b.release(driver.ReleaseMemObject)
}
