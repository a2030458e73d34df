package graph_test

import (
	"errors"
	"slices"
	"sync"
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/graph"
	"github.com/anylane/anylane/internal/testing/suite"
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

// This model has branches, whose graphs the caller and the callee share.
func TestAModelFileMayBeCalledAndCompiledAtOnce(t *testing.T) {
	c := suite.ReadCase(t, "silero-vad")
	file, err := anylane.Read(c.Path)
	if err != nil {
		t.Fatal(err)
	}
	g := graph.New()
	inputs, outputs := anylane.Ports(file)
	var arguments []graph.Value
	for _, port := range inputs {
		arguments = append(arguments, g.Input(port.Name, port.Type, c.Inputs[port.Name].Shape()...))
	}
	for i, v := range g.Call(file, arguments...) {
		g.Output(outputs[i].Name, v)
	}
	var all sync.WaitGroup
	for _, g := range []*graph.Graph{g, file, g, file} {
		all.Go(func() {
			model, err := anylane.Compile(g)
			var out anylane.Tensors
			if err == nil {
				out, err = model.Run(t.Context(), c.Inputs)
			}
			for name, want := range c.Expected {
				if err == nil {
					err = suite.Compare(out[name], want, c.Tolerance)
				}
			}
			if err = errors.Join(err, model.Close()); err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
}
