package clgpu

import (
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/fixedpoint"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/testing/suite"
	"github.com/anylane/anylane/tensor"
)

// operatorPaths launch each kernel of the less common operators, with few programs.
var operatorPaths = map[string]func(s *testGraph){
	"cells": func(s *testGraph) {
		s.cell(ops.Recurrent{Cell: ops.LSTM, Reverse: true}, 3, 2, 19, tensor.Of([]int64{1, 3}, 2))
		s.cell(ops.Recurrent{Cell: ops.GRU}, 2, 3, 5, nil)
		s.integerCell(2, 2, 5)
	},
	"sorting": func(s *testGraph) {
		x := s.Map(ir.Floor, s.In(2, 41, 3)) // with ties
		s.Out(s.AddAll(ops.TopK{Axis: 1}, x, ir.Ints(5))...)
		s.Out(s.AddAll(ops.TopK{Axis: 1, Smallest: true}, x, ir.Ints(41))...)
		s.Out(s.Add(ops.Find{}, x, ir.Const(tensor.Of([]float32{float32(math.NaN()), -2, 0, 1}, 4))))
	},
	"scatters": func(s *testGraph) {
		for _, f := range []ir.Func{ir.Cast, ir.Add} {
			s.scatters(tensor.Float32, f)
		}
		wide := s.InputOf(tensor.Of([]int32{1, -1, 0, 2, 1, 0, 0, -2, 1, 0}, 2, 1, 5))
		s.Out(s.Add(ops.GatherND{BatchDims: 1}, s.In(2, 2, 3, 2, 3, 2, 3), wide))
	},
	"fft": func(s *testGraph) {
		s.transforms(1, 120, 11)
		s.Out(s.Add(ops.DFT{}, s.In(14, 3, 2), nil, ir.Ints(0)), s.Add(ops.DFT{}, s.In(2, 0, 1), ir.Ints(4), ir.Ints(1)))
	},
	"sampling": func(s *testGraph) {
		x := s.In(2, 5, 7, 6)
		regions := s.InputOf(tensor.Of([]float32{0.3, 1.1, 9.2, 6.7, -4.4, -3.1, 2.6, 20.9, 5, 5, 1, 1}, 3, 4))
		s.Out(s.Add(ops.GridSample{Interpolation: ops.Linear}, x, s.In(2, 3, 5, 2)),
			s.Add(ops.RoiAlign{Height: 2, Width: 3, SpatialScale: 0.7, HalfPixel: true}, x, regions,
				s.InputOf(tensor.Of([]int64{1, 0, 1}, 3))),
			s.Add(ops.MaxRoiPool{Height: 3, Width: 2, SpatialScale: 0.5}, x,
				s.InputOf(tensor.Of([]float32{1, 1, 0, 11, 7, 0, -9, 3, 30, 4, 0, 40, 40, 50, 50}, 3, 5))))
		s.suppress(23, 9, 0.5)
	},
	"any type and rank": func(s *testGraph) {
		window := ops.Window{Size: []int{3, 2}, Strides: []int{2, 1}, Dilations: []int{1, 2}, Pads: []int{1, 2, 1, 0}}
		s.Out(s.Add(ops.MaxPoolIndices{Window: window}, s.Map(ir.Floor, s.In(2, 5, 4, 3))),
			s.conv(s.In(1, 3, 2, 3, 2, 4), s.Weights(6, 2, 2, 1, 2, 2), s.Weights(6), 1, 2),
			s.Add(ops.MatMul{}, s.integers(tensor.Int32, 2, 1, 3, 5), s.integers(tensor.Int32, 3, 5, 2)),
			s.Add(ops.Resize{}, s.integers(tensor.Int32, 2, 3, 4), nil, nil, ir.Ints(2, 7, 3)),
			s.Add(ops.Resize{Interpolation: ops.Linear}, s.integers(tensor.Uint8, 3, 4), nil, nil, ir.Ints(6, 8)))
	},
	"formats": func(s *testGraph) {
		s.packing(ops.Packing{Axis: 1, Radix: 3, Group: 3}, tensor.Uint8)
		s.gguf("q4_k")
		s.Out(s.Add(ops.BitCast{To: tensor.Int32}, s.In(7)),
			s.Add(ir.Quantise{Granularity: ir.Granularity{Axis: 1}, To: tensor.Int32}, s.In(2, 3, 2),
				ir.Const(tensor.Of([]float32{0x1p-4, 0x1p-31, 0x1p-9}, 3)), ir.Const(tensor.Of([]int32{7, -1 << 30, 0}, 3))))
	},
	"look-ups": func(s *testGraph) {
		table := ops.BlockQuantisedMatMul{Bits: 4, Depth: 32, BlockSize: 32}
		rows := s.Add(ops.Range{}, ir.Scalar(tensor.Int32, 1), s.InputOf(tensor.Of([]int32{20})), ir.Scalar(tensor.Int32, 1))
		s.Out(s.Add(ops.BlockQuantisedGather{Table: table}, append([]*ir.Value{rows}, s.BlockWeights(table, 21, suite.BlockForm{})...)...))
	},
	"classical": func(s *testGraph) {
		s.forest(suite.ForestShape{Trees: 7, MostLeaves: 9, Features: 3, Targets: 2, Votes: 2, Shares: true}, 5)
		table := tensor.Of([]int64{-1, 0, 2, 0, 0, 0, 0, 1, 1, 1, -1, 1}, 4, 3)
		s.Out(s.Add(ops.SquaredDistances{}, s.In(5, 7), s.In(3, 7)),
			s.Add(ops.PairwiseCoupling{Classes: 4}, s.Map(ir.Sigmoid, s.In(3, 6))),
			s.Add(ops.CountNGrams{Columns: 3, MaxSkip: 1},
				s.InputOf(tensor.Of([]int32{-1, 0, 0, 1, -1, 1, 1, 0, 0, 0}, 2, 5)), ir.Const(table)),
			s.Add(ops.Determinant{}, s.In(3, 5, 5)), s.Add(ops.LogCumSumExp{Axis: 1}, s.In(2, 7, 3)))
	},
}

