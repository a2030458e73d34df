package clcache

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/anylane/anylane/internal/clgpu/kernels"
	"github.com/anylane/anylane/opencl"
)

// MaxIdlePrograms is how many built programs that no model uses are kept for the next one: those of a few large models.
const MaxIdlePrograms = 128

// A Program is the one kernel of a program. It is built when a state first needs it.
type Program struct {
	kernels.Spec
	// ID names the spec, in any process.
	ID             func() string
	users, lastUse int // under the library's mutex

	mutex        sync.Mutex
	Built        *opencl.Program
	MaxGroupSize int // work-group that it can have
}

// A Library holds the programs of a device.
type Library struct {
	device   *opencl.Device
	dir      Dir
	Identity string // of the device, in the folder
	// compiler is held for each build. Building several at once gained nothing on NVIDIA's driver, and crashes
	// Oclgrind.
	compiler sync.Mutex

	mutex    sync.Mutex
	Programs map[kernels.Spec]*Program
	clock    int
}

// NewLibrary returns an empty library, which keeps the binaries that it builds in dir.
func NewLibrary(device *opencl.Device, dir Dir) *Library {
	return &Library{device: device, dir: dir, Identity: Identity(&device.Info), Programs: map[kernels.Spec]*Program{}}
}

// Acquire returns the program of a spec, built or not, and counts one more user of it.
func (l *Library) Acquire(s kernels.Spec) *Program {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.Programs[s] == nil {
		l.Programs[s] = &Program{Spec: s, ID: sync.OnceValue(func() string { return Digest(fmt.Sprintf("%#v", s)) })}
	}
	l.Programs[s].users++
	return l.Programs[s]
}

// Release undoes one Acquire.
func (l *Library) Release(f *Program) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.clock++
	f.users = f.users - 1
	f.lastUse = l.clock
}

// Trim releases the programs that nothing uses, but for the most recent.
func (l *Library) Trim(keep int) (err error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	var idle []*Program
	for _, f := range l.Programs {
		if f.users == 0 {
			idle = append(idle, f)
		}
	}

	slices.SortFunc(idle, func(a, b *Program) int { return b.lastUse - a.lastUse })
	for _, f := range idle[min(keep, len(idle)):] {
		delete(l.Programs, f.Spec)
		err = errors.Join(err, f.Built.Close())
	}
	return err
}

// Build does nothing for a program that is built. A failure is not remembered, since it may be for want of memory.
func (l *Library) Build(context *opencl.Context, f *Program) error {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.Built != nil {
		return nil
	}

	l.compiler.Lock()
	defer l.compiler.Unlock()
	source := f.Source(&l.device.Info)
	options := kernels.BuildOptions(&l.device.Info, f.Kernel)
	key := Digest(l.Identity, source, options)
	if binary := l.dir.loadProgram(key); binary != nil && f.adopt(context.BuildBinary(binary, options)) == nil {
		return nil
	}

	if err := f.adopt(context.Build(source, options)); err != nil {
		return fmt.Errorf("building the %s kernel: %w", f.Kernel, err)
	}
	l.dir.storeProgram(key, f.Built)
	return nil
}

// adopt makes a program the program's own, once its kernel is known to work. Old Mali drivers compile only here.
func (f *Program) adopt(program *opencl.Program, err error) error {
	if err != nil {
		return err
	}
	kernel, err := program.NewKernel(f.Kernel)
	if err != nil {
		return errors.Join(err, program.Close())
	}
	limits, err := kernel.Limits()
	if err = errors.Join(err, kernel.Close()); err != nil {
		return errors.Join(err, program.Close())
	}
	f.Built = program
	f.MaxGroupSize = limits.MaxWorkGroupSize
	return nil
}
