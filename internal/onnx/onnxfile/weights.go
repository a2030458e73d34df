package onnxfile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"path"
	"strconv"
	"strings"
	"unicode"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/anylane/anylane/internal/filetype"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/pages"
	"github.com/anylane/anylane/tensor"
)

// maxRereads is how many times over an external file may be read. Tied weights share bytes, but a small model must not
// fill memory by naming the same ones again and again.
const maxRereads = 8

// unpackedBytes is how many bytes of varints are decoded at once. As int64 they take up to eight times as much.
const unpackedBytes = 32 << 10

// A Mapper is a folder that can lend the contents of a file, which then need no copy.
type Mapper interface {
	// Map returns the contents of a regular file, or nil if it must be read.
	Map(name string) []byte
}

// Weights turns the tensors of a file into constants.
type Weights struct {
	load      ir.Load
	folder    fs.FS
	Decoded   map[*Tensor]*ir.Value
	bytesRead map[string]int64 // the bytes read from each external file
}

// NewWeights returns a decoder for one load. The folder holds external weight files, and may be nil.
func NewWeights(load ir.Load, folder fs.FS) *Weights {
	return &Weights{load: load, folder: folder, Decoded: map[*Tensor]*ir.Value{}, bytesRead: map[string]int64{}}
}

// Constant returns the contents of t. They share memory with the file where they can. Those of a narrow type have
// its ByteType.
func (w *Weights) Constant(t *Tensor) (*ir.Value, error) {
	if w.Decoded[t] == nil {
		contents, err := w.decode(t)
		if err != nil {
			return nil, err
		}
		w.Decoded[t] = ir.Const(contents)
		w.Decoded[t].Name = t.Name
	}
	return w.Decoded[t], nil
}

func (w *Weights) decode(t *Tensor) (*tensor.Tensor, error) {
	typ, err := t.DataType.TensorType()
	if t.DataType.IsNarrow() {
		typ = t.DataType.ByteType()
	} else if err != nil {
		return nil, err
	}

	shape := make(ir.Shape, len(t.Dims))
	for i, d := range t.Dims {
		if d < 0 || d > math.MaxInt {
			return nil, fmt.Errorf("%d cannot be a dimension", d)
		}
		shape[i] = int(d)
	}

	if err := (ir.Info{Type: typ, Shape: shape}).Check(); err != nil {
		return nil, err
	}
	if t.DataType.IsNarrow() {
		return w.decodeNarrow(t, shape)
	}

	data, err := w.contents(t, typ, int64(shape.Len()*ir.ElementSize(typ)))
	if err != nil {
		return nil, err
	}
	contents := ir.Borrow(typ, data, shape...)
	return contents, contents.Err()
}

// contents returns the bytes of t, wherever it keeps them. Varints become elements of typ, and size is for an external file.
func (w *Weights) contents(t *Tensor, typ tensor.Type, size int64) ([]byte, error) {
	switch {
	case t.isExternal:
		return w.readExternal(t.external, size)
	case len(t.varints) > 0:
		return w.decodeVarints(t.varints, typ)
	}
	return t.rawData, nil
}

// decodeVarints narrows varints to elements. A float16 or a bfloat16 is stored as its bits.
func (w *Weights) decodeVarints(varints []byte, typ tensor.Type) ([]byte, error) {
	const continued = 0x80 // set in every byte of a varint but its last
	if ir.Is16BitFloat(typ) {
		typ = tensor.Uint16
	}

	count := 0
	for _, b := range varints {
		if b < continued {
			count++
		}
	}
	elements := w.load.NewTensor(typ, count).Bytes()

	var r reader
	var values []int64
	for rest := elements; len(varints) > 0 && r.err == nil; {
		end := min(unpackedBytes, len(varints))
		for end < len(varints) && varints[end-1] >= continued {
			end++
		}
		values = r.integers(values[:0], field{bytes: varints[:end]})
		size := len(values) * ir.ElementSize(typ)
		ir.StoreIntegers(tensor.OfBytes(typ, rest[:size], len(values)), values)
		pages.MarkRead(varints[:end])
		varints, rest = varints[end:], rest[size:]
		r.err = cmp.Or(r.err, w.load.Err())
	}
	return elements, r.err
}

