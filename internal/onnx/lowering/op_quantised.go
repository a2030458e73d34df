package lowering

import (
	"cmp"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/lower"
	"github.com/anylane/anylane/internal/onnx/onnxfile"
	"github.com/anylane/anylane/tensor"
)

// The operators on quantised values are lowered to dequantise, operator, quantise.
func quantised() family {
	quantiser := op(quantiseLinear, 3, "axis block_size output_dtype precision saturate").takingNarrow(0, 1, 2)
	dequantiser := op(dequantiseLinear, 3, "axis block_size output_dtype").takingNarrow(0, 1, 2)
	gatherer := op(gatherBlockQuantised, 4, "bits block_size gather_axis quantize_axis").needsRanks(1).takingNarrow(0, 3)
	return family{"Quantisation", map[string]operator{
		"QuantizeLinear": quantiser, microsoft + "QuantizeLinear": quantiser,
		"DequantizeLinear": dequantiser, microsoft + "DequantizeLinear": dequantiser,
		"DynamicQuantizeLinear": op(func(n *node) { n.out(n.quantiseDynamically(n.in(0))) }, 1, ""),
		"QLinearConv":           op(quantisedConv, 9, convAttributes),
		"QLinearMatMul": op(func(n *node) {
			n.requantise(n.matMul(n.dequantised(0, -2), n.dequantised(3, -1)),
				6)
		}, 8, ""),
		"ConvInteger":   op(convInteger, 4, convAttributes),
		"MatMulInteger": op(matMulInteger, 4, ""),

		microsoft + "QLinearAdd":               op(quantisedBinary(ir.Add), 8, ""),
		microsoft + "QLinearMul":               op(quantisedBinary(ir.Mul), 8, ""),
		microsoft + "QLinearSigmoid":           op(quantisedSigmoid, 5, ""),
		microsoft + "QLinearLeakyRelu":         op(quantisedLeakyRelu, 5, "alpha"),
		microsoft + "QLinearSoftmax":           op(quantisedSoftmax, 5, "axis opset"),
		microsoft + "QLinearConcat":            op(quantisedConcat, anyNumber, "axis"),
		microsoft + "QLinearAveragePool":       op(quantisedPool, 5, averageAttributes+" channels_last").needsRanks(1),
		microsoft + "QLinearGlobalAveragePool": op(quantisedPool, 5, "channels_last").needsRanks(1),
		microsoft + "QGemm":                    op(quantisedGemm, 9, "alpha transA transB"),
		microsoft + "MatMulIntegerToFloat":     op(matMulIntegerToFloat, 7, ""),
		microsoft + "DynamicQuantizeMatMul":    op(dynamicQuantiseMatMul, 5, ""),
		microsoft + "GatherBlockQuantized":     gatherer,
		microsoft + "MatMulBnb4": op(matMulBnb4, 3, "K N block_size quant_type training_mode transB").
			withNote("With `transB`. The weights must be constant. " +
				"They take float32's memory on a GPU, or if `K` is not whole blocks."),
		microsoft + "MatMulNBits": op(matMulNBits, 6, "K N bits block_size accuracy_level").
			withNote("4 or 8 bits, with constant weights and no `g_idx`. " +
				"At `accuracy_level` 4 the CPU rounds the activations to int8."),
	}}
}

func (n *node) granularity() ir.Granularity {
	return ir.Granularity{Axis: n.integer("axis", 1), BlockSize: n.integer("block_size", 0)}
}

func quantiseLinear(n *node) {
	x, scale, zero := n.requiredNumbers(0), n.requiredNumbers(1), n.optional(2)
	precision := scale.Type
	if !ir.IsFloat(precision) {
		precision = tensor.Float64
	}
	scale = n.Cast(scale, n.elementType("precision", precision))

	to := onnxfile.DataType(n.integer("output_dtype", 0))
	if zero != nil {
		to = n.value(2).narrow
	}
	quantise := func(typ tensor.Type) *ir.Value {
		return n.Add(ir.Quantise{Granularity: n.granularity(), To: typ}, n.Cast(x, scale.Type), scale, zero)
	}
	switch {
	case !ir.IsFloat(scale.Type):
		n.failf("the precision is %v, expected a floating-point type", scale.Type)
	case to == onnxfile.Float8E8M0:
		n.failf("cannot quantise to %v, which is only for scales", to)
	case isMinifloat(to):
		n.quantiseMinifloat(x, scale, n.minifloatZeroPoint(to), to)
	case to.IsNarrow():
		least, greatest := smallIntegerRange(to)
		n.outTagged(n.Map(ir.Clamp, quantise(to.ByteType()), least, greatest), to)
	case zero != nil:
		n.out(quantise(zero.Type))
	default:
		n.out(quantise(n.elementType("output_dtype", tensor.Uint8)))
	}
}

