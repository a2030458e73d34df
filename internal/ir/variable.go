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
