package layers

import (
	"errors"
	"slices"
	"testing"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/kernel/isa"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/testing/testenv"
	"github.com/anylane/anylane/tensor"
)

// A stepRecorder is the builder of an operator that only emits steps.
type stepRecorder struct {
	backend.Builder
	program backend.Program
}

func (r *stepRecorder) Emit(kernel string, work any) {
	r.program.Steps = append(r.program.Steps, backend.Step{Kernel: kernel, Work: work})
}

// planAlone returns a function that runs one operator on operands of the caller's choice, as the planner might place them.
func planAlone(t testing.TB, prepare task.Preparer, op ir.Op, out backend.Operand, in ...backend.Operand) func() error {
	t.Helper()
	e, recorder, ctx := task.NewEngine(isa.Available()[0], 2), &stepRecorder{}, t.Context()
	if err := prepare(e, &ir.Node{Op: op}).Plan(recorder, in, []backend.Operand{out}); err != nil {
		t.Fatal(err)
	}
	state, err := e.NewState()
	if err != nil {
		t.Fatal(err)
	}
	return func() error { return state.Run(ctx, &recorder.program, nil, nil) }
}

func operandOf(t *tensor.Tensor) backend.Operand {
	return backend.Operand{View: ir.Dense(t.Shape()), Type: t.Type(), Buffer: task.ConstantBuffer(t.Bytes())}
}

func indices(list ...int64) backend.Operand { return operandOf(tensor.Of(list, len(list))) }

// counting returns whole numbers from the first on, which halves hold exactly up to 2,048.
func counting(typ tensor.Type, first int, shape ...int) *tensor.Tensor {
	t := tensor.New(typ, shape...)
	values := make([]float64, t.Len())
	for i := range values {
		values[i] = float64((first + i) % 2048)
	}
	ir.StoreFloats(t, values)
	return t
}

func firstRows(cache backend.Operand, count int) backend.Operand {
	return cache.With(cache.Slice(ops.CacheAxis, 0, count, 1))
}

var cacheTypes = []tensor.Type{tensor.Float32, tensor.Float16}

func TestCacheWriteTakesAnyMixOfTypes(t *testing.T) {
	const heads, capacity, past, added, length, size = 3, 11, 6, 3, 9, 19
	starts, ends := []int64{6, 2}, []int64{9, 3}
	check := func(old, rows, result *tensor.Tensor) {
		isInPlace, in, out := old == result, operandOf(old), operandOf(result)
		if isInPlace {
			in = out
		}

		want, kept, fresh := ir.ToFloat64(result), ir.ToFloat64(old), ir.ToFloat64(rows)
		for i := range want {
			head, row := i/size/capacity, i/size%capacity
			start, end := int(starts[head/heads]), int(ends[head/heads])
			switch {
			case row < start:
				want[i] = kept[i]
			case row < end:
				want[i] = fresh[(head*added+row-start)*size+i%size]
			case row < length && !isInPlace:
				want[i] = 0
			}
		}

		run := planAlone(t, CacheWrite, ops.CacheWrite{}, firstRows(out, length), firstRows(in, past), operandOf(rows),
			indices(starts...), indices(ends...))
		if err := run(); err != nil || !slices.Equal(ir.ToFloat64(result), want) {
			t.Errorf("%v and %v into %v, in place %t: wrong, with the error %v", old.Type(), rows.Type(), result.Type(), isInPlace, err)
		}
		if n := testenv.WarmAllocations(func() { _ = run() }); n != 0 {
			t.Errorf("%v allocations", n)
		}
	}

	for _, pastType := range cacheTypes {
		for _, rowType := range cacheTypes {
			old, rows := counting(pastType, 1, 2, heads, capacity, size), counting(rowType, 1500, 2, heads, added, size)
			for _, resultType := range cacheTypes {
				check(old, rows, counting(resultType, 77, 2, heads, capacity, size))
			}
			check(old, rows, old)
		}
	}
}

func TestBadBoundsLeaveACacheAsItWas(t *testing.T) {
	for _, bounds := range [][2]int64{{-1, 1}, {7, 8}, {3, 2}, {3, 6}, {6, 8}, {0, 0}, {1 << 62, 1<<62 + 1}} {
		cache := counting(tensor.Float32, 1, 2, 1, 9, 4)
		before, whole := cache.Clone(), operandOf(cache)
		run := planAlone(t, CacheWrite, ops.CacheWrite{}, firstRows(whole, 7), firstRows(whole, 6),
			operandOf(counting(tensor.Float32, 500, 2, 1, 2, 4)), indices(1, bounds[0]), indices(3, bounds[1]))
		if err := run(); !errors.Is(err, ops.ErrCacheBounds) || !slices.Equal(cache.Bytes(), before.Bytes()) {
			t.Errorf("the bounds %v give the error %v and %v", bounds, err, ir.ToFloat64(cache))
		}
	}
}

func benchmarkRun(b *testing.B, run func() error) {
	for b.Loop() {
		if err := run(); err != nil {
			b.Fatal(err)
		}
	}
}

// BenchmarkCacheWrite adds one token in place. Its time includes that of beginning and ending a run.
func BenchmarkCacheWrite(b *testing.B) {
	for _, typ := range cacheTypes {
		b.Run(typ.String(), func(b *testing.B) {
			cache, row := operandOf(tensor.New(typ, 1, 2, 2048, 64)), operandOf(counting(tensor.Float32, 0, 1, 2, 1, 64))
			benchmarkRun(b, planAlone(b, CacheWrite, ops.CacheWrite{}, cache, cache, row, indices(1000), indices(1001)))
		})
	}
}

// BenchmarkRotary turns the 14 heads of one token.
func BenchmarkRotary(b *testing.B) {
	for name, op := range map[string]ops.Rotary{"apart": {}, "interleaved": {Interleaved: true}} {
		b.Run(name, func(b *testing.B) {
			heads := func() backend.Operand { return operandOf(counting(tensor.Float32, 0, 1, 14, 1, 64)) }
			table := operandOf(counting(tensor.Float32, 0, 2048, 32))
			benchmarkRun(b, planAlone(b, Rotary, op, heads(), heads(), table, table, operandOf(tensor.Of([]int64{1000}, 1, 1))))
		})
	}
}
