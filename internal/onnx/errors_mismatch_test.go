package onnx_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/anylane/anylane/tensor"
)

// Each of these would give an answer if only the primitives of its formula checked it.
var dataTypes = map[tensor.Type]int64{tensor.Float32: float32Type, tensor.Int64: int64Type, tensor.Uint8: uint8Type}

func TestMismatchesNameTheNodeAndTheCause(t *testing.T) {
	f := func(shape ...int) *tensor.Tensor { return tensor.New(tensor.Float32, shape...) }
	indices := func(shape ...int) *tensor.Tensor { return tensor.New(tensor.Int64, shape...) }
	list := func(values ...int64) *tensor.Tensor { return tensor.Of(values, len(values)) }
	type in = []*tensor.Tensor
	microsoft := text(7, "com.microsoft")
	one := func(kind, inputs string, attributes ...[]byte) []byte { return node(kind, inputs, "y", attributes...) }
	two := func(kind, inputs string, attributes ...[]byte) []byte {
		return node(kind, inputs, "y,z", attributes...)
	}
	scanBody := graphAttribute("body", input("p", float32Type), input("q", float32Type), node("Add", "p,q", "r"), output("r"))

	for want, c := range map[string]struct {
		nodes  []byte
		inputs in
	}{
		"cannot split axis 0 of [7] into [2 3]":    {two("Split", "a", intAttribute("split", 2, 3)), in{f(7)}},
		"cannot split axis 0 of [4] into [5 -1]":   {two("Split", "a,b"), in{f(4), list(5, -1)}},
		"got 3 lengths for 2 parts":                {two("Split", "a,b"), in{f(4), list(2, 2, 0)}},
		"axis 0 of [7] into 2 equal parts":         {two("Split", "a"), in{f(7)}},
		"got 2 repeats for 1 dimensions":           {one("Tile", "a,b"), in{f(3), list(1, 2)}},
		"axis 1 of [1 6 0 1] into blocks of 2":     {one("DepthToSpace", "a", intAttribute("blocksize", 2)), in{f(1, 6, 0, 1)}},
		"the slope has shape [3]":                  {one("PRelu", "a,b"), in{f(2, 1), f(3)}},
		"the addend has shape [3 2]":               {one("Gemm", "a,b,c"), in{f(1, 2), f(2, 2), f(3, 2)}},
		"the scale has 3 elements, expected 1":     {one("BatchNormalization", "a,b,b,b,b"), in{f(1, 1, 2), f(3)}},
		"the bias has 1 elements, expected 3":      {one("InstanceNormalization", "a,b,c"), in{f(1, 3, 2), f(3), f(1)}},
		"the scale has shape [2 3], which":         {one("LayerNormalization", "a,b"), in{f(1, 3), f(2, 3)}},
		"the skip has shape [2 1 3]":               {one("SkipLayerNormalization", "a,b,c", microsoft), in{f(1, 1, 3), f(2, 1, 3), f(3)}},
		"the second input has shape [1]":           {one("SwiGLU", "a,b"), in{f(3), f(1)}},
		"the mask is for 4 keys, but there are 3":  {one("Attention", "a,a,a,b"), in{f(1, 1, 3, 2), f(3, 4)}},
		"the keys have a batch of 1":               {one("Attention", "a,b,b"), in{f(2, 1, 3, 2), f(1, 1, 3, 2)}},
		"cannot turn a head of 8 by 2 angles":      {one("RotaryEmbedding", "a,b,b"), in{f(1, 1, 3, 8), f(1, 3, 2)}},
		"is for 2 directions, expected 1":          {one("RNN", "a,b,b"), in{f(1, 1, 2), f(2, 2, 2)}},
		"the array of targets has shape [2]":       {one("SoftmaxCrossEntropyLoss", "a,b"), in{f(3, 4), indices(2)}},
		"the list of lengths has 1 elements":       {one("ReverseSequence", "a,b"), in{f(2, 3), list(1)}},
		"the update has shape [1 1 2]":             {one("TensorScatter", "a,b"), in{f(2, 4, 2), f(1, 1, 2)}},
		"the pair of values has 3 elements":        {one("OneHot", "a,b,c"), in{list(0), list(2), f(3)}},
		"the shape has 1 elements, expected 2":     {one("CenterCropPad", "a,b"), in{f(3, 3), list(2)}},
		"the input has shape [1 4 1], expected":    {one("Col2Im", "a,b,c"), in{f(1, 4, 1), list(3), list(2)}},
		"the array of offsets has shape [1 2 2 2]": {one("DeformConv", "a,b,c"), in{f(1, 1, 3, 3), f(1, 1, 1, 1), f(1, 2, 2, 2)}},
		"cannot divide 3 channels into 2 groups": {
			one("GroupNormalization", "a,b,b", intAttribute("num_groups", 2)), in{f(1, 3, 2), f(3)},
		},
		"the scanned inputs have lengths of 2 and 3": {
			one("Scan", "a,b", intAttribute("num_scan_inputs", 2), scanBody), in{f(2), f(3)},
		},
		"cannot split axis 0 of [7] into [3 3]": {
			slices.Concat(node("SplitToSequence", "a,b", "s", text(3, "y")), one("ConcatFromSequence", "s")),
			in{f(7), list(3, 3)},
		},
		"the scale": {
			one("DequantizeLinear", "a,b", intAttribute("block_size", 2)), in{tensor.New(tensor.Uint8, 1, 4), f(1, 3)},
		},
	} {
		graph := [][]byte{c.nodes, output("y")}
		for i, x := range c.inputs {
			name := fmt.Sprintf("%c", 'a'+i)
			typ := dataTypes[x.Type()]
			graph = append(graph, edit(redeclared(message(7, input(name, typ)), name, x.Shape()), slices.Clone, 7))
		}
		declared := append(model(graph...), message(8, number(2, 24))...)

		for name, rewrite := range map[string]variant{
			"fixed shapes": asDeclared, "unknown dimensions": variants["unknown dimensions"], "unknown ranks": variants["unknown ranks"],
		} {
			data, _ := rewrite(declared, nil)
			_, err := compiled(t.Context(), data, nil, c.inputs)
			if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), `"y"`) {
				t.Errorf(`with %s: got %v, want "y" and %q`, name, err, want)
			}
		}
	}
}
