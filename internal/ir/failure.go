package ir

// Failure ends a run with an error. It stands in for a branch that was found at load to be impossible, and declares the
// same outputs as the other branch.
type Failure struct {
	Err     error
	Outputs []Info
}

// DataDependent implements DataDependent.
func (Failure) DataDependent() {}

// Infer implements Op.
func (f Failure) Infer([]Info) ([]Info, error) { return f.Outputs, nil }
