package layers

import (
	"math"

	"github.com/anylane/anylane/internal/cpu/gemm"
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/cpu/kernel/matrix"
	"github.com/anylane/anylane/internal/cpu/kernel/vector"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
)

// Winograd's transforms mix all the inputs of a tile, so that one NaN or infinity would spoil outputs whose windows do
// not hold it. A tile whose results are not finite is therefore computed again by the direct method.

// hasFiniteSum tests weights quickly. Those that are not finite would spread in the same way, and cannot be recovered.
func hasFiniteSum(e *task.Engine, weights []float32) bool {
	sum := make([]float32, 1)
	for len(weights) > 0 && kernel.IsFinite(sum[0]) {
		n := min(len(weights), longestRow)
		e.Vector.MapRows(vector.RowSum,
			&vector.Rows{Out: kernel.Matrix{Data: sum}, In: [3]kernel.Matrix{{Data: weights}}, Rows: 1, Columns: n, X: 1})
		weights = weights[n:]
	}
	return kernel.IsFinite(sum[0])
}

// redo mends the tile whose output transform has just been done, given its input. It takes only the panels of channels that are
// not finite, so that the result does not depend on how the channels are divided among threads.
func (t *winogradTask) redo(w *task.Worker, job *vector.Transform, input vector.Image, column int) {
	whole, width := *job, w.Engine.Matrix[matrix.Float32].NR
	for first := 0; first < whole.Channels; first += width {
		job.Channels, job.Bias = min(width, whole.Channels-first), whole.Bias[first:]
		job.In.Matrix, job.Out.Matrix, job.Residual = whole.In.From(0, first), whole.Out.From(0, first), whole.Residual.From(0, first)
		if finite := w.Vector.Transform(t.output, job); !finite {
			t.convolveDirectly(w, job, input, column+first)
		}
	}
	*job = whole
}

func (t *winogradTask) convolveDirectly(w *task.Worker, job *vector.Transform, input vector.Image, column int) {
	patch := t.patch(w)
	for pixel := 0; pixel < t.points() && &input.Data[0] != &patch.Data[0]; pixel++ {
		y, x := pixel/t.span(), pixel%t.span()
		copy(patch.Row(pixel, patch.Pitch), input.From(x, y*input.Step).Data)
	}

	weights := t.weights.untransformed(w.Engine, t.winogradVariant)
	product := gemm.Small{
		B: gemm.PanelsOf(weights.Panel(column), weights.Depth), Bias: job.Bias, Epilogue: job.Epilogue,
		Rows: job.Columns, Columns: job.Channels, Depth: t.directDepth,
	}
	for line := range job.Rows {
		product.A = patch.From(0, line*patch.Step)
		product.C, product.Residual = job.Out.From(0, line*job.Out.Step), job.Residual.From(0, line*job.ResidualStep)
		product.Multiply(w)
	}
}

// untransformed returns the weights for the direct method. They are recovered from the transformed ones, which spares
// every model the memory for a second copy that ordinary inputs never need.
func (p *winogradWeights) untransformed(e *task.Engine, v winogradVariant) *gemm.Packed {
	p.lock.Lock()
	defer p.lock.Unlock()
	if p.direct != nil {
		return p.direct
	}

	k, direct := e.Matrix[matrix.Float32], gemm.Layout(e, ir.Shape{9 * p.Depth, p.Columns})
	direct.Buffer = task.ConstantBuffer(task.Aligned[float32](direct.Size))
	for column := 0; column < p.Columns; column += k.NR {
		from, to := p.Panel(column), direct.Panel(column)
		filters := p.Depth * k.Padded(min(k.NR, p.Columns-column))
		for i := range filters {
			for tap, weight := range v.recoverFilter(from[i:], p.Size) {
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
func (v winogradVariant) recoverFilter(points []float32, stride int) (filter [9]float32) {
	side := v.span()
	invert := func(point func(i int) float32) [3]float32 {
		return [3]float32{point(0), v.middleTap * (point(1) - point(2)), point(side - 1)}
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
