package fourier_test

import (
	"fmt"
	"math"
	"math/cmplx"
	"os"
	"slices"
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu"
	"github.com/anylane/anylane/internal/cpu/kernel/isa"
	"github.com/anylane/anylane/internal/cpu/kernel/vector"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/testing/suite"
	"github.com/anylane/anylane/internal/testing/testenv"
	"github.com/anylane/anylane/tensor"
)

var epsilons = map[tensor.Type]float64{tensor.Float32: 0x1p-23, tensor.Float64: 0x1p-52}

// A tester makes graphs of one type for one instruction set.
type tester struct {
	*testing.T
	typ tensor.Type
	on  anylane.Option
}

func eachSetAndType(t *testing.T, test func(tester)) {
	for _, features := range isa.Available() {
		if vector.Select(features).Name != features.String() { // an extension, with the kernels of its base
			continue
		}
		on := anylane.On(backend.NewDevice[anylane.Device](cpu.Driver{Features: features}))
		for _, typ := range []tensor.Type{tensor.Float32, tensor.Float64} {
			t.Run(fmt.Sprint(features, "/", typ), func(t *testing.T) { test(tester{t, typ, on}) })
		}
	}
}

func (t tester) in(s *suite.TestGraph, shape ...int) *ir.Value {
	return s.InputOf(s.RandomTensor(t.typ, shape...))
}

// check compares a graph with package ref, and returns the kernels that it ran.
func (t tester) check(name string, build func(s *suite.TestGraph)) (kernels []string) {
	t.Run(name, func(inner *testing.T) {
		s := suite.NewTestGraph(1)
		build(s)
		steps, err := s.Check(inner, 10*epsilons[t.typ], t.on).Profile(inner.Context(), s.Inputs)
		if err != nil {
			inner.Fatal(err)
		}
		for _, step := range steps {
			kernels = append(kernels, step.Kernel)
		}
	})
	return kernels
}

var everyKind = []ops.DFT{{}, {OneSided: true}, {Inverse: true}, {Inverse: true, OneSided: true}}

func dft(s *suite.TestGraph, op ops.DFT, x *ir.Value, length, axis int) *ir.Value {
	return s.Add(op, x, ir.Ints(length), ir.Ints(axis))
}

// One line takes the four-step FFT unless it is short, and many fill the lanes.
func TestLengths(t *testing.T) {
	lengths := []int{1, 2, 3, 4, 5, 7, 8, 10, 22, 32, 49, 60, 61, 67, 134, 225, 400, 509, 1024, 1155, 2 * 1009}
	eachSetAndType(t, func(t tester) {
		var kernels []string
		for _, n := range lengths {
			kernels = append(kernels, t.check(fmt.Sprint(n), func(s *suite.TestGraph) {
				for _, lines := range []int{1, 19} {
					if lines*n > 10_000 {
						lines = 2
					}
					for _, x := range []*ir.Value{t.in(s, lines, n, 1), t.in(s, lines, n, 2)} {
						for _, op := range everyKind {
							s.Out(dft(s, op, x, n, 1))
						}
					}
				}
			})...)
		}
		for _, kernel := range []string{"fft", "fft rows", "fft untangle"} {
			if !slices.Contains(kernels, kernel) {
				t.Errorf("no length ran the kernel %q", kernel)
			}
		}
		if slices.Contains(kernels, backend.ReferenceKernel) {
			t.Error("a length went to package ref")
		}
	})
}

func TestPaddingAndTruncation(t *testing.T) {
	eachSetAndType(t, func(t tester) {
		for _, c := range []struct{ lines, length int }{{17, 12}, {17, 64}, {9, 67}, {1, 1024}, {1, 675}, {1, 514}, {1, 509}} {
			t.check(fmt.Sprint(c), func(s *suite.TestGraph) {
				for _, given := range []int{0, 1, c.length/3 | 1, c.length - 1, c.length + 3} {
					for _, x := range []*ir.Value{t.in(s, c.lines, given, 1), t.in(s, c.lines, given, 2)} {
						for _, op := range everyKind {
							s.Out(dft(s, op, x, c.length, 1))
						}
					}
				}
			})
		}
	})
}

func TestAxesAndStrides(t *testing.T) {
	eachSetAndType(t, func(t tester) {
		for _, shape := range [][]int{{3, 34, 19}, {2, 67, 16}, {640, 1, 2}} {
			t.check(fmt.Sprint(shape), func(s *suite.TestGraph) {
				for parts := 1; parts <= 2; parts++ {
					x := t.in(s, append(slices.Clip(shape), parts)...)
					backwards := s.Add(ops.Slice{}, x, ir.Ints(-1, -1), ir.Ints(-999, -999), ir.Ints(0, 1), ir.Ints(-1, -1))
					repeated := s.Add(ops.Expand{}, t.in(s, shape[0], 1, shape[2], parts), ir.Ints(x.Shape...))
					for axis, n := range shape {
						for _, op := range everyKind {
							s.Out(dft(s, op, x, n, axis))
						}
						s.Out(dft(s, ops.DFT{}, backwards, n, axis), dft(s, ops.DFT{}, repeated, n, axis))

						// The planner has these written in their final order.
						s.Out(s.Add(ops.Transpose{Perm: []int{0, 2, 1, 3}}, dft(s, ops.DFT{OneSided: true}, x, n+2, axis)),
							s.Add(ops.Transpose{Perm: []int{3, 0, 1, 2}}, dft(s, ops.DFT{}, x, n+2, axis)))
					}
				}
			})
		}
	})
}

func stft(s *suite.TestGraph, signal, window *ir.Value, step, length int) *ir.Value {
	frames := s.Add(ops.Frames{Axis: 1}, signal, ir.Ints(window.Len()), ir.Ints(step))
	return dft(s, ops.DFT{OneSided: signal.Dim(-1) == 1}, s.Map(ir.Mul, frames, window), length, 2)
}

