package plan

import (
	"errors"
	"fmt"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// A model's variables are carried values that need no names: every stream carries each from its output to its input. Until
// a stream has run, or after a reset, the graph reads the initial value, which all runs share and none writes.

// ErrNeedsStream is in the error of a run that would lose a model's variables.
var ErrNeedsStream = errors.New("only a stream keeps that from one run to the next")

func withoutStreamError(variables []ir.Variable) error {
	for _, v := range variables {
		if v.NeedsStream {
			return fmt.Errorf("the model has state in variable %q, and %w; run it through NewStream(nil)", v.Name, ErrNeedsStream)
		}
	}
	return nil
}

// variableAt returns the variable that an input of the graph is, or nil if that is one of Inputs.
func (m *Model) variableAt(input int) *ir.Variable {
	if input < len(m.Inputs) {
		return nil
	}
	return &m.variables[input-len(m.Inputs)]
}

func copyOfVariable(v *ir.Variable, value *stageTensor) (*tensor.Tensor, error) {
	copied, err := value.clone()
	if err != nil {
		return nil, err
	}
	return v.AsDeclared(copied), nil
}

// carryVariables makes a new stream carry all the model's variables.
func (s *Stream) carryVariables() {
	m := s.model
	for i := range m.variables {
		s.carry(newCarriedValue(len(m.Inputs)+i, len(m.Outputs)+i))
	}
}

// A sessionVariable has what a run needs of a variable where no stream provides it.
type sessionVariable struct {
	initial   stageTensor
	discarded stageTensor // takes the value that a run without a stream leaves
}

func newSessionVariables(variables []ir.Variable) []sessionVariable {
	made := make([]sessionVariable, len(variables))
	for i, v := range variables {
		made[i] = sessionVariable{initial: stageTensor{host: v.Initial}, discarded: stageTensor{keepOnDevice: true}}
	}
	return made
}

// bindVariables hands the frame what each variable holds, and a place for what it will hold.
func (s *session) bindVariables(stream *Stream) error {
	in, out := s.frame.in[len(s.Inputs):], s.frame.out[len(s.Outputs):]
	for i := range s.ownVariables {
		own := &s.ownVariables[i]
		if stream == nil {
			in[i], out[i] = &own.initial, &own.discarded
			continue
		}

		c := stream.byInput[len(s.Inputs)+i]
		switch {
		case c.hasValue:
			in[i] = &c.current
		case stream.lost != nil:
			return stream.lost
		default:
			in[i] = &own.initial
		}
		out[i] = &c.next
	}
	return nil
}

// close releases what the session holds on a device.
func (s *session) close() error {
	err := s.frame.close()
	for i := range s.ownVariables {
		err = errors.Join(err, s.ownVariables[i].discarded.release())
	}
	return err
}
