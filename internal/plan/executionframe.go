package plan

import (
	"context"
	"errors"
	"time"

	"github.com/anylane/anylane/internal/plan/sequence"
)

// A Timing is one step of a profiled run.
type Timing struct {
	Node     string        // the operator and its name in the model
	Kernel   string        // the code that ran it
	Flops    float64       // operations by the plain algorithm, with a multiply-add as two
	Duration time.Duration // on a GPU, by the device's clock
	Scalar   bool          // it computes an element at a time
}

// An executionFrame is the mutable state of a compiled graph, for one run at a time: a runner for each stage, and the
// tensors between them. Before each run, the caller points in and out at tensors of its own.
type executionFrame struct {
	*compiledGraph
	runners   []stageRunner
	in, out   []*stageTensor
	own       []stageTensor  // the frame's storage for each numbered tensor
	tensors   []*stageTensor // during a run, each numbered tensor: in own, or the caller's
	profile   *[]Timing
	budget    *runBudget      // of the session
	checker   Checker         // of the run, or nil
	sequences *sequence.Store // of the session
}

// A stageRunner runs one stage of one frame.
type stageRunner interface {
	run(ctx context.Context, f *executionFrame) error
	close() error
}

func (g *compiledGraph) newFrame() (*executionFrame, error) {
	f := &executionFrame{
		compiledGraph: g,
		in:            make([]*stageTensor, g.inputCount),
		out:           make([]*stageTensor, len(g.outputs)),
		own:           make([]stageTensor, g.tensorCount),
		tensors:       make([]*stageTensor, g.tensorCount),
	}
	for i := range f.own {
		f.own[i] = stageTensor{host: g.constants[i], keepOnDevice: g.keepOnDevice[i]}
	}

	for _, s := range g.stages {
		runner, err := s.newRunner()
		if err != nil {
			return nil, errors.Join(err, f.close())
		}
		f.runners = append(f.runners, runner)
	}
	return f, nil
}

func (f *executionFrame) close() (err error) {
	for _, r := range f.runners {
		err = errors.Join(err, r.close())
	}
	for i := range f.own {
		err = errors.Join(err, f.own[i].release())
	}
	return err
}

// inherit gives the frame of a nested graph what belongs to the whole run.
func (f *executionFrame) inherit(outer *executionFrame) {
	f.budget, f.checker, f.sequences = outer.budget, outer.checker, outer.sequences
}

// beginStep and endStep come around work on the host. They read the clock only in a run that is profiled.
func (f *executionFrame) beginStep() time.Time {
	if f.profile == nil {
		return time.Time{}
	}
	return time.Now()
}

func (f *executionFrame) endStep(start time.Time, step Timing) {
	if f.profile != nil {
		step.Duration = time.Since(start)
		*f.profile = append(*f.profile, step)
	}
}

// unbind drops the caller's tensors, which an idle frame would otherwise keep from being freed.
func (f *executionFrame) unbind() {
	clear(f.in)
	clear(f.out)
	clear(f.tensors)
	f.profile = nil
}

// bind has the stages read the caller's inputs and write straight into the caller's outputs.
func (f *executionFrame) bind() {
	for i := range f.tensors {
		f.tensors[i] = &f.own[i]
	}
	copy(f.tensors, f.in)
	for i, id := range f.outputs {
		if id >= f.inputCount && f.constants[id] == nil {
			f.tensors[id] = f.out[i]
		}
	}
}

func (f *executionFrame) run(ctx context.Context, profile *[]Timing) error {
	defer f.unbind()
	return f.runStages(ctx, profile)
}

// runStages is run for a caller that unbinds the frame itself.
func (f *executionFrame) runStages(ctx context.Context, profile *[]Timing) error {
	f.profile = profile
	f.bind()

	for _, r := range f.runners {
		if err := r.run(ctx, f); err != nil {
			return err
		}
	}

	// No stage has written an output that is an input, a constant or a repeat of another output.
	for i, id := range f.outputs {
		if f.tensors[id] != f.out[i] {
			if err := f.out[i].assign(f.tensors[id]); err != nil {
				return err
			}
		}
	}
	return nil
}
