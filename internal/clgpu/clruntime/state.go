package clruntime

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/clgpu/clcache"
	"github.com/anylane/anylane/internal/clgpu/gemm"
	"github.com/anylane/anylane/opencl"
)

// A State implements backend.State.
type State struct {
	*Engine
	queue     *opencl.Queue
	profiling *opencl.Queue // made on first need, as is uploading
	uploading *opencl.Queue

	arenas        []growableBuffer
	images        map[arenaView]*opencl.Image
	constants     growableBuffer
	ports         []port
	copier        copier
	fault         *opencl.Buffer
	faulted       [4]int32       // as gather.cl describes
	splitCounters *opencl.Buffer // as tile_epilogue.cl describes; they are 0 between launches

	program *backend.Program // nil after a failure
	stale   bool             // some allocation has changed since the arguments were set
	checked bool             // some step may record a fault
	steps   []*kernel
	pack    []int32 // scratch for bind
	uploads []int   // the input ports, in the order in which steps need them
	kernels map[*clcache.Program]*kernelPool
	replayer
	combinations []combination
	smallSteps   *clcache.Program // made on first need

	events   []opencl.Event // for each step of a profile
	markers  [2]opencl.Event
	uploaded opencl.Event
	pause    func(nextStep int) error // during Inspect
}

// NewState implements backend.Engine.
func (e *Engine) NewState() (backend.State, error) {
	if err := e.freeLoaderArenas(); err != nil {
		return nil, err
	}
	s, err := e.NewRunState()
	if err != nil {
		return nil, err
	}
	return s, nil
}

// freeLoaderArenas frees the temporaries in which weights were packed, which no run needs.
func (e *Engine) freeLoaderArenas() (err error) {
	e.loading.Lock()
	defer e.loading.Unlock()
	if e.loader == nil {
		return nil
	}
	for _, arena := range e.loader.arenas {
		err = errors.Join(err, arena.Close())
	}
	e.loader.arenas, e.loader.program = nil, nil
	return err
}

