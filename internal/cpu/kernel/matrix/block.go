package matrix

// This file multiplies float32 by block-quantised weights, as ONNX Runtime's MatMulNBits and ggml's Q4 formats hold them.
// One row is multiplied by the quantised weights directly. For more, a panel is dequantised for the Float32 kernel.

import (
	"math"

	"github.com/anylane/anylane/internal/cpu/kernel"
)

// A BlockCall is the operands of a BlockInt4, BlockInt8 or BlockCodebook kernel: one whole panel of NR columns. Its rows come
// in blocks, in which each column has one scale and one zero point. A weight is (quantised value − zero point) · scale.
type BlockCall struct {
	Blocks, Words int           // Words is how many 32-bit words a column has in each block
	Quantised     []uint32      // word after word of all the columns; the low bits of a word are its first row
	Scales        []float32     // a row for each block
	ZeroPoints    kernel.Matrix // the same
	Codebook      []float32     // for BlockCodebook, the 16 numbers that take the place of the quantised values

	// For MultiplyBlocks: a row of A with each element multiplied by its PlaceValue, and minus its sum in each block.
	A, NegatedSums []float32

	Out  kernel.Matrix
	args blockArgs
}

// blockArgs is what the assembly reads, with distances in bytes.
type blockArgs struct {
	quantised, scales, zeroPoints, codebook, in, sums, out uintptr
	blocks, words, zeroPointsStep, pitch                   int
}

// PlaceValue returns the factor for the element of A that meets a row of the weights. The kernel converts a quantised value
// where it lies in its word, which saves a shift, and this undoes the power of 2. Only the top value is shifted down, since
// it would be taken for a sign.
func (k *Kernel) PlaceValue(row int) float32 {
	if k.Format == BlockCodebook {
		return 1
	}
	bits := k.B.Bits()
	return float32(math.Ldexp(1, -(row * bits % 32 % (32 - bits))))
}

func (k *Kernel) blockRows(c *BlockCall) int { return c.Blocks * c.Words * k.KR }

func (k *Kernel) aimBlocks(c *BlockCall, outRows int) *blockArgs {
	lacksCodebook := k.Format == BlockCodebook && len(c.Codebook) < 16
	if lacksCodebook || c.Words < 1 || len(c.Quantised) < c.Blocks*c.Words*k.NR || len(c.Scales) < c.Blocks*k.NR {
		panic("matrix: block-quantised weights are smaller than their use")
	}
	c.args = blockArgs{
		quantised: kernel.Address(c.Quantised), scales: kernel.Address(c.Scales), blocks: c.Blocks, words: c.Words,
		zeroPoints: c.ZeroPoints.Address(c.Blocks, k.NR), zeroPointsStep: 4 * c.ZeroPoints.Pitch,
		codebook: kernel.Address(c.Codebook), in: kernel.Address(c.A), sums: kernel.Address(c.NegatedSums),
		out: c.Out.Address(outRows, k.NR), pitch: 4 * c.Out.Pitch,
	}
	return &c.args
}

// MultiplyBlocks sets the first row of Out to the product of A and the panel.
func (k *Kernel) MultiplyBlocks(c *BlockCall) {
	p := k.aimBlocks(c, 1)
	if len(c.A) < k.blockRows(c) || len(c.NegatedSums) < c.Blocks {
		panic("matrix: the row is shorter than the weights are deep")
	}
	if k.blockGEMV != nil {
		k.blockGEMV(p)
		return
	}

	bits := k.B.Bits()
	for j := range k.NR {
		total, a := float32(0), c.A
		for block := range c.Blocks {
			sum := c.NegatedSums[block] * c.ZeroPoints.Data[block*c.ZeroPoints.Pitch+j]
			for i := range c.Words {
				word := c.Quantised[(block*c.Words+i)*k.NR+j]
				if k.Format == BlockCodebook {
					sum = addLookedUp(sum, word, c.Codebook, a[:k.KR])
				} else {
					sum = addInPlace(sum, word, bits, a[:k.KR])
				}
				a = a[k.KR:]
			}
			total += sum * c.Scales[block*k.NR+j]
		}
		c.Out.Data[j] = total
	}
}

// addInPlace adds the products of the values in a word, each of which is converted where it lies; see PlaceValue.
func addInPlace(sum float32, word uint32, bits int, a []float32) float32 {
	top := len(a) - 1
	for place, x := range a[:top] {
		sum += float32(int32(word&((1<<bits-1)<<(place*bits)))) * x
	}
	return sum + float32(word>>(32-bits))*a[top]
}

func addLookedUp(sum float32, word uint32, codebook, a []float32) float32 {
	for place, x := range a {
		sum += codebook[word>>(4*place)&15] * x
	}
	return sum
}

// Dequantise writes the weights to Out as float32. It goes row by row, so that the rows of Out may overlap.
func (k *Kernel) Dequantise(c *BlockCall) {
	p := k.aimBlocks(c, k.blockRows(c))
	if k.dequantise != nil {
		k.dequantise(p)
		return
	}

	bits := k.B.Bits()
	for row := range k.blockRows(c) {
		word := row / k.KR
		block := word / c.Words
		for j := range k.NR {
			quantised := c.Quantised[word*k.NR+j] >> (row * bits % 32) & (1<<bits - 1)
			value, zeroPoint := float32(quantised), c.ZeroPoints.Data[block*c.ZeroPoints.Pitch+j]
			if k.Format == BlockCodebook {
				value = c.Codebook[quantised]
			}
			c.Out.Data[row*c.Out.Pitch+j] = (value - zeroPoint) * c.Scales[block*k.NR+j]
		}
	}
}
