package graph_test

import (
	"math"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/graph"
	"github.com/anylane/anylane/tensor"
	"pgregory.net/rapid"
)

func TestTheFirstMistakeNamesItsCall(t *testing.T) {
	var g *graph.Graph
	var x, image, none graph.Value
	zeros := func(shape ...int) graph.Value { return g.Const(tensor.New(tensor.Float32, shape...)) }
	for want, build := range map[string]func(){
		`MatMul: cannot multiply \[\? 3\] by \[2 2\]`:        func() { g.Softmax(g.MatMul(x, zeros(2, 2)), 7) },
		`Add: the second operand is int32, expected float32`: func() { g.Add(x, g.Cast(x, tensor.Int32)) },
		`Const: .*needs 4 elements, got 1`:                   func() { g.Const(tensor.Of([]float32{1}, 4)) },
		`Conv2D: .*weights has shape \[\? 3\]`:               func() { g.Conv2D(x, x) },
		`MaxPool2D: the option Groups does not apply`:        func() { g.MaxPool2D(image, 2, 2, graph.Groups(1)) },
		`MaxPool2D: strides \[1 2 3\]: expected 2`:           func() { g.MaxPool2D(image, 2, 2, graph.Stride(1, 2, 3)) },
		`Relu: .*not from this graph`:                        func() { g.Relu(none) },
		`Output: .*not from this graph`:                      func() { g.Output("y", graph.New().Input("x", tensor.Bool)) },
		`Cast: .*not an element type`:                        func() { g.Cast(x, 0) },
		`Input: two inputs are named "x"`:                    func() { g.Input("x", tensor.Bool) },
		`Input: .*"z".*negative dimension`:                   func() { g.Input("z", tensor.Bool, -7) },
		`ArgMax: axis 2 is outside`:                          func() { g.ArgMax(x, 2) },
		`LeakyRelu: the input is int8`:                       func() { g.LeakyRelu(g.Cast(x, tensor.Int8), 0.5) },
		`BatchNorm: the scale has shape \[1\], expected \[3\]`: func() {
			g.BatchNorm(x, zeros(1), zeros(3), zeros(3), zeros(3), 0)
		},
		`Dequantise: the scale has shape \[\? 3\], expected \[3\]`: func() { g.Dequantise(g.Cast(x, tensor.Int8), x, none, 1) },
		`GroupNorm: cannot divide .* into 4 groups`:                func() { g.GroupNorm(image, 4, none, none, 0) },
		`DepthToSpace: cannot divide axis 3`:                       func() { g.DepthToSpace(image, 2) },
		`Split: cannot split axis 1`:                               func() { g.Split(x, 1, 1, 1) },
		`Gemm: alpha is 0.5 and beta 0, expected whole`: func() {
			square := g.Cast(zeros(2, 2), tensor.Int32)
			g.Gemm(0.5, square, square, 0, none)
		},
		`L2Pool2D: the option Groups`:                           func() { g.L2Pool2D(image, 2, 2, graph.Groups(1)) },
		`SpaceToBatch: cannot divide`:                           func() { g.SpaceToBatch(zeros(1, 3, 4, 1), 2, 2) },
		`MaxUnpool2D: the array of indices has shape`:           func() { g.MaxUnpool2D(zeros(1, 1, 1, 1), g.Cast(zeros(1), tensor.Int64), 2, 2) },
		`CropAndResize: the array of regions has shape \[2 3\]`: func() { g.CropAndResize(image, zeros(2, 3), g.Cast(zeros(2), tensor.Int32), 2, 2) },
		`QuantisedMatMul: .*float32`:                            func() { g.QuantisedMatMul(x, none, zeros(3, 3), none) },
		`FFT: .*a last dimension of 2`:                          func() { g.FFT(x, 0) },
		`LSTM: StateWeights has shape \[6 2\], expected \[8 2\]`: func() {
			g.LSTM(zeros(1, 1, 3), graph.Cell{InputWeights: zeros(6, 3), StateWeights: zeros(6, 2)})
		},
		`Call: in the called graph: .*has no output`: func() { g.Call(graph.New()) },
	} {
		g = graph.New()
		x, image = g.Input("x", tensor.Float32, g.Dim("n"), 3), g.Input("image", tensor.Float32, 1, 4, 4, 6)
		build()
		want = "^" + strings.Replace(want, ": ", ` at mistakes_test.go:\d+: `, 1)
		if err := anylane.Validate(g); err == nil || !regexp.MustCompile(want).MatchString(err.Error()) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

// Any method, given anything, either makes a graph that compiles and runs without a fault, or an error with its name.
func TestNoCallPanics(t *testing.T) {
	for method := range reflect.TypeFor[*graph.Graph]().Methods() {
		t.Run(method.Name, rapid.MakeCheck(func(t *rapid.T) {
			d := drawing{t, graph.New(), anylane.Tensors{}}
			arguments := []reflect.Value{reflect.ValueOf(d.graph)}
			for i := 1; i < method.Type.NumIn(); i++ {
				arguments = append(arguments, d.draw(method.Type.In(i)))
			}
			call := method.Func.Call
			if method.Type.IsVariadic() {
				call = method.Func.CallSlice
			}
			result := d.graph.Scalar(tensor.Bool, 0)
			if out := call(arguments); len(out) > 0 && out[0].Type() == reflect.TypeFor[graph.Value]() {
				result = out[0].Interface().(graph.Value)
			}
			d.graph.Output("y", result)
			if err := anylane.Validate(d.graph); err != nil {
				if !strings.HasPrefix(err.Error(), method.Name+" at ") {
					t.Fatal(err)
				}
				return
			}
			model, err := anylane.Compile(d.graph)
			if err != nil {
				t.Fatal(err)
			}
			defer model.Close()
			if _, err := model.Run(t.Context(), d.in); err != nil && strings.Contains(err.Error(), "internal error") {
				t.Fatal(err)
			}
		}))
	}
}

// A drawing makes random arguments.
type drawing struct {
	t     *rapid.T
	graph *graph.Graph
	in    anylane.Tensors
}

func pick[T any](d drawing, choices ...T) T { return rapid.SampledFrom(choices).Draw(d.t, "choice") }

func (d drawing) draw(typ reflect.Type) reflect.Value {
	v := reflect.New(typ).Elem()
	switch {
	case typ == reflect.TypeFor[graph.Value]():
		if pick(d, 1, 1, 1, 1, 0) == 1 {
			v.Set(reflect.ValueOf(d.input()))
		}
	case typ == reflect.TypeFor[graph.Option]():
		n := pick(d, 1, 2, 0, -1)
		v.Set(reflect.ValueOf(pick(d, nil, graph.Stride(n), graph.Stride(), graph.Dilation(n, n), graph.Padding(n),
			graph.SamePadding(), graph.Groups(n), graph.OutputPadding(n), graph.Overhang(), graph.CountPadding())))
	case v.CanInt():
		v.SetInt(pick[int64](d, 1, 2, 0, -1, 3, -9))
	case v.CanUint():
		v.SetUint(pick[uint64](d, 1, 0, 2, 5, 200))
	case v.CanFloat():
		v.SetFloat(pick(d, 0.5, 0, -2, math.NaN(), math.Inf(1)))
	case typ.Kind() == reflect.Slice:
		for range pick(d, 1, 0, 2, 4) {
			v.Set(reflect.Append(v, d.draw(typ.Elem())))
		}
	case typ.Kind() == reflect.Struct:
		for _, field := range v.Fields() {
			field.Set(d.draw(field.Type()))
		}
	}
	return v
}

func (d drawing) input() graph.Value {
	name, typ := strings.Repeat("x", 1+len(d.in)), pick(d, tensor.Float32, tensor.Float32, tensor.Int32, tensor.Bool)
	shape := make([]int, pick(d, 4, 1, 2, 3, 0, 5))
	for i := range shape {
		shape[i] = pick(d, 2, 2, 1, 4, 0)
	}
	d.in[name] = tensor.New(typ, shape...)
	if len(shape) > 0 && pick(d, false, true) {
		shape[pick(d, 0, len(shape)-1)] = d.graph.Dim("n")
	}
	return d.graph.Input(name, typ, shape...)
}
