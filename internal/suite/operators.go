package suite

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// Operators checks every sketch whose name is wanted; nil wants them all. Sizes are odd, and mostly distinct primes.
func Operators(t *testing.T, wanted func(name string) bool, tolerance float64, options ...anylane.Option) {
	all := map[string]func(*Sketch){}
	for _, family := range []func(map[string]func(*Sketch)){convolutions, products, pools, functions, folds, movements, controls} {
		family(all)
	}
	for i, name := range slices.Sorted(maps.Keys(all)) {
		if wanted == nil || wanted(name) {
			t.Run(name, func(t *testing.T) {
				s := NewSketch(uint64(i))
				s.Vague = i%2 == 1
				all[name](s)
				s.Check(t, tolerance, options...)
			})
		}
	}
}

func number(v float64) *ir.Value { return ir.Scalar(tensor.Float32, v) }

func (s *Sketch) relu(x *ir.Value) *ir.Value { return s.Map(ir.Max, x, number(0)) }

// tails are what may follow a product or a convolution whose result has the given shape.
var tails = map[string]func(s *Sketch, y *ir.Value, shape []int) *ir.Value{
	"relu": func(s *Sketch, y *ir.Value, _ []int) *ir.Value { return s.relu(y) },
	"bias-residual-clamp": func(s *Sketch, y *ir.Value, shape []int) *ir.Value {
		y = s.Map(ir.Add, s.In(shape...), s.Map(ir.Add, y, s.Weights(shape[len(shape)-1])))
		return s.Map(ir.Clamp, y, number(-1), number(6))
	},
	"silu-residual": func(s *Sketch, y *ir.Value, shape []int) *ir.Value {
		return s.Map(ir.Add, s.Map(ir.Mul, y, s.Map(ir.Sigmoid, y)), s.In(shape...))
	},
	"given-bias-gelu": func(s *Sketch, y *ir.Value, shape []int) *ir.Value {
		return s.Map(ir.Gelu, s.Map(ir.Add, y, s.In(shape[len(shape)-1])))
	},
	"per-row": func(s *Sketch, y *ir.Value, shape []int) *ir.Value {
		return s.relu(s.Map(ir.Add, y, s.In(append(slices.Clone(shape[:len(shape)-1]), 1)...)))
	},
	"per-batch": func(s *Sketch, y *ir.Value, shape []int) *ir.Value {
		gate := slices.Repeat([]int{1}, len(shape))
		gate[0], gate[len(gate)-1] = shape[0], shape[len(shape)-1]
		return s.Map(ir.Mul, s.Map(ir.Add, y, s.Weights(shape[len(shape)-1])), s.In(gate...))
	},
	"enlarged": func(s *Sketch, y *ir.Value, shape []int) *ir.Value {
		return s.Map(ir.Sub, y, s.Given(s.Tensor(tensor.Float32, append([]int{2}, shape...)...)))
	},
	"masked": func(s *Sketch, y *ir.Value, shape []int) *ir.Value {
		return s.Map(ir.Where, s.Given(s.Tensor(tensor.Bool, shape[1:]...)), y, number(-9))
	},
	"joined": func(s *Sketch, y *ir.Value, shape []int) *ir.Value {
		return s.Add(ir.Concat{Axis: -1}, s.In(shape...), s.relu(y), s.In(shape...))
	},
}

