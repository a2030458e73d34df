package onnx_test

import (
	"testing"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/need"
	"github.com/anylane/anylane/internal/onnx"
)

func TestRealModelsImport(t *testing.T) {
	for _, name := range []string{
		"mnist", "squeezenet", "ultraface", "yolox-nano", "yunet", "ppocr-orientation", "vittrack", "silero-vad",
		"squeezenet-f16", "squeezenet-qdq", "shufflenet-int8", "vittrack-int8",
	} {
		t.Run(name, func(t *testing.T) {
			data := read(t, need.Shared(t, "models", name, "model.onnx"))
			model := mustImport(t, data)
			summary, err := onnx.Describe(data, ir.Limits{})
			if err != nil || len(summary.Inputs) != len(model.Inputs) || len(summary.Outputs) != len(model.Outputs) {
				t.Fatalf("Describe gives %+v, %v; Import gives %+v and %+v", summary, err, model.Inputs, model.Outputs)
			}
		})
	}
}
