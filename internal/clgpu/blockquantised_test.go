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
