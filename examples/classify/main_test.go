package main

import (
	"bytes"
	"image"
	"image/png"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/anylane/anylane/internal/testing/testenv"
	"github.com/anylane/anylane/tensor"
)

func TestClassify(t *testing.T) {
	label, err := classify(testenv.Shared(t, "models", "shufflenet-int8", "model.onnx"),
		testenv.Shared(t, "models", "imagenet-1000.txt"), testenv.Shared(t, "images", "chelsea.png"))
	if err != nil || !strings.Contains(label, " cat") {
		t.Fatalf("got %q, %v; want a cat", label, err)
	}
}

func TestAGreyPhotoFillsThreePlanes(t *testing.T) {
	const level = 51 // 0.2 of white
	grey := image.NewGray(image.Rect(0, 0, 30, 20))
	grey.Pix = bytes.Repeat([]byte{level}, len(grey.Pix))
	var file bytes.Buffer
	if err := png.Encode(&file, grey); err != nil {
		t.Fatal(err)
	}
	name := filepath.Join(t.TempDir(), "grey.png")
	if err := os.WriteFile(name, file.Bytes(), 0o600); err != nil {
		t.Fatal(err)
	}
	pixels, err := readPhoto(name)
	if err != nil {
		t.Fatal(err)
	}
	values, err := tensor.Data[float32](pixels)
	if err != nil || len(values) != 3*side*side {
		t.Fatalf("got %v, %v; want three planes", pixels, err)
	}
	for i, got := range values {
		plane := i / (side * side)
		if want := (0.2 - mean[plane]) / deviation[plane]; math.Abs(float64(got)-want) > 1e-5 {
			t.Fatalf("element %d is %v, want %v", i, got, want)
		}
	}
}
