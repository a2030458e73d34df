package suite

import (
	"math"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

func matMuls(all map[string]func(*TestGraph)) {
	for name, shapes := range map[string][2][]int{
		"matrices": {{37, 53}, {53, 71}}, "large": {{257, 523}, {523, 131}}, "row": {{1, 301}, {301, 259}},
		"rows": {{3, 1, 601}, {601, 151}}, "stack": {{3, 7, 11}, {11, 19}}, "batches": {{2, 3, 13, 7}, {2, 3, 7, 17}},
		"broadcast": {{2, 1, 5, 7}, {3, 7, 11}}, "left-vector": {{7}, {3, 7, 5}}, "right-vector": {{3, 5, 7}, {7}},
		"dot": {{41}, {41}}, "no-depth": {{3, 0}, {0, 5}}, "no-rows": {{0, 3}, {3, 5}},
	} {
		all["matmul/"+name] = func(s *TestGraph) {
			a, b := s.In(shapes[0]...), s.In(shapes[1]...)
			s.Out(s.Add(ops.MatMul{}, a, b), s.Add(ops.MatMul{}, a, s.Weights(shapes[1]...)),
				s.Add(ops.MatMul{}, s.Weights(shapes[0]...), b))
		}
	}
	all["matmul/transposed"] = func(s *TestGraph) {
		s.Out(s.Add(ops.Transpose{},
			s.Add(ops.MatMul{}, s.Add(ops.Transpose{}, s.In(43, 29)), s.Add(ops.Transpose{}, s.In(67, 43)))))
	}
	for suffix, tail := range epilogues {
		all["matmul/stack+"+suffix] = func(s *TestGraph) {
			s.Out(tail(s, s.Add(ops.MatMul{}, s.In(3, 13, 521), s.Weights(521, 37)), []int{3, 13, 37}))
		}
		all["matmul/batches+"+suffix] = func(s *TestGraph) {
			s.Out(tail(s, s.Add(ops.MatMul{}, s.In(3, 13, 11), s.In(3, 11, 37)), []int{3, 13, 37}))
		}
	}
	for name, c := range map[string]struct {
		queries, keys int
		mask          []int
	}{
		"bare": {19, 19, nil}, "padded": {23, 37, []int{2, 1, 1, 37}}, "causal": {67, 67, []int{67, 67}},
		"decoding": {1, 131, []int{1, 131}}, "by-row": {5, 7, []int{5, 1}},
	} {
		all["attention/"+name] = func(s *TestGraph) {
			heads := func(length, size int, order ...int) *ir.Value {
				return s.Add(ops.Transpose{Perm: order},
					s.Add(ops.Reshape{}, s.In(2, length, 3*size), ir.Ints(0, 0, 3, size)))
			}
			scores := s.Add(ops.MatMul{}, heads(c.queries, 24, 0, 2, 1, 3), heads(c.keys, 24, 0, 2, 3, 1))
			scores = s.Map(ir.Div, scores, number(math.Sqrt(24)))
			if c.mask != nil {
				scores = s.Map(ir.Add, scores, s.In(c.mask...))
			}
			weights := s.Add(ops.Softmax{Axis: -1}, scores)
			if name == "by-row" {
				kept := s.InputOf(tensor.Of([]bool{true, false, true, true, false}, 5, 1))
				weights = s.Add(ops.Softmax{Axis: 3}, s.Map(ir.Where, kept, scores, number(math.Inf(-1))))
				weights = s.Map(ir.Where, s.Map(ir.IsNaN, weights), number(0), weights)
			}
			y := s.Add(ops.MatMul{}, weights, heads(c.keys, 19, 0, 2, 1, 3))
			s.Out(s.Add(ops.Reshape{}, s.Add(ops.Transpose{Perm: []int{0, 2, 1, 3}}, y), ir.Ints(0, 0, -1)))
		}
	}
	all["attention/grouped"] = func(s *TestGraph) { // three heads share each head of keys, and all six one of values
		scores := s.Map(ir.Add, s.Add(ops.MatMul{}, s.In(2, 2, 3, 9, 8), s.In(2, 2, 1, 8, 21)), s.In(2, 1, 1, 9, 21))
		s.Out(s.Add(ops.MatMul{}, s.Add(ops.Softmax{Axis: -1}, scores), s.In(2, 1, 1, 21, 8)))
	}
}
