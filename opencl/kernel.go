package opencl

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"

	"github.com/anylane/anylane/opencl/internal/driver"
)

// Kernel is a function of a program together with its arguments, which it keeps from one launch to the next. Goroutines
// that launch the same function each need their own Kernel.
type Kernel struct {
	object
	name string
}

// NewKernel makes a kernel of the named function.
func (p *Program) NewKernel(name string) (*Kernel, error) {
	if p.closed() {
		return nil, ErrClosed
	}
	if strings.ContainsRune(name, 0) {
		return nil, invalid("the kernel name %q holds a zero byte", name)
	}
	f := p.context.device.beginGuarded()
	defer f.end()
	handle, err := f.create(driver.CreateKernel, p.handle, f.text(name))
	if failure, ok := errors.AsType[*Error](err); ok && failure.Code == statusInvalidKernelName {
		const kernelNames = 0x1168
		names := strings.ReplaceAll(f.string(driver.GetProgramInfo, p.handle, kernelNames), ";", ", ")
		return nil, fmt.Errorf("%w: no kernel %q among [%s]", err, name, names)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: kernel %s", err, name)
	}
	return &Kernel{object{p.context, handle}, name}, nil
}

func (k *Kernel) closed() bool { return k == nil || k.handle == 0 }

// Name returns the name of the kernel's function.
func (k *Kernel) Name() string {
	if k == nil {
		return ""
	}
	return k.name
}

// Local is the argument for a __local pointer: the number of bytes that each work-group gets.
type Local int

// SetArgs sets the kernel's arguments from the first on, as [Kernel.SetArg] does.
func (k *Kernel) SetArgs(values ...any) error {
	for index, value := range values {
		if err := k.SetArg(index, value); err != nil {
			return err
		}
	}
	return nil
}

// SetArg sets one argument, counted from 0, to one of:
//
//   - a *[Buffer], *[Image] or *[SVM], which must stay open while the kernel is launched with it;
//   - nil or a nil *Buffer, for a null pointer;
//   - a [Local];
//   - a number of fixed size, such as an int32 or a float32, but not an int;
//   - a []int32, []uint32, []float32 or []byte that holds a vector or a struct.
//
// A driver checks only an argument's size. It takes a number as wide as a pointer for a handle if the kernel expects
// memory there, and may crash on it.
func (k *Kernel) SetArg(index int, value any) error {
	if k.closed() {
		return ErrClosed
	}
	if index < 0 || index > math.MaxInt32 {
		return invalid("kernel %s has no argument %d", k.name, index)
	}
	f := k.begin()
	defer f.end()
	if err := k.setArg(f, uintptr(index), value); err != nil {
		return fmt.Errorf("%w: argument %d of kernel %s", err, index, k.name)
	}
	return nil
}

func (k *Kernel) setArg(f *callFrame, index uintptr, value any) error {
	var data []byte
	switch value := value.(type) {
	case nil:
		return k.setMemory(f, index, nil)
	case *Buffer:
		if value == nil {
			return k.setMemory(f, index, nil)
		}
		return k.setMemory(f, index, &value.object)
	case *Image:
		if value == nil {
			return ErrClosed
		}
		return k.setMemory(f, index, &value.object)
	case *SVM:
		if value == nil {
			return ErrClosed
		}
		if err := k.checkSameContext(&value.object); err != nil {
			return err
		}
		return f.call(driver.SetKernelArgSVMPointer, k.handle, index, value.handle)
	case Local:
		if value <= 0 {
			return invalid("%d bytes of local memory: the size must be positive", int(value))
		}
		return f.call(driver.SetKernelArg, k.handle, index, uintptr(value), 0)
	case int8:
		data = stage(f, value)
	case uint8:
		data = stage(f, value)
	case int16:
		data = stage(f, value)
	case uint16:
		data = stage(f, value)
	case int32:
		data = stage(f, value)
	case uint32:
		data = stage(f, value)
	case int64:
		data = stage(f, value)
	case uint64:
		data = stage(f, value)
	case float32:
		data = stage(f, value)
	case float64:
		data = stage(f, value)
	case []int32:
		data = Bytes(value)
	case []uint32:
		data = Bytes(value)
	case []float32:
		data = Bytes(value)
	case []byte:
		data = value
	}
	if len(data) == 0 {
		return invalid("cannot pass this %v: want memory, a number of fixed size such as int32, or a vector's elements",
			reflect.TypeOf(value))
	}
	return f.call(driver.SetKernelArg, k.handle, index, uintptr(len(data)), f.copyOf(data))
}