func convolutions(all map[string]func(*Sketch)) {
	same := ir.Window{Padding: ir.SameUpper}
	stride := func(n int, pads ...int) ir.Window { return ir.Window{Strides: []int{n, n}, Pads: pads} }
	for name, c := range map[string]struct {
		x, w   []int
		window ir.Window
	}{
		"pointwise":            {[]int{2, 7, 5, 19}, []int{37, 1, 1, 19}, ir.Window{}},
		"pointwise-strided":    {[]int{1, 9, 11, 16}, []int{32, 1, 1, 16}, stride(2)},
		"pointwise-deep":       {[]int{1, 3, 3, 1031}, []int{67, 1, 1, 1031}, ir.Window{}},
		"3x3":                  {[]int{2, 13, 11, 17}, []int{23, 3, 3, 17}, same},
		"3x3-wide":             {[]int{2, 19, 23, 67}, []int{71, 3, 3, 67}, same},
		"3x3-valid":            {[]int{1, 30, 27, 32}, []int{48, 3, 3, 32}, ir.Window{}},
		"3x3-small":            {[]int{1, 7, 7, 200}, []int{72, 3, 3, 200}, same},
		"3x3-strided":          {[]int{1, 14, 17, 8}, []int{16, 3, 3, 8}, stride(2, 1, 1, 1, 1)},
		"first-layer":          {[]int{1, 37, 41, 3}, []int{29, 7, 7, 3}, stride(2, 3, 3, 3, 3)},
		"grey":                 {[]int{1, 17, 19, 1}, []int{5, 5, 5, 1}, ir.Window{Padding: ir.SameLower, Strides: []int{2, 3}}},
		"dilated":              {[]int{1, 13, 17, 7}, []int{11, 3, 2, 7}, ir.Window{Dilations: []int{2, 3}, Pads: []int{2, 0, 1, 4}}},
		"overpadded":           {[]int{1, 2, 3, 5}, []int{3, 2, 2, 5}, stride(1, 3, 4, 3, 2)},
		"grouped":              {[]int{2, 7, 9, 15}, []int{21, 3, 3, 5}, same},
		"depthwise":            {[]int{2, 17, 19, 43}, []int{43, 3, 3, 1}, same},
		"depthwise-strided":    {[]int{1, 14, 15, 32}, []int{32, 3, 3, 1}, stride(2, 1, 1, 1, 1)},
		"depthwise-large":      {[]int{1, 5, 6, 131}, []int{131, 7, 5, 1}, ir.Window{Padding: ir.SameUpper, Dilations: []int{1, 2}}},
		"depthwise-overhung":   {[]int{1, 2, 3, 5}, []int{5, 2, 2, 1}, stride(1, 3, 4, 3, 2)},
		"depthwise-multiplier": {[]int{1, 7, 5, 6}, []int{18, 3, 3, 1}, same},
		"1d":                   {[]int{2, 53, 7}, []int{13, 5, 7}, ir.Window{Strides: []int{2}, Pads: []int{2, 1}}},
		"1d-depthwise":         {[]int{2, 53, 19}, []int{19, 9, 1}, same},
		"3d":                   {[]int{2, 5, 7, 6, 3}, []int{11, 3, 2, 3, 3}, ir.Window{Padding: ir.SameUpper, Strides: []int{2, 1, 2}}},
		"3d-depthwise":         {[]int{2, 5, 7, 6, 9}, []int{9, 3, 2, 3, 1}, same},
	} {
		op := ir.Conv{Window: c.window, Groups: c.x[len(c.x)-1] / c.w[len(c.w)-1]}
		all["conv/"+name] = func(s *Sketch) { s.Out(s.Add(op, s.In(c.x...), s.Weights(c.w...), s.Weights(c.w[0]))) }
		if slices.Contains([]string{"3x3", "grouped", "depthwise"}, name) {
			all["conv/"+name+"+given-weights"] = func(s *Sketch) {
				x := s.In(c.x...)
				s.Out(s.Add(op, x, s.In(c.w...), s.In(c.w[0])), s.Add(op, x, s.In(c.w...)))
			}
		}
		if slices.Contains([]string{"pointwise", "3x3-wide", "grouped", "depthwise"}, name) {
			for suffix, tail := range tails {
				all["conv/"+name+"+"+suffix] = func(s *Sketch) {
					shape := append(slices.Clone(c.x[:3]), c.w[0])
					s.Out(tail(s, s.Add(op, s.In(c.x...), s.Weights(c.w...)), shape))
				}
			}
		}
		if slices.Contains([]string{"pointwise", "first-layer", "3x3", "depthwise"}, name) {
			all["conv/"+name+"+channels-first"] = func(s *Sketch) {
				x := s.Add(ir.ChannelsLast(4), s.In(ir.Permuted(c.x, ir.ChannelsFirst(4).Order)...))
				s.Out(s.Add(ir.ChannelsFirst(4), s.Add(op, x, s.Weights(c.w...))))
			}
			all["conv/"+name+"+sliced"] = func(s *Sketch) {
				x := s.Add(ir.Slice{}, s.In(c.x[0], c.x[1], c.x[2], c.x[3]+5), ir.Ints(2), ir.Ints(-3), ir.Ints(3))
				s.Out(s.Add(op, x, s.Weights(c.w...)))
			}
		}
	}
	all["conv/empty"] = func(s *Sketch) {
		op := ir.Conv{Window: stride(1, 2, 2, 2, 2), Groups: 1}
		s.Out(s.Add(op, s.In(0, 5, 5, 3), s.Weights(4, 3, 3, 3)), s.Add(op, s.In(1, 0, 5, 3), s.Weights(4, 3, 3, 3), s.Weights(4)))
	}
	for name, c := range map[string]struct {
		x, w []int
		op   ir.ConvTranspose
	}{
		"2x2":     {[]int{2, 7, 5, 19}, []int{23, 2, 2, 19}, ir.ConvTranspose{Window: stride(2), Groups: 1}},
		"4x4":     {[]int{1, 9, 11, 16}, []int{17, 4, 4, 16}, ir.ConvTranspose{Window: stride(2, 1, 1, 1, 1), Groups: 1}},
		"3x3":     {[]int{1, 5, 7, 6}, []int{9, 3, 3, 2}, ir.ConvTranspose{Window: stride(2, 1, 0, 1, 2), Groups: 3, Extra: []int{1, 0}}},
		"sparse":  {[]int{1, 4, 3, 5}, []int{7, 2, 1, 5}, ir.ConvTranspose{Window: stride(3), Groups: 1, Extra: []int{2, 1}}},
		"dilated": {[]int{2, 13, 5}, []int{7, 3, 5}, ir.ConvTranspose{Window: ir.Window{Strides: []int{4}, Dilations: []int{2}}, Groups: 1}},
	} {
		all["conv/transposed-"+name] = func(s *Sketch) {
			s.Out(s.relu(s.Add(c.op, s.In(c.x...), s.Weights(c.w...), s.Weights(c.w[0]))))
		}
	}
}

