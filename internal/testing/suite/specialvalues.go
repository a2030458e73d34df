package suite

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// A specialCase is a test graph about values at the edges of float32. Its outputs are compared with package ref's, and
// those that were added by expect with a stated value as well.
type specialCase struct {
	*TestGraph
	stated map[int]statedValue // by the number of the output
}

// A statedValue is what every element of an output must be, within a relative error.
type statedValue struct{ value, tolerance float64 }

// SpecialValues checks what a device does in float32 with NaN, infinities, equal values and denormal numbers. It runs
// the cases whose names are wanted; nil wants them all.
func SpecialValues(t *testing.T, wanted func(name string) bool, options ...anylane.Option) {
	SpecialValuesWithin(t, wanted, 1e-5, options...)
}

// SpecialValuesWithin is SpecialValues with a tolerance for the finite results that are not stated.
func SpecialValuesWithin(t *testing.T, wanted func(name string) bool, tolerance float64, options ...anylane.Option) {
	all := map[string]func(*specialCase){}
	nanInExtremes(all)
	nanInConvolutions(all)
	equalValues(all)
	denormals(all)

	for i, name := range slices.Sorted(maps.Keys(all)) {
		if wanted != nil && !wanted(name) {
			continue
		}
		t.Run(name, func(t *testing.T) {
			c := &specialCase{NewTestGraph(uint64(i)), map[int]statedValue{}}
			c.DynamicShapes = i%2 == 1
			all[name](c)
			c.checkStated(t, c.Check(t, tolerance, options...))
		})
	}
}

func (c *specialCase) checkStated(t *testing.T, model *anylane.Model) {
	out, err := model.Run(t.Context(), c.Inputs)
	if err != nil {
		t.Fatal(err)
	}
	for i, want := range c.stated {
		name := model.Outputs()[i].Name
		for at, got := range ir.ToFloat64(out[name]) {
			if !want.matches(got) {
				t.Errorf("%s: element %d is %v, want %v", name, at, got, want.value)
				break
			}
		}
	}
}

func (s statedValue) matches(got float64) bool {
	if s.tolerance > 0 {
		return math.Abs(got-s.value) <= s.tolerance*math.Abs(s.value)
	}
	return got == float64(float32(s.value)) || math.IsNaN(got) && math.IsNaN(s.value)
}

// expect adds outputs of which every element is exactly the given value.
func (c *specialCase) expect(value float64, outputs ...*ir.Value) {
	for _, v := range outputs {
		c.expectNear(value, 0, v)
	}
}

func (c *specialCase) expectNear(value, tolerance float64, output *ir.Value) {
	c.stated[len(c.Graph.Outputs)] = statedValue{value, tolerance}
	c.Out(output)
}

func filled(value float64, shape ...int) *tensor.Tensor {
	return tensor.Of(slices.Repeat([]float32{float32(value)}, ir.Shape(shape).Len()), shape...)
}

// all adds an input whose elements are equal.
func (c *specialCase) all(value float64, shape ...int) *ir.Value {
	return c.InputOf(filled(value, shape...))
}

// withNonFinite adds an input of noise in which count elements are NaN or infinite.
func (c *specialCase) withNonFinite(count int, shape ...int) *ir.Value {
	t := c.RandomTensor(tensor.Float32, shape...)
	elements, kinds := ir.Elements[float32](t), []float64{math.NaN(), math.Inf(1), math.Inf(-1)}
	for i := range count {
		elements[c.Random.IntN(len(elements))] = float32(kinds[i%len(kinds)])
	}
	return c.InputOf(t)
}

// reductionShapes reach each way in which a device reduces: short and long, along rows and across them.
var reductionShapes = map[string]struct{ shape, axes []int }{
	"rows":       {[]int{7, 41}, []int{1}},
	"short-rows": {[]int{67, 3}, []int{1}},
	"long-rows":  {[]int{3, 5003}, []int{1}},
	"columns":    {[]int{7, 67}, []int{0}},
	"pixels":     {[]int{2, 13, 11, 37}, []int{1, 2}},
	"apart":      {[]int{3, 19, 7}, []int{0, 2}},
}

var poolWindows = map[string]ops.Window{
	"2x2":   {Size: []int{2, 2}, Strides: []int{2, 2}},
	"3x3":   {Size: []int{3, 3}, Pads: []int{1, 1, 1, 1}},
	"large": {Size: []int{7, 5}, Strides: []int{1, 2}, AutoPad: ops.SameUpper},
}