// readExternal reads size bytes from a file beside the model.
func (w *Weights) readExternal(entries map[string]string, size int64) ([]byte, error) {
	name := path.Clean(strings.ReplaceAll(entries["location"], `\`, "/"))
	offset, err := strconv.ParseInt(cmp.Or(entries["offset"], "0"), 10, 64)
	length := cmp.Or(entries["length"], "0")
	switch {
	case strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsGraphic(r) }):
		// The name would reach the system's error messages, and a downloader's folder.
		return nil, fmt.Errorf("the name of its file, %q, has a control character", entries["location"])
	case !fs.ValidPath(name):
		return nil, fmt.Errorf("its file %q is outside the model's folder", entries["location"])
	case w.folder == nil:
		return nil, fmt.Errorf("it is kept in the file %q; load the model from a path or a file system", name)
	case err != nil || offset < 0:
		return nil, fmt.Errorf("%q is not an offset", entries["offset"])
	case length != "0" && length != strconv.FormatInt(size, 10):
		return nil, fmt.Errorf("its length in %q is %q, expected %d", name, length, size)
	}

	// Opening a pipe would wait for ever.
	info, err := fs.Stat(w.folder, name)
	w.bytesRead[name] += size
	switch {
	case err != nil:
		return nil, fmt.Errorf("its file %q: %w", name, cmp.Or(errors.Unwrap(err), err))
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%q is not a regular file", name)
	case offset > info.Size()-size:
		return nil, fmt.Errorf("it needs %d bytes at offset %d of %q, which has %d: %w",
			size, offset, name, info.Size(), w.whyShort(name))
	case w.bytesRead[name]/maxRereads > info.Size():
		return nil, fmt.Errorf("the model reads %q more than %d times over", name, maxRereads)
	}

	if mapper, ok := w.folder.(Mapper); ok {
		if contents := mapper.Map(name); contents != nil {
			return contents[offset:][:size:size], nil
		}
	}
	return w.readRange(name, offset, size)
}

func (w *Weights) readRange(name string, offset, size int64) (_ []byte, err error) {
	file, err := w.folder.Open(name)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()

	if seeker, ok := file.(io.Seeker); ok {
		_, err = seeker.Seek(offset, io.SeekStart)
	} else { // as in a zip archive
		_, err = io.CopyN(io.Discard, file, offset)
	}

	if err != nil {
		return nil, err
	}

	data := w.load.NewTensor(tensor.Uint8, int(size)).Bytes()
	_, err = io.ReadFull(w.load.Reader(file), data)
	return data, err
}

// whyShort explains an external file that ends too soon.
func (w *Weights) whyShort(name string) error {
	cutShort := errors.New("it is cut short; download it again")
	file, err := w.folder.Open(name)
	if err != nil {
		return cutShort
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, filetype.SniffLength))
	return cmp.Or(filetype.CheckDownload(start), cutShort)
}

// ReadTensor reads a file that holds one tensor, such as the .pb files of ONNX's test cases. The name may be empty, and
// the tensor may share memory with data.
func ReadTensor(data []byte) (name string, t *tensor.Tensor, err error) {
	r := reader{limits: ir.Limits{}.WithDefaults()}
	stored := r.tensor(field{wireType: protowire.BytesType, bytes: data})
	if r.err != nil {
		return "", nil, fmt.Errorf("the file is cut short, damaged or not an ONNX tensor: %w", r.err)
	}
	if _, err := stored.DataType.TensorType(); err != nil {
		return "", nil, err
	}
	t, err = new(Weights).decode(stored)
	return stored.Name, t, err
}
