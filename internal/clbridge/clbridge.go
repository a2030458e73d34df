// Package clbridge gives the GPU back end some functions of package opencl that are no part of its public API. Package
// opencl imports this one, which therefore knows its types only as type parameters.
package clbridge

// Registered holds the Functions of package opencl, which sets it as it is initialised.
var Registered any

// Functions are for the types of package opencl that have the names of the parameters.
type Functions[Device, Context, Queue, Kernel, Buffer any] struct {
	// NewContext is Device.NewContext with more properties, each a name and then a value.
	NewContext func(d *Device, properties ...uintptr) (*Context, error)
	// NewLowPriorityQueue needs cl_khr_priority_hints.
	NewLowPriorityQueue func(c *Context) (*Queue, error)

	// DescribeBuffer fails unless the buffer is open and belongs to the context.
	DescribeBuffer func(c *Context, b *Buffer) (BufferInfo, error)

	// HasCommandBuffers reports whether the functions below may be used on a device.
	HasCommandBuffers func(d *Device) bool
	// Record appends a launch with the kernel's present arguments. The first one makes the command buffer.
	Record func(q *Queue, b *CommandBuffer, k *Kernel, global, local []int) error
	// Finalise ends the recording.
	Finalise func(q *Queue, b *CommandBuffer) error
	// Replay enqueues the launches. They must have ended before the next call.
	Replay func(q *Queue, b *CommandBuffer) error
	// Release leaves the command buffer empty.
	Release func(q *Queue, b *CommandBuffer) error
}

// BufferInfo says what kernels may do with a buffer, and where its bytes are.
type BufferInfo struct {
	Readable, Writable bool
	// Allocation is the driver's handle of the whole buffer, and Start the offset in it of a sub-buffer. For wrapped or
	// imported host memory, Allocation is 0 and Start is the address.
	Allocation, Start uintptr
}

// A CommandBuffer is a recorded list of launches (cl_khr_command_buffer). The zero value is empty.
type CommandBuffer struct {
	Handle    uintptr
	SyncPoint uint32 // of the last launch
}
