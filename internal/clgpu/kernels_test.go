package clgpu

import (
	"fmt"
	"maps"
	"math"
	"os"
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

// paths reach what is particular to this back end: each kernel, in quads and not, and each way round a fused epilogue.
var paths = map[string]func(s *testGraph){
	"conv": func(s *testGraph) {
		for _, channels := range [][2]int{{3, 24}, {8, 13}, {52, 12}} {
			in, out := channels[0], channels[1]
			x := s.conv(s.In(2, 7, 5, in), s.Weights(out, 3, 3, in), s.Weights(out), 1, 1)
			s.Out(s.relu(s.Map(ir.Add, x, s.In(2, 7, 5, out))))
		}
	},
	"conv with odd epilogues": func(s *testGraph) {
		for _, shape := range [][]int{{2, 1, 1, 12}, {1, 5, 1}, {3, 1, 1, 1, 1}, {3, 5, 12}} {
			x := s.conv(s.In(2, 3, 5, 8), s.Weights(12, 1, 1, 8), nil, 1, 1)
			y := s.conv(s.In(2, 3, 5, 12), s.Weights(12, 3, 3, 1), nil, 1, 12)
			s.Out(s.Map(ir.Mul, x, s.In(shape...)), s.Map(ir.Mul, y, s.In(shape...)))
		}
	},
	"conv in groups": func(s *testGraph) {
		s.Out(s.conv(s.In(1, 6, 5, 9), s.Weights(15, 3, 2, 3), nil, 2, 3),
			s.conv(s.In(1, 11, 16), s.In(8, 3, 8), nil, 1, 2),
			s.conv(s.In(2, 3, 4, 5, 6), s.Weights(8, 2, 3, 2, 3), nil, 1, 2))
	},
	"transposed conv": func(s *testGraph) {
		window := ops.Window{Strides: []int{2, 3}, Pads: []int{1, 0, 0, 2}}
		op := ops.ConvTranspose{Window: window, OutputPadding: []int{1, 2}, Groups: 1}
		x := s.In(2, 4, 3, 8)
		s.Out(s.Add(op, x, s.Weights(12, 3, 4, 8)))
		op.Groups = 8
		s.Out(s.Add(op, x, s.Weights(8, 3, 3, 1)))
	},
	"combined steps": (*testGraph).combinedSteps,
	"depthwise": func(s *testGraph) {
		s.Out(s.conv(s.In(2, 7, 5, 7), s.Weights(7, 3, 3, 1), nil, 2, 7),
			s.conv(s.In(1, 7, 5, 8), s.In(8, 5, 2, 1), nil, 1, 8),
			s.conv(s.In(1, 7, 5, 3), s.Weights(6, 5, 2, 1), nil, 1, 3))
	},
	"concatenation": func(s *testGraph) {
		x := s.In(1, 5, 7, 8)
		var parts []*ir.Value
		for _, filters := range []int{12, 13, 12, 11} {
			parts = append(parts, s.conv(x, s.Weights(filters, 1, 1, 8), nil, 1, 1))
		}
		pool := ops.Pool{Window: ops.Window{Size: []int{3, 2}, AutoPad: ops.SameLower}, Average: true}
		s.Out(s.Add(pool, s.Add(ops.Concat{Axis: 3}, append(parts, s.Add(pool, x), x)...)))
	},
	"products": func(s *testGraph) {
		keys := s.Add(ops.Transpose{Perm: []int{0, 2, 3, 1}}, s.In(2, 7, 3, 8))
		s.Out(s.Add(ops.MatMul{}, s.In(2, 3, 5, 8), keys), s.Add(ops.MatMul{}, s.In(2, 1, 2, 5, 6), s.In(3, 1, 6, 12)),
			s.Add(ops.MatMul{}, s.In(263), s.Weights(263, 20)), s.Add(ops.MatMul{}, s.In(2, 3, 5), s.In(5)),
			s.Add(ops.MatMul{}, s.In(3, 0), s.In(0, 4)))
	},
	"attention": func(s *testGraph) {
		s.attend(2, 37, 131, 43, 67)
		s.attend(2, layers.MinFusedQueries-1, 5, 8, 4)
	},
	"attention of halves": func(s *testGraph) {
		s.attendHalves(2, 37, 131, 43, 27)
		s.attendHalves(1, 131, 33, 32, 32)
		s.attendHalves(1, 9, 70, 104, 72)
	},
	"winograd": func(s *testGraph) {
		x := s.conv(s.In(3, 13, 10, 68), s.Weights(72, 3, 3, 68), s.Weights(72), 1, 1)
		x = s.relu(s.Map(ir.Add, x, s.In(3, 13, 10, 72)))
		padded := ops.Conv{Window: ops.Window{Pads: []int{0, 3, 2, 0}}, Groups: 1}
		s.Out(s.Add(padded, x, s.Weights(64, 3, 3, 72)))
	},
	"attention in one tile": func(s *testGraph) { s.attend(1, layers.MinFusedQueries, 5, 8, 4) },
	"lines": func(s *testGraph) {
		x := s.In(3, 37, 11)
		s.Out(s.Add(ops.Softmax{Axis: 1}, x), s.Add(ops.Softmax{Axis: 2, Log: true}, s.In(2, 1, 301)),
			s.Add(ops.Norm{Epsilon: 1e-5}, x, s.Weights(11), s.Weights(11)), s.Add(ops.Norm{RMS: true}, s.In(2, 131)),
			s.Add(ops.Reduce{Kind: ops.ReduceMean}, x, ir.Ints(0, 2)),
			s.Add(ops.Reduce{Kind: ops.ReduceMax}, s.In(2*layers.MaxPieceLength+3)))
	},
	"statistics": func(s *testGraph) {
		s.AllowOffByOne = true
		s.Out(s.relu(s.Add(ops.GroupNorm{Groups: 2, Epsilon: 1e-5}, s.In(2, 263, 6), s.Weights(6), s.Weights(6))))
		s.Out(s.AddAll(ops.DynamicQuantise{}, s.In(3, 701))...)
	},
	"places of extremes": func(s *testGraph) {
		nan, zero := float32(math.NaN()), float32(math.Copysign(0, -1))
		for _, x := range []*ir.Value{
			s.InputOf(tensor.Of([]float32{1, nan, nan, -2, 0, zero, -1, -3, zero, 0, 5, 5}, 3, 4)), s.In(2, 301),
			s.InputOf(s.RandomTensor(tensor.Int8, 67, 37)), s.InputOf(s.RandomTensor(tensor.Int64, 3, 37)),
		} {
			for i := range 8 {
				s.Out(s.Add(ops.ArgReduce{Axis: i & 1, Min: i&2 != 0, SelectLastIndex: i&4 != 0}, x))
			}
		}
	},
	"no elements": func(s *testGraph) {
		padded := ops.Window{Size: []int{2, 2}, Pads: []int{1, 1, 1, 1}}
		conv := ops.Conv{Window: padded, Groups: 1}
		flat := s.In(1, 0, 9, 4)
		s.Out(s.Add(conv, s.In(1, 5, 7, 0), s.Weights(12, 2, 2, 0)), s.Add(conv, flat, s.Weights(12, 2, 2, 4)),
			s.Add(ops.Pool{Window: padded, Average: true}, flat),
			s.Add(ops.Reduce{Kind: ops.ReduceMean}, flat, ir.Ints(1)),
			s.Add(ops.Attention{}, s.In(9, 4), s.In(4, 0), s.In(0, 4)))
	},
	"resize": func(s *testGraph) {
		x := s.In(2, 5, 3, 4)
		s.Out(s.Add(ops.Resize{}, x, nil, nil, ir.Ints(2, 10, 6, 4)),
			s.Add(ops.Resize{Interpolation: ops.Linear}, x, nil, nil, ir.Ints(3, 4, 7, 5)))
	},
	"movement": func(s *testGraph) {
		indices := s.InputOf(tensor.Of([]int64{4, -5, 0, 2}, 2, 2))
		s.Out(s.Add(ops.Gather{Axis: 1}, s.In(2, 5, 3), indices), s.Add(ops.Transpose{}, indices),
			s.Add(ops.Transpose{}, s.In(2, 3, 2, 5, 2, 3)), s.Add(ops.GatherElements{}, s.In(5, 3), indices),
			s.Add(ops.GatherND{}, s.In(5, 6, 3), indices), s.Add(ops.GatherND{BatchDims: 1}, s.In(2, 5, 6, 2), indices),
			s.Add(ops.Gather{Axis: 1}, indices, s.InputOf(tensor.Of([]int32{1, -2, 1}, 3))),
			s.Add(ops.Cumulative{Reverse: true, Exclusive: true}, s.In(2, 5, 3), ir.Scalar(tensor.Int64, 1)))
	},
	"decoder":        (*testGraph).decoderStep,
	"quantised":      (*testGraph).quantisedLayers,
	"window classes": (*testGraph).windowClasses,
	"layers": func(s *testGraph) {
		x := s.relu(s.conv(s.In(1, 9, 7, 3), s.Weights(12, 3, 3, 3), s.Weights(12), 1, 1))
		y := s.conv(s.conv(x, s.Weights(12, 3, 3, 1), nil, 1, 12), s.Weights(12, 5, 3, 12), nil, 1, 1)
		x = s.Add(ops.Pool{Window: ops.Window{Size: []int{2, 2}}}, s.Map(ir.Add, x, y))
		x = s.Add(ops.Norm{Epsilon: 1e-5}, s.Add(ops.Resize{}, x, nil, nil, ir.Ints(1, 5, 9, 12)))
		x = s.Add(ops.Gather{Axis: 1}, s.Add(ops.Softmax{Axis: 3}, x), ir.Ints(3, 1))
		s.Out(s.Add(ops.Transpose{}, x), s.Add(ops.Reduce{Kind: ops.ReduceMean}, x, ir.Ints(1, 2)))
	},
}

// attend adds attention in which one query sees no key, and the others none of the first half.
func (s *testGraph) attend(batch, queries, keys, depth, width int) {
	s.attendTo(s.In(batch, 1, queries, depth), s.In(batch, keys, depth), s.In(keys, width))
}

// attendHalves is attend for the results of layers.
func (s *testGraph) attendHalves(batch, queries, keys, depth, width int) {
	layer := func(columns int, rows ...int) *ir.Value {
		return s.Add(ops.MatMul{}, s.In(append(rows, 4)...), s.Weights(4, columns))
	}
	s.attendTo(layer(depth, batch, 1, queries), layer(depth, batch, keys), layer(width, keys))
}

func (s *testGraph) attendTo(q, k, v *ir.Value) {
	queries := q.Dim(-2)
	keys := k.Dim(-2)
	seen := tensor.New(tensor.Bool, queries, keys)
	for i := keys; i < seen.Len(); i++ {
		ir.Elements[bool](seen)[i] = i%keys >= keys/2
	}
	scores := ir.Chain{Links: []ir.Link{{Map: ir.Map{Func: ir.Where}, Args: []int{1, 0, 2}}}}
	s.Out(s.Add(ops.Attention{Scores: scores, ZeroNaN: true}, q, s.Add(ops.Transpose{Perm: []int{0, 2, 1}}, k), v,
		nil, nil, nil, s.InputOf(seen), ir.Scalar(tensor.Float32, math.Inf(-1))))
}

func verifyPaths(t *testing.T, d *Driver, precision backend.Precision, names ...string) {
	if names == nil {
		names = slices.Sorted(maps.Keys(paths))
	}
	for _, name := range names {
		t.Run(precision.String()+"/"+name, func(t *testing.T) {
			s := newTestGraph()
			paths[name](s)
			s.verify(t, d, precision)
		})
	}
}

// verifyAll checks every path and operator in every precision that the device has.
func verifyAll(t *testing.T, d *Driver) {
	for _, precision := range append(reducedPrecisions(d), backend.F32) {
		verifyPaths(t, d, precision)
		verifyOperators(t, d, precision, 1)
	}
}

func TestPaths(t *testing.T) {
	d := newDriver(t, mainDevice(t), sharedCache())
	if !full() {
		verifyPaths(t, d, backend.F32)
		verifyPaths(t, withFamily(d, opencl.NVIDIA), backend.Mixed, "attention")
		return
	}
	verifyAll(t, d)
	verifyAll(t, withFamily(d, opencl.NVIDIA))
}

// inRuntime runs a test on a runtime in a process of its own, since a process has one C++ library and they need
// different ones. It returns what was printed there.
func inRuntime(t *testing.T, library string, test func(d *Driver), environment ...string) string {
	if os.Getenv(childVariable) != "" {
		test(newDriver(t, openLibrary(t, library), ""))
		return ""
	}
	mainDevice(t) // skips where nothing can be loaded
	return inChild(t, "runtime", environment...)
}

// verifyEachKernel launches each kernel but the rarest once.
func verifyEachKernel(t *testing.T, d *Driver) {
	verifyPaths(t, d, backend.Mixed, "layers", "quantised", "images", "decoder")
	verifyPaths(t, withFamily(d, opencl.NVIDIA), backend.F32, "attention in one tile")
	verifyConfig(t, d, sliding(matrices(0, 37, 7)),
		gemm.Config{M0: 4, N0: 4, K0: 16, LocalM: 8, LocalN: 16, Right: gemm.Panels})
}

func TestPoCL(t *testing.T) {
	inRuntime(t, testenv.PoCL(t), func(d *Driver) {
		if full() {
			verifyPaths(t, d, backend.Mixed)
			verifyPaths(t, d, backend.F32)
			verifyOperators(t, d, backend.F32, 1)
		}
		verifyEachKernel(t, d)
	})
}

func TestOclgrindFindsNothing(t *testing.T) {
	inOclgrind(t, func(d *Driver) {
		// To OpenCL 1.2, any sum that one group hands to another is a race.
		apart := gemm.Nvidia
		apart.FusedSplitK = false
		gemm.Families[opencl.NVIDIA] = apart
		if !full() {
			verifyEachKernel(t, d)
			// Only NVIDIA's family combines steps. They have barriers in loops under a condition, which PoCL 3.1 takes five
			// minutes to compile and then gets a NaN from, and so they are not among those of verifyEachKernel.
			verifyPaths(t, withFamily(d, opencl.NVIDIA), backend.F32, "combined steps")
			return
		}

		pairings := append(shipped(d), layouts()...)
		for i := range pairings { // it simulates about a million instructions in a second
			switch p := &pairings[i].problem; {
			case !p.Window.Exists():
				p.Rows = 11
				p.Columns = 13
				p.Channels = 37
			case p.SuitsWinograd():
				p.Columns, p.Channels = 12, 8
			case !p.IsDepthwise():
				p.Columns = 5
			}

			// Two runs of two lines swap two bits of an index. LLVM then reverses bits, which Oclgrind cannot.
			if left := &pairings[i].config.Left; left.Lines == 2 && left.Run == 2 && left.Interleave {
				left.Run = 4
			}
		}

		verifyPairings(t, d, pairings)
		verifyPaths(t, d, backend.Mixed, "layers")
		verifyPaths(t, d, backend.F32)
		verifyPaths(t, withFamily(d, opencl.NVIDIA), backend.F32)
		for _, name := range []opencl.Family{opencl.Adreno, opencl.Mali} {
			verifyPaths(t, withLargestBlocks(withFamily(d, name)), backend.F32, phonePaths...)
		}
	}, "OCLGRIND_DATA_RACES=1", "OCLGRIND_UNIFORM_WRITES=1")
}

// The output's lines have five pixels, so that the second block of each has three rows that do not exist.
func TestAFirstLayerStaysInBounds(t *testing.T) {
	inOclgrind(t, func(d *Driver) {
		verifyConfig(t, withFamily(d, opencl.Mali), filtered(matrices(0, 5, 3), 1, 5, 2), gemm.Config{M0: 4, N0: 4, K0: 4, Right: gemm.Panels})
	})
}

func TestFusedSplitKStaysInBounds(t *testing.T) {
	inOclgrind(t, func(d *Driver) {
		m := gemm.Config{M0: 4, N0: 4, K0: 16, LocalM: 4, LocalN: 8, Right: gemm.Panels}
		verifyConfig(t, withFamily(d, opencl.NVIDIA), matrices(19, 37, 43), m)
	})
}

// inOclgrind fails if the simulator reports anything.
func inOclgrind(t *testing.T, test func(d *Driver), checks ...string) {
	output := inRuntime(t, testenv.Oclgrind(t), test,
		append(checks, "OCLGRIND_CHECK_API=1", "OCLGRIND_MAX_ERRORS=10")...)
	for line := range strings.Lines(output) {
		if line != "PASS\n" && !strings.HasPrefix(line, "coverage:") {
			t.Fatal(output)
		}
	}
}

func TestIndexOutOfRange(t *testing.T) {
	s := newTestGraph()
	indices := []int64{0, 1}
	s.Label = "pick"
	s.Out(s.Add(ops.Gather{}, s.In(5, 3), s.InputOf(tensor.Of(indices, 2))))
	m := s.compile(t, newDriver(t, mainDevice(t), sharedCache()))
	for _, indices[1] = range []int64{5, -6, 1 << 32, -1 << 40} {
		_, err := m.Run(t.Context(), s.Inputs)
		says(t, err, nil, "pick", fmt.Sprintf("index %d is", indices[1]))
	}
	indices[1] = -5
	s.run(t, m)
}
