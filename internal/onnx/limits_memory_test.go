package onnx_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/tensor"
)

// memoryHungryModels are small models within the limits, from which a careless load would make gigabytes. Each is built
// from its input v0 by repeating a step, and has the refusal that it must meet, if any.
func memoryHungryModels() map[string]struct {
	data    []byte
	refusal string
} {
	two := initialiser("two", float32Type, nil, message(9, tensor.Of([]float32{2}).Bytes()))
	repeated := func(n int, step func(this, next string) []byte, before ...[]byte) []byte {
		return model(two, slices.Concat(before...), numbered(n, step), output(fmt.Sprint("v", n)))
	}
	doubled := func(this, next string) []byte { return node("Mul", this+",two", next) }
	row := input("v0", float32Type, 1, 512)
	return map[string]struct {
		data    []byte
		refusal string
	}{
		"weights scaled again and again": {data: repeated(2000, doubled, input("x", float32Type, 1, 512),
			zeros("w", float32Type, 4, 512, 512), node("MatMul", "x,w", "v0"))},
		"channels that are only claimed": {data: repeated(1, doubled, input("x", float32Type, 1, 1),
			input("w", float32Type, 1, 1<<28), node("MatMul", "x,w", "v0"))},
		"quantised filters shared": {data: repeated(2000, func(this, next string) []byte { return node("Conv", this+",real", next) },
			input("v0", float32Type, 1, 512, 1, 1), zeros("w", int8Type, 1, 512, 512, 1, 1), node("DequantizeLinear", "w,two", "real"))},
		"tiny matrices": {data: repeated(1, func(this, next string) []byte { return node("MatMulInteger", this+",w", next) },
			input("v0", uint8Type, 1, 1), zeros("w", int8Type, 1, 1<<21, 1, 1))},
		"a shallow matrix": {data: repeated(1, func(this, next string) []byte { return node("MatMul", this+",real", next) },
			input("v0", float32Type, 1, 1), zeros("w", int8Type, 1, 1, 1<<21), node("DequantizeLinear", "w,two", "real"))},
		"blocks shared": {refusal: "share their weights", data: append(repeated(20_000, func(this, next string) []byte {
			return node("MatMulNBits", this+",w,scales", next, text(7, "com.microsoft"),
				intAttribute("K", 512), intAttribute("N", 512), intAttribute("block_size", 16))
		}, row, zeros("w", uint8Type, 1, 512, 32, 8), zeros("scales", float32Type, 4, 512*32)),
			message(8, text(1, "com.microsoft"), number(2, 1))...)},
	}
}

func TestASmallModelLoadsInLittleMemory(t *testing.T) {
	for name, c := range memoryHungryModels() {
		t.Run(name, func(t *testing.T) {
			var err error
			grown := heapGrowth(func() {
				var m *anylane.Model
				m, err = anylane.LoadBytes(c.data)
				if err == nil {
					err = m.Close()
				}
			})
			if (err == nil) != (c.refusal == "") || !strings.Contains(fmt.Sprint(err), c.refusal) || grown > 250e6 {
				t.Errorf("got %v after %d MB", err, grown/1e6)
			}
		})
	}
}

func TestIntegerSumsNeedNotFitInFloat16(t *testing.T) {
	const depth, scale = 100, 0x1c00 // 2⁻⁸ in float16
	codes := message(9, slices.Repeat([]byte{128}, depth))
	m, err := anylane.LoadBytes(append(model(
		initialiser("a", uint8Type, []int64{1, depth}, codes), initialiser("b", uint8Type, []int64{depth, 1}, codes),
		initialiser("scale", float16Type, nil, number(5, scale)),
		node("MatMulIntegerToFloat", "a,b,scale,scale", "half", text(7, "com.microsoft")),
		node("Cast", "half", "y", intAttribute("to", float32Type)), output("y"),
	), message(8, text(1, "com.microsoft"), number(2, 1))...))
	if err != nil {
		t.Fatal(err)
	}
	out, err := m.Run(t.Context(), nil)
	got, _ := tensor.Data[float32](out["y"])
	if err := errors.Join(err, m.Close()); err != nil || !slices.Equal(got, []float32{depth / 4}) {
		t.Errorf("got %v, %v", got, err)
	}
}
