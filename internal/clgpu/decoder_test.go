package clgpu

import (
	"errors"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/clgpu/clruntime"
	"github.com/anylane/anylane/internal/clgpu/layers"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/testing/suite"
	"github.com/anylane/anylane/opencl"
	"github.com/anylane/anylane/tensor"
)

func (s *testGraph) ints(list ...int64) *ir.Value { return s.InputOf(tensor.Of(list, len(list))) }

// A cacheReader is causal attention with sinks, in which the last queries stand at the end of the valid keys.
type cacheReader struct{ heads, shared, queries, capacity, length, window, depth, width int }

// build fills the rows that no query sees with NaN. In mixed precision the operands are halves.
func (c cacheReader) build(s *testGraph) {
	offset := c.length - c.queries
	cache := func(size int) *ir.Value {
		x := s.noise(1, c.shared, c.capacity, 4)
		for i := range x.Len() {
			if row := i / 4 % c.capacity; row >= c.length || row <= offset-c.window {
				ir.Elements[float32](x)[i] = float32(math.NaN())
			}
		}
		return s.Add(ops.MatMul{}, s.InputOf(x), s.Weights(4, size))
	}

	scale := ir.Chain{Links: []ir.Link{{Map: ir.Map{Func: ir.Mul}, Args: []int{0, 1}}}}
	s.Out(s.Add(ops.Attention{Scores: scale, Grouped: true, Causal: true, Window: c.window},
		s.computed(1, c.heads, c.queries, c.depth), s.Add(ops.Transpose{Perm: []int{0, 1, 3, 2}}, cache(c.depth)), cache(c.width),
		s.ints(int64(offset)), s.ints(int64(c.length)), s.Weights(c.heads), ir.Scalar(tensor.Float32, 0.25)))
}

// decoderStep adds each kernel of a decoder once, at sizes that Oclgrind can afford.
func (s *testGraph) decoderStep() {
	const queries = layers.MinTiledQueries + 1
	cacheReader{heads: 6, shared: 2, queries: 1, capacity: 150, length: 141, window: 90, depth: 8, width: 8}.build(s)
	cacheReader{heads: 2, shared: 1, queries: queries, capacity: 47, length: 43, window: 5, depth: 5, width: 7}.build(s)

	s.Out(s.Add(ops.Norm{RMS: true}, s.In(2, 37), s.Weights(37)))
	positions := s.InputOf(tensor.Of([]int64{6, 0, 3}, 1, 3))
	rows := s.Add(ops.Rotary{}, s.In(2, 2, 3, 7), s.Weights(7, 2), s.Weights(7, 2), positions)
	s.Out(s.Add(ops.CacheWrite{}, s.In(2, 2, 4, 7), rows, s.ints(4, 1), s.ints(7, 2), ir.Ints(8)))
}

// decoderFamilies have tensor cores and one launch; tiles and two launches; and neither.
var decoderFamilies = []opencl.Family{opencl.NVIDIA, opencl.AMD, opencl.Mali}

func TestUnseenRowsReachNoResult(t *testing.T) {
	for _, family := range subset(decoderFamilies, 2) {
		t.Run(string(family), func(t *testing.T) {
			d := withFamily(newDriver(t, mainDevice(t), sharedCache()), family)
			d.Family.SaturatingItems = 1 << 16
			s := newTestGraph()
			for _, c := range []cacheReader{
				{heads: 14, shared: 2, queries: 1, capacity: 2600, length: 2500, window: 2300, depth: 32, width: 32},
				{heads: 14, shared: 2, queries: 1, capacity: 2600, length: 3, window: 2300, depth: 32, width: 32},
				{heads: 3, shared: 1, queries: 7, capacity: 90, length: 5, window: 3, depth: 4, width: 1100},
				{heads: 4, shared: 2, queries: 141, capacity: 300, length: 277, window: 83, depth: 32, width: 24},
				{heads: 2, shared: 2, queries: 50, capacity: 64, length: 41, window: 64, depth: 32, width: 32},
			} {
				c.build(s)
			}

			kernels := s.verify(t, d, backend.Mixed)
			if family == opencl.NVIDIA && (count(kernels, "attention_tensor") != 2 || count(kernels, "attention") != 5) {
				t.Errorf("the kernels are %v, expected one for each attention, and prompts on tensor cores", kernels)
			}
		})
	}
}

