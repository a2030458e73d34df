package cpu_test

import (
	"context"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/testing/suite"
	"github.com/anylane/anylane/tensor"
)

var chainTypes = []tensor.Type{
	tensor.Bool, tensor.Uint8, tensor.Int8, tensor.Uint16, tensor.Int16, tensor.Uint32, tensor.Int32, tensor.Int64,
	tensor.Float16, tensor.BFloat16, tensor.Float32, tensor.Float64,
}

// spread returns elements of every size that a type can hold.
func spread(s *suite.TestGraph, typ tensor.Type, shape ...int) *tensor.Tensor {
	made := tensor.New(typ, shape...)
	values := make([]float64, made.Len())
	for i := range values {
		values[i] = math.Ldexp(s.Random.NormFloat64(), s.Random.IntN(1+s.Random.IntN(66)))
	}
	copy(values, []float64{0, math.NaN(), math.Inf(1), -1, 1 << 31, -1 << 31})
	ir.StoreFloats(made, values)
	return made
}

func TestEveryCast(t *testing.T) {
	eachSet(t, func(t *testing.T, on anylane.Option) {
		for _, from := range chainTypes {
			t.Run(from.String(), func(t *testing.T) {
				s := suite.NewTestGraph(1)
				x, row := s.InputOf(spread(s, from, 3, 101)), s.InputOf(spread(s, from, 67))
				for _, to := range chainTypes {
					s.Out(s.Cast(x, to), s.Map(ir.Equal, s.Cast(row, to), s.InputOf(s.RandomTensor(to, 5, 1))))
				}
				s.Check(t, 0, on)
			})
		}
	})
}

// Each result goes through a division, which would show a value that was not wrapped round.
func TestIntegerChainsWrapRound(t *testing.T) {
	eachSet(t, func(t *testing.T, on anylane.Option) {
		for _, typ := range slices.DeleteFunc(slices.Clone(chainTypes), func(t tensor.Type) bool { return !ir.IsInteger(t) }) {
			t.Run(typ.String(), func(t *testing.T) {
				s := suite.NewTestGraph(1)
				in := []*ir.Value{s.InputOf(spread(s, typ, 5, 71)), s.InputOf(s.RandomTensor(typ, 71)), s.InputOf(spread(s, typ, 5, 1))}
				for f := ir.Cast + 1; f < ir.Where; f++ {
					_, err := ir.Map{Func: f}.Infer(slices.Repeat([]ir.Info{{Type: typ}}, f.Arity()))
					switch {
					case err != nil:
					case f.Compares():
						s.Out(s.Map(ir.Where, s.Map(f, in[:2]...), in[0], in[2]))
					default:
						s.Out(s.Map(ir.Div, s.Map(f, in[:f.Arity()]...), ir.Scalar(typ, 3)))
					}
				}
				s.Check(t, 0, on)
			})
		}
	})
}

func TestChainsOfFloat64(t *testing.T) {
	eachSet(t, func(t *testing.T, on anylane.Option) {
		s := suite.NewTestGraph(1)
		in := []*ir.Value{
			s.InputOf(s.RandomTensor(tensor.Float64, 9, 301)), s.InputOf(s.RandomTensor(tensor.Float64, 9, 1)),
			ir.Scalar(tensor.Float64, 0.7),
		}
		for f := ir.Cast + 1; f < ir.Where; f++ {
			if _, err := (ir.Map{Func: f}).Infer(slices.Repeat([]ir.Info{{Type: tensor.Float64}}, f.Arity())); err == nil {
				s.Out(s.Cast(s.Map(f, in[:f.Arity()]...), tensor.Float64))
			}
		}
		s.Check(t, 1e-13, on)
	})
}

func TestLongRowsWithANumberForEach(t *testing.T) {
	eachSet(t, func(t *testing.T, on anylane.Option) {
		s := suite.NewTestGraph(1)
		kept := s.Map(ir.Less, s.InputOf(s.RandomTensor(tensor.Int64, 3, 1)), s.InputOf(s.RandomTensor(tensor.Int64, 3, 2309)))
		s.Out(s.Map(ir.Where, kept, s.Map(ir.Mul, s.In(3, 2309), s.In(3, 1)), s.In(2309)))
		s.Check(t, 1e-6, on)
	})
}

