package suite

import (
	"fmt"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

func reductions(all map[string]func(*TestGraph)) {
	for name, c := range map[string]struct{ shape, axes []int }{
		"pixels": {[]int{2, 13, 11, 37}, []int{1, 2}}, "rows": {[]int{7, 301}, []int{-1}}, "planes": {[]int{2, 5, 9, 7},
			[]int{2, 3}},
		"apart": {[]int{3, 5, 7}, []int{0, 2}}, "all": {[]int{101, 53}, nil}, "first": {[]int{9, 4, 5}, []int{0}},
		"tall": {[]int{2, 23, 21, 67}, []int{1, 2}},
	} {
		all["reduce/"+name] = func(s *TestGraph) {
			x := s.In(c.shape...)
			for kind := range ops.ReduceProd {
				s.Out(s.Add(ops.Reduce{Kind: kind, KeepDims: kind%2 == 0}, x, ir.Ints(c.axes...)))
			}
		}
	}
	for name, shape := range map[string][]int{
		"rows": {3, 5, 1009}, "pairs": {1, 211, 2}, "short": {37, 11, 13},
		"few": {67, 1, 7}, "sixes": {50, 6, 5},
	} {
		all["softmax/"+name] = func(s *TestGraph) {
			x := s.Map(ir.Mul, s.In(shape...), number(30))
			s.Out(s.Add(ops.Softmax{Axis: -1}, x), s.Add(ops.Softmax{Axis: 1}, x),
				s.Add(ops.Softmax{Axis: 2, Log: true}, x))
		}
		all["norm/"+name] = func(s *TestGraph) {
			x := s.Map(ir.Add, s.In(shape...), number(3))
			s.Out(s.Add(ops.Norm{Epsilon: 1e-2}, x, s.Weights(shape[2]), s.In(shape[2])),
				s.Add(ops.Norm{Epsilon: 1e-5, RMS: true}, x))
		}
	}
	for name, c := range map[string]struct {
		shape  []int
		groups int
	}{
		"groups": {[]int{2, 23, 29, 15}, 3}, "instances": {[]int{3, 67, 5}, 5}, "wide": {[]int{1, 3, 11, 302}, 2},
		"no pixels": {[]int{3, 14}, 2},
	} {
		all["norm/"+name] = func(s *TestGraph) {
			op, channels := ops.GroupNorm{Groups: c.groups, Epsilon: 1e-2}, c.shape[len(c.shape)-1]
			x := s.Map(ir.Add, s.In(c.shape...), number(3))
			s.Out(s.Add(op, x), s.Map(ir.Add, s.Map(ir.Silu, s.Add(op, x, s.Weights(channels), s.In(channels))), x))
		}
	}
	all["order/arg"] = func(s *TestGraph) {
		x := s.Map(ir.Sqrt, s.Map(ir.Floor, s.Map(ir.Add, s.In(3, 37, 41), number(2.5)))) // with ties and NaNs
		for i := range 12 {
			s.Out(s.Add(ops.ArgReduce{Axis: i % 3, Min: i/3%2 == 0, SelectLastIndex: i < 6}, x))
		}
	}
	for name, op := range map[string]ops.GridSample{
		"linear": {Interpolation: ops.Linear}, "nearest": {Border: ops.BorderReplicate, Units: ops.GridAlignCorners},
		"cubic": {Interpolation: ops.Cubic, Border: ops.BorderReflect},
	} {
		all["sample/"+name] = func(s *TestGraph) {
			grid := s.In(2, 7, 5, 2)
			s.Out(s.Add(op, s.In(2, 9, 11, 3), grid), s.Add(op, s.In(2, 3, 13, 37), grid))
		}
	}
	for _, cell := range []ops.Recurrent{{Cell: ops.RNN}, {Cell: ops.GRU},
		{Cell: ops.GRU, ResetAfter: true, Reverse: true},
		{Cell: ops.LSTM}} {
		all[fmt.Sprintf("recurrent/%v-%v", cell, cell.Reverse)] = func(s *TestGraph) {
			const size = 19
			cell.Activations = [3]ops.Activation{{Kind: ops.SigmoidActivation}, {Kind: ops.TanhActivation},
				{Kind: ops.TanhActivation}}
			if cell.Cell == ops.RNN {
				cell.Activations[0].Kind = ops.TanhActivation
			}
			in := []*ir.Value{s.In(5, 3, size*cell.Cell.Gates()), s.Weights(size, size*cell.Cell.Gates()), nil, s.In(3, size),
				nil, nil, nil}
			if cell.ResetAfter {
				in[ops.RecurrentCandidateBias] = s.Weights(size)
			} else if cell.Cell == ops.LSTM {
				in[ops.RecurrentCellState] = s.In(3, size)
			}
			s.Out(s.AddAll(cell, in...)...)
			in[ops.RecurrentLengths] = s.InputOf(tensor.Of([]int32{3, 0, 5}, 3))
			s.Out(s.AddAll(cell, in...)...)
		}
	}
}
