package ir

import (
	"cmp"
	"fmt"

	"github.com/anylane/anylane/tensor"
)

// The inputs of Integer.
const (
	IntegerInput       = iota // int8 or uint8, as are the weights
	IntegerWeights            // the right operand of a MatMul
	IntegerInputZero          // one element, of the type of the input
	IntegerWeightsZero        // one element or one for each channel of the output, of the type of the weights
	IntegerScale              // optional; float32, one element or one for each channel
	IntegerBias               // optional, and only with a scale; float32, one for each channel
)

// Integer is a product of 8-bit operands less their zero points, so that padding counts as the zero point. The sums are
// exact int32, and wrap round. Without a scale they are the result; with one it is sum · scale + bias in float32.
type Integer struct {
	Product Op // a Conv or a MatMul
}

func (i Integer) String() string { return "Integer" + Name(i.Product) }

// Infer implements Op.
func (i Integer) Infer(in []Info) ([]Info, error) {
	in, err := signature(in, input{"the input", octets, false}, input{"the weights", octets, false},
		input{name: "the input's zero point"}, input{"the weights' zero point", only(At(in, 1).Type), false},
		input{"the scale", only(tensor.Float32), true}, input{"the bias", only(tensor.Float32), true})
	if err != nil {
		return nil, err
	}
	out, err := i.Product.Infer([]Info{in[IntegerInput].As(tensor.Int32), in[IntegerWeights].As(tensor.Int32)})
	if err != nil {
		return nil, err
	}
	channels := i.Channels(in[IntegerWeights])
	perChannel := func(name string, v Info) error {
		if v.Len() == 1 {
			return nil
		}
		return shaped(name, v, channels)
	}
	scale, bias := in[IntegerScale], in[IntegerBias]
	if !scale.Absent() {
		out[0].Type = tensor.Float32
	} else if !bias.Absent() {
		return nil, fmt.Errorf("a bias of %v needs a scale", bias)
	}
	return out, cmp.Or(single("the input's zero point", in[IntegerInputZero]),
		perChannel("the weights' zero point", in[IntegerWeightsZero]), perChannel("the scale", scale),
		shaped("the bias", bias, channels))
}

// Channels returns the number of filters or columns in the weights, or Unknown.
func (i Integer) Channels(weights Info) int {
	if _, conv := i.Product.(Conv); conv {
		return weights.Dim(0)
	} else if weights.Rank() == 1 {
		return 1
	}
	return weights.Dim(-1)
}

// Flops implements Costly.
func (i Integer) Flops(in []Info, out Shape) float64 { return Flops(i.Product, in, out) }

// NarrowMatMul multiplies float32 x [..., Depth] by weights that stay quantised in memory. Its other inputs are the
// codes, uint8 with a row for each of the N columns, and a scale and a zero point, float32 [N, Blocks]. Weight k of a
// column is (code − zero point) · scale, with those of block k/Block.
type NarrowMatMul struct {
	Bits         int // 4 or 8
	Depth, Block int
}

// Blocks returns how many there are in a column.
func (m NarrowMatMul) Blocks() int { return (m.Depth-1)/m.Block + 1 }

// Code returns code k of a row, which may end with unused bytes. Of two in a byte, the low one comes first.
func (m NarrowMatMul) Code(row []byte, k int) byte {
	if m.Bits == 8 {
		return row[k]
	}
	return row[k/2] >> (k % 2 * 4) & 15
}

// Infer implements Op.
func (m NarrowMatMul) Infer(in []Info) ([]Info, error) {
	in, err := signature(in, input{"the input", only(tensor.Float32), false},
		input{"the codes", only(tensor.Uint8), false}, input{name: "the scale"}, input{name: "the zero point"})
	if err != nil {
		return nil, err
	}
	if m.Bits != 4 && m.Bits != 8 || m.Depth < 1 || m.Block < 1 {
		return nil, fmt.Errorf("%d weights of %d bits in blocks of %d, expected 4 or 8 bits and sizes of at least 1",
			m.Depth, m.Bits, m.Block)
	}
	codes, err := ranked("the codes", in[1], 2)
	if err != nil {
		return nil, err
	}
	if need := (m.Depth-1)/(8/m.Bits) + 1; codes[1] != Unknown && codes[1] < need {
		return nil, fmt.Errorf("a row of codes has %d bytes, expected at least %d", codes[1], need)
	}
	err = cmp.Or(shaped("the scale", in[2], codes[0], m.Blocks()), shaped("the zero point", in[3], codes[0], m.Blocks()))
	if err != nil {
		return nil, err
	}
	return MatMul{}.Infer([]Info{in[0], {Type: tensor.Float32, Shape: Shape{m.Depth, codes[0]}}})
}

// Flops implements Costly.
func (NarrowMatMul) Flops(in []Info, out Shape) float64 { return MatMul{}.Flops(in, out) }
