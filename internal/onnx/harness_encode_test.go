package onnx_test

import (
	"math"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
)

// These write the messages of onnx.proto, so that a test can spell out a model, valid or not.

const (
	float32Type  = 1
	uint8Type    = 2
	int8Type     = 3
	int64Type    = 7
	stringType   = 8
	boolType     = 9
	float16Type  = 10
	bfloat16Type = 16
)

// message encodes a field that holds the joined parts.
func message(field protowire.Number, parts ...[]byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, field, protowire.BytesType), slices.Concat(parts...))
}

func text(field protowire.Number, s string) []byte { return message(field, []byte(s)) }

func number(field protowire.Number, values ...int64) (encoded []byte) {
	for _, v := range values {
		encoded = protowire.AppendVarint(protowire.AppendTag(encoded, field, protowire.VarintType), uint64(v))
	}
	return encoded
}

func model(graph ...[]byte) []byte { return append(message(7, graph...), message(8, number(2, 18))...) }

// function follows a model. It takes "in" and gives "out".
func function(name string, nodes ...[]byte) []byte {
	body := edit(slices.Concat(nodes...), func(node []byte) []byte { return message(7, node) }, 1)
	return message(25, text(1, name), text(4, "in"), text(5, "out"), body, message(9, number(2, 18)))
}

// node takes its inputs and outputs as names between commas.
func node(kind, inputs, outputs string, attributes ...[]byte) []byte {
	for field, names := range []string{1: inputs, 2: outputs} {
		for _, name := range strings.FieldsFunc(names, func(r rune) bool { return r == ',' }) {
			attributes = append(attributes, text(protowire.Number(field), name))
		}
	}
	return message(1, append(attributes, text(4, kind))...)
}

func intAttribute(name string, values ...int64) []byte {
	return message(5, text(1, name), number(8, values...))
}

func floatAttribute(name string, v float32) []byte {
	return message(5, text(1, name), protowire.AppendFixed32([]byte{2<<3 | 5}, math.Float32bits(v)))
}

func textAttribute(name, s string) []byte { return message(5, text(1, name), text(4, s)) }

func graphAttribute(name string, graph ...[]byte) []byte {
	return message(5, text(1, name), message(6, graph...))
}

func input(name string, typ int64, dims ...int64) []byte {
	var shape []byte
	for _, d := range dims {
		shape = append(shape, message(1, number(1, d))...)
	}
	return message(11, text(1, name), message(2, message(1, number(1, typ), message(2, shape))))
}

func output(name string) []byte { return message(12, text(1, name)) }

func initialiser(name string, typ int64, dims []int64, contents ...[]byte) []byte {
	return message(5, append(contents, text(8, name), number(2, typ), number(1, dims...))...)
}
