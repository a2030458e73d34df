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
	"github.com/anylane/anylane/internal/testing/suite"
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
		want         int
	}{{"winograd", "winograd_out", backend.F32, 2}, {"attention of halves", "attention_tensor", backend.Mixed, 3}} {
		s := newTestGraph()
		paths[c.path](s)
		if kernels := s.verify(t, d, c.precision); count(kernels, c.kernel) != c.want {
			t.Errorf("%s ran as %v, expected %d of %s", c.path, kernels, c.want, c.kernel)
		}
	}
}

func TestBytesOnTensorCores(t *testing.T) {
	d := withFamily(newDriver(t, mainDevice(t), sharedCache()), opencl.NVIDIA)
	s := newTestGraph()
	s.exactConvolutions(tensor.Uint8, tensor.Int8)
	s.Out(s.integer(ops.MatMul{}, tensor.Int8, tensor.Uint8, ir.Shape{131, 304}, ir.Shape{304, 203}))
	if kernels := s.verify(t, d, backend.F32); count(kernels, "integer_conv_tensor") != 3 || count(kernels, "integer_gemm_tensor") != 1 {
		t.Errorf("the kernels are %v, expected all on tensor cores", kernels)
	}

	if full() {
		s = newTestGraph()
		s.integerCorners()
		s.verify(t, d, backend.F32)
		suite.Operators(t, func(name string) bool { return strings.HasPrefix(name, "integer/") }, tolerances[backend.F32], on(d, backend.F32)...)
	}
}

func TestLargeDepthwiseWindowsOnDesktops(t *testing.T) {
	s := newTestGraph()
	x := s.Add(ops.MatMul{}, s.In(2, 9, 6, 4), s.Weights(4, 12))
	for size, dilation := range map[int]int{5: 2, 7: 1} {
		window := ops.Window{AutoPad: ops.SameUpper, Dilations: []int{dilation, dilation}, Strides: []int{3 - dilation, 1}}
		s.Out(s.Add(ops.Conv{Window: window, Groups: 12}, x, s.Weights(12, size, size, 1)))
	}
	for _, precision := range subset([]backend.Precision{backend.Mixed, backend.F32}, 2) {
		s.verify(t, withFamily(newDriver(t, mainDevice(t), sharedCache()), opencl.NVIDIA), precision)
	}
}

func TestResidentCells(t *testing.T) {
	d := withFamily(newDriver(t, mainDevice(t), sharedCache()), opencl.NVIDIA)
	for size, op := range map[int]ops.Recurrent{
		133: {Cell: ops.LSTM}, 521: {Cell: ops.GRU, ResetAfter: true, Reverse: true}, 259: {Cell: ops.RNN},
	} {
		op.Activations = [3]ops.Activation{{Kind: ops.SigmoidActivation}, {Kind: ops.TanhActivation}, {Kind: ops.TanhActivation}}
		s, width := newTestGraph(), op.Cell.Gates()*size
		in := make([]*ir.Value, ops.RecurrentInputs)
		in[ops.RecurrentInput], in[ops.RecurrentWeights] = s.In(7, 2, width), s.Map(ir.Mul, s.Weights(size, width), ir.Scalar(tensor.Float32, 0.05))
		in[ops.RecurrentHiddenState], in[ops.RecurrentLengths] = s.In(2, size), s.InputOf(tensor.Of([]int32{7, 4}, 2))
		s.Out(s.AddAll(op, in...)...)
		if kernels := s.verify(t, d, backend.F32); count(kernels, "resident_recurrent") == 0 {
			t.Errorf("%v ran as %v", op, kernels)
		}
	}
}

func TestProjectionsOfAConstantThatFoldsLate(t *testing.T) {
	d := withFamily(newDriver(t, mainDevice(t), sharedCache()), opencl.NVIDIA)
	s := newTestGraph()
	x := s.Cast(ir.Const(s.RandomTensor(tensor.Float16, 1024, 256)), tensor.Float32)
	for range 8 {
		s.Out(s.Map(ir.Add, s.Add(ops.MatMul{}, x, s.Weights(256, 256)), s.Weights(256)))
	}
	s.Out(s.Map(ir.Neg, s.In(3)))
	s.verify(t, d, backend.F32)
}

func TestLaunchesAreSavedOnNVIDIA(t *testing.T) {
	d := withFamily(newDriver(t, mainDevice(t), sharedCache()), opencl.NVIDIA)
	s := newTestGraph()
	x := s.In(2, 5, 19)
	project := func(columns int) *ir.Value { return s.Add(ops.MatMul{}, x, s.Weights(19, columns)) }
	queries, keys := s.Map(ir.Add, s.Weights(16), project(16)), s.Map(ir.Add, project(16), s.Weights(16))
	s.Out(s.Add(ops.Concat{Axis: -1}, s.Map(ir.Mul, queries, keys), s.Map(ir.Neg, project(24))))
	if kernels := s.verify(t, d, backend.F32); count(kernels, "gemm") != 1 {
		t.Errorf("three projections ran as %v, expected one product", kernels)
	}

	s = newTestGraph()
	whole := s.RandomTensor(tensor.Float32, 5, 32) // whose scale is 1, so that no rounding is in doubt
	for i := range whole.Len() {
		ir.Elements[float32](whole)[i] = float32(i*51%256 - 100)
	}
	quantised := s.AddAll(ops.DynamicQuantise{}, s.InputOf(whole))
	layer := func(columns int, scale *ir.Value) *ir.Value {
		weights, zeroPoint := ir.Const(s.RandomQuantised(tensor.Int8, 32, columns)), ir.Const(s.RandomQuantised(tensor.Int8))
		sums := s.Add(ops.IntegerProduct{Op: ops.MatMul{}}, quantised[0], weights, quantised[2], zeroPoint)
		return s.Map(ir.Mul, s.Cast(sums, tensor.Float32), s.Map(ir.Mul, quantised[1], scale))
	}
	s.Out(s.Map(ir.Add, layer(12, s.Weights(12)), s.Weights(12)))
	s.Out(s.Map(ir.MulAdd, layer(8, s.Weights(8)), layer(8, s.Weights(1)), s.Map(ir.Add, layer(8, s.Weights(1)), s.Weights(8))))
	if kernels := s.verify(t, d, backend.F32); count(kernels, "integer_gemm") != 2 || count(kernels, "elementwise") != 1 {
		t.Errorf("four dynamically quantised layers ran as %v, expected two products", kernels)
	}

	s = newTestGraph()
	x = s.Map(ir.Neg, s.In(2, 6, 4, 5))
	for axis := 1; axis <= 2; axis++ {
		part := func(first, end int) *ir.Value {
			return s.Add(ops.Slice{}, x, ir.Ints(first), ir.Ints(end), ir.Ints(axis))
		}
		x = s.Add(ops.Concat{Axis: axis}, part(1, 99), part(0, 1))
	}
	windows := s.Add(ops.Transpose{Perm: []int{0, 1, 3, 2, 4, 5}}, s.Add(ops.Reshape{}, x, ir.Ints(2, 3, 2, 2, 2, 5)))
	s.Out(s.Map(ir.Abs, s.Add(ops.Reshape{}, windows, ir.Ints(12, 4, 5))))
	if kernels := s.verify(t, d, backend.F32); !slices.Equal(kernels, []string{"elementwise", "gather", "elementwise"}) {
		t.Errorf("shifted windows ran as %v, expected one gather", kernels)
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
