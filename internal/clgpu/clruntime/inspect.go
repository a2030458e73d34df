package clruntime

import (
	"context"
	"errors"
	"fmt"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/opencl"
)

// Inspect implements backend.Inspector.
func (s *State) Inspect(ctx context.Context, p *backend.Program, ports []backend.Port, pause func(int) error) error {
	s.pause = pause
	defer func() { s.pause = nil }()
	return s.attempt(ctx, p, ports, nil)
}

// enqueueWithPauses is enqueue for Inspect.
func (s *State) enqueueWithPauses(ctx context.Context, ports []backend.Port) error {
	for _, input := range s.uploads {
		if err := s.upload(s.queue, input, ports[input].Host); err != nil {
			return err
		}
	}
	if err := s.queue.Finish(); err != nil {
		return err
	}

	for i, step := range s.program.Steps {
		if err := s.pause(i); err != nil {
			return err
		}
		if err := errors.Join(s.launch(s.queue, s.steps[i], i, false), s.queue.Finish()); err != nil {
			return fmt.Errorf("%s: %w", step.Node, err)
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	return s.pause(len(s.program.Steps))
}

// ReadBuffer implements backend.Inspector.
func (s *State) ReadBuffer(b *backend.Buffer, offset int, into []byte) error {
	return s.queue.Read(s.allocationOf(b), b.Offset+offset, into)
}

// WriteBuffer implements backend.Inspector.
func (s *State) WriteBuffer(b *backend.Buffer, offset int, from []byte) error {
	return s.queue.Write(s.allocationOf(b), b.Offset+offset, from)
}

func (s *State) allocationOf(b *backend.Buffer) *opencl.Buffer {
	return s.resolve(&argument{kind: bufferArgument, buffer: b}, 0).buffer
}

// ProgramID implements backend.Compiled.
func (l *Launch) ProgramID() string { return l.program.ID() }