// Each operand may be a matrix, a row, a column or a number, and pairs of these functions share a kernel.
func TestArithmeticWithEveryBroadcast(t *testing.T) {
	functions := []ir.Func{ir.Add, ir.Add, ir.Sub, ir.Mul, ir.Mul, ir.Max, ir.MulAdd, ir.PRelu}
	widths := []int{1, 5, 67, 300, 520, 1100, 2309}
	eachSet(t, func(t *testing.T, on anylane.Option) {
		for seed := range 40 {
			s := suite.NewTestGraph(uint64(seed))
			rows, columns := 1+s.Random.IntN(40), widths[seed%len(widths)]
			operand := func() *ir.Value {
				shapes := [][]int{{rows, columns}, {columns}, {rows, 1}, {rows, 1}, {1}}
				if i := s.Random.IntN(len(shapes) + 1); i < len(shapes) {
					return s.In(shapes[i]...)
				}
				return ir.Const(s.RandomTensor(tensor.Float32, 1))
			}

			for links := 1; links <= 3; links++ {
				y := s.In(rows, columns)
				for range links {
					f := functions[s.Random.IntN(len(functions))]
					arguments := []*ir.Value{y, operand(), operand()}
					arguments = arguments[:f.Arity()]
					s.Random.Shuffle(len(arguments), func(i, j int) { arguments[i], arguments[j] = arguments[j], arguments[i] })
					y = s.Map(f, arguments...)
				}
				s.Out(y)
			}
			zero, one := ir.Const(tensor.Of([]float32{0})), ir.Const(tensor.Of([]float32{1}))
			s.Out(s.Map(ir.Clamp, s.Map(ir.MulAdd, s.In(rows, columns), operand(), operand()), zero, one))
			s.Out(s.Map(ir.Where, s.Map(ir.Less, operand(), s.In(rows, columns)), operand(), zero))
			s.Check(t, 1e-5, on)
		}
	})
}

// A chain of one kernel takes more than a register holds, unless it has to copy an operand.
func TestOneKernelOnLongOperands(t *testing.T) {
	eachSet(t, func(t *testing.T, on anylane.Option) {
		s := suite.NewTestGraph(2)
		for _, typ := range []tensor.Type{tensor.Float32, tensor.Int64} {
			in := func(shape ...int) *ir.Value { return s.InputOf(s.RandomTensor(typ, shape...)) }
			transposed := s.Add(ops.Transpose{}, in(301, 67))
			reversed := s.Add(ops.Slice{}, in(20_011), ir.Ints(-1), ir.Ints(-99_999), ir.Ints(0), ir.Ints(-1))
			s.Out(s.Map(ir.Sub, in(67, 301), transposed), s.Map(ir.Sub, in(67, 1), in(301)), s.Map(ir.Sub, in(1), in(20_011)))
			s.Out(s.Map(ir.Neg, reversed))
		}
		s.Check(t, 1e-6, on)
	})
}

// The guarded kernels need their inputs after they have run, and an epilogue overwrites its own.
func TestAnEpilogueRecomputesMarkedResults(t *testing.T) {
	eachSet(t, func(t *testing.T, on anylane.Option) {
		s := suite.NewTestGraph(1)
		angles := tensor.Of([]float32{1, 3e7, -2, 1e20, 0.5}, 5, 1)
		ones := ir.Const(tensor.Of(slices.Repeat([]float32{1}, 96), 1, 96))
		s.Out(s.Map(ir.Sin, s.Add(ops.MatMul{}, s.InputOf(angles), ones)))
		s.Check(t, 1e-6, on)
	})
}

func TestAProfileMarksScalarSteps(t *testing.T) {
	eachSet(t, func(t *testing.T, on anylane.Option) {
		hasWideLanes := !strings.HasSuffix(t.Name(), "/go") && runtime.GOARCH != "arm"
		for f, want := range map[ir.Func]bool{ir.Mod: !hasWideLanes, ir.Pow: true} {
			s := suite.NewTestGraph(1)
			s.Out(s.Map(f, s.InputOf(s.RandomTensor(tensor.Int64, 300)), s.InputOf(s.RandomTensor(tensor.Int64, 300))))
			steps, err := s.Compile(t, on).Profile(context.Background(), s.Inputs)
			if err != nil {
				t.Fatal(err)
			}
			if got := slices.ContainsFunc(steps, func(step anylane.Step) bool { return step.Scalar }); got != want {
				t.Errorf("%v of int64: %+v", f, steps)
			}
		}
	})
}
