package suite

import (
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

func convolutions(all map[string]func(*TestGraph)) {
	same := ops.Window{AutoPad: ops.SameUpper}
	stride := func(n int, pads ...int) ops.Window { return ops.Window{Strides: []int{n, n}, Pads: pads} }
	for name, c := range map[string]struct {
		x, w   []int
		window ops.Window
	}{
		"pointwise":         {[]int{2, 7, 5, 19}, []int{37, 1, 1, 19}, ops.Window{}},
		"pointwise-strided": {[]int{1, 9, 11, 16}, []int{32, 1, 1, 16}, stride(2)},
		"pointwise-deep":    {[]int{1, 3, 3, 1031}, []int{67, 1, 1, 1031}, ops.Window{}},
		"3x3":               {[]int{2, 13, 11, 17}, []int{23, 3, 3, 17}, same},
		"3x3-wide":          {[]int{2, 19, 23, 67}, []int{71, 3, 3, 67}, same},
		"3x3-valid":         {[]int{1, 30, 27, 32}, []int{48, 3, 3, 32}, ops.Window{}},
		"3x3-small":         {[]int{1, 7, 7, 200}, []int{72, 3, 3, 200}, same},
		"3x3-strided":       {[]int{1, 14, 17, 8}, []int{16, 3, 3, 8}, stride(2, 1, 1, 1, 1)},
		"first-layer":       {[]int{1, 37, 41, 3}, []int{29, 7, 7, 3}, stride(2, 3, 3, 3, 3)},
		"grey": {[]int{1, 17, 19, 1}, []int{5, 5, 5, 1},
			ops.Window{AutoPad: ops.SameLower, Strides: []int{2, 3}}},
		"dilated": {[]int{1, 13, 17, 7}, []int{11, 3, 2, 7},
			ops.Window{Dilations: []int{2, 3}, Pads: []int{2, 0, 1, 4}}},
		"overpadded":        {[]int{1, 2, 3, 5}, []int{3, 2, 2, 5}, stride(1, 3, 4, 3, 2)},
		"grouped":           {[]int{2, 7, 9, 15}, []int{21, 3, 3, 5}, same},
		"depthwise":         {[]int{2, 17, 19, 43}, []int{43, 3, 3, 1}, same},
		"depthwise-strided": {[]int{1, 14, 15, 32}, []int{32, 3, 3, 1}, stride(2, 1, 1, 1, 1)},
		"depthwise-5x5":     {[]int{2, 9, 4, 35}, []int{35, 5, 5, 1}, stride(2, 1, 2, 2, 0)},
		"depthwise-7x7":     {[]int{1, 11, 9, 21}, []int{21, 7, 7, 1}, same},
		"depthwise-pixel":   {[]int{3, 1, 1, 21}, []int{21, 3, 3, 1}, same},
		"depthwise-large": {[]int{1, 5, 6, 131}, []int{131, 7, 5, 1},
			ops.Window{AutoPad: ops.SameUpper, Dilations: []int{1, 2}}},
		"depthwise-overhung":   {[]int{1, 2, 3, 5}, []int{5, 2, 2, 1}, stride(1, 3, 4, 3, 2)},
		"depthwise-multiplier": {[]int{1, 7, 5, 6}, []int{18, 3, 3, 1}, same},
		"1d":                   {[]int{2, 53, 7}, []int{13, 5, 7}, ops.Window{Strides: []int{2}, Pads: []int{2, 1}}},
		"1d-depthwise":         {[]int{2, 53, 19}, []int{19, 9, 1}, same},
		"3d": {[]int{2, 5, 7, 6, 3}, []int{11, 3, 2, 3, 3},
			ops.Window{AutoPad: ops.SameUpper, Strides: []int{2, 1, 2}}},
		"3d-depthwise": {[]int{2, 5, 7, 6, 9}, []int{9, 3, 2, 3, 1}, same},
	} {
		op := ops.Conv{Window: c.window, Groups: c.x[len(c.x)-1] / c.w[len(c.w)-1]}
		all["conv/"+name] = func(s *TestGraph) { s.Out(s.Add(op, s.In(c.x...), s.Weights(c.w...), s.Weights(c.w[0]))) }
		if slices.Contains([]string{"3x3", "grouped", "depthwise"}, name) {
			all["conv/"+name+"+given-weights"] = func(s *TestGraph) {
				x := s.In(c.x...)
				s.Out(s.Add(op, x, s.In(c.w...), s.In(c.w[0])), s.Add(op, x, s.In(c.w...)))
			}
		}
		if slices.Contains([]string{"pointwise", "3x3-wide", "grouped", "depthwise"}, name) {
			for suffix, tail := range epilogues {
				all["conv/"+name+"+"+suffix] = func(s *TestGraph) {
					shape := append(slices.Clone(c.x[:3]), c.w[0])
					s.Out(tail(s, s.Add(op, s.In(c.x...), s.Weights(c.w...)), shape))
				}
			}
		}
		if slices.Contains([]string{"pointwise", "first-layer", "3x3", "depthwise"}, name) {
			all["conv/"+name+"+channels-first"] = func(s *TestGraph) {
				x := s.Add(ops.ChannelsLast(4), s.In(ir.Permute(c.x, ops.ChannelsFirst(4).Perm)...))
				s.Out(s.Add(ops.ChannelsFirst(4), s.Add(op, x, s.Weights(c.w...))))
			}
			all["conv/"+name+"+sliced"] = func(s *TestGraph) {
				x := s.Add(ops.Slice{}, s.In(c.x[0], c.x[1], c.x[2], c.x[3]+5), ir.Ints(2), ir.Ints(-3), ir.Ints(3))
				s.Out(s.Add(op, x, s.Weights(c.w...)))
			}
		}
	}
	all["conv/empty"] = func(s *TestGraph) {
		op := ops.Conv{Window: stride(1, 2, 2, 2, 2), Groups: 1}
		s.Out(s.Add(op, s.In(0, 5, 5, 3), s.Weights(4, 3, 3, 3)),
			s.Add(op, s.In(1, 0, 5, 3), s.Weights(4, 3, 3, 3), s.Weights(4)))
	}
	for name, c := range map[string]struct {
		x, w []int
		op   ops.ConvTranspose
	}{
		"2x2": {[]int{2, 7, 5, 19}, []int{23, 2, 2, 19}, ops.ConvTranspose{Window: stride(2), Groups: 1}},
		"4x4": {[]int{1, 9, 11, 16}, []int{17, 4, 4, 16}, ops.ConvTranspose{Window: stride(2, 1, 1, 1, 1), Groups: 1}},
		"3x3": {[]int{1, 5, 7, 6}, []int{9, 3, 3, 2},
			ops.ConvTranspose{Window: stride(2, 1, 0, 1, 2), Groups: 3, OutputPadding: []int{1, 0}}},
		"sparse": {[]int{1, 4, 3, 5}, []int{7, 2, 1, 5},
			ops.ConvTranspose{Window: stride(3), Groups: 1, OutputPadding: []int{2, 1}}},
		"dilated": {[]int{2, 13, 5}, []int{7, 3, 5},
			ops.ConvTranspose{Window: ops.Window{Strides: []int{4}, Dilations: []int{2}}, Groups: 1}},
	} {
		all["conv/transposed-"+name] = func(s *TestGraph) {
			s.Out(s.relu(s.Add(c.op, s.In(c.x...), s.Weights(c.w...), s.Weights(c.w[0]))))
		}
	}
}

func pools(all map[string]func(*TestGraph)) {
	for name, c := range map[string]struct {
		x      []int
		window ops.Window
	}{
		"3x3": {[]int{2, 23, 19, 37}, ops.Window{Size: []int{3, 3}, Strides: []int{2, 2}, Pads: []int{1, 1, 1, 1}}},
		"ceil": {[]int{1, 12, 14, 16},
			ops.Window{Size: []int{3, 3}, Strides: []int{2, 2}, Pads: []int{0, 1, 0, 1}, CeilMode: true}},
		"large": {[]int{1, 7, 11, 131}, ops.Window{Size: []int{9, 9}, AutoPad: ops.SameUpper}},
		"dilated": {[]int{1, 11, 13, 3}, ops.Window{Size: []int{2, 3}, Dilations: []int{3, 2},
			Pads: []int{1, 2, 0, 1}}},
		"1d": {[]int{3, 41, 5}, ops.Window{Size: []int{4}, Strides: []int{3}, AutoPad: ops.SameLower}},
		"3d": {[]int{2, 5, 6, 7, 9}, ops.Window{Size: []int{2, 3, 2}, Strides: []int{2, 1, 2},
			AutoPad: ops.SameUpper}},
	} {
		all["pool/"+name] = func(s *TestGraph) {
			x := s.In(c.x...)
			s.Out(s.Add(ops.Pool{Window: c.window}, x), s.Add(ops.Pool{Window: c.window, Average: true}, x),
				s.Add(ops.Pool{Window: c.window, Average: true, CountIncludePad: true}, x))
		}
	}
	for name, op := range map[string]ops.Resize{
		"nearest": {Transform: ops.Asymmetric, NearestMode: ops.RoundFloor}, "linear": {Interpolation: ops.Linear},
		"corners":     {Interpolation: ops.Linear, Transform: ops.AlignCorners},
		"cubic":       {Interpolation: ops.Cubic, CubicA: -0.75},
		"antialiased": {Interpolation: ops.Linear, Antialias: true},
	} {
		all["resize/"+name] = func(s *TestGraph) {
			scales := func(list ...float32) *ir.Value { return ir.Const(tensor.Of(list, 4)) }
			s.Out(s.Add(op, s.In(2, 5, 7, 19), nil, scales(1, 2, 2, 1)), s.Add(op, s.In(1, 3, 11, 13), nil, scales(1, 1, 3, 2)),
				s.Add(op, s.In(1, 17, 9, 3), nil, nil, ir.Ints(1, 7, 23, 3)))
		}
	}
}
