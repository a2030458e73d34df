package ir

// An OutputChoice says which part of a model's outputs the caller wants. The zero value wants all of them, whole.
type OutputChoice struct {
	Only         []string // the outputs to keep; nil keeps all
	LastPosition []string // the outputs, [batch, positions, features], of which to keep only the last position
}
