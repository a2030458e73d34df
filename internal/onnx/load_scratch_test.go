package onnx_test

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/fstest"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// A load frees large weights after their last use. Each of these graphs has a use that is easy to overlook.
func TestWeightsLastForAllTheirUses(t *testing.T) {
	const side = 192 // enough for scratch memory, even in float16
	random := rand.New(rand.NewPCG(1, 2))
	noise := func(typ tensor.Type, shape ...int) *tensor.Tensor {
		values := make([]float64, ir.Shape(shape).Len())
		for i := range values {
			values[i] = float64(1+random.IntN(8)) / 8
		}
		made := tensor.New(typ, shape...)
		ir.StoreFloats(made, values)
		return made
	}
	shared := slices.Concat(
		input("x", float32Type, 2, side), input("c", boolType),
		initialiser("h", float16Type, []int64{side, side}, message(9, noise(tensor.Float16, side, side).Bytes())),
		initialiser("f", float32Type, []int64{side, side}, message(9, noise(tensor.Float32, side, side).Bytes())),
		initialiser("s", float32Type, []int64{side}, message(9, noise(tensor.Float32, side).Bytes())),
		integers("image", 1, side, 2, 1), integers("filters", side, side, 1, 1),
		node("Transpose", "f", "w"), node("Reshape", "x,image", "i"), node("Reshape", "w,filters", "k"))
	widen := func(to string) []byte { return node("Cast", "h", to, intAttribute("to", float32Type)) }
	branch := func(name string, nodes ...[]byte) []byte { return graphAttribute(name, append(nodes, output("b"))...) }
	scaled := slices.Concat(node("MatMul", "x,w", "p"), node("Mul", "p,s", "y"))

	graphs := map[string][][]byte{
		"scaled, then again as they were": {scaled, node("MatMul", "x,w", "z")},
		"scaled, and read for a shape":    {scaled, node("Shape", "p", "z")},
		"scaled, and an output":           {scaled, node("Identity", "w", "z")},
		"scaled twice":                    {scaled, node("MatMul", "x,w", "q"), node("Div", "q,s", "z")},
		"scaled, and reshaped":            {scaled, node("Conv", "i,k", "z")},
		"scaled in a chain": {
			node("MatMul", "x,w", "p"), node("Mul", "p,s", "q"), node("Mul", "q,s", "y"), node("Neg", "x", "z"),
		},
		"normalised twice": {
			node("Conv", "i,k", "p"), node("BatchNormalization", "p,s,s,s,s", "y"),
			node("Conv", "i,k", "q"), node("BatchNormalization", "q,s,s,s,s", "z"),
		},
		"widened and turned twice": {
			widen("a"), node("Transpose", "a", "at"), node("MatMul", "x,at", "y"),
			widen("b"), node("Transpose", "b", "bt"), node("MatMul", "y,bt", "z"),
		},
		"widened, turned, then widened": {
			widen("a"), node("Transpose", "a", "at"), node("MatMul", "x,at", "y"), widen("b"), node("MatMul", "y,b", "z"),
		},
		"in both branches and after": {
			node("If", "c", "y", branch("then_branch", node("MatMul", "x,w", "p"), node("Mul", "p,s", "b")),
				branch("else_branch", node("MatMul", "x,w", "b"))),
			node("MatMul", "y,w", "z"),
		},
		"before a loop and in it": {
			scaled, initialiser("turns", int64Type, nil, number(7, 2)),
			node("Loop", "turns,c,y", "z", graphAttribute("body",
				input("n", int64Type), input("go", boolType), input("in", float32Type, 2, side),
				node("MatMul", "in,w", "out"), output("go"), output("out"))),
		},
	}
	in := []*tensor.Tensor{noise(tensor.Float32, 2, side), tensor.Of([]bool{true})}
	for _, name := range slices.Sorted(maps.Keys(graphs)) {
		t.Run(name, func(t *testing.T) {
			data := model(shared, slices.Concat(graphs[name]...), output("y"), output("z"))
			want, err := interpreted(t.Context(), data, fstest.MapFS{}, in)
			succeed(t, err)
			got, err := compiled(t.Context(), data, fstest.MapFS{}, in)
			succeed(t, err)
			succeed(t, tolerance{relative: 1e-5, absolute: 1e-4}.compare(got, want))
		})
	}
}
