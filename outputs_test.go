package anylane_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/graph"
	"github.com/anylane/anylane/internal/testing/tinyonnx"
	"github.com/anylane/anylane/tensor"
)

func TestEveryWayToLoadChoosesOutputs(t *testing.T) {
	file := filepath.Join(t.TempDir(), "pair.onnx")
	if err := os.WriteFile(file, tinyonnx.Pair(), 0o600); err != nil {
		t.Fatal(err)
	}
	only, x := anylane.Outputs("sum"), tensor.Of([]float32{1, 2}, 2)
	for _, model := range []*anylane.Model{
		must(anylane.Load(file, only)),
		must(anylane.LoadBytes(tinyonnx.Pair(), only)),
		must(anylane.Compile(must(anylane.Read(file)), only)),
	} {
		out := must(model.Run(t.Context(), anylane.Tensors{"a": x, "b": x}))
		if !same(out, anylane.Tensors{"sum": tensor.Of([]float32{2, 4}, 2)}) || len(model.Outputs()) != 1 {
			t.Errorf("got %v from the outputs %v", out, model.Outputs())
		}
		_ = model.Close()
	}
}

func threeOutputs() *graph.Graph {
	g := graph.New()
	x := g.Input("x", tensor.Float32, g.Dim("batch"), g.Dim("positions"), 4)
	g.Output("logits", g.Tanh(x))
	g.Output("rows", g.Reshape(x, -1, 4))
	g.Output("other", g.Relu(g.Input("y", tensor.Float32, 1, 2, 3)))
	return g
}

func TestChosenOutputsKeepTheModelsOrder(t *testing.T) {
	model := must(anylane.Compile(threeOutputs(), anylane.Outputs("rows", "logits", "rows"), anylane.LastPosition("logits")))
	defer model.Close()
	outputs := model.Outputs()
	got := fmt.Sprint(len(model.Inputs()), " ", len(outputs), " ", outputs[0].Name, " ", outputs[0], " ", outputs[1].Name)
	if want := "2 2 logits float32[? 1 4] rows"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestBadChoicesOfOutputsAreErrors(t *testing.T) {
	for want, options := range map[string][]anylane.Option{
		`choosing outputs: no output is named`:                  {anylane.Outputs()},
		`last position: no output is named`:                     {anylane.LastPosition()},
		`no output "x", expected one of ["logits" "rows"`:       {anylane.Outputs("logits", "x")},
		`no output "logits", expected one of ["other"]`:         {anylane.Outputs("other"), anylane.LastPosition("logits")},
		`"rows" is float32[? 4], expected [batch, positions, f`: {anylane.LastPosition("rows")},
	} {
		_, compiling := anylane.Compile(threeOutputs(), options...)
		for _, err := range []error{compiling, anylane.Validate(threeOutputs(), options...)} {
			if !strings.Contains(fmt.Sprint(err), want) {
				t.Errorf("got %v, want %s", err, want)
			}
		}
	}
}
