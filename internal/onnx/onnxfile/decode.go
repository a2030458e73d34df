package onnxfile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/pages"
)

// The numbers of the fields here are those of onnx.proto.

func canonicalDomain(name string) string {
	if name == "ai.onnx" {
		return ""
	}
	return name
}

// Read decodes a ModelProto. The result shares memory with data.
func Read(load ir.Load, data []byte, limits ir.Limits) (*Model, error) {
	limits = limits.WithDefaults()
	r := reader{load: load, limits: limits}
	m, failedInsideField := r.model(data)

	// A field that is all there, but has a short one inside it, shows damage and not a download that stopped.
	truncated := errors.Is(r.err, io.ErrUnexpectedEOF) && m.IRVersion > 0 && !failedInsideField
	totalBytes := r.externalBytes + float64(len(data))
	switch {
	case load.Err() != nil:
		return nil, load.Err()
	case errors.Is(r.err, ir.ErrLimit):
		return nil, r.err
	case truncated:
		return nil, fmt.Errorf("the file is cut short: it starts as an ONNX model, but ends in the middle after %d "+
			"bytes; download or copy it again", len(data))
	case r.err != nil:
		return nil, notAModel(r.err)
	case totalBytes > float64(limits.FileBytes):
		return nil, ir.LimitError("FileBytes", limits.FileBytes, "the file and its external weights have %.0f bytes",
			totalBytes)
	case m.Graph == nil:
		return nil, notAModel(errors.New("it has no graph"))
	case len(m.Opsets) == 0:
		return nil, notAModel(errors.New("it names no operator set"))
	}
	return m, nil
}

func notAModel(cause error) error {
	return fmt.Errorf("the file is cut short, damaged or not an ONNX or TFLite model: %w", cause)
}

func (r *reader) model(data []byte) (m *Model, failedInsideField bool) {
	m = &Model{Opsets: Opsets{}, Metadata: map[string]string{}}
	var properties map[string]string
	var producerVersion string
	for f := range r.fields(field{wireType: protowire.BytesType, bytes: data}) {
		switch f.number {
		case 1:
			m.IRVersion = f.integer()
		case 2:
			m.Producer = f.text()
		case 3:
			producerVersion = f.text()
		case 5:
			if version := f.integer(); version != 0 {
				m.Metadata["version"] = fmt.Sprint(version)
			}
		case 6:
			if len(f.bytes) > 0 {
				m.Metadata["description"] = f.text()
			}
		case 7:
			m.Graph = r.graph(f)
		case 8:
			r.opset(m.Opsets, f)
		case 14:
			properties = r.entry(properties, f)
		case 25:
			m.Functions = append(m.Functions, r.function(f))
		}
		failedInsideField = r.err != nil
	}

	maps.Copy(m.Metadata, properties)
	m.Cost = r.cost
	if producerVersion != "" {
		m.Producer += " " + producerVersion
	}
	return m, failedInsideField
}

func (r *reader) opset(into Opsets, message field) {
	var name string
	var version int64
	for f := range r.fields(message) {
		switch f.number {
		case 1:
			name = canonicalDomain(f.text())
		case 2:
			version = f.integer()
		}
	}
	into[name] = version
}

func (r *reader) graph(message field) *Graph {
	g := &Graph{}
	for f := range r.fields(message) {
		switch f.number {
		case 1:
			g.Nodes = append(g.Nodes, r.node(f))
		case 5:
			g.Initialisers = append(g.Initialisers, r.tensor(f))
		case 11:
			g.Inputs = append(g.Inputs, r.valueInfo(f))
		case 12:
			g.Outputs = append(g.Outputs, r.valueInfo(f))
		case 15:
			g.Initialisers = append(g.Initialisers, r.sparseTensor(f))
		}
	}
	return g
}

func (r *reader) function(message field) *Function {
	fn := &Function{Opsets: Opsets{}}
	for f := range r.fields(message) {
		switch f.number {
		case 1:
			fn.OpType = f.text()
		case 4:
			fn.Inputs = append(fn.Inputs, f.text())
		case 5:
			fn.Outputs = append(fn.Outputs, f.text())
		case 7:
			fn.Nodes = append(fn.Nodes, r.node(f))
		case 9:
			r.opset(fn.Opsets, f)
		case 10:
			fn.Domain = canonicalDomain(f.text())
		case 11:
			fn.Defaults = append(fn.Defaults, r.attribute(f))
		case 13:
			fn.Overload = f.text()
		}
	}
	return fn
}

func (r *reader) node(message field) *Node {
	r.nodes++
	if r.nodes > r.limits.Nodes {
		r.failf("%w", ir.LimitError("Nodes", r.limits.Nodes, "the file has %d or more nodes", r.nodes))
	}

	n := &Node{Cost: 1}
	defer func() { r.cost += n.Cost }()
	for f := range r.fields(message) {
		size := len(f.bytes)
		switch f.number {
		case 1:
			n.Inputs = append(n.Inputs, f.text())
		case 2:
			n.Outputs = append(n.Outputs, f.text())
		case 3:
			n.Name = f.text()
		case 4:
			n.OpType = f.text()
		case 5:
			a := r.attribute(f)
			n.Attributes = append(n.Attributes, a)
			if a.Tensor != nil || a.Graph != nil {
				size = 0 // these are decoded once, or counted as they are lowered
			}
		case 7:
			n.Domain = canonicalDomain(f.text())
		case 8:
			n.Overload = f.text()
		}
		n.Cost += 1 + size/bytesPerCostUnit
	}
	return n
}

