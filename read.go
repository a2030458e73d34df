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
	"github.com/anylane/anylane/internal/modelfile"
)

// nameless is what messages call a model that came from memory.
const nameless = "the model"

// Read is the first half of [Load]: it returns a model file as a graph, to [Validate], to [Compile] for several
// devices, or to make part of another with [graph.Graph.Call].
// Of the options, only [Limit] matters here.
func Read(file string, options ...Option) (*graph.Graph, error) {
	return readFrom(modelfile.Local{}, file, os.DirFS(filepath.Dir(file)), options)
}

// ReadFS is Read for a file system.
func ReadFS(files fs.FS, name string, options ...Option) (*graph.Graph, error) {
	if files == nil {
		return nil, errors.New("the file system is nil")
	}
	folder, err := fs.Sub(files, path.Dir(name))
	if err != nil {
		return nil, err
	}
	return readFrom(files, name, folder, options)
}

// ReadBytes is Read for a model in memory. The graph shares data, which must not change while the graph is in use.
func ReadBytes(data []byte, options ...Option) (*graph.Graph, error) {
	return read(nameless, data, nil, options)
}

func readFrom(files fs.FS, name string, folder fs.FS, options []Option) (_ *graph.Graph, err error) {
	defer recoverInto(&err)
	target, err := targetOf(options)
	if err != nil {
		return nil, err
	}
	data, err := modelfile.Read(files, name, target.Limits)
	if err != nil {
		return nil, err
	}
	return read(name, data, folder, options)
}

func read(name string, data []byte, folder fs.FS, options []Option) (_ *graph.Graph, err error) {
	defer recoverInto(&err)
	target, err := targetOf(options)
	if err != nil {
		return nil, err
	}
	source, err := modelfile.Import(data, folder, target.Limits)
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
