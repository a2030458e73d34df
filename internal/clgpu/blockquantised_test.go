package clgpu

import (
	"fmt"
	"maps"
	"math"
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/opencl"
	"github.com/anylane/anylane/tensor"
)

// A blockLayer is a block-quantised product with whole zero points, as quantisers make it.
type blockLayer struct {
	bits, depth, block, columns int
	asymmetric                  bool
}

func (c blockLayer) op() ops.BlockQuantisedMatMul {
	return ops.BlockQuantisedMatMul{Bits: c.bits, Depth: c.depth, BlockSize: c.block}
}

// weights returns the constants, with the scales of each column times a factor.
func (c blockLayer) weights(s *testGraph, factor func(column int) float64) []*ir.Value {
	blocks := c.op().Blocks()
	scales, zeroPoints := s.noise(c.columns, blocks), s.noise(c.columns, blocks)
	for i := range scales.Len() {
		ir.Elements[float32](scales)[i] *= float32(factor(i / blocks))
		ir.Elements[float32](zeroPoints)[i] = float32(int(1) << (c.bits - 1))
		if c.asymmetric {
			ir.Elements[float32](zeroPoints)[i] = float32(s.Random.IntN(1 << c.bits))
		}
	}
	codes := s.RandomQuantised(tensor.Uint8, c.columns, (c.depth*c.bits+7)/8)
	return []*ir.Value{ir.Const(codes), ir.Const(scales), ir.Const(zeroPoints)}
}

func (c blockLayer) multiply(s *testGraph, x *ir.Value) *ir.Value {
	return s.Add(c.op(), append([]*ir.Value{x}, c.weights(s, func(int) float64 { return 0.01 })...)...)
}

// gated returns the hidden layer of a gated MLP, whose two products differ in their gain.
func (c blockLayer) gated(s *testGraph, x *ir.Value) *ir.Value {
	gate := s.Map(ir.Silu, c.multiply(s, x))
	up := s.Add(c.op(), append([]*ir.Value{x}, c.weights(s, func(int) float64 { return 0.003 })...)...)
	return s.Map(ir.Mul, gate, up)
}

func (s *testGraph) rmsNorm(x *ir.Value) *ir.Value {
	return s.Add(ops.Norm{RMS: true, Epsilon: 1e-6}, x, s.Weights(x.Dim(-1)))
}

// combinedSteps adds each kind of combined launch, at sizes that Oclgrind can afford.
func (s *testGraph) combinedSteps() {
	s.Out(s.rmsNorm(blockLayer{4, 43, 16, 37, true}.gated(s, s.In(2, 43))))
	heads := s.Add(ops.Reshape{}, blockLayer{4, 43, 16, 18, true}.multiply(s, s.In(1, 43)), ir.Ints(1, 3, 1, 6))
	rows := s.Add(ops.Rotary{}, s.rmsNorm(heads), s.Weights(7, 3), s.Weights(7, 3), s.InputOf(tensor.Of([]int64{5}, 1, 1)))
	s.Out(s.Add(ops.CacheWrite{}, s.In(1, 3, 2, 6), rows, s.ints(2), s.ints(3), ir.Ints(3)))
}

func TestCombinedProducts(t *testing.T) {
	d := withFamily(newDriver(t, mainDevice(t), sharedCache()), opencl.NVIDIA)
	d.Family.SaturatingItems = 1 << 16
	for _, precision := range []backend.Precision{backend.Mixed, backend.F32} {
		for _, c := range subset([]blockLayer{{4, 1184, 32, 1100, false}, {4, 272, 16, 140, true}, {8, 200, 64, 37, true}, {4, 8, 8, 3, false}}, 2) {
			t.Run(fmt.Sprint(precision, c), func(t *testing.T) {
				s := newTestGraph()
				down := blockLayer{c.bits, c.columns, c.block, c.depth, c.asymmetric}
				for _, rows := range []int{1, 3} {
					x := s.In(rows, c.depth)
					s.Out(s.rmsNorm(s.Map(ir.Add, x, down.multiply(s, c.gated(s, s.rmsNorm(x))))))
				}
				s.verify(t, d, precision)
			})
		}
	}
}

