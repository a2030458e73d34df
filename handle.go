package anylane

import (
	"context"
	"errors"
	"runtime"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/plan"
)

var (
	errNoModel  = errors.New("the model is nil, or does not come from Load or Compile")
	errNoStream = errors.New("the stream is nil, or does not come from NewStream")
)

// A handle carries the cleanup that releases a model or a stream which the program has dropped without Close. The
// cleanup cannot be on the public struct, because a program may copy that; all copies share the handle. A method must
// keep the handle alive until it returns.
type handle[T resource] struct{ planned T }

// A resource may hold memory that the collector cannot free.
type resource interface {
	HoldsDeviceMemory() bool
	Abandon()
}

func newHandle[T resource](planned T) *handle[T] {
	h := &handle[T]{planned}
	if planned.HoldsDeviceMemory() {
		// A driver may block, which would hold up the program's other cleanups.
		runtime.AddCleanup(h, func(dropped T) { go dropped.Abandon() }, planned)
	}
	return h
}

func newModel(planned plan.Runnable, driver backend.Driver) *Model {
	m := backend.NewDevice[Model](driver)
	m.handle = newHandle(planned)
	m.runnerSlot = plan.NewRunnerSlot(runner{m.handle})
	return m
}

// runnerSlot lets package gpu run a Model, with no exported function for it.
type runnerSlot = plan.RunnerSlot

// A runner implements plan.Runner. Every run of a model passes through it.
type runner struct{ handle *handle[plan.Runnable] }

func (r runner) Run(ctx context.Context, request plan.Request) error {
	defer runtime.KeepAlive(r.handle) // or its cleanup could close the model during the run
	return publicError(r.handle.planned.Run(ctx, request))
}