func products(all map[string]func(*Sketch)) {
	for name, shapes := range map[string][2][]int{
		"matrices": {{37, 53}, {53, 71}}, "large": {{257, 523}, {523, 131}}, "row": {{1, 301}, {301, 259}},
		"rows": {{3, 1, 601}, {601, 151}}, "stack": {{3, 7, 11}, {11, 19}}, "batches": {{2, 3, 13, 7}, {2, 3, 7, 17}},
		"broadcast": {{2, 1, 5, 7}, {3, 7, 11}}, "left-vector": {{7}, {3, 7, 5}}, "right-vector": {{3, 5, 7}, {7}},
		"dot": {{41}, {41}}, "no-depth": {{3, 0}, {0, 5}}, "no-rows": {{0, 3}, {3, 5}},
	} {
		all["matmul/"+name] = func(s *Sketch) {
			a, b := s.In(shapes[0]...), s.In(shapes[1]...)
			s.Out(s.Add(ir.MatMul{}, a, b), s.Add(ir.MatMul{}, a, s.Weights(shapes[1]...)), s.Add(ir.MatMul{}, s.Weights(shapes[0]...), b))
		}
	}
	all["matmul/transposed"] = func(s *Sketch) {
		s.Out(s.Add(ir.Transpose{}, s.Add(ir.MatMul{}, s.Add(ir.Transpose{}, s.In(43, 29)), s.Add(ir.Transpose{}, s.In(67, 43)))))
	}
	for suffix, tail := range tails {
		all["matmul/stack+"+suffix] = func(s *Sketch) {
			s.Out(tail(s, s.Add(ir.MatMul{}, s.In(3, 13, 521), s.Weights(521, 37)), []int{3, 13, 37}))
		}
		all["matmul/batches+"+suffix] = func(s *Sketch) {
			s.Out(tail(s, s.Add(ir.MatMul{}, s.In(3, 13, 11), s.In(3, 11, 37)), []int{3, 13, 37}))
		}
	}
	for name, c := range map[string]struct {
		queries, keys int
		mask          []int
	}{
		"bare": {19, 19, nil}, "padded": {23, 37, []int{2, 1, 1, 37}}, "causal": {67, 67, []int{67, 67}},
		"decoding": {1, 131, []int{1, 131}}, "by-row": {5, 7, []int{5, 1}},
	} {
		all["attention/"+name] = func(s *Sketch) {
			heads := func(length, size int, order ...int) *ir.Value {
				return s.Add(ir.Transpose{Order: order}, s.Add(ir.Reshape{}, s.In(2, length, 3*size), ir.Ints(0, 0, 3, size)))
			}
			scores := s.Add(ir.MatMul{}, heads(c.queries, 24, 0, 2, 1, 3), heads(c.keys, 24, 0, 2, 3, 1))
			if scores = s.Map(ir.Div, scores, number(math.Sqrt(24))); c.mask != nil {
				scores = s.Map(ir.Add, scores, s.In(c.mask...))
			}
			weights := s.Add(ir.Softmax{Axis: -1}, scores)
			if name == "by-row" {
				kept := s.Given(tensor.Of([]bool{true, false, true, true, false}, 5, 1))
				weights = s.Add(ir.Softmax{Axis: 3}, s.Map(ir.Where, kept, scores, number(math.Inf(-1))))
				weights = s.Map(ir.Where, s.Map(ir.IsNaN, weights), number(0), weights)
			}
			y := s.Add(ir.MatMul{}, weights, heads(c.keys, 19, 0, 2, 1, 3))
			s.Out(s.Add(ir.Reshape{}, s.Add(ir.Transpose{Order: []int{0, 2, 1, 3}}, y), ir.Ints(0, 0, -1)))
		}
	}
}

