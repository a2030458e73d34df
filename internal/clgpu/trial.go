package clgpu

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/ref"
	"github.com/anylane/anylane/opencl"
	"github.com/anylane/anylane/tensor"
)

const (
	// timings is how often a method is timed. The best counts.
	timings = 3
	// A short method is repeated in one run, up to mostRepeats times, to last about leastTiming. That spreads the cost
	// of starting and waiting as a model would. The device's own clock would add microseconds to each launch.
	leastTiming = time.Millisecond
	mostRepeats = 64
)

// A trial is a problem with random operands on the device. It has an engine of its own, which closes them.
type trial struct {
	*engine
	problem     problem
	state       *state
	left, right *tensor.Tensor // [pixels, batch·channels] and [batch, columns, taps·channels]
	job         job
	forms       map[method]*weights
}

func randomTensor(t tensor.Type, shape ...int) *tensor.Tensor {
	x := ir.Zeros(t, shape...)
	values := make([]float64, x.Len())
	for i := range values {
		values[i] = 2*rand.Float64() - 1
	}
	ir.StoreFloats(x, values)
	return x
}

// pixels returns the shape of the left operand without its channels, the outermost axis first.
func (p problem) pixels() ir.Shape {
	if !p.Window.exists() {
		return ir.Shape{1, 1, 1, p.Rows}
	}
	x, y, z := p.Window.Axes[0], p.Window.Axes[1], p.Window.Axes[2]
	return ir.Shape{p.Rows / (x.Out * y.Out * z.Out), z.In, y.In, x.In}
}

func (d *Driver) newTrial(p problem) (_ *trial, err error) {
	t := &trial{problem: p, forms: map[method]*weights{}}
	if t.engine, err = d.open(backend.Settings{}); err != nil {
		return nil, err
	}
	if err := t.allocate(); err != nil {
		return nil, errors.Join(err, t.Close())
	}
	return t, nil
}

func (t *trial) allocate() (err error) {
	if t.state, err = t.newState(); err != nil {
		return err
	}
	t.own(t.state)
	p := t.problem
	t.left = randomTensor(p.Left, p.pixels().Len(), p.Batch, p.Channels)
	t.right = randomTensor(p.Right, p.Batch, p.Columns, p.Window.taps()*p.Channels)
	place := func(x *tensor.Tensor, order ...int) backend.Operand {
		if err != nil {
			return backend.Operand{}
		}
		var buffer *opencl.Buffer
		if buffer, err = t.context.NewBufferFrom(opencl.ReadWrite, x.Bytes()); err != nil {
			return backend.Operand{}
		}
		t.own(buffer)
		return t.inMemory(buffer, x.Type(), ir.Dense(x.Shape()).Permute(order))
	}
	t.job = job{
		left: place(t.left, 1, 0, 2), window: p.Window, head: ir.Shape{p.Batch, p.Rows, p.Columns},
		operands: []backend.Operand{place(ir.Zeros(tensor.Float32, p.Rows, p.Batch, p.Columns), 1, 0, 2)},
	}
	switch {
	case p.Constant:
	case p.Window.exists():
		t.job.right = place(t.right, 0, 1, 2)
	case err == nil: // the columns of a matrix that is not constant are usually contiguous
		var transposed []*tensor.Tensor
		if transposed, err = ref.Eval(context.Background(), ops.Transpose{Perm: []int{0, 2, 1}}, t.right); err == nil {
			t.job.right = place(transposed[0], 0, 2, 1)
		}
	}
	return err
}

// script returns the steps of a method.
func (t *trial) script(m method) (s *script, err error) {
	p, form := &product{engine: t.engine, tail: plainTail(tensor.Float32, headInput)}, m.form()
	if t.problem.Constant && t.forms[form] == nil {
		taps, v := t.problem.Window.taps(), ir.Dense(t.right.Shape())
		t.forms[form], err = t.newWeights(form, t.problem.Right, taps, t.right, v)
		if err != nil {
			return nil, err
		}
	}
	s, p.weights = new(script), t.forms[form]
	p.solve(s, t.job, t.problem, m)
	return s, nil
}