func init() { maps.Copy(paths, operatorPaths) }

// operatorVariants have the other programs of those operators, and sizes that would take Oclgrind too long.
var operatorVariants = map[string]func(s *testGraph){
	"cells among groups": func(s *testGraph) {
		s.cell(ops.Recurrent{Cell: ops.LSTM, Reverse: true}, 4, 2, 151, tensor.Of([]int32{0, 3}, 2))
		s.cell(ops.Recurrent{Cell: ops.GRU}, 3, 1, 173, nil)
		s.integerCell(3, 1, 139)
	},
	"cells of many steps": func(s *testGraph) { s.cell(ops.Recurrent{Cell: ops.LSTM, Reverse: true}, 4111, 1, 3, nil) },
	"cells of each activation": func(s *testGraph) {
		for kind := ops.LeakyReluActivation; kind < ops.SoftplusActivation; kind += 3 {
			op := ops.Recurrent{Cell: ops.LSTM, Clip: 1.5, CoupledGates: kind == ops.LeakyReluActivation}
			for i := range op.Activations {
				op.Activations[i] = ops.Activation{Kind: kind + ops.ActivationKind(i), Alpha: 0.3, Beta: 0.6}
			}
			s.Out(s.AddAll(op, s.In(3, 2, 20), s.Weights(5, 20))...)
		}
		op := ops.Recurrent{Cell: ops.RNN, Activations: [3]ops.Activation{{Kind: ops.SoftplusActivation}}}
		s.Out(s.AddAll(op, s.In(3, 2, 5), s.Weights(5, 5))...)
	},
	"long sorts": func(s *testGraph) {
		x := s.In(3, 4099)
		for _, k := range []int{1, 9, 300, 4099} {
			s.Out(s.AddAll(ops.TopK{Axis: -1}, x, ir.Ints(k))...)
		}
		s.Out(s.AddAll(ops.TopK{}, s.In(1, 3), ir.Ints(1))...)
	},
	"sorts of each type": func(s *testGraph) {
		for _, typ := range []tensor.Type{tensor.Float32, tensor.Float16, tensor.BFloat16, tensor.Float64} {
			s.Out(s.AddAll(ops.TopK{Smallest: typ == tensor.Float16}, s.InputOf(s.Features(typ, 157, 2)), ir.Ints(157))[1])
		}
		for _, typ := range []tensor.Type{tensor.Int8, tensor.Uint8, tensor.Int32, tensor.Int64, tensor.Uint64} {
			s.Out(s.AddAll(ops.TopK{}, s.Cast(s.integers(tensor.Int32, 67, 2), typ), ir.Ints(50))...)
		}
		s.Out(s.Add(ops.Find{}, s.integers(tensor.Int64, 101), ir.Ints(-7, -1, 0, 4, 5)),
			s.Add(ops.Find{}, s.integers(tensor.Int64, 3), ir.Ints[int]()),
			s.Add(ops.Find{}, s.InputOf(s.Features(tensor.Float64, 31, 7)), ir.Const(tensor.Of([]float64{0, 0.1, 1}, 3))),
			s.Add(ops.Find{}, s.InputOf(s.Features(tensor.Float32, 31, 7)), ir.Const(tensor.Of([]float32{float32(math.NaN()), 0}, 2))))
	},
	"scatters of each type": func(s *testGraph) {
		for _, f := range []ir.Func{ir.Mul, ir.Max, ir.Min} {
			s.scatters(tensor.Float32, f)
		}
		s.scatters(tensor.Float64, ir.Cast)
		s.scatters(tensor.Bool, ir.Cast)
		s.scatters(tensor.Bool, ir.Add)
		s.scatters(tensor.Int8, ir.Mul)
		s.scatters(tensor.Int32, ir.Min)
		s.Out(s.Add(ops.Scatter{ND: true}, s.In(2, 3), s.integers(tensor.Int32, 2, 0), s.In(2, 2, 3)),
			s.Add(ops.Scatter{Reduction: ir.Add}, s.In(2), s.integers(tensor.Int32, 0), s.In(0)))
	},
	"transforms of each length": func(s *testGraph) { s.transforms(2, 3, 4, 5, 7, 8, 13, 49, 400, 1009, 1680, 4096, 20011) },
	"samples of each kind": func(s *testGraph) {
		for i, border := range []ops.Border{ops.BorderReflect, ops.BorderWrap, ops.BorderReplicate, ops.BorderConstant} {
			for units := range ops.GridPixels + 1 {
				op := ops.GridSample{Interpolation: ops.Interpolation((i + 2) % 3), Border: border, Units: units}
				grid := s.Map(ir.Mul, s.In(2, 17, 3), ir.Scalar(tensor.Float32, 2))
				s.Out(s.Add(op, s.In(2, 3, 1, 5, 8), grid), s.Add(op, s.In(1, 7, 3), s.In(1, 9, 1)))
			}
		}
		far := tensor.Of([]float32{float32(math.NaN()), 0, 1e30, 0, 0, float32(math.Inf(-1))}, 1, 3, 2)
		s.Out(s.Add(ops.GridSample{Interpolation: ops.Linear}, s.In(1, 2, 2, 1), s.InputOf(far)),
			s.Add(ops.GridSample{}, s.In(1, 0, 2, 1), s.InputOf(far)))
	},
	"regions of each kind": func(s *testGraph) {
		regions := s.InputOf(tensor.Of([]float32{0, 0, 6, 9, -5.2, 2.3, 3.1, 30.7, 2, 2, 2.1, 2.2, 0, float32(math.NaN()), 3, 3}, 4, 4))
		images := s.InputOf(tensor.Of([]int32{0, 1, 1, 0}, 4))
		for i := range 8 {
			op := ops.RoiAlign{Height: 3, Width: 2, SpatialScale: 1, SamplingRatio: i & 2, HalfPixel: i&1 != 0, Max: i&4 != 0}
			s.Out(s.Add(op, s.In(2, 11, 7, 8), regions, images))
		}
		s.suppress(301, 400, 0)
		s.suppress(0, 2, 0)
		s.suppress(5, 0, 0)
	},
	"windows of each type": func(s *testGraph) {
		window := ops.Window{Size: []int{2, 1, 2, 3}, Strides: []int{1, 2, 1, 2}, Pads: []int{1, 0, 0, 1, 0, 0, 2, 1}, CeilMode: true}
		shape := []int{2, 3, 3, 2, 4, 2}
		s.Out(s.Add(ops.Pool{Window: window, Average: true, CountIncludePad: true}, s.In(shape...)),
			s.Add(ops.Pool{Window: window, Average: true}, s.integers(tensor.Int16, shape...)),
			s.Add(ops.Pool{Window: window}, s.integers(tensor.Int32, shape...)),
			s.Add(ops.ConvTranspose{Window: ops.Window{Strides: []int{2, 3}, Pads: []int{1, 0, 0, 2}}, Groups: 2},
				s.integers(tensor.Int32, 2, 3, 2, 4), s.integers(tensor.Int32, 6, 3, 2, 2)),
			s.Add(ops.MatMul{}, s.integers(tensor.Int8, 37), s.integers(tensor.Int8, 2, 37, 3)))
	},
	"whatever computes in float64": func(s *testGraph) {
		x, y := s.integers(tensor.Float64, 3, 5, 8), s.integers(tensor.Float64, 8)
		var functions []ir.Func
		for f := ir.Cast + 1; f < ir.FuncCount; f++ {
			if _, err := (ir.Map{Func: f}).Infer(slices.Repeat([]ir.Info{x.Info}, f.Arity())); err == nil {
				functions = append(functions, f)
			}
		}
		operands := []*ir.Value{x, y, ir.Scalar(tensor.Float64, 0.1)}
		for _, f := range subset(functions, 13) {
			s.Out(s.Map(f, operands[:f.Arity()]...))
		}

		lost := s.Map(ir.Sub, s.Map(ir.Add, x, ir.Scalar(tensor.Float64, 1e9)), ir.Scalar(tensor.Float64, 1e9+1)) // by a float32
		s.Out(s.Cast(lost, tensor.Float32), s.Cast(x, tensor.Int32),
			s.Cast(s.Add(ops.MatMul{}, s.In(3, 4), s.Weights(4, 4)), tensor.Float64),
			s.Add(ops.MatMul{}, x, y), s.conv(x, s.integers(tensor.Float64, 2, 3, 8), nil, 1, 1),
			s.Add(ops.Reduce{Kind: ops.ReduceMax}, x, ir.Ints(0, 2)), s.Add(ops.Cumulative{}, x, ir.Ints(1)))
		s.scatters(tensor.Float64, ir.Add)
	},
	"packings": func(s *testGraph) {
		s.packing(ops.Packing{Axis: 1, Radix: 256, Group: 4}, tensor.Uint32)
		s.packing(ops.Packing{Axis: 1, Radix: 5, Group: 2}, tensor.Uint32)
		s.packing(ops.Packing{Axis: 1, Radix: 7, Group: 22}, tensor.Uint8)
	},
	"blocks of each format": func(s *testGraph) {
		for _, format := range subset(slices.Sorted(maps.Keys(ops.GGUFFormats)), 7) {
			s.gguf(format)
		}
	},
	"quantisation in blocks": func(s *testGraph) {
		s.Unranked = true
		blocks := ir.Granularity{Axis: 1, BlockSize: 3}
		scale, x := s.In(2, 3, 2), s.integers(tensor.Int16, 2, 7, 2)
		s.Out(s.Add(ir.Dequantise{Granularity: blocks}, x, scale, s.integers(tensor.Int16, 2, 3, 2)))
	},
	"forests": func(s *testGraph) {
		s.forest(suite.ForestShape{Trees: 211, MostLeaves: 37, Features: 7, Targets: 3}, 43)
		s.forest(suite.ForestShape{Trees: 3, MostLeaves: 1, Features: 1, Targets: 5}, 1)
	},
	"determinants": func(s *testGraph) {
		singular, extreme := []float32{1, 2, 3, 2, 4, 6, 0, 1, 5}, []float32{0, 1e30, 0, 1e30, 0, 0, 0, 0, 1e-30}
		s.Out(s.Add(ops.Determinant{}, s.InputOf(tensor.Of(singular, 3, 3))), s.Add(ops.Determinant{}, s.InputOf(tensor.Of(extreme, 3, 3))),
			s.Add(ops.Determinant{}, s.In(2, 0, 0)), s.Add(ops.Determinant{}, s.In(5, 13, 13)))
	},
}