func pools(all map[string]func(*Sketch)) {
	for name, c := range map[string]struct {
		x      []int
		window ir.Window
	}{
		"3x3":     {[]int{2, 23, 19, 37}, ir.Window{Size: []int{3, 3}, Strides: []int{2, 2}, Pads: []int{1, 1, 1, 1}}},
		"ceil":    {[]int{1, 12, 14, 16}, ir.Window{Size: []int{3, 3}, Strides: []int{2, 2}, Pads: []int{0, 1, 0, 1}, Ceil: true}},
		"large":   {[]int{1, 7, 11, 131}, ir.Window{Size: []int{9, 9}, Padding: ir.SameUpper}},
		"dilated": {[]int{1, 11, 13, 3}, ir.Window{Size: []int{2, 3}, Dilations: []int{3, 2}, Pads: []int{1, 2, 0, 1}}},
		"1d":      {[]int{3, 41, 5}, ir.Window{Size: []int{4}, Strides: []int{3}, Padding: ir.SameLower}},
		"3d":      {[]int{2, 5, 6, 7, 9}, ir.Window{Size: []int{2, 3, 2}, Strides: []int{2, 1, 2}, Padding: ir.SameUpper}},
	} {
		all["pool/"+name] = func(s *Sketch) {
			x := s.In(c.x...)
			s.Out(s.Add(ir.Pool{Window: c.window}, x), s.Add(ir.Pool{Window: c.window, Average: true}, x),
				s.Add(ir.Pool{Window: c.window, Average: true, CountPads: true}, x))
		}
	}
	for name, op := range map[string]ir.Resize{
		"nearest": {Alignment: ir.Asymmetric, Rounding: ir.Down}, "linear": {Interpolation: ir.Linear},
		"corners": {Interpolation: ir.Linear, Alignment: ir.AlignCorners}, "cubic": {Interpolation: ir.Cubic, CubicA: -0.75},
		"antialiased": {Interpolation: ir.Linear, Antialias: true},
	} {
		all["resize/"+name] = func(s *Sketch) {
			scales := func(list ...float32) *ir.Value { return ir.Const(tensor.Of(list, 4)) }
			s.Out(s.Add(op, s.In(2, 5, 7, 19), nil, scales(1, 2, 2, 1)), s.Add(op, s.In(1, 3, 11, 13), nil, scales(1, 1, 3, 2)),
				s.Add(op, s.In(1, 17, 9, 3), nil, nil, ir.Ints(1, 7, 23, 3)))
		}
	}
}

