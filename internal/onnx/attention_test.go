package onnx_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/testing/suite"
	"github.com/anylane/anylane/tensor"
)

// ONNX Runtime has these inputs only on GPUs, so that no answers are recorded for them.
func TestGroupQueryAttentionNormalisesEachHead(t *testing.T) {
	const tokens, size, epsilon = 3, 4, 0.25
	const int32Type = 6
	attend := func(inputs string, in anylane.Tensors) anylane.Tensors {
		t.Helper()
		var names []byte // some of which are empty
		for name := range strings.SplitSeq(inputs, ",") {
			names = append(names, text(1, name)...)
		}
		data := model(
			input("q", float32Type, 1, tokens, 2*size), input("k", float32Type, 1, tokens, size), input("v", float32Type, 1, tokens, size),
			input("last", int32Type, 1), input("total", int32Type), input("qn", float32Type, size), input("kn", float32Type, size),
			node("GroupQueryAttention", "", "y,keys,values", names, text(7, "com.microsoft"),
				intAttribute("num_heads", 2), intAttribute("kv_num_heads", 1), floatAttribute("qk_norm_epsilon", epsilon)),
			output("y"), output("keys"))
		m, err := anylane.LoadBytes(slices.Concat(data, message(8, text(1, "com.microsoft"), number(2, 1))))
		if err != nil {
			t.Fatal(err)
		}
		defer m.Close()
		out, err := m.Run(t.Context(), in)
		if err != nil {
			t.Fatal(err)
		}
		return out
	}

	s := suite.NewTestGraph(1)
	noise := func(shape ...int) *tensor.Tensor { return s.RandomTensor(tensor.Float32, shape...) }
	in := anylane.Tensors{
		"q": noise(1, tokens, 2*size), "k": noise(1, tokens, size), "v": noise(1, tokens, size), "qn": noise(size), "kn": noise(size),
		"last": tensor.Of([]int32{tokens - 1}, 1), "total": tensor.Of([]int32{tokens}),
	}
	got := attend("q,k,v,,,last,total,,,,,,,,qn,kn", in)

	for _, name := range []string{"q", "k"} {
		x, _ := tensor.Data[float32](in[name])
		weights, _ := tensor.Data[float32](in[name+"n"])
		for head := range slices.Chunk(x, size) {
			meanSquare := 0.0
			for _, v := range head {
				meanSquare += float64(v*v) / size
			}
			for i := range head {
				head[i] *= weights[i] / float32(math.Sqrt(meanSquare+epsilon))
			}
		}
	}
	for name, want := range attend("q,k,v,,,last,total", in) {
		if err := suite.Compare(got[name], want, 1e-5); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestAKVCacheHasTheHeadSizeThatItsWeightsDecide(t *testing.T) {
	const int32Type = 6
	data := model(
		input("qkv", float32Type, 1, -1, 4*8), input("k", float32Type, 1, 1, -1, -1), input("v", float32Type, 1, -1, -1, -1),
		input("last", int32Type, 1), input("total", int32Type),
		node("GroupQueryAttention", "k,v,last,total", "y,keys,values", text(1, "qkv"), text(1, ""), text(1, ""), text(7, "com.microsoft"),
			intAttribute("num_heads", 2), intAttribute("kv_num_heads", 1)),
		output("y"))
	m := mustImport(t, slices.Concat(data, message(8, text(1, "com.microsoft"), number(2, 1))))
	for _, port := range m.Inputs[1:3] {
		if got := port.Shape.String(); got != "[1 1 ? 8]" {
			t.Errorf("%s has shape %s", port.Name, got)
		}
	}
}

func TestRotaryEmbeddingCountsANegativePositionFromTheEnd(t *testing.T) {
	data := slices.Concat(message(7,
		input("x", float32Type, 1, 1, 1, 2), input("cos", float32Type, 2, 1), input("sin", float32Type, 2, 1), input("at", int64Type, 1, 1),
		node("RotaryEmbedding", "x,cos,sin,at", "y"), output("y")), message(8, number(2, 23)))
	m, err := anylane.LoadBytes(data)
	if err != nil {
		t.Fatal(err)
	}
	defer m.Close()
	out, err := m.Run(t.Context(), anylane.Tensors{
		"x": tensor.Of([]float32{3, 4}, 1, 1, 1, 2), "at": tensor.Of([]int64{-1}, 1, 1),
		"cos": tensor.Of([]float32{1, 0}, 2, 1), "sin": tensor.Of([]float32{0, 1}, 2, 1),
	})
	if got, _ := tensor.Data[float32](out["y"]); err != nil || !slices.Equal(got, []float32{-4, 3}) {
		t.Errorf("got %v and %v, want a quarter turn", got, err)
	}
}
