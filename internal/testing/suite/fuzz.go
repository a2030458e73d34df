package suite

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// fuzzLimits keep each attempt quick.
var fuzzLimits = anylane.Limits{Nodes: 5000, RunBytes: 16 << 20, LoopTurns: 100}

// RunAnyBytes loads any bytes and, if they are a model, runs it through a stream on noise with two sets of shapes. Either
// may fail, but not by a fault in anylane, and the outputs must be as the model describes them.
func RunAnyBytes(t testing.TB, data []byte, options ...anylane.Option) {
	model, err := anylane.LoadBytes(data, append(options, anylane.Limit(fuzzLimits))...)
	if errors.Is(err, backend.ErrInternal) {
		t.Fatalf("%v\nin the model %q", err, data)
	} else if err != nil {
		return
	}
	defer model.Close()
	stream, err := model.NewStream(nil)
	if err != nil {
		t.Fatalf("%v\nin the model %q", err, data)
	}
	defer stream.Close()

	s := NewTestGraph(uint64(len(data)))
	for _, open := range []int{3, len(data) % 3} {
		in := anylane.Tensors{}
		for _, port := range model.Inputs() {
			shape := slices.Clone(port.Shape)
			for i, d := range shape {
				if d == ir.Unknown {
					shape[i] = open
				}
			}
			if size, err := tensor.Size(port.Type, shape...); err != nil || size > 1<<20 {
				return
			}
			in[port.Name] = s.RandomTensor(port.Type, shape...)
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		out, err := stream.Run(ctx, in)
		cancel()
		if errors.Is(err, backend.ErrInternal) {
			t.Fatalf("%v\nin the model %q", err, data)
		}
		for _, port := range model.Outputs() {
			if got := out[port.Name]; err == nil && (got.Err() != nil || got.Type() != port.Type) {
				t.Fatalf("%s is %v, expected %v, in the model %q", port.Name, got, port, data)
			}
		}
	}
}
