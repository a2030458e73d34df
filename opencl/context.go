package opencl

import (
	"slices"

	"github.com/anylane/anylane/opencl/internal/driver"
)

// Context owns the memory, programs and queues of one device. Objects of different contexts cannot be mixed.
type Context struct {
	device *Device
	handle uintptr
}

// NewContext makes a context. It can take half a second, so share one.
func (d *Device) NewContext() (*Context, error) { return d.newContext() }

func (d *Device) newContext(properties ...uintptr) (*Context, error) {
	if d == nil || d.handle == 0 {
		return nil, ErrClosed
	}
	const contextPlatform = 0x1084 // always given: Adreno fails without it
	f := d.beginGuarded()
	defer f.end()
	list := f.words(slices.Concat([]uintptr{contextPlatform, d.platform.Handle}, properties, []uintptr{0})...)
	handle, err := f.create(driver.CreateContext, list, 1, f.words(d.handle), 0, 0)
	if err != nil {
		return nil, err
	}
	return &Context{d, handle}, nil
}

// Device returns the context's device.
func (c *Context) Device() *Device {
	if c == nil {
		return nil
	}
	return c.device
}

// Close releases the context. Close what it made first.
func (c *Context) Close() error {
	if c.closed() {
		return nil
	}
	return c.device.release(driver.ReleaseContext, &c.handle)
}

func (c *Context) closed() bool { return c == nil || c.handle == 0 }

// object is a driver's handle and the context that made it.
type object struct {
	context *Context
	handle  uintptr
}

// checkSameContext checks that two objects are open and of one context. A driver would crash on a handle from another.
func (o *object) checkSameContext(other *object) error {
	switch {
	case o.handle == 0 || other.handle == 0:
		return ErrClosed
	case o.context != other.context:
		return invalid("objects of different contexts cannot be used together")
	}
	return nil
}

func (o *object) begin() *callFrame { return o.context.device.begin() }

func (o *object) release(function driver.Function) error {
	if o.handle == 0 {
		return nil
	}
	return o.context.device.release(function, &o.handle)
}
