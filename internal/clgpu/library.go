package clgpu

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/anylane/anylane/opencl"
)

// idleFunctions is how many built functions that no model uses are kept for the next one: those of a few large models.
const idleFunctions = 128

// A function is the one kernel of a program. It is built when a state first needs it.
type function struct {
	spec
	users, lastUse int // under the library's mutex

	mutex   sync.Mutex
	program *opencl.Program
	largest int // work-group that it can have
}

// A library holds the functions of a device.
type library struct {
	device   *opencl.Device
	folder   folder
	identity string // of the device, in the folder
	// compiler is held for each build. Building several at once gained nothing on NVIDIA's driver, and crashes
	// Oclgrind.
	compiler sync.Mutex

	mutex     sync.Mutex
	functions map[spec]*function
	clock     int
}

func (l *library) borrow(s spec) *function {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.functions == nil {
		l.functions = map[spec]*function{}
	}
	if l.functions[s] == nil {
		l.functions[s] = &function{spec: s}
	}
	l.functions[s].users++
	return l.functions[s]
}

func (l *library) giveBack(f *function) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.clock++
	f.users, f.lastUse = f.users-1, l.clock
}

// trim releases the functions that nothing uses, but for the most recent.
func (l *library) trim(keep int) (err error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	var idle []*function
	for _, f := range l.functions {
		if f.users == 0 {
			idle = append(idle, f)
		}
	}
	slices.SortFunc(idle, func(a, b *function) int { return b.lastUse - a.lastUse })
	for _, f := range idle[min(keep, len(idle)):] {
		delete(l.functions, f.spec)
		err = errors.Join(err, f.program.Close())
	}
	return err
}

// build does nothing for a function that is built. A failure is not remembered, since it may be for want of memory.
func (l *library) build(context *opencl.Context, f *function) error {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.program != nil {
		return nil
	}
	l.compiler.Lock()
	defer l.compiler.Unlock()
	source, options := f.source(&l.device.Info), buildOptions(&l.device.Info, f.kernel)
	key := digest(l.identity, source, options)
	if binary := l.folder.loadProgram(key); binary != nil && f.adopt(context.BuildBinary(binary, options)) == nil {
		return nil
	}
	if err := f.adopt(context.Build(source, options)); err != nil {
		return fmt.Errorf("building the %s kernel: %w", f.kernel, err)
	}
	l.folder.storeProgram(key, f.program)
	return nil
}

// adopt makes a program the function's own, once its kernel is known to work. Old Mali drivers compile only here.
func (f *function) adopt(program *opencl.Program, err error) error {
	if err != nil {
		return err
	}
	kernel, err := program.NewKernel(f.kernel)
	if err != nil {
		return errors.Join(err, program.Close())
	}
	limits, err := kernel.Limits()
	if err = errors.Join(err, kernel.Close()); err != nil {
		return errors.Join(err, program.Close())
	}
	f.program, f.largest = program, limits.MaxWorkGroupSize
	return nil
}

func buildOptions(device *opencl.Info, kernel string) string {
	options := "-cl-std=CL1.2 -w"
	// Compilers declare Khronos's dot product only in the newer language.
	if slices.Contains(includes[kernel], "dot") && hasKhronosDot(device) {
		options = "-cl-std=CL3.0 -w"
	}
	// These always offer exact division, without which a whole quotient can come out just short and be floored.
	if device.Family == opencl.NVIDIA || device.Family == opencl.AMD {
		options += " -cl-fp32-correctly-rounded-divide-sqrt"
	}
	return options
}
