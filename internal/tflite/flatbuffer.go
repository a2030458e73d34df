package tflite

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/anylane/anylane/internal/ir"
)

// Offsets may all point at one long list, so that a small file could take quadratic time and memory. A reader therefore
// stops after copyFactor times the size of the file, and copyAllowance bytes besides.
const (
	copyFactor    = 8
	copyAllowance = 1 << 20
)

// A reader follows the offsets of a FlatBuffer, and checks each. After the first fault it keeps the error and returns
// zeros and empty lists, so that a caller can read a whole table and check once.
type reader struct {
	load     ir.Load
	maxNodes int
	data     []byte
	budget   int64 // the bytes that may still be decoded
	location location
	err      error
}

// A location is the part of the file that is being read, for messages.
type location struct {
	kind  string
	index int
}

func (p location) String() string {
	if p.index < 0 {
		return p.kind
	}
	return fmt.Sprint(p.kind, " ", p.index)
}

func newReader(data []byte) *reader {
	return &reader{data: data, budget: copyAllowance + copyFactor*int64(len(data)),
		location: location{"the header", -1}}
}

func (r *reader) corruptf(format string, args ...any) {
	if r.err == nil {
		r.err = fmt.Errorf("the TFLite file is corrupt: %v: %s", r.location, fmt.Sprintf(format, args...))
	}
}

// span returns length bytes from a position, or nil.
func (r *reader) span(at, length int64) []byte {
	size := int64(len(r.data))
	switch {
	case r.err != nil:
	case at < 0 || length < 0:
		r.corruptf("an offset points before the start of the file")
	case at > size || length > size-at:
		r.err = fmt.Errorf("the TFLite file is truncated or corrupt: %v needs %d bytes at %d, but the file ends at %d",
			r.location, length, at, size)
	default:
		return r.data[at : at+length : at+length]
	}
	return nil
}

// unsigned reads a little-endian number of up to 8 bytes.
func (r *reader) unsigned(at int64, width int) uint64 {
	var wide [8]byte
	copy(wide[:], r.span(at, int64(width)))
	return binary.LittleEndian.Uint64(wide[:])
}

func (r *reader) signed(at int64, width int) int64 {
	unused := 64 - 8*width
	return int64(r.unsigned(at, width)) << unused >> unused
}

// follow returns where the offset at a position points.
func (r *reader) follow(at int64) int64 { return at + int64(r.unsigned(at, 4)) }

// charge counts bytes that are about to be decoded, and reports whether reading may go on.
func (r *reader) charge(bytes int) bool {
	r.budget -= int64(bytes)
	if r.budget < 0 {
		r.corruptf("its parts overlap, and add up to over %d times the size of the file", copyFactor)
	}
	return r.err == nil
}

// A table is a record whose fields are found by number. The zero table has none.
type table struct {
	*reader
	at     int64
	vtable []byte // a 16-bit offset for each field, or 0 for one that is left out
}

// tableAt opens a table, which starts with a signed offset to its vtable. That holds its own size, the size of the
// table, and then the offsets of the fields.
func (r *reader) tableAt(at int64) table {
	vtable := at - r.signed(at, 4)
	size := int64(r.unsigned(vtable, 2))
	if size < 4 || size%2 != 0 {
		r.corruptf("a table's layout has a size of %d", size)
	}
	r.span(at, int64(r.unsigned(vtable+2, 2)))
	return table{r, at, r.span(vtable+4, size-4)}
}

// find returns the position of a field, or 0 if it is left out.
func (t table) find(field int) int64 {
	if 2*field >= len(t.vtable) {
		return 0
	}
	if offset := binary.LittleEndian.Uint16(t.vtable[2*field:]); offset != 0 {
		return t.at + int64(offset)
	}
	return 0
}

func (t table) scalar(field, width int, otherwise int64) int64 {
	if at := t.find(field); at != 0 {
		return t.signed(at, width)
	}
	return otherwise
}

func (t table) enum(field int) int               { return int(uint8(t.scalar(field, 1, 0))) }
func (t table) flag(field int) bool              { return t.enum(field) != 0 }
func (t table) integer(field, otherwise int) int { return int(t.scalar(field, 4, int64(otherwise))) }

func (t table) float(field int) float64 {
	return float64(math.Float32frombits(uint32(t.scalar(field, 4, 0))))
}

func (t table) table(field int) table {
	if at := t.find(field); at != 0 {
		return t.tableAt(t.follow(at))
	}
	return table{}
}

// vector returns the position and the bytes of a list of elements of one width.
func (t table) vector(field, width int) (start int64, data []byte) {
	at := t.find(field)
	if at == 0 {
		return 0, nil
	}
	at = t.follow(at)
	return at + 4, t.span(at+4, int64(t.unsigned(at, 4))*int64(width))
}

// bytes returns a list that stays in the file.
func (t table) bytes(field int) []byte {
	_, data := t.vector(field, 1)
	return data
}

func (t table) text(field int) string {
	if data := t.bytes(field); data != nil && t.charge(len(data)) {
		return strings.ToValidUTF8(string(data), "?")
	}
	return ""
}

// list decodes each element of a vector from its position. It is nil only if the vector is left out or faulty.
func list[T any](t table, field, width int, decode func(at int64) T) []T {
	start, data := t.vector(field, width)
	if data == nil || !t.charge(len(data)) {
		return nil
	}
	all := make([]T, 0, min(len(data)/width, 1<<10))
	for at := 0; at < len(data) && t.err == nil; at += width {
		all = append(all, decode(start+int64(at)))
	}
	return all
}

func (t table) integers(field int) []int {
	return list(t, field, 4, func(at int64) int { return int(t.signed(at, 4)) })
}

func (t table) longIntegers(field int) []int64 {
	return list(t, field, 8, func(at int64) int64 { return t.signed(at, 8) })
}

// hasFieldFrom reports whether a table has a field of a given number or above.
func (t table) hasFieldFrom(field int) bool {
	rest := t.vtable[min(2*field, len(t.vtable)):]
	return len(rest) > 0 && t.charge(len(rest)) && slices.ContainsFunc(rest, func(b byte) bool { return b != 0 })
}

func (t table) floats(field int) []float32 {
	return list(t, field, 4, func(at int64) float32 { return math.Float32frombits(uint32(t.unsigned(at, 4))) })
}

// partsPerNode bounds the tensors and the buffers of a file, each of which takes more memory here than there.
const partsPerNode = 2

// tables decodes a vector of tables, and names each in messages by its kind and its index.
func tables[T any](t table, field int, kind string, decode func(table) T) []T {
	if t.reader == nil {
		return nil
	}
	defer func(outer location) { t.location = outer }(t.location)
	t.location = location{"the list of " + kind + "s", -1}
	if _, data := t.vector(field, 4); t.err == nil && len(data)/4/partsPerNode > t.maxNodes {
		t.err = ir.LimitError("Nodes", t.maxNodes, "the file has %d %ss, at up to %d to a node", len(data)/4, kind,
			partsPerNode)
	}
	index := 0
	return list(t, field, 4, func(at int64) T {
		t.location = location{kind, index}
		index++
		t.err = cmp.Or(t.err, t.load.Err())
		return decode(t.tableAt(t.follow(at)))
	})
}
