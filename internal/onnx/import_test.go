package onnx_test

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/onnx"
	"github.com/anylane/anylane/internal/onnx/onnxfile"
	"github.com/anylane/anylane/tensor"
)

func mustImport(t *testing.T, data []byte) *ir.Model {
	t.Helper()
	m, err := onnx.Import(ir.Load{}, data, nil, ir.Limits{})
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func primitives(g *ir.Graph) string {
	var names []string
	for _, n := range g.Nodes {
		names = append(names, ir.Name(n.Op))
	}
	return strings.Join(names, " ")
}

func TestUnsupportedNodesAreListedTogether(t *testing.T) {
	data := slices.Concat(model(
		input("x", float32Type, 2), input("c", boolType), input("words", stringType, 1),
		node("First", "x", "a"), node("Relu", "a", "b"), node("Second", "b", "d"),
		node("If", "c", "e", graphAttribute("then_branch", node("Third", "x", "t"), output("t")),
			graphAttribute("else_branch", node("Relu", "x", "u", intAttribute("future", 1)), output("u"))),
		node("Loop", "d", "f", graphAttribute("body", node("Fourth", "x", "g"))),
		node("Own", "d", "h"), node("Cast", "x", "i", intAttribute("to", 14)), node("Abs", "x,x", "j"), output("f"),
	), function("Own", node("Fifth", "in", "out")))
	_, err := onnx.Import(ir.Load{}, data, nil, ir.Limits{})
	unsupported, ok := errors.AsType[*ir.UnsupportedError](err)
	if !ok {
		t.Fatalf("got %v, want a list of nodes", err)
	}
	const unknown = "the operator is not supported"
	var got [][3]string
	for _, n := range unsupported.Nodes {
		got = append(got, [3]string{n.Node, n.Operator, n.Reason})
	}
	if diff := cmp.Diff([][3]string{
		{"words", "input", "string inputs are not supported: turn text and categories into numbers before the model, " +
			"and convert it again without that step"}, {"a", "First", unknown}, {"d", "Second", unknown},
		{"t", "Third", unknown}, {"u", "Relu", `the attribute "future" is not supported`}, {"g", "Fourth", unknown},
		{"out", "Fifth", unknown}, {"i", "Cast", "complex64 tensors are not supported"},
		{"j", "Abs", "input 1 is not supported"},
	}, got); diff != "" {
		t.Error(diff)
	}
	summary, err := onnxfile.Describe(data, ir.Limits{})
	if err != nil || summary.Operators["Relu"] != 2 || summary.Operators["Fifth"] != 1 || len(summary.Inputs) != 3 {
		t.Errorf("Describe gives %+v, %v", summary, err)
	}
}

func TestBadModelsNameTheCause(t *testing.T) {
	x, y := input("x", float32Type, 2, 3), output("y")
	outside := func(entries ...string) []byte {
		parts := [][]byte{number(14, 1)}
		for pair := range slices.Chunk(entries, 2) {
			parts = append(parts, message(13, text(1, pair[0]), text(2, pair[1])))
		}
		return model(initialiser("y", float32Type, []int64{4}, parts...), y)
	}
	doubling, rereading := function("F40", node("Relu", "in", "out")), y
	for i := range 40 {
		callee := fmt.Sprint("F", i+1)
		doubling = append(doubling, function(fmt.Sprint("F", i), node(callee, "in", "a"), node(callee, "a", "out"))...)
		rereading = slices.Concat(rereading, node("Relu", callee, "y"),
			initialiser(callee, float32Type, []int64{4}, number(14, 1), message(13, text(1, "location"), text(2, "w"))))
	}
	for want, data := range map[string][]byte{
		"it has no graph":                 nil,
		"cut short":                       model(x, node("Relu", "x", "y"), y)[:20],
		"not an ONNX or TFLite model":     []byte("version https://git-lfs.github.com/spec/v1\n"),
		"no outputs":                      model(x),
		`two inputs are named "x"`:        model(x, x, output("x")),
		`"y" is used before`:              model(x, node("Add", "x,y", "y"), y),
		`Add "y": input 1 is missing`:     model(x, node("Add", "x", "y"), y),
		`Gemm "y": cannot multiply [2 3]`: model(x, node("Gemm", "x,x", "y"), y),
		`"axis" is not an integer`:        model(x, node("Softmax", "x", "y", message(5, text(1, "axis"))), y),
		"cannot split axis 0":             model(x, node("Split", "x", "y,z", intAttribute("split", 2, 2)), y),
		"cannot divide 3 channels into 2 groups": model(input("x", float32Type, 1, 3, 2), input("s", float32Type, 2),
			node("GroupNormalization", "x,s,s", "y", intAttribute("num_groups", 2)), y),
		"a scalar is not a matrix": model(message(11, text(1, "any"), message(2, message(1, number(1, float32Type)))),
			input("s", float32Type), node("MatMul", "any,s", "y"), y),
		"twice the 4 angles": model(input("x", float32Type, 1, 1, 3, 8), input("c", float32Type, 1, 3, 4),
			node("RotaryEmbedding", "x,c,c", "y", intAttribute("rotary_embedding_dim", 4)), y),
		"needs 16 bytes, got 3":            model(initialiser("y", float32Type, []int64{4}, text(9, "abc")), y),
		"-1 cannot be a dimension":         model(initialiser("y", float32Type, []int64{-1}), y),
		"too large to address":             model(initialiser("y", float32Type, []int64{1 << 30, 1 << 30}), y),
		"expand to too many":               append(model(x, node("F0", "x", "y"), y), doubling...),
		`"../w" is outside`:                outside("location", "../w"),
		`"/w" is outside`:                  outside("location", "/w"),
		`"a\\..\\..\\w" is outside`:        outside("location", `a\..\..\w`),
		`"lost": file does not exist`:      outside("location", "lost"),
		"at offset 8 of \"w\", which has":  outside("location", "w", "offset", "8"),
		`"-8" is not an offset`:            outside("location", "w", "offset", "-8"),
		`is "12", expected 16`:             outside("location", "w", "length", "12"),
		"is not a regular file":            outside(),
		`reads "w" more than 8 times over`: model(rereading),
	} {
		_, err := onnx.Import(ir.Load{}, data, fstest.MapFS{"w": {Data: make([]byte, 16)}}, ir.Limits{})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
	_, err := onnx.Import(ir.Load{}, outside("location", "w"), nil, ir.Limits{})
	if err == nil || !strings.Contains(err.Error(), "from a path") {
		t.Errorf("without a folder: got %v, want advice", err)
	}
}

func TestFoldingCannotFillMemory(t *testing.T) {
	parts := [][]byte{initialiser("v0", float32Type, []int64{1}, text(9, "abcd")), output("v27")}
	for i := range 27 {
		twice := fmt.Sprintf("v%d,v%d", i, i)
		parts = append(parts, node("Concat", twice, fmt.Sprint("v", i+1), intAttribute("axis", 0)))
	}
	if m := mustImport(t, model(parts...)); len(m.Graph.Nodes) == 0 || m.Outputs[0].Shape[0] != 1<<27 {
		t.Errorf("got %d nodes and %v, want the last doublings left to the run", len(m.Graph.Nodes), m.Outputs)
	}
}

func TestBranches(t *testing.T) {
	conditional := func(condition []byte, otherwise string) []byte {
		return model(input("x", float32Type, 2, 3), condition, output("y"), node("If", "c", "y",
			graphAttribute("then_branch", node("Neg", "x", "t"), output("t")),
			graphAttribute("else_branch", node(otherwise, "x,x", "e"), output("e"))))
	}
	decided := conditional(initialiser("c", boolType, nil, text(9, "\x01")), "Unheard")
	if got := primitives(mustImport(t, decided).Graph); got != "Neg" {
		t.Errorf("a known condition gives %q, want only its branch", got)
	}
	for name, run := range engines {
		for _, condition := range []bool{true, false} {
			in := []*tensor.Tensor{tensor.New(tensor.Float32, 2, 3), tensor.Of([]bool{condition})}
			_, err := run(t.Context(), conditional(input("c", boolType), "MatMul"), nil, in)
			if condition != (err == nil) || err != nil && !strings.Contains(err.Error(), `"e": cannot multiply`) {
				t.Errorf("%s, with a wrong else and a condition of %v: got %v", name, condition, err)
			}
		}
	}
}

func TestPorts(t *testing.T) {
	named := func(name string) []byte { return message(1, text(2, name)) }
	port := func(name string, dims ...[]byte) []byte {
		return slices.Concat(text(1, name), message(2, message(1, number(1, float32Type), message(2, dims...))))
	}
	data := model(
		message(11, port("x", named("batch"), message(1, number(1, -1)), message(1, number(1, 3)))),
		input("w", float32Type, 3), initialiser("w", float32Type, []int64{3}, message(9, make([]byte, 12))),
		node("Add", "x,w", "y"), message(12, port("y", named("batch"), message(1, number(1, 7)), named("stale"))))
	m := mustImport(t, data)
	want := []ir.Port{
		{Name: "x", Type: tensor.Float32, Shape: ir.Shape{-1, -1, 3}, DimNames: []string{"batch", "", ""}},
		{Name: "y", Type: tensor.Float32, Shape: ir.Shape{-1, -1, 3}, DimNames: []string{"batch", "", ""}},
	}
	if diff := cmp.Diff(want, append(m.Inputs, m.Outputs...)); diff != "" {
		t.Error(diff)
	}
	summary, err := onnxfile.Describe(data, ir.Limits{})
	if err != nil || summary.Parameters != 3 || summary.ParameterBytes != 12 || summary.Opsets["ai.onnx"] != 18 {
		t.Errorf("Describe gives %+v, %v", summary, err)
	}
}

func TestWeightsShareTheFileAndLeaveItAlone(t *testing.T) {
	data := model(
		initialiser("shared", uint8Type, []int64{3}, text(9, "abc")),
		initialiser("pieces", float32Type, []int64{2},
			text(4, "\x00\x00\x80\x3f"), text(4, "\x00\x00\x00\x40")),
		initialiser("halves", float16Type, []int64{2}, number(5, 0x3c00), number(5, 0xc000)),
		initialiser("signed", int8Type, []int64{2}, number(5, -3), number(5, 4)),
		output("shared"), output("pieces"), output("halves"), output("signed"))
	before := bytes.Clone(data)
	outputs := mustImport(t, data).Graph.Outputs
	for i, want := range [][]float64{{97, 98, 99}, {1, 2}, {1, -2}, {-3, 4}} {
		if got := ir.ToFloat64(outputs[i].Const); !slices.Equal(got, want) {
			t.Errorf("%s is %v, want %v", outputs[i].Name, got, want)
		}
	}
	if &outputs[0].Const.Bytes()[0] != &data[bytes.Index(data, []byte("abc"))] || !bytes.Equal(data, before) {
		t.Error("the weights were copied, or the file was changed")
	}
}

// The passes recognise these forms, and the back ends make them fast.
func TestLoweringsStayCanonical(t *testing.T) {
	vector := func(name string) []byte {
		return initialiser(name, float32Type, []int64{4}, message(9, make([]byte, 16)))
	}
	for want, parts := range map[string][][]byte{
		"Mul Add":             {node("BatchNormalization", "x,v,v,v,v", "y")},
		"LayerNorm":           {node("LayerNormalization", "x,v,v", "y")},
		"ReduceMean":          {node("GlobalAveragePool", "x", "y")},
		"Transpose Attention": {node("Attention", "x,x,x", "y")},
		"Transpose MatMul": {
			node("Einsum", "x,x", "y", textAttribute("equation", "bhqd,bhkd->bhqk")),
		},
		"Dequantise": {
			initialiser("q", int8Type, []int64{4}, text(9, "abcd")),
			node("DequantizeLinear", "q,v", "y", intAttribute("axis", 0)),
		},
		"Slice": {
			node("SplitToSequence", "x", "s"), initialiser("i", int64Type, nil, number(7, 0)),
			node("SequenceAt", "s,i", "y"),
		},
	} {
		data := model(append(parts, input("x", float32Type, 2, 4, -1, 4), vector("v"), output("y"))...)
		if got := primitives(mustImport(t, data).Graph); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

// ONNX Runtime cannot check these: it lacks the opset or the type.
func TestWorkedExamples(t *testing.T) {
	newest := message(8, number(2, 29))
	ones := initialiser("w", float32Type, []int64{2, 1}, message(9, tensor.Of([]float32{1, 1}, 2).Bytes()))
	halves := func(values ...float64) *tensor.Tensor {
		x := tensor.New(tensor.Float16, 1, len(values), 1)
		ir.StoreFloats(x, values)
		return x
	}
	half := func(name string, v float64) []byte {
		return initialiser(name, float16Type, []int64{1}, message(9, halves(v).Bytes()))
	}
	single := func(name string, v float32) []byte {
		return initialiser(name, float32Type, []int64{1}, message(9, tensor.Of([]float32{v}, 1).Bytes()))
	}
	for name, c := range map[string]struct {
		model    []byte
		in, want *tensor.Tensor
	}{
		"Gemm of three dimensions": {
			append(model(input("x", float32Type, 1, 2, 2), ones, node("Gemm", "x,w", "y", intAttribute("transA", 1)),
				output("y")), newest...),
			tensor.Of([]float32{1, 2, 3, 4}, 1, 2, 2), tensor.Of([]float32{4, 6}, 1, 2, 1),
		},
		"Hamming's rounded coefficients": {
			append(model(input("x", int64Type), node("HammingWindow", "x", "y"), output("y")), newest...),
			tensor.Of([]int64{4}), tensor.Of([]float32{0.08, 0.54, 1, 0.54}, 4),
		},
		"BatchNormalization whose shift cancels in float16": {
			model(input("x", float16Type, 1, 1, 1), half("scale", 1.3), half("bias", 0.4), half("mean", 255), half("zero", 0),
				node("BatchNormalization", "x,scale,bias,mean,zero", "y", floatAttribute("epsilon", 1)), output("y")),
			halves(255), halves(0.4),
		},
		"BatchNormalization that trains on equal values": {
			model(input("x", float32Type, 3, 1), single("one", 1), single("bias", 0.4),
				node("BatchNormalization", "x,one,bias,one,one", "y", intAttribute("training_mode", 1)), output("y")),
			tensor.Of([]float32{1e5, 1e5, 1e5}, 3, 1), tensor.Of([]float32{0.4, 0.4, 0.4}, 3, 1),
		},
		"a Mean whose sum overflows": {
			model(input("x", float32Type, 1), node("Mean", "x,x,x", "y"), output("y")),
			tensor.Of([]float32{3e38}, 1), tensor.Of([]float32{3e38}, 1),
		},
		"LRN whose squares overflow float16": {
			model(input("x", float16Type, 1, 1, 1), node("LRN", "x", "y", intAttribute("size", 1),
				floatAttribute("alpha", 1), floatAttribute("beta", 0.5)), output("y")),
			halves(1000), halves(1),
		},
		"a length whose squares overflow float16": {
			model(input("x", float16Type, 1, 2, 1), node("LpNormalization", "x", "y", intAttribute("axis", 1)),
				output("y")),
			halves(300, 400), halves(0.6, 0.8),
		},
	} {
		for engineName, run := range engines {
			got, err := run(t.Context(), c.model, nil, []*tensor.Tensor{c.in})
			if err == nil {
				err = suiteTolerance.compare(got, []*tensor.Tensor{c.want})
			}
			if err != nil {
				t.Errorf("%s, %s: %v", name, engineName, err)
			}
		}
	}
}

func TestRandomNumbers(t *testing.T) {
	const count = 20000
	data := model(input("p", float32Type, count), input("logits", float32Type, 1, 3),
		node("RandomNormalLike", "p", "a", floatAttribute("mean", 2), floatAttribute("scale", 3)),
		node("RandomUniform", "", "b", intAttribute("shape", count), floatAttribute("low", -3)),
		node("Bernoulli", "p", "c", floatAttribute("seed", 1)),
		node("Multinomial", "logits", "d", intAttribute("sample_size", count)),
		node("RandomUniformLike", "p", "e"), node("RandomUniformLike", "p", "f"), node("Sub", "e,f", "g"),
		output("a"), output("b"), output("c"), output("d"), output("g"))
	in := []*tensor.Tensor{
		tensor.Of(slices.Repeat([]float32{0.2}, count), count), tensor.Of([]float32{0, -99, 0}, 1, 3),
	}
	for name, run := range engines {
		out, err := run(t.Context(), data, nil, in)
		again, _ := run(t.Context(), data, nil, in)
		if err != nil {
			t.Fatal(name, err)
		}
		for i, want := range [][2]float64{{2, 3}, {-1, 1.155}, {0.2, 0.4}, {1, 1}, {0, 0.408}} {
			var sum, squares float64
			for _, v := range ir.ToFloat64(out[i]) {
				sum, squares = sum+v/count, squares+v*v/count
			}
			// A twentieth of the deviation is seven standard errors.
			deviation := math.Sqrt(squares - sum*sum)
			if max(math.Abs(sum-want[0]), math.Abs(deviation-want[1])) > want[1]/20 {
				t.Errorf("%s: output %d has mean %v and deviation %v, want %v", name, i, sum, deviation, want)
			}
			if repeats := bytes.Equal(out[i].Bytes(), again[i].Bytes()); repeats != (i == 2) {
				t.Errorf("%s: output %d repeats: %v", name, i, repeats)
			}
		}
	}
}

// ONNX's suite counts the overhang, and so cannot check this.
func TestAnAveragePoolDoesNotCountItsOverhang(t *testing.T) {
	data := model(input("x", float32Type, 1, 1, 4), output("y"), node("AveragePool", "x", "y",
		intAttribute("kernel_shape", 2), intAttribute("strides", 2), intAttribute("pads", 1, 0),
		intAttribute("ceil_mode", 1), intAttribute("count_include_pad", 1)))
	for name, run := range engines {
		got, err := run(t.Context(), data, nil, []*tensor.Tensor{tensor.Of([]float32{2, 3, 5, 7}, 1, 1, 4)})
		if err == nil {
			err = suiteTolerance.compare(got, []*tensor.Tensor{tensor.Of([]float32{1, 4, 7}, 1, 1, 3)})
		}
		if err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}
