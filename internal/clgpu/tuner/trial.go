package tuner

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/clgpu/clruntime"
	"github.com/anylane/anylane/internal/clgpu/elementwise"
	"github.com/anylane/anylane/internal/clgpu/gemm"
	"github.com/anylane/anylane/internal/clgpu/layers"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/ref"
	"github.com/anylane/anylane/opencl"
	"github.com/anylane/anylane/tensor"
)

const (
	// timings is how often a config is timed. The best counts.
	timings = 3
	// A short config is repeated in one run, up to maxRepeats times, to last about minTiming. That spreads the cost
	// of starting and waiting as a model would. The device's own clock would add microseconds to each launch.
	minTiming  = time.Millisecond
	maxRepeats = 64
)

// A Trial is a problem with random operands on the device. It has an engine of its own, which closes them.
type Trial struct {
	*clruntime.Engine
	problem     gemm.Problem
	state       *clruntime.State
	Left, right *tensor.Tensor // [pixels, batch·channels] and [batch, columns, taps·channels]
	job         layers.ProductOperands
	packed      map[gemm.Config]*layers.PackedWeights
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

// NewTrial places random operands for a problem on the device. The caller must close the trial.
func NewTrial(d *clruntime.Device, p gemm.Problem) (_ *Trial, err error) {
	t := &Trial{problem: p, packed: map[gemm.Config]*layers.PackedWeights{}}
	if t.Engine, err = d.OpenEngine(backend.Settings{}); err != nil {
		return nil, err
	}
	if err := t.allocate(); err != nil {
		return nil, errors.Join(err, t.Close())
	}
	return t, nil
}

func (t *Trial) allocate() (err error) {
	if t.state, err = t.NewRunState(); err != nil {
		return err
	}
	t.CloseWithEngine(t.state)
	p := t.problem
	t.Left = randomTensor(p.Left, p.Pixels().Len(), p.Batch, p.Channels)
	t.right = randomTensor(p.Right, p.Batch, p.Columns, p.Window.Taps()*p.Channels)
	place := func(x *tensor.Tensor, order ...int) backend.Operand {
		if err != nil {
			return backend.Operand{}
		}
		var buffer *opencl.Buffer
		if buffer, err = t.Context.NewBufferFrom(opencl.ReadWrite, x.Bytes()); err != nil {
			return backend.Operand{}
		}
		t.CloseWithEngine(buffer)
		return t.BufferOperand(buffer, x.Type(), ir.Dense(x.Shape()).Permute(order))
	}
	t.job = layers.ProductOperands{
		Left: place(t.Left, 1, 0, 2), Window: p.Window, ResultShape: ir.Shape{p.Batch, p.Rows, p.Columns},
		EpilogueOperands: []backend.Operand{place(ir.Zeros(tensor.Float32, p.Rows, p.Batch, p.Columns), 1, 0, 2)},
	}
	switch {
	case p.Constant:
	case p.Window.Exists():
		t.job.Right = place(t.right, 0, 1, 2)
	case err == nil: // the columns of a matrix that is not constant are usually contiguous
		var transposed []*tensor.Tensor
		if transposed, err = ref.Eval(context.Background(), ops.Transpose{Perm: []int{0, 2, 1}}, t.right); err == nil {
			t.job.Right = place(transposed[0], 0, 2, 1)
		}
	}
	if err != nil {
		return err
	}
	return t.moveLeftToArena()
}

// moveLeftToArena copies the left operand to the state's first arena, since only an arena can be read as an image. The
// arena has room to spare, so that no config makes it grow and lose its contents.
func (t *Trial) moveLeftToArena() error {
	var s clruntime.Recorder
	left := t.job.Left.With(ir.Dense(ir.Shape{t.Left.Len()}))
	elementwise.Copy(t.Engine, &s, s.Temporary(left.Type, left.Shape), left)
	s.Arenas[0] = clruntime.ViewedArenaBytes(s.Arenas[0])
	return t.state.Run(context.Background(), &s.Program, nil, nil)
}

// record returns the steps of a config.
func (t *Trial) record(m gemm.Config) (s *clruntime.Recorder, err error) {
	format := m.WeightFormat()
	if t.problem.Constant && t.packed[format] == nil {
		taps := t.problem.Window.Taps()
		v := ir.Dense(t.right.Shape())
		t.packed[format], err = layers.PackWeights(t.Engine, format, t.problem.Right, taps, t.right, v)
		if err != nil {
			return nil, err
		}
	}

	s = new(clruntime.Recorder)
	job := t.job
	job.Left.Buffer = s.Temporary(job.Left.Type, job.Left.Shape).Buffer // the first arena, which allocate has filled
	return s, layers.EmitPlainProduct(t.Engine, s, job, t.packed[format], t.problem, m)
}

// time returns what a config adds to a run. It stops early if that is far more than the best so far.
func (t *Trial) time(ctx context.Context, m gemm.Config, best time.Duration) (time.Duration, error) {
	s, err := t.record(m)
	if err != nil {
		return 0, err
	}
	least := time.Duration(math.MaxInt64)
	run := func(p *backend.Program) (err error) {
		for i := 0; err == nil && i <= timings && (i < 2 || least/4 < best); i++ {
			start := time.Now()
			err = t.state.Run(ctx, p, nil, nil)
			if i > 0 { // the first builds, and sets arguments
				least = min(least, time.Since(start)/time.Duration(len(p.Steps)/len(s.Steps)))
			}
		}
		return err
	}
	if err := run(&s.Program); err != nil || least > minTiming/2 {
		return least, err
	}

	repeats := min(2*minTiming/max(least, 1), maxRepeats)
	err = run(&backend.Program{Steps: slices.Repeat(s.Steps, int(repeats)), Arenas: s.Arenas, Constants: s.Constants})
	return least, err
}

// Check compares a config with the reference. A product is linear, so its columns, summed with random signs, must be
// what the reference makes of weights summed alike. That tests every result at the cost of one column.
func (t *Trial) Check(ctx context.Context, m gemm.Config) error {
	p := t.problem
	out := t.job.EpilogueOperands[0].Buffer.Memory.(*clruntime.Memory)
	s, err := t.record(m)
	if err != nil {
		return err
	}

	got := slices.Repeat([]float32{float32(math.NaN())}, p.Rows*p.Batch*p.Columns)
	if err := errors.Join(out.Write(opencl.Bytes(got)), t.state.Run(ctx, &s.Program, nil, nil),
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
	relative := 1e-4
	if p.HalfMath || m.UsesTensorCores() {
		relative = 1e-2
	}

	tolerance := relative * math.Sqrt(float64(p.Columns)*float64(p.Depth())) / 3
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
func (t *Trial) reference(ctx context.Context, signs []float64) ([]float64, error) {
	p := t.problem
	axes := t.problem.Window.Axes
	if !p.Window.Exists() {
		axes = gemm.WindowOf(nil).Axes
	}
	depth := p.Window.Taps() * p.Channels
	summed := make([]float64, p.Batch*depth)
	for i, v := range ir.ToFloat64(t.right) {
		summed[i/depth/p.Columns*depth+i%depth] += signs[i/depth%p.Columns] * v
	}

	z, y, x := axes[2], axes[1], axes[0]
	window := ops.Window{Pads: make([]int, 6)}
	extra := make([]int, 3)
	for i, s := range []ops.WindowAxis{z, y, x} {
		window.Strides, window.Dilations = append(window.Strides, s.Stride), append(window.Dilations, s.Dilation)
		window.Pads[i] = s.Before
		window.Pads[3+i] = s.After
		if p.Window.Transposed {
			extra[i] = s.Out + s.Before + s.After - (s.In-1)*s.Stride - s.Span()
		}
	}

	var op ir.Op = ops.Conv{Groups: p.Batch, Window: window}
	if p.Window.Transposed {
		op = ops.ConvTranspose{Groups: p.Batch, Window: window, OutputPadding: extra}
	}
	out, err := ref.Eval(ctx, op, tensor.Of(ir.ToFloat64(t.Left), append(p.Pixels(), p.Batch*p.Channels)...),
		tensor.Of(summed, p.Batch, z.Size, y.Size, x.Size, p.Channels))
	if err != nil {
		return nil, err
	}
	return ir.ToFloat64(out[0]), nil
}
