// Package tinyonnx writes small ONNX files, for tests that must hand a file to a program.
package tinyonnx

import (
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// ONNX's numbers for element types.
const (
	Float = 1
	Uint8 = 2
	Int64 = 7
)

// Field encodes a number, a string, or a message made of other fields.
func Field(number protowire.Number, value any, more ...[]byte) []byte {
	if n, ok := value.(int); ok {
		return protowire.AppendVarint(protowire.AppendTag(nil, number, protowire.VarintType), uint64(n))
	}
	data, ok := value.([]byte)
	if !ok {
		data = []byte(value.(string))
	}
	data = append(data, slices.Concat(more...)...)
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), data)
}

// Input takes a number or a name for each dimension.
func Input(name string, element int, dims ...any) []byte {
	var shape []byte
	for _, d := range dims {
		kind := protowire.Number(1)
		if _, named := d.(string); named {
			kind = 2
		}
		shape = append(shape, Field(1, Field(kind, d))...)
	}
	return Field(11, Field(1, name), Field(2, Field(1, Field(1, element), Field(2, shape))))
}

// Weights is an initialiser with raw data.
func Weights(name string, element int, data []byte, dims ...int) []byte {
	head := slices.Concat(Field(2, element), Field(8, name))
	for _, d := range dims {
		head = append(head, Field(1, d)...)
	}
	return Field(5, head, Field(9, data))
}

// Output is a node, and an output of the graph that has the node's name.
func Output(name, operator string, operands ...string) []byte {
	node := slices.Concat(Field(2, name), Field(3, name), Field(4, operator))
	for _, operand := range operands {
		node = append(node, Field(1, operand)...)
	}
	return append(Field(1, node), Field(12, Field(1, name))...)
}

// Model returns the file for a graph of inputs, weights and outputs.
func Model(parts ...[]byte) []byte {
	return slices.Concat(Field(1, 8), Field(2, "test"), Field(7, slices.Concat(parts...)), Field(8, Field(2, 17)))
}

// Pair has the vectors a and b as inputs, and their difference and sum as outputs.
func Pair() []byte {
	return Model(Input("a", Float, "n"), Input("b", Float, "n"), Output("difference", "Sub", "a", "b"), Output("sum", "Add", "a", "b"))
}
