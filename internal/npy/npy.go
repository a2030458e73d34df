// Package npy reads tensors from NumPy's .npy and .npz files.
package npy

import (
	"archive/zip"
	"fmt"
	"io"
	"strings"

	"codeberg.org/sbinet/npyio/npy"
	"github.com/anylane/anylane/tensor"
)

var types = map[string]tensor.Type{
	"<f2": tensor.Float16, "<f4": tensor.Float32, "<f8": tensor.Float64, "|b1": tensor.Bool,
	"|i1": tensor.Int8, "<i2": tensor.Int16, "<i4": tensor.Int32, "<i8": tensor.Int64,
	"|u1": tensor.Uint8, "<u2": tensor.Uint16, "<u4": tensor.Uint32, "<u8": tensor.Uint64,
}

// Read reads one array.
func Read(r io.Reader) (*tensor.Tensor, error) {
	file, err := npy.NewReader(r)
	if err != nil {
		return nil, err
	}
	header := file.Header.Descr
	typ, ok := types[strings.Trim(header.Type, "'")]
	if !ok || header.Fortran {
		return nil, fmt.Errorf("cannot read an array of %+v", header)
	}
	data, err := io.ReadAll(r)
	if err != nil {
		return nil, err
	}
	t := tensor.OfBytes(typ, data, header.Shape...)
	return t, t.Err()
}

// ReadArchive reads the arrays of an .npz file, by name.
func ReadArchive(path string) (map[string]*tensor.Tensor, error) {
	archive, err := zip.OpenReader(path)
	if err != nil {
		return nil, err
	}
	defer archive.Close()
	tensors := map[string]*tensor.Tensor{}
	for _, member := range archive.File {
		r, err := member.Open()
		if err == nil {
			tensors[strings.TrimSuffix(member.Name, ".npy")], err = Read(r)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %q: %w", path, member.Name, err)
		}
	}
	return tensors, nil
}