func functions(all map[string]func(*Sketch)) {
	for _, typ := range []tensor.Type{tensor.Float32, tensor.Int32, tensor.Int64, tensor.Uint8, tensor.Bool} {
		for f := ir.Cast + 1; f < ir.FuncCount; f++ {
			types := slices.Repeat([]ir.Info{{Type: typ}}, f.Arity())
			if f == ir.Where {
				types[0].Type = tensor.Bool
			}
			if _, err := (ir.Map{Func: f}).Infer(types); err != nil || ir.IsSigned(typ) && (f == ir.ShiftLeft || f == ir.ShiftRight) {
				continue
			}
			all[fmt.Sprintf("map/%v-%v", f, typ)] = func(s *Sketch) {
				var in []*ir.Value
				for i, shape := range [][]int{{3, 5, 37}, {5, 1}, {37}}[:f.Arity()] {
					in = append(in, s.Given(s.Tensor(types[i].Type, shape...)))
				}
				s.Out(s.Map(f, in...))
			}
		}
		all[fmt.Sprintf("map/Cast-%v", typ)] = func(s *Sketch) {
			x := s.Given(s.Tensor(typ, 7, 11))
			for _, to := range []tensor.Type{tensor.Float32, tensor.Float16, tensor.Int8, tensor.Int64, tensor.Bool} {
				s.Out(s.Cast(x, to))
			}
		}
	}
	all["chain/long"] = func(s *Sketch) {
		x, y := s.In(3, 4099), s.In(3, 4099)
		d := s.Map(ir.Sub, x, y)
		s.Out(s.Map(ir.MulAdd, s.Map(ir.Tanh, s.Map(ir.Mul, d, d)), number(0.5), s.Map(ir.Abs, d)))
	}
	all["chain/mask"] = func(s *Sketch) {
		kept := s.Map(ir.Less, s.Given(s.Tensor(tensor.Int64, 2, 1, 13)), ir.Scalar(tensor.Int64, 3))
		s.Out(s.Map(ir.Mul, s.Map(ir.Sub, number(1), s.Cast(kept, tensor.Float32)), s.In(2, 13, 13)))
	}
	all["chain/wrapping"] = func(s *Sketch) {
		x := s.Given(s.Tensor(tensor.Uint8, 300))
		s.Out(s.Cast(s.Map(ir.Div, s.Map(ir.Add, x, x), ir.Scalar(tensor.Uint8, 3)), tensor.Float32))
	}
	all["chain/columns"] = func(s *Sketch) {
		column := s.Add(ir.Slice{}, s.In(29, 5), ir.Ints(2), ir.Ints(3), ir.Ints(1))
		s.Out(s.Add(ir.Concat{Axis: 1}, s.Map(ir.Exp, column), s.Map(ir.Neg, column)), s.Map(ir.Add, s.In(), s.In()))
	}
}

