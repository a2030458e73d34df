package plan

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/pages"
	"github.com/anylane/anylane/tensor"
)

// The body of a Loop takes the iteration number and the condition before the state, and gives the condition before it.
const (
	firstStateInput  = 2
	firstStateOutput = 1
)

// A loopStage is a Loop. What it carries and collects is in host memory.
type loopStage struct {
	label   string
	loop    ir.Loop // whose body is only a signature
	body    *compiledGraph
	in, out []int // the numbers of its tensors in the frame, or none
	updates []loopUpdate
}

func (c *compiler) compileLoop(n *ir.Node, loop ir.Loop, in, out []int) (_ *loopStage, err error) {
	s := &loopStage{label: n.String(), loop: loop, in: in, out: out, updates: compileUpdates(loop)}
	s.loop.Body = &ir.Graph{Outputs: detached(loop.Body.Outputs)}

	c.loopDepth++
	s.body, err = c.compileGraph(loop.Body, true)
	c.loopDepth--
	return s, err
}

// detached returns values of the same types and shapes that refer to no node and no weight.
func detached(values []*ir.Value) []*ir.Value {
	out := make([]*ir.Value, len(values))
	for i, v := range values {
		out[i] = &ir.Value{Info: v.Like()}
	}
	return out
}

// A loopRunner is the stageRunner of a loop. It keeps its memory between runs, so that a warm iteration allocates nothing.
type loopRunner struct {
	*loopStage
	frame  *executionFrame // of the body
	charge stageCharge

	iteration, condition stageTensor
	given                []stageTensor  // the loop's inputs after the condition, during a run
	state                []*stageTensor // what the next iteration takes for each of those
	buffers              [][2]stageTensor
	results              []stageTensor // the outputs of the body that are not carried: the condition, and those after the state
	stacks               []scanStack
	updaters             []updater
}

func (s *loopStage) newRunner() (stageRunner, error) {
	body, err := s.body.newFrame()
	if err != nil {
		return nil, err
	}

	r := &loopRunner{
		loopStage: s,
		frame:     body,
		iteration: stageTensor{host: ir.Zeros(tensor.Int64)},
		condition: stageTensor{host: ir.Zeros(tensor.Bool)},
		given:     make([]stageTensor, len(s.in)-firstStateInput),
		state:     body.in[firstStateInput:],
		buffers:   make([][2]stageTensor, s.loop.Carried),
		results:   make([]stageTensor, len(body.out)-s.loop.Carried),
		stacks:    make([]scanStack, s.loop.ScanOutputs()),
	}
	operands := r.results[firstStateOutput+len(r.stacks):]
	for _, u := range s.updates {
		r.updaters = append(r.updaters, updater{loopUpdate: u, value: &r.buffers[u.Carried][0], operands: operands[:u.Operands]})
		operands = operands[u.Operands:]
	}
	return r, nil
}

func (r *loopRunner) close() error { return r.frame.close() }

func (r *loopRunner) run(ctx context.Context, f *executionFrame) error {
	defer r.unbind()
	r.frame.inherit(f)
	if err := r.iterate(ctx, f); err != nil {
		return fmt.Errorf("%s: %w", r.label, err)
	}
	return nil
}

// unbind drops the caller's tensors.
func (r *loopRunner) unbind() {
	for i := range r.given {
		r.given[i].host = nil
	}
	r.frame.unbind()
}

func (r *loopRunner) iterate(ctx context.Context, f *executionFrame) error {
	tripCount, goesOn, err := r.readControls(f)
	if err != nil {
		return err
	}
	if err := r.begin(f); err != nil {
		return err
	}

	isConditional := r.in[1] != none
	iteration := ir.Elements[int64](r.iteration.host)
	for iteration[0] = 0; iteration[0] < tripCount && (goesOn || !isConditional); iteration[0]++ {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := f.budget.countIteration(); err != nil {
			return err
		}
		r.condition.host.Bytes()[0] = asByte(goesOn)
		if goesOn, err = r.step(ctx, f); err != nil {
			return err
		}
	}
	return r.finish(ctx, f)
}

// readControls returns the trip count, and whether to start.
func (r *loopRunner) readControls(f *executionFrame) (tripCount int64, starts bool, err error) {
	tripCount = math.MaxInt64
	if r.in[0] != none {
		tripCount, err = onlyIndex("the count or condition", f.tensors[r.in[0]])
		if err != nil {
			return 0, false, err
		}
	}

	switch {
	case r.in[1] != none:
		condition, err := f.tensors[r.in[1]].toHost()
		if err != nil {
			return 0, false, err
		}
		starts, err = isTrue(condition)
		return tripCount, starts, err
	case r.in[0] != none: // nothing can end it early
		err = f.budget.checkIterations(tripCount)
	}
	return tripCount, true, err
}

