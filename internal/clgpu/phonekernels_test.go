package clgpu

import (
	"slices"
	"strings"
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/clgpu/gemm"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/opencl"
	"github.com/anylane/anylane/tensor"
)

// withLargestBlocks makes every layer fill the device, so that small tests reach the blocks of large layers.
func withLargestBlocks(d *Driver) *Driver {
	d.Family.SaturatingItems = 1
	d.Family.Winograd.Channels = min(d.Family.Winograd.Channels, 64)
	d.Family.Winograd.Tiles = 1
	return d
}

// computed returns a value that lies in an arena, and in mixed precision as halves.
func (s *testGraph) computed(shape ...int) *ir.Value {
	last := len(shape) - 1
	return s.Add(ops.MatMul{}, s.In(append(shape[:last:last], 4)...), s.Weights(4, shape[last]))
}

// windowClasses adds a convolution of each class for which a phone has a program, with lines that end inside a block.
func (s *testGraph) windowClasses() {
	for _, channels := range []int{1, 2, 3} {
		s.Out(s.conv(s.In(2, 6, 11, channels), s.Weights(12, 3, 5, channels), s.Weights(12), channels, 1))
	}

	x := s.computed(2, 6, 11, 40)
	s.Out(s.Map(ir.Sigmoid, s.conv(x, s.Weights(36, 3, 3, 40), s.Weights(36), 2, 1)),
		s.Map(ir.Pow, s.Map(ir.Abs, s.conv(x, s.Weights(44, 1, 1, 40), nil, 1, 1)), ir.Scalar(tensor.Float32, 1.5)),
		s.Add(ops.ConvTranspose{Window: ops.Window{Strides: []int{2, 2}}, Groups: 1}, x, s.Weights(36, 2, 3, 40)))
	for _, size := range []int{3, 5, 7, 9} {
		s.Out(s.conv(x, s.Weights(40, 3, size, 1), s.Weights(40), 1+size/4%2, 40))
	}
	dilated := ops.Conv{Window: ops.Window{Dilations: []int{1, 2}, AutoPad: ops.SameUpper}, Groups: 40}
	s.Out(s.Add(dilated, x, s.Weights(40, 3, 3, 1)))
}

// phonePaths are those whose kernels differ between phones.
var phonePaths = []string{
	"window classes", "conv", "conv in groups", "conv with odd epilogues", "transposed conv", "depthwise", "winograd",
	"concatenation", "products", "attention", "no elements", "quantised", "layers", "decoder",
}

func TestKernelsOfEachPhone(t *testing.T) {
	device := mainDevice(t)
	for _, name := range subset(phoneFamilies, len(phoneFamilies)) {
		t.Run(string(name), func(t *testing.T) {
			d := withLargestBlocks(withFamily(newDriver(t, device, sharedCache()), name))
			if !full() {
				verifyPaths(t, d, backend.Mixed, "window classes", "no elements")
				return
			}
			for _, precision := range append(reducedPrecisions(d), backend.F32) {
				verifyPaths(t, d, precision, phonePaths...)
			}
		})
	}
}

func TestDefaultsOfPhones(t *testing.T) {
	for _, c := range []struct {
		family   opencl.Family
		kernels  []string
		textures bool
	}{
		{opencl.Adreno, []string{"gemm_direct_4x8x4_texture_image", "depthwise_4x4_texture", "winograd_out"}, true},
		{opencl.Mali, []string{"gemm_direct_4x4x4", "depthwise_4x4", "winograd_out"}, false},
	} {
		d := withLargestBlocks(withFamily(newDriver(t, mainDevice(t), sharedCache()), c.family))
		s := newTestGraph()
		x := s.conv(s.computed(1, 5, 6, 64), s.Weights(64, 3, 3, 64), nil, 1, 1)
		s.Out(s.conv(s.conv(x, s.Weights(64, 3, 3, 1), nil, 1, 64), s.Weights(32, 1, 1, 64), nil, 1, 1))

		kernels := s.verify(t, d, backend.F32)
		textures := slices.ContainsFunc(kernels, func(name string) bool { return strings.Contains(name, "_texture") })
		missing := slices.ContainsFunc(c.kernels, func(name string) bool { return !slices.Contains(kernels, name) })
		if missing || textures != c.textures {
			t.Errorf("%s runs %v, expected %v among them", c.family, kernels, c.kernels)
		}
	}
}