func TestWindows(t *testing.T) {
	eachSetAndType(t, func(t tester) {
		for _, c := range []struct{ frames, window, length int }{{21, 40, 40}, {21, 25, 32}, {21, 67, 67}, {21, 20, 15}, {1, 700, 1024}} {
			for parts := 1; parts <= 2; parts++ {
				kernels := t.check(fmt.Sprint(c, parts), func(s *suite.TestGraph) {
					s.Out(stft(s, t.in(s, min(3, c.frames), c.window+7*c.frames-1, parts), t.in(s, c.window, 1), 7, c.length))
				})
				if c.frames > 1 && !slices.Equal(kernels, []string{"fft"}) {
					t.Errorf("%v took the steps %q, want one that reads the signal in place", c, kernels)
				}
			}
		}
	})
}

// The oracle is the definition, for a sample of the results.
func TestError(t *testing.T) {
	lengths := []int{400, 509, 61 * 59, 1 << 14, 10007}
	if os.Getenv("ANYLANE_TEST_FULL") != "" {
		lengths = append(lengths, 1<<20, 1_000_000, 999_983)
	}
	eachSetAndType(t, func(t tester) {
		for _, n := range lengths {
			roots := make([]complex128, n)
			for j := range roots {
				roots[j] = cmplx.Rect(1, -2*math.Pi*float64((j+n/2)%n-n/2)/float64(n))
			}
			for parts := 1; parts <= 2; parts++ {
				s := suite.NewTestGraph(uint64(n))
				x := s.RandomTensor(t.typ, n, parts)
				s.Out(dft(s, ops.DFT{}, s.InputOf(x), n, 0))
				signal, got := ir.ToFloat64(x), s.Results(t, t.on)[0]

				const samples = 64
				var distance, norm float64
				for range samples {
					k := s.Random.IntN(n)
					want := definition(signal, parts, roots, k)
					distance = math.Hypot(distance, cmplx.Abs(complex(got[2*k], got[2*k+1])-want))
					norm = math.Hypot(norm, cmplx.Abs(want))
				}
				if off := distance / norm / epsilons[t.typ]; !(off <= 4) {
					t.Errorf("length %d with %d parts is off by %.2fε", n, parts, off)
				}
			}
		}
	})
}

// definition returns element k of a spectrum, by Kahan's compensated sum.
func definition(signal []float64, parts int, roots []complex128, k int) complex128 {
	var sum, lost complex128
	for j, root := 0, 0; j < len(roots); j, root = j+1, (root+k)%len(roots) {
		x := complex(signal[j*parts], signal[j*parts+parts-1]*float64(parts-1))
		term := x*roots[root] - lost
		next := sum + term
		sum, lost = next, next-sum-term
	}
	return sum
}

func TestANaNSpoilsOnlyItsOwnTransform(t *testing.T) {
	eachSetAndType(t, func(t tester) {
		for _, c := range []struct{ lines, length int }{{19, 15}, {19, 64}, {19, 67}, {3, 9000}, {3, 4099}} {
			s := suite.NewTestGraph(1)
			x := s.RandomTensor(t.typ, c.lines, c.length, 1)
			values := ir.ToFloat64(x)
			values[3], values[len(values)-3] = math.NaN(), math.Inf(1)
			ir.StoreFloats(x, values)
			s.Out(dft(s, ops.DFT{}, s.InputOf(x), c.length, 1))

			got := s.Results(t, t.on)[0]
			for at := 0; at < len(got); at += 2 {
				line, sum := at/2/c.length, got[at]+got[at+1]
				if isFinite := sum-sum == 0; isFinite == (line == 0 || line == c.lines-1) {
					t.Fatalf("%v: line %d has %v", c, line, got[at:at+2])
				}
			}
		}
	})
}

func TestThreadsChangeNothingAndAWarmRunAllocatesNothing(t *testing.T) {
	s := suite.NewTestGraph(1)
	s.Out(stft(s, s.In(2, 9000, 1), s.Weights(400, 1), 160, 400), dft(s, ops.DFT{OneSided: true}, s.In(2, 40000, 1), 40000, 1),
		dft(s, ops.DFT{Inverse: true}, s.In(10007, 2), 10007, 0))
	if !slices.EqualFunc(s.Results(t, anylane.Threads(1)), s.Results(t, anylane.Threads(3)), slices.Equal) {
		t.Error("three threads give other results than one")
	}

	model, out := s.Compile(t, anylane.Threads(1)), anylane.Tensors{}
	run := func() {
		if err := model.RunInto(t.Context(), s.Inputs, out); err != nil {
			t.Fatal(err)
		}
	}
	run()
	if allocations := testenv.WarmAllocations(run); allocations != 0 {
		t.Errorf("a warm run made %v allocations", allocations)
	}
}

func BenchmarkLengths(b *testing.B) {
	for _, lines := range []int{1, 96} {
		for _, n := range []int{100, 101, 512, 1000, 1009, 4096, 10_000, 10_007, 100_000, 100_003, 1_000_000, 999_983} {
			if lines*n > 1<<20 {
				continue
			}
			b.Run(fmt.Sprint(lines, "x", n), func(b *testing.B) {
				s := suite.NewTestGraph(1)
				s.Out(dft(s, ops.DFT{}, s.In(lines, n, 2), n, 1))
				model, out := s.Compile(b, anylane.Threads(1)), anylane.Tensors{}
				run := func() {
					if err := model.RunInto(b.Context(), s.Inputs, out); err != nil {
						b.Fatal(err)
					}
				}
				run()
				for b.Loop() {
					run()
				}
			})
		}
	}
}
