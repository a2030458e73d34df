package main

import (
	"bytes"
	"testing"

	"github.com/anylane/anylane/internal/testing/testenv"
	"github.com/anylane/anylane/internal/testing/tinyonnx"
	"github.com/anylane/anylane/tensor"
)

func TestQuantisedClassifiersAnswerInRealNumbers(t *testing.T) {
	s, cat := newShell(t), testenv.Shared(t, "images", "chelsea.png")
	s.match(s.succeeds("run", testenv.Shared(t, "models", "mobilenet-v2-uint8", "model.tflite"), cat, "--crop",
		"--labels", testenv.Shared(t, "models", "imagenet-1001.txt")), `\A[^#]* cat +#28\d +0\.[3-9]\d*$`)
	s.match(s.succeeds("run --crop --top 1", testenv.Shared(t, "models", "resnet8-int8", "model.tflite"), cat),
		`\A#3 +0\.9\d*\n\z`)
}

func TestInspectShowsQuantisation(t *testing.T) {
	s, model := newShell(t), testenv.Shared(t, "models", "resnet8-int8", "model.tflite")
	s.match(s.succeeds("inspect", model), `^input +input_1_int8 +int8\[\? 32 32 3\], scale 1, zero point -128$`,
		`^output .*, scale 0\.00390625, zero point -128$`, `^9 +CONV_2D$`, `^parameters +77,7\d\d `, `runs every node`)
	var found inspection
	s.decode(s.succeeds("inspect --json", model), &found)
	if q := found.Outputs[0].Quantisation; q == nil || *q != (quantisationEntry{1. / 256, -128}) {
		t.Errorf("got %+v", found.Outputs)
	}
}

func TestImagesFeedQuantisedInputs(t *testing.T) {
	const onnxInt8 = 3
	constant := func(name string, element int, t *tensor.Tensor) []byte {
		return tinyonnx.Weights(name, element, t.Bytes())
	}
	common := [][]byte{
		tinyonnx.Input("x", onnxInt8, 1, 1, 1, 3), constant("scale", tinyonnx.Float, tensor.Of([]float32{1. / 128})),
		constant("zero", onnxInt8, tensor.Of([]int8{8})),
	}
	real := tinyonnx.Output("y", "DequantizeLinear", "x", "scale", "zero")
	s := newShell(t)
	s.writePhoto("photo.png")
	s.write("model.onnx", tinyonnx.Model(append(common, real)...))
	for flags, want := range map[string]string{
		"":                           "0.92969 -0.26562 -0.66406", // 127, -26 and -77
		"--mean 130":                 "0.91406 -0.28125 -0.67969",
		"--scale 1/510":              "0.5 0.20312 0.10156",
		"--scale 1/255 --mean 0,1,0": "0.92969 -0.60156 0.20312", // red saturates
	} {
		s.match(s.succeeds("run model.onnx photo.png "+flags), `\] +`+want+`$`)
	}

	hidden := tinyonnx.Field(1, tinyonnx.Field(1, "x"), tinyonnx.Field(1, "scale"), tinyonnx.Field(1, "zero"), tinyonnx.Field(2, "y"), tinyonnx.Field(4, "DequantizeLinear"))
	common[0] = tinyonnx.Input("x", onnxInt8, 1, "h", "w", 3)
	s.write("model.onnx", tinyonnx.Model(append(common, hidden, tinyonnx.Output("q", "QuantizeLinear", "y", "scale", "zero"))...))
	for _, flags := range []string{"", "--scale 1/128 --mean 1.0625"} {
		s.succeeds("run model.onnx photo.png -o same.png " + flags)
		if !bytes.Equal(s.readPhoto("same.png").Pix, s.readPhoto("photo.png").Pix) {
			t.Errorf("with %q, the picture changed on its way through the model", flags)
		}
	}
	s.match(s.succeeds("inspect model.onnx --json"), `"zero_point": 8`, `"x": \[\s*1,\s*224,\s*224,\s*3`)
}
