package onnx_test

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/testing/suite"
	"github.com/anylane/anylane/tensor"
)

// A load frees a dominant weight while its last reader transposes, widens, scales or packs it. The sizes are odd, and
// large enough for that in float16 too.
func TestADominantWeightGivesTheRightAnswers(t *testing.T) {
	const depth, columns = 1531, 1419
	transB := intAttribute("transB", 1)
	matrix, transposed := []int{depth, columns}, []int{columns, depth}

	for _, c := range []struct {
		name       string
		x, weights []int
		nodes      []byte
	}{
		{"MatMul", []int{2, depth}, matrix, node("MatMul", "x,w", "y")},
		{"stack", []int{2, 1, depth}, []int{2, depth, columns / 2}, node("MatMul", "x,w", "y")},
		{"Gemm", []int{2, depth}, matrix, node("Gemm", "x,w", "y")},
		{"transB", []int{2, depth}, transposed, node("Gemm", "x,w", "y", transB)},
		{"scaled", []int{2, depth}, transposed, slices.Concat(node("Gemm", "x,w", "p", transB),
			node("Mul", "p,s", "y"))},
		{"two readers", []int{2, depth}, matrix, slices.Concat(
			node("Transpose", "w", "t"), node("MatMul", "x,w", "p"), node("MatMul", "p,t", "q"),
			node("MatMul", "q,w", "r"), node("MatMul", "r,t", "y"))},
		{"also gathered", []int{2, depth}, transposed, slices.Concat(
			node("Transpose", "w", "t"), node("MatMul", "x,t", "p"), node("ArgMax", "x", "i", intAttribute("axis", 1)),
			node("Gather", "t,i", "g"), node("Add", "p,g", "y"))},
		{"Conv", []int{1, 766, 2, 2}, []int{columns, 766, 2, 2}, slices.Concat(
			node("Conv", "x,w", "p"), node("Unsqueeze", "s,axes", "u"), node("Mul", "p,u", "y"))},
		{"grouped", []int{1, 1200, 2, 2}, []int{columns, 400, 2, 2}, node("Conv", "x,w", "y",
			intAttribute("group", 3))},
	} {
		for code, typ := range map[int64]tensor.Type{float32Type: tensor.Float32, float16Type: tensor.Float16} {
			t.Run(c.name+"/"+typ.String(), func(t *testing.T) {
				random := suite.NewTestGraph(1)
				constant := func(name string, values *tensor.Tensor) []byte {
					return initialiser(name, code, dimensions(values), message(9, values.Bytes()))
				}
				weights, x := random.RandomTensor(typ, c.weights...), random.RandomTensor(typ, c.x...)
				small := ir.ToFloat64(weights)
				for i := range small {
					small[i] /= 64 // so that four products in a row stay within float16
				}
				ir.StoreFloats(weights, small)
				data := model(constant("w", weights), constant("s", random.RandomTensor(typ, columns)),
					integers("axes", 1, 2), c.nodes, input("x", code, dimensions(x)...), output("y"))

				folder := t.TempDir()
				writeAll(t, folder, map[string][]byte{"model.onnx": data})
				m, err := anylane.Load(filepath.Join(folder, "model.onnx"))
				succeed(t, err)
				got, err := m.Run(t.Context(), anylane.Tensors{"x": x})
				succeed(t, err, m.Close())

				want, err := interpreted(t.Context(), data, nil, []*tensor.Tensor{x})
				succeed(t, err)
				tolerance := 1e-5
				if typ == tensor.Float16 {
					tolerance = 2e-3
				}
				succeed(t, suite.Compare(got["y"], want[0], tolerance))
			})
		}
	}
}

func dimensions(t *tensor.Tensor) (dims []int64) {
	for _, d := range t.Shape() {
		dims = append(dims, int64(d))
	}
	return dims
}
