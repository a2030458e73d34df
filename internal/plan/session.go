package plan

import (
	"cmp"
	"context"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// Tensors are the inputs or the outputs of a run, by name.
type Tensors = map[string]*tensor.Tensor

// A session is all the mutable state of one run at a time. It binds the caller's tensors to an execution frame. A model
// keeps its idle sessions in a pool, so that a warm run allocates nothing.
type session struct {
	*Model
	frame   *executionFrame
	in, out []stageTensor  // hold the caller's tensors during a run
	given   []*stageTensor // each input of the run, wherever it came from

	// An output that shares memory with an input or an earlier output is written to staging, and copied out after the
	// run.
	aliases aliasFinder
	staging []stageTensor // for each output
	staged  []int         // the outputs that use it in this run

	ownVariables []sessionVariable

	borrowed []borrowedPort // for each input and then each output; made on first need

	use, stagingUse, mirrorUse highWaterMark
	checkedAt                  uint64 // the sweep at which expired was last called
}

func (m *Model) newSession() (*session, error) {
	f, err := m.graph.newFrame()
	if err != nil {
		return nil, err
	}
	f.budget = &runBudget{Limits: m.limits}
	f.sequences = newSequenceStore(f.budget)

	return &session{
		Model:   m,
		frame:   f,
		in:      make([]stageTensor, len(m.Inputs)),
		out:     make([]stageTensor, len(m.Outputs)),
		given:   make([]*stageTensor, len(f.in)),
		staging: make([]stageTensor, len(m.Outputs)),

		ownVariables: newSessionVariables(m.variables),
	}, nil
}

func (s *session) run(ctx context.Context, r *Request) error {
	defer s.unbind()

	borrows := len(r.DeviceIn)+len(r.DeviceOut) > 0
	if borrows {
		defer s.returnBorrowed()
		if err := s.borrow(r); err != nil {
			return err
		}
	}
	if err := s.bindInputs(r.In, r.Stream); err != nil {
		return err
	}
	if err := s.bindVariables(r.Stream); err != nil {
		return err
	}
	s.bindOutputs(r.Out, r.Stream)
	if borrows {
		if err := s.checkBorrowedOverlaps(); err != nil {
			return err
		}
	}

	s.frame.budget.beginRun()
	s.frame.sequences.Reset()
	s.frame.checker = r.Checker
	copy(s.given, s.frame.in)
	if err := s.frame.runStages(ctx, r.Profile); err != nil {
		return err
	}

	if err := r.Stream.keepForPlaceholders(s.given); err != nil {
		return err
	}
	if borrows {
		if err := s.finishBorrowedOutputs(r.DeviceOut); err != nil {
			return err
		}
	}
	s.copyStagedOutputs(r.Out)
	if r.Deliver != nil {
		if err := r.Deliver(); err != nil {
			return err
		}
	}
	r.Stream.advance()
	return nil
}

// unbind drops the caller's tensors, which an idle session would otherwise keep from being freed.
func (s *session) unbind() {
	clear(s.in)
	clear(s.out)
	clear(s.given)
	s.frame.unbind()
}

// bindOutputs decides where each output is written: in the stream, in the caller's buffer or tensor, or in staging. It
// adds to out the tensors that are missing.
func (s *session) bindOutputs(out Tensors, stream *Stream) {
	for i := range s.Outputs {
		if elsewhere := cmp.Or(stream.output(i), s.borrowedTensor(len(s.Inputs)+i)); elsewhere != nil {
			s.frame.out[i] = elsewhere
			continue
		}

		name := s.Outputs[i].Name
		t := out[name]
		if t == nil {
			t = new(tensor.Tensor)
			out[name] = t
		}
		s.out[i].host = t
		s.frame.out[i] = &s.out[i]
	}

	s.staged = s.staged[:0]
	for i, aliased := range s.aliases.find(s.in, s.out) {
		if aliased {
			s.frame.out[i] = &s.staging[i]
			s.staged = append(s.staged, i)
		}
	}
}

// copyStagedOutputs copies each staged output to the caller's tensor. If that would overwrite an earlier output, it
// puts a new tensor in out instead.
func (s *session) copyStagedOutputs(out Tensors) {
	var overlapsOutput []bool
	if len(s.staged) > 0 {
		overlapsOutput = s.aliases.find(nil, s.out)
	}

	bytes := 0.0
	for _, i := range s.staged {
		result := s.staging[i].host
		bytes += float64(len(result.Bytes()))
		if overlapsOutput[i] {
			out[s.Outputs[i].Name] = ir.Allocated(result.Clone())
		} else {
			s.out[i].copyFrom(result)
		}
	}
	s.frame.budget.track(&s.stagingUse, bytes)
}
