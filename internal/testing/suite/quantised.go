package suite

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// RandomQuantised returns 8-bit noise over the whole range of a type.
func (s *TestGraph) RandomQuantised(typ tensor.Type, shape ...int) *tensor.Tensor {
	t := tensor.New(typ, shape...)
	for i := range t.Bytes() {
		t.Bytes()[i] = byte(s.Random.Uint32())
	}
	return t
}

// scales returns constants of about a size.
func (s *TestGraph) scales(size float64, shape ...int) *ir.Value {
	t := tensor.New(tensor.Float32, shape...)
	for i := range t.Len() {
		ir.Elements[float32](t)[i] = float32(size * (0.5 + s.Random.Float64()))
	}
	return ir.Const(t)
}

// zeroPointNearMiddle returns a zero point some way from the middle of a type.
func zeroPointNearMiddle(typ tensor.Type, offset float64) *ir.Value {
	low, _ := ir.IntegerRange(typ)
	return ir.Scalar(typ, low+128+offset)
}

// dequantisedInput returns an input that is dequantised to about unit noise.
func (s *TestGraph) dequantisedInput(typ tensor.Type, shape ...int) *ir.Value {
	return s.Add(ir.Dequantise{}, s.InputOf(s.RandomQuantised(typ, shape...)), s.scales(1./64),
		zeroPointNearMiddle(typ, -9))
}

func (s *TestGraph) quantised(x *ir.Value, typ tensor.Type) *ir.Value {
	return s.Add(ir.Quantise{To: typ}, x, s.scales(1./40), zeroPointNearMiddle(typ, 7))
}

// fakeQuantise quantises and dequantises. Its steps are finer than those of quantised, so that one of them moves a
// later result by at most one.
func (s *TestGraph) fakeQuantise(x *ir.Value, typ tensor.Type) *ir.Value {
	scale := number(1. / 83)
	return s.Add(ir.Dequantise{}, s.Add(ir.Quantise{To: typ}, x, scale, zeroPointNearMiddle(typ, 3)), scale,
		zeroPointNearMiddle(typ, 3))
}

// A scheme is a way to quantise a model.
type scheme struct {
	name             string
	input, weights   tensor.Type
	channelled, bent bool // a scale for each channel; weights whose zero point is not the middle
}

var schemes = []scheme{
	{"u8s8", tensor.Uint8, tensor.Int8, true, false}, {"s8s8", tensor.Int8, tensor.Int8, false, false},
	{"u8u8", tensor.Uint8, tensor.Uint8, false, true}, {"s8u8", tensor.Int8, tensor.Uint8, true, true},
}

// dequantisedWeights returns constants with which sums of unit noise are about unit noise.
func (s *TestGraph) dequantisedWeights(q scheme, axis int, shape ...int) *ir.Value {
	var each []int
	if q.channelled {
		each = []int{shape[axis]}
	}
	zero := zeroPointNearMiddle(q.weights, 0)
	if q.bent && q.channelled {
		zero = ir.Const(s.RandomQuantised(q.weights, each...))
	} else if q.bent {
		zero = zeroPointNearMiddle(q.weights, -21)
	}
	scale := s.scales(1./90/math.Sqrt(float64(ir.Shape(shape).Len()/shape[axis])), each...)
	return s.Add(ir.Dequantise{Granularity: ir.Granularity{Axis: axis}},
		ir.Const(s.RandomQuantised(q.weights, shape...)), scale, zero)
}

// integerEpilogues are what may follow an integer product in a model whose values have the given type.
var integerEpilogues = map[string]func(s *TestGraph, y *ir.Value, typ tensor.Type, shape []int) *ir.Value{
	"float": func(_ *TestGraph, y *ir.Value, _ tensor.Type, _ []int) *ir.Value { return y },
	"clamp": func(s *TestGraph, y *ir.Value, typ tensor.Type, _ []int) *ir.Value {
		return s.quantised(s.Map(ir.Clamp, y, number(-0.5), number(1.7)), typ)
	},
	"residual": func(s *TestGraph, y *ir.Value, typ tensor.Type, shape []int) *ir.Value {
		return s.quantised(s.relu(s.Map(ir.Add, s.dequantisedInput(typ, shape...), s.fakeQuantise(y, typ))), typ)
	},
	"float-residual": func(s *TestGraph, y *ir.Value, _ tensor.Type, shape []int) *ir.Value {
		return s.Map(ir.Gelu, s.Map(ir.Add, y, s.In(shape...)))
	},
	"swish": func(s *TestGraph, y *ir.Value, typ tensor.Type, _ []int) *ir.Value {
		return s.quantised(s.Map(ir.HardSwish, s.fakeQuantise(y, typ)), typ)
	},
	"enlarged": func(s *TestGraph, y *ir.Value, typ tensor.Type, shape []int) *ir.Value {
		return s.quantised(s.Map(ir.Add, s.dequantisedInput(typ, append([]int{2}, shape...)...),
			s.fakeQuantise(y, typ)), typ)
	},
	"joined": func(s *TestGraph, y *ir.Value, typ tensor.Type, shape []int) *ir.Value {
		return s.quantised(s.Add(ops.Concat{Axis: -1}, s.dequantisedInput(typ, shape...),
			s.fakeQuantise(s.relu(y), typ)), typ)
	},
}