// time returns what a method adds to a run. It stops early if that is far more than the best so far.
func (t *trial) time(ctx context.Context, m method, best time.Duration) (time.Duration, error) {
	s, err := t.script(m)
	if err != nil {
		return 0, err
	}
	least := time.Duration(math.MaxInt64)
	run := func(p *backend.Program) (err error) {
		for i := 0; err == nil && i <= timings && (i < 2 || least/4 < best); i++ {
			start := time.Now()
			if err = t.state.Run(ctx, p, nil, nil); i > 0 { // the first builds, and sets arguments
				least = min(least, time.Since(start)/time.Duration(len(p.Steps)/len(s.Steps)))
			}
		}
		return err
	}
	if err := run(&s.Program); err != nil || least > leastTiming/2 {
		return least, err
	}
	repeats := min(2*leastTiming/max(least, 1), mostRepeats)
	err = run(&backend.Program{Steps: slices.Repeat(s.Steps, int(repeats)), Arenas: s.Arenas})
	return least, err
}

// check compares a method with the reference. A product is linear, so its columns, summed with random signs, must be
// what the reference makes of weights summed alike. That tests every result at the cost of one column.
func (t *trial) check(ctx context.Context, m method) error {
	p, out := t.problem, t.job.operands[0].Buffer.Memory.(*memory)
	s, err := t.script(m)
	if err != nil {
		return err
	}
	got := slices.Repeat([]float32{float32(math.NaN())}, p.Rows*p.Batch*p.Columns)
	if err := errors.Join(t.state.queue.Write(out.buffer, 0, opencl.Bytes(got)), t.state.Run(ctx, &s.Program, nil, nil),
		out.Read(opencl.Bytes(got))); err != nil {
		return err
	}
	signs := ir.ToFloat64(randomTensor(tensor.Float32, p.Columns))
	for i, v := range signs {
		signs[i] = math.Copysign(1, v)
	}
	want, err := t.reference(ctx, signs)
	if err != nil {
		return err
	}
	// A sum of n products of such numbers is about √n/3, and rounding errs by a few units in the last place of that.
	tolerance := [...]float64{1e-4, 1e-2}[flag(p.HalfMath || m.onCores())] * math.Sqrt(float64(p.Columns)*float64(p.depth())) / 3
	for i, w := range want {
		for j, sign := range signs {
			w -= sign * float64(got[i*p.Columns+j])
		}
		if !(math.Abs(w) <= tolerance) {
			return fmt.Errorf("%v is wrong for %v: row %d is off by %.3g", m, p, i/p.Batch, w)
		}
	}
	return nil
}

// reference returns [rows, batch] for the columns summed with the given signs, as a convolution in groups.
func (t *trial) reference(ctx context.Context, signs []float64) ([]float64, error) {
	p, axes := t.problem, t.problem.Window.Axes
	if !p.Window.exists() {
		axes = windowOf(nil).Axes
	}
	depth := p.Window.taps() * p.Channels
	summed := make([]float64, p.Batch*depth)
	for i, v := range ir.ToFloat64(t.right) {
		summed[i/depth/p.Columns*depth+i%depth] += signs[i/depth%p.Columns] * v
	}
	z, y, x := axes[2], axes[1], axes[0]
	window, extra := ops.Window{Pads: make([]int, 6)}, make([]int, 3)
	for i, s := range []ops.WindowAxis{z, y, x} {
		window.Strides, window.Dilations = append(window.Strides, s.Stride), append(window.Dilations, s.Dilation)
		if window.Pads[i], window.Pads[3+i] = s.Before, s.After; p.Window.Transposed {
			extra[i] = s.Out + s.Before + s.After - (s.In-1)*s.Stride - s.Span()
		}
	}
	var op ir.Op = ops.Conv{Groups: p.Batch, Window: window}
	if p.Window.Transposed {
		op = ops.ConvTranspose{Groups: p.Batch, Window: window, OutputPadding: extra}
	}
	out, err := ref.Eval(ctx, op, tensor.Of(ir.ToFloat64(t.left), append(p.pixels(), p.Batch*p.Channels)...),
		tensor.Of(summed, p.Batch, z.Size, y.Size, x.Size, p.Channels))
	if err != nil {
		return nil, err
	}
	return ir.ToFloat64(out[0]), nil
}
