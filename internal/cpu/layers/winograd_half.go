package layers

import (
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/elementwise"
	"github.com/anylane/anylane/internal/cpu/gemm"
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/cpu/kernel/matrix"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
)

// At precision F16 only the products of Winograd's method are in half precision. Its transforms cancel large terms, and stay
// in float32, as its input and output do. A transformed input that overflows a half makes its tile infinite, which is then
// redone directly, in float32.

// usualSide is taken for a height or a width that varies, so that only one form of the weights is ever made.
const usualSide = 28

// HalfWinograd returns what prepares a convolution with constant weights, or nil if the direct method is quicker.
func HalfWinograd(e *task.Engine, n *ir.Node) task.Preparer {
	op, weights, result := ir.AsFused(n).Anchor.(ops.Conv), n.Inputs[1], elementwise.EpilogueInputs(n)[0]
	if !suitsWinograd(op, weights.Shape) || result.Rank() != 4 {
		return nil
	}
	usual := ir.Shape{1, usualSide, usualSide, weights.Dim(0)}
	for axis, size := range result.Shape {
		if size != ir.Unknown {
			usual[axis] = size
		}
	}
	variant, ok := chooseWinograd(e, matrix.F16, weights.Shape, usual)
	if !ok || !hasFiniteSum(e, ir.Elements[float32](weights.Const)) {
		return nil
	}
	return func(e *task.Engine, n *ir.Node) backend.Operator {
		return halfWinograd(e, n, winogradVariants[variant])
	}
}

func halfWinograd(e *task.Engine, n *ir.Node, v winogradVariant) backend.Operator {
	op, shape := ir.AsFused(n).Anchor.(ops.Conv), slices.Clone(n.Inputs[1].Shape)
	epilogue := elementwise.SplitEpilogue(n, shape[0])
	direct := gemm.Prepack(e, n.Inputs[1].Const, gemm.ConvMatrices(op, ir.Dense(shape)))
	direct.Bias = task.ConstantBuffer(gemm.PadRows(1, shape[0], e.Vector.Padded(shape[0]), constantBias(n), epilogue.Bias))
	weights := transformWeights(e, &direct, v, direct.Panel)
	weights.narrow(e, v)

	plan := func(b backend.Builder, in, out []backend.Operand) error {
		result, err := op.Infer(backend.Infos(in[:epilogue.AnchorInputs]))
		if err != nil {
			return err
		}
		axes, _ := op.WindowAxes(in[0].Shape.Spatial(), shape.Spatial())
		return epilogue.Plan(e, b, in, out[0], elementwise.Anchor{
			Shape: result[0].Shape, Reshapers: []elementwise.Reshaper{elementwise.AsMatrix},
			Emit: func(output elementwise.Output, _ int) { emitWinograd(e, b, in[0], axes, v, weights, output) },
		})
	}
	layouts := epilogue.InputLayouts(backend.RowStrided, backend.Prepacked, backend.Prepacked)
	return backend.Operator{InputLayouts: layouts, OutputLayout: backend.RowStrided, Plan: plan}
}

// narrow replaces the transformed weights by halves. The direct ones must have been kept, since halves would not give them
// back exactly.
func (p *winogradWeights) narrow(e *task.Engine, v winogradVariant) {
	w, k := e.NewWorker(), e.Matrix[matrix.Float32]
	step := min(k.NR, e.Matrix[matrix.Float16].NR) // columns that lie in one panel of either type
	p.halves = gemm.NewPackedHalves(e, v.points(), p.Depth, p.Columns)
	for point := range v.points() {
		for column := 0; column < p.Columns; column += step {
			panel := column / k.NR * k.NR
			from := task.Plane{Offset: point*p.Size + column - panel, Row: k.Padded(min(k.NR, p.Columns-panel)), Column: 1}
			b := task.Block{Matrix: point, Rows: p.Depth, Column: column, Columns: min(step, p.Columns-column)}
			p.halves.Pack(w, b, p.Panel(panel), from)
		}
	}
	p.Buffer = nil
}

// multiplyHalves finds the sums at each point from the transformed inputs, which it rounds in their place.
func (t *winogradTask) multiplyHalves(w *task.Worker, b task.Block, inputs, sums []float32) {
	depth := t.weights.Depth
	halves := kernel.As[byte](inputs)
	for point := range t.points() {
		from := task.Plane{Offset: point * t.inputs.point, Row: t.inputs.row, Column: 1}
		w.NarrowFloats(halves, task.RowMajor(depth), inputs, from, b.Rows, depth)

		totals := kernel.Matrix{Data: sums[point*t.sums.point:], Pitch: t.sums.row}
		gemm.MultiplyHalves(w, totals, halves, t.weights.halves.From(point, b.Column), b.Rows, b.Columns)
	}
}
