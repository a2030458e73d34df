package onnx_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/tensor"
)

// processMemory returns a line of /proc/self/status in bytes.
func processMemory(t *testing.T, name string) int64 {
	line := regexp.MustCompile(name + `:\s*(\d+) kB`).FindSubmatch(read(t, "/proc/self/status"))
	if line == nil {
		t.Skipf("the system does not report %s", name)
	}
	size, err := strconv.ParseInt(string(line[1]), 10, 64)
	succeed(t, err)
	return size << 10
}

// peaks returns by how much some work raised the resident memory at the most, and the bytes that it took from the heap.
func peaks(t *testing.T, work func()) (resident, allocated int64) {
	debug.FreeOSMemory()
	if err := os.WriteFile("/proc/self/clear_refs", []byte("5"), 0); err != nil {
		t.Skipf("the peak of resident memory cannot be reset: %v", err)
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	start := processMemory(t, "VmRSS")
	work()
	runtime.ReadMemStats(&after)
	return processMemory(t, "VmHWM") - start, int64(after.TotalAlloc - before.TotalAlloc)
}

// A stack is a model of like layers, whose weights come to 96 MiB as float32.
type stack struct {
	typ    int64
	layers int
	dims   []int64 // of each layer's weights
	input  []byte
	layer  func(x, w, y string) []byte
}

func (s stack) bytesOfLayer() int64 {
	sizes := map[int64]int64{float32Type: 4, float16Type: 2}
	size := sizes[s.typ]
	for _, d := range s.dims {
		size *= d
	}
	return size
}

// write puts the weights into the model file, into one other file, or into a file each.
func (s stack) write(t *testing.T, storage string) string {
	size, lengths := s.bytesOfLayer(), map[string]int64{}
	var parts [][]byte
	for i := range s.layers {
		w, file := fmt.Sprint("w", i), "weights"
		if storage == "a file each" {
			file = w
		}
		var contents [][]byte
		if storage == "embedded" {
			contents = [][]byte{message(9, make([]byte, size))}
		} else {
			contents = [][]byte{
				number(14, 1), message(13, text(1, "location"), text(2, file)),
				message(13, text(1, "offset"), text(2, fmt.Sprint(lengths[file]))),
			}
			lengths[file] += size
		}
		parts = append(parts, initialiser(w, s.typ, s.dims, contents...), s.layer(fmt.Sprint("v", i), w, fmt.Sprint("v", i+1)))
	}

	folder := t.TempDir()
	writeAll(t, folder, map[string][]byte{"model.onnx": model(append(parts, s.input, output(fmt.Sprint("v", s.layers)))...)})
	for file, length := range lengths {
		name := filepath.Join(folder, file)
		succeed(t, os.WriteFile(name, nil, 0o600), os.Truncate(name, length))
	}
	return filepath.Join(folder, "model.onnx")
}

func TestLoadingTakesLittleMoreMemoryThanTheWeights(t *testing.T) {
	const weights, side, layers = 96 << 20, 1024, 24
	matMul := func(x, w, y string) []byte { return node("MatMul", x+","+w, y) }
	gemm := func(x, w, y string) []byte { return node("Gemm", x+","+w, y, intAttribute("transB", 1)) }
	plainGemm := func(x, w, y string) []byte { return node("Gemm", x+","+w, y) }
	cast := func(x, w, y string) []byte {
		return slices.Concat(node("Cast", w, w+"f", intAttribute("to", float32Type)), gemm(x, w+"f", y))
	}
	normalised := func(x, w, y string) []byte {
		twos := tensor.Of(slices.Repeat([]float32{2}, side/2), side/2)
		s := w + "s"
		return slices.Concat(initialiser(s, float32Type, []int64{side / 2}, message(9, twos.Bytes())),
			node("Conv", x+","+w, y+"c"), node("BatchNormalization", y+"c,"+s+","+s+","+s+","+s, y))
	}
	gather := func(x, w, y string) []byte { return node("Gather", w+","+x, y) }
	square, row, halfRow := []int64{side, side}, input("v0", float32Type, 1, side), input("v0", float16Type, 1, side)
	wide, tall := []int64{side, layers * side}, []int64{layers * side, side}

	for _, c := range []struct {
		name, storage string
		stack
	}{
		{"products", "embedded", stack{float32Type, layers, square, row, matMul}},
		{"products", "external", stack{float32Type, layers, square, row, matMul}},
		{"products", "a file each", stack{float32Type, layers, square, row, matMul}},
		{"one product", "external", stack{float32Type, 1, []int64{side, layers * side}, row, matMul}},
		{"one table", "external", stack{float32Type, 1, []int64{layers * side, side}, input("v0", int64Type, 1), gather}},
		{"one Gemm", "external", stack{float32Type, 1, wide, row, plainGemm}},
		{"one transposed", "external", stack{float32Type, 1, tall, row, gemm}},
		{"one transposed", "embedded", stack{float32Type, 1, tall, row, gemm}},
		{"one deep transposed", "external", stack{float32Type, 1, wide, input("v0", float32Type, 1,
			layers*side), gemm}},
		{"one float16 product", "external", stack{float16Type, 1, wide, halfRow, matMul}},
		{"one float16 Gemm", "external", stack{float16Type, 1, wide, halfRow, plainGemm}},
		{"one float16 transposed", "external", stack{float16Type, 1, tall, halfRow, gemm}},
		{"one batch norm", "external", stack{
			float32Type, 1, []int64{side / 2, layers * side / 2, 2, 2},
			input("v0", float32Type, 1, layers*side/2, 4, 4), normalised,
		}},
		{"transposed", "external", stack{float32Type, layers, square, row, gemm}},
		{"batch norms", "external", stack{
			float32Type, layers, []int64{side / 2, side / 2, 2, 2}, input("v0", float32Type, 1, side/2, 32, 32), normalised,
		}},
		{"float16", "embedded", stack{float16Type, layers, square, halfRow, matMul}},
		{"float16 transposed", "external", stack{float16Type, layers, square, halfRow, gemm}},
		{"float16 cast", "external", stack{float16Type, layers, square, row, cast}},
	} {
		t.Run(c.name+"/"+c.storage, func(t *testing.T) {
			file := c.write(t, c.storage)
			// A small object that lands among an earlier model's huge pages makes a whole one resident, which only adds.
			const tries = 3
			for range tries {
				resident, allocated := peaks(t, func() {
					m, err := anylane.Load(file)
					succeed(t, err)
					succeed(t, m.Close())
				})
				t.Logf("%.2f times the weights were resident, and %.2f allocated", float64(resident)/weights, float64(allocated)/weights)
				if 10*max(resident, allocated) <= 12*weights {
					return
				}
			}
			t.Error("that is over 1.2 times")
		})
	}
}
