package opencl

import (
	"runtime"
	"strings"
	"sync"
	"unsafe"

	"github.com/anylane/anylane/opencl/internal/driver"
	"github.com/anylane/anylane/opencl/internal/native"
)

// callFrame is reusable storage for the calls that one method makes into a driver. It lives on the heap, because a
// goroutine's stack may move while C holds an address in it.
type callFrame struct {
	// value carries a small argument in or a small result out. It comes first to be aligned on 32-bit systems.
	value [16]uint64
	large []byte // carries an argument that value has no room for
	// scratch holds arrays and structs of pointer-sized words.
	scratch [16]uintptr
	used    int // the words of scratch that are taken
	// arguments has room for the longest calls: clCommandNDRangeKernelKHR, and clEnqueueMapBuffer on 32-bit Arm.
	arguments [12]uintptr
	event     uintptr // receives a command's event
	status    int32   // receives errcode_ret
	pinner    runtime.Pinner
	guarded   bool // the signal handlers were saved, and end restores them
	device    *Device
}

const wordBytes = unsafe.Sizeof(uintptr(0))

var callFrames = sync.Pool{New: func() any { return new(callFrame) }}

// begin returns a frame for calls to the device's driver. The caller must end it.
func (d *Device) begin() *callFrame {
	f := callFrames.Get().(*callFrame)
	f.device = d
	return f
}

// beginGuarded is for calls that may start a compiler or a runtime, which is when drivers replace signal handlers.
func (d *Device) beginGuarded() *callFrame {
	native.SaveSignals()
	f := d.begin()
	f.guarded = true
	return f
}

func (f *callFrame) end() {
	if f.guarded {
		native.RestoreSignals()
	}
	f.pinner.Unpin()
	f.used = 0
	f.event = 0
	f.guarded = false
	f.device = nil
	callFrames.Put(f)
}

// words stores an array until the frame ends and returns its address.
func (f *callFrame) words(values ...uintptr) uintptr {
	address := uintptr(unsafe.Pointer(&f.scratch[f.used]))
	f.used += copy(f.scratch[f.used:], values)
	return address
}

// sizes is words for Go's integers. It returns a null pointer for none.
func (f *callFrame) sizes(values []int) uintptr {
	if len(values) == 0 {
		return 0
	}
	address := f.words()
	for _, value := range values {
		f.words(uintptr(value))
	}
	return address
}

// pin keeps Go memory in place until the frame ends and returns its address, or a null pointer for none.
func (f *callFrame) pin(data []byte) uintptr {
	if len(data) == 0 {
		return 0
	}
	f.pinner.Pin(&data[0])
	return addressOf(data)
}

// copyOf is pin for data that the driver only reads, and leaves the caller's data free to stay on the stack.
func (f *callFrame) copyOf(data []byte) uintptr {
	inline := Bytes(f.value[:])
	if len(data) > len(inline) {
		f.large = append(f.large[:0], data...)
		return f.pin(f.large)
	}
	copy(inline, data)
	return addressOf(inline)
}

// text returns the address of a C string, which lasts until the frame ends.
func (f *callFrame) text(value string) uintptr { return f.pin(append([]byte(value), 0)) }

func addressOf[T any](data []T) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(data))) }

// raw calls a function and returns its result uninterpreted.
func (f *callFrame) raw(function driver.Function, arguments ...uintptr) (uintptr, error) {
	address := f.device.platform.Addresses[function]
	if address == 0 {
		return 0, f.device.lacks(function.String())
	}
	return native.Call(address, function.Words(f.arguments[:0], runtime.GOARCH, arguments)), nil
}

// call is for a function that returns a status.
func (f *callFrame) call(function driver.Function, arguments ...uintptr) error {
	status, err := f.raw(function, arguments...)
	if int32(status) != 0 {
		return &Error{function.String(), int(int32(status))}
	}
	return err
}

// create is for a function that returns an object and stores its status through a last parameter, which create adds.
func (f *callFrame) create(function driver.Function, arguments ...uintptr) (uintptr, error) {
	var all [len(f.arguments)]uintptr
	f.status = 0
	object, err := f.raw(function, append(append(all[:0], arguments...), uintptr(unsafe.Pointer(&f.status)))...)
	switch {
	case err != nil:
		return 0, err
	case f.status != 0:
		return 0, &Error{function.String(), int(f.status)}
	case object == 0:
		return 0, &Error{function.String(), statusOutOfHostMemory}
	}
	return object, nil
}

// scalar asks one of the clGet...Info functions for a number. The subject is the arguments up to the size.
func scalar[T int32 | uint32 | uint64 | uintptr](
	f *callFrame, function driver.Function, subject ...uintptr,
) (T, error) {
	var all [len(f.arguments)]uintptr
	f.value[0] = 0
	result := (*T)(unsafe.Pointer(&f.value))
	err := f.call(function, append(append(all[:0], subject...), unsafe.Sizeof(*result), addressOf(f.value[:]), 0)...)
	return *result, err
}

// array is scalar for an answer of unknown length. It returns nothing if the query fails.
func (f *callFrame) array(function driver.Function, subject ...uintptr) []byte {
	const longest = 64 << 20 // bytes; room for any build log
	f.value[0] = 0
	size := (*uintptr)(unsafe.Pointer(&f.value))
	if f.call(function, append(subject, 0, 0, addressOf(f.value[:]))...) != nil || *size == 0 || *size > longest {
		return nil
	}
	data := Bytes(make([]uint64, (*size+7)/8))[:*size]
	if f.call(function, append(subject, *size, f.pin(data), 0)...) != nil {
		return nil
	}
	return data
}

func (f *callFrame) string(function driver.Function, subject ...uintptr) string {
	text, _, _ := strings.Cut(string(f.array(function, subject...)), "\x00")
	return strings.TrimSpace(text)
}

// release gives up a handle once.
func (d *Device) release(function driver.Function, handle *uintptr) error {
	object := *handle
	if object == 0 {
		return nil
	}
	*handle = 0
	f := d.begin()
	defer f.end()
	return f.call(function, object)
}
