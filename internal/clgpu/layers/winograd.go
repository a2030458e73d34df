package layers

import (
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/clgpu/clruntime"
	"github.com/anylane/anylane/internal/clgpu/elementwise"
	"github.com/anylane/anylane/internal/clgpu/gemm"
	"github.com/anylane/anylane/internal/clgpu/intmath"
	"github.com/anylane/anylane/internal/clgpu/kernels"
	"github.com/anylane/anylane/internal/clgpu/strided"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// This is the algorithm of Lavin and Gray, "Fast Algorithms for Convolutional Neural Networks" (2016).
//
// Winograd's F(4,3) makes a tile of 4×4 pixels with 36 products in place of 144. The filters are transformed again in
// each run, beside the input: that takes a few microseconds, and keeping them would take four times their memory.
const (
	winogradTile   = 4
	winogradPoints = 36
	// With fewer channels or filters, moving the transformed pixels takes longer than the products that are saved.
	// With fewer tiles, moving the transformed filters does.
	minWinogradChannels = 64
	minWinogradTiles    = 32
)

// suitsWinograd reports whether a convolution is of the kind that Winograd's method serves, whatever the size of its
// input.
func (c *convolution) suitsWinograd(j ProductOperands) bool {
	plain := func(s ops.WindowAxis) bool { return s.Size == 3 && s.Stride == 1 && s.Dilation == 1 }
	w := j.Window
	channels := j.Left.Shape[len(j.Left.Shape)-1]
	columns := j.ResultShape[len(j.ResultShape)-1]
	enabled := c.Family.MinWinogradGain > 0 && c.Precision == backend.F32
	inPanels := c.weights != nil && c.weights.Type == tensor.Float32 &&
		c.weights.format == gemm.Config{Right: gemm.Panels}
	plain3x3 := c.groups == 1 && plain(w.Axes[0]) && plain(w.Axes[1]) && !w.Volume && !w.Transposed
	return enabled && inPanels && plain3x3 && min(channels, columns) >= minWinogradChannels && channels%4 == 0
}

// planDense plans a convolution that is not depthwise.
func (c *convolution) planDense(b backend.Builder, j ProductOperands) {
	out, flat := strided.FlattenAll(j.EpilogueOperands, 1, len(j.ResultShape)-1)
	if !c.suitsWinograd(j) || !flat || !slices.Equal(j.ResultShape, j.EpilogueOperands[0].Shape) ||
		!elementwise.AllInQuads(out) {
		c.plan(b, j)
		return
	}

	if c.minRows > 0 {
		c.prebuildOnce.Do(func() {
			var both clruntime.Recorder
			c.winograd(&both, j, out)
			c.plan(&both, j)
			c.prebuild = both.Programs()
		})
		b = clruntime.Prebuilder{Builder: b, Prebuild: c.prebuild}
	}

	q := c.problem(j)
	tiles, _ := winogradTiles(j)
	points := float64(winogradPoints) * float64(tiles)
	largest := 4 * max(points*float64(max(q.Channels, q.Columns)), 4*float64(c.weights.Shape.Len()))
	savedFlops := q.Flops() - 2*points*float64(q.Channels)*float64(q.Columns)
	fits := largest <= float64(c.MaxAllocation())/4
	if tiles >= minWinogradTiles && fits && savedFlops >= c.Family.MinWinogradGain {
		c.winograd(b, j, out)
	} else {
		c.plan(b, j)
	}
}

// winogradTiles returns the number of tiles, and the window whose places they are.
func winogradTiles(j ProductOperands) (int, gemm.Window) {
	w := j.Window
	tiles := j.ResultShape[1 : len(j.ResultShape)-1].Len()
	for i := range 2 {
		s := &w.Axes[i]
		tiles /= s.Out
		s.Size, s.Stride, s.Out = winogradTile+2, winogradTile, intmath.CeilDiv(s.Out, winogradTile)
		tiles *= s.Out
	}
	return tiles, w
}

// winograd emits the three steps. The epilogue's operands are [1, pixels, columns].
func (c *convolution) winograd(b clruntime.Emitter, j ProductOperands, out []backend.Operand) {
	tiles, w := winogradTiles(j)
	channels := j.Left.Shape[2]
	columns := out[0].Shape[2]
	rows, span := gemm.Panels.Size(columns, channels)
	left := b.Temporary(tensor.Float32, ir.Shape{winogradPoints, tiles, channels})
	right := b.Temporary(tensor.Float32, ir.Shape{winogradPoints, rows, span})
	products := b.Temporary(tensor.Float32, ir.Shape{winogradPoints, tiles, columns})

	l := c.NewLaunch(kernels.Spec{Kernel: "winograd_in", Defines: w.Defines()}, tiles*channels+rows*span)
	l.Ints(tiles*channels, channels, span)
	l.Operand(j.Left)
	l.Ints(j.Left.Strides[1])
	for _, o := range []backend.Operand{c.weights.Operand, left, right} {
		l.Operand(o)
	}

	addWindow(w, l)
	b.Emit("winograd_in", l)

	p := product{Engine: c.Engine, epilogue: elementwise.StoreOnly(tensor.Float32, kernels.AccumulatorInput)}
	p.weights = &PackedWeights{Operand: right, format: c.weights.format}
	if c.minRows > 0 {
		p.minRows = minWinogradTiles
	}

	p.plan(b, ProductOperands{Left: left, Right: right, ResultShape: products.Shape,
		EpilogueOperands: []backend.Operand{products}})

	l = c.NewLaunch(kernels.Spec{Kernel: "winograd_out", Defines: w.Defines(), Epilogue: c.epilogue.Spec(out)},
		tiles*columns/4)
	l.GroupSize = min(l.GroupSize, 64) // each work-item has so many registers that larger groups would leave units idle
	l.Ints(columns/4, channels, span/channels)
	l.Operand(products)
	l.Operand(j.Left)
	l.Ints(j.Left.Strides[1])
	l.Operand(c.weights.Operand)
	addWindow(j.Window, l)
	c.epilogue.AddArguments(l, strided.MapViews(out,
		func(v ir.View) ir.View { return strided.WithRank(v, strided.Rank) }), true)
	b.Emit("winograd_out", l)
}
