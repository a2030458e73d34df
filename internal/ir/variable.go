package ir

import (
	"fmt"

	"github.com/anylane/anylane/tensor"
)

// A Variable is state that a model keeps from one run to the next. The model's graph takes it as an input and returns
// its next value as an output, each after those that the caller sees.
type Variable struct {
	Port
	Initial *tensor.Tensor // on the heap, and never changed
	// NeedsStream says that a run without a stream is an error. Otherwise such a run starts from Initial.
	NeedsStream bool
	// IsRaised says that the file's variable is int8, and the graph's the uint8 that is greater by 128.
	IsRaised bool
}

// Unsigned returns an int8 variable as one that IsRaised.
func (v Variable) Unsigned() Variable {
	v.Type, v.ZeroPoint, v.IsRaised = tensor.Uint8, v.ZeroPoint+128, true
	v.Initial = flipSigns(Allocated(v.Initial.Clone()), tensor.Uint8)
	return v
}

// AsDeclared returns a value of the variable in the type that the file gives it. It may overwrite its argument.
func (v Variable) AsDeclared(value *tensor.Tensor) *tensor.Tensor {
	if !v.IsRaised {
		return value
	}
	return flipSigns(value, tensor.Int8)
}

func flipSigns(t *tensor.Tensor, to tensor.Type) *tensor.Tensor {
	data := t.Bytes()
	for i := range data {
		data[i] ^= 0x80
	}
	return tensor.OfBytes(to, data, t.Shape()...)
}

// A threadedVariable is a variable with the values that it has before and after a run.
type threadedVariable struct {
	Variable
	before, after *Value
}

// UniqueNames has the names that are taken.
type UniqueNames map[string]bool

// Take returns a name as it is or, if it is empty or taken, with "#" and the number of names before it.
func (taken UniqueNames) Take(name string) string {
	for name == "" || taken[name] {
		name += fmt.Sprint("#", len(taken))
	}
	taken[name] = true
	return name
}
