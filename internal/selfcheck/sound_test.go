//go:build linux && amd64 && !noopencl

package selfcheck_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/gpu"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/testing/faulty"
	"github.com/anylane/anylane/internal/testing/suite"
)

// These tests give the check a sound GPU, of which it must never complain.

func onSoundGPU(t *testing.T, precision anylane.PrecisionMode) []anylane.Option {
	return []anylane.Option{newPhone(t).start("gpu", faulty.None, 0), anylane.Precision(precision)}
}

// everyNth returns a filter for the cases of a suite, which passes more of them in a full run.
func everyNth(n, nIfFull int) func(string) bool {
	if full() {
		n = nIfFull
	}
	count := 0
	return func(string) bool {
		count++
		return count%n == 0
	}
}

func TestOperatorsPass(t *testing.T) {
	suite.Operators(t, everyNth(41, 2), 2e-5, onSoundGPU(t, anylane.F32)...)
	suite.Operators(t, everyNth(97, 7), 2e-2, onSoundGPU(t, anylane.F16)...)
}

// The CPU may round these activations to int8, which is far beyond the tolerance. The GPU does not.
func TestProductsThatAllowInt8ActivationsPass(t *testing.T) {
	s := suite.NewTestGraph(1)
	op := ops.BlockQuantisedMatMul{Bits: 4, Depth: 64, BlockSize: 32, Int8Activations: true}
	y := s.Add(op, append([]*ir.Value{s.In(3, op.Depth)}, s.BlockWeights(op, 40, suite.BlockForm{})...)...)
	s.Out(y, s.Map(ir.Silu, s.Add(op, append([]*ir.Value{s.In(op.Depth)}, y.Node.Inputs[1:]...)...)))
	s.Check(t, 2e-5, onSoundGPU(t, anylane.F32)...)
}

func TestSpecialValuesPass(t *testing.T) {
	suite.SpecialValues(t, everyNth(29, 3), onSoundGPU(t, anylane.F32)...)
}

func TestImagesPass(t *testing.T) { suite.Images(t, 53, onSoundGPU(t, anylane.F32)...) }

func TestModelsPass(t *testing.T) {
	names, precisions := []string{"resnet8-int8"}, []anylane.PrecisionMode{anylane.F32}
	if full() {
		names = slices.Concat(suite.FloatModels, suite.DynamicModels, suite.QuantisedModels, suite.TFLiteModels)
		precisions = append(precisions, anylane.F16)
	}
	for _, precision := range precisions {
		for _, name := range names {
			t.Run(fmt.Sprint(precision, "/", name), func(t *testing.T) {
				c := suite.ReadCase(t, name)
				if precision != anylane.F32 {
					c.Tolerance = max(c.Tolerance, 0.05)
				}
				c.Check(t, onSoundGPU(t, precision)...)
			})
		}
	}
}

func TestRandomGraphsWithControlFlowPass(t *testing.T) {
	count := uint64(3)
	if full() {
		count = 40
	}
	for seed := range count {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			s := suite.NewTestGraph(seed)
			s.DynamicShapes = seed%2 == 0
			s.MakeRandomDynamicGraph(2+int(seed%7), rand.New(rand.NewPCG(seed, 2)).IntN)
			s.Check(t, 1e-3, onSoundGPU(t, anylane.F32)...)
		})
	}
}

func TestAWarmRunAllocatesNothing(t *testing.T) {
	s := network(true)
	model, out := s.Compile(t, newPhone(t).start("auto", faulty.None, 0)), anylane.Tensors{}
	run := func() { check(t, model.RunInto(t.Context(), s.Inputs, out)) }
	run()
	run()
	if allocations := testing.AllocsPerRun(5, run); allocations > 0 || model.Device() != gpuName {
		t.Errorf("a run on %s has %v allocations", model.Device(), allocations)
	}
}

func TestAutoTakesTheNearestPrecision(t *testing.T) {
	p := newPhone(t)
	network(false).Check(t, 2e-2, p.start("auto", faulty.Reject, 1), anylane.Precision(anylane.F16))

	t.Setenv("ANYLANE_OPENCL", "/no/such.so")
	model := network(false).Check(t, 2e-2, anylane.On(gpu.Auto(gpu.Cache(""))), anylane.Precision(anylane.F16))
	if !strings.HasPrefix(model.Device(), "CPU") || !strings.Contains(model.Reason(), "ANYLANE_OPENCL") {
		t.Errorf("the model is on %s, for the reason %q", model.Device(), model.Reason())
	}
}
