package onnx

import (
	"encoding/binary"
	"fmt"
	"iter"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

const (
	// maxMessages bounds the memory that reading takes: an empty message is two bytes in the file but a struct here.
	// A large language model has under 100,000.
	maxMessages = 1 << 20
	// maxNesting bounds graphs within graphs and functions that call functions. Real models reach about 6.
	maxNesting = 64
)

// A field is one entry of a protocol buffer message.
type field struct {
	number protowire.Number
	kind   protowire.Type
	bytes  []byte // the contents, or the encoding of a number; part of the file, with no room to append
}

func (f field) text() string { return string(f.bytes) }

func (f field) integer() int64 {
	n, _ := protowire.ConsumeVarint(f.bytes)
	return int64(n)
}

// joined adds the elements of a repeated number, packed or not, to those before. One run is not copied.
func (f field) joined(before []byte) []byte {
	if len(before) == 0 {
		return f.bytes
	}
	return append(before, f.bytes...)
}

// A reader walks messages and keeps the first fault in them.
type reader struct {
	err             error
	messages, depth int
	cost            int // of all the nodes so far
}

func (r *reader) failf(format string, args ...any) {
	if r.err == nil {
		r.err = fmt.Errorf(format, args...)
	}
}

// fields yields the entries of the message in a field.
func (r *reader) fields(message field) iter.Seq[field] {
	return func(yield func(field) bool) {
		r.depth++
		defer func() { r.depth-- }()
		switch r.messages++; {
		case message.kind != protowire.BytesType:
			r.failf("field %d is not a message", message.number)
		case r.messages > maxMessages:
			r.failf("it has more than %d parts", maxMessages)
		case r.depth > 3*maxNesting: // a graph holds a node, which holds an attribute
			r.failf("its graphs are nested more than %d deep", maxNesting)
		}
		for rest := message.bytes; len(rest) > 0 && r.err == nil; {
			number, kind, size := protowire.ConsumeField(rest)
			if size < 0 {
				r.failf("%w", protowire.ParseError(size))
				return
			}
			_, _, tag := protowire.ConsumeTag(rest)
			f := field{number, kind, rest[tag:size]}
			if rest = rest[size:]; kind == protowire.BytesType {
				f.bytes, _ = protowire.ConsumeBytes(f.bytes)
			}
			if f.bytes = slices.Clip(f.bytes); !yield(f) {
				return
			}
		}
	}
}

// integers appends the elements of a repeated integer, packed or not.
func (r *reader) integers(list []int64, f field) []int64 {
	for rest := f.bytes; len(rest) > 0; {
		n, size := protowire.ConsumeVarint(rest)
		if size < 0 {
			r.failf("%w", protowire.ParseError(size))
			break
		}
		list, rest = append(list, int64(n)), rest[size:]
	}
	return list
}

// floats appends the elements of a repeated float, packed or not.
func (r *reader) floats(list []float32, f field) []float32 {
	added := make([]float32, (len(f.bytes)+3)/4)
	if _, err := binary.Decode(f.bytes, binary.LittleEndian, added); err != nil {
		r.failf("a list of floats has %d bytes", len(f.bytes))
	}
	return append(list, added...)
}