func dequantiseLinear(n *node) {
	scale := n.requiredNumbers(1)
	scale = n.Cast(scale, n.elementType("output_dtype", scale.Type))
	if isMinifloat(n.value(0).narrow) {
		n.dequantiseMinifloat(scale)
		return
	}
	n.out(n.Add(ir.Dequantise{Granularity: n.granularity()}, n.in(0), scale, n.numbers(2)))
}

// dequantised dequantises input i, which its scale and its zero point follow.
func (n *node) dequantised(i, axis int) *ir.Value {
	return n.Add(ir.Dequantise{Granularity: ir.Granularity{Axis: axis}}, n.in(i), n.atLeastFloat32(n.in(i+1)),
		n.optional(i+2))
}

// requantise gives the node's output, whose scale is input i. Without a zero point it has the type of the first input.
func (n *node) requantise(y *ir.Value, i int) {
	zero := n.optional(i + 1)
	if zero == nil {
		zero = scalarLike(n.in(0), 0)
	}
	n.out(n.Add(ir.Quantise{To: zero.Type}, y, n.toScalar(n.atLeastFloat32(n.in(i))), n.toScalar(zero)))
}

// dequantisedBias dequantises the optional input i, whose scale is the product of inputs 1 and 4.
func (n *node) dequantisedBias(i int, factor float64) *ir.Value {
	if n.optional(i) == nil {
		return nil
	}
	return n.Add(ir.Dequantise{Granularity: ir.Granularity{Axis: -1}}, n.in(i),
		n.mulScalar(n.mul(n.in(1), n.in(4)), factor))
}

func quantisedConv(n *node) {
	n.requantise(n.convolve(n.dequantised(0, 1), n.dequantised(3, 0), n.dequantisedBias(8, 1)), 6)
}

func quantisedGemm(n *node) {
	columns := 1
	if n.flag("transB") {
		columns = 0
	}
	y := n.gemm(n.dequantised(0, 0), n.dequantised(3, columns), n.dequantisedBias(6, n.float("alpha", 1)))
	if n.optional(7) == nil {
		n.out(y)
	} else {
		n.requantise(y, 7)
	}
}

func quantisedBinary(f ir.Func) func(*node) {
	return func(n *node) { n.requantise(n.Map(f, n.dequantised(0, 0), n.dequantised(3, 0)), 6) }
}

func quantisedSigmoid(n *node) { n.requantise(n.Map(ir.Sigmoid, n.dequantised(0, 0)), 3) }

func quantisedLeakyRelu(n *node) {
	n.requantise(leakyRelu(&n.builder, n.dequantised(0, 0), n.float("alpha", 0.01), 0), 3)
}

func quantisedSoftmax(n *node) {
	n.opset = int64(n.integer("opset", 13))
	n.requantise(firstTensor(n.lowerAs(softmax(false), n.dequantised(0, 0))), 3)
}

func quantisedConcat(n *node) {
	parts := []*ir.Value{n.dequantised(2, 0)}
	for i := 5; i < len(n.inputs); i += 3 {
		parts = append(parts, n.dequantised(i, 0))
	}
	n.requantise(n.concat(n.integer("axis", 0), parts...), 0)
}

func quantisedPool(n *node) {
	channels := n.channelAxis()
	x := n.moveAxis(n.dequantised(0, 0), channels, 1)
	if n.has("kernel_shape") {
		x = n.averagePool(x)
	} else {
		x = n.globalPool(ops.ReduceMean, x)
	}
	n.requantise(n.moveAxis(x, 1, channels), 3)
}

// quantiseDynamically fits the range of x, and zero, into uint8.
func (n *node) quantiseDynamically(x *ir.Value) (y, scale, zero *ir.Value) {
	out := n.AddAll(ops.DynamicQuantise{}, n.Cast(x, tensor.Float32))
	if len(out) < 3 { // the builder has failed
		return x, x, x
	}
	return out[0], n.Cast(out[1], x.Type), out[2]
}

