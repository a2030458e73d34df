package ops

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/x448/float16"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// DequantiseGGUF decodes a vector of bytes, which holds whole blocks in one of GGUF's block-quantised formats, into a
// vector of float32.
type DequantiseGGUF struct {
	Format string // a key of GGUFFormats
}

// Infer implements ir.Op.
func (d DequantiseGGUF) Infer(in []ir.Info) ([]ir.Info, error) {
	in, err := ir.CheckInputs(in, ir.Required("the input", ir.OnlyType(tensor.Uint8)))
	if err != nil {
		return nil, err
	}

	shape, err := ir.ExpectRank("the input", in[0], 1)
	if err != nil {
		return nil, err
	}

	format, known := GGUFFormats[d.Format]
	switch size := shape[0]; {
	case !known:
		return nil, fmt.Errorf("%q is not a format of GGUF", d.Format)
	case size == ir.Unknown:
		return ir.OneOutput(tensor.Float32, shape)
	case size%format.Bytes != 0 || size/format.Bytes > math.MaxInt/format.Elements:
		return nil, fmt.Errorf("cannot decode %d bytes as blocks of %d", size, format.Bytes)
	default:
		return ir.OneOutput(tensor.Float32, ir.Shape{size / format.Bytes * format.Elements})
	}
}

// A GGUFFormat is the layout of one block.
type GGUFFormat struct {
	Elements, Bytes int
	Decode          func(block []byte, i int) float32 // returns element i
}

// GGUFFormats has the formats of ONNX's DequantizePacked, but for the seven that index a codebook of vectors.
var GGUFFormats = map[string]GGUFFormat{
	"q1_0": {128, 18, func(b []byte, i int) float32 { return half(b) * float32(2*bitField(b[2:], 1, 1, i)-1) }},
	"q2_0": {64, 18, func(b []byte, i int) float32 { return half(b) * float32(bitField(b[2:], 2, 1, i)-1) }},
	"q4_0": {32, 18, func(b []byte, i int) float32 { return half(b) * float32(bitField(b[2:], 4, 16, i)-8) }},
	"q4_1": {32, 20, func(b []byte, i int) float32 { return affine(half(b), bitField(b[4:], 4, 16, i), half(b[2:])) }},
	"q5_0": {32, 22, func(b []byte, i int) float32 { return half(b) * float32(fiveBits(b[2:], i)-16) }},
	"q5_1": {32, 24, func(b []byte, i int) float32 { return affine(half(b), fiveBits(b[4:], i), half(b[2:])) }},
	"q8_0": {32, 34, func(b []byte, i int) float32 { return half(b) * float32(int8(b[2+i])) }},
	"q8_1": {32, 36, func(b []byte, i int) float32 { return half(b) * float32(int8(b[4+i])) }},

	"q2_k": {256, 84, decodeQ2K},
	"q3_k": {256, 110, decodeQ3K},
	"q4_k": {256, 144, func(b []byte, i int) float32 { return scaleSubBlock(b, i/32, bitField(b[16:], 4, 32, i)) }},
	"q5_k": {256, 176, func(b []byte, i int) float32 {
		return scaleSubBlock(b, i/32, bitField(b[48:], 4, 32, i)|bitField(b[16:], 1, 32, i)<<4)
	}},
	"q6_k": {256, 210, decodeQ6K},
	"q8_k": {256, 292, func(b []byte, i int) float32 {
		return math.Float32frombits(binary.LittleEndian.Uint32(b)) * float32(int8(b[4+i]))
	}},

	"iq4_nl": {32, 18, func(b []byte, i int) float32 { return half(b) * iq4Values[bitField(b[2:], 4, 16, i)] }},
	"iq4_xs": {256, 136, decodeIQ4XS},
	"tq1_0":  {256, 54, decodeTQ1},
	"tq2_0":  {256, 66, func(b []byte, i int) float32 { return half(b[64:]) * float32(bitField(b, 2, 32, i)-1) }},
	"mxfp4":  {32, 17, decodeMXFP4},
	"nvfp4":  {64, 36, decodeNVFP4},
}

