package underflow_test

import (
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/modelfile"
	"github.com/anylane/anylane/internal/passes"
	"github.com/anylane/anylane/internal/plan/underflow"
	"github.com/anylane/anylane/internal/testing/suite"
	"github.com/anylane/anylane/tensor"
)

// fusedInHalves accepts the fusions of a device that stores halves, which keeps a reduction apart from its terms.
func fusedInHalves(n *ir.Node) bool {
	switch n.Op.(type) {
	case ops.SumOfPowers, ops.QuantisedMean:
		return false
	}
	return true
}

// analyse returns what a graph needs in float32 once it is fused, in the order of its nodes.
func analyse(t *testing.T, g *ir.Graph, nested bool) (nodes []*ir.Node, needs []underflow.Need) {
	t.Helper()
	g, err := passes.Optimise(ir.Load{}, g, nil)
	if err == nil {
		g, err = passes.Fuse(ir.Load{}, g, fusedInHalves)
	}
	if err != nil {
		t.Fatal(err)
	}

	found, err := underflow.Analyse(t.Context(), g, nested)
	if err != nil {
		t.Fatal(err)
	}
	for _, n := range g.Nodes {
		if found[n] != underflow.None {
			nodes, needs = append(nodes, n), append(needs, found[n])
		}
	}
	return nodes, needs
}

const side = 64

func noise(deviation float64, shape ...int) *tensor.Tensor {
	values, random := make([]float32, ir.Shape(shape).Len()), rand.New(rand.NewPCG(1, 2))
	for i := range values {
		values[i] = float32(deviation * random.NormFloat64())
	}
	return tensor.Of(values, shape...)
}

func dense(s *suite.TestGraph, x *ir.Value) *ir.Value {
	return s.Add(ops.MatMul{}, x, ir.Const(noise(0.05, side, side)))
}

func biased(s *suite.TestGraph, x *ir.Value) *ir.Value {
	return s.Map(ir.Silu, s.Map(ir.Add, dense(s, x), ir.Const(noise(0.1, side))))
}

// transformer adds layers that have no biases.
func transformer(s *suite.TestGraph, x *ir.Value, norm ops.Norm) *ir.Value {
	for range 12 {
		h := s.Add(norm, x)
		x = s.Map(ir.Add, x, dense(s, s.Add(ops.Attention{}, dense(s, h), s.Add(ops.Transpose{}, dense(s, h)),
			dense(s, h))))
		h = s.Add(norm, x)
		x = s.Map(ir.Add, x, dense(s, s.Map(ir.Mul, s.Map(ir.Silu, dense(s, h)), dense(s, h))))
	}
	return s.Add(norm, x)
}

func unitLength(s *suite.TestGraph, x *ir.Value) *ir.Value {
	squares := s.Add(ops.Reduce{KeepDims: true}, s.Map(ir.Mul, x, x), ir.Ints(1))
	return s.Map(ir.Div, x, s.Map(ir.Sqrt, squares))
}

