// Package modelfile reads a model's files within limits, and hands them to the importer for their format. It keeps
// symbolic links from leading out of the model's folder, and notices files that change while they are read.
//
//	modelfile.go  the choice of importer, and the limit on a file's size
//	source.go     an open model file
//	section.go    a model that is a part of a larger file
//	keep.go       reading a model again after its load
//	folder.go     the files of external weights beside it
//	links.go      confining symbolic links to the model's folder
//	version.go    noticing that a file has changed
//	system_*.go   timestamps, leases and named pipes
package modelfile

import (
	"errors"
	"io/fs"
	"math"

	"github.com/anylane/anylane/internal/filetype"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/onnx"
	"github.com/anylane/anylane/internal/onnx/onnxfile"
	"github.com/anylane/anylane/internal/tflite"
)

func mostBytes(limits ir.Limits) int64 { return min(limits.WithDefaults().FileBytes, math.MaxInt/2) }

func checkSize(size int64, limits ir.Limits) error {
	if most := mostBytes(limits); size > most {
		return ir.LimitError("FileBytes", most, "the file has %d or more bytes", size)
	}
	return nil
}

// Import reads a model, whose constants may share memory with data. The folder holds external weights, and may be nil.
func Import(load ir.Load, data []byte, folder fs.FS, limits ir.Limits) (model *ir.Model, err error) {
	if err := checkSize(int64(len(data)), limits); err != nil {
		return nil, err
	}
	if tflite.Recognise(data) {
		model, err = tflite.Import(load, data, limits)
	} else {
		model, err = onnx.Import(load, data, folder, limits)
	}
	if err != nil && load.Err() == nil && !errors.Is(err, errors.ErrUnsupported) && !errors.Is(err, ir.ErrLimit) {
		err = filetype.ExplainModelError(data, err)
	}
	return model, err
}

// Describe summarises a model without decoding its weights.
func Describe(data []byte, limits ir.Limits) (ir.Summary, error) {
	if tflite.Recognise(data) {
		return tflite.Describe(data, limits)
	}
	return onnxfile.Describe(data, limits)
}
