package cpu_test

import (
	"os"
	"slices"
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu"
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/suite"
)

func eachSet(t *testing.T, test func(t *testing.T, on anylane.Option)) {
	for _, set := range kernel.Available() {
		if only := os.Getenv("ANYLANE_ISA"); only == "" || only == set.Name {
			t.Run(set.Name, func(t *testing.T) { test(t, anylane.On(backend.NewDevice(cpu.Driver{Kernels: set}))) })
		}
	}
}

func TestOperators(t *testing.T) {
	eachSet(t, func(t *testing.T, on anylane.Option) { suite.Operators(t, nil, 1e-5, on) })
}

func TestModels(t *testing.T) {
	eachSet(t, func(t *testing.T, on anylane.Option) {
		suite.Models(t, slices.Concat(suite.Float, suite.Dynamic, suite.Quantised, suite.TFLite), on)
	})
}

// BenchmarkProduct multiplies 1024×1024 matrices on one thread. Each product is set beside the peak as measured just
// before it, since a shared machine changes speed.
func BenchmarkProduct(b *testing.B) {
	const n = 1024
	driver, err := cpu.Default()
	if err != nil {
		b.Fatal(err)
	}
	for name, right := range map[string]func(*suite.Sketch, ...int) *ir.Value{
		"weights": (*suite.Sketch).Weights, "inputs": (*suite.Sketch).In,
	} {
		b.Run(name, func(b *testing.B) {
			s := suite.NewSketch(1)
			s.Out(s.Add(ir.MatMul{}, s.In(n, n), right(s, n, n)))
			model, out := s.Compile(b, anylane.Threads(1)), anylane.Tensors{}
			var shares []float64
			for b.Loop() {
				b.StopTimer()
				peak, before := driver.Kernels.Peak(), b.Elapsed()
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
