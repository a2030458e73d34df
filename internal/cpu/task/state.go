package task

import (
	"context"
	"math"
	"slices"
	"time"
	"unsafe"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/threadpool"
	"github.com/anylane/anylane/internal/pages"
)

// A State runs one program at a time. It implements backend.State.
type State struct {
	engine  *Engine
	threads *threadpool.Group
	workers []*Worker

	arena    []byte
	reserved *backend.Program // the last one that the memory was sized for
	serial   bool             // it is not worth waking a worker for
	tiny     []Task           // its steps, if it is serial and each is one tile

	ctx        context.Context
	ports      []backend.Port
	constants  []byte
	step       *Step
	stepNumber uint64
	tiles      int            // of the step, in this run
	later      []backend.Step // than the step
	subtask    subtask
}

// NewState implements backend.Engine.
func (e *Engine) NewState() (backend.State, error) {
	s := &State{engine: e, threads: threadpool.NewGroup(e.Size)}
	for thread := range e.Threads {
		w := e.NewWorker()
		w.run, w.thread = s, thread
		for i := range w.locals { // now, because a thread may first meet a kind of step when the run is warm
			w.makeLocal(i)
		}
		s.workers = append(s.workers, w)
	}
	return s, nil
}

// leastParallelRun is the work, in operations on vectors, below which a run is over before a sleeping worker would arrive.
const leastParallelRun = 500_000

// threadsFor returns how many threads may work on a program. It counts a byte of memory as one operation on a vector, to
// allow for steps that only move data.
func (e *Engine) threadsFor(p *backend.Program) (threads int, serial bool) {
	work := 0.0
	for _, step := range p.Steps {
		work += step.Flops / float64(e.Vector.Lanes)
	}
	for _, sizes := range [][]int{p.Arenas, p.Ports} {
		for _, size := range sizes {
			work += float64(size)
		}
	}
	if work < leastParallelRun {
		return 1, true
	}
	return e.Threads, false
}

// scratchOf returns the float32 of scratch and of temporaries that each thread needs for a program.
func scratchOf(p *backend.Program) (scratch, temporaries int) {
	for _, each := range p.Steps {
		step := each.Work.(*Step)
		scratch, temporaries = max(scratch, step.Scratch), max(temporaries, step.Temporaries)
	}
	return scratch, temporaries
}

// WorkspaceBytes implements backend.Engine.
func (e *Engine) WorkspaceBytes(p *backend.Program) float64 {
	scratch, temporaries := scratchOf(p)
	threads, _ := e.threadsFor(p)
	return 4 * (float64(scratch) + float64(temporaries)) * float64(threads)
}

// Reserve implements backend.State.
func (s *State) Reserve(ctx context.Context, p *backend.Program) error {
	if p == s.reserved {
		return nil
	}
	s.reserved = nil

	for _, size := range p.Arenas {
		if err := grow(ctx, &s.arena, size+CacheLine); err != nil { // the line is for Worker.BytesWithSlack
			return err
		}
	}

	threads, serial := s.engine.threadsFor(p)
	scratch, temporaries := scratchOf(p)
	for _, w := range s.workers[:threads] {
		if err := grow(ctx, &w.Scratch, scratch); err != nil {
			return err
		}
		if err := grow(ctx, &w.Temporaries, temporaries); err != nil {
			return err
		}
	}
	s.reserved, s.serial = p, serial
	s.listTinySteps()
	return nil
}

func (s *State) listTinySteps() {
	clear(s.tiny)
	s.tiny = s.tiny[:0]
	isDivided := func(each backend.Step) bool {
		step := each.Work.(*Step)
		return step.Tiles != 1 || step.CountTiles != nil
	}
	if !s.serial || slices.ContainsFunc(s.reserved.Steps, isDivided) {
		return
	}
	for _, each := range s.reserved.Steps {
		s.tiny = append(s.tiny, each.Work.(*Step).Task)
	}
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
		if ample := old + min(old/4, math.MaxInt-CacheLine-old); ample > n {
			if made, err := tryAligned[T](ample); err == nil {
				return made
			}
		}
		return Aligned[T](n)
	}
	if n <= pages.BriefBytes/int(unsafe.Sizeof(T(0))) {
		*memory = allocate()
		return nil
	}
	*memory, err = pages.Await(ctx, allocate)
	return err
}

// Run implements backend.State.
func (s *State) Run(ctx context.Context, p *backend.Program, ports []backend.Port, times []time.Duration) error {
	if err := s.Reserve(ctx, p); err != nil {
		return err
	}
	s.ctx, s.ports, s.constants = ctx, ports, p.Constants
	s.threads.Begin(ctx, s.serial)
	defer s.end()
	if len(s.tiny) > 0 && times == nil {
		return s.runTinySteps()
	}

	for i := range p.Steps {
		var start time.Time
		if times != nil {
			start = time.Now()
		}
		s.step, s.later = p.Steps[i].Work.(*Step), p.Steps[i+1:]
		s.stepNumber++
		s.tiles = s.step.Tiles
		if s.step.CountTiles != nil {
			s.tiles = s.step.CountTiles(s.workers[0])
		}
		err := s.threads.ParallelFor(s.tiles, s)
		if times != nil {
			times[i] = time.Since(start)
		}
		if err := s.stepError(i, err); err != nil {
			return err
		}
	}
	return nil
}

// runTinySteps goes round the thread pool, which takes as long as such a step may.
func (s *State) runTinySteps() error {
	const stepsPerLook = 16 // at the context
	w := s.workers[0]
	s.tiles = 1
	for i, t := range s.tiny {
		s.stepNumber++
		t.Tile(w, 0)
		if s.threads.HasFailed() || i%stepsPerLook == stepsPerLook-1 && s.ctx.Err() != nil {
			return s.stepError(i, s.threads.TakeFailure())
		}
	}
	return s.ctx.Err()
}

// stepError returns what ends the run after a step, if anything: the end of the context, or else the step's failure.
func (s *State) stepError(step int, failure error) error {
	if err := s.ctx.Err(); err != nil || failure == nil {
		return err
	}
	return &backend.StepError{Node: s.reserved.Steps[step].Node, Err: failure}
}

// Item implements threadpool.Loop.
func (s *State) Item(thread, tile int) { s.step.Tile(s.workers[thread], tile) }

// A subtask is a loop within a step.
type subtask struct {
	Task
	workers []*Worker
}

// Item implements threadpool.Loop.
func (t *subtask) Item(thread, tile int) { t.Tile(t.workers[thread], tile) }

// ParallelFor shares the tiles of a task among the threads, and waits for them. Only a step of one tile may call it. The
// caller's worker takes tiles too, so that they must leave its scratch alone.
func (w *Worker) ParallelFor(tiles int, t Task) {
	s := w.run
	s.subtask = subtask{t, s.workers}
	if err := s.threads.ParallelFor(tiles, &s.subtask); err != nil {
		w.Fail(err)
	}
	s.subtask.Task = nil
}

func (s *State) end() {
	for _, w := range s.workers[:s.threads.End()] {
		w.forget()
	}
	s.ctx, s.ports, s.step, s.later = nil, nil, nil, nil
}

// Close implements backend.State.
func (*State) Close() error { return nil }
