package layers

import (
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/elementwise"
	"github.com/anylane/anylane/internal/cpu/gemm"
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/cpu/kernel/vector"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// These operators compute in half precision. Their first input is halves, and their weights are constant. Their output, and
// the operands of their epilogue, may be halves or float32.

const (
	// mostHalfTaps is the largest depthwise filter, 7×7, whose whole sum is in half precision.
	mostHalfTaps = 49
	// mostHalfBias is the largest bias of such a filter. Beside it, a term is still rounded to within 1/64.
	mostHalfBias = 64
)

// HalfMatMul prepares an ops.MatMul by a constant matrix.
func HalfMatMul(e *task.Engine, n *ir.Node) backend.Operator {
	right := n.Inputs[1]
	epilogue := elementwise.SplitEpilogue(n, right.Dim(1))
	weights := gemm.PrepackHalves(e, right.Const, ir.Dense(right.Shape), epilogue.Bias)

	plan := func(b backend.Builder, in, out []backend.Operand) error {
		shape := append(append(ir.Shape{}, in[0].Shape[:len(in[0].Shape)-1]...), weights.Columns)
		anchor := elementwise.Anchor{Shape: shape, Reshapers: gemm.MatMulReshapers(in[0].View, in[1].View)}
		anchor.Emit = func(output elementwise.Output, reshaper int) {
			input := gemm.MatMulInput(in[0], in[1].View, shape, reshaper)
			_, step := gemm.NewFloat16(e, input, []int{0}, weights.Depth, weights, output)
			b.Emit("f16 gemm", step)
		}
		return epilogue.Plan(e, b, in, out[0], anchor)
	}
	layouts := epilogue.InputLayouts(backend.InnerContiguous, backend.Prepacked)
	return backend.Operator{InputLayouts: layouts, OutputLayout: backend.InnerContiguous, Plan: plan}
}

// CanConvolveHalves reports whether HalfConv takes a node whose weights and bias are constant. It pads its input, and slides
// along it, in pairs of channels.
func CanConvolveHalves(n *ir.Node) bool {
	op, weights := ir.AsFused(n).Anchor.(ops.Conv), n.Inputs[1].Shape
	if weights.Dim(-1)*op.Groups%2 != 0 {
		return false
	}
	if !gemm.IsDepthwise(op, weights) {
		return true
	}

	// A depthwise sum starts from its bias, and is rounded before the rest of its epilogue.
	bias := gemm.PadRows(1, op.Groups, op.Groups, constantBias(n), elementwise.SplitEpilogue(n, op.Groups).Bias)
	return weights[1:].Len() <= mostHalfTaps && max(slices.Max(bias), -slices.Min(bias)) <= mostHalfBias
}

// A halfConvolution is a prepared ops.Conv.
type halfConvolution struct {
	engine   *task.Engine
	op       ops.Conv
	epilogue *elementwise.Epilogue
	weights  *gemm.PackedHalves // nil if it is depthwise
	taps     gemm.Packed        // in pairs, if it is
}

// HalfConv prepares an ops.Conv, to be computed by the direct method.
func HalfConv(e *task.Engine, n *ir.Node) backend.Operator {
	weights := n.Inputs[1]
	c := &halfConvolution{engine: e, op: ir.AsFused(n).Anchor.(ops.Conv), epilogue: elementwise.SplitEpilogue(n, weights.Dim(0))}
	matrices, bias := gemm.ConvMatrices(c.op, ir.Dense(weights.Shape)), constantBias(n)

	if gemm.IsDepthwise(c.op, weights.Shape) {
		channels := c.op.Groups
		pitch := 2 * e.Halves.Padded(channels/2)
		c.taps.Buffer = e.Narrowed(depthwiseTaps(weights.Const, matrices, pitch))
		c.taps.Bias = e.Narrowed(gemm.PadRows(1, channels, pitch, bias, c.epilogue.Bias))
		c.epilogue.AnchorType = tensor.Float16
	} else {
		c.weights = gemm.PrepackHalves(e, weights.Const, matrices, bias, c.epilogue.Bias)
	}

	layouts := c.epilogue.InputLayouts(backend.RowStrided, backend.Prepacked, backend.Prepacked)
	return backend.Operator{InputLayouts: layouts, OutputLayout: backend.RowStrided, Plan: c.plan}
}

func (c *halfConvolution) plan(b backend.Builder, in, out []backend.Operand) error {
	e, infos := c.engine, backend.Infos(in[:c.epilogue.AnchorInputs])
	infos[0].Type = tensor.Float32
	result, err := c.op.Infer(infos)
	if err != nil {
		return err
	}
	pairs, err := e.ToPairs(b, in[0])
	if err != nil {
		return err
	}

	axes, _ := c.op.WindowAxes(pairs.Shape.Spatial(), in[1].Shape.Spatial())
	anchor := elementwise.Anchor{Shape: result[0].Shape, Reshapers: []elementwise.Reshaper{elementwise.AsMatrix}}
	if c.weights == nil {
		anchor.Suits = (*elementwise.Output).IsInPairs
		anchor.Emit = func(output elementwise.Output, _ int) {
			t := newHalfWindowTask(e, vector.Convolve, pairs, output)
			b.Emit("f16 depthwise", t.depthwiseStep(e, axes, c.taps))
		}
		return c.epilogue.Plan(e, b, in, out[0], anchor)
	}

	x := task.Unpair(gemm.PadWithZeros(e, b, pairs, axes))
	anchor.Reshapers[0] = gemm.ByGroup(c.op.Groups)
	anchor.Emit = func(output elementwise.Output, _ int) {
		product, step := gemm.NewFloat16Conv(e, x, axes, c.op.Groups, c.weights, output)
		if !product.ChunksInScratch { // where the line buffers would be
			vertical, inPairs := axes[0], append(ir.Shape{}, anchor.Shape...)
			vertical.In, vertical.Before = x.Shape[1], 0
			inPairs[len(inPairs)-1] /= 2
			step.Stages = product.Stages(inPairs, vertical, len(kernel.As[float32](c.weights.Data)))
		}
		b.Emit("f16 conv", step)
	}
	return c.epilogue.Plan(e, b, in, out[0], anchor)
}

// newHalfWindowTask is newWindowTask for an input in pairs, and an output that IsInPairs.
func newHalfWindowTask(e *task.Engine, kind vector.WindowKind, pairs backend.Operand, out elementwise.Output) *windowTask {
	return &windowTask{kernels: e.Halves, perLane: 2, kind: kind, in: pairs, out: out.InPairs(), rest: out.Expression}
}

// HalfMaxPool prepares a maximum pool of an even number of channels, whose window is no longer than gemm.MostDepthwiseTaps.
func HalfMaxPool(e *task.Engine, n *ir.Node) backend.Operator {
	op := n.Op.(ops.Pool)
	plan := func(b backend.Builder, in, out []backend.Operand) error {
		x, err := e.ToPairs(b, in[0])
		if err != nil {
			return err
		}
		if pairs, ok := task.Pairs(out[0]); ok {
			emitPool(e, b, op, e.Halves, pairs, x)
			return nil
		}

		pooled := b.Temporary(tensor.Float16, out[0].Shape)
		pairs, _ := task.Pairs(pooled)
		emitPool(e, b, op, e.Halves, pairs, x)
		return e.Copy(b, out[0], pooled)
	}
	return backend.Operator{InputLayouts: []backend.Layout{backend.RowStrided}, OutputLayout: backend.RowStrided, Plan: plan}
}
