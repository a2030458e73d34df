package main

import (
	"strings"
	"testing"

	"github.com/anylane/anylane/internal/need"
)

func TestClassify(t *testing.T) {
	label, err := classify(need.Shared(t, "models", "shufflenet-int8", "model.onnx"),
		need.Shared(t, "models", "imagenet-1000.txt"), need.Shared(t, "images", "chelsea.png"))
	if err != nil || !strings.Contains(label, " cat") {
		t.Fatalf("got %q, %v; want a cat", label, err)
	}
}
