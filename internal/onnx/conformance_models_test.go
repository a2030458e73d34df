package onnx_test

import (
	"testing"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/onnx/onnxfile"
	"github.com/anylane/anylane/internal/testing/testenv"
)

func TestRealModelsImport(t *testing.T) {
	for _, name := range []string{
		"mnist", "squeezenet", "ultraface", "yolox-nano", "yunet", "ppocr-orientation", "vittrack", "silero-vad",
		"squeezenet-f16", "squeezenet-qdq", "shufflenet-int8", "vittrack-int8",
	} {
		t.Run(name, func(t *testing.T) {
			data := read(t, testenv.Shared(t, "models", name, "model.onnx"))
			model := mustImport(t, data)
			summary, err := onnxfile.Describe(data, ir.Limits{})
			if err != nil || len(summary.Inputs) != len(model.Inputs) || len(summary.Outputs) != len(model.Outputs) {
				t.Fatalf("Describe gives %+v, %v; Import gives %+v and %+v", summary, err, model.Inputs, model.Outputs)
			}
		})
	}
}
