package clgpu

import (
	"slices"
	"strings"
	"testing"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/clgpu/gemm"
	"github.com/anylane/anylane/internal/clgpu/layers"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/testing/testenv"
	"github.com/anylane/anylane/opencl"
	"github.com/anylane/anylane/tensor"
)

func count(kernels []string, prefix string) (n int) {
	for _, k := range kernels {
		if strings.HasPrefix(k, prefix) {
			n++
		}
	}
	return n
}

func onTensorCores(p gemm.Problem, left tensor.Type) gemm.Problem {
	p.TensorCores = true
	p.Left = left
	if p.Constant {
		p.Right = tensor.Float16
	}
	return p
}

// The inputs hold elements that become infinite as halves.
func TestTensorCoresKeepTheRangeOfFloat32(t *testing.T) {
	d := withFamily(newDriver(t, mainDevice(t), sharedCache()), opencl.NVIDIA)
	s := newTestGraph()
	large := func(shape ...int) *ir.Value {
		x := s.noise(shape...)
		for i := 5; i < x.Len(); i += 9973 {
			ir.Elements[float32](x)[i] = 1e6
		}
		return s.InputOf(x)
	}
	s.Out(s.conv(large(1, 5, 7, 6), s.Weights(44, 3, 3, 6), nil, 1, 1),
		s.Add(ops.MatMul{}, large(5, 8), s.Weights(8, layers.MinRoundedColumns+4)))
	want := 2
	if full() {
		want++
		s.Out(s.Add(ops.MatMul{}, large(257, gemm.MinDynamicTensorCoreDepth+1),
			large(gemm.MinDynamicTensorCoreDepth+1, 131)))
	}

	if kernels := s.verify(t, d, backend.Mixed); count(kernels, "gemm_tensor") != want {
		t.Errorf("the kernels are %v, expected all on tensor cores", kernels)
	}
}

func TestWhenTensorCoresAreUsed(t *testing.T) {
	for generation, want := range map[string]bool{"": false, "7.5": false, "8.0": true, "12.0": true} {
		if got := gemm.HasTensorCores(&opencl.Info{Family: opencl.NVIDIA, Generation: generation}); got != want {
			t.Errorf("compute capability %q: got %v", generation, got)
		}
	}
	d := withFamily(newDriver(t, mainDevice(t), sharedCache()), opencl.NVIDIA)
	s := newTestGraph()
	s.Out(s.Add(ops.MatMul{}, s.In(5, 64), s.Weights(64, 36)))
	if kernels := s.verify(t, d, backend.F32); count(kernels, "gemm_tensor") > 0 {
		t.Errorf("f32 runs %v", kernels)
	}
}

func TestPathsOfNVIDIA(t *testing.T) {
	d := withFamily(newDriver(t, mainDevice(t), sharedCache()), opencl.NVIDIA)
	for _, c := range []struct {
		path, kernel string
		precision    backend.Precision
	}{{"winograd", "winograd_out", backend.F32}, {"attention of halves", "attention_tensor", backend.Mixed}} {
		s := newTestGraph()
		paths[c.path](s)
		if kernels := s.verify(t, d, c.precision); count(kernels, c.kernel) != 2 {
			t.Errorf("%s ran as %v, expected %s twice", c.path, kernels, c.kernel)
		}
	}
}

// The device claims to be NVIDIA's, and so is given assembly that it cannot build.
func TestPTXThatDoesNotBuild(t *testing.T) {
	device := openLibrary(t, testenv.Intel(t))
	device.Family = opencl.NVIDIA
	device.Generation = "9.0"
	s := newTestGraph()
	s.Out(s.relu(s.Add(ops.MatMul{}, s.In(5, 1024), s.Weights(1024, 36))))
	if kernels := s.verify(t, newDriver(t, device, ""), backend.Mixed); count(kernels, "gemm_tiled") != 1 ||
		count(kernels, "gemm_finish") != 1 {
		t.Errorf("the kernels are %v, expected plain tiles and a launch that adds their parts", kernels)
	}
}

// TestRulesOfNVIDIA differs from TestShippedMethods in that values are packed, and splits joined.
func TestRulesOfNVIDIA(t *testing.T) {
	d := withFamily(newDriver(t, mainDevice(t), sharedCache()), opencl.NVIDIA)
	var pairings []pairing
	for _, p := range []gemm.Problem{
		sliding(matrices(0, 67, 22)), onTensorCores(sliding(matrices(0, 67, 70)), tensor.Float16),
		onTensorCores(matrices(131, 137, 390), tensor.Float16), matrices(131, 137, 70),
	} {
		for r := range d.Family.RulesFor(p, d.Family.WeightFormat(p), &d.CL.Info) {
			pairings = append(pairings, pairing{p, r.Config})
		}
	}
	slices.Reverse(pairings)
	verifyPairings(t, d, subset(pairings, 11))
}
