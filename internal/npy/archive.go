package npy

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/anylane/anylane/tensor"
)

// ArchiveMagic starts every .npz file, as it does any zip archive.
const ArchiveMagic = "PK"

// ReadArchive reads the arrays of an .npz file, by name.
func ReadArchive(path string) (map[string]*tensor.Tensor, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	tensors, err := DecodeArchive(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return tensors, nil
}

// DecodeArchive is ReadArchive for a file in memory.
func DecodeArchive(data []byte) (map[string]*tensor.Tensor, error) {
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, fmt.Errorf("it is cut short or not an .npz file: %w", err)
	}
	tensors := map[string]*tensor.Tensor{}
	for _, member := range archive.File {
		r, err := member.Open()
		if err == nil {
			tensors[strings.TrimSuffix(member.Name, ".npy")], err = Read(r)
			r.Close()
		}
		if err != nil {
			return nil, fmt.Errorf("its member %q: %w", member.Name, err)
		}
	}
	return tensors, nil
}

// WriteArchive writes arrays by name, uncompressed as numpy.savez does.
func WriteArchive(w io.Writer, tensors map[string]*tensor.Tensor) error {
	archive := zip.NewWriter(w)
	for _, name := range slices.Sorted(maps.Keys(tensors)) {
		member, err := archive.CreateHeader(&zip.FileHeader{Name: name + ".npy", Method: zip.Store})
		if err == nil {
			err = Write(member, tensors[name])
		}
		if err != nil {
			return fmt.Errorf("array %q: %w", name, err)
		}
	}
	return archive.Close()
}
