package anylane_test

import (
	"errors"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/testing/suite"
	"github.com/anylane/anylane/tensor"
)

// The tests in this file run on a fake clock, which stands still while a worker thread waits. They use none.
var oneThread = anylane.Threads(1)

const (
	mebibyte = 1 << 20
	// A fifth of measurable is two of the runtime's chunks. A forced scavenge can miss one, if it races the background's.
	measurable = 40 * mebibyte
	// beforeExpiry and afterExpiry lie on either side of the time for which memory is kept.
	beforeExpiry = 28 * time.Second
	afterExpiry  = 32 * time.Second
)

func runtimeMetric(name string) int64 {
	sample := []metrics.Sample{{Name: name}}
	metrics.Read(sample)
	return int64(sample[0].Value.Uint64())
}

// heapBacked returns the bytes of the heap that have not gone back to the system. It does not collect.
func heapBacked() int64 {
	return runtimeMetric("/memory/classes/heap/objects:bytes") + runtimeMetric("/memory/classes/heap/free:bytes")
}

func bytesAllocated() int64 { return runtimeMetric("/gc/heap/allocs:bytes") }

// A workload is a model whose first input says how many float32 it works on. Each kind keeps its memory in another
// place.
type workload func(s *suite.TestGraph, wide, count *ir.Value) *ir.Value

func total(s *suite.TestGraph, x *ir.Value) *ir.Value {
	return s.Add(ops.Reduce{Kind: ops.ReduceSum}, x)
}

var workloads = map[string]workload{
	"arena":  func(s *suite.TestGraph, wide, _ *ir.Value) *ir.Value { return total(s, s.Map(ir.Neg, wide)) },
	"output": func(s *suite.TestGraph, wide, _ *ir.Value) *ir.Value { return s.Map(ir.Neg, wide) },
	"between stages": func(s *suite.TestGraph, wide, _ *ir.Value) *ir.Value {
		return s.Add(ops.NonZero{}, s.Map(ir.Less, wide, s.Map(ir.Neg, s.Map(ir.Abs, wide))))
	},
	"loop": func(s *suite.TestGraph, wide, _ *ir.Value) *ir.Value {
		var body ir.Builder
		body.Input("", ir.Info{Type: tensor.Int64})
		going := body.Input("", ir.Info{Type: tensor.Bool})
		body.Graph.Outputs = []*ir.Value{going, body.Map(ir.Neg, body.Input("", wide.Like()))}
		return total(s, s.Add(ir.Loop{Body: &body.Graph, Carried: 1}, ir.Ints(2), nil, wide))
	},
	"plan": func(s *suite.TestGraph, _, count *ir.Value) *ir.Value { // the planner works out the range, and keeps it
		length := s.Add(ops.Reshape{}, count, ir.Ints[int]())
		places := s.Add(ops.Range{}, ir.Scalar(tensor.Int64, 0), length, ir.Scalar(tensor.Int64, 1))
		one := s.Add(ops.Expand{}, s.Cast(s.In(), tensor.Int64), s.Add(ops.Gather{}, places, ir.Ints(1)))
		return s.Add(ops.Gather{}, places, s.Map(ir.Sub, one, one))
	},
}

// compile returns the model, and a function that runs it on so many bytes.
func (w workload) compile(options ...anylane.Option) (*anylane.Model, func(t testing.TB, bytes int) error) {
	s := suite.NewTestGraph(1)
	count := s.InputOf(tensor.Of([]int64{2}, 1))
	s.Out(w(s, s.Add(ops.Expand{}, s.In(), count), count))
	model := must(anylane.Compile(s.Public(), options...))

	return model, func(t testing.TB, bytes int) error {
		in := anylane.Tensors{}
		for name, given := range s.Inputs {
			in[name] = given
		}
		in["in0"] = tensor.Of([]int64{int64(bytes / 4)}, 1)
		_, err := model.Run(t.Context(), in)
		return err
	}
}

// runFor calls run at intervals, for a length of time.
func runFor(t *testing.T, length, interval time.Duration, run func() error) {
	t.Helper()
	for end := time.Now().Add(length); time.Now().Before(end); time.Sleep(interval) {
		if err := run(); err != nil {
			t.Fatal(err)
		}
	}
	synctest.Wait()
}

func TestMemoryThatNoRunNeedsGoesBackToTheSystem(t *testing.T) {
	const large = measurable
	afterwards := map[string]func(model *anylane.Model, small func() error) error{
		"idle":       func(*anylane.Model, func() error) error { return nil },
		"small runs": func(_ *anylane.Model, small func() error) error { return small() },
		"closed":     func(model *anylane.Model, _ func() error) error { return model.Close() },
	}
	for kind, w := range workloads {
		for name, then := range afterwards {
			t.Run(kind+"/"+name, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					model, run := w.compile(oneThread)
					defer model.Close()
					debug.FreeOSMemory()
					before := heapBacked()

					if err := run(t, large); err != nil {
						t.Fatal(err)
					}
					if grown := heapBacked() - before; grown < large/2 {
						t.Fatalf("the large run took only %d bytes", grown)
					}

					runFor(t, afterExpiry, 400*time.Millisecond, func() error {
						return then(model, func() error { return run(t, 64) })
					})
					if kept := heapBacked() - before; kept > large/5 {
						t.Errorf("%d bytes have not gone back", kept)
					}
				})
			})
		}
	}
}