func quantisedOperators(all map[string]func(*TestGraph)) {
	family := map[string]func(*TestGraph){}
	integerProducts(family)
	integerSums(family)
	blockQuantisedProducts(family)
	int8ActivationProducts(family)
	blockQuantisedGathers(family)
	codebookProducts(family)
	quantisers(family)
	family["by its own range"] = func(s *TestGraph) {
		positive := s.Map(ir.Add, s.Map(ir.Abs, s.In(4, 6)), number(1))
		for _, x := range []*ir.Value{s.In(3, 37, 191), s.In(64, 132), s.In(), s.In(2, 0), positive, s.Map(ir.Mul, positive, number(0))} {
			s.Out(s.AddAll(ops.DynamicQuantise{}, x)...)
		}
	}
	for name, draw := range family {
		all["integer/"+name] = func(s *TestGraph) {
			s.AllowOffByOne = true
			draw(s)
		}
	}
}

// An integerLayer is a product with the shapes of its input and its weights.
type integerLayer struct {
	op     ir.Op
	x, w   []int
	tailed bool // it is also tested with each of integerEpilogues
}

// addTo adds the layer's test graphs, in each scheme.
func (c integerLayer) addTo(all map[string]func(*TestGraph), name string) {
	product := func(s *TestGraph, q scheme) (*ir.Value, []int) {
		in := []*ir.Value{s.dequantisedInput(q.input, c.x...), nil}
		if _, ok := c.op.(ops.Conv); ok {
			bias := s.Add(ir.Dequantise{}, ir.Const(s.RandomTensor(tensor.Int32, c.w[0])), number(0.05), nil)
			in = append(in[:1], s.dequantisedWeights(q, 0, c.w...), bias)
		} else {
			in[1] = s.dequantisedWeights(q, 1, c.w...)
		}
		out, _ := c.op.Infer([]ir.Info{{Type: tensor.Float32, Shape: c.x}, {Type: tensor.Float32, Shape: c.w}})
		y := s.Add(c.op, in...)
		if len(in) == 2 {
			y = s.Map(ir.Add, y, s.Weights(c.w[1]))
		}
		return y, out[0].Shape
	}
	all[name] = func(s *TestGraph) {
		for _, q := range schemes {
			y, _ := product(s, q)
			s.Out(s.quantised(y, q.input))
		}
	}
	for suffix, tail := range integerEpilogues {
		if c.tailed {
			all[name+"+"+suffix] = func(s *TestGraph) {
				for _, q := range schemes[1:3] {
					y, shape := product(s, q)
					s.Out(tail(s, y, q.input, shape))
				}
			}
		}
	}
}

// SmallIntegerProducts checks the layers of a streaming model, with whole and ragged vectors of results.
func SmallIntegerProducts(t *testing.T, options ...anylane.Option) {
	valid := func(groups int) ir.Op { return ops.Conv{Groups: groups} }
	all := map[string]func(*TestGraph){}
	for name, c := range map[string]integerLayer{
		"frame":     {valid(1), []int{1, 5, 1, 40}, []int{32, 5, 1, 40}, true},
		"frames":    {ops.Conv{Window: ops.Window{AutoPad: ops.SameUpper}, Groups: 1}, []int{1, 3, 3, 7}, []int{83, 3, 2, 7}, true},
		"depthwise": {valid(19), []int{1, 13, 1, 19}, []int{19, 9, 1, 1}, true},
		"depthline": {valid(48), []int{1, 13, 48}, []int{48, 13, 1}, false},
		"matmul":    {ops.MatMul{}, []int{3, 47}, []int{47, 1}, true},
	} {
		c.addTo(all, name)
	}

	for i, name := range slices.Sorted(maps.Keys(all)) {
		t.Run(name, func(t *testing.T) {
			s := NewTestGraph(uint64(i))
			s.AllowOffByOne = true
			all[name](s)
			s.Check(t, 1e-5, options...)
		})
	}
}

