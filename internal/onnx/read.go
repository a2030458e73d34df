package onnx

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/anylane/anylane/internal/ir"
)

// The numbers of the fields here are those of onnx.proto.

func domain(name string) string {
	if name == "ai.onnx" {
		return ""
	}
	return name
}

func readModel(load ir.Load, data []byte, limits ir.Limits) (*fileModel, error) {
	r := reader{load: load, limits: limits}
	var version string
	var faultWithin bool // a field that is all there
	m := &fileModel{opsets: opsets{}}
	for f := range r.fields(field{kind: protowire.BytesType, bytes: data}) {
		switch f.number {
		case 1:
			m.irVersion = f.integer()
		case 2:
			m.producer = f.text()
		case 3:
			version = f.text()
		case 7:
			m.graph = r.graph(f)
		case 8:
			r.opset(m.opsets, f)
		case 25:
			m.functions = append(m.functions, r.function(f))
		}
		faultWithin = r.err != nil
	}
	if m.cost = r.cost; version != "" {
		m.producer += " " + version
	}
	switch {
	case load.Err() != nil:
		return nil, load.Err()
	case errors.Is(r.err, ir.ErrLimit):
		return nil, r.err
	case errors.Is(r.err, io.ErrUnexpectedEOF) && m.irVersion > 0 && !faultWithin:
		return nil, fmt.Errorf("the file is cut short: it starts as an ONNX model, but ends in the middle after %d "+
			"bytes; download or copy it again", len(data))
	case r.err != nil:
	case r.outside+float64(len(data)) > float64(limits.FileBytes):
		return nil, ir.LimitError("FileBytes", limits.FileBytes, "the file and its external weights have %.0f bytes",
			r.outside+float64(len(data)))
	case m.graph == nil:
		r.err = errors.New("it has no graph")
	case len(m.opsets) == 0:
		r.err = errors.New("it names no operator set")
	default:
		return m, nil
	}
	return nil, fmt.Errorf("the file is cut short, damaged or not an ONNX or TFLite model: %w", r.err)
}

func (r *reader) opset(into opsets, message field) {
	var name string
	var version int64
	for f := range r.fields(message) {
		switch f.number {
		case 1:
			name = domain(f.text())
		case 2:
			version = f.integer()
		}
	}
	into[name] = version
}

func (r *reader) graph(message field) *fileGraph {
	g := &fileGraph{}
	for f := range r.fields(message) {
		switch f.number {
		case 1:
			g.nodes = append(g.nodes, r.node(f))
		case 5:
			g.initialisers = append(g.initialisers, r.tensor(f))
		case 11:
			g.inputs = append(g.inputs, r.port(f))
		case 12:
			g.outputs = append(g.outputs, r.port(f))
		case 15:
			g.initialisers = append(g.initialisers, r.sparse(f))
		}
	}
	return g
}

func (r *reader) function(message field) *fileFunction {
	fn := &fileFunction{opsets: opsets{}}
	for f := range r.fields(message) {
		switch f.number {
		case 1:
			fn.kind = f.text()
		case 4:
			fn.inputs = append(fn.inputs, f.text())
		case 5:
			fn.outputs = append(fn.outputs, f.text())
		case 7:
			fn.nodes = append(fn.nodes, r.node(f))
		case 9:
			r.opset(fn.opsets, f)
		case 10:
			fn.domain = domain(f.text())
		case 11:
			fn.defaults = append(fn.defaults, r.attribute(f))
		case 13:
			fn.overload = f.text()
		}
	}
	return fn
}

func (r *reader) node(message field) *fileNode {
	if r.nodes++; r.nodes > r.limits.Nodes {
		r.failf("%w", ir.LimitError("Nodes", r.limits.Nodes, "the file has %d or more nodes", r.nodes))
	}
	n := &fileNode{cost: 1}
	defer func() { r.cost += n.cost }()
	for f := range r.fields(message) {
		size := len(f.bytes)
		switch f.number {
		case 1:
			n.inputs = append(n.inputs, f.text())
		case 2:
			n.outputs = append(n.outputs, f.text())
		case 3:
			n.name = f.text()
		case 4:
			n.kind = f.text()
		case 5:
			a := r.attribute(f)
			if n.attributes = append(n.attributes, a); a.tensor != nil || a.graph != nil {
				size = 0 // these are decoded once, or counted as they are lowered
			}
		case 7:
			n.domain = domain(f.text())
		case 8:
			n.overload = f.text()
		}
		n.cost += 1 + size/stepBytes
	}
	return n
}

