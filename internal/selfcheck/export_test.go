package selfcheck

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/plan"
)

// ChooseWinner makes the GPU twice as fast as the CPU, or else half as fast. Each is still run.
func ChooseWinner(t testing.TB, gpuWins bool) {
	timeRuns = func(ctx context.Context, model *plan.Model, request plan.Request) (time.Duration, error) {
		took := time.Millisecond
		if strings.HasPrefix(model.Device, "CPU") == gpuWins {
			took *= 2
		}
		return took, model.Run(ctx, request)
	}
	t.Cleanup(func() { timeRuns = fastestRun })
}

// Unchecked returns a device's GPU, as if its driver were proven.
func Unchecked(device *anylane.Device) *anylane.Device {
	return backend.NewDevice[anylane.Device](GPUOf(backend.DriverOf(device)))
}

// Restart forgets what only a process remembers.
func Restart() {
	skipped.Clear()
	retried.Clear()
}

// SlowTiming makes a timing miss any deadline that is nearer than length. It comes after ChooseWinner.
func SlowTiming(length time.Duration) {
	fast := timeRuns
	timeRuns = func(ctx context.Context, model *plan.Model, request plan.Request) (time.Duration, error) {
		if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) < length {
			<-ctx.Done()
		}
		return fast(ctx, model, request)
	}
}
