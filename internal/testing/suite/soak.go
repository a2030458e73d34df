package suite

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

const (
	soakGoroutines = 64
	soakShapes     = 80 // for each model: more than the plans that it keeps
	soakRounds     = 10
)

// soakModels draws each kind of model for a size.
var soakModels = []func(s *TestGraph, n int){
	func(s *TestGraph, n int) {
		same := ops.Window{AutoPad: ops.SameUpper}
		x := s.relu(s.Add(ops.Conv{Window: same, Groups: 1}, s.In(1, 5+n%9, 5+n/9, 8), s.Weights(24, 3, 3, 8)))
		s.Out(s.Add(ops.Softmax{Axis: -1}, s.Add(ops.Conv{Window: same, Groups: 24}, x, s.Weights(24, 3, 3, 1))))
	},
	func(s *TestGraph, n int) {
		x := s.Map(ir.Gelu, s.Add(ops.MatMul{}, s.In(2, 1+n, 64), s.Weights(64, 96)))
		scores := s.Add(ops.MatMul{}, x, s.Add(ops.Transpose{Perm: []int{0, 2, 1}}, x))
		s.Out(s.Add(ops.MatMul{}, s.Add(ops.Softmax{Axis: -1}, scores), x))
	},
	func(s *TestGraph, n int) {
		x := s.dequantisedInput(tensor.Uint8, 3+n, 40)
		y := s.Add(ops.MatMul{}, x, s.dequantisedWeights(schemes[0], 1, 40, 32))
		s.Out(s.quantised(y, tensor.Uint8), s.Add(ops.NonZero{}, s.Map(ir.Less, y, number(-1))))
	},
}

// A soakJob is a run with its result from when nothing else was running.
type soakJob struct {
	model    *anylane.Model
	in, want anylane.Tensors
}

func soakJobs(t *testing.T, options []anylane.Option) (jobs []soakJob) {
	for _, draw := range soakModels {
		var model *anylane.Model
		for n := range soakShapes {
			s := NewTestGraph(uint64(n))
			s.DynamicShapes = true
			draw(s, n)
			if n == 0 {
				model = s.Compile(t, options...)
			}
			jobs = append(jobs, soakJob{model: model, in: s.Inputs})
		}
	}
	for _, name := range []string{"mnist", "silero-vad", "resnet8-int8"} {
		c := ReadCase(t, name)
		jobs = append(jobs, slices.Repeat([]soakJob{{model: c.Check(t, options...), in: c.Inputs}}, soakShapes/8)...)
	}
	for i, job := range jobs {
		var err error
		if jobs[i].want, err = job.model.Run(t.Context(), job.in); err != nil {
			t.Fatal(err)
		}
	}
	return jobs
}

// do runs the job, and one time in sixteen lets its context end at about the same moment.
func (j soakJob) do(ctx context.Context, r *rand.Rand, out anylane.Tensors) error {
	if r.IntN(16) == 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Duration(r.IntN(2000))*time.Microsecond)
		defer cancel()
	}
	if err := j.model.RunInto(ctx, j.in, out); errors.Is(err, context.DeadlineExceeded) {
		return nil
	} else if err != nil {
		return err
	}
	for name, want := range j.want {
		if got := out[name]; !slices.Equal(got.Shape(), want.Shape()) || !slices.Equal(got.Bytes(), want.Bytes()) {
			return fmt.Errorf("%s differs from that of a run by itself: %w", name, Compare(got, want, 0))
		}
	}
	return nil
}

// A resourceUse is what must not grow.
type resourceUse struct{ heap, resident, goroutines, files, handles int64 }

func measureResources(handles func() int64) resourceUse {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	files, _ := os.ReadDir("/proc/self/fd")
	c := resourceUse{heap: int64(stats.HeapAlloc), goroutines: int64(runtime.NumGoroutine()), files: int64(len(files)),
		handles: handles()}
	pages, _ := os.ReadFile("/proc/self/statm")
	_, _ = fmt.Sscan(string(pages), new(int), &c.resident)
	c.resident *= int64(os.Getpagesize())
	return c
}

// Soak shares several models among many goroutines, for as long as ANYLANE_TEST_SOAK says or else two seconds. Every
// result must be the same, bit for bit, as from a run by itself, and nothing may grow in the second half.
func Soak(t *testing.T, handles func() int64, options ...anylane.Option) {
	length, err := time.ParseDuration(cmp.Or(os.Getenv("ANYLANE_TEST_SOAK"), "2s"))
	if err != nil {
		t.Fatal(err)
	}
	jobs := soakJobs(t, options)
	var runs atomic.Int64
	var counts []resourceUse
	for round := 0; round < soakRounds && !t.Failed(); round++ {
		var all sync.WaitGroup
		end := time.Now().Add(length / soakRounds)
		for g := range soakGoroutines {
			all.Go(func() {
				r := rand.New(rand.NewPCG(uint64(round), uint64(g)))
				out := anylane.Tensors{}
				for done := 0; done < 4 || time.Now().Before(end); done++ {
					if err := jobs[r.IntN(len(jobs))].do(t.Context(), r, out); err != nil {
						t.Error(err)
						return
					}
					runs.Add(1)
				}
			})
		}
		all.Wait()
		time.Sleep(20 * time.Millisecond) // for the goroutines to be gone
		counts = append(counts, measureResources(handles))
		t.Logf("after %d runs: %+v", runs.Load(), counts[round])
	}

	half, last := counts[len(counts)/2], counts[len(counts)-1]
	goGrew := last.heap > half.heap*5/4+4<<20 || last.goroutines > half.goroutines+int64(runtime.GOMAXPROCS(0))
	// Until every session has met its largest shapes, memory and handles still rise a little.
	nativeGrew := last.resident > half.resident*11/10+16<<20 || last.handles > half.handles*11/10
	if goGrew || last.files > half.files || nativeGrew && length >= time.Minute {
		t.Errorf("%+v has grown to %+v", half, last)
	}
}
