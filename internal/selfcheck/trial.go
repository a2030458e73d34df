package selfcheck

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/plan"
	"github.com/anylane/anylane/tensor"
)

const (
	// A device is timed for minTiming, in which a phone raises its clock. It makes at least minRuns, of which the first
	// plans and allocates.
	minTiming = 100 * time.Millisecond
	minRuns   = 3
	// maxMadeUpBytes bounds the inputs that a load makes up.
	maxMadeUpBytes = 64 << 20
)

// trial checks the GPU on some inputs and times it beside the CPU. It moves the model to the CPU unless the GPU wins.
func (m *model) trial(ctx context.Context, in plan.Tensors) error {
	defer m.catchUp.noteIfInterrupted(ctx)
	request := plan.Request{In: in, Out: plan.Tensors{}, IsRehearsal: true}
	request.Checker = &checker{model: m, agreed: map[string]bool{}, isRehearsal: true}
	err := m.gpu.Run(ctx, request)
	m.closeReference()
	if err != nil {
		return err
	}

	request.Checker = nil
	gpuTime, err := timeRuns(ctx, m.gpu, request)
	if err != nil {
		return err
	}
	cpu, err := m.compileForCPU(ctx, "")
	if err != nil {
		return err
	}
	cpuTime, err := timeRuns(ctx, cpu, request)
	if err != nil {
		return errors.Join(err, cpu.Close())
	}

	if gpuTime >= cpuTime {
		cpu.Reason = fmt.Sprintf("%s is slower than the CPU for this model (%.3g ms against %.3g ms)",
			m.device.Name(), 1e3*gpuTime.Seconds(), 1e3*cpuTime.Seconds())
	}
	m.verdict.update(func(f *findings) { f.Timed, f.Slower = true, cpu.Reason })
	if cpu.Reason == "" {
		return cpu.Close()
	}
	m.moveTo(cpu)
	return nil
}

// timeRuns is a variable so that tests can choose the winner.
var timeRuns = fastestRun

func fastestRun(ctx context.Context, model *plan.Model, request plan.Request) (time.Duration, error) {
	return Fastest(minRuns, minTiming, func() error { return model.Run(ctx, request) })
}

// Fastest calls run at least so often and for at least so long. It returns the least time, which a busy machine disturbs
// less than the median.
func Fastest(leastRuns int, leastTime time.Duration, run func() error) (time.Duration, error) {
	fastest, spent := time.Duration(math.MaxInt64), time.Duration(0)
	for runs := 0; runs < leastRuns || spent < leastTime; runs++ {
		start := time.Now()
		if err := run(); err != nil {
			return 0, err
		}
		took := time.Since(start)
		fastest, spent = min(fastest, took), spent+took
	}
	return fastest, nil
}

// madeUpInputs returns inputs that stand for any that a model can have, or else nil: shapes that vary decide which device
// is faster, and wider integers may be sizes, indices or a choice of branch.
func madeUpInputs(ports []ir.Port) plan.Tensors {
	in, room := plan.Tensors{}, maxMadeUpBytes
	for i, port := range ports {
		size, err := tensor.Size(port.Type, port.Shape...)
		if err != nil || port.Unranked || !takesNoise(port.Type) || size > room {
			return nil
		}
		room -= size
		in[port.Name] = ir.Zeros(port.Type, port.Shape...)
		fillWithNoise(in[port.Name], i)
	}
	return in
}

func takesNoise(t tensor.Type) bool { return ir.IsFloat(t) || ir.Is8Bit(t) }

// fillWithNoise gives floats values from 0 to 1, and bytes any. They are the same for a seed.
func fillWithNoise(t *tensor.Tensor, seed int) {
	random, limit := rand.New(rand.NewPCG(uint64(seed), 1)), 1.0
	if ir.Is8Bit(t.Type()) {
		limit = 256
	}
	for first := 0; first < t.Len(); first += chunkElements {
		chunk := chunkOf(t, first)
		values := make([]float64, chunk.Len())
		for i := range values {
			values[i] = limit * random.Float64()
		}
		ir.StoreFloats(chunk, values)
	}
}
