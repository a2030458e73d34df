package anylane

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"

	"github.com/anylane/anylane/graph"
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/pages"
	"github.com/anylane/anylane/internal/passes"
	"github.com/anylane/anylane/internal/plan"
)

// Load reads a model file and prepares it to run. It tells ONNX from TFLite by the contents. Weights that are kept in
// other files must be in the model's folder.
func Load(file string, options ...Option) (_ *Model, err error) {
	contents := pages.Map(file)
	if contents.Data == nil {
		g, err := Read(file, options...)
		if err != nil {
			return nil, err
		}
		return load(file, g, options)
	}
	defer contents.Close()
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if err != nil && contents.IsCutShort() {
			err = fmt.Errorf("loading %s: the file was cut short meanwhile", file)
		}
	}()
	g, err := read(file, contents.Data, os.DirFS(filepath.Dir(file)), options)
	if err != nil {
		return nil, err
	}
	contents.Shed()
	(*ir.Draft)(g).ShedWith(contents.Shed)
	return load(file, g, options)
}

// LoadFS is Load for a file system, such as an embed.FS.
func LoadFS(files fs.FS, name string, options ...Option) (*Model, error) {
	g, err := ReadFS(files, name, options...)
	if err != nil {
		return nil, err
	}
	return load(name, g, options)
}

// LoadBytes is Load for a model in memory. The model keeps no reference to data.
func LoadBytes(data []byte, options ...Option) (*Model, error) {
	g, err := ReadBytes(data, options...)
	if err != nil {
		return nil, err
	}
	return load(nameless, g, options)
}

func load(name string, g *graph.Graph, options []Option) (*Model, error) {
	model, err := Compile(g, options...)
	if err != nil {
		return nil, fmt.Errorf("loading %s: %w", name, err)
	}
	return model, nil
}

// Compile prepares a graph to run. The model keeps no reference to the graph or its constants.
func Compile(g *graph.Graph, options ...Option) (_ *Model, err error) {
	defer recoverInto(&err)
	source, err := (*ir.Draft)(g).Model()
	if err != nil {
		return nil, err
	}
	return compile(source, options)
}

// Validate returns the error that Compile would for a mistake in g, or for anything that the device and the options
// rule out. It allocates no memory for values, packs no weights, and builds nothing on the device; only constants that
// fold together, such as a batch norm into weights, are computed.
func Validate(g *graph.Graph, options ...Option) (err error) {
	defer recoverInto(&err)
	source, err := (*ir.Draft)(g).Model()
	if err != nil {
		return err
	}
	target, err := optimise(source, options)
	if err == nil {
		_, err = plan.Fallbacks(source.Graph, target)
	}
	return err
}

func compile(source *ir.Model, options []Option) (*Model, error) {
	target, err := optimise(source, options)
	if err != nil {
		return nil, err
	}
	planned, err := plan.Compile(source, target)
	if err != nil {
		return nil, err
	}
	return newModel(planned, target.Device.Name()), nil
}

// optimise replaces the graph of a model by the best one for the target that the options describe.
func optimise(source *ir.Model, options []Option) (target plan.Target, err error) {
	if target, err = targetOf(options); err != nil {
		return target, err
	}
	if err = target.Limits.Admits(source.Graph); err != nil {
		return target, err
	}
	if source.Graph, err = passes.Optimise(source.Graph); err != nil {
		return target, err
	}
	source.Graph, err = passes.Fuse(source.Graph, func(n *ir.Node) bool {
		return target.Device.Supports(n, target.Settings) == nil
	})
	return target, err
}

func recoverInto(err *error) {
	if fault := recover(); fault != nil {
		*err = backend.Fault(fault)
	}
}
