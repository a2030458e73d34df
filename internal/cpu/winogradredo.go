package cpu

import (
	"math"
	"sync"

	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/ir"
)

// Winograd's transforms mix all the inputs of a tile, so that one NaN or infinity would spoil outputs whose windows do
// not hold it. A tile whose results are not finite is therefore computed again by the direct method.

// tiledWeights are the transformed weights of a convolution.
type tiledWeights struct {
	packed
	lock   sync.Mutex
	direct *packed // nil until a tile needs them, unless the convolution has them anyway
}

// hasFiniteSum tests weights quickly. Those that are not finite would spread in the same way, and cannot be recovered.
func (e *engine) hasFiniteSum(weights []float32) bool {
	sum := make([]float32, 1)
	for len(weights) > 0 && kernel.IsFinite(sum[0]) {
		n := min(len(weights), longRow)
		e.set.Fold(kernel.RowTotal,
			&kernel.Rows{Out: kernel.Matrix{Data: sum}, In: [3]kernel.Matrix{{Data: weights}}, Rows: 1, Columns: n, X: 1})
		weights = weights[n:]
	}
	return kernel.IsFinite(sum[0])
}

// redo computes the tile that the worker has just transformed, whose first pixel is at y and x in an image.
func (t *winogradTask) redo(w *worker, image, y, x, column int) {
	g, job, weights := &w.gemm, &w.transform, t.weights.untransformed(w.engine, t.tiling)
	for line := range job.Rows {
		g.In = t.padded(w, image, y+line, x)
		g.Evenly(job.Columns, t.in.Strides[2])
		g.Weights, g.Bias, g.Columns = weights.matrix(w).From(column), job.Bias, job.Channels
		g.Out, g.Epilogue = job.Out.From(0, line*job.Out.Step), job.Epilogue
		g.Residual = job.Residual.From(0, line*job.ResidualStep)
		w.accumulate(t.directSlabs)
	}
}

// untransformed returns the weights for the direct method. They are recovered from the transformed ones, which spares
// every model the memory for a second copy that ordinary inputs never need.
func (p *tiledWeights) untransformed(e *engine, t tiling) *packed {
	p.lock.Lock()
	defer p.lock.Unlock()
	if p.direct != nil {
		return p.direct
	}

	direct := e.newPacked(ir.View{Shape: ir.Shape{9 * p.depth, p.columns}})
	direct.buffer = fixed(aligned[float32](direct.size))
	for column := 0; column < p.columns; column += e.set.Panel {
		from, to := p.panel(column), direct.panel(column)
		filters := p.depth * e.set.Padded(min(e.set.Panel, p.columns-column))
		for i := range filters {
			for tap, weight := range t.recoverFilter(from[i:], p.size) {
				to[tap*filters+i] = weight
			}
		}
	}
	p.direct = &direct
	return p.direct
}

// recoverFilter inverts the filter transform, whose points lie a stride apart. Along each axis the outer taps are the
// outer points, and the middle tap is a multiple of the difference between points 1 and 2.
//
// Zero must come back as exactly zero, since it turns an infinity into NaN. The transform's symmetry sees to that at the
// edges of a filter. In the centre, what is no more than rounding error counts as zero.
func (t tiling) recoverFilter(points []float32, stride int) (filter [9]float32) {
	side := t.side + 2
	invert := func(point func(i int) float32) [3]float32 {
		return [3]float32{point(0), t.middleTap * (point(1) - point(2)), point(side - 1)}
	}

	var lines [6][3]float32
	for y := range side {
		lines[y] = invert(func(x int) float32 { return points[(y*side+x)*stride] })
	}
	var largest float64
	for x := range 3 {
		for y, weight := range invert(func(y int) float32 { return lines[y][x] }) {
			filter[3*y+x] = weight
			largest = max(largest, math.Abs(float64(weight)))
		}
	}

	const centre, roundingError = 4, 1e-6
	if math.Abs(float64(filter[centre])) <= roundingError*largest {
		filter[centre] = 0
	}
	return filter
}
