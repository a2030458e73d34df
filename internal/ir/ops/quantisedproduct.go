package ops

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

var eightBitTypes = ir.TypeConstraint{Name: "int8 or uint8", Contains: ir.Is8Bit}

// DynamicQuantise fits the range of x, and zero, into uint8. Its outputs are the quantised values, the scale and the zero point.
// The scale is a 255th of that range, or 1 if it is empty.
type DynamicQuantise struct{}

// Infer implements ir.Op.
func (DynamicQuantise) Infer(in []ir.Info) ([]ir.Info, error) {
	in, err := ir.CheckInputs(in, ir.Required("the input", ir.OnlyType(tensor.Float32)))
	if err != nil {
		return nil, err
	}
	return []ir.Info{in[0].Like().WithType(tensor.Uint8), {Type: tensor.Float32}, {Type: tensor.Uint8}}, nil
}

// The inputs of IntegerProduct.
const (
	IntegerInput            = iota // int8 or uint8, as are the weights
	IntegerWeights                 // the right operand of a MatMul
	IntegerInputZeroPoint          // one element, of the type of the input
	IntegerWeightsZeroPoint        // one element or one for each channel of the output, of the type of the weights
	IntegerScale                   // optional; float32, one element or one for each channel
	IntegerBias                    // optional, and only with a scale; float32, one for each channel
)

// IntegerProduct is a product of 8-bit operands less their zero points, so that padding counts as the zero point. The
// sums are exact int32, and wrap round. Without a scale they are the result; with one it is sum · scale + bias in
// float32.
type IntegerProduct struct {
	Op ir.Op // a Conv or a MatMul
}

func (i IntegerProduct) String() string { return "Integer" + ir.Name(i.Op) }

// Infer implements ir.Op.
func (i IntegerProduct) Infer(in []ir.Info) ([]ir.Info, error) {
	in, err := ir.CheckInputs(in, ir.Required("the input", eightBitTypes), ir.Required("the weights", eightBitTypes),
		ir.Required("the input's zero point", ir.SameType),
		ir.Required("the weights' zero point", ir.OnlyType(ir.InputAt(in, 1).Type)),
		ir.Optional("the scale", ir.OnlyType(tensor.Float32)), ir.Optional("the bias", ir.OnlyType(tensor.Float32)))
	if err != nil {
		return nil, err
	}

	out, err := i.Op.Infer([]ir.Info{in[IntegerInput].WithType(tensor.Int32),
		in[IntegerWeights].WithType(tensor.Int32)})
	if err != nil {
		return nil, err
	}

	channels := i.Channels(in[IntegerWeights])
	perChannel := func(name string, v ir.Info) error {
		if v.Len() == 1 {
			return nil
		}
		return ir.ExpectShape(name, v, channels)
	}
	scale, bias := in[IntegerScale], in[IntegerBias]
	if !scale.Absent() {
		out[0].Type = tensor.Float32
	} else if !bias.Absent() {
		return nil, fmt.Errorf("a bias of %v needs a scale", bias)
	}
	return out, cmp.Or(ir.ExpectOneElement("the input's zero point", in[IntegerInputZeroPoint]),
		perChannel("the weights' zero point", in[IntegerWeightsZeroPoint]), perChannel("the scale", scale),
		ir.ExpectShape("the bias", bias, channels))
}

// Channels returns the number of filters or columns in the weights, or Unknown.
func (i IntegerProduct) Channels(weights ir.Info) int {
	if _, conv := i.Op.(Conv); conv {
		return weights.Dim(0)
	}
	if weights.Rank() == 1 {
		return 1
	}
	return weights.Dim(-1)
}

// Flops implements ir.FlopCounter.
func (i IntegerProduct) Flops(in []ir.Info, out ir.Shape) float64 { return ir.Flops(i.Op, in, out) }

var singleOrHalf = ir.TypeConstraint{
	Name:     "float32, float16 or bfloat16",
	Contains: func(t tensor.Type) bool { return t == tensor.Float32 || ir.Is16BitFloat(t) },
}

// BlockQuantisedMatMul multiplies x [..., Depth] by weights that stay quantised in memory. Its other inputs are the
// quantised weights, uint8 with a row for each of the N columns, and a scale and a zero point, float32 [N, Blocks].
// Weight k of a column is (quantised value − zero point) · scale, with those of block k/BlockSize.
type BlockQuantisedMatMul struct {
	Bits             int // 4 or 8
	Depth, BlockSize int
	// Int8Activations permits a device to round each block of a row of x first, to whole multiples of 1/127 of its largest
	// magnitude. Like a lower precision, it is no part of the definition: package ref does not round, and nor need a device.
	Int8Activations bool
}

// Blocks returns how many there are in a column.
func (m BlockQuantisedMatMul) Blocks() int { return (m.Depth-1)/m.BlockSize + 1 }

// QuantisedAt returns quantised weight k of a row, which may end with unused bytes. Of two in a byte, the low one comes
// first.
func (m BlockQuantisedMatMul) QuantisedAt(row []byte, k int) byte {
	if m.Bits == 8 {
		return row[k]
	}
	return row[k/2] >> (k % 2 * 4) & 15
}