func TestDecoderOperatorsOnEachFamily(t *testing.T) {
	if !full() {
		t.Skip("it builds some fifty programs; set ANYLANE_TEST_FULL")
	}
	ofDecoders := func(name string) bool {
		return strings.HasPrefix(name, "attention/grouped") || strings.HasPrefix(name, "cache/") || strings.HasPrefix(name, "rotary/")
	}
	for _, family := range decoderFamilies {
		t.Run(string(family), func(t *testing.T) {
			d := withFamily(newDriver(t, mainDevice(t), sharedCache()), family)
			d.Family.SaturatingItems = 1 << 16
			suite.Operators(t, ofDecoders, tolerances[backend.F32], on(d, backend.F32)...)
		})
	}
}

// To OpenCL 1.2 the parts that NVIDIA's work-groups hand to each other are a race, so this checks only their bounds.
func TestDecoderTilesStayInBounds(t *testing.T) {
	inOclgrind(t, func(d *Driver) {
		verifyPaths(t, withFamily(d, opencl.NVIDIA), backend.F32, "decoder", "combined steps")
	})
}

// NVIDIA's family runs both steps in one launch.
func TestBadBoundsAndPositions(t *testing.T) {
	for _, family := range []opencl.Family{opencl.NVIDIA, opencl.Mali} {
		t.Run(string(family), func(t *testing.T) {
			verifyBadBounds(t, withFamily(newDriver(t, mainDevice(t), sharedCache()), family))
		})
	}
}

func verifyBadBounds(t *testing.T, d *Driver) {
	s := newTestGraph()
	position, starts, ends := []int64{0}, []int64{0, 0}, []int64{1, 1}
	rows := s.Add(ops.Rotary{}, s.In(2, 2, 1, 4), s.Weights(7, 2), s.Weights(7, 2), s.InputOf(tensor.Of(position, 1, 1)))
	s.Out(s.Add(ops.CacheWrite{}, s.In(2, 2, 4, 4), rows, s.ints(starts...), s.ints(ends...), ir.Ints(4)))
	m := s.compile(t, d)

	for _, position[0] = range []int64{-1, 7, 1 << 32, math.MinInt64} {
		_, err := m.Run(t.Context(), s.Inputs)
		says(t, err, ops.ErrRotaryPosition, "Rotary")
	}
	position[0] = 6

	for _, bounds := range [][2]int64{
		{-1, 1}, {0, 0}, {2, 1}, {1, 3}, {4, 5}, {5, 5}, {1 << 32, 1<<32 + 1}, {0, 1<<32 + 1}, {math.MinInt64, math.MaxInt64},
	} {
		starts[1], ends[1] = bounds[0], bounds[1]
		_, err := m.Run(t.Context(), s.Inputs)
		says(t, err, ops.ErrCacheBounds, "CacheWrite")
	}
	starts[1], ends[1] = 3, 4
	s.run(t, m)
}

// A plainBuilder plans a node whose operands have the layouts that it wants.
type plainBuilder struct{ clruntime.Recorder }

func (*plainBuilder) ToLayout(x backend.Operand, _ backend.Layout) backend.Operand { return x }

