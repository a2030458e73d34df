package suite

import (
	"maps"
	"slices"
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// Operators checks every test graph whose name is wanted; nil wants them all. Sizes are odd, and mostly distinct
// primes.
func Operators(t *testing.T, wanted func(name string) bool, tolerance float64, options ...anylane.Option) {
	all := map[string]func(*TestGraph){}
	families := []func(map[string]func(*TestGraph)){
		convolutions, matMuls, pools, elementwise, reductions, dataMovement, controlFlow, quantisedOperators,
		decoderOperators, widenedTypes,
	}
	for _, family := range families {
		family(all)
	}
	checkAll(t, all, wanted, tolerance, options...)
}

// checkAll checks the test graphs that are wanted. The place of a name among them all is its seed.
func checkAll(t *testing.T, all map[string]func(*TestGraph), wanted func(string) bool, tolerance float64, options ...anylane.Option) {
	for i, name := range slices.Sorted(maps.Keys(all)) {
		if wanted == nil || wanted(name) {
			t.Run(name, func(t *testing.T) {
				s := NewTestGraph(uint64(i))
				s.DynamicShapes = i%2 == 1
				all[name](s)
				s.Check(t, tolerance, options...)
			})
		}
	}
}

func number(v float64) *ir.Value { return ir.Scalar(tensor.Float32, v) }

func (s *TestGraph) relu(x *ir.Value) *ir.Value { return s.Map(ir.Max, x, number(0)) }

// epilogues are what may follow a product or a convolution whose result has the given shape.
var epilogues = map[string]func(s *TestGraph, y *ir.Value, shape []int) *ir.Value{
	"relu": func(s *TestGraph, y *ir.Value, _ []int) *ir.Value { return s.relu(y) },
	"bias-residual-clamp": func(s *TestGraph, y *ir.Value, shape []int) *ir.Value {
		y = s.Map(ir.Add, s.In(shape...), s.Map(ir.Add, y, s.Weights(shape[len(shape)-1])))
		return s.Map(ir.Clamp, y, number(-1), number(6))
	},
	"silu-residual": func(s *TestGraph, y *ir.Value, shape []int) *ir.Value {
		return s.Map(ir.Add, s.Map(ir.Mul, y, s.Map(ir.Sigmoid, y)), s.In(shape...))
	},
	"given-bias-gelu": func(s *TestGraph, y *ir.Value, shape []int) *ir.Value {
		return s.Map(ir.Gelu, s.Map(ir.Add, y, s.In(shape[len(shape)-1])))
	},
	"per-row": func(s *TestGraph, y *ir.Value, shape []int) *ir.Value {
		return s.relu(s.Map(ir.Add, y, s.In(append(slices.Clone(shape[:len(shape)-1]), 1)...)))
	},
	"per-batch": func(s *TestGraph, y *ir.Value, shape []int) *ir.Value {
		gate := slices.Repeat([]int{1}, len(shape))
		gate[0], gate[len(gate)-1] = shape[0], shape[len(shape)-1]
		return s.Map(ir.Mul, s.Map(ir.Add, y, s.Weights(shape[len(shape)-1])), s.In(gate...))
	},
	"enlarged": func(s *TestGraph, y *ir.Value, shape []int) *ir.Value {
		return s.Map(ir.Sub, y, s.InputOf(s.RandomTensor(tensor.Float32, append([]int{2}, shape...)...)))
	},
	"masked": func(s *TestGraph, y *ir.Value, shape []int) *ir.Value {
		return s.Map(ir.Where, s.InputOf(s.RandomTensor(tensor.Bool, shape[1:]...)), y, number(-9))
	},
	"joined": func(s *TestGraph, y *ir.Value, shape []int) *ir.Value {
		return s.Add(ops.Concat{Axis: -1}, s.In(shape...), s.relu(y), s.In(shape...))
	},
}