func TestOperatorVariants(t *testing.T) {
	d := newDriver(t, mainDevice(t), sharedCache())
	for _, name := range subset(slices.Sorted(maps.Keys(operatorVariants)), 4) {
		t.Run(name, func(t *testing.T) {
			if strings.Contains(name, "float64") && !d.CL.FP64 {
				t.Skip("the device has no float64")
			}
			s := newTestGraph()
			operatorVariants[name](s)
			s.verify(t, d, backend.F32)
		})
	}
	if full() {
		suite.RecurrentVariants(t, tolerances[backend.F32], on(d, backend.F32)...)
		suite.Resampling(t, tolerances[backend.F32], on(d, backend.F32)...)
	}
}

func (s *testGraph) integers(typ tensor.Type, shape ...int) *ir.Value {
	return s.InputOf(s.RandomTensor(typ, shape...))
}

// below returns an input of integers from 0 up to a bound.
func (s *testGraph) below(bound int, typ tensor.Type, shape ...int) *ir.Value {
	t := tensor.New(typ, shape...)
	values := make([]int64, t.Len())
	for i := range values {
		values[i] = s.Random.Int64N(int64(bound))
	}
	ir.StoreIntegers(t, values)
	return s.InputOf(t)
}

// cell adds a cell with the usual activations. Its lengths may be nil.
func (s *testGraph) cell(op ops.Recurrent, steps, batch, size int, lengths *tensor.Tensor) {
	tanh, width := ops.Activation{Kind: ops.TanhActivation}, op.Cell.Gates()*size
	op.Activations = [3]ops.Activation{{Kind: ops.SigmoidActivation}, tanh, tanh}
	weights := s.Map(ir.Div, s.Weights(size, width), ir.Scalar(tensor.Float32, math.Sqrt(float64(size))))
	in := []*ir.Value{s.In(steps, batch, width), weights, nil, s.In(batch, size)}
	if lengths != nil {
		in[ops.RecurrentLengths] = s.InputOf(lengths)
	}
	s.Out(s.AddAll(op, in...)...)
}

