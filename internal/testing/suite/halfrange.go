package suite

import (
	"maps"
	"math"
	"slices"
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// Underflows checks that a device which keeps halves loses no small value that matters. Each element must be within a
// relative tolerance. It runs every nth case.
func Underflows(t *testing.T, n int, tolerance float64, options ...anylane.Option) {
	names := slices.Sorted(maps.Keys(underflows))
	for i := 0; i < len(names); i += n {
		t.Run(names[i], func(t *testing.T) {
			s := NewTestGraph(1)
			s.Out(underflows[names[i]](s))
			got, want := s.Results(t, options...)[0], s.Results(t)[0]
			for i := range want {
				// The logarithm of a probability near 1 is known only to within the rounding of float32.
				slack := 0.0
				if want[i] <= 0 {
					slack = 1e-6
				}
				if !(math.Abs(got[i]-want[i]) <= tolerance*math.Abs(want[i])+slack) {
					t.Fatalf("element %d is %v, expected %v", i, got[i], want[i])
				}
			}
		})
	}
}

// Overflows checks that such a device keeps in 32 bits what the model's structure shows to be too large for a half.
func Overflows(t *testing.T, tolerance float64, options ...anylane.Option) {
	for _, name := range slices.Sorted(maps.Keys(overflows)) {
		t.Run(name, func(t *testing.T) {
			s := NewTestGraph(1)
			s.Out(overflows[name](s))
			s.Check(t, tolerance, options...)
		})
	}
}

// many returns rows of 4,096 halves that are 32. Their sums pass 65,504.
func (s *TestGraph) many() *ir.Value {
	ones := s.Add(ops.MatMul{}, s.InputOf(filled(2, 4, 4)), ir.Const(filled(1, 4, 4)))
	return s.Add(ops.MatMul{}, ones, ir.Const(filled(1, 4, 4096)))
}

func (s *TestGraph) total(x *ir.Value) *ir.Value { return s.Add(ops.Reduce{}, x) }

// overflows are graphs in which some value is too large for a half.
var overflows = map[string]func(s *TestGraph) *ir.Value{
	"long product": func(s *TestGraph) *ir.Value { return s.Add(ops.MatMul{}, s.many(), ir.Const(filled(1, 4096, 12))) },
	"long sum":     func(s *TestGraph) *ir.Value { return s.Add(ops.Transpose{}, s.Add(ops.Reduce{}, s.many(), ir.Ints(1))) },
	"large weights": func(s *TestGraph) *ir.Value {
		return s.total(s.Add(ops.MatMul{}, s.many(), ir.Const(filled(1e6, 4096, 12))))
	},
	"large weights on the left": func(s *TestGraph) *ir.Value {
		return s.total(s.Add(ops.MatMul{}, ir.Const(filled(1e6, 5, 3)), s.InputOf(filled(2, 3, 12))))
	},
	"large weights in a batch": func(s *TestGraph) *ir.Value {
		return s.total(s.Add(ops.MatMul{}, s.InputOf(filled(2, 2, 5, 3)), ir.Const(filled(1e6, 2, 3, 12))))
	},
	"large bias": func(s *TestGraph) *ir.Value {
		return s.total(s.Map(ir.Add, s.dense(s.halves(), 0.01), ir.Const(filled(1e6, layerWidth))))
	},
	"large factor": func(s *TestGraph) *ir.Value {
		return s.Add(ops.Reduce{Kind: ops.ReduceMax}, s.Map(ir.Mul, s.many(), number(1e9)))
	},
	"large lower bound": func(s *TestGraph) *ir.Value { return s.total(s.Map(ir.Max, s.many(), number(1e6))) },
	"large upper bound": func(s *TestGraph) *ir.Value {
		return s.Add(ops.Softmax{Axis: 1}, s.Map(ir.Min, s.many(), number(-1e9)))
	},
	// The parts of a concatenation or a pad are written to one buffer, the first of them before the rest are known.
	"concat": func(s *TestGraph) *ir.Value {
		return s.total(s.Add(ops.Concat{}, s.halves(), s.InputOf(filled(1e6, 4, layerWidth))))
	},
	"pad": func(s *TestGraph) *ir.Value {
		return s.total(s.Add(ops.Pad{}, s.halves(), ir.Ints(0, 0, 1, 0), number(1e6)))
	},
}

// layerWidth makes a square matrix too large to count as few weights.
const layerWidth = 48

// positive returns numbers from 1 to 2 times a scale. No sum of them cancels, so each result can be held to a relative
// error of its own.
func (s *TestGraph) positive(scale float64, shape ...int) *tensor.Tensor {
	t := filled(scale, shape...)
	for i := range t.Len() {
		ir.Elements[float32](t)[i] *= 1 + s.Random.Float32()
	}
	return t
}

// dense adds a layer whose weights are about a scale.
func (s *TestGraph) dense(x *ir.Value, scale float64) *ir.Value {
	return s.Add(ops.MatMul{}, x, ir.Const(s.positive(scale, layerWidth, layerWidth)))
}

// halves returns the result of ordinary layers, which is about 1. The CPU needs one to come down from float32.
func (s *TestGraph) halves() *ir.Value {
	return s.dense(s.dense(s.InputOf(s.positive(1, layerWidth, layerWidth)), 0.01), 0.014)
}

// logits returns halves of which one in each row is 30 more than the others.
func (s *TestGraph) logits() *ir.Value {
	x, identity := filled(-30, layerWidth, layerWidth), filled(0, layerWidth, layerWidth)
	for i := range layerWidth {
		ir.Elements[float32](x)[i*layerWidth+i] = 0
		ir.Elements[float32](identity)[i*layerWidth+i] = 1
	}
	return s.Add(ops.MatMul{}, s.Add(ops.MatMul{}, s.InputOf(x), ir.Const(identity)), ir.Const(identity))
}

// someSmall returns weights of which every third row, or else column, is small.
func (s *TestGraph) someSmall(rows bool, shape ...int) *ir.Value {
	w := s.positive(0.01, shape...)
	for i := range w.Len() {
		if rows && i/(w.Len()/shape[0])%3 == 0 || !rows && i%3 == 0 {
			ir.Elements[float32](w)[i] *= 1e-7
		}
	}
	return ir.Const(w)
}

// stored makes x pass through memory, as neither an output nor a link of a chain does.
func (s *TestGraph) stored(x *ir.Value) *ir.Value {
	return s.Add(ops.Slice{}, x, ir.Ints(0), ir.Ints(-1), ir.Ints(0))
}

// underflows are graphs that would lose a value to half precision.
var underflows = map[string]func(s *TestGraph) *ir.Value{
	"softmax, log": func(s *TestGraph) *ir.Value { return s.Map(ir.Log, s.Add(ops.Softmax{Axis: 1}, s.logits())) },
	"sigmoid, view, reciprocal": func(s *TestGraph) *ir.Value {
		return s.Map(ir.Reciprocal, s.stored(s.Map(ir.Sigmoid, s.logits())))
	},
	"softplus, pool, root": func(s *TestGraph) *ir.Value {
		x := s.Add(ops.Reshape{}, s.Map(ir.Softplus, s.logits()), ir.Ints(1, layerWidth, layerWidth))
		return s.Map(ir.Sqrt, s.Add(ops.Pool{Window: ops.Window{Size: []int{2}}}, x))
	},
	"exp, layer, power": func(s *TestGraph) *ir.Value {
		x := s.dense(s.Map(ir.Exp, s.Map(ir.Mul, s.InputOf(filled(10, layerWidth, layerWidth)), number(-2))), 0.01)
		return s.Map(ir.Pow, s.stored(x), number(-0.25))
	},
	"softmax, large scale": func(s *TestGraph) *ir.Value {
		return s.Map(ir.Mul, s.Add(ops.Softmax{Axis: 1}, s.logits()), number(1e12))
	},
	"epsilon": func(s *TestGraph) *ir.Value {
		zeros := s.relu(s.Map(ir.Sub, s.halves(), number(10)))
		return s.Map(ir.Log, s.stored(s.Map(ir.Add, zeros, number(1e-10))))
	},
	"epsilon for each channel": func(s *TestGraph) *ir.Value {
		zeros := s.relu(s.Map(ir.Sub, s.halves(), number(10)))
		return s.Map(ir.Log, s.Map(ir.Add, s.dense(zeros, 0.01), ir.Const(filled(1e-9, layerWidth))))
	},
	"depthwise, epsilon for each channel": func(s *TestGraph) *ir.Value {
		zeros := s.Add(ops.Reshape{}, s.relu(s.Map(ir.Sub, s.halves(), number(10))), ir.Ints(2, 4, 6, layerWidth))
		x := s.Add(ops.Conv{Groups: layerWidth}, zeros, ir.Const(s.positive(0.1, layerWidth, 3, 3, 1)))
		return s.Map(ir.Log, s.Map(ir.Add, x, ir.Const(filled(1e-9, layerWidth))))
	},
	"terms beside a large bias": func(s *TestGraph) *ir.Value {
		x := s.Map(ir.Add, s.dense(s.halves(), 0.01), ir.Const(filled(1000, layerWidth)))
		return s.Map(ir.Sub, s.relu(x), number(1000))
	},
	"depthwise terms beside a large bias": func(s *TestGraph) *ir.Value {
		x := s.Add(ops.Reshape{}, s.halves(), ir.Ints(2, 4, 6, layerWidth))
		x = s.Add(ops.Conv{Groups: layerWidth}, x, ir.Const(s.positive(0.1, layerWidth, 3, 3, 1)), ir.Const(filled(1000, layerWidth)))
		return s.Map(ir.Sub, s.relu(x), number(1000))
	},
	"small weights": func(s *TestGraph) *ir.Value {
		return s.dense(s.stored(s.dense(s.halves(), 1e-8)), 0.01)
	},
	"small weights, large scale": func(s *TestGraph) *ir.Value {
		return s.dense(s.relu(s.dense(s.halves(), 1e-9)), 1e4)
	},
	"small factors that add up": func(s *TestGraph) *ir.Value {
		x := s.halves()
		for range 3 {
			x = s.Map(ir.Mul, s.stored(x), number(2e-3))
		}
		return s.stored(x)
	},
	"small columns": func(s *TestGraph) *ir.Value {
		return s.stored(s.Add(ops.MatMul{}, s.halves(), s.someSmall(false, layerWidth, layerWidth)))
	},
	"small filters": func(s *TestGraph) *ir.Value {
		x := s.Add(ops.Reshape{}, s.halves(), ir.Ints(2, 4, 6, layerWidth))
		return s.stored(s.Add(ops.Conv{Window: ops.Window{AutoPad: ops.SameUpper}, Groups: 1}, x, s.someSmall(true, layerWidth, 3, 3, layerWidth)))
	},
	"small rows, large features": func(s *TestGraph) *ir.Value {
		x := s.positive(1, layerWidth, layerWidth)
		for i := 0; i < x.Len(); i += 3 {
			ir.Elements[float32](x)[i] *= 1e7
		}
		return s.Add(ops.MatMul{}, s.InputOf(x), s.someSmall(true, layerWidth, layerWidth))
	},
	"small input, layer, division": func(s *TestGraph) *ir.Value {
		return s.Map(ir.Div, s.stored(s.halves()), s.stored(s.dense(s.InputOf(s.positive(1e-9, layerWidth, layerWidth)), 0.01)))
	},
	"small input, layer, norm": func(s *TestGraph) *ir.Value {
		return s.Add(ops.Norm{RMS: true, Epsilon: 1e-30}, s.dense(s.InputOf(s.positive(1e-9, layerWidth, layerWidth)), 0.01))
	},
	"attention, log": func(s *TestGraph) *ir.Value {
		identity := filled(0, layerWidth, layerWidth)
		for i := range layerWidth {
			ir.Elements[float32](identity)[i*layerWidth+i] = 1
		}
		return s.Map(ir.Log, s.Add(ops.Attention{}, s.logits(), ir.Const(identity), ir.Const(identity)))
	},
	"log in float64": func(s *TestGraph) *ir.Value {
		x := s.stored(s.Add(ops.Softmax{Axis: 1}, s.logits()))
		return s.Map(ir.Log, s.Cast(x, tensor.Float64))
	},
}