func integerProducts(all map[string]func(*TestGraph)) {
	conv := func(groups int, w ops.Window) ir.Op { return ops.Conv{Window: w, Groups: groups} }
	same, halving := ops.Window{AutoPad: ops.SameUpper}, ops.Window{AutoPad: ops.SameUpper, Strides: []int{2, 2}}
	for name, c := range map[string]integerLayer{
		"pointwise": {conv(1, ops.Window{}), []int{2, 7, 11, 58}, []int{83, 1, 1, 58}, true},
		"padded":    {conv(1, same), []int{1, 13, 11, 19}, []int{37, 3, 3, 19}, false},
		"first":     {conv(1, halving), []int{2, 23, 29, 3}, []int{24, 7, 7, 3}, false},
		"strided":   {conv(1, halving), []int{1, 9, 7, 64}, []int{131, 1, 1, 64}, false},
		"dilated": {conv(1, ops.Window{Dilations: []int{2, 3}, Pads: []int{1, 0, 2, 3}}), []int{1, 9, 11, 5},
			[]int{7, 3, 2, 5}, false},
		"grouped":    {conv(3, same), []int{2, 7, 5, 21}, []int{33, 3, 3, 7}, false},
		"multiplied": {conv(5, same), []int{1, 7, 5, 5}, []int{10, 3, 3, 1}, false},
		"line":       {conv(1, same), []int{2, 31, 6}, []int{5, 5, 6}, false},
		"volume":     {conv(1, same), []int{1, 3, 5, 7, 4}, []int{9, 3, 3, 3, 4}, false},
		"depthwise":  {conv(83, same), []int{2, 13, 11, 83}, []int{83, 3, 3, 1}, true},
		"depthwise5": {conv(19, halving), []int{1, 14, 17, 19}, []int{19, 5, 5, 1}, false},
		"depthline": {conv(130, ops.Window{Dilations: []int{2}, Pads: []int{9, 4}}), []int{2, 19, 130},
			[]int{130, 4, 1}, false},
		"matmul": {ops.MatMul{}, []int{3, 13, 521}, []int{521, 37}, true},
		"row":    {ops.MatMul{}, []int{1, 301}, []int{301, 259}, false},
		"tall":   {ops.MatMul{}, []int{523, 9}, []int{9, 3}, false},
	} {
		c.addTo(all, name)
	}
	all["layers"] = func(s *TestGraph) {
		q := schemes[1]
		x := s.Add(ops.Pad{}, s.fakeQuantise(s.In(1, 5, 11, 13), q.input), ir.Ints(0, 0, 1, 2, 0, 0, 1, 0))
		x = s.Add(conv(1, ops.Window{}), s.Add(ops.ChannelsLast(4), x),
			s.Add(ops.ChannelsLast(4), s.dequantisedWeights(schemes[0], 0, 19, 5, 3, 3)))
		x = s.Add(ops.Pool{Window: ops.Window{Size: []int{3, 3}, Strides: []int{2, 2}, Pads: []int{1, 1, 1, 1}}},
			s.fakeQuantise(x, q.input))
		s.Out(s.quantised(s.Add(ops.Reshape{}, s.Add(ops.ChannelsFirst(4), x), ir.Ints(0, -1)), q.input))
	}
}

