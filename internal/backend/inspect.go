package backend

import "context"

// An Inspector is a State that can stop between steps, so that each step's result can be checked.
type Inspector interface {
	State
	// Inspect is Run, but calls pause before each step and after the last, with no work in progress. An error from pause
	// ends the run.
	Inspect(ctx context.Context, p *Program, ports []Port, pause func(nextStep int) error) error
	// ReadBuffer and WriteBuffer copy bytes from and to a buffer of the program, during a pause.
	ReadBuffer(b *Buffer, offset int, into []byte) error
	WriteBuffer(b *Buffer, offset int, from []byte) error
}

// Compiled is the Work of an Inspector's steps.
type Compiled interface {
	// ProgramID is the same for all steps that run the same compiled code, in any process.
	ProgramID() string
}