func TestASteadyLoadDoesNotReallocate(t *testing.T) {
	const large = 8 * mebibyte
	synctest.Test(t, func(t *testing.T) {
		model, run := workloads["arena"].compile(oneThread)
		defer model.Close()
		cycle := func() error {
			err := run(t, large)
			runFor(t, beforeExpiry, 7*time.Second, func() error { return run(t, large/8) })
			return err
		}
		runFor(t, time.Second, time.Nanosecond, cycle)

		allocated, collections := bytesAllocated(), runtimeMetric("/gc/cycles/forced:gc-cycles")
		runFor(t, 5*time.Minute, time.Nanosecond, cycle)
		if bytes := bytesAllocated() - allocated; bytes > large/16 {
			t.Errorf("%d bytes were allocated", bytes)
		}
		if forced := runtimeMetric("/gc/cycles/forced:gc-cycles") - collections; forced > 0 {
			t.Errorf("%d collections were forced", forced)
		}
	})
}

func TestAWarmRunAllocatesNothingAsTimePasses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := suite.NewTestGraph(1)
		s.Out(s.Add(ops.Softmax{Axis: 1}, s.Add(ops.MatMul{}, s.In(4, 8), s.Weights(8, 8))))
		model, out := s.Compile(t, oneThread), anylane.Tensors{}
		allocations := testing.AllocsPerRun(20, func() {
			time.Sleep(beforeExpiry)
			if err := model.RunInto(t.Context(), s.Inputs, out); err != nil {
				t.Fatal(err)
			}
		})
		if allocations > 0 {
			t.Errorf("a run and the wait before it allocate %v times", allocations)
		}
	})
}

func TestAStreamKeepsOnlyWhatItCarries(t *testing.T) {
	const large = measurable
	for name, size := range map[string]int{"idle": large, "started afresh": 64} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := suite.NewTestGraph(1)
				s.DynamicShapes = true
				s.Out(s.Map(ir.Neg, s.In(1, 1)))
				stream := must(s.Compile(t, oneThread).NewStream(map[string]string{"out0": "in0"}))
				defer stream.Close()
				start := func(bytes int) anylane.Tensors {
					return anylane.Tensors{"in0": tensor.Of(slices.Repeat([]float32{3}, bytes/4), bytes/4, 1)}
				}
				debug.FreeOSMemory()
				before := heapBacked()

				must(stream.Run(t.Context(), start(large)))
				must(stream.Run(t.Context(), start(size)))
				runFor(t, afterExpiry, time.Second, func() (err error) {
					for i := 0; i < 2 && size < large && err == nil; i++ {
						_, err = stream.Run(t.Context(), nil)
					}
					return err
				})
				if kept := heapBacked() - before; kept > int64(size+large/5) {
					t.Errorf("%d bytes are kept for a value of %d", kept, size)
				}

				must(stream.Run(t.Context(), nil))
				if got := must(stream.Carried(t.Context(), "in0")); !slices.Equal(got.Bytes(),
					start(size)["in0"].Bytes()) {
					t.Errorf("the carried value has changed to %v", got)
				}
			})
		})
	}
}

func TestTheTimerDoesNotKeepADroppedModelAlive(t *testing.T) {
	const large = 16 * mebibyte
	before := heapInUse()
	_, run := workloads["arena"].compile(oneThread)
	if err := run(t, large); err != nil {
		t.Fatal(err)
	}
	if after := heapInUse(); after > before+large/2 {
		t.Errorf("the heap grew from %d to %d bytes", before, after)
	}
}

func TestRunBytesCountsTheScratchOfThreads(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(8))
	s := suite.NewTestGraph(1)
	scores := s.Add(ops.MatMul{}, s.In(8, 4, 32), s.In(8, 32, 4096))
	s.Out(s.Add(ops.MatMul{}, s.Add(ops.Softmax{Axis: -1}, scores), s.In(8, 4096, 32)))

	for _, threads := range []int{1, 8} {
		model := s.Compile(t, anylane.Threads(threads))
		before := bytesAllocated()
		must(model.Run(t.Context(), s.Inputs))
		taken := bytesAllocated() - before

		for limit, refused := range map[int64]bool{taken * 3 / 4: true, taken * 5 / 4: false} {
			model := s.Compile(t, anylane.Threads(threads), anylane.Limit(anylane.Limits{RunBytes: limit}))
			if _, err := model.Run(t.Context(), s.Inputs); errors.Is(err, anylane.ErrLimit) != refused {
				t.Errorf("%d threads take %d bytes, and a limit of %d gives %v", threads, taken, limit, err)
			}
		}
	}
}