func TestBlocksShrinkWithTheLayerAndTheDevice(t *testing.T) {
	for _, c := range []struct {
		family                      opencl.Family
		generation                  string
		units, rows, m0, n0, splits int
	}{
		{opencl.Mali, "Valhall", 4, 196, 4, 4, 1}, {opencl.Mali, "Valhall", 16, 196, 2, 4, 2},
		{opencl.Mali, "Valhall", 4, 49, 2, 4, 2}, {opencl.Mali, "Bifrost", 2, 49, 4, 4, 1},
		{opencl.Mali, "Valhall", 4, 1, 1, 4, 8},
		{opencl.Adreno, "7xx", 2, 784, 4, 8, 1}, {opencl.Adreno, "7xx", 6, 784, 4, 4, 1},
		{opencl.Adreno, "6xx", 6, 784, 4, 8, 1}, {opencl.Adreno, "8xx", 6, 49, 4, 4, 8},
	} {
		device := &opencl.Info{
			Family: c.family, Generation: c.generation, ComputeUnits: c.units,
			MaxWorkGroupSize: 256, MaxWorkItemSizes: [3]int{256, 256, 256},
		}
		f, p := gemm.FamilyOf(device), matrices(c.rows, 64, 512)
		m := f.Choose(p, f.WeightFormat(p), device)
		if splits, _ := f.Splits(p, m); m.M0 != c.m0 || m.N0 != c.n0 || splits != c.splits {
			t.Errorf("%+v: got %v in %d parts", c, m, splits)
		}
	}
}

// An arena that grows needs new images, and its zeros move with every shape.
func TestImagesFollowTheirArena(t *testing.T) {
	d := withFamily(newDriver(t, mainDevice(t), sharedCache()), opencl.Adreno)
	s := newTestGraph()
	s.DynamicShapes = true
	x := s.conv(s.In(1, 2, 2, 8), s.Weights(8, 1, 1, 8), nil, 1, 1)
	s.Out(s.conv(s.conv(x, s.Weights(8, 3, 3, 8), nil, 1, 1), s.Weights(8, 3, 3, 1), nil, 1, 8))
	m := s.compile(t, d)
	for _, side := range []int{5, 40, 9, 40, 3} {
		s.Inputs = anylane.Tensors{"in0": s.noise(1, side, side, 8)}
		s.run(t, m)
	}
}

// The index of the grid's third dimension comes from a floating-point quotient, which must hold for large ones too.
func TestManyLinesAndImages(t *testing.T) {
	s := newTestGraph()
	pool := ops.Pool{Window: ops.Window{Size: []int{2, 1}}}
	s.Out(s.Add(pool, s.In(100_003, 4, 1, 1)), s.Add(pool, s.In(3, 100_003, 1, 1)),
		s.Add(ops.Transpose{}, s.In(2, 2, 3, 100_003)), s.Map(ir.Add, s.In(3, 100_003, 2), s.In(3, 1, 2)))
	s.verify(t, newDriver(t, mainDevice(t), sharedCache()), backend.F32)
}

func TestAnInputThatFitsOnlyUnpadded(t *testing.T) {
	for _, family := range []opencl.Family{opencl.Mali, opencl.Adreno} {
		d := withFamily(newDriver(t, mainDevice(t), sharedCache()), family)
		d.CL.MaxAllocation = 1 << 20
		s := newTestGraph()
		conv := ops.Conv{Window: ops.Window{AutoPad: ops.SameUpper, Strides: []int{2, 2}}, Groups: 1}
		s.Out(s.conv(s.In(1, 256, 256, 1), s.Weights(1, 3, 3, 1), nil, 1, 1),
			s.integer(conv, tensor.Uint8, tensor.Int8, ir.Shape{1, 600, 600, 1}, ir.Shape{1, 3, 3, 1}))
		s.verify(t, d, backend.F32)
	}
}
