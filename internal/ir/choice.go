package ir

import (
	"fmt"
	"maps"
	"slices"
)

// An ImportChoice says how the caller wants a file to be read. The zero value takes it as it is.
type ImportChoice struct {
	Signature string           // the entry point of a TFLite file; "" is its first graph, with the tensors' names
	Shapes    map[string]Shape // by input, in place of the declared ones
}

// IsZero reports whether the choice changes nothing.
func (c ImportChoice) IsZero() bool { return c.Signature == "" && c.Shapes == nil }

// Resize gives a model's inputs the chosen shapes. It changes no slice that a port shares with others.
func (c ImportChoice) Resize(inputs []Port) error {
	var names []string
	indexOf := map[string]int{}
	for i, port := range inputs {
		names = append(names, port.Name)
		indexOf[port.Name] = i
	}

	for _, name := range slices.Sorted(maps.Keys(c.Shapes)) {
		i, exists := indexOf[name]
		if !exists {
			return fmt.Errorf("a shape is given for %q, expected one of the inputs %q", name, names)
		}
		if err := inputs[i].resize(c.Shapes[name]); err != nil {
			return fmt.Errorf("the shape %v is given for input %q: %w", []int(c.Shapes[name]), name, err)
		}
	}
	return nil
}

func (p *Port) resize(shape Shape) error {
	// An old converter declares an input of any rank as a scalar.
	if len(p.Shape) > 0 && len(shape) != len(p.Shape) {
		return fmt.Errorf("it has %d dimensions, expected %d", len(shape), len(p.Shape))
	}
	if slices.ContainsFunc(shape, func(size int) bool { return size < Unknown }) {
		return fmt.Errorf("a size is negative, expected 0 or more, or %d for one that varies", Unknown)
	}

	names := make([]string, len(shape))
	for axis, name := range p.DimNames {
		if shape[axis] == Unknown && p.Shape[axis] == Unknown {
			names[axis] = name
		}
	}
	p.Shape, p.DimNames, p.Unranked = slices.Clone(shape), names, false
	return nil
}

// ResizeError explains an inconsistent graph by the chosen shapes, where the file itself would otherwise be blamed.
func ResizeError(cause error) error {
	return fmt.Errorf("the model does not work at the given input shapes, since it may have its own sizes built in: %w", cause)
}

// An OutputChoice says which part of a model's outputs the caller wants. The zero value wants all of them, whole.
type OutputChoice struct {
	Only         []string // the outputs to keep; nil keeps all
	LastPosition []string // the outputs, [batch, positions, features], of which to keep only the last position
}
