package cpu_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu"
	"github.com/anylane/anylane/internal/cpu/kernel/isa"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/testing/suite"
	"github.com/anylane/anylane/tensor"
)

// halfTolerance is that of the GPU's tests.
const halfTolerance = 2e-2

// halfDriver has half arithmetic on any processor: where that lacks it, by the Go fallbacks.
func halfDriver() cpu.Driver { return cpu.Driver{Features: isa.Available()[0] | isa.FP16} }

func inF16(d backend.Driver) []anylane.Option {
	return []anylane.Option{anylane.On(backend.NewDevice[anylane.Device](d)), anylane.Precision(anylane.F16)}
}

// A trustingDriver takes a model's float32 inputs to fit halves, so that even its first node computes on those.
type trustingDriver struct{ cpu.Driver }

type trustingEngine struct {
	backend.Engine
	backend.StepFuser
	halves backend.HalfEngine
}

func (d trustingDriver) Open(s backend.Settings) (backend.Engine, error) {
	e, err := d.Driver.Open(s)
	return trustingEngine{e, e.(backend.StepFuser), e.(backend.HalfEngine)}, err
}

func (e trustingEngine) PrepareHalves(n *ir.Node, in []backend.Width, guard bool) (backend.Operator, backend.Width, error) {
	for i, v := range n.Inputs {
		if v != nil && v.Node == nil && v.Const == nil && v.Type == tensor.Float32 {
			in[i] = backend.Half
		}
	}
	return e.halves.PrepareHalves(n, in, guard)
}

// skipIfMisleading skips on an Arm processor without half arithmetic, where asking for it would select its instructions.
func skipIfMisleading(t *testing.T) {
	if own := isa.Available()[0]; own.Has(isa.NEON) && !own.Has(isa.FP16) {
		t.Skip("this processor has NEON without half arithmetic")
	}
}

func kernelsOf(t *testing.T, model *anylane.Model, in anylane.Tensors) (kernels []string) {
	steps, err := model.Profile(t.Context(), in)
	if err != nil {
		t.Fatal(err)
	}
	for _, step := range steps {
		kernels = append(kernels, step.Kernel)
	}
	return kernels
}

func TestF16NeedsHalfArithmetic(t *testing.T) {
	s := suite.NewTestGraph(1)
	s.Out(s.Map(ir.Neg, s.In(3)))
	err := anylane.Validate(s.Public(), inF16(cpu.Driver{Features: isa.Available()[0] &^ isa.FP16})...)
	if !errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), "use mixed or f32") {
		t.Errorf("got %v", err)
	}
}

func TestF16Operators(t *testing.T) {
	skipIfMisleading(t)
	suite.Operators(t, nil, halfTolerance, inF16(trustingDriver{halfDriver()})...)
}

func TestF16GuardsItsRange(t *testing.T) {
	skipIfMisleading(t)
	suite.Underflows(t, 1, halfTolerance, inF16(halfDriver())...)
	suite.Overflows(t, halfTolerance, inF16(halfDriver())...)
}

func TestF16KeepsNaNToItsWindow(t *testing.T) {
	skipIfMisleading(t)
	wanted := func(name string) bool { return strings.HasPrefix(name, "nan/") }
	suite.SpecialValuesWithin(t, wanted, halfTolerance, inF16(trustingDriver{halfDriver()})...)
}

func TestF16DepthFirstFusionChangesNoBit(t *testing.T) {
	skipIfMisleading(t)
	checkDepthFirstFusion(t, halfTolerance, 20, inF16(trustingDriver{halfDriver()})...)
}

// Halves pass between layers through every kind of view: whole, in a part of a concatenation, at an odd offset, and transposed.
func TestF16LayersPassHalves(t *testing.T) {
	skipIfMisleading(t)
	for seed := range uint64(24) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			s := suite.NewTestGraph(seed)
			s.DynamicShapes = seed%2 == 1
			r, same := s.Random, ops.Window{AutoPad: ops.SameUpper}
			conv := func(x *ir.Value, channels, filters, size, groups int) *ir.Value {
				weights := s.Weights(filters, size, size, channels/groups)
				return s.Add(ops.Conv{Window: same, Groups: groups}, x, weights, s.Weights(filters))
			}

			channels, extra := 2+2*r.IntN(20), 1+r.IntN(4)
			const wide = ir.FewWeights/2 + 2 // so that the second layer leaves float32
			x := conv(conv(s.In(1+r.IntN(2), 3+r.IntN(6), 3+r.IntN(9), 3), 3, wide, 1, 1), wide, channels, 1, 1)
			depthwise := s.Map(ir.Add, conv(x, channels, channels, 2+r.IntN(6), channels), x)
			pooled := s.Add(ops.Pool{Window: ops.Window{Size: []int{3, 2 + 5*r.IntN(2)}, AutoPad: ops.SameUpper}}, x)
			joined := s.Add(ops.Concat{Axis: 3}, conv(x, channels, extra, 1, 1), s.Map(ir.Silu, depthwise), pooled)
			shifted := s.Add(ops.Slice{}, joined, ir.Ints(1), ir.Ints(1+channels), ir.Ints(3))
			turned := s.Add(ops.Transpose{Perm: []int{0, 2, 1, 3}}, conv(shifted, channels, 2*channels, 2, 2))
			s.Out(s.Add(ops.MatMul{}, turned, s.Weights(2*channels, 7)), s.Add(ops.ChannelsFirst(4), joined))

			kernels := kernelsOf(t, s.Check(t, halfTolerance, inF16(halfDriver())...), s.Inputs)
			for _, want := range []string{"f16 conv", "f16 depthwise", "f16 pool", "f16 gemm"} {
				if !slices.Contains(kernels, want) {
					t.Errorf("%q is not among %q", want, kernels)
				}
			}
		})
	}
}

// A transformed input can be many times the largest pixel.
func TestF16WinogradSurvivesLargeInputs(t *testing.T) {
	skipIfMisleading(t)
	s := suite.NewTestGraph(1)
	x := s.RandomTensor(tensor.Float32, 1, 24, 25, 64)
	ir.Elements[float32](x)[64*100] = 60_000
	ir.Elements[float32](x)[64*101] = -60_000
	s.Out(s.Add(ops.Conv{Groups: 1}, s.InputOf(x), s.Weights(70, 3, 3, 64)))

	model := s.Check(t, halfTolerance, inF16(trustingDriver{halfDriver()})...)
	if kernels := kernelsOf(t, model, s.Inputs); !slices.Contains(kernels, "f16 winograd") {
		t.Errorf("the kernels are %q", kernels)
	}
}

func TestF16Models(t *testing.T) {
	skipIfMisleading(t)
	names := slices.Concat(suite.FloatModels, suite.DynamicModels, suite.QuantisedModels, suite.TFLiteModels)
	if !isa.Available()[0].Has(isa.FP16) { // the Go fallbacks are slow
		names = []string{"resnet8", "blazeface", "silero-vad"}
	}
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			c := suite.ReadCase(t, name)
			c.Tolerance = max(c.Tolerance, halfTolerance)
			c.Check(t, inF16(halfDriver())...)
		})
	}
}
