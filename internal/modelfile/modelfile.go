// Package modelfile reads a model's file within limits, and hands it to the importer for its format.
package modelfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"

	"github.com/anylane/anylane/internal/impostor"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/onnx"
	"github.com/anylane/anylane/internal/pages"
	"github.com/anylane/anylane/internal/tflite"
)

// Local is the file system in which a name is any path.
type Local struct{}

// Open implements fs.FS.
func (Local) Open(name string) (fs.File, error) { return os.Open(name) }

func admit(size int64, limits ir.Limits) error {
	if most := min(limits.Filled().FileBytes, math.MaxInt/2); size > most {
		return ir.Past("FileBytes", most, "the file has %d or more bytes", size)
	}
	return nil
}

// Read returns the contents of a file. Only a pipe, whose size is not known, is read before it is refused.
func Read(files fs.FS, name string, limits ir.Limits) ([]byte, error) {
	file, err := files.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if info.Mode()&fs.ModeDevice != 0 {
		return nil, fmt.Errorf("%s is a device, not a file", name)
	}
	if err := admit(info.Size(), limits); err != nil {
		return nil, fmt.Errorf("loading %s: %w", name, err)
	}
	pages.Require(max(info.Size(), 0))
	contents := bytes.NewBuffer(make([]byte, 0, max(info.Size(), 0)+bytes.MinRead))
	_, err = contents.ReadFrom(io.LimitReader(file, min(limits.Filled().FileBytes, math.MaxInt/2)+1))
	return contents.Bytes(), err
}

// Import reads a model, whose constants may share memory with data. The folder holds external weights, and may be nil.
func Import(data []byte, folder fs.FS, limits ir.Limits) (model *ir.Model, err error) {
	if err := admit(int64(len(data)), limits); err != nil {
		return nil, err
	}
	if tflite.Recognise(data) {
		model, err = tflite.Import(data, limits)
	} else {
		model, err = onnx.Import(data, folder, limits)
	}
	if err != nil && !errors.Is(err, errors.ErrUnsupported) && !errors.Is(err, ir.ErrLimit) {
		err = impostor.OfModel(data, err)
	}
	return model, err
}

// Describe summarises a model without decoding its weights.
func Describe(data []byte, limits ir.Limits) (ir.Summary, error) {
	if tflite.Recognise(data) {
		return tflite.Describe(data, limits)
	}
	return onnx.Describe(data, limits)
}
