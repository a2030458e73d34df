package ref

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

func TestAResizeNeedsLittleMoreThanItsInputAndItsResult(t *testing.T) {
	const n = 1 << 12
	ones := slices.Repeat([]float32{1}, n)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	out, err := Eval(t.Context(), ops.Resize{}, tensor.Of(ones, 1, n), nil, nil, ir.Ints(n, 1).Const)
	runtime.ReadMemStats(&after)
	if err != nil || !slices.Equal(ir.Elements[float32](out[0]), ones) {
		t.Fatalf("got %v, %v", out, err)
	}
	if taken := after.TotalAlloc - before.TotalAlloc; taken > 100*n {
		t.Errorf("it took %d bytes for %d elements", taken, n)
	}
}

// One bin of this region has millions of samples, which the shapes do not show.
func TestAHugeRegionHoldsUpNeitherALoadNorARun(t *testing.T) {
	op := ops.RoiAlign{Height: 1, Width: 1, SpatialScale: 1}
	x, regions, images := tensor.New(tensor.Float32, 1, 1, 1, 256), tensor.Of([]float32{0, 0, 1e6, 1e6}, 1, 4), ir.Ints(0)
	b := ir.Builder{Fold: Fold}
	if y := b.Add(op, ir.Const(x), ir.Const(regions), images); b.Err != nil || y.Const != nil {
		t.Errorf("got %v and the constant %v, want a node", b.Err, y.Const)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	start := time.Now()
	_, err := Eval(ctx, op, x, regions, images.Const)
	if taken := time.Since(start); !errors.Is(err, context.DeadlineExceeded) || taken > 5*time.Second {
		t.Errorf("got %v after %v", err, taken)
	}
}
