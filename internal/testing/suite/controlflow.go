package suite

import (
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

func controlFlow(all map[string]func(*TestGraph)) {
	all["shapes/arithmetic"] = func(s *TestGraph) {
		x := s.relu(s.In(2, 6, 5))
		rows := s.Add(ops.Gather{}, s.Add(ir.ShapeOf{}, x), ir.Ints(1))
		half := s.Map(ir.Div, rows, ir.Ints(2))
		y := s.Add(ops.Reshape{}, s.Map(ir.Exp, x), s.Add(ops.Concat{}, ir.Ints(-1), half))
		s.Out(s.Map(ir.Div, y, s.Map(ir.Sqrt, s.Cast(rows, tensor.Float32))), half)
	}
	all["shapes/given"] = func(s *TestGraph) {
		s.Out(s.relu(s.Add(ops.Reshape{}, s.In(4, 15), s.InputOf(tensor.Of([]int64{5, -1, 2}, 3)))))
	}
	for name, taken := range map[string]bool{"then": true, "else": false} {
		all["if/"+name] = func(s *TestGraph) {
			x := s.In(3, 5)
			branch := func(f ir.Func, shape ...int) *ir.Graph {
				var b ir.Builder
				b.Graph.Outputs = []*ir.Value{b.Add(ops.Reshape{}, b.Map(f, b.Input("x", x.Like())), ir.Ints(shape...))}
				return &b.Graph
			}
			s.Out(s.relu(s.Add(ir.If{Then: branch(ir.Neg, -1), Else: branch(ir.Tanh, 5, 3)},
				s.InputOf(tensor.Of([]bool{taken})),
				x)))
		}
	}
}