// integerSums has products whose int32 results must be exact, and operands that are only known in a run.
func integerSums(all map[string]func(*TestGraph)) {
	matMul, conv := ops.IntegerProduct{Op: ops.MatMul{}},
		ops.IntegerProduct{Op: ops.Conv{Window: ops.Window{AutoPad: ops.SameUpper}, Groups: 1}}
	depthwise := ops.IntegerProduct{Op: ops.Conv{Window: ops.Window{AutoPad: ops.SameUpper}, Groups: 21}}
	all["tiny-matrices"] = func(s *TestGraph) {
		s.Out(s.Add(matMul, s.InputOf(s.RandomQuantised(tensor.Uint8, 3, 1)),
			ir.Const(s.RandomQuantised(tensor.Int8, 50, 1, 2)),
			zeroPointNearMiddle(tensor.Uint8, 3), zeroPointNearMiddle(tensor.Int8, -5)))
	}
	for _, q := range schemes {
		all["extremes-"+q.name] = func(s *TestGraph) {
			filled := func(typ tensor.Type, end int, shape ...int) *tensor.Tensor {
				low, high := ir.IntegerRange(typ)
				t := tensor.New(typ, shape...)
				values := []float64{low, high, 0}
				ir.StoreFloats(t, slices.Repeat([]float64{values[end]}, t.Len()))
				return t
			}
			for _, ends := range [][4]int{{0, 0, 2, 2}, {1, 0, 0, 1}, {1, 1, 2, 2}} {
				zeros := []*ir.Value{ir.Const(filled(q.input, ends[2])), ir.Const(filled(q.weights, ends[3]))}
				s.Out(s.Add(matMul, s.InputOf(filled(q.input, ends[0], 7, 1031)),
					ir.Const(filled(q.weights, ends[1], 1031, 19)),
					zeros[0], zeros[1]))
				s.Out(s.Add(depthwise, s.InputOf(filled(q.input, ends[0], 1, 5, 4, 21)),
					ir.Const(filled(q.weights, ends[1], 21, 3, 3, 1)), zeros[0], zeros[1]))
			}
		}
		all["given-"+q.name] = func(s *TestGraph) {
			for _, c := range []struct {
				op       ops.IntegerProduct
				x, w     []int
				channels int
			}{
				{matMul, []int{2, 3, 13, 23}, []int{3, 23, 37}, 37}, {matMul, []int{11}, []int{11}, 1},
				{conv, []int{1, 7, 5, 3}, []int{11, 3, 3, 3}, 11}, {depthwise, []int{1, 7, 5, 21}, []int{21, 3, 3, 1}, 21},
			} {
				x, w := s.InputOf(s.RandomQuantised(q.input, c.x...)), s.RandomQuantised(q.weights, c.w...)
				xZero, wZero := s.InputOf(s.RandomQuantised(q.input)), s.RandomQuantised(q.weights, c.channels)
				s.Out(s.Add(c.op, x, s.InputOf(w), xZero, ir.Const(s.RandomQuantised(q.weights))))
				sums := s.Cast(s.Add(c.op, x, ir.Const(w), xZero, s.InputOf(wZero)), tensor.Float32)
				s.Out(s.Map(ir.Mul, sums, s.In()))
			}
		}
	}
}

func blockQuantisedProducts(all map[string]func(*TestGraph)) {
	for _, op := range []ops.BlockQuantisedMatMul{
		{Bits: 4, Depth: 256, BlockSize: 32}, {Bits: 4, Depth: 601, BlockSize: 128}, {Bits: 4, Depth: 37, BlockSize: 5},
		{Bits: 8, Depth: 301, BlockSize: 16}, {Bits: 8, Depth: 53, BlockSize: 53}, {Bits: 4, Depth: 3, BlockSize: 128},
	} {
		all[fmt.Sprintf("narrow%d-%d", op.Bits, op.Depth)] = func(s *TestGraph) {
			const columns = 147
			zeros := s.scales(float64(int(1)<<op.Bits)/2, columns, op.Blocks())
			weights := []*ir.Value{ir.Const(s.RandomQuantised(tensor.Uint8, columns, op.Depth*op.Bits/8+1)),
				s.scales(0.1/float64(op.Bits*op.Bits), columns, op.Blocks()), zeros}
			for _, shape := range [][]int{{op.Depth}, {3, op.Depth}, {2, 13, op.Depth}} {
				y := s.Add(op, append([]*ir.Value{s.In(shape...)}, weights...)...)
				s.Out(epilogues["bias-residual-clamp"](s, y, append(slices.Clone(shape[:len(shape)-1]), columns)))
			}
		}
	}
	all["weights-only"] = func(s *TestGraph) {
		nibbles := s.RandomTensor(tensor.Int8, 70, 19)
		for i, code := range ir.Elements[int8](nibbles) {
			ir.Elements[int8](nibbles)[i] = min(max(code, -8), 7)
		}
		blocked := s.Add(ir.Dequantise{Granularity: ir.Granularity{BlockSize: 32}}, ir.Const(nibbles),
			s.scales(0.1, 3, 19), nil)
		s.Out(s.Add(ops.MatMul{}, s.In(5, 70), blocked))
		for _, q := range schemes[2:] {
			s.Out(s.Add(ops.MatMul{}, s.In(2, 43), s.Add(ops.Transpose{}, s.dequantisedWeights(q, 0, 29, 43))))
		}
		s.Out(s.Add(ops.Conv{Groups: 1}, s.In(1, 5, 7, 3), s.dequantisedWeights(schemes[0], 0, 11, 3, 3, 3)))
		s.Out(s.Add(ops.Gather{}, s.dequantisedWeights(schemes[3], 0, 13, 7),
			s.InputOf(tensor.Of([]int64{4, -1, 0}, 1, 3))))
	}
}

