// Package npy reads and writes tensors in NumPy's .npy and .npz files. npy.go has single arrays, and archive.go the
// zip archives of them.
package npy

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"codeberg.org/sbinet/npyio/npy"
	"github.com/anylane/anylane/tensor"
)

// Magic starts every .npy file.
const Magic = "\x93NUMPY"

// typeStrings are NumPy's names for the types, after the character that gives the byte order. NumPy has no bfloat16,
// and saves that of ml_dtypes as two opaque bytes.
var typeStrings = []string{
	tensor.Float16: "f2", tensor.Float32: "f4", tensor.Float64: "f8", tensor.Bool: "b1", tensor.BFloat16: "V2",
	tensor.Int8: "i1", tensor.Int16: "i2", tensor.Int32: "i4", tensor.Int64: "i8",
	tensor.Uint8: "u1", tensor.Uint16: "u2", tensor.Uint32: "u4", tensor.Uint64: "u8",
}

// maxRank is NumPy's own.
const maxRank = 64

var errHeader = errors.New("it is not a .npy file, or its header is damaged")

// Read reads one array, in either byte order and in C or Fortran order.
func Read(r io.Reader) (*tensor.Tensor, error) {
	header, err := readHeader(r)
	if err != nil {
		return nil, err
	}

	descr := strings.Trim(header.Descr.Type, "'")
	index := slices.Index(typeStrings, strings.TrimLeft(descr, "<>|="))
	if index <= 0 {
		return nil, fmt.Errorf("it holds elements of type %q, expected bool or real numbers of up to 64 bits", descr)
	}
	typ := tensor.Type(index)
	shape := header.Descr.Shape
	if len(shape) > maxRank {
		return nil, errHeader
	}
	size, err := tensor.Size(typ, shape...)
	if err != nil {
		return nil, err
	}

	// The buffer grows with what is really there, whatever the header claims. Reading on to the end makes an archive
	// check its sum.
	data, err := io.ReadAll(io.LimitReader(r, int64(size)+1))
	if err != nil {
		return nil, err
	}
	if len(data) < size {
		return nil, fmt.Errorf("it is cut short: %v%v needs %d bytes, and there are %d", typ, shape, size, len(data))
	}
	data = data[:size]

	width := typ.Bits() / 8
	if descr[0] == '>' {
		for element := range slices.Chunk(data, width) {
			slices.Reverse(element)
		}
	}
	if header.Descr.Fortran {
		data = rowMajor(data, shape, width)
	}
	t := tensor.OfBytes(typ, data, shape...)
	return t, t.Err()
}

// readHeader guards the library, which allocates whatever length a header claims and panics on a damaged one.
func readHeader(r io.Reader) (header npy.Header, err error) {
	start := make([]byte, len(Magic)+6) // a version, then a length of two bytes, or of four from version 2
	if _, err := io.ReadFull(r, start); err != nil {
		return header, errHeader
	}
	if major := start[len(Magic)]; major > 1 && binary.LittleEndian.Uint32(start[len(Magic)+2:]) > math.MaxUint16 {
		return header, errHeader
	}
	if start[len(Magic)] == 3 { // which differs only in allowing UTF-8 in the names of fields
		start[len(Magic)] = 2
	}

	defer func() {
		if recover() != nil {
			err = errHeader
		}
	}()
	file, err := npy.NewReader(io.MultiReader(bytes.NewReader(start), r))
	if err != nil {
		return header, errHeader
	}
	return file.Header, nil
}

// rowMajor reorders elements whose first index varies fastest.
func rowMajor(data []byte, shape []int, width int) []byte {
	out := make([]byte, len(data))
	for from := 0; from < len(data); from += width {
		to, rest := 0, from/width
		for _, d := range shape {
			to, rest = to*d+rest%d, rest/d
		}
		copy(out[to*width:], data[from:from+width])
	}
	return out
}

// Write writes one array. The header is made here because the library writes neither float16 nor a given shape.
func Write(w io.Writer, t *tensor.Tensor) error {
	if err := t.Err(); err != nil {
		return err
	}
	header := fmt.Sprintf("{'descr': '<%s', 'fortran_order': False, 'shape': (", typeStrings[t.Type()])
	for _, d := range t.Shape() {
		header += fmt.Sprintf("%d, ", d)
	}
	header += "), }"

	const version, alignment = "\x01\x00", 64
	header += strings.Repeat(" ", -(len(Magic+version)+2+len(header)+1)&(alignment-1)) + "\n"
	start := binary.LittleEndian.AppendUint16([]byte(Magic+version), uint16(len(header)))
	if _, err := w.Write(append(start, header...)); err != nil {
		return err
	}
	_, err := w.Write(t.Bytes())
	return err
}
