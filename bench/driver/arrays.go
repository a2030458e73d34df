package main

import (
	"github.com/anylane/anylane"
	"github.com/anylane/anylane/tensor"
)

// An Array is a tensor as it crosses the pipe. Go and NumPy have the same names for its types.
type Array struct {
	Type  string
	Shape []int
	Data  []byte
}

func decode(arrays map[string]Array) anylane.Tensors {
	types := map[string]tensor.Type{}
	for t := tensor.Float32; t.Bits() > 0; t++ {
		types[t.String()] = t
	}
	tensors := anylane.Tensors{}
	for name, a := range arrays {
		tensors[name] = tensor.OfBytes(types[a.Type], a.Data, a.Shape...)
	}
	return tensors
}

func encode(tensors anylane.Tensors) map[string]Array {
	arrays := map[string]Array{}
	for name, t := range tensors {
		arrays[name] = Array{t.Type().String(), t.Shape(), t.Bytes()}
	}
	return arrays
}