func folds(all map[string]func(*Sketch)) {
	for name, c := range map[string]struct{ shape, axes []int }{
		"pixels": {[]int{2, 13, 11, 37}, []int{1, 2}}, "rows": {[]int{7, 301}, []int{-1}}, "planes": {[]int{2, 5, 9, 7}, []int{2, 3}},
		"apart": {[]int{3, 5, 7}, []int{0, 2}}, "all": {[]int{101, 53}, nil}, "first": {[]int{9, 4, 5}, []int{0}},
	} {
		all["reduce/"+name] = func(s *Sketch) {
			x := s.In(c.shape...)
			for kind := range ir.Product {
				s.Out(s.Add(ir.Reduce{Kind: kind, KeepDims: kind%2 == 0}, x, ir.Ints(c.axes...)))
			}
		}
	}
	for name, shape := range map[string][]int{"rows": {3, 5, 1009}, "pairs": {1, 211, 2}, "short": {37, 11, 13}} {
		all["softmax/"+name] = func(s *Sketch) {
			x := s.Map(ir.Mul, s.In(shape...), number(30))
			s.Out(s.Add(ir.Softmax{Axis: -1}, x), s.Add(ir.Softmax{Axis: 1}, x), s.Add(ir.Softmax{Axis: 2, Log: true}, x))
		}
		all["norm/"+name] = func(s *Sketch) {
			x := s.Map(ir.Add, s.In(shape...), number(3))
			s.Out(s.Add(ir.Norm{Epsilon: 1e-2}, x, s.Weights(shape[2]), s.In(shape[2])), s.Add(ir.Norm{Epsilon: 1e-5, RMS: true}, x))
		}
	}
	all["order/arg"] = func(s *Sketch) {
		x := s.Map(ir.Sqrt, s.Map(ir.Floor, s.Map(ir.Add, s.In(3, 37, 41), number(2.5)))) // with ties and NaNs
		for i := range 12 {
			s.Out(s.Add(ir.ArgReduce{Axis: i % 3, Smallest: i/3%2 == 0, Last: i < 6}, x))
		}
	}
	for name, op := range map[string]ir.GridSample{
		"linear": {Interpolation: ir.Linear}, "nearest": {Border: ir.Replicate, Units: ir.OuterCentres},
		"cubic": {Interpolation: ir.Cubic, Border: ir.Reflect},
	} {
		all["sample/"+name] = func(s *Sketch) {
			grid := s.In(2, 7, 5, 2)
			s.Out(s.Add(op, s.In(2, 9, 11, 3), grid), s.Add(op, s.In(2, 3, 13, 37), grid))
		}
	}
	for _, cell := range []ir.Recurrent{{Cell: ir.RNN}, {Cell: ir.GRU}, {Cell: ir.GRU, ResetAfter: true, Reverse: true}, {Cell: ir.LSTM}} {
		all[fmt.Sprintf("recurrent/%v-%v", cell, cell.Reverse)] = func(s *Sketch) {
			const size = 19
			cell.Activations = [3]ir.Activation{{Curve: ir.SigmoidCurve}, {Curve: ir.TanhCurve}, {Curve: ir.TanhCurve}}
			if cell.Cell == ir.RNN {
				cell.Activations[0].Curve = ir.TanhCurve
			}
			in := []*ir.Value{s.In(5, 3, size*cell.Cell.Gates()), s.Weights(size, size*cell.Cell.Gates()), nil, s.In(3, size), nil, nil, nil}
			if cell.ResetAfter {
				in[ir.RecurrentBias] = s.Weights(size)
			} else if cell.Cell == ir.LSTM {
				in[ir.RecurrentMemory] = s.In(3, size)
			}
			s.Out(s.AddAll(cell, in...)...)
			in[ir.RecurrentLengths] = s.Given(tensor.Of([]int32{3, 0, 5}, 3))
			s.Out(s.AddAll(cell, in...)...)
		}
	}
}

