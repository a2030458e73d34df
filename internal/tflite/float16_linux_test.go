package tflite_test

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"github.com/x448/float16"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/tensor"
)

// A flatTable has the fields of a FlatBuffer table by number. Each is an int, []int, []byte or []flatTable.
type flatTable []any

// appendFlat adds a table or a vector, and after it all that it refers to. It returns where the value itself starts.
func appendFlat(file []byte, value any) (_ []byte, start int) {
	order := binary.LittleEndian
	var words []any
	switch value := value.(type) {
	case []byte:
		return append(order.AppendUint32(file, uint32(len(value))), value...), len(file)
	case []int:
		words = append(words, len(value))
		for _, element := range value {
			words = append(words, element)
		}
	case []flatTable:
		words = append(words, len(value))
		for _, element := range value {
			words = append(words, element)
		}
	case flatTable:
		layout := len(file)
		file = order.AppendUint16(order.AppendUint16(file, uint16(4+2*len(value))), uint16(4+4*len(value)))
		for i := range value {
			file = order.AppendUint16(file, uint16(4+4*i))
		}
		words = append([]any{len(file) - layout}, value...)
	}

	start = len(file)
	file = append(file, make([]byte, 4*len(words))...)
	for i, word := range words {
		number, scalar := word.(int)
		if !scalar {
			file, number = appendFlat(file, word)
			number -= start + 4*i
		}
		order.PutUint32(file[start+4*i:], uint32(number))
	}
	return file, start
}

// halfLayers is a model of fully connected layers, whose float16 weights average their input.
func halfLayers(layers, side int) []byte {
	const float32Type, float16Type, dequantise, fullyConnected = 0, 1, 6, 9
	weights := tensor.Of(slices.Repeat([]float16.Float16{float16.Fromfloat32(1 / float32(side))}, side*side), side, side)
	row := flatTable{[]int{1, side}, float32Type}
	tensors, buffers := []flatTable{row}, []flatTable{{}}
	var operators []flatTable
	for range layers {
		x := len(tensors) - 1
		tensors = append(tensors, flatTable{weights.Shape(), float16Type, len(buffers)}, flatTable{weights.Shape(), float32Type}, row)
		buffers = append(buffers, flatTable{weights.Bytes()})
		operators = append(operators, flatTable{0, []int{x + 1}, []int{x + 2}}, flatTable{1, []int{x, x + 2}, []int{x + 3}})
	}

	graph := flatTable{tensors, []int{0}, []int{len(tensors) - 1}, operators}
	model := flatTable{3, []flatTable{{dequantise}, {fullyConnected}}, []flatTable{graph}, []byte{}, buffers}
	file, root := appendFlat([]byte("....TFL3"), model)
	binary.LittleEndian.PutUint32(file, uint32(root))
	return file
}

func TestFloat16WeightsReachTheHeapOnlyPacked(t *testing.T) {
	const layers, side = 8, 1024
	name := filepath.Join(t.TempDir(), "model.tflite")
	if err := os.WriteFile(name, halfLayers(layers, side), 0o600); err != nil {
		t.Fatal(err)
	}

	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	model := must(anylane.Load(name))
	defer model.Close()
	runtime.ReadMemStats(&after)
	const packed = 4 * layers * side * side
	if allocated := after.TotalAlloc - before.TotalAlloc; 10*allocated > 12*packed {
		t.Errorf("%d bytes were allocated for %d of float32 weights", allocated, packed)
	}

	threes := slices.Repeat([]float32{3}, side)
	out := must(model.Run(t.Context(), anylane.Tensors{model.Inputs()[0].Name: tensor.Of(threes, 1, side)}))
	if got := must(tensor.Data[float32](out[model.Outputs()[0].Name])); !slices.Equal(got, threes) {
		t.Errorf("got %v...", got[:4])
	}
}
