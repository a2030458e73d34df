package layers

import (
	"sync"
	"weak"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/elementwise"
	"github.com/anylane/anylane/internal/cpu/gemm"
	"github.com/anylane/anylane/internal/cpu/kernel/matrix"
	"github.com/anylane/anylane/internal/cpu/kernel/vector"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// A convolution runs in one of three ways: as an indirect GEMM (package gemm), by Winograd's method (winograd.go and
// winograd_line.go), or, if it is depthwise, by the window kernels (window.go).

// A convolution is a prepared ops.Conv.
type convolution struct {
	engine   *task.Engine
	op       ops.Conv
	epilogue *elementwise.Epilogue
	// weights is nil when they are only known in a run, or only needed transformed. For a depthwise convolution they are a
	// padded row for each tap.
	weights *gemm.Packed
	// transformed returns the weights for each Winograd variant. An entry is nil where that variant cannot be used.
	transformed [len(winogradVariants)]func() *winogradWeights
	// lineWeights is the same for a filter along one axis.
	lineWeights func() *[]gemm.Packed
	// maySkipZeros says that it is dilated, and its weights are finite.
	maySkipZeros bool
}

// Conv prepares an ops.Conv with its epilogue.
func Conv(e *task.Engine, n *ir.Node) backend.Operator {
	fused := ir.AsFused(n)
	c := &convolution{engine: e, op: fused.Anchor.(ops.Conv)}
	anchor := &ir.Node{Inputs: n.Inputs[:fused.AnchorInputs]}
	weights, bias := anchor.Input(1), anchor.Input(2)
	if weights.Const == nil || bias != nil && bias.Const == nil {
		c.epilogue = elementwise.SplitEpilogue(n, ir.Unknown)
		reads := c.epilogue.InputLayouts(backend.Strided, backend.Dense, backend.Dense)
		return backend.Operator{InputLayouts: reads, OutputLayout: backend.RowStrided, Plan: c.plan}
	}

	c.epilogue = elementwise.SplitEpilogue(n, weights.Dim(0))
	c.prepack(weights.Const, constantBias(n), elementwise.EpilogueInputs(n)[0])

	reads := c.epilogue.InputLayouts(convInputLayout(c.op, weights.Shape), backend.Prepacked, backend.Prepacked)
	return backend.Operator{InputLayouts: reads, OutputLayout: backend.RowStrided, Plan: c.plan}
}

// convInputLayout is for a convolution by constant weights.
func convInputLayout(op ops.Conv, weights ir.Shape) backend.Layout {
	if weights.Dim(-1)*op.Groups <= 4 { // an image of a few planes is turned channels-last while it is being padded
		return backend.Strided
	}
	return backend.RowStrided
}

// constantBias returns the elements of a convolution's own bias, or nil if it has none.
func constantBias(n *ir.Node) []float32 {
	return ir.Elements[float32](ir.InputAt(n.Infos()[:ir.AsFused(n).AnchorInputs], 2).Const)
}

// depthwiseTaps returns a view of some weights, which has a row for each tap, with those rows a pitch apart.
func depthwiseTaps(weights *tensor.Tensor, view ir.View, pitch int) []float32 {
	taps, from := task.Aligned[float32](view.Shape[0]*pitch), task.PlaneOf(&view, task.Block{})
	task.CopyPlane(taps, task.RowMajor(pitch), ir.Elements[float32](weights), from, view.Shape[0], view.Shape[1])
	return taps
}

// biasLayout returns the bias as a row for each matrix of the weights, and the pitch that the kernels want between rows.
func (c *convolution) biasLayout(weights ir.Shape) (shape ir.Shape, pitch int) {
	if gemm.IsDepthwise(c.op, weights) {
		return ir.Shape{1, weights[0]}, c.engine.Vector.Padded(weights[0])
	}
	filters := weights[0] / c.op.Groups
	return ir.Shape{c.op.Groups, filters}, c.engine.Matrix[matrix.Float32].Padded(filters)
}

// prepack readies constant weights for every method that a result of the given shape may be computed by.
func (c *convolution) prepack(weights *tensor.Tensor, bias []float32, result ir.Info) {
	e, shape := c.engine, ir.Shape(weights.Shape())
	matrices, elements := gemm.ConvMatrices(c.op, ir.Dense(shape)), ir.Elements[float32](weights)

	rows, pitch := c.biasLayout(shape)
	direct := gemm.Layout(e, matrices.Shape)
	direct.Bias, direct.BiasPitch = task.ConstantBuffer(gemm.PadRows(rows[0], rows[1], pitch, bias, c.epilogue.Bias)), pitch

	if gemm.IsDepthwise(c.op, shape) {
		direct.Buffer, c.weights = task.ConstantBuffer(depthwiseTaps(weights, matrices, pitch)), &direct
		return
	}

	c.maySkipZeros = !allOnes(c.op.Dilations) && hasFiniteSum(e, elements)

	// When the shapes are fixed, only one form of the weights is ever needed.
	mayTransform, isFixed := suitsWinograd(c.op, shape) && hasFiniteSum(e, elements), result.Len() != ir.Unknown
	if mayTransform && isFixed {
		if only, ok := chooseWinograd(e, matrix.F32, shape, result.Shape); ok {
			transformed := transformWeights(e, &direct, winogradVariants[only], gemm.PanelByPanel(e, weights, matrices))
			c.transformed[only] = func() *winogradWeights { return transformed }
			return
		}
	}

	if filter, ok := lineFilterOf(c.op, shape); ok && hasFiniteSum(e, elements) {
		c.lineWeights = whileNeeded(func() *[]gemm.Packed { return filter.transformed(e, &direct) })
	}
	direct.Buffer, c.weights = gemm.Prepack(e, weights, matrices).Buffer, &direct
	for i := 0; mayTransform && i < len(winogradVariants); i++ {
		c.transformed[i] = whileNeeded(func() *winogradWeights {
			return transformWeights(e, &direct, winogradVariants[i], direct.Panel)
		})
	}
}

// whileNeeded returns a function that makes a value on first need, and again once all who got it have dropped it. Unlike
// sync.OnceValue, it also tries again after the system has refused the memory.
func whileNeeded[T any](create func() *T) func() *T {
	var mutex sync.Mutex
	var last weak.Pointer[T]
	return func() *T {
		mutex.Lock()
		defer mutex.Unlock()
		value := last.Value()
		if value == nil {
			value = create()
			last = weak.Make(value)
		}
		return value
	}
}

// packedWeights returns the prepacked weights, or adds the steps that pack those among the inputs.
func (c *convolution) packedWeights(b backend.Builder, in []backend.Operand) (p gemm.Packed, err error) {
	if c.weights != nil {
		return *c.weights, nil
	}
	weights := in[1]
	matrices := gemm.ConvMatrices(c.op, weights.View)
	rows, pitch := c.biasLayout(weights.Shape)

	if !gemm.IsDepthwise(c.op, weights.Shape) {
		p = gemm.EmitPack(c.engine, b, weights.Buffer, matrices)
	} else if p.Buffer, err = gemm.EmitPadRows(c.engine, b, weights.With(matrices), pitch); err != nil {
		return p, err
	}

	p.BiasPitch = pitch
	if len(in) < 3 || in[2].Type == 0 {
		p.Bias = task.ConstantBuffer(gemm.PadRows(rows[0], rows[1], pitch))
		return p, nil
	}
	bias, _ := in[2].Reshape(rows)
	p.Bias, err = gemm.EmitPadRows(c.engine, b, in[2].With(bias), pitch)
	return p, err
}

// winogradFor returns the variant and the weights to compute a result with, if Winograd's method is the quickest.
func (c *convolution) winogradFor(weights, result ir.Shape) (winogradVariant, *winogradWeights) {
	if suitsWinograd(c.op, weights) {
		if i, ok := chooseWinograd(c.engine, matrix.F32, weights, result); ok && c.transformed[i] != nil {
			return winogradVariants[i], c.transformed[i]()
		}
	}
	return winogradVariant{}, nil
}

// lineTaskFor returns a task with its weights, if Winograd's method along one axis is the quickest.
func (c *convolution) lineTaskFor(weights ir.Shape, batch int, axes []ops.WindowAxis) *lineTask {
	if c.lineWeights == nil {
		return nil
	}
	filter, _ := lineFilterOf(c.op, weights)
	t := newLineTask(c.engine, filter, batch, axes)
	if t != nil {
		t.direct, t.weights = *c.weights, c.lineWeights()
	}
	return t
}

func (c *convolution) plan(b backend.Builder, in, out []backend.Operand) error {
	e, x, kernelShape := c.engine, in[0], in[1].Shape
	result, err := c.op.Infer(backend.Infos(in[:c.epilogue.AnchorInputs]))
	if err != nil {
		return err
	}
	axes, _ := c.op.WindowAxes(x.Shape.Spatial(), kernelShape.Spatial())
	anchor := elementwise.Anchor{Shape: result[0].Shape, Reshapers: []elementwise.Reshaper{elementwise.AsMatrix}}

	if variant, transformed := c.winogradFor(kernelShape, anchor.Shape); transformed != nil {
		anchor.Emit = func(output elementwise.Output, _ int) {
			emitWinograd(e, b, x, axes, variant, transformed, output)
		}
		return c.epilogue.Plan(e, b, in, out[0], anchor)
	}

	if line := c.lineTaskFor(kernelShape, x.Shape[0], axes); line != nil {
		x = b.ToLayout(x, backend.RowStrided)
		anchor.Emit = func(output elementwise.Output, _ int) { b.Emit("winograd line", line.step(e, x, output)) }
		return c.epilogue.Plan(e, b, in, out[0], anchor)
	}

	weights, err := c.packedWeights(b, in[:c.epilogue.AnchorInputs])
	if err != nil {
		return err
	}
	if gemm.IsDepthwise(c.op, kernelShape) {
		x = b.ToLayout(x, backend.RowStrided)
		anchor.Emit = func(output elementwise.Output, _ int) {
			b.Emit("depthwise", newWindowTask(e, vector.Convolve, x, output).depthwiseStep(e, axes, weights))
		}
		return c.epilogue.Plan(e, b, in, out[0], anchor)
	}

	anchor.Reshapers[0] = gemm.ByGroup(c.op.Groups)
	if c.maySkipZeros && gemm.HasWideMargins(axes) {
		anchor.Emit = func(output elementwise.Output, _ int) {
			b.Emit("conv", gemm.NewDilatedConv(e, b, x, axes, weights, output).Step(e))
		}
		return c.epilogue.Plan(e, b, in, out[0], anchor)
	}

	x = gemm.PadWithZeros(e, b, x, axes)
	anchor.Emit = func(output elementwise.Output, _ int) {
		product, vertical := gemm.NewFloat32Conv(e, x, axes, weights, output), axes[0]
		vertical.In, vertical.Before = x.Shape[1], 0
		step := product.Step(e)
		step.Stages = product.Stages(anchor.Shape, vertical, weights.Size*c.op.Groups)
		b.Emit("conv", step)
	}
	return c.epilogue.Plan(e, b, in, out[0], anchor)
}
