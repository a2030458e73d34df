package clgpu

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/clgpu/layers"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/testing/suite"
	"github.com/anylane/anylane/opencl"
	"github.com/anylane/anylane/tensor"
)

func TestSpecialValues(t *testing.T) {
	d := newDriver(t, mainDevice(t), sharedCache())
	// Each convolution builds several programs.
	quick := func(name string) bool {
		return full() || !strings.Contains(name, "conv") && !strings.Contains(name, "transposed")
	}
	suite.SpecialValues(t, quick, on(d, backend.F32)...)

	if full() {
		t.Run("NVIDIA", func(t *testing.T) {
			suite.SpecialValues(t, nil, on(withFamily(d, opencl.NVIDIA), backend.F32)...)
		})
	}
}

// sprinkled adds an input of noise in which every nth element is one of the given values, in turn.
func (s *testGraph) sprinkled(every int, values []float64, shape ...int) *ir.Value {
	x := s.noise(shape...)
	for i := every / 2; i < x.Len(); i += every {
		ir.Elements[float32](x)[i] = float32(values[i/every%len(values)])
	}
	return s.InputOf(x)
}

var notFinite = []float64{math.NaN(), math.Inf(1), math.Inf(-1)}

func TestWinogradKeepsNaNInItsWindows(t *testing.T) {
	d := withFamily(newDriver(t, mainDevice(t), sharedCache()), opencl.NVIDIA)
	s := newTestGraph()
	x := s.conv(s.sprinkled(2309, notFinite, 3, 13, 10, 68), s.Weights(72, 3, 3, 68), s.Weights(72), 1, 1)
	s.Out(s.relu(s.Map(ir.Add, x, s.In(3, 13, 10, 72))))

	// These overflow only in the transforms.
	weights := s.Weights(64, 3, 3, 72)
	for i := range weights.Len() {
		ir.Elements[float32](weights.Const)[i] /= 16
	}

	padded := ops.Conv{Window: ops.Window{Pads: []int{0, 3, 2, 0}}, Groups: 1}
	s.Out(s.Add(padded, s.sprinkled(2309, []float64{3e38}, 3, 13, 10, 72), weights))

	if kernels := s.verify(t, d, backend.F32); count(kernels, "winograd_out") != 2 {
		t.Errorf("the kernels are %v, expected Winograd's twice", kernels)
	}
}

// The operands have ragged sizes, so that each kernel pads them.
func TestNaNInHalves(t *testing.T) {
	for _, name := range subset([]opencl.Family{opencl.NVIDIA, opencl.Mali, opencl.Adreno, opencl.AMD}, 4) {
		d := withFamily(newDriver(t, mainDevice(t), sharedCache()), name)
		for _, precision := range subset(reducedPrecisions(d), 2) {
			t.Run(string(name)+"/"+precision.String(), func(t *testing.T) {
				s := newTestGraph()
				layer := func(every, columns int, rows ...int) *ir.Value {
					return s.Add(ops.MatMul{}, s.sprinkled(every, notFinite[:1], append(rows, 4)...),
						s.Weights(4, columns))
				}
				x := layer(97, 6, 1, 9, 11)
				s.Out(s.relu(s.conv(x, s.Weights(44, 3, 3, 6), nil, 1, 1)), s.Add(ops.Softmax{Axis: 2}, x),
					s.Add(ops.Pool{Window: ops.Window{Size: []int{2, 2}}}, x),
					s.Add(ops.Reduce{Kind: ops.ReduceMin}, x, ir.Ints(1)))

				// Some queries are NaN, and one key of the last batch.
				keys := s.Add(ops.Transpose{Perm: []int{0, 2, 1}}, layer(500, 27, 2, 37))
				s.Out(s.Add(ops.Attention{}, layer(31, 27, 2, 11), keys, layer(1000, 27, 37)))
				s.verify(t, d, precision)
			})
		}
	}
}

