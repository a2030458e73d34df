package recurrent

import (
	"github.com/anylane/anylane/internal/cpu/gemm"
	"github.com/anylane/anylane/internal/cpu/kernel/isa"
	"github.com/anylane/anylane/internal/cpu/kernel/matrix"
	"github.com/anylane/anylane/internal/cpu/task"
)

// Threads take whole sequences if there are enough, and the weights fit in the L2 of each. Otherwise one thread goes through
// the steps, and shares each product by columns. Every thread then keeps its own part of the weights in its L2.

const (
	// leastSharedWeights take about 5 µs from L2, which is twice what it costs to share a product.
	leastSharedWeights = 128 << 10
	// leastShare is the weights that are worth a further thread.
	leastShare = 32 << 10
	// cachedWeights, in float32, stay in an L2 of 1 MB or more beside the state.
	cachedWeights = 256 << 10
)

// divide sets the split of so many sequences, and the threads for each product.
func (t *recurrentTask) divide(e *task.Engine, count int) {
	t.sequences, t.sharers = task.SplitBy(count, 1, mostSequences), 1
	weights := t.stateSize * (t.gates.Columns + t.candidate.Columns)
	// Apart, a sequence runs at the speed at which the weights arrive, and so several are as quick as one.
	enough := min(e.Threads, 2)
	if weights > cachedWeights {
		enough = e.Threads
	}
	if count < enough && t.sequences.Parts == 1 && weights >= leastSharedWeights {
		t.sharers = min(e.Threads, weights/leastShare)
		return
	}

	threads := e.CountTiles(float64(t.in[0].Shape.Len())*float64(t.stateSize), min(e.Threads, count))
	t.sequences.Parts = max(t.sequences.Parts, threads)
}

// A sharedProduct is a task whose tiles are columns of a product.
type sharedProduct struct {
	whole   gemm.Small
	columns task.Split
}

var sharedProducts = task.NewLocal[sharedProduct]()

func (p *sharedProduct) Forget() { *p = sharedProduct{} }

func (p *sharedProduct) Tile(w *task.Worker, tile int) {
	defer isa.FlushDenormals().Restore()
	first, count := p.columns.Part(tile)
	part := p.whole
	part.B, part.C, part.Columns = w.Matrix[matrix.Float32].From(part.B, first), part.C.From(0, first), count
	if part.Bias != nil {
		part.Bias = part.Bias[first:]
	}
	part.Multiply(w)
}

// multiply computes one of the products of a step.
func (t *recurrentTask) multiply(w *task.Worker, product *gemm.Small) {
	if t.sharers == 1 {
		product.Multiply(w)
		return
	}
	p := sharedProducts.Of(w)
	p.whole, p.columns = *product, task.Whole(product.Columns, w.Matrix[matrix.Float32].NR)
	p.columns.Parts = min(t.sharers, p.columns.Units())
	w.ParallelFor(p.columns.Parts, p)
}