// stage stores a number in the frame, and returns its bytes.
func stage[T Number](f *callFrame, value T) []byte {
	stored := View[T](Bytes(f.value[:1]))[:1]
	stored[0] = value
	return Bytes(stored)
}

func (k *Kernel) setMemory(f *callFrame, index uintptr, memory *object) error {
	var handle uintptr
	if memory != nil {
		if err := k.checkSameContext(memory); err != nil {
			return err
		}
		handle = memory.handle
	}
	return f.call(driver.SetKernelArg, k.handle, index, wordBytes, f.words(handle))
}

// KernelLimits is what the compiler found out about a kernel.
type KernelLimits struct {
	// MaxWorkGroupSize may be less than the device's, for a kernel that needs many registers.
	MaxWorkGroupSize int
	// PreferredMultiple is what the work-group size should be a multiple of, for speed.
	PreferredMultiple int
	// LocalMemory is in bytes for each work-group, and PrivateMemory in bytes for each work-item.
	LocalMemory, PrivateMemory int64
}

// Limits returns the kernel's limits on its device.
func (k *Kernel) Limits() (KernelLimits, error) {
	if k.closed() {
		return KernelLimits{}, ErrClosed
	}
	f := k.context.device.beginGuarded()
	defer f.end()
	size, err := kernelProperty[uintptr](f, k, 0x11B0) // WORK_GROUP_SIZE
	if err != nil {
		return KernelLimits{}, err
	}
	// The others are advice, and stay zero if the driver has none.
	local, _ := kernelProperty[uint64](f, k, 0x11B2)     // LOCAL_MEM_SIZE
	multiple, _ := kernelProperty[uintptr](f, k, 0x11B3) // PREFERRED_WORK_GROUP_SIZE_MULTIPLE
	private, _ := kernelProperty[uint64](f, k, 0x11B4)   // PRIVATE_MEM_SIZE
	return KernelLimits{int(size), max(int(multiple), 1), int64(local), int64(private)}, nil
}

func kernelProperty[T uint64 | uintptr](f *callFrame, k *Kernel, name uintptr) (T, error) {
	return scalar[T](f, driver.GetKernelWorkGroupInfo, k.handle, k.context.device.handle, name)
}

// Close releases the kernel. Launches that are already queued still run.
func (k *Kernel) Close() error {
	if k.closed() {
		return nil
	}
	return k.release(driver.ReleaseKernel)
}

// Launch queues a kernel with its present arguments, over a global size of one to three dimensions. If any of them is 0
// nothing runs.
//
// The local size has as many dimensions, or is nil to let the driver choose. It must divide the global size even on a
// device that would allow otherwise: round the global size up, and test the index in the kernel.
func (q *Queue) Launch(kernel *Kernel, global, local []int, done *Event) error {
	if q == nil || kernel == nil {
		return ErrClosed
	}
	if err := q.checkSameContext(&kernel.object); err != nil {
		return err
	}
	err := q.context.device.checkSizes(global, local)
	if err == nil && slices.Contains(global, 0) {
		return q.Marker(done)
	}
	if err == nil {
		f := q.begin()
		err = q.enqueue(f, done, driver.EnqueueNDRangeKernel, kernel.handle, uintptr(len(global)), 0, f.sizes(global),
			f.sizes(local))
		f.end()
	}
	if err != nil { // the clones keep the caller's slices off the heap
		return fmt.Errorf("%w: kernel %s, global size %v, local size %v", err, kernel.name, slices.Clone(global),
			slices.Clone(local))
	}
	return nil
}

func (i *Info) checkSizes(global, local []int) error {
	switch {
	case len(global) < 1 || len(global) > 3 || slices.Min(global) < 0:
		return invalid("a global size has one to three dimensions, none negative")
	case len(local) == 0:
		return nil
	case len(local) != len(global):
		return invalid("the local and the global size differ in dimensions")
	}
	if err := i.checkLocalSize(local); err != nil {
		return err
	}
	for d, size := range local {
		if global[d]%size != 0 {
			return invalid("the local size does not divide the global size; round the global size up")
		}
	}
	return nil
}

func (i *Info) checkLocalSize(local []int) error {
	if len(local) < 1 || len(local) > 3 || slices.Min(local) < 1 {
		return invalid("a local size has one to three dimensions, all positive")
	}
	remaining := cmp.Or(i.MaxWorkGroupSize, math.MaxInt) // divided, since a product could overflow
	for d, size := range local {
		remaining /= size
		if remaining == 0 || size > cmp.Or(i.MaxWorkItemSizes[d], math.MaxInt) {
			return invalid("%s limits a work-group to %d items and to %v",
				i.Name, i.MaxWorkGroupSize, i.MaxWorkItemSizes)
		}
	}
	return nil
}
