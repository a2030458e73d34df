package cpu

import (
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// A convolution is a prepared ir.Conv.
type convolution struct {
	*engine
	op      ir.Conv
	tail    *tail
	weights *packed // nil when they are only known in a run; for a depthwise one, a padded row for each tap
	// tiled makes the weights for each of the tilings on first need. It is empty when the weights are not constant
	// and finite.
	tiled [len(tilings)]func() *tiledWeights
}

// isDepthwise reports whether each channel has one filter to itself.
func (c *convolution) isDepthwise(weights ir.Shape) bool {
	return c.op.Groups > 1 && weights[0] == c.op.Groups && weights[len(weights)-1] == 1 &&
		len(weights)-2 <= windowAxes && weights[1:].Len() <= mostTaps
}

// matrices returns dense weights as the right operand of each group, or of a depthwise convolution as one matrix.
func (c *convolution) matrices(weights ir.View) ir.View {
	filters, depth := weights.Shape[0]/c.op.Groups, weights.Shape[1:].Len()
	if c.isDepthwise(weights.Shape) {
		return ir.View{Shape: ir.Shape{depth, c.op.Groups}, Strides: []int{1, depth}, Offset: weights.Offset}
	}
	return ir.View{
		Shape: ir.Shape{c.op.Groups, depth, filters}, Strides: []int{filters * depth, 1, depth}, Offset: weights.Offset,
	}
}

// biasShape returns the rows into which the bias is cut, one for each of the matrices.
func biasShape(matrices ir.View) ir.Shape {
	last := len(matrices.Shape) - 1
	return ir.Shape{matrices.Shape[:last-1].Len(), matrices.Shape[last]}
}

func (e *engine) conv(n *ir.Node) backend.Operator {
	fused := ir.Unfuse(n)
	c := &convolution{engine: e, op: fused.Head.(ir.Conv)}
	head := &ir.Node{Inputs: n.Inputs[:fused.Split]}
	weights, bias := head.Input(1), head.Input(2)
	if weights.Const == nil || bias != nil && bias.Const == nil {
		c.tail = newTail(n, ir.Unknown)
		return backend.Operator{
			Reads: c.tail.layouts(backend.Strided, backend.Dense, backend.Dense), Writes: backend.Pitched, Plan: c.plan,
		}
	}
	c.tail = newTail(n, weights.Dim(0))
	matrices := c.matrices(ir.Dense(weights.Shape))
	// When the shapes are fixed, only one form of the weights is ever needed.
	tiles := suitsWinograd(c.op, weights.Shape) && e.hasFiniteSum(ir.Elements[float32](weights.Const))
	only := -1
	if out := tailInfos(n)[0]; tiles && out.Len() != ir.Unknown {
		only = e.chooseTiling(c.op, weights.Shape, out.Shape)
	}
	if c.isDepthwise(weights.Shape) {
		pitch := e.set.Padded(c.op.Groups)
		rows := aligned[float32](matrices.Shape[0] * pitch)
		given := ir.Elements[float32](weights.Const)
		move(rows, plane{0, pitch, 1}, given, planeOf(&matrices, block{}), matrices.Shape[0], c.op.Groups)
		c.weights = &packed{buffer: fixed(rows)}
	} else if only >= 0 {
		c.weights = new(e.newPacked(matrices))
	} else {
		c.weights = new(e.packConstant(weights.Const, matrices))
	}
	var own []float32
	if bias != nil {
		own = ir.Elements[float32](bias.Const)
	}
	shape := biasShape(matrices)
	c.weights.bias = e.padRows(shape[0], shape[1], own, c.tail.bias)
	if direct := c.weights; only >= 0 {
		tiled := e.transformWeights(direct, tilings[only], e.panelsOf(weights.Const, matrices))
		c.weights, c.tiled[only] = nil, func() *tiledWeights { return tiled }
	} else if tiles {
		for i, t := range tilings {
			c.tiled[i] = whileNeeded(func() *tiledWeights { return e.transformWeights(direct, t, direct.panel) })
		}
	}
	// An image of a few planes is turned channels-last while it is being padded.
	reads := backend.Pitched
	if weights.Dim(-1)*c.op.Groups <= 4 {
		reads = backend.Strided
	}
	return backend.Operator{
		Reads: c.tail.layouts(reads, backend.Absorbed, backend.Absorbed), Writes: backend.Pitched, Plan: c.plan,
	}
}

// packOperands emits the steps that ready weights which are only known in a run.
func (c *convolution) packOperands(b backend.Builder, head []backend.Operand) (p packed) {
	matrices := c.matrices(head[1].View)
	if c.isDepthwise(head[1].Shape) {
		p.buffer = c.padOperand(b, head[1].With(matrices))
	} else {
		p = c.packOperand(b, head[1].Buffer, matrices)
	}
	shape := biasShape(matrices)
	if len(head) < 3 || head[2].Type == 0 {
		p.bias = c.padRows(shape[0], shape[1])
		return p
	}
	rows, _ := head[2].Reshape(shape)
	p.bias = c.padOperand(b, head[2].With(rows))
	return p
}

func (c *convolution) plan(b backend.Builder, in, out []backend.Operand) error {
	x, head := in[0], in[:c.tail.split]
	result, err := c.op.Infer(backend.Infos(head))
	if err != nil {
		return err
	}
	slides, _ := c.op.Slides(x.Shape.Spatial(), in[1].Shape.Spatial())
	if i := c.chooseTiling(c.op, in[1].Shape, result[0].Shape); i >= 0 && c.tiled[i] != nil {
		c.tail.plan(c.engine, b, in, out[0], result[0].Shape, func(f finish, _ int) {
			c.emitWinograd(b, x, slides, &winogradTask{finish: f, tiling: tilings[i], weights: c.tiled[i]()})
		}, asMatrix)
		return nil
	}
	var weights packed
	if c.weights != nil {
		weights = *c.weights
	} else {
		weights = c.packOperands(b, head)
	}
	if c.isDepthwise(in[1].Shape) {
		x = b.Arrange(x, backend.Pitched)
		c.tail.plan(c.engine, b, in, out[0], result[0].Shape, func(f finish, _ int) {
			c.emitDepthwise(b, x, slides, weights, f)
		}, asMatrix)
		return nil
	}
	x = c.pad(b, x, slides)
	p, down := c.gathering(x, slides), slides[0]
	down.In, down.Before = x.Shape[1], 0
	p.weights = weights
	c.tail.plan(c.engine, b, in, out[0], result[0].Shape, func(f finish, _ int) {
		p.finish = f
		p.tiers = newTier(tier{
			task: p, from: x.Buffer, to: f.out.Buffer, down: down, weights: weights.size * c.op.Groups,
			least: ceilDiv(banding.leastPixels, slides[len(slides)-1].Out),
		}, result[0].Shape)
		c.emitProduct(b, "conv", p)
	}, c.byGroup)
	return nil
}

// byGroup stacks the output as a matrix for each group.
func (c *convolution) byGroup(v ir.View) (ir.View, bool) {
	v, ok := asMatrix(v)
	filters := v.Shape[1] / c.op.Groups
	v.Shape = ir.Shape{c.op.Groups, v.Shape[0], filters}
	v.Strides = []int{filters * v.Strides[1], v.Strides[0], v.Strides[1]}
	return v, ok
}

// windowsOf returns where each window starts in an input that needs no padding, and from there each of its taps.
func windowsOf(x ir.View, slides []ir.Slide) (lines, window ir.View) {
	last := len(x.Shape) - 1
	lines = ir.View{Shape: slices.Clone(x.Shape[:last]), Strides: slices.Clone(x.Strides[:last])}
	window = ir.View{Shape: make(ir.Shape, len(slides), last), Strides: make([]int, len(slides), last)}
	for i, s := range slides {
		lines.Shape[1+i], lines.Strides[1+i] = s.Out, s.Stride*x.Strides[1+i]
		window.Shape[i], window.Strides[i] = s.Size, s.Dilation*x.Strides[1+i]
	}
	return lines, window
}

// gathering returns the product whose rows are the windows of an input that needs no padding.
func (c *convolution) gathering(x backend.Operand, slides []ir.Slide) *product {
	lines, window := windowsOf(x.View, slides)
	depth := x.Shape[len(x.Shape)-1] / c.op.Groups
	window.Shape, window.Strides = append(window.Shape, depth), append(window.Strides, 1)
	// Taps that lie side by side in memory, as a row of an undilated window does, become one deeper tap.
	if window = ir.Coalesce(window)[0]; window.Strides[len(window.Shape)-1] != 1 {
		window = window.Insert(len(window.Shape))
	}
	outer := len(window.Shape) - 1
	taps := make([]int, window.Shape[:outer].Len())
	for i := range taps {
		taps[i] = window.At(i, outer)
	}
	return &product{
		in: x.Buffer, lines: lines, slabs: slabs(taps, window.Shape[outer]),
		stack: ir.View{Shape: ir.Shape{c.op.Groups}, Strides: []int{depth}, Offset: x.Offset},
	}
}

// A padTask copies an image, line by line, into the middle of a dense one with a border of zeros.
type padTask struct {
	src, dst backend.Operand
	slides   []ir.Slide
	tiles    int
}

func paddedShape(x ir.Shape, slides []ir.Slide) ir.Shape {
	shape := slices.Clone(x)
	for i, s := range slides {
		shape[1+i] = max(s.Before+s.In, (s.Out-1)*s.Stride+s.Span())
	}
	return shape
}

// pad returns an input that is Pitched and holds every window whole.
func (e *engine) pad(b backend.Builder, x backend.Operand, slides []ir.Slide) backend.Operand {
	shape := paddedShape(x.Shape, slides)
	if slices.Equal(shape, x.Shape) {
		return b.Arrange(x, backend.Pitched)
	}
	t := &padTask{src: x, dst: b.Temporary(tensor.Float32, shape), slides: slides}
	t.tiles = e.tiles(4*float64(shape.Len()), shape[:len(shape)-2].Len())
	down := still(shape[1])
	down.In, down.Before = x.Shape[1], slides[0].Before
	b.Emit("pad", &step{
		task: t, tiles: t.tiles, tiers: newTier(tier{task: t, from: x.Buffer, to: t.dst.Buffer, down: down}, shape),
	})
	return t.dst
}

// source returns the pixels for a line, unless that lies in the border.
func (t *padTask) source(line int) (from plane, inside bool) {
	shape, across := t.dst.Shape, len(t.slides)
	from, inside = plane{t.src.Offset, t.src.Strides[across], t.src.Strides[across+1]}, t.src.Buffer != nil
	for axis := across - 1; axis > 0; axis-- {
		at := line%shape[axis] - t.slides[axis-1].Before
		inside = inside && at >= 0 && at < t.src.Shape[axis]
		from.offset, line = from.offset+at*t.src.Strides[axis], line/shape[axis]
	}
	from.offset += line * t.src.Strides[0]
	return from, inside
}

func (t *padTask) tile(w *worker, tile int) {
	first, end := span(t.dst.Shape[:len(t.slides)].Len(), t.tiles, tile)
	t.strip(w, first, end)
}

func (t *padTask) strip(w *worker, first, end int) {
	shape, across := t.dst.Shape, len(t.slides)
	channels, s := shape[across+1], t.slides[across-1]
	length := shape[across] * channels
	for line := first; line < end; line++ {
		dst := w.from(t.dst.Buffer, line*length)[:length]
		from, inside := t.source(line)
		if !inside {
			clear(dst)
			continue
		}
		from.offset -= w.originOf(t.src.Buffer)
		clear(dst[:s.Before*channels])
		clear(dst[(s.Before+s.In)*channels:])
		rows, columns := s.In, channels
		if channels == 1 {
			rows, columns, from.column = 1, s.In, from.row
		} else if from.row == channels && from.column == 1 {
			rows, columns = 1, s.In*channels
		}
		w.move(dst, plane{s.Before * channels, channels, 1}, w.floats(t.src.Buffer), from, rows, columns)
	}
}
