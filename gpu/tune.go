package gpu

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/selfcheck"
)

// A Tuned is what [Tune] found for one shape of layer.
type Tuned struct {
	Layer         string        // the sizes of its matrix product
	Kernel        string        // the fastest that gave the right answer
	Default, Best time.Duration // for the default kernel and for that one
	Tried         int           // how many kernels and work-group sizes were timed
}

// Tune is the autotuner. It looks for faster kernels for the convolutions and matrix products that have run on a
// device, at the shapes with which they ran. Load a model, run it once, tune, and load it again: the results serve
// later loads, in this process and, through the folder of [Cache], in others.
//
// A kernel is only taken if it agrees with the reference kernel. The budget is checked between kernels, and so may be
// passed by the time it takes to build and run one. Progress, which may be nil, is told the share that is done, from 0
// to 1. If the results cannot be saved they are returned with the error, and still serve this process. If
// ctx ends, the layers that were finished are saved and returned with its error.
func Tune(ctx context.Context, device *Device, budget time.Duration, progress func(done float64)) ([]Tuned, error) {
	driver := selfcheck.GPUOf(backend.DriverOf(device))
	switch {
	case driver == nil:
		return nil, errors.New("only a device from gpu.Open can be tuned")
	case ctx == nil:
		return nil, errors.New("the context is nil")
	case budget <= 0:
		return nil, fmt.Errorf("the budget for tuning is %v, expected more than 0", budget)
	case progress == nil:
		progress = func(float64) {}
	}

	found, err := driver.Tune(ctx, budget, progress)
	var results []Tuned
	for _, r := range found {
		results = append(results, Tuned(r))
	}
	return results, err
}