func TestWhichNodesStayWide(t *testing.T) {
	const result, operands = underflow.Float32Result, underflow.Float32Operands

	for name, c := range map[string]struct {
		build  func(s *suite.TestGraph, x *ir.Value) *ir.Value
		nested bool
		want   []underflow.Need
	}{
		"classifier": {build: func(s *suite.TestGraph, x *ir.Value) *ir.Value {
			return s.Add(ops.Softmax{Axis: 1}, biased(s, biased(s, x)))
		}},
		"probabilities that leave a nested graph": {build: func(s *suite.TestGraph, x *ir.Value) *ir.Value {
			return s.Add(ops.Softmax{Axis: 1}, biased(s, x))
		}, nested: true, want: []underflow.Need{result}},
		"logarithm of a softmax": {build: func(s *suite.TestGraph, x *ir.Value) *ir.Value {
			return s.Map(ir.Log, s.Add(ops.Softmax{Axis: 1}, biased(s, x)))
		}, want: []underflow.Need{result}},
		"threshold on a softmax": {build: func(s *suite.TestGraph, x *ir.Value) *ir.Value {
			return s.Map(ir.Less, s.Add(ops.Softmax{Axis: 1}, biased(s, x)), ir.Scalar(tensor.Float32, 0.5))
		}},
		"unit length after layers with biases": {build: func(s *suite.TestGraph, x *ir.Value) *ir.Value {
			return unitLength(s, biased(s, biased(s, x)))
		}, want: []underflow.Need{result, result, result}}, // the squares, their sum and its root
		"logarithm of a layer without a bias": {build: func(s *suite.TestGraph, x *ir.Value) *ir.Value {
			return s.Map(ir.Log, dense(s, x))
		}, want: []underflow.Need{operands}},
		"coordinates of samples": {build: func(s *suite.TestGraph, x *ir.Value) *ir.Value {
			grid := s.Add(ops.Reshape{}, biased(s, biased(s, x)), ir.Ints(1, -1, 2))
			return s.Add(ops.GridSample{}, s.In(1, 3, 3, 1), grid)
		}, want: []underflow.Need{result, result}}, // the last sum, and its view
		"dead channel": {build: func(s *suite.TestGraph, x *ir.Value) *ir.Value {
			weights := noise(0.05, side, side)
			for i := 0; i < weights.Len(); i += side {
				ir.Elements[float32](weights)[i] = 1e-20
			}
			return dense(s, s.Add(ops.MatMul{}, x, ir.Const(weights)))
		}},
		"decoder": {build: func(s *suite.TestGraph, x *ir.Value) *ir.Value {
			return dense(s, transformer(s, x, ops.Norm{RMS: true, Epsilon: 1e-6}))
		}},
		"rotated heads of 4-bit layers": {build: func(s *suite.TestGraph, x *ir.Value) *ir.Value {
			const scale, zeroPoint = 0.06, 8
			sines := noise(1, 1, side/2)
			ir.Elements[float32](sines)[0] = 1e-7
			parameter := func(v float32) *ir.Value { return ir.Const(tensor.Of(slices.Repeat([]float32{v}, side), side, 1)) }
			y := x
			for range 4 {
				y = s.Add(ops.BlockQuantisedMatMul{Bits: 4, Depth: side, BlockSize: side}, y,
					ir.Const(s.RandomTensor(tensor.Uint8, side, side/2)), parameter(scale), parameter(zeroPoint))
			}
			y = s.Add(ops.Rotary{}, s.Add(ops.Reshape{}, y, ir.Ints(1, side, 1, side)), ir.Const(noise(1, 1, side/2)),
				ir.Const(sines), s.InputOf(tensor.New(tensor.Int64, 1, 1)))
			return s.Add(ops.Attention{Grouped: true}, y, s.Add(ops.Transpose{Perm: []int{0, 1, 3, 2}}, y), y)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			s := suite.NewTestGraph(1)
			s.Out(c.build(s, s.In(side, side)))
			if nodes, needs := analyse(t, &s.Graph, c.nested); !slices.Equal(needs, c.want) {
				t.Errorf("%v have the needs %v, expected %v", nodes, needs, c.want)
			}
		})
	}
}

// Keeping the result of a light node costs little. Keeping a layer's operands takes it off tensor cores.
func TestReferenceModelsKeepTheirHalves(t *testing.T) {
	// The first has an If. The second has a norm that is spelt out, and two heads that end in a clamp to 1e-4.
	allowed := map[string]int{"silero-vad": 1, "vittrack": 7}
	for _, name := range slices.Concat(suite.FloatModels, suite.DynamicModels, suite.TFLiteModels) {
		t.Run(name, func(t *testing.T) {
			data, err := os.ReadFile(suite.ReadCase(t, name).Path)
			if err != nil {
				t.Fatal(err)
			}
			model, err := modelfile.Import(ir.Load{}, data, nil, ir.Limits{}.WithDefaults())
			if err != nil {
				t.Fatal(err)
			}

			nodes, needs := analyse(t, model.Graph, false)
			if len(nodes) > allowed[name] || slices.Contains(needs, underflow.Float32Operands) {
				t.Errorf("%v have the needs %v", nodes, needs)
			}
		})
	}
}
