package clgpu

import (
	"maps"
	"math"
	"slices"
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/opencl"
	"github.com/anylane/anylane/tensor"
)

// side makes a square matrix too large to count as few weights.
const side = 48

// positive returns numbers from 1 to 2 times a scale. No sum of them cancels, so each result can be held to a relative
// error of its own.
func (s *testGraph) positive(scale float32, shape ...int) *tensor.Tensor {
	t := filled(scale, shape...)
	for i := range t.Len() {
		ir.Elements[float32](t)[i] *= 1 + s.Random.Float32()
	}
	return t
}

// dense adds a layer whose weights are about a scale.
func (s *testGraph) dense(x *ir.Value, scale float32) *ir.Value {
	return s.Add(ops.MatMul{}, x, ir.Const(s.positive(scale, side, side)))
}

// halves returns the result of an ordinary layer, which is about 1.
func (s *testGraph) halves() *ir.Value { return s.dense(s.InputOf(s.positive(1, side, side)), 0.01) }

// logits returns halves of which one in each row is 30 more than the others.
func (s *testGraph) logits() *ir.Value {
	x, identity := filled(-30, side, side), filled(0, side, side)
	for i := range side {
		ir.Elements[float32](x)[i*side+i] = 0
		ir.Elements[float32](identity)[i*side+i] = 1
	}
	return s.Add(ops.MatMul{}, s.InputOf(x), ir.Const(identity))
}

// someSmall returns weights of which every third row, or else column, is small.
func (s *testGraph) someSmall(rows bool, shape ...int) *ir.Value {
	w := s.positive(0.01, shape...)
	for i := range w.Len() {
		if rows && i/(w.Len()/shape[0])%3 == 0 || !rows && i%3 == 0 {
			ir.Elements[float32](w)[i] *= 1e-7
		}
	}
	return ir.Const(w)
}

// stored makes x pass through memory, as neither an output nor a link of a chain does.
func (s *testGraph) stored(x *ir.Value) *ir.Value {
	return s.Add(ops.Slice{}, x, ir.Ints(0), ir.Ints(-1), ir.Ints(0))
}

func number(v float64) *ir.Value { return ir.Scalar(tensor.Float32, v) }

// underflows are graphs that would lose a value to half precision.
var underflows = map[string]func(s *testGraph) *ir.Value{
	"softmax, log": func(s *testGraph) *ir.Value { return s.Map(ir.Log, s.Add(ops.Softmax{Axis: 1}, s.logits())) },
	"sigmoid, view, reciprocal": func(s *testGraph) *ir.Value {
		return s.Map(ir.Reciprocal, s.stored(s.Map(ir.Sigmoid, s.logits())))
	},
	"softplus, pool, root": func(s *testGraph) *ir.Value {
		x := s.Add(ops.Reshape{}, s.Map(ir.Softplus, s.logits()), ir.Ints(1, side, side))
		return s.Map(ir.Sqrt, s.Add(ops.Pool{Window: ops.Window{Size: []int{2}}}, x))
	},
	"exp, layer, power": func(s *testGraph) *ir.Value {
		x := s.dense(s.Map(ir.Exp, s.Map(ir.Mul, s.InputOf(filled(10, side, side)), number(-2))), 0.01)
		return s.Map(ir.Pow, s.stored(x), number(-0.25))
	},
	"softmax, large scale": func(s *testGraph) *ir.Value {
		return s.Map(ir.Mul, s.Add(ops.Softmax{Axis: 1}, s.logits()), number(1e12))
	},
	"epsilon": func(s *testGraph) *ir.Value {
		zeros := s.relu(s.Map(ir.Sub, s.halves(), number(10)))
		return s.Map(ir.Log, s.stored(s.Map(ir.Add, zeros, number(1e-10))))
	},
	"small weights": func(s *testGraph) *ir.Value {
		return s.dense(s.stored(s.dense(s.halves(), 1e-8)), 0.01)
	},
	"small weights, large scale": func(s *testGraph) *ir.Value {
		return s.dense(s.relu(s.dense(s.halves(), 1e-9)), 1e4)
	},
	"small factors that add up": func(s *testGraph) *ir.Value {
		x := s.halves()
		for range 3 {
			x = s.Map(ir.Mul, s.stored(x), number(2e-3))
		}
		return s.stored(x)
	},
	"small columns": func(s *testGraph) *ir.Value {
		return s.stored(s.Add(ops.MatMul{}, s.halves(), s.someSmall(false, side, side)))
	},
	"small filters": func(s *testGraph) *ir.Value {
		x := s.Add(ops.Reshape{}, s.halves(), ir.Ints(2, 4, 6, side))
		return s.stored(s.conv(x, s.someSmall(true, side, 3, 3, side), nil, 1, 1))
	},
	"small rows, large features": func(s *testGraph) *ir.Value {
		x := s.positive(1, side, side)
		for i := 0; i < x.Len(); i += 3 {
			ir.Elements[float32](x)[i] *= 1e7
		}
		return s.Add(ops.MatMul{}, s.InputOf(x), s.someSmall(true, side, side))
	},
	"small input, layer, division": func(s *testGraph) *ir.Value {
		return s.Map(ir.Div, s.stored(s.halves()), s.stored(s.dense(s.InputOf(s.positive(1e-9, side, side)), 0.01)))
	},
	"small input, layer, norm": func(s *testGraph) *ir.Value {
		return s.Add(ops.Norm{RMS: true, Epsilon: 1e-30}, s.dense(s.InputOf(s.positive(1e-9, side, side)), 0.01))
	},
	"attention, log": func(s *testGraph) *ir.Value {
		identity := filled(0, side, side)
		for i := range side {
			ir.Elements[float32](identity)[i*side+i] = 1
		}
		return s.Map(ir.Log, s.Add(ops.Attention{}, s.logits(), ir.Const(identity), ir.Const(identity)))
	},
	"log on the CPU": func(s *testGraph) *ir.Value {
		x := s.stored(s.Add(ops.Softmax{Axis: 1}, s.logits()))
		return s.Map(ir.Log, s.Cast(x, tensor.Float64))
	},
}

func TestUnderflowIsGuarded(t *testing.T) {
	names := slices.Sorted(maps.Keys(underflows))
	verify := func(d *Driver, family string, precision backend.Precision, names []string) {
		for _, name := range names {
			t.Run(family+"/"+precision.String()+"/"+name, func(t *testing.T) {
				s := newTestGraph()
				s.Out(underflows[name](s))

				got, want := s.results(t, anylane.On(backend.NewDevice[anylane.Device](d)),
					anylane.Precision(anylane.PrecisionMode(precision)))[0], s.results(t)[0]
				for i := range want {
					// The logarithm of a probability near 1 is known only to within the rounding of float32.
					slack := 0.0
					if want[i] <= 0 {
						slack = 1e-6
					}
					if !(math.Abs(got[i]-want[i]) <= tolerances[precision]*math.Abs(want[i])+slack) {
						t.Fatalf("element %d is %v, expected %v", i, got[i], want[i])
					}
				}
			})
		}
	}

	d := newDriver(t, mainDevice(t), sharedCache())
	for _, precision := range subset(reducedPrecisions(d), 2) {
		verify(d, "default", precision, names)
	}
	verify(withFamily(d, opencl.NVIDIA), "NVIDIA", backend.Mixed, subset(names, 5))
}
