package suite

import (
	"fmt"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

func dataMovement(all map[string]func(*TestGraph)) {
	for _, typ := range []tensor.Type{tensor.Float32, tensor.Uint8, tensor.Float16, tensor.Int64} {
		add := func(name string, testGraph func(s *TestGraph, in func(...int) *ir.Value)) {
			all[fmt.Sprintf("move/%s-%v", name, typ)] = func(s *TestGraph) {
				testGraph(s, func(shape ...int) *ir.Value { return s.InputOf(s.RandomTensor(typ, shape...)) })
			}
		}
		add("transpose", func(s *TestGraph, in func(...int) *ir.Value) {
			s.Out(s.Add(ops.Transpose{}, in(131, 71)), s.Add(ops.ChannelsLast(4), in(2, 3, 17, 19)),
				s.Add(ops.ChannelsFirst(4), in(2, 17, 19, 3)),
				s.Add(ops.Transpose{Perm: []int{3, 0, 4, 2, 1}}, in(2, 3, 5, 7, 4)))
		})
		add("slice", func(s *TestGraph, in func(...int) *ir.Value) {
			s.Out(s.Add(ops.Slice{}, in(7, 11, 13), ir.Ints(-1, 1, 12), ir.Ints(-99, 9, 2), nil, ir.Ints(-2, 3, -1)))
		})
		add("frames", func(s *TestGraph, in func(...int) *ir.Value) {
			frames := func(x *ir.Value, axis, length, step int) *ir.Value {
				return s.Add(ops.Frames{Axis: axis}, x, ir.Ints(length), ir.Ints(step))
			}
			overlapping := frames(in(3, 67), -1, 19, 5)
			s.Out(overlapping, frames(in(23, 3), 0, 2, 7), s.Map(ir.Max, overlapping, in(19)))
			if typ == tensor.Float32 {
				s.Out(s.Add(ops.MatMul{}, frames(in(2, 67), 1, 16, 4), s.Weights(16, 5)))
			}
		})
		add("concat", func(s *TestGraph, in func(...int) *ir.Value) {
			x := in(3, 5, 7)
			s.Out(s.Add(ops.Concat{Axis: 1}, s.Add(ops.Concat{Axis: 2}, x, in(3, 5, 0), x), in(3, 2, 14)), x, x)
		})
		add("pad", func(s *TestGraph, in func(...int) *ir.Value) {
			x := in(3, 5, 4)
			for border := range ops.BorderWrap + 1 {
				s.Out(s.Add(ops.Pad{Border: border}, x, ir.Ints(0, 2, 9, 1, -1, 5), ir.Scalar(typ, 7)))
			}
			s.Out(s.Add(ops.Pad{}, in(0, 2), ir.Ints(1, 1, 1, 1)))
		})
		add("shuffle", func(s *TestGraph, in func(...int) *ir.Value) {
			x := s.Add(ops.Reshape{}, s.Add(ops.ChannelsFirst(4), in(2, 5, 7, 12)), ir.Ints(2, 3, 4, 5, 7))
			x = s.Add(ops.Reshape{}, s.Add(ops.Transpose{Perm: []int{0, 2, 1, 3, 4}}, x), ir.Ints(2, 12, 5, 7))
			s.Out(s.Add(ops.ChannelsLast(4), x), s.Add(ops.Expand{}, in(5, 1), ir.Ints(3, 1, 37)))
		})
		add("gather", func(s *TestGraph, in func(...int) *ir.Value) {
			indices := s.InputOf(s.RandomTensor(tensor.Int64, 2, 7))
			s.Out(s.Add(ops.Gather{}, ir.Const(s.RandomTensor(typ, 11, 37)), indices),
				s.Add(ops.Gather{Axis: -1}, in(3, 13), indices))
		})
	}
}
