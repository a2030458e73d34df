package heif

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
)

// A box is the unit of the ISO base media file format (ISO/IEC 14496-12).
type box struct {
	kind    string
	payload []byte
}

// An extent is where a box at the top level lies in its file.
type extent struct {
	kind         string
	payload, end int64
}

var errCutShort = fmt.Errorf("a box ends too soon: %w", io.ErrUnexpectedEOF)

// findTopLevel returns the first box of a kind, having read only the headers of those before it.
func findTopLevel(file io.ReaderAt, kind string) (extent, error) {
	var e extent
	for e.kind != kind {
		var header [16]byte
		n, _ := file.ReadAt(header[:], e.end)
		f := fieldReader{rest: header[:n]}
		size, found := f.boxHeader()
		if f.err != nil {
			return e, fmt.Errorf("there is no %s box: %w", kind, io.ErrUnexpectedEOF)
		}
		headerSize := int64(n - len(f.rest))
		if size < uint64(headerSize) || size > uint64(math.MaxInt64-e.end) {
			return e, errors.New("a box has an impossible size")
		}
		e = extent{found, e.end + headerSize, e.end + int64(size)}
	}
	return e, nil
}

// fieldReader reads big-endian fields in order. Past the end it gives zeros, and sets err.
type fieldReader struct {
	rest []byte
	err  error
}

func (f *fieldReader) bytes(n uint64) []byte {
	if n > uint64(len(f.rest)) {
		f.rest, f.err = nil, errCutShort
		return nil
	}
	taken := f.rest[:n]
	f.rest = f.rest[n:]
	return taken
}

// uint keeps the low 32 bits of a wider field.
func (f *fieldReader) uint(width uint64) uint32 {
	var value uint32
	for _, b := range f.bytes(width) {
		value = value<<8 | uint32(b)
	}
	return value
}

// fullBox reads the version and flags that most boxes start with.
func (f *fieldReader) fullBox() (version, flags uint32) { return f.uint(1), f.uint(3) }

// sinceVersion reads an item's number or a count, which has two bytes in a box's early versions and four in later ones.
func (f *fieldReader) sinceVersion(version, wideFrom uint32) uint32 {
	if version < wideFrom {
		return f.uint(2)
	}
	return f.uint(4)
}

// boxHeader returns a size that includes the header.
func (f *fieldReader) boxHeader() (size uint64, kind string) {
	size, kind = uint64(f.uint(4)), string(f.bytes(4))
	if size == 1 {
		size = uint64(f.uint(4))<<32 | uint64(f.uint(4))
	}
	return size, kind
}

// boxes reads all that is left.
func (f *fieldReader) boxes() []box {
	var all []box
	for len(f.rest) > 0 {
		before := len(f.rest)
		size, kind := f.boxHeader()
		all = append(all, box{kind, f.bytes(size - uint64(before-len(f.rest)))})
	}
	return all
}

// payloadOf returns nil if there is no box of that kind.
func payloadOf(boxes []box, kind string) []byte {
	i := slices.IndexFunc(boxes, func(b box) bool { return b.kind == kind })
	if i < 0 {
		return nil
	}
	return boxes[i].payload
}

func encodeBoxes(boxes ...box) []byte {
	var data []byte
	for _, b := range boxes {
		data = binary.BigEndian.AppendUint32(data, uint32(8+len(b.payload)))
		data = append(append(data, b.kind...), b.payload...)
	}
	return data
}

// encodeFields takes numbers of fixed size, and slices of them.
func encodeFields(values ...any) []byte {
	var data []byte
	for _, value := range values {
		data, _ = binary.Append(data, binary.BigEndian, value)
	}
	return data
}
