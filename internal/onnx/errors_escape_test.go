package onnx_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/onnx"
	"github.com/anylane/anylane/internal/onnx/lowering"
	"github.com/anylane/anylane/tensor"
)

// controlCodes would move a terminal's cursor, or start a false line in a log. Quoting changes each of its parts.
const controlCodes = "\x1b[2J\n<\u009b\u202e"

func withControlCodes(data []byte, paths ...[]protowire.Number) []byte {
	for _, path := range paths {
		data = edit(data, func(contents []byte) []byte {
			if len(contents) == 0 { // an input that is left out
				return message(path[len(path)-1])
			}
			return text(path[len(path)-1], string(contents)+controlCodes)
		}, path...)
	}
	return data
}

func TestErrorsEscapeTheModelsNames(t *testing.T) {
	// Of values, nodes and dimensions, which the model may call what it likes.
	names := [][]protowire.Number{{7, 1, 1}, {7, 1, 2}, {7, 1, 3}, {7, 5, 8}, {7, 11, 1}, {7, 12, 1}, {7, 11, 2, 1, 2, 1, 2}}
	// Of operators, domains and attributes, and attributes' texts, which it may not.
	words := [][]protowire.Number{{7, 1, 4}, {7, 1, 7}, {8, 1}, {7, 1, 5, 1}, {7, 1, 5, 4}, {7, 1, 5, 9}, {25, 1}, {25, 7, 4}}
	escaped := 0
	check := func(err error) {
		if err == nil {
			return
		}
		if strings.ContainsAny(err.Error(), "\x1b\u009b\u202e") || strings.Contains(err.Error(), "\n<") {
			t.Errorf("%q", err)
		}
		escaped += min(strings.Count(err.Error(), `\x1b`), 1)
	}
	try := func(data []byte) {
		g, err := anylane.ReadBytes(data)
		check(err)
		if err == nil {
			check(anylane.Validate(g))
		}
	}
	m, rows := mutator{rand.New(rand.NewPCG(3, 4))}, lowering.OperatorRows()
	for _, c := range recordedCases(t) {
		try(withControlCodes(m.mutate(c, rows), names...))
		for _, word := range words {
			if data := withControlCodes(c.model, word); !slices.Equal(data, c.model) {
				try(withControlCodes(data, names...))
			}
		}
	}
	for _, row := range rows {
		try(withControlCodes(m.randomNode(row), names...))
	}
	sum := withControlCodes(model(input("a", float32Type, -1), input("b", float32Type, -1), node("Add", "a,b", "y"),
		output("y")),
		names...)
	loaded, err := anylane.LoadBytes(sum)
	if err != nil {
		t.Fatal(err)
	}
	defer loaded.Close()
	for _, in := range []anylane.Tensors{
		{}, {"c": tensor.New(tensor.Float32, 1)},
		{"a" + controlCodes: tensor.New(tensor.Float32, 2), "b" + controlCodes: tensor.New(tensor.Float32, 3)},
		{"a" + controlCodes: tensor.New(tensor.Float32, 2, 2), "b" + controlCodes: nil},
	} {
		_, err := loaded.Run(t.Context(), in)
		check(err)
	}
	_, err = loaded.NewStream(map[string]string{"z": "c"})
	check(err)
	if escaped < 500 {
		t.Errorf("only %d errors held a name", escaped)
	}
}

func TestAFailedDownloadOfWeightsIsNamed(t *testing.T) {
	folder := fstest.MapFS{
		"pointer": {Data: []byte("version https://git-lfs.github.com/spec/v1\n")}, "half": {Data: make([]byte, 200)},
		"a\x1b": {Data: make([]byte, 400)},
	}
	for location, want := range map[string]string{
		"pointer": "Git LFS pointer", "half": "cut short", "a\x1b": `"a\x1b", has a control character`,
	} {
		weights := initialiser("w", float32Type, []int64{100}, number(14, 1),
			message(13, text(1, "location"), text(2, location)))
		_, err := onnx.Import(ir.Load{}, model(weights, node("Relu", "w", "y"), output("y")), folder, ir.Limits{})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v", location, err)
		}
	}
}