func quantisers(all map[string]func(*TestGraph)) {
	for _, typ := range []tensor.Type{tensor.Uint8, tensor.Int8, tensor.Int16} {
		all["rounding-"+typ.String()] = func(s *TestGraph) {
			s.AllowOffByOne = false
			odd := []float32{0, 1, 3, 5, -1, -3, 253, 255, 511, -300, 1e9, -1e20, float32(math.Inf(1)), float32(math.NaN())}
			x := s.InputOf(tensor.Of(slices.Repeat(odd, 7), 7, len(odd)))
			s.Out(s.Add(ir.Quantise{To: typ}, x, number(2), ir.Scalar(typ, 1)), s.Add(ir.Quantise{To: typ}, x, number(2), nil))
		}
		all["grains-"+typ.String()] = func(s *TestGraph) {
			for i, shape := range [][]int{{37}, {3, 3, 5}} {
				g, scale, zero := ir.Granularity{Axis: 1, BlockSize: 16 * i}, s.scales(0.02, shape...),
					s.RandomTensor(typ, shape...)
				q := s.Add(ir.Quantise{Granularity: g, To: typ}, s.In(3, 37, 5), scale, ir.Const(zero))
				s.Out(s.Add(ir.Dequantise{Granularity: g}, s.InputOf(s.RandomTensor(typ, 3, 37, 5)), scale,
					s.InputOf(zero)))
				if ir.Is8Bit(typ) {
					s.Out(q)
				}
			}
		}
	}
	for _, typ := range []tensor.Type{tensor.Uint8, tensor.Int8} {
		all["add-"+typ.String()] = func(s *TestGraph) {
			s.Out(s.quantised(s.Map(ir.Add, s.dequantisedInput(typ, 3, 7, 131), s.dequantisedInput(typ, 7, 1)), typ))
		}
		all["halves-"+typ.String()] = func(s *TestGraph) {
			scale, zero := ir.Scalar(tensor.Float16, 1./32), zeroPointNearMiddle(typ, 4)
			x := s.Add(ir.Dequantise{}, s.InputOf(s.RandomQuantised(typ, 5, 3)), scale, zero)
			w := s.Add(ir.Dequantise{}, ir.Const(s.RandomTensor(tensor.Int8, 3, 19)),
				ir.Scalar(tensor.Float16, 0.25), nil)
			s.Out(s.Add(ir.Quantise{To: typ}, s.Add(ops.MatMul{}, x, w), scale, zero))
		}
		all["pool-"+typ.String()] = func(s *TestGraph) {
			for _, channels := range []int{3, 67} {
				window := ops.Window{Size: []int{3, 2}, Strides: []int{2, 1}, Pads: []int{1, 2, 0, 1}, CeilMode: true}
				s.Out(s.Add(ops.Pool{Window: window}, s.InputOf(s.RandomQuantised(typ, 2, 9, 8, channels))))
				dilated := ops.Window{Size: []int{2, 3}, Strides: []int{1, 3}, Dilations: []int{3, 2}, Pads: []int{4, 1, 2, 2}}
				s.Out(s.Add(ops.Pool{Window: dilated}, s.InputOf(s.RandomQuantised(typ, 2, 5, 23, channels))))
				for _, image := range [][]int{{41}, {3, 4, 5}} {
					halving := ops.Window{Size: slices.Repeat([]int{2}, len(image)), AutoPad: ops.SameUpper}
					halving.Strides = halving.Size
					x := s.RandomQuantised(typ, slices.Concat([]int{2}, image, []int{channels})...)
					s.Out(s.Add(ops.Pool{Window: halving}, s.InputOf(x)))
				}
			}
		}
	}
}