func (r *reader) attribute(message field) *Attribute {
	a := &Attribute{}
	kind := int64(0)
	for f := range r.fields(message) {
		switch f.number {
		case 1:
			a.Name = f.text()
		case 2, 7:
			a.Floats = r.floats(a.Floats, f)
		case 3, 8:
			a.Ints = r.integers(a.Ints, f)
		case 4, 9:
			a.Strings = pages.Append(a.Strings, f.text())
		case 5:
			a.Tensor = r.tensor(f)
		case 6:
			a.Graph = r.graph(f)
		case 14:
			a.Type = &Type{}
			r.typeProto(a.Type, f)
		case 20:
			kind = f.integer()
		case 21:
			a.Reference = f.text()
		case 22:
			a.Tensor = r.sparseTensor(f)
		}
	}

	// A proto3 writer leaves out a single value that is zero.
	const floatKind, intKind, stringKind = 1, 2, 3
	switch {
	case kind == floatKind && a.Floats == nil:
		a.Floats = []float32{0}
	case kind == intKind && a.Ints == nil:
		a.Ints = []int64{0}
	case kind == stringKind && a.Strings == nil:
		a.Strings = []string{""}
	}
	return a
}

func (r *reader) valueInfo(message field) (p ValueInfo) {
	for f := range r.fields(message) {
		switch f.number {
		case 1:
			p.Name = f.text()
		case 2:
			r.typeProto(&p.Type, f)
		}
	}
	return p
}

// typeProto reads a tensor's type, through any sequences and optionals around it.
func (r *reader) typeProto(t *Type, message field) {
	const tensorType, sequenceType, mapType, optionalType = 1, 4, 5, 9
	for f := range r.fields(message) {
		switch f.number {
		case tensorType:
			r.tensorType(t, f)
		case sequenceType:
			t.Sequence = true
			r.containedType(t, f)
		case mapType:
			t.Map = true
		case optionalType:
			t.Optional = true
			r.containedType(t, f)
		}
	}
}

// containedType reads the type of what a sequence or an optional holds.
func (r *reader) containedType(t *Type, message field) {
	for f := range r.fields(message) {
		if f.number == 1 {
			r.typeProto(t, f)
		}
	}
}

func (r *reader) tensorType(t *Type, message field) {
	for f := range r.fields(message) {
		switch f.number {
		case 1:
			t.DataType = DataType(f.integer())
		case 2:
			t.Ranked = true
			for dim := range r.fields(f) {
				r.dimension(t, dim)
			}
		}
	}
}

func (r *reader) dimension(t *Type, message field) {
	size := int64(ir.Unknown)
	name := ""
	for f := range r.fields(message) {
		switch f.number {
		case 1:
			size = max(f.integer(), ir.Unknown)
		case 2:
			name = f.text()
		}
	}
	t.Shape = append(t.Shape, int(min(size, math.MaxInt)))
	t.DimNames = append(t.DimNames, name)
}

func (r *reader) tensor(message field) *Tensor {
	t := &Tensor{}
	for f := range r.fields(message) {
		switch f.number {
		case 1:
			t.Dims = r.integers(t.Dims, f)
		case 2:
			t.DataType = DataType(f.integer())
		case 4, 9, 10: // float_data, raw_data and double_data
			t.rawData = f.appendTo(t.rawData)
		case 5, 7, 11: // int32_data, int64_data and uint64_data
			t.varints = f.appendTo(t.varints)
		case 6:
			t.Strings = pages.Append(t.Strings, f.text())
		case 8:
			t.Name = f.text()
		case 13:
			t.external = r.entry(t.external, f)
		case 14:
			t.isExternal = f.integer() == 1
		}
	}

	if t.isExternal {
		size := float64(t.DataType.Bits()) / 8
		for _, d := range t.Dims {
			size = min(size*float64(max(d, 0)), math.MaxInt64) // an infinity times a later 0 would be NaN
		}
		r.externalBytes += size
	}
	return t
}

// entry adds a StringStringEntryProto to a map, which may be nil.
func (r *reader) entry(into map[string]string, message field) map[string]string {
	var key, value string
	for f := range r.fields(message) {
		switch f.number {
		case 1:
			key = f.text()
		case 2:
			value = f.text()
		}
	}

	if into == nil {
		into = map[string]string{}
	}
	into[key] = value
	return into
}

func (r *reader) sparseTensor(message field) *Tensor {
	t := &Tensor{}
	for f := range r.fields(message) {
		switch f.number {
		case 1:
			t.Values = r.tensor(f)
		case 2:
			t.Indices = r.tensor(f)
		case 3:
			t.Dims = r.integers(t.Dims, f)
		}
	}
	t.Values, t.Indices = cmp.Or(t.Values, &Tensor{}), cmp.Or(t.Indices, &Tensor{})
	t.Name, t.DataType = t.Values.Name, t.Values.DataType
	return t
}
