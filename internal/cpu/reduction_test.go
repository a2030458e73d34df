package cpu_test

import (
	"math"
	"slices"
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/testing/suite"
	"github.com/anylane/anylane/tensor"
)

var commonTypes = []tensor.Type{tensor.Float32, tensor.Float64, tensor.Int8, tensor.Uint8, tensor.Int32, tensor.Int64}

// eachType runs a test for each of some types on each instruction set.
func eachType(t *testing.T, types []tensor.Type, test func(t *testing.T, typ tensor.Type, on anylane.Option)) {
	eachSet(t, func(t *testing.T, on anylane.Option) {
		for _, typ := range types {
			t.Run(typ.String(), func(t *testing.T) { test(t, typ, on) })
		}
	})
}

// extremeInput has many ties. One element in so many is a value at an edge of its type.
func extremeInput(s *suite.TestGraph, typ tensor.Type, rarity int, shape ...int) *ir.Value {
	x := s.RandomTensor(typ, shape...)
	if !ir.IsFloat(typ) {
		values, low := ir.ToInt64(x), int64(-1)<<(typ.Bits()-1)
		edges := []int64{low, ^low, 0, -1}
		for range len(values) / rarity {
			values[s.Random.IntN(len(values))] = edges[s.Random.IntN(len(edges))]
		}
		ir.StoreIntegers(x, values)
		return s.InputOf(x)
	}

	values := ir.ToFloat64(x)
	edges := []float64{math.NaN(), -math.NaN(), math.Inf(1), math.Inf(-1), 0, math.Copysign(0, -1), 1e-42, -1e-42}
	for i := range values {
		values[i] = math.Round(64*values[i]) / 64
		if s.Random.IntN(rarity) == 0 {
			values[i] = edges[s.Random.IntN(len(edges))]
		}
	}
	ir.StoreFloats(x, values)
	return s.InputOf(x)
}

func TestReductionsInEachType(t *testing.T) {
	eachType(t, append(commonTypes, tensor.Bool), func(t *testing.T, typ tensor.Type, on anylane.Option) {
		s := suite.NewTestGraph(1)
		x := extremeInput(s, typ, 300, 3, 19, 71)
		backwards := s.Add(ops.Slice{}, x, ir.Ints(-1), ir.Ints(-99), ir.Ints(1), ir.Ints(-2))
		for kind := range ops.ReduceProd + 1 {
			if typ == tensor.Bool && kind != ops.ReduceMax && kind != ops.ReduceMin {
				continue
			}
			for _, axes := range [][]int{{0}, {1}, {2}, {0, 2}, {1, 2}, {0, 1, 2}, {}} {
				op := ops.Reduce{Kind: kind, NoopWithEmptyAxes: true}
				s.Out(s.Add(op, x, ir.Ints(axes...)), s.Add(op, backwards, ir.Ints(axes...)))
			}
		}
		checkOptimised(t, s, 1e-5, on)
	})
}

func TestShortRows(t *testing.T) {
	eachType(t, []tensor.Type{tensor.Float32, tensor.Int64}, func(t *testing.T, typ tensor.Type, on anylane.Option) {
		s := suite.NewTestGraph(7)
		x := extremeInput(s, typ, 100, 3, 131, 2)
		for kind := range ops.ReduceProd + 1 {
			s.Out(s.Add(ops.Reduce{Kind: kind}, x, ir.Ints(2)), s.Add(ops.Reduce{Kind: kind}, x, ir.Ints(0, 2)))
		}
		s.Out(s.Add(ops.ArgReduce{Axis: 2}, x), s.Add(ops.ArgReduce{Axis: 2, Min: true, SelectLastIndex: true}, x))
		if typ == tensor.Float32 {
			s.Out(s.Add(ops.Softmax{Axis: 2, Log: true}, x))
		}
		checkOptimised(t, s, 1e-5, on)
	})
}

func TestFewColumns(t *testing.T) {
	eachType(t, commonTypes, func(t *testing.T, typ tensor.Type, on anylane.Option) {
		s := suite.NewTestGraph(3)
		for _, shape := range [][]int{{1, 720, 3}, {8, 210, 5}, {2, 211, 2}, {13, 70, 37}} {
			x := extremeInput(s, typ, 3000, shape...)
			for kind := range ops.ReduceProd {
				s.Out(s.Add(ops.Reduce{Kind: kind}, x, ir.Ints(1)))
			}
		}
		checkOptimised(t, s, 1e-5, on)
	})
}

func TestMeansOfQuantisedBytes(t *testing.T) {
	eachType(t, []tensor.Type{tensor.Int8, tensor.Uint8}, func(t *testing.T, typ tensor.Type, on anylane.Option) {
		s := suite.NewTestGraph(4)
		for _, axes := range [][]int{{0}, {1}, {2}, {0, 2}, {1, 2}, {}} {
			x := s.Add(ir.Dequantise{}, extremeInput(s, typ, 3, 3, 19, 71), ir.Scalar(tensor.Float32, 0.03), ir.Scalar(typ, 7))
			s.Out(s.Add(ops.Reduce{Kind: ops.ReduceMean}, x, ir.Ints(axes...)))
		}
		checkOptimised(t, s, 1e-5, on)
	})
}

