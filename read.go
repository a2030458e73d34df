package anylane

import (
	"io/fs"

	"github.com/anylane/anylane/graph"
	"github.com/anylane/anylane/internal/bridge"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/modelfile"
	"github.com/anylane/anylane/internal/plan"
)

// nameless is what messages call a model that came from memory.
const nameless = "the model"

// Read is the first half of [Load]: it returns a model file as a graph, to [Validate], to [Compile] for several
// devices, or to make part of another with [graph.Graph.Call].
// Of the options, only [Signature], [InputShape], [Limit] and [Context] matter here.
func Read(file string, options ...Option) (*graph.Graph, error) {
	return ReadFS(modelfile.Local{}, file, options...)
}

// ReadFS is Read for a file system.
func ReadFS(files fs.FS, name string, options ...Option) (*graph.Graph, error) {
	var model *ir.Model
	err := withTarget(options, func(target plan.Target) error {
		return withFile(files, name, target, func(file *fileSource) (err error) {
			model, err = file.Import(target.Load)
			return err
		})
	})
	if err != nil {
		return nil, err
	}
	return bridge.NewGraph[graph.Graph](model), nil
}

// ReadBytes is Read for a model in memory. The graph shares data, which must not change while the graph is in use.
func ReadBytes(data []byte, options ...Option) (*graph.Graph, error) {
	var model *ir.Model
	err := withTarget(options, func(target plan.Target) (err error) {
		model, err = modelfile.Import(target.Load, data, nil, target.Limits)
		return loadError(nameless, err)
	})
	if err != nil {
		return nil, err
	}
	return bridge.NewGraph[graph.Graph](model), nil
}

// Ports describes the inputs and the outputs of a graph, in order.
func Ports(g *graph.Graph) (inputs, outputs []Port) {
	in, out := bridge.BuilderOf(g).Ports()
	return ports(in), ports(out)
}