// The lines are fewer than a work-group's items and more, and longer than its batches and shorter.
func TestSmallNorms(t *testing.T) {
	d := withFamily(newDriver(t, mainDevice(t), sharedCache()), opencl.NVIDIA)
	for _, precision := range []backend.Precision{backend.Mixed, backend.F32} {
		s := newTestGraph()
		for _, shape := range [][]int{{1, 1}, {1, 8191}, {3, 1027}, {16, 128}, {300, 5}} {
			s.Out(s.rmsNorm(s.rmsNorm(s.rmsNorm(s.In(shape...)))))
		}
		s.verify(t, d, precision)
	}
}

func TestBlockQuantisedKernels(t *testing.T) {
	layers := []blockLayer{
		{4, 1184, 32, 68, false}, {8, 200, 64, 37, true}, {4, 272, 16, 140, true}, {4, 43, 128, 8, false}, {8, 96, 96, 32, false},
	}
	for _, family := range subset([]opencl.Family{opencl.NVIDIA, opencl.Adreno, opencl.Mali}, 2) {
		for _, c := range subset(layers, 4) {
			t.Run(fmt.Sprint(family, c), func(t *testing.T) {
				d := withLargestBlocks(withFamily(newDriver(t, mainDevice(t), sharedCache()), family))
				s := newTestGraph()
				for _, rows := range subset([]int{1, 3, 9, 67, 29}, 2) {
					s.Out(c.multiply(s, s.computed(rows, c.depth)))
				}

				kernels := s.verify(t, d, backend.Mixed)
				inRegisters := count(kernels, fmt.Sprintf("gemm_%dbit", c.bits))
				if count(kernels, "gemv") == 0 || (inRegisters == 0) != (family == opencl.NVIDIA) {
					t.Errorf("the kernels are %v, expected a GEMV, and tensor cores only on NVIDIA", kernels)
				}
			})
		}
	}
}

// Scales that half cannot hold are brought into its range by the gain, or else stay in 32 bits.
func TestBlockScalesOfAnySize(t *testing.T) {
	d := withFamily(newDriver(t, mainDevice(t), sharedCache()), opencl.NVIDIA)
	c := blockLayer{4, 64, 32, 8, true}
	s := newTestGraph()
	for _, factors := range [][2]float64{{1e-9, 1e-9}, {1e7, 1e7}, {1, 1e-9}} {
		weights := c.weights(s, func(column int) float64 { return factors[column/4] })
		for _, rows := range []int{1, 9} {
			y := s.Add(c.op(), append([]*ir.Value{s.In(rows, c.depth)}, weights...)...)
			s.Out(s.Add(ops.Gather{Axis: 1}, y, ir.Ints(4, 5, 6, 7)))
		}
	}
	s.verify(t, d, backend.Mixed)
}

// The inputs hold elements that become infinite as halves.
func TestQuantisedTensorCoresKeepTheRangeOfFloat32(t *testing.T) {
	s := newTestGraph()
	s.Out(blockLayer{4, 72, 32, 36, true}.multiply(s, s.sprinkled(97, []float64{math.MaxInt32}, 9, 72)))
	d := withFamily(newDriver(t, mainDevice(t), sharedCache()), opencl.NVIDIA)
	if kernels := s.verify(t, d, backend.Mixed); count(kernels, "gemm_tensor") != 1 {
		t.Errorf("the kernels are %v, expected tensor cores", kernels)
	}
}

func TestNewRowsOfAQuantisedProductBuildNothing(t *testing.T) {
	for _, family := range subset([]opencl.Family{opencl.Adreno, opencl.NVIDIA}, 2) {
		d := withFamily(newDriver(t, mainDevice(t), sharedCache()), family)
		s := newTestGraph()
		s.DynamicShapes = true
		s.Out(blockLayer{4, 256, 32, 128, false}.multiply(s, s.In(1, 1, 256)))
		m := s.Check(t, tolerances[backend.Mixed], on(d, backend.Mixed)...)

		before := maps.Clone(d.Library.Programs)
		for _, rows := range []int{2, 5, 70, 300} {
			s.Inputs = anylane.Tensors{"in0": s.noise(1, rows, 256)}
			s.Recheck(t, m, tolerances[backend.Mixed])
		}
		for spec := range d.Library.Programs {
			if before[spec] == nil {
				t.Errorf("%s: new rows needed %s with %s", family, spec.Kernel, spec.Defines)
			}
		}
	}
}
