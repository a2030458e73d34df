package graph_test

import (
	"slices"
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/graph"
	"github.com/anylane/anylane/internal/suite"
	"github.com/anylane/anylane/tensor"
)

func TestAGraphMayBeCalledTwiceAndStillCompiled(t *testing.T) {
	inner := graph.New()
	a, b := inner.Input("a", tensor.Float32, inner.Dim("n")), inner.Input("b", tensor.Float32)
	inner.Output("product", inner.Mul(a, b))
	inner.Output("same", a)

	g := graph.New()
	x, three := g.Input("x", tensor.Float32, 2), g.Const(tensor.Of([]float32{3}))
	once := g.Call(inner, x, three)
	twice := g.Call(inner, once[0], three)
	if shape := twice[0].Shape(); !slices.Equal(shape, []int{2}) {
		t.Errorf("the result has shape %v, want [2]", shape)
	}
	g.Output("product", g.Add(twice[0], once[1]))

	pair := tensor.Of([]float32{1, -2}, 2)
	for g, in := range map[*graph.Graph]anylane.Tensors{g: {"x": pair}, inner: {"a": pair, "b": tensor.Of([]float32{10})}} {
		model, err := anylane.Compile(g)
		if err != nil {
			t.Fatal(err)
		}
		out, err := model.Run(t.Context(), in)
		if err == nil {
			err = suite.Compare(out["product"], tensor.Of([]float32{10, -20}, 2), 0)
		}
		if err != nil {
			t.Error(err)
		}
	}
}