func (s *testGraph) integerCell(steps, batch, size int) {
	op := ops.IntegerLSTM{
		Cell: ops.LSTM, CellBits: 2, Forget: fixedpoint.Shift(15), Update: fixedpoint.Shift(17),
		Hidden: fixedpoint.MultiplierOf(0x1.3p-23), HiddenZeroPoint: -7, StateZeroPoint: -7,
	}
	for i := range op.Gates {
		op.Gates[i] = ops.IntegerGate{Input: fixedpoint.MultiplierOf(700), Recurrent: fixedpoint.MultiplierOf(0.9)}
		op.Gates[i].Recurrent.TiesUp = i%2 == 0
	}
	s.Out(s.AddAll(op, s.integers(tensor.Int32, steps, batch, 4*size), s.integers(tensor.Int16, batch, size), nil,
		s.integers(tensor.Int8, size, 4*size))...)
}

// scatters adds both kinds, with more updates than slots.
func (s *testGraph) scatters(typ tensor.Type, reduction ir.Func) {
	x := s.integers(typ, 3, 9, 5)
	fromEitherEnd := s.Map(ir.Min, s.integers(tensor.Int32, 2, 11, 3), ir.Scalar(tensor.Int32, 8))
	s.Out(s.Add(ops.Scatter{Axis: 1, Reduction: reduction}, x, fromEitherEnd, s.integers(typ, 2, 11, 3)),
		s.Add(ops.Scatter{ND: true, Reduction: reduction}, x, s.below(3, tensor.Int64, 2, 7, 2), s.integers(typ, 2, 7, 5)))
}

