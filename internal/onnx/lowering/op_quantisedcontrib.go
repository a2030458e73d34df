package lowering

import (
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
)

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
			withNote("Only the weights are quantised; the activations stay float32."),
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

// quantisedLSTM has its matrices transposed, with a scale for each direction or for each of its columns.
func quantisedLSTM(n *node) {
	count := 1
	if n.text("direction", "") == "bidirectional" {
		count = 2
	}

	matrices := func(i, scale int) *ir.Value {
		w := n.transpose(n.withRank(n.in(i), 3), 0, 2, 1)
		for _, v := range []*ir.Value{w, n.in(scale), n.in(scale + 1)} {
			n.requireDirections(v, 0, count)
		}

		var directions []*ir.Value
		for d := range count {
			part := func(v *ir.Value) *ir.Value { return n.sliceAt(v, 0, d) }
			matrix := n.Add(ir.Dequantise{}, part(w), part(n.in(scale)), part(n.in(scale+1)))
			directions = append(directions, n.unsqueeze(matrix, 0))
		}
		return n.concat(0, directions...)
	}
	n.outputs = n.lowerAs(recurrent(ops.LSTM, "Sigmoid", "Tanh", "Tanh"), n.in(0), matrices(1, 8), matrices(2, 10),
		n.optional(3), n.optional(4), n.optional(5), n.optional(6), n.optional(7))
}
