package onnx_test

import (
	"os"
	"testing"

	"github.com/anylane/anylane/internal/need"
	"github.com/anylane/anylane/internal/onnx"
)

func TestRealModelsImport(t *testing.T) {
	for _, name := range []string{
		"mnist", "squeezenet", "ultraface", "yolox-nano", "yunet", "ppocr-orientation", "vittrack", "squeezenet-f16",
	} {
		t.Run(name, func(t *testing.T) {
			data, err := os.ReadFile(need.Shared(t, "models", name, "model.onnx"))
			if err != nil {
				t.Fatal(err)
			}
			model, err := onnx.Import(data, nil)
			if err != nil {
				t.Fatal(err)
			}
			summary, err := onnx.Describe(data)
			if err != nil || len(summary.Inputs) != len(model.Inputs) || len(summary.Outputs) != len(model.Outputs) {
				t.Fatalf("Describe gives %+v, %v; Import gives %+v and %+v", summary, err, model.Inputs, model.Outputs)
			}
			t.Log(len(model.Graph.Nodes), model.Inputs, model.Outputs)
		})
	}
}
