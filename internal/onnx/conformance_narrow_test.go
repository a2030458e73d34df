package onnx_test

import (
	"errors"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/onnx"
	"github.com/anylane/anylane/internal/onnx/onnxfile"
	"github.com/anylane/anylane/internal/testing/testenv"
	"github.com/anylane/anylane/tensor"
)

const (
	float8Type = int64(onnxfile.Float8E4M3FN)
	float4Type = int64(onnxfile.Float4E2M1)
)

// isNarrow reports whether an encoded tensor is of a type that no port takes.
func isNarrow(stored []byte) bool {
	_, _, err := onnxfile.ReadTensor(stored)
	return errors.Is(err, errors.ErrUnsupported)
}

// widened returns an encoded tensor as float32, by way of a Cast.
func widened(t *testing.T, stored []byte) *tensor.Tensor {
	cast := model(message(5, stored, text(8, "x")), node("Cast", "x", "y", intAttribute("to", float32Type)), output("y"))
	out, err := interpreted(t.Context(), cast, nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	return out[0]
}

// TestSuiteWithNarrowPortsMovedInside runs the cases that TestSuite lists as refused for the type of a port. Such an input
// becomes an initialiser, and such an output is cast to float32. The recorded cases hold that cast to every code.
func TestSuiteWithNarrowPortsMovedInside(t *testing.T) {
	suite := os.DirFS(testenv.Tool(t, "onnx-1.24.0"))
	names, _ := fs.Glob(suite, "node/test_*")
	narrowCases := regexp.MustCompile(`(?i)_(cast|castlike|quantizelinear|dequantizelinear)_.*(float[468]e|e[458]m|int[24])`)
	// ONNX leaves a float that overflows an integer undefined. These cases hold 0 for one, and ONNX Runtime wraps it round.
	undefined := regexp.MustCompile(`FLOAT(16)?_to_U?INT`)
	names = slices.DeleteFunc(names, func(name string) bool { return !narrowCases.MatchString(name) || undefined.MatchString(name) })
	if len(names) == 0 {
		t.Fatal("there are no cases")
	}

	for _, name := range names {
		c := readCase(t, suite, name)
		summary, _ := onnxfile.Describe(c.model, ir.Limits{})
		var added []byte
		var inputs [][]byte
		for i, stored := range c.sets[0].inputs {
			if isNarrow(stored) {
				added = append(added, message(5, stored, text(8, summary.Inputs[i].Name))...)
			} else {
				inputs = append(inputs, stored)
			}
		}

		want := c.sets[0].outputs[0]
		added = slices.Concat(added, node("Cast", summary.Outputs[0].Name, "wide", intAttribute("to", float32Type)), output("wide"))
		data := edit(c.model, func([]byte) []byte { return nil }, 7, 12)
		data = edit(data, func(graph []byte) []byte { return message(7, graph, added) }, 7)
		for engineName, run := range engines {
			got, err := run(t.Context(), data, nil, decode(t, inputs))
			if err == nil {
				err = tolerance{}.compare(got, []*tensor.Tensor{widened(t, want)})
			}
			if err != nil {
				t.Errorf("%s, %s: %v", name, engineName, err)
			}
		}
	}
}

func TestNarrowTypesAreRefusedWhereTheyCannotGo(t *testing.T) {
	const onlyInside = "float8e4m3fn is supported only inside a graph"
	x, narrowed := input("x", float32Type, 2), node("Cast", "x", "n", intAttribute("to", float8Type))
	branch := func(name string) []byte { return graphAttribute(name, node("Identity", "n", "b"), output("b")) }
	for _, c := range []struct {
		says  string
		graph [][]byte
	}{
		{onlyInside, [][]byte{input("x", float8Type, 2), node("Cast", "x", "y", intAttribute("to", float32Type))}},
		{onlyInside, [][]byte{x, narrowed, node("Identity", "n", "y")}},
		{onlyInside, [][]byte{x, input("c", boolType), narrowed, node("If", "c", "y", branch("then_branch"), branch("else_branch"))}},
		{"input 1 is float8e4m3fn", [][]byte{x, narrowed, node("Add", "x,n", "y")}},
		{"input 0 is float4e2m1", [][]byte{zeros("w", float4Type, 1), node("Abs", "w", "y")}},
	} {
		_, err := onnx.Import(ir.Load{}, model(append(c.graph, output("y"))...), nil, ir.Limits{})
		if !errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), c.says) {
			t.Errorf("got %v, want a refusal with %q", err, c.says)
		}
	}
}

// A product whose weights were left to the run would still be right, but could not pack them.
func TestNarrowWeightsAreReadyAtLoad(t *testing.T) {
	const side = 512 // too large for constant folding to widen
	x, scale := input("x", float32Type, 1, side), zeros("s", float32Type, 4)
	quantise := func(to int64) []byte {
		return slices.Concat(zeros("f", float32Type, 4, side, side), node("QuantizeLinear", "f,s", "w", intAttribute("output_dtype", to)))
	}
	for name, c := range map[string]struct {
		weights []byte
		product ir.Op
	}{
		"float8":           {zeros("w", float8Type, 1, side, side), ops.MatMul{}},
		"float4":           {initialiser("w", float4Type, []int64{side, side}, message(9, make([]byte, side*side/2))), ops.CodebookMatMul{}},
		"quantised float8": {quantise(float8Type), ops.MatMul{}},
		"quantised float4": {quantise(float4Type), ops.CodebookMatMul{}},
	} {
		data := model(x, scale, c.weights, node("DequantizeLinear", "w,s", "d"), node("Transpose", "d", "t"),
			node("MatMul", "x,t", "y"), output("y"))
		m, err := onnx.Import(ir.Load{}, data, nil, ir.Limits{})
		if err != nil {
			t.Fatal(err)
		}
		if nodes := m.Graph.Nodes; len(nodes) != 1 || ir.Name(nodes[0].Op) != ir.Name(c.product) {
			t.Errorf("%s: got the nodes %v, want only a %s", name, nodes, ir.Name(c.product))
		}
	}
}

// Each Cast of a shared weight makes four times its bytes.
func TestWideningSharedWeightsIsBounded(t *testing.T) {
	const weights, casts = 4 << 20, 100
	data := model(zeros("w", float8Type, 1, weights), numbered(casts, func(this, _ string) []byte {
		return slices.Concat(node("Cast", "w", this, intAttribute("to", float32Type)), output(this))
	}))
	m, err := onnx.Import(ir.Load{}, data, nil, ir.Limits{})
	if err != nil {
		t.Fatal(err)
	}
	made := 0
	for _, v := range m.Graph.Outputs {
		made += len(v.Const.Bytes())
	}
	if made == 0 || made > 32*weights {
		t.Errorf("the import made %d bytes of constants from %d", made, weights)
	}
}
