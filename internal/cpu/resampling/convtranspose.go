package resampling

import (
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/elementwise"
	"github.com/anylane/anylane/internal/cpu/gemm"
	"github.com/anylane/anylane/internal/cpu/kernel/vector"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/pages"
	"github.com/anylane/anylane/tensor"
)

// A transposed convolution comes here if it has no sub-pixel form, as when a run computes its weights. A product multiplies each
// pixel by the weights of each tap. Each output is then the sum of the products that land on it, and of the bias.

// A spreadTask takes those sums.
type spreadTask struct {
	products, out backend.Operand // the first is a row for each pixel and tap, and then the bias
	axes          []spreadAxis
	imageSize     int // the products of one image
	bias          int // where that starts, or −1
	mostTaps      int
	tiles         int
}

// A spreadAxis lists, for each output along an axis, how far along the products are that land on it.
type spreadAxis struct{ ends, offsets []int }

func (a *spreadAxis) of(o int) []int { return a.offsets[a.ends[o]:a.ends[o+1]] }

// newSpreadAxis is given the distances between the products of neighbouring pixels, and of neighbouring taps.
func newSpreadAxis(s ops.WindowAxis, pixelStep, tapStep int) (a spreadAxis, mostTaps int) {
	eachProduct := func(visit func(o, offset int)) {
		for pixel := range s.Out {
			first, end := s.Taps(pixel, 0, s.In)
			for tap := first; tap < end; tap++ {
				visit(pixel*s.Stride+tap*s.Dilation-s.Before, pixel*pixelStep+tap*tapStep)
			}
		}
	}

	// This is a counting sort, whose cursor for an output ends where the next output starts.
	cursors := pages.Make[int](s.In + 2)
	eachProduct(func(o, _ int) { cursors[o+2]++ })
	for o := range s.In {
		mostTaps = max(mostTaps, cursors[o+2])
		cursors[o+2] += cursors[o+1]
	}
	a = spreadAxis{ends: cursors, offsets: pages.Make[int](cursors[s.In+1])}
	eachProduct(func(o, offset int) {
		a.offsets[cursors[o+1]] = offset
		cursors[o+1]++
	})
	return a, mostTaps
}

// ConvTranspose prepares an ops.ConvTranspose of float32.
func ConvTranspose(e *task.Engine, n *ir.Node) backend.Operator {
	op := n.Op.(ops.ConvTranspose)
	return backend.Operator{Plan: func(b backend.Builder, in, out []backend.Operand) error {
		x, weights := in[0], in[1]
		axes, _ := op.WindowAxes(x.Shape.Spatial(), weights.Shape.Spatial())
		pixels, taps, filters := x.Shape[:len(x.Shape)-1].Len(), weights.Shape.Spatial().Len(), weights.Shape[0]
		if x.Buffer == nil || weights.Buffer == nil || float64(pixels)*float64(taps)*float64(filters) > mostProducts {
			return e.PlanReference(b, op, in, out[0])
		}

		t := &spreadTask{out: out[0], axes: make([]spreadAxis, len(axes)), bias: -1, mostTaps: 1}
		pixelStep, tapStep := taps*filters, filters
		for i := len(axes) - 1; i >= 0; i-- {
			var most int
			t.axes[i], most = newSpreadAxis(axes[i], pixelStep, tapStep)
			pixelStep, tapStep, t.mostTaps = pixelStep*axes[i].Out, tapStep*axes[i].Size, t.mostTaps*max(most, 1)
		}
		if t.mostTaps >= mostTaps {
			return e.PlanReference(b, op, in, out[0])
		}

		t.imageSize, t.products = pixelStep, b.Temporary(tensor.Float32, ir.Shape{pixels*taps + 1, filters})
		if err := emitTapProducts(e, b, t.products, x, weights, op.Groups); err != nil {
			return err
		}
		if len(in) > 2 && in[2].Buffer != nil {
			t.bias = pixels * taps * filters
			if err := e.Copy(b, t.products.With(t.products.Slice(0, pixels*taps, 1, 1)), in[2].With(in[2].Unsqueeze(0))); err != nil {
				return err
			}
		}
		t.tiles = countTiles(e, out[0].Shape.Len()/filters, t.mostTaps+1, filters)
		b.Emit("spread", &task.Step{Task: t, Tiles: t.tiles, Scalar: filters == 1})
		return nil
	}}
}

// mostProducts keeps their number within an int of 32 bits.
const mostProducts = 1 << 28

// emitTapProducts adds a matrix product for each group and tap.
func emitTapProducts(e *task.Engine, b backend.Builder, products, x, weights backend.Operand, groups int) error {
	depth, filters, taps := weights.Shape.Dim(-1), weights.Shape[0]/groups, weights.Shape.Spatial().Len()
	pixels := x.Shape.Len() / x.Shape.Dim(-1)
	packed := gemm.EmitPack(e, b, weights.Buffer, ir.View{
		Shape: ir.Shape{groups, taps, depth, filters}, Strides: []int{filters * taps * depth, depth, 1, taps * depth},
		Offset: weights.Offset,
	})
	input := gemm.Input{
		Buffer: x.Buffer, Stack: ir.View{Shape: ir.Shape{groups, taps}, Strides: []int{depth, 0}, Offset: x.Offset},
		Rows: ir.View{Shape: ir.Shape{pixels}, Strides: []int{groups * depth}},
	}
	results := products.With(ir.View{
		Shape: ir.Shape{groups, taps, pixels, filters}, Strides: []int{filters, groups * filters, taps * groups * filters, 1},
	})

	return new(elementwise.Epilogue).Plan(e, b, nil, results, elementwise.Anchor{
		Shape: results.Shape, Reshapers: []elementwise.Reshaper{func(v ir.View) (ir.View, bool) { return v, true }},
		Emit: func(output elementwise.Output, _ int) {
			b.Emit("gemm", gemm.NewFloat32(e, input, gemm.MatMulDepth(depth), packed, output).Step(e))
		},
	})
}

func (t *spreadTask) Tile(w *task.Worker, tile int) {
	shape, filters := t.out.Shape, t.out.Shape.Dim(-1)
	first, end := task.Span(shape.Len()/filters, t.tiles, tile)
	out := task.Elements[float32](w, t.out)[first*filters:]
	list := beginTaps(w, vector.WeightedSum, out, task.Elements[float32](w, t.products), filters)
	at := locate(shape, first)
	for range end - first {
		list.beginRow(w, t.mostTaps+1)
		t.listProducts(list, &at)
		if t.bias >= 0 {
			list.add(t.bias, 1)
		}
		list.endRow(w)
		at.advance(shape)
	}
	list.flush(w)
}

func (t *spreadTask) listProducts(list *tapList, p *position) {
	starts, count := list.starts[list.taps:], 1
	starts[0] = p.image * t.imageSize
	for axis := range t.axes {
		offsets := t.axes[axis].of(p.along[axis])
		for i := count - 1; i >= 0; i-- { // from the last, since each start becomes several in place
			start := starts[i]
			for j, offset := range offsets {
				starts[i*len(offsets)+j] = start + offset
			}
		}
		count *= len(offsets)
	}

	for i := range count {
		list.weights[list.taps+i] = 1
	}
	list.taps += count
}
