package onnx_test

import (
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/onnx/onnxfile"
)

// edit replaces each field at the end of a path of field numbers by what change makes of its contents.
func edit(data []byte, change func(contents []byte) []byte, path ...protowire.Number) (edited []byte) {
	for len(data) > 0 {
		number, _, size := protowire.ConsumeField(data)
		field := data[:size]
		data = data[size:]
		if number == path[0] {
			contents, _ := protowire.ConsumeBytes(field[protowire.SizeTag(number):])
			if len(path) == 1 {
				field = change(contents)
			} else {
				field = message(number, edit(contents, change, path[1:]...))
			}
		}
		edited = append(edited, field...)
	}
	return edited
}

// A variant rewrites a model, given its encoded inputs, so that less or more is known at load. The answers must not
// change. It also returns the inputs that are still needed.
type variant func(model []byte, inputs [][]byte) ([]byte, [][]byte)

func asDeclared(model []byte, inputs [][]byte) ([]byte, [][]byte) { return model, inputs }

var variants = map[string]variant{
	"unknown dimensions": func(model []byte, inputs [][]byte) ([]byte, [][]byte) {
		return edit(model, func([]byte) []byte { return message(1) }, 7, 11, 2, 1, 2, 1), inputs
	},
	"unknown ranks": func(model []byte, inputs [][]byte) ([]byte, [][]byte) {
		return edit(model, func([]byte) []byte { return nil }, 7, 11, 2, 1, 2), inputs
	},
	"constant parameters": func(model []byte, inputs [][]byte) ([]byte, [][]byte) {
		return frozen(model, inputs, min(1, len(inputs)))
	},
	"constant inputs": func(model []byte, inputs [][]byte) ([]byte, [][]byte) { return frozen(model, inputs, 0) },
}

// frozen turns all but the first few inputs into initialisers.
func frozen(model []byte, inputs [][]byte, free int) ([]byte, [][]byte) {
	summary, _ := onnxfile.Describe(model, ir.Limits{})
	var initialisers []byte
	for i := free; i < len(inputs); i++ {
		initialisers = append(initialisers, message(5, inputs[i], text(8, summary.Inputs[i].Name))...)
	}
	return edit(model, func(graph []byte) []byte { return message(7, graph, initialisers) }, 7), inputs[:free]
}
