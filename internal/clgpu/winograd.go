package clgpu

import (
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// Winograd's F(4,3) makes a tile of 4×4 pixels with 36 products in place of 144. The filters are transformed again in
// each run, beside the input: that takes a few microseconds, and keeping them would take four times their memory.
const (
	winogradTile   = 4
	winogradPoints = 36
	// With fewer channels or filters, moving the transformed pixels takes longer than the products that are saved.
	// With fewer tiles, moving the transformed filters does.
	leastWinogradChannels = 64
	leastWinogradTiles    = 32
)

// suitsWinograd reports whether a convolution is of the kind that the method serves, whatever the size of its input.
func (c *convolution) suitsWinograd(j job) bool {
	plain := func(s ops.WindowAxis) bool { return s.Size == 3 && s.Stride == 1 && s.Dilation == 1 }
	w, channels, columns := j.window, j.left.Shape[len(j.left.Shape)-1], j.head[len(j.head)-1]
	return c.family.leastWinogradGain > 0 && c.precision == backend.F32 && c.groups == 1 && c.weights != nil &&
		c.weights.Type == tensor.Float32 && c.weights.form == method{Right: panels} &&
		plain(w.Axes[0]) && plain(w.Axes[1]) && !w.Volume && !w.Transposed &&
		min(channels, columns) >= leastWinogradChannels && channels%4 == 0
}

// planDense plans a convolution that is not depthwise.
func (c *convolution) planDense(b backend.Builder, j job) {
	out, flat := flattenAll(j.operands, 1, len(j.head)-1)
	if !c.suitsWinograd(j) || !flat || !slices.Equal(j.head, j.operands[0].Shape) || !allInQuads(out) {
		c.plan(b, j)
		return
	}
	if c.leastRows > 0 {
		c.sparing.Do(func() {
			var both script
			c.winograd(&both, j, out)
			c.plan(&both, j)
			c.either = both.functions()
		})
		b = sparing{b, c.either}
	}
	q := c.problem(j)
	tiles, _ := winogradTiles(j)
	points := float64(winogradPoints) * float64(tiles)
	largest := 4 * max(points*float64(max(q.Channels, q.Columns)), 4*float64(c.weights.Shape.Len()))
	if tiles >= leastWinogradTiles && largest <= float64(c.largestBuffer())/4 &&
		q.flops()-2*points*float64(q.Channels)*float64(q.Columns) >= c.family.leastWinogradGain {
		c.winograd(b, j, out)
	} else {
		c.plan(b, j)
	}
}

// winogradTiles returns the number of tiles, and the window whose places they are.
func winogradTiles(j job) (int, window) {
	w, tiles := j.window, j.head[1:len(j.head)-1].Len()
	for i := range 2 {
		s := &w.Axes[i]
		tiles /= s.Out
		s.Size, s.Stride, s.Out = winogradTile+2, winogradTile, ceilDiv(s.Out, winogradTile)
		tiles *= s.Out
	}
	return tiles, w
}

// winograd emits the three steps. The tail's operands are [1, pixels, columns].
func (c *convolution) winograd(b emitter, j job, out []backend.Operand) {
	tiles, w := winogradTiles(j)
	channels, columns := j.left.Shape[2], out[0].Shape[2]
	rows, span := panels.size(columns, channels)
	left := b.Temporary(tensor.Float32, ir.Shape{winogradPoints, tiles, channels})
	right := b.Temporary(tensor.Float32, ir.Shape{winogradPoints, rows, span})
	products := b.Temporary(tensor.Float32, ir.Shape{winogradPoints, tiles, columns})

	l := c.launch(spec{kernel: "winograd_in", defines: w.defines()}, tiles*channels+rows*span)
	l.ints(tiles*channels, channels, span)
	l.operand(j.left)
	l.ints(j.left.Strides[1])
	for _, o := range []backend.Operand{c.weights.Operand, left, right} {
		l.operand(o)
	}
	w.pass(l)
	b.Emit("winograd_in", l)

	p := product{engine: c.engine, tail: plainTail(tensor.Float32, headInput)}
	p.weights, p.leastRows = &weights{Operand: right, form: c.weights.form}, leastWinogradTiles*flag(c.leastRows > 0)
	p.plan(b, job{left: left, right: right, head: products.Shape, operands: []backend.Operand{products}})

	l = c.launch(spec{kernel: "winograd_out", defines: w.defines(), tail: c.tail.spec(out)}, tiles*columns/4)
	l.group = min(l.group, 64) // each work-item has so many registers that larger groups would leave units idle
	l.ints(columns/4, channels, span/channels)
	l.operand(products)
	l.operand(j.left)
	l.ints(j.left.Strides[1])
	l.operand(c.weights.Operand)
	j.window.pass(l)
	c.tail.pass(l, each(out, func(v ir.View) ir.View { return withRank(v, kernelRank) }), true)
	b.Emit("winograd_out", l)
}