// subtractZeroPoint widens x to int32 and subtracts a zero point, which may be nil, or a vector along an axis.
func (n *node) subtractZeroPoint(x, zero *ir.Value, axis int) *ir.Value {
	x = n.Cast(x, tensor.Int32)
	if zero == nil {
		return x
	}
	return n.sub(x, firstTensor(n.switchOnRank(n.Cast(zero, tensor.Int32), func(zero *ir.Value) []value {
		if zero.Len() == 1 {
			zero = n.toScalar(zero)
		} else if zero.Rank() == 1 {
			zero = n.alongAxisOf(zero, x, axis)
		}
		n.requireBroadcast("the zero point", zero, n.shape(x))
		return values(zero)
	})))
}

// zeroPoints returns those of two operands as ops.IntegerProduct takes them, or nil if they vary in other ways.
func zeroPoints(x, xZero, w, wZero *ir.Value) []*ir.Value {
	xZero, wZero = cmp.Or(xZero, scalarLike(x, 0)), cmp.Or(wZero, scalarLike(w, 0))
	perTensor := wZero.Len() == 1
	perChannel := wZero.Rank() == 1 && wZero.Len() != ir.Unknown
	if xZero.Len() != 1 || !perTensor && !perChannel {
		return nil
	}
	return []*ir.Value{xZero, wZero}
}

func convInteger(n *node) {
	x, w := n.in(0), n.in(1)
	zeros := zeroPoints(x, n.optional(2), w, n.optional(3))
	if zeros == nil {
		n.out(n.convolve(n.subtractZeroPoint(x, n.optional(2), 1), n.subtractZeroPoint(w, n.optional(3), 0), nil))
		return
	}
	op := ops.IntegerProduct{Op: ops.Conv{Window: n.window(), Groups: n.integer("group", 1)}}
	n.out(n.withSpatialRank(x, w, func(rank int) *ir.Value {
		toChannelsLast := ops.ChannelsLast(rank)
		y := n.Add(op, n.Add(toChannelsLast, x), n.Add(toChannelsLast, w), zeros[0], zeros[1])
		return n.Add(ops.ChannelsFirst(rank), y)
	}))
}

func (n *node) integerProduct(a, aZero, b, bZero *ir.Value) *ir.Value {
	if zeros := zeroPoints(a, aZero, b, bZero); zeros != nil {
		return n.Add(ops.IntegerProduct{Op: ops.MatMul{}}, a, b, zeros[0], zeros[1])
	}
	return n.matMul(n.subtractZeroPoint(a, aZero, -2), n.subtractZeroPoint(b, bZero, -1))
}

func matMulInteger(n *node) { n.out(n.integerProduct(n.in(0), n.optional(2), n.in(1), n.optional(3))) }

func matMulIntegerToFloat(n *node) {
	// Neither the sums nor the product of the scales need fit in float16.
	sums := n.integerProduct(n.in(0), n.optional(4), n.in(1), n.optional(5))
	scale := n.mul(n.atLeastFloat32(n.in(2)), n.atLeastFloat32(n.in(3)))
	n.requireBroadcast("the product of the scales", scale, n.shape(sums))
	n.requireBroadcast("the bias", n.optional(6), n.shape(sums))
	n.out(n.addOptional(n.Cast(n.mul(n.Cast(sums, scale.Type), scale), n.in(2).Type), n.optional(6)))
}

func dynamicQuantiseMatMul(n *node) {
	a, scale, zero := n.quantiseDynamically(n.in(0))
	sums := n.integerProduct(a, zero, n.in(1), n.optional(3))
	n.requireBroadcast("the scale", n.in(2), n.shape(sums))
	n.requireBroadcast("the bias", n.optional(4), n.shape(sums))
	n.out(n.addOptional(n.mul(n.Cast(sums, scale.Type), n.mul(scale, n.in(2))), n.optional(4)))
}

// These are the forms that ONNX Runtime's quantiser and optimiser give to whole layers. Each is lowered as the operator
// that it replaces, on dequantised inputs.
func contribQuantised() family {
	return family{"Quantised layers", map[string]operator{
		microsoft + "QLinearConv":  op(channelsLastConv, 9, convAttributes+" channels_last").needsRanks(1),
		microsoft + "NhwcMaxPool":  op(channelsLastPool, 1, poolAttributes).needsRanks(1),
		microsoft + "QLinearWhere": op(quantisedWhere, 9, ""),
		microsoft + "QAttention": op(quantisedAttention, 9, maskedAttributes+" do_rotary past_present_share_buffer").
			withNote("Without rotation, a shared past buffer or a 4-D mask."),
		microsoft + "QEmbedLayerNormalization": op(quantisedEmbedding, 18, "epsilon"),
		microsoft + "DynamicQuantizeLSTM": op(quantisedLSTM, 12, recurrentAttributes+" input_forget").
			withNote("The CPU rounds the state of each sequence to 8 bits by its own range. A GPU keeps it in float32."),
	}}
}

