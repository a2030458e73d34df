// Package onnx turns an ONNX file into a graph of primitives, in two stages. Package onnxfile decodes the protocol
// buffer and reads the weights, and package lowering rewrites each operator as primitives. Package forest
// reads decision trees for it.
//
// The tests here cover both stages:
//
//   - conformance_*: the answers, against ONNX's own suite and those recorded from ONNX Runtime;
//   - import, errors_* and fuzz: what particular models lower to, and how bad ones fail;
//   - classical_*: labels, and decision trees that are damaged or very large;
//   - load_*: cancellation, files that change, symbolic links and peak memory;
//   - limits* and scaling_*: models that ask for too much, and that loading is linear in the graph;
//   - harness_*: what the others share, such as an encoder of models;
//   - docs: that docs/operators.md is current.
package onnx

import (
	"fmt"
	"io/fs"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/onnx/lowering"
	"github.com/anylane/anylane/internal/onnx/onnxfile"
)

// Import reads a model. Its constants may share memory with data, which is never changed. The folder holds external
// weight files, and may be nil. If operators or types are not supported, the error is one *ir.UnsupportedError.
func Import(load ir.Load, data []byte, folder fs.FS, limits ir.Limits) (*ir.Model, error) {
	limits = limits.WithDefaults()
	file, err := onnxfile.Read(load, data, limits)
	if err != nil {
		return nil, err
	}
	if load.Choice.Signature != "" {
		return nil, fmt.Errorf("there is no signature %q, since only TFLite files have them; load the model without one",
			load.Choice.Signature)
	}
	return lowering.Lower(load, file, folder, limits)
}