// NewRunState returns a state with a queue of its own, and no plan yet.
func (e *Engine) NewRunState() (_ *State, err error) {
	s := &State{Engine: e, images: map[arenaView]*opencl.Image{}, kernels: map[*clcache.Program]*kernelPool{}}
	s.copier.init(e.threads)
	s.canReplay = gainsFromReplay(e.CL)
	if s.queue, err = e.newQueue(); err == nil {
		s.fault, err = e.NewBuffer(len(opencl.Bytes(s.faulted[:])), nil)
	}
	if err == nil && e.Family.FusedSplitK {
		s.splitCounters, err = e.Context.NewBufferFrom(opencl.ReadWrite, make([]byte, 4*gemm.MaxFusedSplitTiles))
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Reserve implements backend.State. All that a state keeps is the driver's memory.
func (*State) Reserve(context.Context, *backend.Program) error { return nil }

// Run implements backend.State.
func (s *State) Run(ctx context.Context, p *backend.Program, ports []backend.Port, times []time.Duration) error {
	err := s.attempt(ctx, p, ports, times)
	if _, fromDriver := errors.AsType[*opencl.Error](err); fromDriver && s.recorded {
		// Part of a replay may have run, and overwritten what it read, so the plain launches start from the inputs.
		s.canReplay, s.program = false, nil
		return s.attempt(ctx, p, ports, times)
	}
	return err
}

// attempt is one run, after which no command is left and the state holds none of the caller's host memory.
func (s *State) attempt(
	ctx context.Context, p *backend.Program, ports []backend.Port, times []time.Duration,
) (err error) {
	queue := s.queue
	if times != nil {
		if queue, err = s.profilingQueue(len(p.Steps)); err != nil {
			return err
		}
	}

	if err = s.run(ctx, queue, p, ports, times); err != nil {
		// Nothing may go on using the caller's memory, and the next run starts afresh.
		s.program = nil
		if s.uploading != nil {
			_ = s.uploading.Finish()
		}
		_ = queue.Finish()
	}

	failure := errors.Join(s.releaseHostMemory(), s.closeMarkers())
	if err == nil {
		return failure
	}
	return err
}

func (s *State) profilingQueue(steps int) (_ *opencl.Queue, err error) {
	s.events = extended(s.events, steps)
	if s.profiling == nil {
		s.profiling, err = s.Context.NewProfilingQueue()
	}
	return s.profiling, err
}

// extended returns a list of at least n elements.
func extended[T any](list []T, n int) []T {
	if len(list) >= n {
		return list
	}
	return append(list, make([]T, n-len(list))...)
}

func (s *State) run(
	ctx context.Context, queue *opencl.Queue, p *backend.Program, ports []backend.Port, times []time.Duration,
) error {
	repeated := p == s.program
	if err := s.prepare(ctx, queue, p, ports); err != nil {
		return err
	}
	if repeated && times == nil && s.pause == nil && !s.recorded {
		s.record()
	}
	if err := s.enqueue(ctx, queue, ports, times != nil); err != nil {
		return err
	}

	if s.checked {
		if err := queue.StartRead(s.fault, 0, opencl.Bytes(s.faulted[:]), nil); err != nil {
			return err
		}
	}

	if err := s.download(queue, ports); err != nil {
		return err
	}
	if step := s.faulted[0]; s.checked && step != 0 {
		failed := p.Steps[step-1]
		return fmt.Errorf("%s: %w", failed.Node, failed.Work.(*Launch).explain(s.faulted))
	}

	for i := range times {
		at, err := s.events[i].Times()
		if err = errors.Join(err, s.events[i].Close()); err != nil {
			return err
		}
		times[i] = at.Ended - at.Started
	}
	return nil
}

// prepare brings the allocations and the kernels' arguments up to date.
func (s *State) prepare(ctx context.Context, queue *opencl.Queue, p *backend.Program, ports []backend.Port) error {
	if p != s.program {
		if err := s.load(ctx, queue, p); err != nil {
			return err
		}
	}

	if err := s.bindPorts(ports); err != nil || !s.stale {
		return err
	}
	for i, k := range s.steps {
		if err := s.bind(k, p.Steps[i].Work.(*Launch), i); err != nil {
			return fmt.Errorf("%s: %w", p.Steps[i].Node, err)
		}
	}
	for i := range s.combinations {
		c := &s.combinations[i]
		if err := s.bind(c.kernel, &c.launch, c.first); err != nil {
			return fmt.Errorf("%s: %w", p.Steps[c.first].Node, err)
		}
	}
	s.stale = false
	return nil
}

func (s *State) load(ctx context.Context, queue *opencl.Queue, p *backend.Program) error {
	if err := s.dropSegments(); err != nil {
		return err
	}
	s.program, s.stale = p, true
	s.findSegments()
	s.arenas, s.ports = extended(s.arenas, len(p.Arenas)), extended(s.ports, len(p.Ports))
	if err := s.reserveArenas(queue); err != nil {
		return err
	}

	if len(p.Constants) > 0 {
		if err := s.constants.reserve(s.Engine, len(p.Constants)); err != nil {
			return err
		}
		if err := queue.StartWrite(s.constants.Buffer, 0, p.Constants, nil); err != nil {
			return err
		}
	}

	s.scanArguments()
	if s.checked {
		clear(s.faulted[:])
		if err := queue.StartWrite(s.fault, 0, opencl.Bytes(s.faulted[:]), nil); err != nil {
			return err
		}
	}
	return s.assignKernels(ctx)
}

// scanArguments finds when each input is first needed, and whether any step checks indices.
func (s *State) scanArguments() {
	for i := range s.ports {
		s.ports[i].firstStep = -1
	}
	s.uploads = s.uploads[:0]
	s.checked = false
	for i, step := range s.program.Steps {
		for _, a := range step.Work.(*Launch).arguments {
			s.checked = s.checked || a.kind == faultArgument
			if b := a.buffer; b != nil && b.Space == backend.InPort && b.Index < s.program.Inputs &&
				s.ports[b.Index].firstStep < 0 {
				s.ports[b.Index].firstStep, s.uploads = i, append(s.uploads, b.Index)
			}
		}
	}
}

func (s *State) enqueue(ctx context.Context, queue *opencl.Queue, ports []backend.Port, timed bool) (err error) {
	if s.pause != nil {
		return s.enqueueWithPauses(ctx, ports)
	}

	var segments []segment
	if s.recorded && !timed {
		segments = s.segments
	}
	var combinations []combination
	if !timed {
		combinations = s.combinations
	}

	uploads, ahead := s.uploads, 0.0
	for first, end := 0, 0; first < len(s.steps); first = end {
		if err := ctx.Err(); err != nil {
			return err
		}
		k := s.steps[first]
		end = first + 1
		if len(combinations) > 0 && combinations[0].first == first {
			k, end = combinations[0].kernel, combinations[0].end
			combinations = combinations[1:]
		}
		for ; len(uploads) > 0 && (timed || s.ports[uploads[0]].firstStep < end); uploads = uploads[1:] {
			err := s.upload(queue, uploads[0], ports[uploads[0]].Host)
			if err == nil && timed { // the device's clock would count the wait for an input as the step's own
				err = queue.Finish()
			}
			if err != nil {
				return err
			}
		}

		if len(segments) > 0 && segments[0].first == first {
			end, err = segments[0].end, unexported.Replay(queue, &segments[0].commands)
			segments = segments[1:]
		} else {
			err = s.launch(queue, k, first, timed)
		}

		for i := first; i < end; i++ {
			ahead += s.program.Steps[i].Flops
		}
		if err == nil && ahead > s.Family.MaxQueuedFlops && ctx.Done() != nil {
			ahead = 0
			err = s.throttle(queue)
		} else if err == nil && s.flushEvery.isDue(first, end) {
			err = queue.Flush()
		}
		if err != nil {
			return fmt.Errorf("%s: %w", s.program.Steps[first].Node, err)
		}
	}
	return nil
}

func (s *State) launch(queue *opencl.Queue, k *kernel, step int, timed bool) error {
	var done *opencl.Event
	if timed {
		done = &s.events[step]
	}
	return queue.Launch(k.Kernel, k.global[:], k.local[:], done)
}

// throttle waits for the work before the last call, so that the device is never idle and never far behind.
func (s *State) throttle(queue *opencl.Queue) error {
	s.markers[0], s.markers[1] = s.markers[1], s.markers[0]
	if err := errors.Join(queue.Marker(&s.markers[0]), queue.Flush()); err != nil || s.markers[1] == (opencl.Event{}) {
		return err
	}
	return s.markers[1].Wait()
}

func (s *State) closeMarkers() error {
	defer clear(s.markers[:])
	return errors.Join(s.markers[0].Close(), s.markers[1].Close())
}

// Close implements backend.State.
func (s *State) Close() error {
	err := errors.Join(s.dropSegments(), s.uploaded.Close())
	for i := range s.events {
		err = errors.Join(err, s.events[i].Close())
	}
	for i := range s.ports {
		err = errors.Join(err, s.ports[i].close(s.queue))
	}

	err = errors.Join(err, s.queue.Close(), s.profiling.Close(), s.uploading.Close())
	for _, pool := range s.kernels {
		for _, k := range pool.all {
			err = errors.Join(err, k.Close())
		}
	}

	err = errors.Join(err, s.closeImages())
	for _, arena := range s.arenas {
		err = errors.Join(err, arena.Close())
	}
	return errors.Join(err, s.constants.Close(), s.fault.Close(), s.splitCounters.Close())
}