func nanInExtremes(all map[string]func(*specialCase)) {
	nan := math.NaN()
	all["nan/every-place"] = func(c *specialCase) {
		const length = 83
		t := c.RandomTensor(tensor.Float32, length, length)
		for i := range length {
			ir.Elements[float32](t)[i*length+i] = float32(nan)
		}
		x := c.InputOf(t)
		for axis := range 2 {
			c.expect(nan, c.Add(ops.Reduce{Kind: ops.ReduceMax}, x, ir.Ints(axis)),
				c.Add(ops.Reduce{Kind: ops.ReduceMin}, x, ir.Ints(axis)))
		}
	}
	all["nan/one-window"] = func(c *specialCase) {
		x := c.InputOf(tensor.Of([]float32{9, float32(nan), 1, 2}, 1, 2, 2, 1))
		c.expect(nan, c.Add(ops.Pool{Window: poolWindows["2x2"]}, x))
	}
	all["nan/places"] = func(c *specialCase) {
		x := c.InputOf(tensor.Of([]float32{9, float32(nan), -1, float32(nan), 2}, 1, 5))
		c.expect(1, c.Add(ops.ArgReduce{Axis: 1}, x), c.Add(ops.ArgReduce{Axis: 1, Min: true}, x))
		c.expect(3, c.Add(ops.ArgReduce{Axis: 1, SelectLastIndex: true}, x),
			c.Add(ops.ArgReduce{Axis: 1, Min: true, SelectLastIndex: true}, x))
	}
	all["nan/elements"] = func(c *specialCase) {
		x, bad := c.In(3, 37), c.all(nan, 3, 37)
		c.expect(nan, c.Map(ir.Max, x, bad), c.Map(ir.Max, bad, x), c.Map(ir.Min, x, bad), c.Map(ir.Min, bad, x),
			c.relu(bad), c.Map(ir.HardSwish, bad), c.Map(ir.Clamp, bad, number(0), number(6)),
			c.Map(ir.Clamp, x, bad, number(6)), c.Map(ir.Clamp, x, number(0), bad), c.Map(ir.Clamp, x, number(nan), number(6)))
	}
	for name, r := range reductionShapes {
		all["nan/reduce-"+name] = func(c *specialCase) {
			x := c.withNonFinite(5, r.shape...)
			for kind := range ops.ReduceProd {
				c.Out(c.Add(ops.Reduce{Kind: kind}, x, ir.Ints(r.axes...)))
			}
		}
	}
	for name, window := range poolWindows {
		all["nan/pool-"+name] = func(c *specialCase) {
			x := c.withNonFinite(200, 2, 14, 15, 53)
			c.Out(c.Add(ops.Pool{Window: window}, x), c.Add(ops.Pool{Window: window, Average: true}, x))
			c.expect(math.Inf(-1), c.Add(ops.Pool{Window: window}, c.all(math.Inf(-1), 1, 8, 9, 5)))
		}
	}
}

