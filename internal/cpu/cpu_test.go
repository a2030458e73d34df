package cpu_test

import (
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu"
	"github.com/anylane/anylane/internal/cpu/kernel/isa"
	"github.com/anylane/anylane/internal/cpu/kernel/vector"
	"github.com/anylane/anylane/internal/cpu/quantised"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/testing/suite"
	"github.com/anylane/anylane/tensor"
)

// eachSet leaves out the extensions, which differ from their bases only in integer products.
func eachSet(t *testing.T, test func(t *testing.T, on anylane.Option)) { eachOf(t, false, test) }

func eachOf(t *testing.T, extensions bool, test func(t *testing.T, on anylane.Option)) {
	for _, features := range isa.Available() {
		name, only := features.String(), os.Getenv("ANYLANE_ISA")
		isExtension := vector.Select(features).Name != name
		if isExtension == extensions && (only == "" || only == name) {
			t.Run(name, func(t *testing.T) {
				test(t, anylane.On(backend.NewDevice[anylane.Device](cpu.Driver{Features: features})))
			})
		}
	}
}

// eachWith runs a test on the kernels in Go for some features, and at each level of this processor that has those.
func eachWith(t *testing.T, needed isa.Features, test func(t *testing.T, on anylane.Option)) {
	for i, features := range append(isa.Available(), needed) {
		name := features.String()
		if i == len(isa.Available()) {
			name += " in Go"
		} else if features.Has(isa.AMX) && !isa.PermitAMX() {
			continue
		}
		if features.Has(needed) {
			t.Run(name, func(t *testing.T) {
				test(t, anylane.On(backend.NewDevice[anylane.Device](cpu.Driver{Features: features})))
			})
		}
	}
}

func TestOperators(t *testing.T) {
	eachSet(t, func(t *testing.T, on anylane.Option) { suite.Operators(t, nil, 1e-5, on) })
	eachOf(t, true, func(t *testing.T, on anylane.Option) {
		suite.Operators(t, func(name string) bool { return strings.HasPrefix(name, "integer/") }, 1e-5, on)
	})
}

func TestRecurrentVariants(t *testing.T) {
	for _, extensions := range []bool{false, true} {
		eachOf(t, extensions, func(t *testing.T, on anylane.Option) { suite.RecurrentVariants(t, 1e-5, on) })
	}
}

func TestAlgebra(t *testing.T) {
	eachSet(t, func(t *testing.T, on anylane.Option) { suite.Algebra(t, on) })
}

func TestSmallIntegerProducts(t *testing.T) {
	limits := &quantised.SmallLimits
	defer func(rows int) { limits.Rows = rows }(limits.Rows)
	for way, rows := range map[string]int{"prepared": limits.Rows, "driver": 0} {
		limits.Rows = rows
		t.Run(way, func(t *testing.T) {
			for _, extensions := range []bool{false, true} {
				eachOf(t, extensions, func(t *testing.T, on anylane.Option) { suite.SmallIntegerProducts(t, on) })
			}
		})
	}
}

func TestSpecialValues(t *testing.T) {
	eachSet(t, func(t *testing.T, on anylane.Option) { suite.SpecialValues(t, nil, on) })
}

func TestAnswers(t *testing.T) {
	eachSet(t, func(t *testing.T, on anylane.Option) { suite.Answers(t, on) })
}

func TestFormats(t *testing.T) {
	for _, extensions := range []bool{false, true} {
		eachOf(t, extensions, func(t *testing.T, on anylane.Option) { suite.Formats(t, on) })
	}
}

func TestVariables(t *testing.T) {
	for _, extensions := range []bool{false, true} {
		eachOf(t, extensions, func(t *testing.T, on anylane.Option) { suite.Variables(t, on) })
	}
}

func TestModels(t *testing.T) {
	eachSet(t, func(t *testing.T, on anylane.Option) {
		suite.Models(t, slices.Concat(suite.FloatModels, suite.DynamicModels, suite.QuantisedModels,
			suite.TFLiteModels), on)
	})
	eachOf(t, true, func(t *testing.T, on anylane.Option) {
		suite.Models(t, slices.Concat(suite.QuantisedModels, suite.TFLiteModels), on)
	})
}

