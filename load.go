package anylane

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"runtime/debug"

	"github.com/anylane/anylane/graph"
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/bridge"
	"github.com/anylane/anylane/internal/modelfile"
	"github.com/anylane/anylane/internal/pages"
	"github.com/anylane/anylane/internal/passes"
	"github.com/anylane/anylane/internal/plan"
)

// Load reads a model file and prepares it to run. It tells ONNX from TFLite by the contents. Weights that are kept in
// other files must be in the model's folder; a symbolic link may also lead to the folder where the model file really
// lies. Load fails if a file changes meanwhile.
func Load(file string, options ...Option) (*Model, error) {
	return LoadFS(modelfile.Local{}, file, options...)
}

// LoadFS is Load for a file system, such as an embed.FS.
func LoadFS(files fs.FS, name string, options ...Option) (*Model, error) {
	var model *Model
	err := withScratch(options, func(target plan.Target) error {
		return withFile(files, name, target, func(file *fileSource) (err error) {
			if target.Supervisor != nil {
				file.Keep()
				file.users++
			}
			model, err = compile(file, target)
			return err
		})
	})
	if err != nil && model != nil {
		return nil, errors.Join(err, model.Close())
	}
	return model, err
}

// LoadBytes is Load for a model in memory. The model keeps no reference to data.
func LoadBytes(data []byte, options ...Option) (model *Model, err error) {
	err = withScratch(options, func(target plan.Target) (err error) {
		model, err = compile(newBytesSource(data, target), target)
		return loadError(nameless, err)
	})
	return model, err
}

// Compile prepares a graph to run. The model keeps no reference to the graph or its constants.
func Compile(g *graph.Graph, options ...Option) (model *Model, err error) {
	err = withScratch(options, func(target plan.Target) error {
		source, err := newGraphSource(bridge.BuilderOf(g), target)
		if err == nil {
			model, err = compile(source, target)
		}
		return err
	})
	return model, err
}

// Validate returns the error that Compile would for a mistake in g, or for anything that the device and the options
// rule out. It allocates no memory for values, packs no weights, and builds nothing on the device; only constants that
// fold together, such as a batch norm into weights, are computed.
func Validate(g *graph.Graph, options ...Option) error {
	return withScratch(options, func(target plan.Target) error {
		source, err := graphModel(bridge.BuilderOf(g), target)
		if err != nil {
			return err
		}
		source, err = passes.ChooseOutputs(source, target.Outputs)
		if err != nil {
			return err
		}
		source, err = passes.ForDevice(target.Load, source, target.Limits, target.Device, target.Settings)
		if err != nil {
			return err
		}
		_, err = plan.Fallbacks(source.Graph, target)
		return err
	})
}

// withTarget runs a load for the target that the options describe, and turns a panic into an error.
func withTarget(options []Option, load func(plan.Target) error) (err error) {
	defer recoverInto(&err)
	target, err := targetOf(options)
	if err != nil {
		return err
	}
	if err := target.Load.Err(); err != nil {
		return err
	}

	err = load(target)
	if err == nil {
		return nil
	}
	if cancelled := target.Load.Err(); cancelled != nil && !errors.Is(err, cancelled) {
		return cancelled // which a stage may have reported as a fault of its own
	}
	return publicError(err)
}

// withScratch is withTarget for a load that keeps no constant, so that they can be in mapped files and scratch memory.
func withScratch(options []Option, load func(plan.Target) error) error {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	var scratch pages.Scratch
	defer scratch.Close()
	return withTarget(options, func(target plan.Target) error {
		target.Load.Scratch = &scratch
		return load(target)
	})
}

// withFile opens a model file and uses it. If a file has changed by then, that is the error, whatever else went
// wrong.
func withFile(files fs.FS, name string, target plan.Target, use func(*fileSource) error) (err error) {
	if files == nil {
		return errors.New("the file system is nil")
	}
	opened, err := modelfile.Open(target.Load, files, name, target.Limits)
	if err != nil {
		return err
	}
	file := &fileSource{opened, 1}
	defer file.Close()
	defer func() { err = loadError(name, cmp.Or(file.Verify(), err)) }()
	defer recoverInto(&err)
	return use(file)
}

func loadError(name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("loading %s: %w", name, publicError(err))
}

// compile loads a source, which a supervised model goes on to use and closes.
func compile(source plan.Source, target plan.Target) (*Model, error) {
	source = chosenSource{source, target.Load.Choice, target.Outputs}
	if target.Supervisor != nil {
		supervised, err := target.Supervisor.Load(source, target)
		if err != nil {
			return nil, err
		}
		return newModel(supervised, target.Supervisor), nil
	}

	model, err := source.Import(target.Load)
	if err != nil {
		return nil, err
	}
	model, err = passes.ForDevice(target.Load, model, target.Limits, target.Device, target.Settings)
	if err != nil {
		return nil, err
	}
	planned, err := plan.Compile(model, target)
	if err != nil {
		return nil, err
	}
	return newModel(planned, target.Device), nil
}

func recoverInto(err *error) {
	if fault := recover(); fault != nil {
		*err = backend.PanicError(fault)
	}
}
