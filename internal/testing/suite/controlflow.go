package suite

import (
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/lower"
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
	all["loop/updates"] = loopWithUpdates
	all["loop/sequence"] = loopOverSequence
}

// loopBody starts the body of a loop, and returns its iteration number and the values after the condition.
func loopBody(b *ir.Builder, state ...ir.Info) (iteration *ir.Value, _ []*ir.Value) {
	iteration = b.Input("", ir.Info{Type: tensor.Int64})
	b.Graph.Outputs = []*ir.Value{b.Input("", ir.Info{Type: tensor.Bool})}
	for _, info := range state {
		b.Input("", info)
	}
	return iteration, b.Graph.Inputs[2:]
}

func loopWithUpdates(s *TestGraph) {
	var b ir.Builder
	matrix := ir.Info{Type: tensor.Float32, Shape: ir.UnknownShape(2)}
	i, state := loopBody(&b, matrix, matrix, matrix)
	row := b.Map(ir.Tanh, b.Add(ops.Gather{}, state[2], b.Add(ops.Unsqueeze{}, i, ir.Ints(0))))
	b.Graph.Outputs = append(b.Graph.Outputs, b.Add(ops.Concat{Axis: 1}, state[0], row),
		b.Add(ops.Scatter{ND: true}, state[1], b.Add(ops.Reshape{}, i, ir.Ints(1, 1)), row), row)
	s.Out(s.AddAll(lower.Loop(&b.Graph, 2), ir.Ints(5), nil, s.relu(s.In(1, 2)), s.In(7, 3), s.relu(s.In(5, 3)))...)
}

func loopOverSequence(s *TestGraph) {
	var b ir.Builder
	matrix := ir.Info{Type: tensor.Float32, Shape: ir.UnknownShape(2)}
	i, state := loopBody(&b, ir.SequenceInfo(), ir.SequenceInfo())
	piece := b.Map(ir.Tanh, b.Add(ops.SequenceAt{Element: matrix}, state[1], i))
	b.Graph.Outputs = append(b.Graph.Outputs, b.Add(ops.SequenceInsert{}, state[0], piece, ir.Ints(0)))

	pieces := s.Add(ops.SplitToSequence{Axis: 1}, s.relu(s.In(3, 7)), ir.Scalar(tensor.Int64, 2))
	first := s.Add(ops.SequenceErase{}, pieces, ir.Ints(1))
	all := s.Add(lower.Loop(&b.Graph, 1), s.Add(ops.SequenceLength{}, pieces), nil, first, pieces)
	s.Out(s.relu(s.Add(ops.ConcatFromSequence{Axis: -1, Element: matrix, Length: ir.Unknown}, all)))
}
