package plan

import "context"

// A Runner runs a public model, and returns public errors.
type Runner interface {
	Run(ctx context.Context, r Request) error
}

// A RunnerSlot is the runner inside anylane.Model or anylane.Stream, which embed it like a backend.DriverSlot.
type RunnerSlot struct{ runner Runner }

// NewRunnerSlot returns a slot that holds r.
func NewRunnerSlot(r Runner) RunnerSlot { return RunnerSlot{r} }

func (s *RunnerSlot) heldRunner() Runner { return s.runner }

// hasRunner is a pointer to a type that embeds a RunnerSlot.
type hasRunner[T any] interface {
	*T
	heldRunner() Runner
}

// RunnerOf returns the runner in a public model. It is nil for a nil or zero one.
func RunnerOf[T any, P hasRunner[T]](public P) Runner {
	if public == nil {
		return nil
	}
	return public.heldRunner()
}
