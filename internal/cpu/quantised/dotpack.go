package quantised

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/cpu/kernel/matrix"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/x448/float16"
)

var dotFormats = map[int]matrix.Format{4: matrix.BlockDotInt4, 8: matrix.BlockDotInt8}

// dotWeights are the weights of an ops.BlockQuantisedMatMul, packed for a product with int8 activations.
type dotWeights struct {
	matrix.DotLayout
	kernel *matrix.Kernel
	parts  matrix.DotBlock
	depth  int
	panels []byte
}

// canDot reports whether a product may quantise its activations, and the integer kernels take its blocks and zero points.
func canDot(op ops.BlockQuantisedMatMul, in []*ir.Value) bool {
	if !op.Int8Activations || op.BlockSize%matrix.DotStep != 0 || op.BlockSize > matrix.MostDotBlock {
		return false
	}
	mask := int32(1)<<op.Bits - 1
	isNoWeight := func(zeroPoint float32) bool { return float32(int32(zeroPoint)&mask) != zeroPoint }
	return !slices.ContainsFunc(ir.Elements[float32](in[3].Const), isNoWeight)
}

func packForDot(k *matrix.Kernel, op ops.BlockQuantisedMatMul, in []*ir.Value) *dotWeights {
	columns, pitch := in[1].Dim(0), in[1].Dim(1)
	scales, zeroPoints := ir.Elements[float32](in[2].Const), ir.Elements[float32](in[3].Const)
	p := &dotWeights{kernel: k, depth: op.Depth}
	p.DotLayout = matrix.DotLayout{
		Block: op.BlockSize, Blocks: op.Blocks(),
		HasZeroPoints: slices.ContainsFunc(zeroPoints, func(z float32) bool { return z != zeroPoints[0] }),
		ZeroPoint:     int32(zeroPoints[0]) - int32(p.signFlip()),
		HasHalfScales: k.ReadsHalfScales && !slices.ContainsFunc(scales, needsFloat32),
	}
	p.parts = k.DotBlock(&p.DotLayout)
	p.panels = task.Aligned[byte](k.Padded(columns) / k.NR * p.Blocks * p.parts.Size)

	blockBytes := p.Block * op.Bits / 8
	padded := make([]byte, p.Blocks*blockBytes)
	for column := range columns {
		copy(padded, in[1].Const.Bytes()[column*pitch:][:pitch])
		panel, j := p.panelOf(column), column%k.NR
		for i := range p.Blocks {
			block, at := panel[i*p.parts.Size:], column*p.Blocks+i
			if p.HasZeroPoints {
				block[j] = byte(zeroPoints[at]) ^ p.signFlip()
			}
			p.packBlock(block[p.parts.Weights+j*k.KR:], padded[i*blockBytes:][:blockBytes])
			p.setScale(block[p.parts.Scales:], j, scales[at])
		}
	}
	return p
}

func needsFloat32(scale float32) bool { return float16.Fromfloat32(scale).Float32() != scale }

// signFlip returns the bit that takes 128 from a weight and from its zero point, if the kernel wants them signed.
func (p *dotWeights) signFlip() byte {
	if p.kernel.B == matrix.I8 {
		return 0x80
	}
	return 0
}

// panelOf returns the panels from the one that holds a column on.
func (p *dotWeights) panelOf(column int) []byte {
	return p.panels[column/p.kernel.NR*p.Blocks*p.parts.Size:]
}

// packBlock spreads one column's weights over a block of its panel, eight bytes at a time.
func (p *dotWeights) packBlock(to, from []byte) {
	kr, pitch := p.kernel.KR, p.kernel.KR*p.kernel.NR
	flip := uint64(p.signFlip()) * 0x0101010101010101
	for i, at := 0, 0; i < len(from); i += 8 {
		word := binary.LittleEndian.Uint64(from[i:]) ^ flip
		if p.kernel.B == matrix.U4 {
			word = interleaveNibbles(word, kr)
		}

		if kr == 8 {
			binary.LittleEndian.PutUint64(to[at:], word)
			at += pitch
			continue
		}
		binary.LittleEndian.PutUint32(to[at:], uint32(word))
		binary.LittleEndian.PutUint32(to[at+pitch:], uint32(word>>32))
		at += 2 * pitch
	}
}

// interleaveNibbles moves the first half of the nibbles in each group of 4 or 8 bytes to the low halves of those bytes, and
// the second half to the high ones. It is a perfect shuffle, by exchanging the middle quarters of ever smaller groups.
func interleaveNibbles(word uint64, group int) uint64 {
	exchange := func(mask uint64, distance int) {
		differing := (word ^ word>>distance) & mask
		word ^= differing | differing<<distance
	}
	if group == 8 {
		exchange(0x00000000ffff0000, 16)
	}
	exchange(0x0000ff000000ff00, 8)
	exchange(0x00f000f000f000f0, 4)
	return word
}

func (p *dotWeights) setScale(scales []byte, column int, scale float32) {
	if p.HasHalfScales {
		binary.NativeEndian.PutUint16(scales[2*column:], float16.Fromfloat32(scale).Bits())
	} else {
		binary.NativeEndian.PutUint32(scales[4*column:], math.Float32bits(scale))
	}
}

// blockSize implements table.
func (p *dotWeights) blockSize() int { return p.Block }

// unpackColumn implements table.
func (p *dotWeights) unpackColumn(out *unpackedColumn, column int) {
	const everyByte, lowNibbles = 0x01010101, 0x0f0f0f0f
	k, flip := p.kernel, p.signFlip()
	panel, j, values := p.panelOf(column), column%k.NR, kernel.As[uint32](out.values)
	stepWords := k.KR / 4
	for i := range out.scales {
		block := panel[i*p.parts.Size:]
		out.scales[i], out.zeroPoints[i] = p.ScaleAt(block[p.parts.Scales:], j), float32(p.ZeroPoint+int32(flip))
		if p.HasZeroPoints {
			out.zeroPoints[i] = float32(block[j] ^ flip)
		}

		for step := range p.Block * k.B.Bits() / 8 / k.KR {
			for n, word := range kernel.As[uint32](block[p.parts.Weights+(step*k.NR+j)*k.KR:][:k.KR]) {
				if k.B == matrix.U4 {
					values[n], values[stepWords+n] = word&lowNibbles, word>>4&lowNibbles
				} else {
					values[n] = word ^ everyByte*uint32(flip)
				}
			}
			values = values[stepWords*8/k.B.Bits():]
		}
	}
}