func TestMeansInSeveralPasses(t *testing.T) {
	const length = 2*layers.MaxPieceLength + 5

	d := newDriver(t, mainDevice(t), sharedCache())
	s := newTestGraph()
	mean := func(x *tensor.Tensor) *ir.Value {
		return s.Add(ops.Reduce{Kind: ops.ReduceMean}, s.InputOf(x), ir.Ints(0, 2))
	}
	want := []float32{0.1, -1000.1, 3e38, 1e-42}
	for _, v := range want {
		s.Out(mean(filled(v, 3, 1, length)))
	}

	// The mean of these is whole, though that of no piece is.
	ramp := filled(0, 3, 2, length)
	for i := range ramp.Len() {
		ir.Elements[float32](ramp)[i] = float32(100_000 + i/(2*length) + (i%length-length/2)/4096)
	}

	s.Out(mean(ramp))
	want = append(want, 100_001)

	// A first element that is an outlier must not be subtracted from all the others.
	outlier := filled(0.1, length, 2, 1)
	ir.Elements[float32](outlier)[0] = 0x1p20
	ir.Elements[float32](outlier)[2] = -0x1p20
	s.Out(mean(outlier))

	results := s.Results(t, on(d, backend.F32)...)
	for i, v := range want {
		if got := results[i]; slices.Min(got) != float64(v) || slices.Max(got) != float64(v) {
			t.Errorf("mean %d is %v, expected %v", i, got, v)
		}
	}

	if got := results[len(want)][0]; math.Abs(got-0.1) > 1e-3 {
		t.Errorf("the mean after an outlier is %v, expected about 0.1", got)
	}
}

func TestMeansOfExtremeValues(t *testing.T) {
	inf := float32(math.Inf(1))
	s := newTestGraph()
	rows := []float32{3e38, -3e38, 3e38, 2e38, inf, inf, inf, 1, 1, -inf, inf, -inf, -3e38, inf}
	for _, row := range slices.Collect(slices.Chunk(rows, 2)) {
		x := s.InputOf(tensor.Of(row, 1, 2, 1))
		s.Out(s.Add(ops.Reduce{Kind: ops.ReduceMean}, x),
			s.Add(ops.Pool{Window: ops.Window{Size: []int{2}}, Average: true}, x))
	}
	s.verify(t, newDriver(t, mainDevice(t), sharedCache()), backend.F32)
}

func TestSigmoidReachesDenormals(t *testing.T) {
	s := newTestGraph()
	s.Out(s.Map(ir.Log, s.Map(ir.Sigmoid, s.InputOf(filled(-90, 4)))))
	s.verify(t, newDriver(t, mainDevice(t), sharedCache()), backend.F32)
}

// The runtime keeps denormals whatever the device claims, so this checks where nodes run.
func TestDenormalConstantsAvoidDevicesThatFlush(t *testing.T) {
	tiny := ir.Scalar(tensor.Float32, 1e-38)
	for name, c := range map[string]struct {
		build func(s *testGraph) *ir.Value
		onCPU []string
	}{
		"chain": {func(s *testGraph) *ir.Value {
			return s.Map(ir.Log,
				s.Map(ir.Add, s.In(5), tiny))
		}, []string{"Add", "Log"}},
		"norm": {func(s *testGraph) *ir.Value {
			return s.Add(ops.Norm{Epsilon: 1e-38},
				s.In(5))
		}, []string{"LayerNorm"}},
		"epilogue": {func(s *testGraph) *ir.Value {
			logarithm := s.Map(ir.Log, s.Add(ops.Transpose{}, s.Map(ir.Max, s.In(4, 5), tiny)))
			return s.Map(ir.Mul, s.Add(ops.MatMul{}, s.In(5, 3), s.Weights(3, 4)), logarithm)
		}, []string{"Max", "Log"}},
		"weights": {func(s *testGraph) *ir.Value {
			return s.Add(ops.MatMul{}, s.In(5, 3),
				ir.Const(filled(1e-38, 3, 4)))
		}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			device := mainDevice(t)
			s := newTestGraph()
			device.Denormals = false
			s.Out(c.build(s))

			var onCPU []string
			for _, n := range s.Compile(t,
				anylane.On(backend.NewDevice[anylane.Device](newDriver(t, device, sharedCache())))).Fallbacks() {
				onCPU = append(onCPU, n.Operator)
			}
			if !slices.Equal(onCPU, c.onCPU) {
				t.Errorf("%v run on the CPU, expected %v", onCPU, c.onCPU)
			}
		})
	}
}

func TestLogSoftmaxOfANearCertainty(t *testing.T) {
	const length = 301

	gaps := []float64{5, 12, 20, 40}
	x := filled(0, len(gaps), length)
	for row, gap := range gaps {
		ir.Elements[float32](x)[row*length+7] = float32(gap)
	}
	s := newTestGraph()
	s.Out(s.Add(ops.Softmax{Axis: 1, Log: true}, s.InputOf(x)))

	got := s.Results(t, on(newDriver(t, mainDevice(t), sharedCache()), backend.F32)...)[0]
	for row, gap := range gaps {
		want := -math.Log1p((length - 1) * math.Exp(-gap))
		if top := got[row*length+7]; !(math.Abs(top-want) <= 2e-5*-want) {
			t.Errorf("with a gap of %v the top is %v, expected %v", gap, top, want)
		}
	}
}
