package suite

import (
	"fmt"
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

func elementwise(all map[string]func(*TestGraph)) {
	for _, typ := range []tensor.Type{tensor.Float32, tensor.Int32, tensor.Int64, tensor.Uint8, tensor.Bool} {
		for f := ir.Cast + 1; f < ir.FuncCount; f++ {
			types := slices.Repeat([]ir.Info{{Type: typ}}, f.Arity())
			if f == ir.Where {
				types[0].Type = tensor.Bool
			}
			if _, err := (ir.Map{Func: f}).Infer(types); err != nil || ir.IsSigned(typ) &&
				(f == ir.ShiftLeft || f == ir.ShiftRight) {
				continue
			}
			all[fmt.Sprintf("map/%v-%v", f, typ)] = func(s *TestGraph) {
				var in []*ir.Value
				shapes := [][]int{{3, 5, 37}, {5, 1}, {37}}
				for i, shape := range shapes[:f.Arity()] {
					in = append(in, s.InputOf(s.RandomTensor(types[i].Type, shape...)))
				}
				s.Out(s.Map(f, in...))
			}
		}
		all[fmt.Sprintf("map/Cast-%v", typ)] = func(s *TestGraph) {
			x := s.InputOf(s.RandomTensor(typ, 7, 11))
			for _, to := range []tensor.Type{tensor.Float32, tensor.Float16, tensor.Int8, tensor.Int64, tensor.Bool} {
				s.Out(s.Cast(x, to))
			}
		}
	}
	all["chain/long"] = func(s *TestGraph) {
		x, y := s.In(3, 4099), s.In(3, 4099)
		d := s.Map(ir.Sub, x, y)
		s.Out(s.Map(ir.MulAdd, s.Map(ir.Tanh, s.Map(ir.Mul, d, d)), number(0.5), s.Map(ir.Abs, d)))
	}
	all["chain/mask"] = func(s *TestGraph) {
		kept := s.Map(ir.Less, s.InputOf(s.RandomTensor(tensor.Int64, 2, 1, 13)), ir.Scalar(tensor.Int64, 3))
		s.Out(s.Map(ir.Mul, s.Map(ir.Sub, number(1), s.Cast(kept, tensor.Float32)), s.In(2, 13, 13)))
	}
	all["chain/wrapping"] = func(s *TestGraph) {
		x := s.InputOf(s.RandomTensor(tensor.Uint8, 300))
		s.Out(s.Cast(s.Map(ir.Div, s.Map(ir.Add, x, x), ir.Scalar(tensor.Uint8, 3)), tensor.Float32))
	}
	all["chain/columns"] = func(s *TestGraph) {
		column := s.Add(ops.Slice{}, s.In(29, 5), ir.Ints(2), ir.Ints(3), ir.Ints(1))
		s.Out(s.Add(ops.Concat{Axis: 1}, s.Map(ir.Exp, column), s.Map(ir.Neg, column)), s.Map(ir.Add, s.In(), s.In()))
	}
}
