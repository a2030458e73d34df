package underflow

import (
	"math"
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/pages"
	"github.com/anylane/anylane/tensor"
)

// A channelAxis says where the channels of constant weights lie: element i belongs to channel i / stride % count.
type channelAxis struct{ stride, count int }

// A layer is a product with constant weights.
type layer struct {
	weights, bias   *tensor.Tensor // the bias may be nil
	inputs, outputs channelAxis
	grouped         bool
}

func isWeights(v *ir.Value) bool { return v.Const.Len() > 0 && v.Type == tensor.Float32 }

func (an *analysis) convolution(n *ir.Node, groups int, in []*ir.Value) *term {
	x, w := an.value(in[0]), in[1]
	var bias *ir.Value
	if len(in) > 2 {
		bias = in[2]
	}

	var t *term
	if isWeights(w) {
		l := layer{
			weights: w.Const, inputs: channelAxis{1, w.Dim(-1)}, outputs: channelAxis{w.Len() / w.Dim(0), w.Dim(0)},
			grouped: groups > 1,
		}
		if bias != nil && isWeights(bias) {
			l.bias, bias = bias.Const, nil
		}
		t = an.layer(n, x, l)
	} else {
		t = an.contraction(n, x, an.value(w))
	}
	if bias != nil {
		t = an.sum(t, an.value(bias))
	}
	return t
}

func (an *analysis) matMul(n *ir.Node, left, right *ir.Value) *term {
	if !isWeights(right) || right.Rank() != 2 {
		return an.contraction(n, an.value(left), an.value(right))
	}
	rows, columns := right.Dim(0), right.Dim(1)
	return an.layer(n, an.value(left),
		layer{weights: right.Const, inputs: channelAxis{columns, rows}, outputs: channelAxis{1, columns}})
}

// contraction adds a matrix product of any operands.
func (an *analysis) contraction(n *ir.Node, a, b *term) *term {
	t := an.add(times(a.magnitude, b.magnitude), propagating(a, b.gain()), propagating(b, a.gain()))
	t.node, t.need = n, Float32Operands
	return t
}

func (an *analysis) attention(n *ir.Node, op ops.Attention, in []*ir.Value) *term {
	an.chain(op.Scores, an.contraction(n, an.value(in[0]), an.value(in[1])), ops.ScoreOperands(in))

	// The probabilities sum to 1, so the result is tiny only where values are, or where a constant has zeros.
	values := an.value(in[2])
	t := an.contraction(n, an.add(probability), values)
	t.nearZero = values.nearZero
	return t
}

// layer adds a product with constant weights, which it judges channel by channel.
func (an *analysis) layer(n *ir.Node, x *term, l layer) *term {
	weights, biases := ir.Elements[float32](l.weights), ir.Elements[float32](l.bias)
	filterMaxima := channelMaxima(weights, l.outputs)
	maxWeight := float64(slices.Max(filterMaxima))

	// A small channel of the input is lost among the others, unless a filter can read it alone.
	isolatesChannels := x.hasSmallChannel() && (l.grouped || isSparse(weights))
	input := x.largest
	if isolatesChannels {
		input = x.smallest
	}
	// A sum of n terms with random signs is about √n times a typical one, which is about a quarter of the largest.
	growth := max(math.Sqrt(float64(len(weights)/len(filterMaxima)))/4, 1)
	m := magnitude{smallest: 1}
	for i, peak := range filterMaxima {
		bias := 0.0
		if biases != nil {
			bias = math.Abs(float64(biases[i]))
		}
		if size := max(input*float64(peak), bias); size > 0 {
			m.smallest = min(m.smallest, size)
		}
		m.largest = max(m.largest, min(max(x.largest*float64(peak)*growth, bias), 1))
	}
	m.nearZero = x.nearZero
	if l.bias != nil {
		m.nearZero = plus(m, measure(l.bias)).nearZero
	}

	// An input of unknown scale can make up for small weights, as when one feature of a table is in the millions.
	isSmall := func(peak float32) bool { return peak > 0 && peak < smallLimit }
	if isSmall(float32(maxWeight)) || x.unscaled && slices.ContainsFunc(channelMaxima(weights, l.inputs), isSmall) {
		an.require(n, Float32Operands)
	}
	pages.MarkRead(l.weights.Bytes())

	t := an.add(m, edge{operand: x, gain: max(maxWeight, 1), propagates: x.nearZero || isolatesChannels})
	t.node, t.need = n, Float32Operands
	return t
}

// blockQuantisedLayer is layer for weights of which only the scales are known. It sums many channels, so that a small one
// of the input is lost among the others.
func (an *analysis) blockQuantisedLayer(x *term, op ops.BlockQuantisedMatMul, scales *ir.Value) *term {
	maxima := channelMaxima(ir.Elements[float32](scales.Const), channelAxis{scales.Dim(1), scales.Dim(0)})
	levels := float64(int(1) << (op.Bits - 1))
	maxWeight := levels * float64(slices.Max(maxima))
	growth := max(math.Sqrt(float64(op.Depth))/4, 1)
	m := magnitude{smallest: 1, largest: x.largest * maxWeight * growth, nearZero: x.nearZero}
	for _, peak := range maxima {
		if peak > 0 {
			m.smallest = min(m.smallest, x.largest*levels*float64(peak))
		}
	}
	return an.add(m, edge{operand: x, gain: max(maxWeight, 1), propagates: x.nearZero})
}

// channelMaxima returns the largest absolute value in each channel, with infinities and NaN as the largest finite one.
// It compares bits, which have the same order and are several times faster.
func channelMaxima(weights []float32, channels channelAxis) []float32 {
	const sign = 1 << 31

	bits := make([]uint32, channels.count)
	for block := range slices.Chunk(weights, channels.stride*channels.count) {
		if channels.stride == 1 {
			for i, w := range block {
				bits[i] = max(bits[i], math.Float32bits(w)&^sign)
			}
			continue
		}
		for i, peak := range bits {
			for _, w := range block[i*channels.stride:][:channels.stride] {
				peak = max(peak, math.Float32bits(w)&^sign)
			}
			bits[i] = peak
		}
	}

	sizes := make([]float32, len(bits))
	for i, peak := range bits {
		sizes[i] = math.Float32frombits(min(peak, math.Float32bits(math.MaxFloat32)))
	}
	return sizes
}

// isSparse reports whether at least half of the weights are zero, as in a matrix of two or more diagonal blocks.
func isSparse(weights []float32) bool {
	zeros := 0
	for _, w := range weights {
		if w == 0 {
			zeros++
		}
	}
	return 2*zeros >= len(weights)
}
