package onnx_test

import (
	"context"
	"fmt"
	"io/fs"
	"math"
	"slices"
	"testing/fstest"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/onnx"
	"github.com/anylane/anylane/internal/ref"
	"github.com/anylane/anylane/tensor"
)

// An engine runs a model on inputs in the file's order. What passes in one and fails in another is not the importer's
// fault.
type engine func(ctx context.Context, data []byte, folder fs.FS, in []*tensor.Tensor) ([]*tensor.Tensor, error)

var engines = map[string]engine{"interpreted": interpreted, "compiled": compiled}

// overlayFS is a folder whose model.onnx has been replaced.
type overlayFS struct {
	folder fs.FS
	model  []byte
}

func (b overlayFS) Open(name string) (fs.File, error) {
	if name == "model.onnx" || b.folder == nil {
		return fstest.MapFS{"model.onnx": {Data: b.model}}.Open(name)
	}
	return b.folder.Open(name)
}

// compiled goes through the public API, and so through the passes, the planner and the CPU's kernels. It keeps the
// second run, which finds its plans made and its memory used.
func compiled(ctx context.Context, data []byte, folder fs.FS, in []*tensor.Tensor) ([]*tensor.Tensor, error) {
	model, err := anylane.LoadFS(overlayFS{folder, data}, "model.onnx")
	if err != nil {
		return nil, err
	}
	defer model.Close()
	inputs, outputs := anylane.Tensors{}, anylane.Tensors{}
	for i, port := range model.Inputs() {
		inputs[port.Name] = in[i]
	}
	for range 2 {
		if err := model.RunInto(ctx, inputs, outputs); err != nil {
			return nil, err
		}
	}
	var out []*tensor.Tensor
	for _, port := range model.Outputs() {
		out = append(out, outputs[port.Name])
	}
	return out, nil
}

func interpreted(ctx context.Context, data []byte, folder fs.FS, in []*tensor.Tensor) ([]*tensor.Tensor, error) {
	model, err := onnx.Import(ir.Load{}, data, folder, ir.Limits{})
	if err != nil {
		return nil, err
	}
	if len(in) != len(model.Inputs) {
		return nil, fmt.Errorf("got %d inputs for %d", len(in), len(model.Inputs))
	}
	out, err := ref.Run(ctx, model.Graph, in...)
	for i, got := range out {
		if port := model.Outputs[i]; !fits(got, ir.Info{Type: port.Type, Shape: port.Shape, Unranked: port.Unranked}) {
			return nil, fmt.Errorf("output %d is %v, but was described as %+v", i, got, port)
		}
	}
	return out, err
}

func fits(got *tensor.Tensor, inferred ir.Info) bool {
	same := func(want, d int) bool { return want == ir.Unknown || want == d }
	return got.Type() == inferred.Type && (inferred.Unranked || slices.EqualFunc(inferred.Shape, got.Shape(), same))
}

var shapesOnly = tolerance{absolute: math.Inf(1)}

// A tolerance is NumPy's: an element may be off by absolute + relative·|want|. Below 1, integers must be equal.
type tolerance struct{ relative, absolute float64 }

func (tol tolerance) compare(got, want []*tensor.Tensor) error {
	if len(got) != len(want) {
		return fmt.Errorf("got %d outputs, want %d", len(got), len(want))
	}
	for i, w := range want {
		if got[i].String() != w.String() {
			return fmt.Errorf("output %d is %v, want %v", i, got[i], w)
		}
		if !ir.IsFloat(w.Type()) && !slices.Equal(got[i].Bytes(), w.Bytes()) && tol.absolute < 1 {
			return fmt.Errorf("output %d is %.200s, want %.200s",
				i, fmt.Sprint(ir.ToInt64(got[i])), fmt.Sprint(ir.ToInt64(w)))
		}
		if tol == shapesOnly {
			continue
		}
		have := ir.ToFloat64(got[i])
		for j, v := range ir.ToFloat64(w) {
			near := math.Abs(have[j]-v) <= tol.absolute+tol.relative*math.Abs(v) && !math.IsInf(v, 0)
			if !near && have[j] != v && !(math.IsNaN(v) && math.IsNaN(have[j])) {
				return fmt.Errorf("element %d of output %d is %v, want %v", j, i, have[j], v)
			}
		}
	}
	return nil
}