func TestSumsOfPowers(t *testing.T) {
	eachType(t, []tensor.Type{tensor.Float32, tensor.Float64}, func(t *testing.T, typ tensor.Type, on anylane.Option) {
		s := suite.NewTestGraph(8)
		for _, c := range []struct{ shape, axes []int }{
			{[]int{19, 71}, []int{0}}, {[]int{19, 71}, []int{1}}, {[]int{71, 3}, []int{1}}, {[]int{3, 5}, nil}, {nil, nil}, {[]int{3, 0}, []int{1}},
		} {
			x, sum := extremeInput(s, typ, 300, c.shape...), ops.Reduce{Kind: ops.ReduceSum}
			s.Out(s.Add(sum, s.Map(ir.Abs, x), ir.Ints(c.axes...)), s.Add(sum, s.Map(ir.Mul, x, x), ir.Ints(c.axes...)))
		}
		s.Check(t, 1e-6, on)
	})
}

func TestLongLines(t *testing.T) {
	const length = 270_001
	s := suite.NewTestGraph(2)
	x, axis := inputOf(s, tensor.Int32, length, 2), ir.Ints(0)
	for _, v := range []*ir.Value{x, inputOf(s, tensor.Float64, length)} {
		s.Out(s.Add(ops.Reduce{Kind: ops.ReduceSum}, v, axis), s.Add(ops.Reduce{Kind: ops.ReduceMin}, v, axis),
			s.Add(ops.ArgReduce{SelectLastIndex: true}, v), s.Add(ops.Cumulative{Reverse: true, Exclusive: true}, v, axis))
	}
	s.Check(t, 1e-12, anylane.Threads(3))
}

func TestMeansAndProductsDoNotOverflow(t *testing.T) {
	eachSet(t, func(t *testing.T, on anylane.Option) {
		s := suite.NewTestGraph(3)
		mean, product := ops.Reduce{Kind: ops.ReduceMean}, ops.Reduce{Kind: ops.ReduceProd}
		s.Out(s.Add(mean, s.InputOf(tensor.Of(slices.Repeat([]int64{math.MaxInt64}, 40), 40))),
			s.Add(mean, s.InputOf(tensor.Of(slices.Repeat([]float64{0.1}, 40), 40))),
			s.Add(mean, s.InputOf(tensor.Of(slices.Repeat([]int32{math.MaxInt32, 1 << 30}, 40), 80))),
			s.Add(product, s.InputOf(tensor.Of(slices.Repeat([]float32{0x1p100, 0x1p-100}, 400), 800))))
		s.Check(t, 0, on)
	})
}

func TestArgReduceInEachType(t *testing.T) {
	eachType(t, commonTypes, func(t *testing.T, typ tensor.Type, on anylane.Option) {
		s := suite.NewTestGraph(4)
		for _, x := range []*ir.Value{
			extremeInput(s, typ, 100, 2, 37, 71), extremeInput(s, typ, 300, 1, 131, 97), extremeInput(s, typ, 2000, 3, 1, 2500),
		} {
			for i := range 12 {
				s.Out(s.Add(ops.ArgReduce{Axis: i % 3, Min: i/3%2 == 0, SelectLastIndex: i < 6}, x))
			}
		}
		checkOptimised(t, s, 0, on)
	})
}

func TestRunningTotalsInEachType(t *testing.T) {
	eachType(t, commonTypes, func(t *testing.T, typ tensor.Type, on anylane.Option) {
		s := suite.NewTestGraph(5)
		x := extremeInput(s, typ, 300, 1, 19, 43)
		for i := range 24 {
			s.Out(s.Add(ops.Cumulative{Product: i&1 != 0, Exclusive: i&2 != 0, Reverse: i&4 != 0}, x, ir.Ints(i/8)))
		}
		checkOptimised(t, s, 0, on)
	})
}

func TestSoftmaxOfFloat64(t *testing.T) {
	s := suite.NewTestGraph(6)
	x := extremeInput(s, tensor.Float64, 100, 19, 43)
	for i := range 4 {
		s.Out(s.Add(ops.Softmax{Axis: -(i & 1), Log: i >= 2}, x))
	}
	checkOptimised(t, s, 1e-13)
}

func TestLogSoftmaxKeepsItsPrecisionNearZero(t *testing.T) {
	eachType(t, []tensor.Type{tensor.Float32, tensor.Float64}, func(t *testing.T, typ tensor.Type, on anylane.Option) {
		for _, rows := range []int{1, 40} { // which take different kernels
			s, x := suite.NewTestGraph(9), tensor.New(typ, rows, 3)
			ir.StoreFloats(x, slices.Repeat([]float64{5, -35, -35}, rows))
			s.Out(s.Add(ops.Softmax{Axis: 1, Log: true}, s.InputOf(x)))
			if got, want := s.Results(t, on)[0][0], -2*math.Exp(-40); !(math.Abs(got/want-1) < 1e-5) {
				t.Errorf("with %d rows: got %v, want %v", rows, got, want)
			}
		}
	})
}
