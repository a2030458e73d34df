package tflite

import (
	"archive/zip"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/labels"
)

// A file has a list of named buffers. One of them may be a FlatBuffer in TFLite's metadata schema, whose field numbers
// are used here. The files that it names are in a ZIP archive that is appended to the model. None of this changes what
// the model computes, so a fault in it is reported in the metadata, and the model still loads.

const (
	metadataBuffer = "TFLITE_METADATA"
	// maxLabelBytes bounds a model's label files, unpacked and counted for each output. ImageNet-21k's takes under 1 MiB.
	maxLabelBytes = 4 << 20

	normalisationOptions = 1 // in the union of process units
	axisLabels           = 2 // the types of associated files
	valueLabels          = 3
)

// A namedBuffer is an entry of the file's list of metadata.
type namedBuffer struct {
	name string
	data []byte
}

func readNamedBuffer(t table, buffers [][]byte) namedBuffer {
	entry := namedBuffer{name: t.text(0)}
	if index := t.integer(1, 0); index >= 0 && index < len(buffers) {
		entry.data = buffers[index]
	}
	return entry
}

// portMetadata is what the metadata says of an input or an output.
type portMetadata struct {
	mean, std []float32
	labelFile string
}

// graphMetadata lists a graph's ports in the graph's order.
type graphMetadata struct{ inputs, outputs []portMetadata }

// metadata returns the file's own description, and adds the normalisation and the labels to an entry point's ports.
func (f *file) metadata(entry entryPoint) map[string]string {
	found := map[string]string{}
	var described []byte
	for _, buffer := range f.namedBuffers {
		if buffer.name == metadataBuffer {
			described = buffer.data
		} else if text, isText := f.plainText(buffer.data); isText {
			found[buffer.name] = text
		}
	}
	if described == nil {
		return found
	}

	r := newReader(described)
	r.load, r.maxNodes = f.load, f.maxNodes
	r.location = location{"its metadata", -1}
	root := r.tableAt(r.follow(0))
	for field, key := range map[int]string{0: "name", 1: "description", 2: "version", 4: "author", 5: "license"} {
		if text := root.text(field); text != "" {
			found[key] = text
		}
	}
	graphs := tables(root, 3, "description of graph", readGraphMetadata)

	err := r.err
	if err == nil && entry.graph < len(graphs) {
		err = f.annotate(entry, graphs[entry.graph])
	}
	if err != nil {
		found[ir.MetadataFault] = err.Error()
	}
	return found
}

// plainText returns a buffer that is text, such as the least version of the runtime. Converters pad that with zeros.
func (f *file) plainText(data []byte) (text string, isText bool) {
	const maxBytes = 4 << 10 // keeps the work linear, however many entries share a buffer
	if len(data) > maxBytes {
		return "", false
	}
	data = bytes.TrimRight(data, "\x00")
	isBinary := func(r rune) bool { return unicode.IsControl(r) && !unicode.IsSpace(r) }
	f.constantBudget -= int64(len(data))
	return string(data), len(data) > 0 && f.constantBudget >= 0 && utf8.Valid(data) && !bytes.ContainsFunc(data, isBinary)
}

func readGraphMetadata(t table) graphMetadata {
	return graphMetadata{
		inputs:  tables(t, 2, "description of input", readPortMetadata),
		outputs: tables(t, 3, "description of output", readPortMetadata),
	}
}

func readPortMetadata(t table) (p portMetadata) {
	for _, unit := range tables(t, 4, "process unit", func(t table) table { return t }) {
		if unit.enum(0) == normalisationOptions {
			options := unit.table(1)
			p.mean, p.std = options.floats(0), options.floats(1)
		}
	}

	// Of several files, the first is in the default language.
	for _, file := range tables(t, 6, "associated file", func(t table) table { return t }) {
		if kind := file.enum(2); kind == axisLabels || kind == valueLabels {
			p.labelFile = cmp.Or(p.labelFile, file.text(0))
		}
	}
	return p
}

// annotate does all that it can, and returns the first fault.
func (f *file) annotate(entry entryPoint, described graphMetadata) (first error) {
	g := f.graphs[entry.graph]
	inputs, outputs := byTensor(g.inputs, described.inputs), byTensor(g.outputs, described.outputs)

	for i, index := range entry.inputs {
		port, p := &entry.inputPorts[i], inputs[index]
		if err := p.checkNormalisation(); err != nil {
			first = cmp.Or(first, fmt.Errorf("input %q: %w", port.Name, err))
			continue
		}
		port.Mean, port.Std = p.mean, p.std
	}

	archive := labelArchive{data: f.data, bytesLeft: maxLabelBytes}
	for i, index := range entry.outputs {
		name := outputs[index].labelFile
		if name == "" {
			continue
		}
		list, err := archive.labels(name)
		if err != nil {
			return cmp.Or(first, fmt.Errorf("the labels %q: %w", name, err))
		}
		entry.outputPorts[i].Labels = list
	}
	return first
}

func byTensor(indices []int, ports []portMetadata) map[int]portMetadata {
	found := map[int]portMetadata{}
	for i, p := range ports[:min(len(ports), len(indices))] {
		found[indices[i]] = p
	}
	return found
}

func (p portMetadata) checkNormalisation() error {
	isNotFinite := func(x float32) bool { return !(math.Abs(float64(x)) <= math.MaxFloat32) }
	switch {
	case (len(p.mean) == 0) != (len(p.std) == 0):
		return fmt.Errorf("it has %d means but %d deviations", len(p.mean), len(p.std))
	case slices.Contains(p.std, 0) || slices.ContainsFunc(slices.Concat(p.mean, p.std), isNotFinite):
		return errors.New("a mean or a deviation is not finite, or a deviation is 0")
	}
	return nil
}

// A labelArchive reads lists of labels from the end of a model's file.
type labelArchive struct {
	data      []byte
	files     map[string]*zip.File // made on first need
	bytesLeft int64
}

func (a *labelArchive) labels(name string) ([]string, error) {
	data, err := a.unpack(name)
	if err != nil {
		return nil, err
	}
	return labels.Parse(data)
}

func (a *labelArchive) unpack(name string) ([]byte, error) {
	if a.files == nil {
		archive, err := zip.NewReader(bytes.NewReader(a.data), int64(len(a.data)))
		if err != nil {
			return nil, fmt.Errorf("the archive after the model is missing or damaged: %w", err)
		}
		a.files = map[string]*zip.File{}
		for _, file := range archive.File {
			a.files[file.Name] = file
		}
	}

	// The metadata may have the path from which the file was packed.
	file := cmp.Or(a.files[name], a.files[name[strings.LastIndexAny(name, `/\`)+1:]])
	switch {
	case file == nil:
		return nil, errors.New("the archive after the model has no such file")
	case file.UncompressedSize64 > uint64(a.bytesLeft):
		return nil, fmt.Errorf("they come to over %d bytes", maxLabelBytes)
	}
	a.bytesLeft -= int64(file.UncompressedSize64)

	contents, err := file.Open() // which gives no more bytes than the file declares
	if err != nil {
		return nil, err
	}
	defer contents.Close()
	return io.ReadAll(contents)
}