func TestQuantisedModelsRunOnIntegerKernels(t *testing.T) {
	for _, name := range []string{"shufflenet-int8", "squeezenet-qdq", "vittrack-int8", "resnet8-int8", "mobilenet-v2-uint8"} {
		c, products := suite.ReadCase(t, name), 0
		steps, err := c.Check(t).Profile(t.Context(), c.Inputs)
		if err != nil {
			t.Fatal(err)
		}
		for _, s := range steps {
			if strings.HasPrefix(s.Kernel, "int8 ") && s.Kernel != "int8 input" {
				products++
			}
			// The convolutions of vittrack are not quantised in its file.
			if s.Kernel == "plain" || strings.HasPrefix(s.Node, "Conv") && name != "vittrack-int8" {
				t.Errorf("%s: %s ran on the kernel %q", name, s.Node, s.Kernel)
			}
		}
		if products < 10 {
			t.Errorf("%s has only %d integer products", name, products)
		}
	}
}

// BenchmarkProduct multiplies 1024×1024 matrices on one thread. Each product is set beside the peak as measured just
// before it, since a shared machine changes speed.
func BenchmarkProduct(b *testing.B) {
	const n = 1024
	driver, err := cpu.Default()
	if err != nil {
		b.Fatal(err)
	}
	for name, right := range map[string]func(*suite.TestGraph, ...int) *ir.Value{
		"weights": (*suite.TestGraph).Weights, "inputs": (*suite.TestGraph).In,
	} {
		b.Run(name, func(b *testing.B) {
			s := suite.NewTestGraph(1)
			s.Out(s.Add(ops.MatMul{}, s.In(n, n), right(s, n, n)))
			model, out := s.Compile(b, anylane.Threads(1)), anylane.Tensors{}
			var shares []float64
			for b.Loop() {
				b.StopTimer()
				peak, before := driver.Peak(), b.Elapsed()
				b.StartTimer()
				if err := model.RunInto(b.Context(), s.Inputs, out); err != nil {
					b.Fatal(err)
				}
				shares = append(shares, 2*n*n*n/(b.Elapsed()-before).Seconds()/peak)
			}
			slices.Sort(shares)
			b.ReportMetric(100*shares[len(shares)/2], "%-of-peak")
		})
	}
}

// BenchmarkDenormalInputs shows whether convolutions and products keep their speed on denormal numbers.
func BenchmarkDenormalInputs(b *testing.B) {
	same := ops.Window{AutoPad: ops.SameUpper}
	for name, scale := range map[string]float32{"normal": 1, "denormal": 1e-40} {
		b.Run(name, func(b *testing.B) {
			s := suite.NewTestGraph(1)
			image := s.RandomTensor(tensor.Float32, 1, 56, 56, 64)
			for i := range image.Len() {
				ir.Elements[float32](image)[i] *= scale
			}
			x := s.InputOf(image)
			s.Out(s.Add(ops.MatMul{}, x, s.Weights(64, 64)),
				s.Map(ir.Silu, s.Add(ops.Conv{Window: same, Groups: 1}, x, s.Weights(64, 3, 3, 64))),
				s.Add(ops.Conv{Window: same, Groups: 64}, x, s.Weights(64, 3, 3, 1)))
			model, out := s.Compile(b, anylane.Threads(1)), anylane.Tensors{}
			for b.Loop() {
				if err := model.RunInto(b.Context(), s.Inputs, out); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

// The second product is beyond what plain Go would fold.
func TestLargeProductsOfConstantsAreFolded(t *testing.T) {
	eachSet(t, func(t *testing.T, on anylane.Option) {
		for _, size := range [][3]int{{257, 131, 67}, {263, 1531, 259}} {
			s := suite.NewTestGraph(1)
			rows, depth, columns := size[0], size[1], size[2]
			a, b := s.RandomTensor(tensor.Float32, 1, rows, depth), s.RandomTensor(tensor.Float32, depth, columns)
			x := s.InputOf(tensor.New(tensor.Float32, columns))
			s.Out(s.Map(ir.Add, s.Add(ops.MatMul{}, ir.Const(a), ir.Const(b)), x))

			got := s.Results(t, on)[0]
			for at := 0; at < len(got); at += 97 {
				var want float64
				for k, v := range ir.Elements[float32](a)[at/columns*depth:][:depth] {
					want += float64(v) * float64(ir.Elements[float32](b)[k*columns+at%columns])
				}
				if math.Abs(got[at]-want) > 1e-3 {
					t.Fatalf("element %d of %v is %v, want %v", at, size, got[at], want)
				}
			}
			if kernels := kernelsOf(t, s.Compile(t, on), s.Inputs); slices.Contains(kernels, "gemm") {
				t.Errorf("the kernels for %v are %v", size, kernels)
			}
		}
	})
}
