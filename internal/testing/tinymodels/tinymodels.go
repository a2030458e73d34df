// Package tinymodels makes folders of models of text and speech whose results can be worked out by hand, for tests.
package tinymodels

import (
	"encoding/json"
	"slices"
	"testing/fstest"

	"github.com/anylane/anylane/internal/testing/tinyonnx"
	"github.com/anylane/anylane/tensor"
)

// Object is one in JSON.
type Object = map[string]any

// JSON returns a file that holds a value.
func JSON(value any) *fstest.MapFile {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return &fstest.MapFile{Data: data}
}

func specialTokens(first int, spellings ...string) (tokens []Object) {
	for i, spelling := range spellings {
		tokens = append(tokens, Object{
			"id": first + i, "content": spelling, "special": true,
			"single_word": false, "lstrip": false, "rstrip": false, "normalized": false,
		})
	}
	return tokens
}

// node has one output, and at most one integer attribute as a name and a value.
func node(name, operator string, operands []string, attribute ...any) []byte {
	fields := slices.Concat(tinyonnx.Field(2, name), tinyonnx.Field(4, operator))
	for _, operand := range operands {
		fields = append(fields, tinyonnx.Field(1, operand)...)
	}
	if attribute != nil {
		const integer = 2
		fields = append(fields, tinyonnx.Field(5, tinyonnx.Field(1, attribute[0]), tinyonnx.Field(3, attribute[1]),
			tinyonnx.Field(20, integer))...)
	}
	return tinyonnx.Field(1, fields)
}

func of(operands ...string) []string { return operands }

func toFloat(name, operand string) []byte {
	return node(name, "Cast", of(operand), "to", tinyonnx.Float)
}

func integers(name string, values ...int64) []byte {
	return tinyonnx.Weights(name, tinyonnx.Int64, tensor.Of(values, len(values)).Bytes(), len(values))
}

func file(parts ...[]byte) *fstest.MapFile { return &fstest.MapFile{Data: tinyonnx.Model(parts...)} }