// lowerAs lowers the node as another operator, with the same attributes, and returns the outputs.
func (n *node) lowerAs(lower func(*node), inputs ...*ir.Value) []value {
	plain := *n
	plain.inputs = values(inputs...)
	plain.outputs = nil
	lower(&plain)
	return plain.outputs
}

// dequantisedOptional dequantises the optional input i by two others, which may be vectors along an axis.
func (n *node) dequantisedOptional(i, scale, zero, axis int) *ir.Value {
	if n.optional(i) == nil {
		return nil
	}
	return n.Add(ir.Dequantise{Granularity: ir.Granularity{Axis: axis}}, n.in(i), n.in(scale), n.optional(zero))
}

func (n *node) channelAxis() int {
	if n.flag("channels_last") {
		return -1
	}
	return 1
}

func channelsLastConv(n *node) {
	channels := n.channelAxis()
	y := n.convolve(n.moveAxis(n.dequantised(0, 1), channels, 1), n.dequantised(3, 0), n.dequantisedBias(8, 1))
	n.requantise(n.moveAxis(y, 1, channels), 6)
}

func channelsLastPool(n *node) {
	n.out(n.moveAxis(n.pool(n.moveAxis(n.in(0), -1, 1), ops.Pool{Window: n.window()}), 1, -1))
}

func quantisedWhere(n *node) {
	y := n.where(n.in(0), n.dequantised(1, 0), n.dequantised(4, 0))
	zero := n.in(8)
	n.out(n.Add(ir.Quantise{To: zero.Type}, y, n.in(7), zero))
}

func quantisedAttention(n *node) {
	n.outputs = n.lowerAs(packedAttention, n.dequantisedOptional(0, 3, 6, 0), n.dequantisedOptional(1, 4, 7, 1),
		n.in(2), n.optional(5), n.optional(8))
}

// quantisedEmbedding has three tables, a scale and a bias, whose scales and zero points come after the mask.
func quantisedEmbedding(n *node) {
	inputs := []*ir.Value{n.in(0), n.optional(1)}
	for i := range 5 {
		inputs = append(inputs, n.dequantisedOptional(2+i, 8+i, 13+i, 0))
	}
	n.outputs = n.lowerAs(embedLayerNorm, append(inputs, n.optional(7))...)
}

// quantisedLSTM has its matrices transposed, with a scale for each direction or for each of its columns. As in ONNX Runtime, the
// whole input is quantised by one range.
func quantisedLSTM(n *node) {
	const inputScale, stateScale = 8, 10 // each is followed by its zero point
	directions := 1
	if n.text("direction", "") == "bidirectional" {
		directions = 2
	}
	for i := inputScale; i <= stateScale+1; i++ {
		n.requireDirections(n.in(i), 0, directions)
	}

	operands := func(lstm *node, x *ir.Value, direction int) lower.RecurrentOperands {
		c := lstm.recurrentOperands(direction)
		width := n.dim(c.RecurrentWeights, 0)
		part := func(i int) *ir.Value { return n.sliceAt(n.in(i), 0, direction) }
		n.requireBroadcast("the scale of the input weights", part(inputScale), width)

		bytes, scale, zero := n.quantiseDynamically(x)
		sums := n.integerProduct(bytes, zero, part(1), part(inputScale+1))
		c.InputProduct = n.mul(n.Cast(sums, scale.Type), n.mul(scale, part(inputScale)))
		c.RecurrentWeights = n.Add(ir.Dequantise{}, c.RecurrentWeights, part(stateScale), part(stateScale+1))
		c.WeightsScale = n.expand(part(stateScale), width)
		return c
	}
	transposed := func(i int) *ir.Value { return n.transpose(n.withRank(n.in(i), 3), 0, 2, 1) }
	n.outputs = n.lowerAs(recurrentWith(ops.LSTM, []string{"Sigmoid", "Tanh", "Tanh"}, operands), n.in(0), transposed(1),
		transposed(2), n.optional(3), n.optional(4), n.optional(5), n.optional(6), n.optional(7))
}
