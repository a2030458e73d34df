package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/pretrained"
	"github.com/anylane/anylane/text"
)

const folderHelp = `MODEL is a folder or hf:OWNER/REPO[@REVISION][/FOLDER], with tokenizer.json and the model as ONNX.`

// A localFolder names itself, as a repository does, for the command that would export its model.
type localFolder struct {
	fs.FS
	path string
}

func (f localFolder) String() string { return f.path }

// findFolder returns the files of a MODEL that is a whole folder or repository.
func findFolder(cmd *cobra.Command, arg string) (fs.FS, error) {
	if extension(arg) == ".onnx" && !isFolder(arg) {
		return nil, usageErrorf("%s is one file, expected the folder or repository that also has tokenizer.json", arg)
	}
	if strings.HasPrefix(arg, hubPrefix) {
		repository, folder, err := openReference(cmd, strings.TrimSuffix(arg, "/"))
		if err != nil || folder == "" {
			return repository, err
		}
		return fs.Sub(repository, folder)
	}
	if !isFolder(arg) {
		return nil, fmt.Errorf("%s is not a folder; for a repository of the Hugging Face hub, write hf:OWNER/REPO", arg)
	}
	return localFolder{os.DirFS(arg), arg}, nil
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

const aModelFolder = "a model: a folder, or hf:OWNER/REPO"

// A task is an embedder, a reranker, a generator or a transcriber.
type task interface {
	Model() *anylane.Model
	Close() error
}

// withTask loads a task onto the target's device for as long as use takes. The flags are those that choose its graphs.
func withTask[T task](
	cmd *cobra.Command, t *target, flags string, load func(...anylane.Option) (T, error), use func(T) error,
) (err error) {
	device, err := t.device.open()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, device.Close()) }()

	loaded, err := load(t.options(cmd, device)...)
	if choice, ok := errors.AsType[*pretrained.ChoiceError](err); ok {
		return fmt.Errorf("%s; choose with %s", choice.Reason, flags)
	}
	if err != nil {
		return err
	}
	model := &loadedModel{Model: loaded.Model(), cmd: cmd}
	model.noteMove()
	err = use(loaded)
	model.noteMove()
	return errors.Join(err, loaded.Close())
}

// textFlags are those of every command that runs a model of text.
type textFlags struct {
	target   target
	graph    string
	truncate bool
	json     bool
}

func (f *textFlags) addFlags(cmd *cobra.Command) {
	f.target.addFlags(cmd, "cpu")
	cmd.Flags().StringVar(&f.graph, "file", "", "the ONNX file at `PATH` in MODEL (default onnx/model.onnx, model.onnx or the only one)")
	cmd.Flags().BoolVar(&f.json, "json", false, "print JSON")
}

func (f *textFlags) addTruncateFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.truncate, "truncate", false, "cut a text that is too long for the model, rather than fail")
}

func (f *textFlags) options() []text.Option {
	if f.truncate {
		return []text.Option{text.Truncate()}
	}
	return nil
}

func withTextTask[T task](
	cmd *cobra.Command, f *textFlags, arg string, open func(fs.FS, ...anylane.Option) (T, error), use func(T) error,
) error {
	files, err := findFolder(cmd, arg)
	if err != nil {
		return err
	}
	if f.graph != "" {
		files = text.Using(files, pathInModel(f.graph))
	}
	load := func(options ...anylane.Option) (T, error) { return open(files, options...) }
	err = withTask(cmd, &f.target, "--file", load, use)
	if errors.Is(err, text.ErrTooLong) && cmd.Flags().Lookup("truncate") != nil {
		err = fmt.Errorf("%w with --truncate", err)
	}
	return err
}

// pathInModel takes a path as a shell completes it.
func pathInModel(path string) string {
	if path == "" {
		return ""
	}
	return filepath.ToSlash(filepath.Clean(path))
}

// checkOutput finds what would keep a result from being saved, before the work for it is done.
func checkOutput(file string, extensions ...string) error {
	switch {
	case file == "":
		return nil
	case !slices.Contains(extensions, extension(file)):
		return usageErrorf("the output is %q, expected a file that ends in %s", file, strings.Join(extensions, " or "))
	case isFolder(file):
		return fmt.Errorf("cannot write %s, which is a folder", file)
	case !isFolder(filepath.Dir(file)):
		return fmt.Errorf("cannot write %s: there is no folder %s", file, filepath.Dir(file))
	}
	return nil
}
