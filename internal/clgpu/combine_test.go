//go:build linux && amd64

package clgpu

import (
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/opencl"
	"github.com/anylane/anylane/tensor"
)

// Each step reads what the one before it has written, with other work-items.
func TestSmallStepsShareALaunch(t *testing.T) {
	for _, c := range []struct {
		name                     string
		heads, rotations, tables int
		launches                 int64
	}{
		{"one launch", 14, 3, 1, 1}, {"too many steps", 2, 6, 1, 2}, {"too many buffers", 2, 3, 3, 2}, {"too large", 70, 3, 1, 4},
	} {
		t.Run(c.name, func(t *testing.T) {
			device, b := forwarded(t, nil)
			s := newTestGraph()
			x, position := s.In(1, c.heads, 1, 64), s.InputOf(tensor.Of([]int64{0}, 1, 1))
			var cosines, sines *ir.Value
			for i := range c.rotations {
				if i < c.tables {
					cosines, sines = s.Weights(3, 32), s.Weights(3, 32)
				}
				x = s.Add(ops.Rotary{Interleaved: i%2 == 1}, x, cosines, sines, position)
			}
			starts := s.Add(ops.Reshape{}, position, ir.Ints(1))
			s.Out(s.Add(ops.CacheWrite{}, s.In(1, c.heads, 0, 64), x, starts, ir.Ints(1), ir.Ints(2)))

			m := s.compile(t, withFamily(newDriver(t, device, sharedCache()), opencl.NVIDIA))
			s.run(t, m)
			if got := during(&b.launches, func() { s.run(t, m) }); got != c.launches {
				t.Errorf("got %d launches, expected %d", got, c.launches)
			}
		})
	}
}

func TestProductsShareALaunch(t *testing.T) {
	layer := blockLayer{4, 64, 32, 64, false}
	for _, c := range []struct {
		name     string
		launches int64
		build    func(s *testGraph, x *ir.Value) *ir.Value
	}{
		{"a pair and a norm", 1, func(s *testGraph, x *ir.Value) *ir.Value { return s.rmsNorm(layer.gated(s, x)) }},
		{"a first result with two readers", 1, func(s *testGraph, x *ir.Value) *ir.Value {
			first := layer.multiply(s, x)
			s.Out(first)
			return s.Map(ir.Mul, layer.multiply(s, x), first)
		}},
		{"another input", 2, func(s *testGraph, x *ir.Value) *ir.Value {
			first := layer.multiply(s, x)
			return s.Map(ir.Mul, layer.multiply(s, first), first)
		}},
		{"another form of weights", 2, func(s *testGraph, x *ir.Value) *ir.Value {
			return s.Map(ir.Mul, layer.multiply(s, x), blockLayer{4, 64, 32, 64, true}.multiply(s, x))
		}},
		{"other elements", 2, func(s *testGraph, x *ir.Value) *ir.Value {
			lastRow := s.Add(ops.Slice{}, layer.multiply(s, x), ir.Ints(1), ir.Ints(2), ir.Ints(0))
			return s.Map(ir.Mul, layer.multiply(s, x), lastRow)
		}},
		{"two epilogues", 2, func(s *testGraph, x *ir.Value) *ir.Value {
			return s.Map(ir.Mul, s.relu(layer.multiply(s, x)), s.relu(layer.multiply(s, x)))
		}},
		{"a layer norm", 2, func(s *testGraph, x *ir.Value) *ir.Value {
			return s.Add(ops.Norm{}, layer.multiply(s, x), s.Weights(64))
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			device, b := forwarded(t, nil)
			s := newTestGraph()
			s.Out(c.build(s, s.In(2, 64)))

			m := s.compile(t, withFamily(newDriver(t, device, sharedCache()), opencl.NVIDIA))
			s.run(t, m)
			if got := during(&b.launches, func() { s.run(t, m) }); got != c.launches {
				t.Errorf("got %d launches, expected %d", got, c.launches)
			}
		})
	}
}

// A change of plans makes the combinations again, and sets their arguments.
func TestCombinedLaunchesAllocateNothing(t *testing.T) {
	s := newTestGraph()
	s.DynamicShapes = true
	s.Out(s.rmsNorm(blockLayer{4, 64, 32, 64, false}.gated(s, s.In(2, 64))))
	m := s.compile(t, withFamily(newDriver(t, mainDevice(t), sharedCache()), opencl.NVIDIA))

	inputs, outputs := []anylane.Tensors{{"in0": s.noise(1, 64)}, s.Inputs}, []anylane.Tensors{{}, {}}
	run := func() {
		for i, in := range inputs {
			check(t, m.RunInto(t.Context(), in, outputs[i]))
		}
	}
	if allocations := testing.AllocsPerRun(100, run); allocations > 0 && !raceDetector {
		t.Errorf("two warm runs allocate %v times", allocations)
	}
	check(t, s.compare(t, outputs[1]))
}