// Infer implements ir.Op.
func (m BlockQuantisedMatMul) Infer(in []ir.Info) ([]ir.Info, error) {
	in, weights, err := m.checkWeights(in, ir.Required("the input", singleOrHalf))
	if err != nil {
		return nil, err
	}
	return MatMul{}.Infer([]ir.Info{in[0], {Type: in[0].Type, Shape: ir.Shape{m.Depth, weights[0]}}})
}

// checkWeights checks all the inputs, given the rule for the first. It also returns the shape of the quantised weights.
func (m BlockQuantisedMatMul) checkWeights(in []ir.Info, first ir.InputSpec) ([]ir.Info, ir.Shape, error) {
	single := ir.OnlyType(tensor.Float32)
	in, err := ir.CheckInputs(in, first, ir.Required("the quantised weights", ir.OnlyType(tensor.Uint8)),
		ir.Required("the scale", single), ir.Required("the zero point", single))
	if err != nil {
		return nil, nil, err
	}

	if m.Bits != 4 && m.Bits != 8 || m.Depth < 1 || m.BlockSize < 1 {
		return nil, nil, fmt.Errorf("%d weights of %d bits in blocks of %d, expected 4 or 8 bits and sizes of at least 1",
			m.Depth, m.Bits, m.BlockSize)
	}

	weights, err := ir.ExpectRank("the quantised weights", in[1], 2)
	if err != nil {
		return nil, nil, err
	}
	if need := (m.Depth-1)/(8/m.Bits) + 1; weights[1] != ir.Unknown && weights[1] < need {
		return nil, nil, fmt.Errorf("a row of quantised weights has %d bytes, expected at least %d", weights[1], need)
	}
	return in, weights, cmp.Or(ir.ExpectShape("the scale", in[2], weights[0], m.Blocks()),
		ir.ExpectShape("the zero point", in[3], weights[0], m.Blocks()))
}

// Flops implements ir.FlopCounter.
func (BlockQuantisedMatMul) Flops(in []ir.Info, out ir.Shape) float64 { return MatMul{}.Flops(in, out) }

// BlockQuantisedGather looks up embeddings in a table that stays quantised in memory. Its first input is indices, and the
// others are those of a BlockQuantisedMatMul, whose columns are the embeddings. They must be whole blocks of whole bytes.
// The result is float32 [..., Depth]. A negative index counts from the end, and one that is out of range gives zeros.
type BlockQuantisedGather struct {
	// Table describes the weights. If a product shares them (tied embeddings), it is that product, so that a device can
	// pack them once for both.
	Table BlockQuantisedMatMul
}

// Infer implements ir.Op.
func (g BlockQuantisedGather) Infer(in []ir.Info) ([]ir.Info, error) {
	m := g.Table
	in, weights, err := m.checkWeights(in, ir.Required("the indices", ir.IndexTypes))
	if err != nil {
		return nil, err
	}
	if perByte := 8 / m.Bits; m.Depth%m.BlockSize != 0 || m.BlockSize%perByte != 0 || weights[1] != m.Depth/perByte {
		return nil, fmt.Errorf("the table is %v for %d weights in blocks of %d, expected rows of whole blocks of whole bytes",
			in[1], m.Depth, m.BlockSize)
	}

	if in[0].Unranked {
		return unranked(tensor.Float32)
	}
	return []ir.Info{{Type: tensor.Float32, Shape: slices.Concat(in[0].Shape, ir.Shape{m.Depth})}}, nil
}

// IndexInTable returns the embedding that an index of a BlockQuantisedGather stands for, among so many, if there is one.
func IndexInTable(index int64, count int) (_ int, ok bool) {
	if index < 0 {
		index += int64(count)
	}
	return int(index), index >= 0 && index < int64(count)
}

// CodebookMatMul is a BlockQuantisedMatMul whose 4-bit weights are not evenly spaced, such as NF4. It has no zero points: a
// weight is Codebook[quantised value] · scale.
type CodebookMatMul struct {
	Depth, BlockSize int
	Codebook         [16]float32
}

// Layout returns the product that stores its weights in the same way.
func (m CodebookMatMul) Layout() BlockQuantisedMatMul {
	return BlockQuantisedMatMul{Bits: 4, Depth: m.Depth, BlockSize: m.BlockSize}
}

// Weight returns weight k of a column, from that column's quantised weights and scales.
func (m *CodebookMatMul) Weight(quantised []byte, scales []float32, k int) float32 {
	return m.Codebook[BlockQuantisedMatMul{Bits: 4}.QuantisedAt(quantised, k)] * scales[k/m.BlockSize]
}

// Infer implements ir.Op.
func (m CodebookMatMul) Infer(in []ir.Info) ([]ir.Info, error) {
	in, err := ir.CheckInputs(in, ir.Required("the input", ir.AnyType), ir.Required("the quantised weights", ir.AnyType),
		ir.Required("the scale", ir.AnyType))
	if err != nil {
		return nil, err
	}
	return m.Layout().Infer([]ir.Info{in[0], in[1], in[2], in[2]}) // zero points would be like the scales
}

// Flops implements ir.FlopCounter.
func (CodebookMatMul) Flops(in []ir.Info, out ir.Shape) float64 { return MatMul{}.Flops(in, out) }
