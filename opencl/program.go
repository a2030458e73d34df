package opencl

import (
	"math"
	"strings"

	"github.com/anylane/anylane/opencl/internal/driver"
)

// Program is built code, from which kernels are made.
type Program struct{ object }

// Build compiles OpenCL C with options such as "-DN=4 -cl-mad-enable". If that fails the error is a [BuildError], which
// holds the compiler's log.
func (c *Context) Build(source, options string) (*Program, error) {
	if source == "" {
		return nil, invalid("the program's source is empty")
	}
	return c.build(options, func(f *callFrame) (uintptr, error) {
		return f.create(driver.CreateProgramWithSource, c.handle, 1, f.words(f.text(source)),
			f.words(uintptr(len(source))))
	})
}

// BuildBinary makes a program from what [Program.Binary] returned for the same device and driver. Drivers check a
// binary poorly and some crash on a damaged one, so verify a checksum first.
func (c *Context) BuildBinary(binary []byte, options string) (*Program, error) {
	if len(binary) == 0 {
		return nil, invalid("the program's binary is empty")
	}
	return c.build(options, func(f *callFrame) (uintptr, error) {
		return f.create(driver.CreateProgramWithBinary, c.handle, 1, f.words(c.device.handle),
			f.words(uintptr(len(binary))), f.words(f.pin(binary)), 0)
	})
}

func (c *Context) build(options string, create func(*callFrame) (uintptr, error)) (*Program, error) {
	if c.closed() {
		return nil, ErrClosed
	}
	if strings.ContainsRune(options, 0) {
		return nil, invalid("the build options %q hold a zero byte", options)
	}
	f := c.device.beginGuarded()
	defer f.end()
	handle, err := create(f)
	if err != nil {
		return nil, err
	}
	p := &Program{object{c, handle}}
	if err := f.call(driver.BuildProgram, handle, 1, f.words(c.device.handle), f.text(options), 0, 0); err != nil {
		defer p.Close()
		return nil, &BuildError{c.device.Name, p.Log(), err}
	}
	return p, nil
}

func (p *Program) closed() bool { return p == nil || p.handle == 0 }

// Log returns the compiler's output, which may hold warnings.
func (p *Program) Log() string {
	if p.closed() {
		return ""
	}
	const buildLog = 0x1183
	f := p.begin()
	defer f.end()
	return f.string(driver.GetProgramBuildInfo, p.handle, p.context.device.handle, buildLog)
}

// Binary returns the program in the driver's own format, for [Context.BuildBinary]. Make its kernels first: old Mali
// drivers compile only then.
func (p *Program) Binary() ([]byte, error) {
	if p.closed() {
		return nil, ErrClosed
	}
	const binarySizes, binaries = 0x1165, 0x1166
	f := p.context.device.beginGuarded()
	defer f.end()
	size, err := scalar[uintptr](f, driver.GetProgramInfo, p.handle, binarySizes)
	if err != nil {
		return nil, err
	}
	if size == 0 || size > math.MaxInt32 {
		return nil, p.context.device.lacks("program binaries")
	}
	binary := make([]byte, size)
	if err := f.call(driver.GetProgramInfo, p.handle, binaries, wordBytes, f.words(f.pin(binary)), 0); err != nil {
		return nil, err
	}
	return binary, nil
}

// Close releases the program. Its kernels stay usable.
func (p *Program) Close() error {
	if p.closed() {
		return nil
	}
	return p.release(driver.ReleaseProgram)
}
