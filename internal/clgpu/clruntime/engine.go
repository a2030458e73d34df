package clruntime

import (
	"errors"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/clgpu/clcache"
	"github.com/anylane/anylane/internal/clgpu/gemm"
	"github.com/anylane/anylane/internal/clgpu/kernels"
	"github.com/anylane/anylane/opencl"
)

const (
	// bufferAlignment starts each value on a cache line of every GPU.
	bufferAlignment = 128
)

// An Engine holds one model's weights and programs on a device. It is all of backend.Engine but the operators.
type Engine struct {
	*Device
	Context   *opencl.Context
	queue     *opencl.Queue // for reading resident memory
	Precision backend.Precision
	threads   int
	// copies holds the programs for copies that other shapes may bring, once some node's shapes are not fixed.
	copies atomic.Pointer[[]*clcache.Program]
	// Family is the driver's, without what needs PTX if that does not build.
	Family gemm.Family
	ptx    int // as in spec

	mutex    sync.Mutex
	owned    []io.Closer
	programs map[kernels.Spec]*clcache.Program

	sharedConstants sync.Map // of operands

	loading sync.Mutex
	loader  *State // packs weights; made on first need
}

// OpenEngine returns an engine for one model.
func (d *Device) OpenEngine(s backend.Settings) (*Engine, error) {
	if err := d.Check(s); err != nil {
		return nil, err
	}
	context, err := d.AcquireContext()
	if err != nil {
		return nil, err
	}

	e := &Engine{
		Device: d, Context: context, Family: d.Family, Precision: s.Precision, threads: s.Threads,
		programs: map[kernels.Spec]*clcache.Program{},
	}
	if e.queue, err = e.newQueue(); err != nil {
		return nil, errors.Join(err, e.Close())
	}
	e.tryPTX()
	return e, nil
}

// Limits implements backend.Engine.
func (e *Engine) Limits() backend.Limits {
	return backend.Limits{Alignment: bufferAlignment, MaxAllocation: e.maxArenaBytes()}
}

// Program returns what a spec describes, and keeps it in the library until the engine closes.
func (e *Engine) Program(s kernels.Spec) *clcache.Program {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	s.Ptx = e.ptx
	f := e.programs[s]
	if f == nil {
		f = e.Library.Acquire(s)
		e.programs[s] = f
	}
	return f
}

// CloseWithEngine closes a resource with the engine, before those that it was given earlier.
func (e *Engine) CloseWithEngine(resource io.Closer) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	e.owned = append(e.owned, resource)
}

// WorkspaceBytes implements backend.Engine. Kernels take their temporaries from the arenas.
func (*Engine) WorkspaceBytes(*backend.Program) float64 { return 0 }

// Close implements backend.Engine.
func (e *Engine) Close() error {
	err := e.queue.Close()
	for _, resource := range slices.Backward(e.owned) {
		err = errors.Join(err, resource.Close())
	}
	for _, f := range e.programs {
		e.Library.Release(f)
	}
	e.owned, e.programs = nil, nil
	return errors.Join(err, e.Library.Trim(clcache.MaxIdlePrograms), e.ReleaseContext())
}

// PrebuildCopies has every state build some programs, whether or not its plan launches them.
func (e *Engine) PrebuildCopies(programs []*clcache.Program) { e.copies.Store(&programs) }
