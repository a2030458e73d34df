package onnx_test

import (
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/tensor"
)

// The CPU rounds activations to int8 where ONNX Runtime does, and in the same way. Package ref never does, and so is further
// from it.
func TestBlockQuantisedProductsRoundAsONNXRuntimeDoes(t *testing.T) {
	for _, c := range archived(t, "blockquantised.tar.gz") {
		tol := tolerance{1e-4, 2e-5}
		if strings.HasPrefix(c.name, "Float16") {
			tol = tolerance{1e-3, 1e-3} // the last bit of a half
		}
		if err := c.run(t, compiled, asDeclared, tol); err != nil {
			t.Errorf("%s, compiled: %v", c.name, err)
		}
		if err := c.run(t, interpreted, asDeclared, tolerance{absolute: 0.15}); err != nil {
			t.Errorf("%s, interpreted: %v", c.name, err)
		}
	}
}

// The sizes of a table of 4-bit weights.
const (
	tableRows, tableDepth, tableBlock = 4096, 1024, 32
	tableBytes                        = tableRows * tableDepth / 2
)

// withTable returns a model that has the weights "codes" and "scales" beside the given parts.
func withTable(scaleType int64, parts ...[]byte) []byte {
	const blocks = tableDepth / tableBlock
	scaleBytes := 4
	if scaleType == float16Type {
		scaleBytes = 2
	}
	parts = append(parts,
		initialiser("codes", uint8Type, []int64{tableRows, blocks, tableBlock / 2}, message(9, make([]byte, tableBytes))),
		initialiser("scales", scaleType, []int64{tableRows, blocks}, message(9, make([]byte, scaleBytes*tableRows*blocks))))
	return append(model(parts...), message(8, text(1, "com.microsoft"), number(2, 1))...)
}

func tableProduct(x, y string, accuracy int64) []byte {
	return node("MatMulNBits", x+",codes,scales", y, text(7, "com.microsoft"), intAttribute("K", tableDepth),
		intAttribute("N", tableRows), intAttribute("block_size", tableBlock), intAttribute("accuracy_level", accuracy))
}

func tableLookUp(indices, y string) []byte {
	return slices.Concat(initialiser("flat", int64Type, []int64{2}, number(7, tableRows, tableDepth/2)),
		node("Reshape", "codes,flat", "table"),
		node("GatherBlockQuantized", "table,"+indices+",scales", y, text(7, "com.microsoft"), intAttribute("block_size", tableBlock)))
}

func loadBytes(t *testing.T, data []byte) *anylane.Model {
	t.Helper()
	m, err := anylane.LoadBytes(data)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := m.Close(); err != nil {
			t.Error(err)
		}
	})
	return m
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestBlockQuantisedWeightsAreHeldOnceInFourBits(t *testing.T) {
	for _, typ := range []int64{float32Type, float16Type} {
		for _, accuracy := range []int64{0, 4} {
			branches := node("If", "flag", "y",
				graphAttribute("then_branch", tableProduct("x", "a", accuracy), output("a")),
				graphAttribute("else_branch", node("Neg", "x", "minus"), tableProduct("minus", "b", accuracy), output("b")))
			codebook := node("MatMulBnb4", "x,codes,scales", "y", text(7, "com.microsoft"), intAttribute("K", tableDepth),
				intAttribute("N", tableRows), intAttribute("block_size", tableBlock), intAttribute("quant_type", 1))
			for name, data := range map[string][]byte{
				"tied":     withTable(typ, input("ids", int64Type, 3), tableLookUp("ids", "x"), tableProduct("x", "y", accuracy), output("y")),
				"codebook": withTable(typ, input("x", typ, 1, tableDepth), codebook, output("y")),
				"branches": withTable(typ, input("flag", boolType), input("x", typ, 1, tableDepth), branches, output("y")),
			} {
				before := liveHeap()
				loadBytes(t, data)
				if held := liveHeap() - before; held > tableBytes*3/2 {
					t.Errorf("%s, of type %d at level %d: %d bytes are held for a table of %d", name, typ, accuracy, held, tableBytes)
				}
				runtime.KeepAlive(data)
			}
		}
	}
}

// A float16 model takes the steps that a float32 one does, but for the conversions of what it looks up and of what it gives.
func TestStepsOfBlockQuantisedModels(t *testing.T) {
	lookUp, product := []string{"block-quantised gather"}, []string{"quantise blocks", "block-quantised int8 gemm"}
	for typ, want := range map[int64][]string{
		float32Type: slices.Concat(lookUp, product),
		float16Type: slices.Concat(lookUp, []string{"elementwise"}, product, []string{"elementwise"}),
	} {
		m := loadBytes(t, withTable(typ, input("ids", int64Type, 3), tableLookUp("ids", "x"), tableProduct("x", "z", 4),
			node("Sigmoid", "z", "y"), output("y")))
		steps, err := m.Profile(t.Context(), anylane.Tensors{"ids": tensor.Of([]int64{1, 2, 3}, 3)})
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, step := range steps {
			got = append(got, step.Kernel)
		}
		if !slices.Equal(got, want) {
			t.Errorf("type %d takes the steps %q, want %q", typ, got, want)
		}
	}
}
