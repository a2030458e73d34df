package pretrained

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/anylane/anylane"
)

// graphFolders are where exporters and the hub's repositories keep ONNX files.
var graphFolders = []string{"onnx", "."}

// Chosen returns the caller's choice for one of a model's graphs, or "".
func (f Folder) Chosen(index int) string {
	if index < len(f.Graphs) {
		return f.Graphs[index]
	}
	return ""
}

// FindGraph returns the path of the first of some names that the model has. With none, the error lists what it has instead.
func (f Folder) FindGraph(names ...string) (string, error) {
	name, others, err := f.search(names)
	if name == "" && err == nil {
		err = f.noGraph(names[0], others)
	}
	return name, err
}

// FindOnlyGraph is FindGraph for a model of one graph. The caller's choice comes first, and a lone ONNX file may have any name.
func (f Folder) FindOnlyGraph(names ...string) (string, error) {
	if chosen := f.Chosen(0); chosen != "" {
		return chosen, nil
	}
	name, others, err := f.search(names)
	switch {
	case name != "" || err != nil:
		return name, err
	case len(others) == 1:
		return others[0], nil
	}
	return "", f.noGraph(names[0], others)
}

// search returns the first of some names that exists, or else all the ONNX files.
func (f Folder) search(names []string) (found string, others []string, err error) {
	var failure error // as for a file that an offline cache knows nothing of
	for _, name := range names {
		for _, folder := range graphFolders {
			_, err := fs.Stat(f.FS, path.Join(folder, name))
			if err == nil {
				return path.Join(folder, name), nil, nil
			}
			if !errors.Is(err, fs.ErrNotExist) {
				failure = cmp.Or(failure, err)
			}
		}
		if failure != nil {
			return "", nil, failure
		}
	}

	others, err = f.graphsIn(".")
	return "", others, err
}

// graphsIn lists the ONNX files in a folder, and for the top one those of the folders in it.
func (f Folder) graphsIn(folder string) (graphs []string, err error) {
	entries, err := fs.ReadDir(f.FS, folder)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		name := path.Join(folder, entry.Name())
		switch {
		case strings.HasPrefix(entry.Name(), "."): // such as the "._" files that macOS leaves beside others
		case entry.IsDir() && folder == ".":
			inside, err := f.graphsIn(name)
			if err != nil {
				return nil, err
			}
			graphs = append(graphs, inside...)
		case path.Ext(name) == ".onnx":
			graphs = append(graphs, name)
		}
	}
	return graphs, nil
}

func (f Folder) noGraph(expected string, others []string) error {
	if len(others) == 0 {
		return fmt.Errorf("the model has no ONNX file; %s", f.exportRemedy())
	}
	return &ChoiceError{fmt.Sprintf("the model has no %s, but has %s", expected, strings.Join(others, ", "))}
}

func (f Folder) exportRemedy() string {
	model := "MODEL"
	if named, ok := f.FS.(fmt.Stringer); ok {
		model = named.String()
	}
	return fmt.Sprintf(`export it with "pip install optimum-onnx" and "optimum-cli export onnx --model %s FOLDER", and use that folder`,
		model)
}

// A ChoiceError says that the caller must choose among a model's ONNX files.
type ChoiceError struct{ Reason string }

func (e *ChoiceError) Error() string { return e.Reason + "; choose a file with Using" }

// Load loads a graph, and names its file in an error.
func (f Folder) Load(name string, options ...anylane.Option) (*anylane.Model, error) {
	if !fs.ValidPath(name) {
		return nil, fmt.Errorf("%s is no path within the model's folder, such as onnx/model.onnx", name)
	}
	model, err := anylane.LoadFS(f.FS, name, options...)
	if err != nil && !strings.Contains(err.Error(), name) {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return model, err
}
