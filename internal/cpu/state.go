package cpu

import (
	"context"
	"math"
	"time"
	"unsafe"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/pages"
)

// A task is the work of a step. Its tiles may run in any order and at once, each within a few hundred microseconds.
type task interface {
	tile(w *worker, i int)
}

// A step is a task with the number of its tiles and the float32 of scratch that a worker needs for one.
type step struct {
	task
	tiles, scratch int
	tiers          []tier // the same work row by row, if it can be done so
}

// A worker is what one thread uses during a run.
type worker struct {
	*state
	scratch []float32
	origin  int // the element of an operand inScratch with which the scratch begins
	// The arguments of the kernels, which would otherwise be allocated for each call.
	gemm       kernel.Gemm
	window     kernel.Window
	depthwise  kernel.Depthwise
	rows       kernel.Rows
	transform  kernel.Transform
	starts     [mostRows]int
	taps       [mostTaps]kernel.Tap
	dot        kernel.Dot
	levels     kernel.Levels
	conversion kernel.Conversion
	narrow     kernel.Narrow
	tap        [1]int
	// The tiles of an element-wise chain, and the memory behind those that are not read in place.
	registers [mostRegisters]kernel.Matrix
	temporary []float32
	planes    [mostRegisters / 2]plane // of its operands, then its output
	bands     []*band                  // of an image chain
	// The values inside a cascade, and the step that they belong to.
	windows    [mostTiers]window
	windowTurn uint64
	// packed says what an attention step left in the scratch.
	packed struct {
		turn   uint64
		matrix int
	}
}

// A state implements backend.State.
type state struct {
	*engine
	team
	ctx       context.Context
	arena     []byte
	ports     []backend.Port
	constants []byte
	turn      uint64           // counts steps, over all runs
	brief     bool             // the program is not worth waking a helper for
	ready     *backend.Program // the last one that the memory was sized for
}

// NewState implements backend.Engine.
func (e *engine) NewState() (backend.State, error) {
	s := &state{engine: e}
	s.seats = make([]*seat, e.threads)
	for i := range s.seats {
		s.seats[i] = &seat{worker: worker{state: s}}
	}
	return s, nil
}

// scratchOf returns the float32 of scratch and of temporaries that each thread needs for a program.
func scratchOf(p *backend.Program) (scratch, temporary int) {
	for _, each := range p.Steps {
		if work, ok := each.Work.(*step); ok {
			scratch = max(scratch, work.scratch)
			if c, ok := work.task.(interface{ temporaries() int }); ok {
				temporary = max(temporary, c.temporaries())
			}
		}
	}
	return scratch, temporary
}

// threadsFor returns how many threads may work on a program.
func (e *engine) threadsFor(brief bool) int {
	if brief {
		return 1
	}
	return e.threads
}

// Scratch implements backend.Engine.
func (e *engine) Scratch(p *backend.Program) float64 {
	scratch, temporary := scratchOf(p)
	return 4 * (float64(scratch) + float64(temporary)) * float64(e.threadsFor(e.isBrief(p)))
}

// Reserve implements backend.State.
func (s *state) Reserve(ctx context.Context, p *backend.Program) error {
	if p == s.ready {
		return nil
	}
	s.ready, s.brief = nil, s.isBrief(p)

	for _, size := range p.Arenas {
		if err := grow(ctx, &s.arena, size+cacheLine); err != nil { // the line is for worker.roomy
			return err
		}
	}

	scratch, temporary := scratchOf(p)
	for _, each := range s.seats[:s.threadsFor(s.brief)] {
		if err := grow(ctx, &each.scratch, scratch); err != nil {
			return err
		}
		if err := grow(ctx, &each.temporary, temporary); err != nil {
			return err
		}
	}
	s.ready = p
	return nil
}

// leastRun is the work, in operations on vectors, below which a run is over before a sleeping helper would arrive.
const leastRun = 500_000

// isBrief counts a byte of memory as one such operation, to allow for steps that only move.
func (e *engine) isBrief(p *backend.Program) bool {
	work := 0.0
	for _, each := range p.Steps {
		work += each.Flops / float64(e.set.Lanes)
	}
	for _, sizes := range [][]int{p.Arenas, p.Ports} {
		for _, size := range sizes {
			work += float64(size)
		}
	}
	return work < leastRun
}

// grow makes room for n elements, and forgets the contents if it has to allocate. Memory that grows gets a margin where
// the system has one to give, since a decoder's grows with every token.
func grow[T byte | float32](ctx context.Context, memory *[]T, n int) (err error) {
	old := len(*memory)
	if n <= old {
		return nil
	}
	*memory = nil // so that the collector can reuse it

	allocate := func() []T {
		if ample := old + min(old/4, math.MaxInt-cacheLine-old); ample > n {
			if made, err := tryAligned[T](ample); err == nil {
				return made
			}
		}
		return aligned[T](n)
	}
	if n <= pages.Brief/int(unsafe.Sizeof(T(0))) {
		*memory = allocate()
		return nil
	}
	*memory, err = pages.Await(ctx, allocate)
	return err
}

// Run implements backend.State.
func (s *state) Run(ctx context.Context, p *backend.Program, ports []backend.Port, times []time.Duration) error {
	if err := s.Reserve(ctx, p); err != nil {
		return err
	}
	s.ctx, s.ports, s.constants = ctx, ports, p.Constants
	s.begin()
	defer s.end()
	for i := range p.Steps {
		var start time.Time
		if times != nil {
			start = time.Now()
		}
		var err error
		s.turn++
		switch work := p.Steps[i].Work.(type) {
		case *step:
			err = s.share(work)
		case *plainStep:
			err = work.run(s)
		}
		if times != nil {
			times[i] = time.Since(start)
		}
		if ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			return &backend.StepError{Node: p.Steps[i].Node, Err: err}
		}
	}
	return nil
}

// Close implements backend.State.
func (*state) Close() error { return nil }