func nanInConvolutions(all map[string]func(*specialCase)) {
	same := ops.Window{AutoPad: ops.SameUpper}
	for name, shapes := range map[string]struct{ x, w []int }{
		"3x3-large": {[]int{2, 33, 38, 67}, []int{71, 3, 3, 67}},
		"3x3-small": {[]int{1, 7, 7, 200}, []int{72, 3, 3, 200}},
		"3x3-thin":  {[]int{1, 21, 19, 3}, []int{5, 3, 3, 3}},
		"pointwise": {[]int{1, 9, 7, 19}, []int{37, 1, 1, 19}},
		"grouped":   {[]int{1, 9, 11, 15}, []int{21, 3, 3, 5}},
		"depthwise": {[]int{1, 17, 19, 43}, []int{43, 3, 3, 1}},
	} {
		op := ops.Conv{Window: same, Groups: shapes.x[3] / shapes.w[3]}
		all["nan/conv-"+name] = func(c *specialCase) {
			x := c.withNonFinite(1+shapes.x[1]/3, shapes.x...)
			c.Out(c.Add(op, x, c.Weights(shapes.w...), c.Weights(shapes.w[0])))

			residual := c.In(append(slices.Clone(shapes.x[:3]), shapes.w[0])...)
			sum := c.Map(ir.Add, c.Add(op, x, c.Weights(shapes.w...)), residual)
			c.Out(c.Map(ir.Neg, c.Map(ir.Clamp, sum, number(-1), number(6))))

			// Zero times infinity is NaN, so that it shows whether a weight is exactly zero.
			pruned := c.RandomTensor(tensor.Float32, shapes.w...)
			for range pruned.Len() / 3 {
				ir.Elements[float32](pruned)[c.Random.IntN(pruned.Len())] = 0
			}
			c.Out(c.Add(op, x, ir.Const(pruned)))
		}
	}
	all["nan/conv-weights"] = func(c *specialCase) {
		weights := c.RandomTensor(tensor.Float32, 48, 3, 3, 32)
		ir.Elements[float32](weights)[5*32+7] = float32(math.Inf(1))
		c.Out(c.Add(ops.Conv{Groups: 1}, c.In(1, 30, 27, 32), ir.Const(weights)))
	}
	for _, w := range []struct{ size, stride, dilation, groups int }{
		{3, 2, 1, 1}, {5, 2, 1, 3}, {4, 3, 1, 1}, {2, 3, 1, 1}, {4, 2, 1, 1}, {3, 1, 2, 1}, {3, 2, 2, 1}, {2, 2, 3, 3},
		{4, 3, 2, 1},
	} {
		all[fmt.Sprint("nan/transposed-", w)] = func(c *specialCase) {
			window := ops.Window{Strides: []int{w.stride, 2}, Dilations: []int{w.dilation, 1}, Pads: []int{1, 0, 0, 1}}
			op := ops.ConvTranspose{Window: window, Groups: w.groups, OutputPadding: []int{w.stride / 2, 0}}
			c.Out(c.Add(op, c.withNonFinite(6, 2, 7, 5, 6), c.Weights(9, w.size, 3, 6/w.groups), c.Weights(9)))
		}
	}
}

// equalValues checks that equal values are exactly their own mean. The sum of most of these rounds, and that of the last
// overflows.
func equalValues(all map[string]func(*specialCase)) {
	values := []float64{1, 0.1, -1000.1, 7e22, 3e38}
	for name, r := range reductionShapes {
		all["equal/mean-"+name] = func(c *specialCase) {
			for _, v := range values {
				c.expect(v, c.Add(ops.Reduce{Kind: ops.ReduceMean}, c.all(v, r.shape...), ir.Ints(r.axes...)))
			}
		}
	}
	all["equal/mean-huge-row"] = func(c *specialCase) {
		c.expect(0.1, c.Add(ops.Reduce{Kind: ops.ReduceMean}, c.all(0.1, 1<<21+77)))
	}
	for name, window := range poolWindows {
		all["equal/pool-"+name] = func(c *specialCase) {
			for _, v := range values {
				c.expect(v, c.Add(ops.Pool{Window: window, Average: true}, c.all(v, 2, 9, 11, 53)))
			}
			unpadded := ops.Pool{Window: ops.Window{Size: window.Size}, Average: true, CountIncludePad: true}
			c.expect(0.1, c.Add(unpadded, c.all(0.1, 1, 9, 11, 5)))
		}
	}
	for _, length := range []int{7, 41, 768, 50_021} {
		all[fmt.Sprint("equal/norm-", length)] = func(c *specialCase) {
			for _, v := range values {
				bias := ir.Const(filled(0.25, length))
				c.expect(0.25, c.Add(ops.Norm{Epsilon: 1e-12}, c.all(v, 3, length), c.Weights(length), bias))
			}
		}
	}
}