func movements(all map[string]func(*Sketch)) {
	for _, typ := range []tensor.Type{tensor.Float32, tensor.Uint8, tensor.Float16, tensor.Int64} {
		add := func(name string, sketch func(s *Sketch, in func(...int) *ir.Value)) {
			all[fmt.Sprintf("move/%s-%v", name, typ)] = func(s *Sketch) {
				sketch(s, func(shape ...int) *ir.Value { return s.Given(s.Tensor(typ, shape...)) })
			}
		}
		add("transpose", func(s *Sketch, in func(...int) *ir.Value) {
			s.Out(s.Add(ir.Transpose{}, in(131, 71)), s.Add(ir.ChannelsLast(4), in(2, 3, 17, 19)),
				s.Add(ir.ChannelsFirst(4), in(2, 17, 19, 3)), s.Add(ir.Transpose{Order: []int{3, 0, 4, 2, 1}}, in(2, 3, 5, 7, 4)))
		})
		add("slice", func(s *Sketch, in func(...int) *ir.Value) {
			s.Out(s.Add(ir.Slice{}, in(7, 11, 13), ir.Ints(-1, 1, 12), ir.Ints(-99, 9, 2), nil, ir.Ints(-2, 3, -1)))
		})
		add("concat", func(s *Sketch, in func(...int) *ir.Value) {
			x := in(3, 5, 7)
			s.Out(s.Add(ir.Concat{Axis: 1}, s.Add(ir.Concat{Axis: 2}, x, in(3, 5, 0), x), in(3, 2, 14)), x, x)
		})
		add("pad", func(s *Sketch, in func(...int) *ir.Value) {
			x := in(3, 5, 4)
			for border := range ir.Wrap + 1 {
				s.Out(s.Add(ir.Pad{Border: border}, x, ir.Ints(0, 2, 9, 1, -1, 5), ir.Scalar(typ, 7)))
			}
			s.Out(s.Add(ir.Pad{}, in(0, 2), ir.Ints(1, 1, 1, 1)))
		})
		add("shuffle", func(s *Sketch, in func(...int) *ir.Value) {
			x := s.Add(ir.Reshape{}, s.Add(ir.ChannelsFirst(4), in(2, 5, 7, 12)), ir.Ints(2, 3, 4, 5, 7))
			x = s.Add(ir.Reshape{}, s.Add(ir.Transpose{Order: []int{0, 2, 1, 3, 4}}, x), ir.Ints(2, 12, 5, 7))
			s.Out(s.Add(ir.ChannelsLast(4), x), s.Add(ir.Expand{}, in(5, 1), ir.Ints(3, 1, 37)))
		})
		add("gather", func(s *Sketch, in func(...int) *ir.Value) {
			indices := s.Given(s.Tensor(tensor.Int64, 2, 7))
			s.Out(s.Add(ir.Gather{}, ir.Const(s.Tensor(typ, 11, 37)), indices), s.Add(ir.Gather{Axis: -1}, in(3, 13), indices))
		})
	}
}

func controls(all map[string]func(*Sketch)) {
	all["shapes/arithmetic"] = func(s *Sketch) {
		x := s.relu(s.In(2, 6, 5))
		rows := s.Add(ir.Gather{}, s.Add(ir.ShapeOf{}, x), ir.Ints(1))
		half := s.Map(ir.Div, rows, ir.Ints(2))
		y := s.Add(ir.Reshape{}, s.Map(ir.Exp, x), s.Add(ir.Concat{}, ir.Ints(-1), half))
		s.Out(s.Map(ir.Div, y, s.Map(ir.Sqrt, s.Cast(rows, tensor.Float32))), half)
	}
	all["shapes/given"] = func(s *Sketch) {
		s.Out(s.relu(s.Add(ir.Reshape{}, s.In(4, 15), s.Given(tensor.Of([]int64{5, -1, 2}, 3)))))
	}
	for name, taken := range map[string]bool{"then": true, "else": false} {
		all["if/"+name] = func(s *Sketch) {
			x := s.In(3, 5)
			branch := func(f ir.Func, shape ...int) *ir.Graph {
				var b ir.Builder
				b.Graph.Outputs = []*ir.Value{b.Add(ir.Reshape{}, b.Map(f, b.Input("x", x.Like())), ir.Ints(shape...))}
				return &b.Graph
			}
			s.Out(s.relu(s.Add(ir.If{Then: branch(ir.Neg, -1), Else: branch(ir.Tanh, 5, 3)}, s.Given(tensor.Of([]bool{taken})), x)))
		}
	}
}