// transforms adds real and complex transforms in both directions, of signals that are cut or padded to each length.
func (s *testGraph) transforms(lengths ...int) {
	for _, n := range lengths {
		for i, given := range []int{n, n + 2, n/2 + 1, n/3 + 1} {
			op := ops.DFT{Inverse: i >= 2, OneSided: i == 1 || i == 2}
			parts := 2
			if i == 1 {
				parts = 1
			}
			s.Out(s.Add(op, s.In(2, given, parts), ir.Ints(n), ir.Ints(1)))
		}
	}
}

func (s *testGraph) suppress(count, limit int, sigma float64) {
	number := func(v float64) *ir.Value { return ir.Scalar(tensor.Float32, v) }
	s.Out(s.AddAll(ops.SoftNonMaxSuppression{}, s.In(count, 4), s.In(count), ir.Ints(limit), number(0.3), number(0.1), number(sigma))...)
}

func (s *testGraph) packing(p ops.Packing, word tensor.Type) {
	const digits = 101
	packed := s.Add(ops.Pack{Packing: p, To: word}, s.below(p.Radix, tensor.Uint8, 2, digits, 2))
	s.Out(packed, s.Add(ops.Unpack{Packing: p}, packed, ir.Ints(digits)))
}

// gguf adds blocks of random bytes. It compares the bits of the results, but for those of a zero or a NaN.
func (s *testGraph) gguf(format string) {
	y := s.Add(ops.DequantiseGGUF{Format: format}, s.below(256, tensor.Uint8, 3*ops.GGUFFormats[format].Bytes))
	isNormal := s.Map(ir.Less, ir.Scalar(tensor.Float32, minNormal), s.Map(ir.Abs, y))
	s.Out(s.Add(ops.BitCast{To: tensor.Int32}, s.Map(ir.Where, isNormal, y, ir.Scalar(tensor.Float32, 0))))
}