func denormals(all map[string]func(*specialCase)) {
	const tiny = 1e-38
	logOfTiny := math.Log(float64(float32(tiny)))
	all["denormal/elements"] = func(c *specialCase) {
		zero := c.all(0, 3, 37)
		c.expect(0, c.Map(ir.Mul, zero, c.Map(ir.Log, c.Map(ir.Add, zero, number(tiny)))))
		c.expect(tiny, c.Map(ir.Max, zero, number(tiny)), c.Map(ir.Add, zero, c.all(tiny, 37)))
		c.expect(0, c.Map(ir.Div, zero, c.Map(ir.Add, zero, number(1e-45))))
		c.expect(0x1p-140, c.Map(ir.Mul, c.all(0x1p-100, 37), number(0x1p-40)))
		c.expect(1, c.Map(ir.Less, zero, c.all(1e-45, 37)))
		c.expectNear(math.Exp(-95), 1e-3, c.Map(ir.Exp, c.all(-95, 37)))
		c.expectNear(math.Exp(-95), 1e-3, c.Map(ir.Sigmoid, c.all(-95, 37)))
	}
	all["epsilon/after-activation"] = func(c *specialCase) {
		zero := c.all(0, 3, 37)
		silu := c.Map(ir.Mul, zero, c.Map(ir.Sigmoid, zero))
		c.expect(1e-8, c.Map(ir.Add, silu, number(1e-8)))
	}
	all["denormal/rows"] = func(c *specialCase) {
		x := c.all(tiny, 2, 4, 6, 19)
		c.expect(tiny, c.Add(ops.Pool{Window: poolWindows["2x2"]}, x),
			c.Add(ops.Reduce{Kind: ops.ReduceMax}, x, ir.Ints(3)),
			c.Add(ops.Reduce{Kind: ops.ReduceMean}, x, ir.Ints(3)))
		c.expect(0, c.Add(ops.Norm{Epsilon: tiny}, c.all(0, 3, 37)))

		logits := filled(-95, 2, 37)
		ir.Elements[float32](logits)[0], ir.Elements[float32](logits)[37] = 0, 0
		rest := c.Add(ops.Slice{}, c.Add(ops.Softmax{Axis: 1}, c.InputOf(logits)), ir.Ints(1), ir.Ints(37), ir.Ints(1))
		c.expectNear(math.Exp(-95), 1e-3, rest)
	}
	for name, product := range map[string]func(c *specialCase) *ir.Value{
		"gemm": func(c *specialCase) *ir.Value { return c.Add(ops.MatMul{}, c.all(0, 5, 19), c.Weights(19, 32)) },
		"conv": func(c *specialCase) *ir.Value {
			return c.Add(ops.Conv{Groups: 1}, c.all(0, 1, 18, 18, 32), c.Weights(32, 3, 3, 32))
		},
		"depthwise": func(c *specialCase) *ir.Value {
			return c.Add(ops.Conv{Groups: 32}, c.all(0, 1, 5, 7, 32), c.Weights(32, 3, 3, 1))
		},
	} {
		all["denormal/after-"+name] = func(c *specialCase) {
			for _, epsilon := range []*ir.Value{number(tiny), ir.Const(filled(tiny, 32)), ir.Const(filled(tiny, 1, 32))} {
				c.expectNear(logOfTiny, 1e-6, c.Map(ir.Log, c.Map(ir.Add, product(c), epsilon)))
			}
			c.expectNear(logOfTiny, 1e-6, c.Map(ir.Log, c.Map(ir.Add, c.relu(product(c)), number(tiny))))
			c.expect(tiny, c.Map(ir.Max, product(c), number(tiny)))

			y := product(c)
			c.expect(tiny, c.Map(ir.Add, y, c.Add(ops.Expand{}, number(tiny), c.Add(ir.ShapeOf{}, y))))
			c.expectNear(logOfTiny, 1e-6, c.Map(ir.Log, c.Map(ir.Add, product(c), c.all(tiny, 32))))
			c.expectNear(logOfTiny, 1e-6, c.Map(ir.Log, c.Map(ir.Mul, c.Map(ir.Add, product(c), number(1e-30)), number(1e-8))))
		}
	}
	all["denormal/scale"] = func(c *specialCase) {
		sums := c.Add(ops.MatMul{}, c.all(0x1p100, 5, 16), ir.Const(filled(0x1p-4, 16, 7)))
		c.expect(0x1p-30, c.Map(ir.Mul, sums, number(0x1p-130)))
	}
	all["power/half"] = func(c *specialCase) {
		inf, negativeZero := math.Inf(1), c.all(math.Copysign(0, -1), 37)
		c.expect(inf, c.Map(ir.Pow, c.all(-inf, 37), number(0.5)), c.Map(ir.Pow, c.all(-inf, 37), c.all(0.5, 37)),
			c.Map(ir.Pow, negativeZero, number(-0.5)))
		c.expect(0, c.Map(ir.Pow, c.all(-inf, 37), number(-0.5)))
		c.expect(math.NaN(), c.Map(ir.Pow, c.all(-4, 37), number(0.5)))
	}
}