// begin binds the body to the first state, and to the results that are not carried.
func (r *loopRunner) begin(f *executionFrame) (err error) {
	body := r.frame
	body.in[0], body.in[1] = &r.iteration, &r.condition
	for i, id := range r.in[firstStateInput:] {
		r.state[i] = f.tensors[id]
		if r.state[i].sequence.IsSet() {
			continue
		}
		r.state[i] = &r.given[i]
		if r.given[i].host, err = f.tensors[id].toHost(); err != nil {
			return err
		}
	}

	body.out[0] = &r.results[0]
	if body.outputs[0] == 1 {
		body.out[0] = &r.condition
	}
	for i := firstStateOutput; i < len(r.results); i++ {
		body.out[r.loop.Carried+i] = &r.results[i]
	}
	for i := range r.stacks {
		r.stacks[i].data = r.stacks[i].data[:0]
		r.stacks[i].shape = append(r.stacks[i].shape[:0], 0)
	}

	if err := r.chargeMemory(f); err != nil {
		return err
	}
	for i := range r.updaters {
		u := &r.updaters[i]
		if err := u.begin(f, r.state[u.Carried].host); err != nil {
			return err
		}
		r.state[u.Carried] = u.value
	}
	return nil
}

// step runs one iteration, and returns the body's condition.
func (r *loopRunner) step(ctx context.Context, f *executionFrame) (goesOn bool, err error) {
	// A carried value goes to the buffer that it is not in. One that the body only passes on stays where it is.
	body := r.frame
	next := body.out[firstStateOutput:][:r.loop.Carried]
	for i := range next {
		switch {
		case body.outputs[firstStateOutput+i] == firstStateInput+i:
			next[i] = r.state[i]
		case r.state[i] == &r.buffers[i][0]:
			next[i] = &r.buffers[i][1]
		default:
			next[i] = &r.buffers[i][0]
		}
	}
	if err := body.runStages(ctx, f.profile); err != nil {
		return false, err
	}
	copy(r.state, next)

	condition := body.out[0].host
	if condition.Len() != 1 {
		return false, fmt.Errorf("the body's condition has shape %v, expected one element", condition.Shape())
	}
	for i := range r.stacks {
		if err := r.stacks[i].push(r.results[firstStateOutput+i].host); err != nil {
			return false, err
		}
	}
	for i := range r.updaters {
		if err := r.updaters[i].apply(f); err != nil {
			return false, err
		}
	}
	return condition.Bytes()[0] != 0, r.chargeMemory(f)
}

// chargeMemory charges for what is carried and collected. Both kinds are held up to twice over, and then copied out.
func (r *loopRunner) chargeMemory(f *executionFrame) error {
	bytes := 0.0
	for _, t := range r.state[:r.loop.Carried] {
		bytes += float64(len(t.host.Bytes()))
	}
	for i := range r.stacks {
		bytes += float64(len(r.stacks[i].data))
	}
	return f.budget.charge(&r.charge, 3*bytes)
}

// finish writes the outputs of the loop.
func (r *loopRunner) finish(ctx context.Context, f *executionFrame) error {
	for i := range r.updaters {
		if err := r.updaters[i].finish(ctx); err != nil {
			return err
		}
	}
	for i, t := range r.state[:r.loop.Carried] {
		if err := f.tensors[r.out[i]].assign(t); err != nil {
			return err
		}
	}

	for i := range r.stacks {
		s, declared := &r.stacks[i], r.loop.Body.Outputs[firstStateOutput+r.loop.Carried+i]
		if s.shape[0] == 0 {
			for _, d := range declared.Shape {
				s.shape = append(s.shape, max(d, 0))
			}
		}
		stacked := ir.Info{Type: declared.Type, Shape: s.shape}
		if err := stacked.Check(); err != nil {
			return err
		}
		out := f.tensors[r.out[r.loop.Carried+i]]
		if err := out.allocateOnHost(ctx, &stacked); err != nil {
			return err
		}
		copy(out.host.Bytes(), s.data)
	}
	return nil
}

// A scanStack collects a scan output: one value from each iteration.
type scanStack struct {
	shape []int // their number, and then their shape once there is one
	data  []byte
}

func (s *scanStack) push(t *tensor.Tensor) error {
	if s.shape[0] == 0 {
		s.shape = append(s.shape, t.Shape()...)
	} else if !slices.Equal(s.shape[1:], t.Shape()) {
		return fmt.Errorf("a collected value changes shape from %v to %v", s.shape[1:], t.Shape())
	}
	s.shape[0]++
	s.data = pages.Append(s.data, t.Bytes()...)
	return nil
}
