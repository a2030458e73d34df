package graph_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/graph"
	"github.com/anylane/anylane/tensor"
)

func TestAMistakeOnADynamicDimensionFailsTheRun(t *testing.T) {
	var g *graph.Graph
	var none graph.Value
	zeros := func(shape ...int) graph.Value { return g.Const(tensor.New(tensor.Float32, shape...)) }
	for want, c := range map[string]struct {
		good, bad []int
		build     func(x graph.Value) graph.Value
	}{
		"cannot split axis 0 of [7] into [2 3]": {[]int{5}, []int{7}, func(x graph.Value) graph.Value {
			return g.Split(x, 0, 2, 3)[0]
		}},
		"cannot divide 3 channels into 2 groups": {[]int{1, 2, 4}, []int{1, 2, 3}, func(x graph.Value) graph.Value {
			return g.GroupNorm(x, 2, none, none, 1e-5)
		}},
		"the scale has shape [3], expected [1]": {[]int{2, 3}, []int{2, 1}, func(x graph.Value) graph.Value {
			return g.BatchNorm(x, zeros(3), zeros(3), zeros(3), zeros(3), 1e-5)
		}},
		"the bias has shape [1], expected [3]": {[]int{1, 2, 1}, []int{1, 2, 3}, func(x graph.Value) graph.Value {
			return g.InstanceNorm(x, none, zeros(1), 1e-5)
		}},
		"a last dimension of 2": {[]int{4, 2}, []int{4, 1}, func(x graph.Value) graph.Value { return g.FFT(x, 0) }},
		"cannot divide axis 3": {[]int{1, 1, 1, 4}, []int{1, 1, 1, 6}, func(x graph.Value) graph.Value {
			return g.DepthToSpace(x, 2)
		}},
		"InputBias has shape [1], expected [2]": {[]int{2}, []int{1}, func(x graph.Value) graph.Value {
			states, _ := g.RNN(zeros(1, 1, 2),
				graph.Cell{InputWeights: zeros(2, 2), StateWeights: zeros(2, 2), InputBias: x})
			return states
		}},
		"has shape [3], expected [1]": {[]int{2, 3}, []int{2, 1}, func(x graph.Value) graph.Value {
			return g.Dequantise(g.Cast(x, tensor.Uint8), zeros(3), none, 1)
		}},
	} {
		t.Run(want, func(t *testing.T) {
			g = graph.New()
			g.Output("y", c.build(g.Input("x", tensor.Float32, c.bad...)))
			if err := anylane.Validate(g); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("with a fixed shape: got %v", err)
			}

			g = graph.New()
			shape := make([]int, len(c.bad))
			for i := range shape {
				shape[i] = g.Dim(fmt.Sprint("axis", i))
			}
			g.Output("y", c.build(g.Input("x", tensor.Float32, shape...)))
			model, err := anylane.Compile(g)
			if err != nil {
				t.Fatal(err)
			}
			defer model.Close()

			if _, err := model.Run(t.Context(),
				anylane.Tensors{"x": tensor.New(tensor.Float32, c.good...)}); err != nil {
				t.Error(err)
			}
			_, err = model.Run(t.Context(), anylane.Tensors{"x": tensor.New(tensor.Float32, c.bad...)})
			if err == nil || !strings.Contains(err.Error(), want) ||
				!strings.Contains(err.Error(), "dynamic_test.go:") {
				t.Errorf("got %v, want the cause and the line", err)
			}
		})
	}
}

func TestAMisplacedDimIsAMistake(t *testing.T) {
	foreign := graph.New().Dim("batch")
	for want, build := range map[string]func(g *graph.Graph, x graph.Value){
		"dimension 1 is a Dim of another graph": func(g *graph.Graph, _ graph.Value) {
			g.Input("z", tensor.Bool, 2, foreign)
		},
		"Slice at": func(g *graph.Graph, x graph.Value) {
			g.Slice(x, 0, 0, g.Dim("length"))
		},
		"which only Input takes": func(g *graph.Graph, x graph.Value) {
			g.Pad(x, []int{foreign}, []int{0}, graph.Zeros)
		},
	} {
		g := graph.New()
		x := g.Input("x", tensor.Float32, g.Dim("length"))
		build(g, x)
		g.Output("y", x)
		if err := anylane.Validate(g); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestADimOfTheSameNameServesAnotherGraph(t *testing.T) {
	other, g := graph.New(), graph.New()
	g.Dim("length")
	g.Dim("batch")
	g.Output("y", g.Input("x", tensor.Float32, other.Dim("batch")))

	model, err := anylane.Compile(g)
	if err != nil {
		t.Fatal(err)
	}
	defer model.Close()
	if got := fmt.Sprint(model.Inputs()[0]); !strings.Contains(got, "batch") {
		t.Errorf("got the input %s, want a dimension named batch", got)
	}
}
