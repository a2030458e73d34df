package quantised

import (
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/elementwise"
	"github.com/anylane/anylane/internal/cpu/gemm"
	"github.com/anylane/anylane/internal/cpu/kernel/matrix"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// An int8Product is a prepared ops.IntegerProduct. What follows from constants alone is ready, and the rest is left to
// steps.
type int8Product struct {
	engine      *task.Engine
	op          ops.IntegerProduct
	epilogue    *elementwise.Epilogue
	requantiser *requantiser // the epilogue in another form, or nil
	rows        int          // of the result, or ir.Unknown
	asymmetric  bool         // some zero point of the weights may not be the middle of their type

	// Each of these is nil unless what it follows from is constant.
	layout     *layout
	packed     *backend.Buffer
	parameters map[*requantiser]*backend.Buffer // for results that are requantised, and under nil for others
}

// PrepareInt8 readies an ops.IntegerProduct that has weights, and whose epilogue can be fused.
func PrepareInt8(e *task.Engine, n *ir.Node) backend.Operator {
	q := &int8Product{
		engine: e, op: ir.AsFused(n).Anchor.(ops.IntegerProduct), asymmetric: true,
		epilogue: elementwise.WholeEpilogue(n), requantiser: matchRequantiser(n), rows: ir.Unknown,
	}
	if result := n.Outputs[0]; result.Len() > 0 && result.Rank() > 0 {
		q.rows = result.Len() / result.Dim(-1)
	}
	if q.requantiser != nil {
		q.epilogue.Rest, q.epilogue.Residual = nil, q.requantiser.residual
	}

	reads, writes := []backend.Layout{backend.InnerContiguous, backend.Strided, ops.IntegerBias: backend.Dense},
		backend.InnerContiguous
	if _, isConv := q.op.Op.(ops.Conv); isConv {
		reads[ops.IntegerWeights], writes = backend.Dense, backend.RowStrided
		if channels := n.Inputs[0].Dim(-1); channels <= 4 && channels != ir.Unknown {
			reads[ops.IntegerInput] = backend.Strided // planes are turned channels-last while they are converted
		}
	}

	q.prepack(n.Inputs[:q.epilogue.AnchorInputs])
	if q.packed != nil {
		reads[ops.IntegerWeights] = backend.Prepacked
	}
	for i := ops.IntegerInputZeroPoint; q.parameters != nil && i < len(reads); i++ {
		reads[i] = backend.Prepacked
	}
	return backend.Operator{InputLayouts: q.epilogue.InputLayouts(reads...), OutputLayout: writes, Plan: q.plan}
}

// prepack does all that the constants among the inputs allow.
func (q *int8Product) prepack(inputs []*ir.Value) {
	constants, allConstant := make([]backend.Operand, ops.IntegerBias+1), true
	for i, v := range inputs {
		if v != nil && v.Const != nil {
			constants[i] = backend.Operand{View: ir.Dense(v.Shape), Type: v.Type, Buffer: task.ConstantBuffer(v.Const.Bytes())}
		} else if v != nil && i != ops.IntegerInput {
			allConstant = false
		}
	}
	weights, zeroPoints := constants[ops.IntegerWeights], constants[ops.IntegerWeightsZeroPoint]
	if zeroPoints.Buffer == nil {
		return
	}

	middle := signFlip(zeroPoints.Type, tensor.Int8)
	q.asymmetric = slices.ContainsFunc(zeroPoints.Buffer.Memory.(task.Memory), func(z byte) bool { return z != middle })
	if weights.Buffer == nil {
		return
	}

	gemmKernel := q.engine.Matrix[matrix.Int8].ForWeights(inputs[ops.IntegerWeights].Const.Bytes(), signFlip(weights.Type, tensor.Int8))
	l := q.layOut(gemmKernel, weights)
	if !l.isCompact() {
		return
	}
	q.layout, q.packed = l, l.emitPack(q.engine, atLoad{q.engine}, constants)
	if allConstant {
		q.parameters = map[*requantiser]*backend.Buffer{}
		for _, r := range slices.Compact([]*requantiser{nil, q.requantiser}) {
			q.parameters[r] = q.emitParameters(atLoad{q.engine}, l, q.packed, constants, r)
		}
	}
}

// An emitter is the part of a backend.Builder that work on weights needs, so that it can be done at load as well.
type emitter interface {
	Emit(kernel string, work any)
	Temporary(t tensor.Type, shape ir.Shape) backend.Operand
}

// atLoad is the emitter that runs each step at once. Its temporaries last.
type atLoad struct{ engine *task.Engine }

func (l atLoad) Emit(_ string, work any) { l.engine.RunNow(work.(*task.Step)) }

func (atLoad) Temporary(t tensor.Type, shape ir.Shape) backend.Operand {
	buffer := task.ConstantBuffer(task.Aligned[byte](shape.Len() * ir.ElementSize(t)))
	return backend.Operand{View: ir.Dense(shape), Type: t, Buffer: buffer}
}

// layOut says how weights are packed: for a given kernel, unless they are depthwise or suit AMX.
func (q *int8Product) layOut(gemmKernel *matrix.Kernel, weights backend.Operand) *layout {
	kernelFor := func(matrices ir.View) *matrix.Kernel {
		if suitsAMX(q.engine, q.rows, matrices.Shape.Dim(-2), matrices.Shape.Dim(-1)) {
			return q.engine.Matrix[matrix.Int8AMX]
		}
		return gemmKernel
	}

	conv, isConv := q.op.Op.(ops.Conv)
	if !isConv {
		from := gemm.RightMatrices(weights.View)
		return newLayout(kernelFor(from), from, weights.Type, from.Shape.Dim(-2))
	}

	from := gemm.ConvMatrices(conv, weights.View)
	if gemm.IsDepthwise(conv, weights.Shape) {
		return newLayout(q.engine.Matrix[matrix.Int8Depthwise], from, weights.Type, 1)
	}

	// The row of an undilated window is one tap, so that few channels still fill whole depth steps.
	tapDepth := weights.Shape.Dim(-1)
	if conv.Groups == 1 && (conv.Dilations == nil || conv.Dilations[len(conv.Dilations)-1] == 1) {
		tapDepth *= weights.Shape.Dim(-2)
	}
	l := newLayout(kernelFor(from), from, weights.Type, tapDepth)
	l.channelsPerMatrix = l.columns
	return l
}

func (q *int8Product) plan(b backend.Builder, in, out []backend.Operand) error {
	x, weights := in[ops.IntegerInput], in[ops.IntegerWeights]
	result, err := q.op.Op.Infer([]ir.Info{x.Info().WithType(tensor.Int32), weights.Info().WithType(tensor.Int32)})
	if err != nil {
		return err
	}
	f := &int8Format{layout: q.layout, packed: q.packed}
	if f.packed == nil {
		f.layout = q.layOut(q.engine.Matrix[matrix.Int8], weights)
		f.packed = f.emitPack(q.engine, b, in)
	}
	f.needsRowSums = q.asymmetric && !f.kernel.Format.IsChannelwise()

	anchor := elementwise.Anchor{Shape: result[0].Shape}
	if conv, isConv := q.op.Op.(ops.Conv); isConv {
		axes, _ := conv.WindowAxes(x.Shape.Spatial(), weights.Shape.Spatial())
		name := "int8 conv"
		if f.kernel.Format == matrix.Int8Depthwise {
			name, anchor.Reshapers = "int8 depthwise", []elementwise.Reshaper{elementwise.AsMatrix}
		} else {
			anchor.Reshapers = []elementwise.Reshaper{gemm.ByGroup(conv.Groups)}
		}
		anchor.Emit = func(output elementwise.Output, _ int) {
			q.chooseOutput(b, f, in, output)
			f.emitWindows(q.engine, b, name, x, axes, output)
		}
	} else {
		anchor.Reshapers = gemm.MatMulReshapers(x.View, weights.View)
		anchor.Emit = func(output elementwise.Output, reshaper int) {
			q.chooseOutput(b, f, in, output)
			input := gemm.MatMulInput(f.convertInput(q.engine, b, x, nil), weights.View, anchor.Shape, reshaper)
			f.emit(q.engine, b, "int8 gemm", input, []int{0}, output)
		}
	}
	return q.epilogue.Plan(q.engine, b, in, out[0], anchor)
}

// chooseOutput decides what becomes of the accumulators, and finds the parameters for that.
func (q *int8Product) chooseOutput(b backend.Builder, f *int8Format, in []backend.Operand, out elementwise.Output) {
	var r *requantiser
	switch {
	case out.Program == nil && ir.Is8Bit(out.Out.Type):
		r = q.requantiser
		f.output, f.quantiser, f.table = r.output, r.Quantiser, r.table
	case q.epilogue.AnchorType == tensor.Float32:
		f.output = matrix.Dequantised
	}

	f.parameters = q.parameters[r]
	if f.parameters == nil {
		f.parameters = q.emitParameters(b, f.layout, f.packed, in[:q.epilogue.AnchorInputs], r)
	}
}

// PrepareMaxPool readies the max pooling of 8-bit values. Unless it goes by lines, it is a depthwise convolution without weights,
// whose results are requantised with a scale of 1. The border is the lowest value.
func PrepareMaxPool(e *task.Engine, n *ir.Node) backend.Operator {
	op := n.Op.(ops.Pool)
	plan := func(b backend.Builder, in, out []backend.Operand) error {
		x := in[0]
		axes, _ := op.WindowAxes(x.Shape.Spatial(), nil)
		if !e.Matrix[matrix.Int8MaxPool].PoolsInBytes() {
			if step := newLinePool(e, out[0], x, axes); step != nil {
				b.Emit("int8 max pool", step)
				return nil
			}
		}

		taps := ir.Dense(ir.Shape{ir.Shape(op.Size).Len(), x.Shape.Dim(-1)})
		f := &int8Format{
			layout: newLayout(e.Matrix[matrix.Int8MaxPool], taps, x.Type, 1),
			output: matrix.Requantised, quantiser: matrix.Quantiser{High: 255, Signed: x.Type == tensor.Int8},
		}

		parameters := make([]int32, f.parametersLength())
		task.Fill(f.channelsOf(parameters, 0, 0).scale[:f.columns], 1)
		f.parameters = b.Constant(tensor.Of(parameters, len(parameters))).Buffer
		f.emitWindows(e, b, "int8 max pool", x, axes, elementwise.PlainOutput(out[0]))
		return nil
	}
	return backend.Operator{InputLayouts: []backend.Layout{backend.InnerContiguous}, OutputLayout: backend.RowStrided,
		Plan: plan}
}