func (r *reader) attribute(message field) *attribute {
	a, kind := &attribute{}, int64(0)
	for f := range r.fields(message) {
		switch f.number {
		case 1:
			a.name = f.text()
		case 2, 7:
			a.floats = r.floats(a.floats, f)
		case 3, 8:
			a.ints = r.integers(a.ints, f)
		case 4, 9:
			a.texts = append(a.texts, f.text())
		case 5:
			a.tensor = r.tensor(f)
		case 6:
			a.graph = r.graph(f)
		case 14:
			a.typ = &fileType{}
			r.typ(a.typ, f)
		case 20:
			kind = f.integer()
		case 21:
			a.reference = f.text()
		case 22:
			a.tensor = r.sparse(f)
		}
	}
	// A proto3 writer leaves out a single value that is zero.
	switch {
	case kind == 1 && a.floats == nil:
		a.floats = []float32{0}
	case kind == 2 && a.ints == nil:
		a.ints = []int64{0}
	case kind == 3 && a.texts == nil:
		a.texts = []string{""}
	}
	return a
}

func (r *reader) port(message field) (p filePort) {
	for f := range r.fields(message) {
		switch f.number {
		case 1:
			p.name = f.text()
		case 2:
			r.typ(&p.fileType, f)
		}
	}
	return p
}

func (r *reader) typ(t *fileType, message field) {
	for kind := range r.fields(message) {
		if kind.number != 1 && kind.number != 4 && kind.number != 9 {
			continue
		}
		t.sequence, t.optional = t.sequence || kind.number == 4, t.optional || kind.number == 9
		for f := range r.fields(kind) {
			switch {
			case kind.number != 1 && f.number == 1:
				r.typ(t, f)
			case f.number == 1:
				t.element = elementType(f.integer())
			case f.number == 2:
				t.ranked = true
				for dim := range r.fields(f) {
					r.dimension(t, dim)
				}
			}
		}
	}
}

func (r *reader) dimension(t *fileType, message field) {
	size, name := int64(ir.Unknown), ""
	for f := range r.fields(message) {
		switch f.number {
		case 1:
			size = max(f.integer(), ir.Unknown)
		case 2:
			name = f.text()
		}
	}
	t.shape, t.dimNames = append(t.shape, int(min(size, math.MaxInt))), append(t.dimNames, name)
}

func (r *reader) tensor(message field) *fileTensor {
	t := &fileTensor{}
	for f := range r.fields(message) {
		switch f.number {
		case 1:
			t.dims = r.integers(t.dims, f)
		case 2:
			t.element = elementType(f.integer())
		case 4, 9, 10:
			t.fixed = f.joined(t.fixed)
		case 5, 7, 11:
			t.varints = f.joined(t.varints)
		case 8:
			t.name = f.text()
		case 13:
			r.entry(t, f)
		case 14:
			t.outside = f.integer() == 1
		}
	}
	if size := float64(t.element.bits()) / 8; t.outside {
		for _, d := range t.dims {
			size = min(size*float64(max(d, 0)), math.MaxInt64) // an infinity times a later 0 would be NaN
		}
		r.outside += size
	}
	return t
}

func (r *reader) entry(t *fileTensor, message field) {
	var pair [3]string
	for f := range r.fields(message) {
		if f.number <= 2 {
			pair[f.number] = f.text()
		}
	}
	if t.external == nil {
		t.external = map[string]string{}
	}
	t.external[pair[1]] = pair[2]
}

func (r *reader) sparse(message field) *fileTensor {
	t := &fileTensor{}
	for f := range r.fields(message) {
		switch f.number {
		case 1:
			t.values = r.tensor(f)
		case 2:
			t.indices = r.tensor(f)
		case 3:
			t.dims = r.integers(t.dims, f)
		}
	}
	t.values, t.indices = cmp.Or(t.values, &fileTensor{}), cmp.Or(t.indices, &fileTensor{})
	t.name, t.element = t.values.name, t.values.element
	return t
}
