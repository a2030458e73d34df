package layers

import (
	"context"
	"math/rand/v2"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/pages"
	"github.com/anylane/anylane/tensor"
)

// A random draws from the generator of package ref. With a seed every run has the same numbers, which it draws only once.
type random struct {
	ops.Random
	source    *rand.PCG
	generator *rand.Rand // on that source
	shape     []int
	seeded    []float32 // the first of those numbers
}

// Random returns a kernel for ops.Random.
func Random(op ops.Random) backend.DynamicKernel {
	source := rand.NewPCG(rand.Uint64(), rand.Uint64())
	return &random{Random: op, source: source, generator: rand.New(source)}
}

func (*random) Name() string { return "random" }

func (k *random) Run(ctx context.Context, in, out []*tensor.Tensor) error {
	if in[0].Type() == tensor.Int32 {
		k.shape = appendDimensions(k.shape[:0], ir.Elements[int32](in[0]))
	} else {
		k.shape = appendDimensions(k.shape[:0], ir.Elements[int64](in[0]))
	}
	data, err := task.ResetOutput(ctx, out[0], tensor.Float32, k.shape)
	if err != nil {
		return err
	}

	values := kernel.As[float32](data)
	switch {
	case !k.Seeded:
		return inPieces(ctx, len(values), func(first, end int) { k.draw(values[first:end]) })
	case len(values) <= len(k.seeded):
		return inPieces(ctx, len(values), func(first, end int) { copy(values[first:end], k.seeded[first:]) })
	}

	k.seeded = nil // so that the collector can reuse it
	count := len(values)
	kept, err := pages.Await(ctx, func() []float32 { return pages.Make[float32](count) })
	if err != nil {
		return err
	}
	k.source.Seed(k.Seed, 0)
	err = inPieces(ctx, count, func(first, end int) {
		k.draw(values[first:end])
		copy(kept[first:end], values[first:])
	})
	if err == nil {
		k.seeded = kept
	}
	return err
}

func appendDimensions[T int32 | int64](shape []int, dimensions []T) []int {
	for _, d := range dimensions {
		shape = append(shape, int(d))
	}
	return shape
}

// inPieces works through so many numbers, and looks at the context every millisecond or sooner.
func inPieces(ctx context.Context, count int, work func(first, end int)) error {
	const piece = 1 << 16
	for first := 0; first < count && ctx.Err() == nil; first += piece {
		work(first, first+min(piece, count-first))
	}
	return ctx.Err()
}

func (k *random) draw(values []float32) {
	switch {
	case k.Normal:
		for i := range values {
			values[i] = float32(k.generator.NormFloat64())
		}
	case k.Seeded:
		for i := range values {
			values[i] = k.generator.Float32()
		}
	default:
		source := *k.source // which can then stay in registers
		for ; len(values) >= 2; values = values[2:] {
			bits := source.Uint64()
			values[0], values[1] = float32(int32(bits>>40))*0x1p-24, float32(int32(bits&(1<<24-1)))*0x1p-24
		}
		*k.source = source
		if len(values) == 1 {
			values[0] = k.generator.Float32()
		}
	}
}
