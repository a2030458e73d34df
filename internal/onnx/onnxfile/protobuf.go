package onnxfile

import (
	"encoding/binary"
	"fmt"
	"iter"
	"math"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/pages"
)

// messagesPerNode bounds the memory that reading takes: an empty message is two bytes in the file but a struct here.
// Attributes, initialisers and declared shapes come to about this many for each node.
const (
	messagesPerNode = 4
	minMessages     = 1000 // so that a very low limit still admits any ports
	baseDepth       = 10   // of the messages in a model with no nested graph
)

// A field is one entry of a protocol buffer message.
type field struct {
	number   protowire.Number
	wireType protowire.Type
	bytes    []byte // the contents, or the encoding of a number; part of the file, with no room to append
}

func (f field) text() string { return string(f.bytes) }

func (f field) integer() int64 {
	n, _ := protowire.ConsumeVarint(f.bytes)
	return int64(n)
}

// appendTo adds the elements of a repeated number, packed or not, to those before. One run is not copied.
func (f field) appendTo(before []byte) []byte {
	if len(before) == 0 {
		return f.bytes
	}
	return pages.Append(before, f.bytes...)
}

// A reader walks messages and keeps the first fault in them.
type reader struct {
	load                   ir.Load
	limits                 ir.Limits
	err                    error
	messages, depth, nodes int
	externalBytes          float64 // bytes of external weights
	cost                   int     // of all the nodes so far
}

func (r *reader) failf(format string, args ...any) {
	if r.err == nil {
		r.err = fmt.Errorf(format, args...)
	}
}

// fields yields the entries of the message in a field.
func (r *reader) fields(message field) iter.Seq[field] {
	return func(yield func(field) bool) {
		pages.Require(ir.NodeBytes / messagesPerNode)
		r.depth++
		defer func() { r.depth-- }()
		r.messages++

		switch {
		case r.load.Err() != nil:
			r.failf("%w", r.load.Err())
		case message.wireType != protowire.BytesType:
			r.failf("field %d is not a message", message.number)
		case r.messages/messagesPerNode > r.limits.Nodes+minMessages:
			r.failf("%w", ir.LimitError("Nodes", r.limits.Nodes, "the file has %d or more parts, at %d to a node",
				r.messages, messagesPerNode))
		case r.depth > 3*r.limits.Nesting+baseDepth: // a graph holds a node, which holds an attribute
			r.failf("%w", ir.LimitError("Nesting", r.limits.Nesting, "graphs are nested %d or more deep",
				r.limits.Nesting+1))
		}
		for rest := message.bytes; len(rest) > 0 && r.err == nil; {
			number, kind, size := protowire.ConsumeField(rest)
			if size < 0 {
				r.failf("%w", protowire.ParseError(size))
				return
			}
			_, _, tag := protowire.ConsumeTag(rest)
			f := field{number, kind, rest[tag:size]}
			rest = rest[size:]
			if kind == protowire.BytesType {
				f.bytes, _ = protowire.ConsumeBytes(f.bytes)
			}
			f.bytes = slices.Clip(f.bytes)
			if !yield(f) {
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
		list = pages.Append(list, int64(n))
		rest = rest[size:]
	}
	return list
}

// floats appends the elements of a repeated float, packed or not.
func (r *reader) floats(list []float32, f field) []float32 {
	if len(f.bytes)%4 != 0 {
		r.failf("a list of floats has %d bytes", len(f.bytes))
		return list
	}
	for encoded := range slices.Chunk(f.bytes, 4) {
		list = pages.Append(list, math.Float32frombits(binary.LittleEndian.Uint32(encoded)))
	}
	return list
}