// One plan writes a row into each of two caches in turn, as it does when a stream is forked.
func TestCacheWriteInPlace(t *testing.T) {
	const heads, capacity, size = 2, 5, 3
	e, err := newDriver(t, mainDevice(t), sharedCache()).Open(backend.Settings{Precision: backend.Mixed})
	check(t, err)
	state, err := e.NewState()
	check(t, err)
	defer func() { check(t, errors.Join(state.Close(), e.Close())) }()

	s := newTestGraph()
	s.Add(ops.CacheWrite{}, s.In(1, heads, capacity, size), s.In(1, heads, 1, size), s.ints(0), s.ints(1), ir.Ints(capacity))
	operator, err := e.Prepare(s.Graph.Nodes[0])
	check(t, err)

	var b plainBuilder
	port := func(typ tensor.Type, shape ...int) backend.Operand {
		buffer := &backend.Buffer{Space: backend.InPort, Index: b.Inputs, Size: ir.Shape(shape).Len() * ir.ElementSize(typ)}
		b.Inputs++
		b.Ports = append(b.Ports, buffer.Size)
		return backend.Operand{View: ir.Dense(shape), Type: typ, Buffer: buffer}
	}
	cache, rows := port(tensor.Float16, 1, heads, capacity, size), port(tensor.Float32, 1, heads, 1, size)
	bounds := port(tensor.Int64, 2)
	in := []backend.Operand{cache, rows, bounds.With(bounds.Slice(0, 0, 1, 1)), bounds.With(bounds.Slice(0, 1, 1, 1)), {}}
	check(t, operator.Plan(&b, in, []backend.Operand{cache}))

	var memories [2]backend.Memory
	var wanted [2]*tensor.Tensor
	for i := range memories {
		wanted[i] = s.RandomTensor(tensor.Float16, cache.Shape...)
		memories[i], err = e.Allocate(cache.Buffer.Size)
		check(t, err)
		check(t, memories[i].(*clruntime.Memory).Write(wanted[i].Bytes()))
		defer func() { check(t, memories[i].Release()) }()
	}

	for run, start := range []int{1, 3, 0, capacity, 4, -1} {
		want, row := wanted[run%2], s.RandomTensor(tensor.Float16, rows.Shape...)
		wide := ir.Zeros(tensor.Float32, rows.Shape...)
		ir.StoreFloats(wide, ir.ToFloat64(row))
		ports := []backend.Port{{Resident: memories[run%2]}, {Host: wide.Bytes()}, {Host: ir.Ints(start, start+1).Const.Bytes()}}
		err := state.Run(t.Context(), &b.Program, ports, nil)
		if start < 0 || start == capacity {
			says(t, err, ops.ErrCacheBounds)
		} else {
			check(t, err)
			for head := range heads {
				copy(want.Bytes()[2*(head*capacity+start)*size:], row.Bytes()[2*head*size:][:2*size])
			}
		}

		got := make([]byte, cache.Buffer.Size)
		check(t, memories[run%2].Read(got))
		if !slices.Equal(got, want.Bytes()) {
			t.Errorf("after a write at row %d the cache is %x, expected %x", start, got, want.Bytes())
		}
	}
}

func TestNewLengthsBuildNothing(t *testing.T) {
	for _, family := range subset(decoderFamilies, 2) {
		d := withFamily(newDriver(t, mainDevice(t), sharedCache()), family)
		d.Family.SaturatingItems = 1 << 16
		s := newTestGraph()
		s.DynamicShapes = true
		q, cache := s.In(1, 4, 1, 8), s.In(1, 2, 1, 8)
		s.Out(s.Add(ops.Attention{Grouped: true}, q, s.Add(ops.Transpose{Perm: []int{0, 1, 3, 2}}, cache), cache))
		m := s.compile(t, d)
		s.run(t, m)

		before := maps.Clone(d.Library.Programs)
		for _, c := range [][2]int{{1, 0}, {1, 700}, {5, 3}, {layers.MinTiledQueries, 70}} {
			s.Inputs = anylane.Tensors{"in0": s.noise(1, 4, c[0], 8), "in1": s.noise(1, 2, c[1], 8)}
			s.run(t, m)
		}
		for spec := range d.Library.Programs {
			if before[spec] == nil {
				t.Errorf("%s: a new length needed %s with %s", family, spec.Kernel, spec.Defines)
			}
		}
	}
}
