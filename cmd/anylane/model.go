package main

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/gpu"
	"github.com/anylane/anylane/graph"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/modelfile"
	"github.com/spf13/cobra"
)

// A modelFile is the MODEL of a command line.
type modelFile struct {
	name       string
	repository fs.FS         // nil for a local file
	fetching   time.Duration // spent opening the repository's files, which is nearly all downloading
}

func findModel(cmd *cobra.Command, arg string) (*modelFile, error) {
	if !strings.HasPrefix(arg, hubPrefix) {
		return &modelFile{name: arg}, nil
	}
	repository, name, err := openReference(cmd, arg)
	if err == nil && name == "" {
		err = usageErrorf("%q names no file; expected hf:OWNER/REPO/PATH or hf:OWNER/REPO@REVISION/PATH", arg)
	}
	return &modelFile{name: name, repository: repository}, err
}

// Open implements fs.FS, so that weights in other files are downloaded as the model asks for them.
func (f *modelFile) Open(name string) (fs.File, error) {
	start := time.Now()
	file, err := f.repository.Open(name)
	f.fetching += time.Since(start)
	return file, err
}

func (f *modelFile) read(limits anylane.Limits) ([]byte, error) {
	if f.repository == nil {
		return modelfile.Read(modelfile.Local{}, f.name, ir.Limits(limits))
	}
	return modelfile.Read(f, f.name, ir.Limits(limits))
}

// describe returns nothing for a file that cannot be read twice, such as a pipe, or at all. Its load then says why.
func (f *modelFile) describe(limits anylane.Limits) ir.Summary {
	if info, err := os.Stat(f.name); f.repository == nil && (err != nil || !info.Mode().IsRegular()) {
		return ir.Summary{}
	}
	data, _ := f.read(limits)
	summary, _ := modelfile.Describe(data, ir.Limits(limits))
	return summary
}

func (f *modelFile) readGraph(options []anylane.Option) (*graph.Graph, error) {
	if f.repository == nil {
		return anylane.Read(f.name, options...)
	}
	return anylane.ReadFS(f, f.name, options...)
}

func (f *modelFile) load(options []anylane.Option) (*anylane.Model, error) {
	if f.repository == nil {
		return anylane.Load(f.name, options...)
	}
	return anylane.LoadFS(f, f.name, options...)
}

// A loadedModel is a model together with the device that was opened for it.
type loadedModel struct {
	*anylane.Model
	cmd    *cobra.Command
	device *gpu.Device   // nil for cpu
	took   time.Duration // to load, without downloads
	noted  string        // the reason for taking the CPU that has been printed
}

func (t *target) load(cmd *cobra.Command, arg string, shapes shapeFlag) (*loadedModel, error) {
	file, err := findModel(cmd, arg)
	if err != nil {
		return nil, err
	}
	device, err := t.device.open()
	if err != nil {
		return nil, err
	}

	var summary ir.Summary
	if len(shapes) > 0 {
		summary = file.describe(t.limits)
	}
	options := slices.Concat(t.options(cmd, device), t.readingOptions(cmd, summary, shapes))
	start, fetched := time.Now(), file.fetching
	model, err := file.load(options)
	if err != nil {
		return nil, errors.Join(err, device.Close())
	}

	loaded := &loadedModel{Model: model, cmd: cmd, device: device, took: time.Since(start) - (file.fetching - fetched)}
	loaded.noteMove()
	if n := len(loaded.Fallbacks()); n > 0 {
		note(cmd, `the CPU runs %d of the nodes; "anylane inspect" says which and why`, n)
	}
	return loaded, nil
}

// noteMove says once why the model is on the CPU. It may move there as it loads, or in a run.
func (m *loadedModel) noteMove() {
	if m.noted == "" {
		m.noted = m.Reason()
		noteReason(m.cmd, m.noted)
	}
}

func (m *loadedModel) isOnCPU() bool { return m.device == nil || m.Reason() != "" }

func (m *loadedModel) Close() error {
	m.noteMove()
	return errors.Join(m.Model.Close(), m.device.Close())
}