func (s *testGraph) forest(shape suite.ForestShape, rows int) {
	f, x := s.RandomForest(shape), s.InputOf(s.Features(tensor.Float32, rows, shape.Features))
	for _, aggregate := range []ops.Reduction{ops.ReduceSum, ops.ReduceMax, ops.ReduceMin} {
		s.Out(s.Add(ops.TreeEnsemble{Forest: f, Aggregate: aggregate, Result: tensor.Float32}, x))
	}
}

// In float32, 2²⁴ + 1 is 2²⁴. So the sum shows in which order the updates were added.
func TestScatterAddsInOrder(t *testing.T) {
	const count = 3000
	updates := slices.Repeat([]float32{1}, count)
	updates[100], updates[count-6] = 1<<24, -1<<24
	s := newTestGraph()
	s.Out(s.Add(ops.Scatter{Reduction: ir.Add}, s.InputOf(tensor.New(tensor.Float32, 1)), s.InputOf(tensor.New(tensor.Int32, count)),
		s.InputOf(tensor.Of(updates, count))))
	if got := s.Results(t, on(newDriver(t, mainDevice(t), sharedCache()), backend.F32)...)[0][0]; got != 105 {
		t.Errorf("the sum is %v, expected 105", got)
	}
}

// The results of layers are stored as halves, and a model may have halves of its own.
func TestOperatorsTakeHalves(t *testing.T) {
	s := newTestGraph()
	layer := func(shape ...int) *ir.Value {
		last := len(shape) - 1
		return s.Add(ops.MatMul{}, s.In(append(slices.Clone(shape[:last]), 4)...), s.Weights(4, shape[last]))
	}
	tanh := [3]ops.Activation{{Kind: ops.TanhActivation}}
	half := func(shape ...int) *ir.Value { return s.InputOf(s.RandomTensor(tensor.Float16, shape...)) }
	s.Out(s.AddAll(ops.Recurrent{Activations: tanh}, layer(3, 2, 4), s.Weights(4, 4))...)
	s.Out(s.AddAll(ops.Recurrent{Activations: tanh}, half(3, 2, 4), half(4, 4))...)
	s.Out(s.AddAll(ops.TopK{Axis: 1}, layer(3, 8), ir.Ints(2))[0], s.Add(ops.DFT{}, layer(12, 2), nil, ir.Ints(0)),
		s.Add(ops.Scatter{}, layer(3, 4), s.below(3, tensor.Int32, 2, 4), s.In(2, 4)),
		s.Add(ops.Scatter{Reduction: ir.Add}, layer(3, 4), s.below(3, tensor.Int32, 2, 4), layer(2, 4)),
		s.relu(s.Add(ops.GridSample{Interpolation: ops.Linear}, layer(1, 5, 5, 4), layer(1, 9, 2))))
	s.verify(t, newDriver(t, mainDevice(t), sharedCache()), backend.Mixed)
}

