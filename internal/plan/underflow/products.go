package underflow

import (
	"math"
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/pages"
	"github.com/anylane/anylane/tensor"
)

// An axis says where the channels of constant weights lie: element i belongs to channel i / run % count.
type axis struct{ run, count int }

// A layer is a product with constant weights.
type layer struct {
	weights, bias   *tensor.Tensor // the bias may be nil
	inputs, outputs axis
	grouped         bool
}

func isWeights(v *ir.Value) bool { return v.Const.Len() > 0 && v.Type == tensor.Float32 }

func (s *survey) convolution(n *ir.Node, groups int, in []*ir.Value) *term {
	x, w := s.value(in[0]), in[1]
	var bias *ir.Value
	if len(in) > 2 {
		bias = in[2]
	}

	var t *term
	if isWeights(w) {
		l := layer{
			weights: w.Const, inputs: axis{1, w.Dim(-1)}, outputs: axis{w.Len() / w.Dim(0), w.Dim(0)}, grouped: groups > 1,
		}
		if bias != nil && isWeights(bias) {
			l.bias, bias = bias.Const, nil
		}
		t = s.layer(n, x, l)
	} else {
		t = s.contraction(n, x, s.value(w))
	}
	if bias != nil {
		t = s.sum(t, s.value(bias))
	}
	return t
}

func (s *survey) matMul(n *ir.Node, left, right *ir.Value) *term {
	if !isWeights(right) || right.Rank() != 2 {
		return s.contraction(n, s.value(left), s.value(right))
	}
	rows, columns := right.Dim(0), right.Dim(1)
	return s.layer(n, s.value(left), layer{weights: right.Const, inputs: axis{columns, rows}, outputs: axis{1, columns}})
}

// contraction adds a matrix product of any operands.
func (s *survey) contraction(n *ir.Node, a, b *term) *term {
	t := s.add(times(a.magnitude, b.magnitude), carried(a, b.gain()), carried(b, a.gain()))
	t.node, t.width = n, Operands
	return t
}

func (s *survey) attention(n *ir.Node, op ops.Attention, in []*ir.Value) *term {
	s.chain(op.Scores, s.contraction(n, s.value(in[0]), s.value(in[1])), in[3:])

	// The probabilities sum to 1, so the result is tiny only where values are, or where a constant has zeros.
	values := s.value(in[2])
	t := s.contraction(n, s.add(probability), values)
	t.open = values.open
	return t
}

// layer adds a product with constant weights, which it judges channel by channel.
func (s *survey) layer(n *ir.Node, x *term, l layer) *term {
	weights, biases := ir.Elements[float32](l.weights), ir.Elements[float32](l.bias)
	filters := peaks(weights, l.outputs)
	largest := float64(slices.Max(filters))

	// A faint channel of the input is lost among the others, unless a filter can read it alone.
	selects := x.faint() && (l.grouped || isSparse(weights))
	input := x.most
	if selects {
		input = x.least
	}
	// A sum of n terms with random signs is about √n times a typical one, which is about a quarter of the largest.
	growth := max(math.Sqrt(float64(len(weights)/len(filters)))/4, 1)
	m := magnitude{least: 1}
	for i, peak := range filters {
		bias := 0.0
		if biases != nil {
			bias = math.Abs(float64(biases[i]))
		}
		if size := max(input*float64(peak), bias); size > 0 {
			m.least = min(m.least, size)
		}
		m.most = max(m.most, min(max(x.most*float64(peak)*growth, bias), 1))
	}
	m.open = x.open
	if l.bias != nil {
		m.open = plus(m, measure(l.bias)).open
	}

	// An input of unknown scale can make up for small weights, as when one feature of a table is in the millions.
	isSmall := func(peak float32) bool { return peak > 0 && peak < smallLimit }
	if isSmall(float32(largest)) || x.unscaled && slices.ContainsFunc(peaks(weights, l.inputs), isSmall) {
		s.require(n, Operands)
	}
	pages.MarkRead(l.weights.Bytes())

	t := s.add(m, edge{operand: x, gain: max(largest, 1), carries: x.open || selects})
	t.node, t.width = n, Operands
	return t
}

// peaks returns the largest absolute value in each channel, with infinities and NaN as the largest finite one. It
// compares bits, which have the same order and are several times faster.
func peaks(weights []float32, channels axis) []float32 {
	const sign = 1 << 31

	bits := make([]uint32, channels.count)
	for block := range slices.Chunk(weights, channels.run*channels.count) {
		if channels.run == 1 {
			for i, w := range block {
				bits[i] = max(bits[i], math.Float32bits(w)&^sign)
			}
			continue
		}
		for i, peak := range bits {
			for _, w := range block[i*channels.run:][:channels.run] {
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
