package anylane

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/anylane/anylane/graph"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/onnx"
	"github.com/anylane/anylane/internal/tflite"
)

// nameless is what messages call a model that came from memory.
const nameless = "the model"

// Read is the first half of [Load]: it returns a model file as a graph, to [Validate], to [Compile] for several
// devices, or to make part of another with [graph.Graph.Call].
func Read(file string) (*graph.Graph, error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	return read(file, data, os.DirFS(filepath.Dir(file)))
}

// ReadFS is Read for a file system.
func ReadFS(files fs.FS, name string) (*graph.Graph, error) {
	if files == nil {
		return nil, errors.New("the file system is nil")
	}
	data, err := fs.ReadFile(files, name)
	if err != nil {
		return nil, err
	}
	folder, err := fs.Sub(files, path.Dir(name))
	if err != nil {
		return nil, err
	}
	return read(name, data, folder)
}

// ReadBytes is Read for a model in memory. The graph shares data, which must not change while the graph is in use.
func ReadBytes(data []byte) (*graph.Graph, error) { return read(nameless, data, nil) }

func read(name string, data []byte, folder fs.FS) (_ *graph.Graph, err error) {
	defer recoverInto(&err)
	var source *ir.Model
	if tflite.Recognise(data) {
		source, err = tflite.Import(data)
	} else {
		source, err = onnx.Import(data, folder)
	}
	if err != nil {
		return nil, fmt.Errorf("loading %s: %w", name, err)
	}
	return (*graph.Graph)(ir.DraftOf(source)), nil
}

// Ports describes the inputs and the outputs of a graph, in order.
func Ports(g *graph.Graph) (inputs, outputs []Port) {
	in, out := (*ir.Draft)(g).Ports()
	return ports(in), ports(out)
}
