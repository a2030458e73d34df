package gpu

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/clgpu"
)

// A Tuned is what [Tune] found for one shape of layer. Layer gives the sizes of its matrix product, and Kernel the
// fastest of the Tried kernels and work-group sizes. Default and Best are its times before and after.
type Tuned = clgpu.Tuned

// Tune looks for faster kernels for the convolutions and matrix products that have run on a device, at the shapes with
// which they ran. Load a model, run it once, tune, and load it again: the results serve later loads, in this process
// and, through the folder of [Cache], in others.
//
// A kernel is only taken if it agrees with the plain Go version. The budget is checked between kernels, and so may be
// passed by the time it takes to build and run one. Progress, which may be nil, is told the share that is done, from 0
// to 1. If the results cannot be saved they are returned with the error, and still serve this process.
func Tune(ctx context.Context, device *Device, budget time.Duration, progress func(done float64)) ([]Tuned, error) {
	driver, ok := backend.DriverOf(device).(*clgpu.Driver)
	switch {
	case !ok:
		return nil, errors.New("only a device from gpu.Open can be tuned")
	case ctx == nil:
		return nil, errors.New("the context is nil")
	case budget <= 0:
		return nil, fmt.Errorf("the budget for tuning is %v, expected more than 0", budget)
	case progress == nil:
		progress = func(float64) {}
	}
	return driver.Tune(ctx, budget, progress)
}
