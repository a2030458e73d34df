//go:build linux && amd64

package clgpu

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/clgpu/clruntime"
	"github.com/anylane/anylane/internal/clgpu/gemm"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/opencl"
	"github.com/anylane/anylane/tensor"
)

// memories are the two ways in which a port reaches the device.
var memories = map[string]overrides{"shared": {unifiedMemory: uint32(1)}, "separate": {unifiedMemory: uint32(0)}}

// twoInputs has ports large enough to be lent, and an input that the first step does not need.
func twoInputs() *testGraph {
	s := newTestGraph()
	x := s.Add(ops.Softmax{Axis: 1}, s.Add(ops.MatMul{}, s.In(2048, 8), s.Weights(8, 12)))
	s.Out(s.Map(ir.Add, x, s.In(2048, 12)))
	return s
}

func onEachMemory(t *testing.T, test func(t *testing.T, d *Driver, b *driverCounters)) {
	for name, p := range memories {
		t.Run(name, func(t *testing.T) {
			device, b := forwarded(t, p)
			test(t, newDriver(t, device, sharedCache()), b)
		})
	}
}

func TestWarmRuns(t *testing.T) {
	onEachMemory(t, func(t *testing.T, d *Driver, b *driverCounters) {
		s := twoInputs()
		d.Family.MaxQueuedFlops = 1 // a marker after every step
		m := s.compile(t, d)
		in := s.Inputs
		out := anylane.Tensors{}
		run := func() { check(t, m.RunInto(t.Context(), in, out)) }
		run()
		live := b.live.Load()
		arguments := b.arguments.Load()
		copied := b.toHost.Load() + b.toDevice.Load()
		if allocations := testing.AllocsPerRun(1000, run); allocations > 0 && !raceDetector {
			t.Errorf("a warm run allocates %v times", allocations)
		}

		if b.live.Load() != live {
			t.Errorf("the live handles went from %d to %d", live, b.live.Load())
		}
		if d.CL.UnifiedMemory && (copied != 0 || b.toHost.Load()+b.toDevice.Load() != 0) {
			t.Errorf("%d bytes were copied where memory is shared", b.toHost.Load()+b.toDevice.Load())
		}

		if !d.CL.UnifiedMemory && b.arguments.Load() != arguments {
			t.Errorf("%d arguments were set again", b.arguments.Load()-arguments)
		}
		for _, x := range s.Inputs {
			copy(x.Bytes(), s.noise(x.Shape()...).Bytes())
		}
		run()
		check(t, s.compare(t, out))
	})
}

func TestInputsThatOverlapOrAreNotAligned(t *testing.T) {
	device, b := forwarded(t, memories["shared"])
	s := newTestGraph()
	n := clruntime.MinZeroCopyBytes
	all := ir.Elements[float32](s.noise(2*n + 1))
	s.Out(s.Map(ir.MulAdd, s.InputOf(tensor.Of(all[:n], n)), s.InputOf(tensor.Of(all[:n], n)),
		s.InputOf(tensor.Of(all[n+1:], n))))
	s.run(t, s.compile(t, newDriver(t, device, sharedCache())))
	if b.lent.Load() != int64(2*4*n) {
		t.Errorf("%d bytes were lent, expected those of the first input and of the output", b.lent.Load())
	}
}

// Every call that can fail does so in turn, from making the context to reading the result.
func TestEveryFailureIsAnError(t *testing.T) {
	s := twoInputs()
	onEachMemory(t, func(t *testing.T, warm *Driver, b *driverCounters) {
		s.verify(t, warm, backend.F32)
		step := int64(7)
		if full() {
			step = 1
		}

		for call, live := int64(1), b.live.Load(); ; call += step {
			d := newDriver(t, warm.CL, sharedCache())
			b.failIn.Store(call)
			m, err := s.tryCompile(d, backend.F32)
			out := anylane.Tensors{}
			if err == nil {
				err = m.RunInto(t.Context(), s.Inputs, out)
			}
			spared := b.failIn.Swap(0) > 0
			// A failure to load or to save a binary is no error.
			if _, reported := errors.AsType[*opencl.Error](err); err == nil {
				check(t, s.compare(t, out))
			} else if !reported || spared {
				t.Errorf("call %d: %v", call, err)
			}
			if m != nil {
				s.run(t, m)
				check(t, m.Close())
			}
			check(t, d.Close())
			if b.live.Load() != live {
				t.Fatalf("call %d leaks %d handles: %v", call, b.live.Load()-live, err)
			}
			if spared {
				return
			}
		}
	})
}

