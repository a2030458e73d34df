package onnx_test

import (
	"context"
	"math"
	"slices"
	"testing"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// Vocoders divide one part of a bin by the other, and between voiced sounds their source is constant.
func TestNoBinOfAShortFrameIsExactlyZero(t *testing.T) {
	const size = 20
	hann := make([]float32, size)
	for i := range hann {
		hann[i] = float32(0.5 - 0.5*math.Cos(2*math.Pi*float64(i)/size))
	}
	file := model(input("x", float32Type, 1, 3*size, 1),
		initialiser("step", int64Type, nil, number(7, 5)),
		initialiser("window", float32Type, []int64{size}, message(9, tensor.Of(hann, size).Bytes())),
		node("STFT", "x,step,window", "y"), output("y"))
	signal := tensor.Of(slices.Repeat([]float32{-0.0442}, 3*size), 1, 3*size, 1)

	for name, run := range engines {
		got, err := run(context.Background(), file, nil, []*tensor.Tensor{signal})
		if err != nil {
			t.Fatal(name, err)
		}
		parts := ir.Elements[float32](got[0])
		if math.Abs(float64(parts[0])+0.442) > 1e-6 || parts[1] <= 0 || parts[1] > 1e-15 {
			t.Errorf("%s: the first bin is %v, want -0.442 with a phase of +π", name, parts[:2])
		}
		for bin := range slices.Chunk(parts, 2) {
			if bin[0] == 0 && bin[1] == 0 {
				t.Fatalf("%s: %v", name, parts[:size+2])
			}
		}
	}
}