// badOperands each add a node with an operand that is out of range. The key is a phrase of the error.
var badOperands = map[string]func(s *testGraph){
	"index 5 is outside a dimension of 5": func(s *testGraph) {
		s.Out(s.Add(ops.Scatter{}, s.In(5), s.InputOf(tensor.Of([]int32{0, 5}, 2)), s.In(2)))
	},
	"index 4294967296 is": func(s *testGraph) {
		s.Out(s.Add(ops.Scatter{ND: true, Reduction: ir.Add}, s.In(5, 2), s.InputOf(tensor.Of([]int64{1, 1 << 32}, 2, 1)), s.In(2, 2)))
	},
	"index -3 is": func(s *testGraph) {
		s.Out(s.Add(ops.GatherND{}, s.In(2, 2, 2, 2, 2), s.InputOf(tensor.Of([]int32{0, 1, 0, 1, -3}, 5))))
	},
	"index -1 is": func(s *testGraph) {
		s.Out(s.Add(ops.RoiAlign{Height: 1, Width: 1, SpatialScale: 1}, s.In(2, 3, 3, 1), s.In(1, 4), s.InputOf(tensor.Of([]int64{-1}, 1))))
	},
	"none of the 2 images": func(s *testGraph) {
		s.Out(s.Add(ops.MaxRoiPool{Height: 1, Width: 1, SpatialScale: 1}, s.In(2, 3, 3, 1),
			s.InputOf(tensor.Of([]float32{2, 0, 0, 1, 1}, 1, 5))))
	},
	"expected 0 to 3": func(s *testGraph) {
		s.cell(ops.Recurrent{Cell: ops.LSTM, Reverse: true}, 3, 2, 2, tensor.Of([]int64{4, -1}, 2))
	},
	"too large for base 3": func(s *testGraph) {
		s.Out(s.Add(ops.Pack{Packing: ops.Packing{Radix: 3, Group: 3}, To: tensor.Uint8}, s.InputOf(tensor.Of([]uint8{1, 3}, 2))))
	},
	"more than 3 digits": func(s *testGraph) {
		s.Out(s.Add(ops.Unpack{Packing: ops.Packing{Radix: 3, Group: 3}}, s.InputOf(tensor.Of([]uint8{27}, 1)), ir.Ints(3)))
	},
	"index 9 is": func(s *testGraph) {
		s.Out(s.Add(ops.CountNGrams{Columns: 2}, s.InputOf(tensor.Of([]int64{4}, 1)), s.InputOf(tensor.Of([]int64{4, 9}, 1, 2))))
	},
}

func verifyBadOperands(t *testing.T, d *Driver) {
	for _, phrase := range slices.Sorted(maps.Keys(badOperands)) {
		s := newTestGraph()
		s.Label = "culprit"
		badOperands[phrase](s)
		_, err := s.compile(t, d).Run(t.Context(), s.Inputs)
		says(t, err, nil, "culprit", phrase)
	}
}

func TestBadOperandsFailTheRun(t *testing.T) {
	verifyBadOperands(t, newDriver(t, mainDevice(t), sharedCache()))
}

func TestOperatorsStayInBounds(t *testing.T) {
	inOclgrind(t, func(d *Driver) {
		verifyBadOperands(t, d)
		if !full() { // or else TestOclgrindFindsNothing has them
			verifyPaths(t, d, backend.F32, subset(slices.Sorted(maps.Keys(operatorPaths)), 3)...)
		}
	})
}