func TestTooLargeForTheDevice(t *testing.T) {
	device, _ := forwarded(t, overrides{maxMemAllocSize: uint64(64 << 10)})
	d := newDriver(t, device, sharedCache())
	s := newTestGraph()
	s.Out(s.Add(ops.MatMul{}, s.In(1, 200), s.Weights(200, 100)))
	_, err := s.tryCompile(d, backend.F32)
	says(t, err, errors.ErrUnsupported, "MatMul", "65536")
	if left := s.Check(t, 1e-5, anylane.On(backend.NewDevice[anylane.Device](d))).Fallbacks(); len(left) != 1 {
		t.Errorf("the nodes on the CPU are %v", left)
	}

	s = newTestGraph()
	s.Out(s.relu(s.In(20000)))
	says(t, s.compile(t, d).RunInto(t.Context(), s.Inputs, anylane.Tensors{}), opencl.ErrOutOfMemory, "80000")
}

func TestModelOutlivesItsDevice(t *testing.T) {
	device, _ := forwarded(t, nil)
	d := newDriver(t, device, sharedCache())
	s := twoInputs()
	m := s.compile(t, d)
	check(t, d.Close())
	s.run(t, m)
	_, err := s.tryCompile(d, backend.F32)
	says(t, err, clruntime.ErrClosed)
}

func TestManyGoroutinesOnAColdCache(t *testing.T) {
	device, b := forwarded(t, nil)
	d := newDriver(t, device, t.TempDir())
	s := twoInputs()
	var shared *anylane.Model
	var once sync.Once
	var all sync.WaitGroup
	for range 32 {
		all.Go(func() {
			m, err := s.tryCompile(d, backend.F32)
			if err != nil {
				t.Error(err)
				return
			}
			t.Cleanup(func() { check(t, m.Close()) })
			once.Do(func() { shared = m })
			for _, m := range []*anylane.Model{m, shared} {
				out := anylane.Tensors{}
				if err := errors.Join(m.RunInto(t.Context(), s.Inputs, out), s.compare(t, out)); err != nil {
					t.Error(err)
				}
			}
		})
	}

	all.Wait()
	if b.sources.Load() != int64(len(d.Library.Programs)) {
		t.Errorf("%d programs were built for %d functions", b.sources.Load(), len(d.Library.Programs))
	}
}

func TestNewShapesBuildNothing(t *testing.T) {
	for _, name := range subset(familyNames(), len(gemm.Families)+1) {
		device, b := forwarded(t, nil)
		d := withFamily(newDriver(t, device, ""), name)
		s := newTestGraph()
		s.DynamicShapes = true
		x := s.relu(s.conv(s.In(1, 1, 1, 3), s.Weights(36, 3, 3, 3), s.Weights(36), 1, 1))
		x = s.Map(ir.Mul, s.conv(x, s.Weights(36, 3, 3, 1), nil, 1, 36), s.In(1, 1, 1, 36))
		scores := s.Add(ops.MatMul{}, x, s.Add(ops.Transpose{Perm: []int{0, 1, 3, 2}}, x))
		scores = s.Map(ir.Div, scores, ir.Scalar(tensor.Float32, 1e4))
		s.Out(s.Add(ops.Reduce{Kind: ops.ReduceMean}, s.Add(ops.MatMul{}, s.Add(ops.Softmax{Axis: 3}, scores), x),
			ir.Ints(1)))
		m := s.compile(t, d)
		s.run(t, m)
		before := maps.Clone(d.Library.Programs)
		built := during(&b.sources, func() {
			for i := range 1000 {
				n := 1 + i%4
				if full() || i%23 == 0 {
					s.Inputs = anylane.Tensors{"in0": s.noise(n, 1+i/4%10, 1+i/40, 3), "in1": s.noise(n, 1, 1, 36)}
					s.run(t, m)
				}
			}
		})
		if built != 0 {
			t.Errorf("%s: new shapes built %d programs", name, built)
		}
		for spec := range d.Library.Programs {
			if before[spec] == nil {
				t.Errorf("%s: a new shape needed %s with %s", name, spec.Kernel, spec.Defines)
			}
		}
		check(t, errors.Join(m.Close(), d.Close()))
	}
}

