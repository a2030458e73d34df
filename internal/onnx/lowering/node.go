package lowering

import (
	"math"
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/onnx/onnxfile"
	"github.com/anylane/anylane/tensor"
)

// A node is an operator of the file while it is being lowered. After a failure its methods hand out placeholders, so
// that a lowering need check nothing but what it indexes or loops over.
type node struct {
	*scope
	file            *onnxfile.Node
	opset           int64 // of the operator's domain
	attributes      map[string]*onnxfile.Attribute
	inputs, outputs []value
}

// value returns input i, which may be left out, a sequence or an optional.
func (n *node) value(i int) value {
	if i >= len(n.inputs) {
		return value{}
	}
	return n.inputs[i]
}

// optional returns input i, or nil when it is left out.
func (n *node) optional(i int) *ir.Value {
	if v := n.value(i); v.sequence != nil || v.present != nil {
		n.failf("input %d is a sequence or an optional, expected a tensor", i)
	}
	return n.decode(n.value(i)).tensor
}

// in returns input i.
func (n *node) in(i int) *ir.Value {
	v := n.optional(i)
	if v == nil {
		n.failf("input %d is missing", i)
	}
	return orPlaceholder(v)
}

// allInputs returns the inputs, of which there is at least one.
func (n *node) allInputs() []*ir.Value {
	list := make([]*ir.Value, max(1, len(n.inputs)))
	for i := range list {
		list[i] = n.in(i)
	}
	return list
}

// attributeOrInput returns a list of integers that older operator sets give as an attribute and newer ones as input i,
// or nil.
func (n *node) attributeOrInput(i int, name string) *ir.Value {
	if a := n.attributes[name]; a != nil {
		return ir.Ints(a.Ints...)
	}
	return n.optional(i)
}

// hasOutput reports whether the file names output i.
func (n *node) hasOutput(i int) bool { return i < len(n.file.Outputs) && n.file.Outputs[i] != "" }

// out appends to the outputs. One that is not wanted may be nil.
func (n *node) out(tensors ...*ir.Value) { n.outputs = append(n.outputs, values(tensors...)...) }

// outLike appends an output in the type of the first input.
func (n *node) outLike(y *ir.Value) { n.out(n.Cast(y, n.in(0).Type)) }

func values(tensors ...*ir.Value) []value {
	list := make([]value, len(tensors))
	for i, t := range tensors {
		list[i].tensor = t
	}
	return list
}

func (n *node) has(name string) bool { return n.attributes[name] != nil }

// required returns an attribute that has no default.
func (n *node) required(name string) *onnxfile.Attribute {
	if !n.has(name) {
		n.failf("the attribute %q is missing", name)
		return &onnxfile.Attribute{}
	}
	return n.attributes[name]
}

// singleElement returns the one element of an attribute.
func singleElement[T any](n *node, name, expected string, list []T, otherwise T) T {
	if len(list) != 1 {
		n.failf("the attribute %q is not %s", name, expected)
		return otherwise
	}
	return list[0]
}

// clampToInt32 keeps an integer within 32 bits, where its checks are the same on every system.
func clampToInt32(v int64) int { return int(min(max(v, -math.MaxInt32), math.MaxInt32)) }

func (n *node) integer(name string, otherwise int) int {
	if !n.has(name) {
		return otherwise
	}
	return clampToInt32(singleElement(n, name, "an integer", n.attributes[name].Ints, int64(otherwise)))
}

// positive returns an integer attribute that must be at least 1. With a default of 0 it is required.
func (n *node) positive(name string, otherwise int) int {
	v := n.integer(name, otherwise)
	if v < 1 {
		n.failf("the attribute %q is missing or below 1", name)
	}
	return max(v, 1)
}

func (n *node) flag(name string) bool { return n.integer(name, 0) != 0 }

func (n *node) float(name string, otherwise float64) float64 {
	if !n.has(name) {
		return otherwise
	}
	return float64(singleElement(n, name, "a float", n.attributes[name].Floats, float32(otherwise)))
}

func (n *node) text(name, otherwise string) string {
	if !n.has(name) {
		return otherwise
	}
	return singleElement(n, name, "a string", n.attributes[name].Strings, otherwise)
}

// integers returns a list, or nil when it is left out or empty.
func (n *node) integers(name string) (list []int) {
	if n.has(name) {
		for _, v := range n.attributes[name].Ints {
			list = append(list, clampToInt32(v))
		}
	}
	return list
}

// floats returns a list, or nil when it is left out or empty.
func (n *node) floats(name string) []float32 {
	if !n.has(name) {
		return nil
	}
	return slices.Clone(n.attributes[name].Floats)
}

// choice looks up a string attribute.
func choice[T any](n *node, name, otherwise string, options map[string]T) T {
	text := n.text(name, otherwise)
	chosen, ok := options[text]
	if !ok {
		n.refusef("%s %q is not supported", name, text)
	}
	return chosen
}

// elementType returns the type that an attribute names.
func (n *node) elementType(name string, otherwise tensor.Type) tensor.Type {
	if n.integer(name, 0) == 0 {
		return otherwise
	}
	typ, err := onnxfile.DataType(n.integer(name, 0)).TensorType()
	if err != nil {
		n.Fail(err)
		return tensor.Float32
	}
	return typ
}
