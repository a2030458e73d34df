package tflite

import (
	"maps"
	"slices"

	"github.com/anylane/anylane/internal/ir"
)

var (
	Builtins     = builtins
	OptionFields = optionFields
)

// A Family lists supported operators.
type Family struct {
	Title     string
	Operators []string
}

func Families() (all []Family) {
	for _, f := range families() {
		all = append(all, Family{f.title, slices.Sorted(maps.Keys(f.table))})
	}
	return all
}

// ImportOpen is Import as if the file left open all but the last dimension of each input.
func ImportOpen(load ir.Load, data []byte, limits ir.Limits) (*ir.Model, error) {
	f, err := readFile(load, data, limits)
	if err != nil {
		return nil, err
	}
	for _, index := range f.graphs[0].inputs {
		if t := &f.graphs[0].tensors[index]; len(t.shape) > 0 {
			t.signature = append(ir.UnknownShape(len(t.shape)-1), t.shape[len(t.shape)-1])
		}
	}
	return f.model()
}