func TestWinogradBuildsNothingForNewShapes(t *testing.T) {
	device, b := forwarded(t, nil)
	d := withFamily(newDriver(t, device, ""), opencl.Mali)
	s := newTestGraph()
	s.DynamicShapes = true
	x := s.conv(s.In(1, 16, 16, 3), s.Weights(64, 3, 3, 3), nil, 2, 1)
	s.Out(s.conv(x, s.Weights(64, 3, 3, 64), nil, 1, 1))
	m := s.compile(t, d)
	s.run(t, m)

	built := during(&b.sources, func() {
		for _, side := range []int{2, 50, 7} {
			s.Inputs = anylane.Tensors{"in0": s.noise(1, side, side, 3)}
			s.run(t, m)
		}
	})
	if built != 0 {
		t.Errorf("new shapes built %d programs", built)
	}
}

func TestStreamKeepsItsCacheOnTheDevice(t *testing.T) {
	onEachMemory(t, func(t *testing.T, d *Driver, b *driverCounters) {
		s := newTestGraph()
		s.DynamicShapes = true
		cache := s.Add(ops.Concat{}, s.In(1, 1024), s.In(1, 1024))
		s.Out(cache, s.Add(ops.Reduce{}, cache))
		m := s.compile(t, d)
		stream, err := m.NewStream(map[string]string{"out0": "in0"})
		check(t, err)
		const tokens = 20
		in := maps.Clone(s.Inputs)
		out := anylane.Tensors{}
		for range tokens {
			check(t, stream.RunInto(t.Context(), in, out))
			delete(in, "in0")
		}

		if b.toHost.Load() != 4*tokens || b.lent.Load() != 0 {
			t.Errorf("%d bytes came to the host and %d were lent, expected %d and none",
				b.toHost.Load(), b.lent.Load(), 4*tokens)
		}
		carried, err := stream.Carried(t.Context(), "in0")
		want := append(s.Inputs["in0"].Bytes(), slices.Repeat(s.Inputs["in1"].Bytes(), tokens)...)
		check(t, err)
		if !slices.Equal(carried.Bytes(), want) {
			t.Error("the cache is not the tokens in order")
		}
	})
}

// lateCancel is a context that is cancelled once the driver has seen a number of launches.
type lateCancel struct {
	context.Context
	board    *driverCounters
	launches int64
}

func (c lateCancel) Err() error {
	if c.board.launches.Load() >= c.launches {
		return context.Canceled
	}
	return nil
}

func TestCancellationStopsBetweenSteps(t *testing.T) {
	onEachMemory(t, func(t *testing.T, d *Driver, b *driverCounters) {
		s := twoInputs()
		m := s.compile(t, d)
		ctx := lateCancel{t.Context(), b, b.launches.Load() + 1}
		says(t, m.RunInto(ctx, s.Inputs, anylane.Tensors{}), context.Canceled)
		if b.launches.Load() != ctx.launches {
			t.Errorf("%d steps ran after the cancellation", b.launches.Load()-ctx.launches)
		}
		s.run(t, m)
	})
}