var (
	iq4Values  = [16]float32{-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113}
	e2m1Values = [16]float64{0, 0.5, 1, 1.5, 2, 3, 4, 6, 0, -0.5, -1, -1.5, -2, -3, -4, -6}
)

func half(b []byte) float32 { return float16.Frombits(binary.LittleEndian.Uint16(b)).Float32() }

// bitField returns field i of some bits. Fields fill the lowest bits of a run of bytes first, then the next bits of that run.
func bitField(b []byte, bits, run, i int) int {
	perRun := run * 8 / bits
	shift := i % perRun / run * bits
	return int(b[i/perRun*run+i%run]) >> shift & (1<<bits - 1)
}

// fiveBits joins four bytes of top bits to the sixteen bytes of low bits that follow them.
func fiveBits(b []byte, i int) int { return bitField(b, 1, 1, i)<<4 | bitField(b[4:], 4, 16, i) }

// affine rounds its product, so that a processor with a fused multiply-add gives the same result.
func affine(scale float32, q int, offset float32) float32 { return float32(scale*float32(q)) + offset }

func decodeQ2K(b []byte, i int) float32 {
	scale, minimum := half(b[80:])*float32(b[i/16]&15), half(b[82:])*float32(b[i/16]>>4)
	return affine(scale, bitField(b[16:], 2, 32, i), -minimum)
}

func decodeQ3K(b []byte, i int) float32 {
	scale := bitField(b[104:], 2, 4, i/16)<<4 | bitField(b[96:], 4, 8, i/16)
	q := bitField(b, 1, 32, i)<<2 | bitField(b[32:], 2, 32, i)
	return half(b[108:]) * float32(scale-32) * float32(q-4)
}

// scaleSubBlock applies one of eight scales and minima of six bits. The last four keep their top bits above the first four.
func scaleSubBlock(b []byte, sub, q int) float32 {
	packed := b[4:16]
	scale, minimum := packed[sub]&63, packed[sub+4]&63
	if sub >= 4 {
		scale = packed[sub-4]>>6<<4 | packed[sub+4]&15
		minimum = packed[sub]>>6<<4 | packed[sub+4]>>4
	}
	return affine(half(b)*float32(scale), q, -float32(half(b[2:])*float32(minimum)))
}

func decodeQ6K(b []byte, i int) float32 {
	q := bitField(b[128:], 2, 32, i)<<4 | bitField(b, 4, 64, i)
	return half(b[208:]) * float32(int8(b[192+i/16])) * float32(q-32)
}

func decodeIQ4XS(b []byte, i int) float32 {
	scale := bitField(b[2:], 2, 1, i/32)<<4 | bitField(b[4:], 4, 1, i/32)
	return half(b) * float32(scale-32) * iq4Values[bitField(b[8:], 4, 16, i)]
}

// decodeTQ1 reads a byte as a fraction in base 3. There are runs of 32 and 16 bytes with five digits, then 4 with four.
func decodeTQ1(b []byte, i int) float32 {
	first, run := 0, 32
	if i >= 240 {
		first, run = 48, 4
		i -= 240
	} else if i >= 160 {
		first, run = 32, 16
		i -= 160
	}
	fraction := b[first+i%run]
	for range i / run {
		fraction *= 3
	}
	return half(b[52:]) * float32(int(fraction)*3>>8-1)
}

func decodeMXFP4(b []byte, i int) float32 {
	return float32(math.Ldexp(e2m1Values[bitField(b[1:], 4, 16, i)], int(b[0])-127))
}

// decodeNVFP4 has an unsigned E4M3 scale for every 16 elements, whose NaN counts as zero.
func decodeNVFP4(b []byte, i int) float32 {
	const nan = 127
	exponent, mantissa := int(b[i/16]>>3&15), float64(b[i/16]&7)
	switch {
	case b[i/16] == nan:
		mantissa = 0
	case exponent == 0:
		exponent = 1
	default:
		mantissa += 8
	}
	return float32(math.Ldexp(mantissa*e2m1Values[bitField(b[4:], 4, 8, i)], exponent-10))
}
