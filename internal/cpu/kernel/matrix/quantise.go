package matrix

import (
	"math"

	"github.com/anylane/anylane/internal/cpu/kernel"
)

// leastMagnitude stands in for the largest of a block that has only smaller ones, or zeros. It keeps both the scale and its
// reciprocal normal numbers.
const leastMagnitude = 0x1p-100

// A Quantisation turns one row of float32 into the activations of a DotCall.
//
// With m for the largest magnitude in a block, each x becomes x · (127/m), rounded to the nearest or to even, and the scale is
// m/127. That is ONNX Runtime's arithmetic. The scale is NaN if the block has an infinity or a NaN.
type Quantisation struct {
	*DotLayout
	In        []float32 // all of the depth; the last block is padded with zeros
	Tile      []byte
	Row, Rows int // in the tile

	padded [MostDotBlock]float32
	args   quantiseArgs
}

// Forget drops the operands, so that they can be freed.
func (q *Quantisation) Forget() { q.DotLayout, q.In, q.Tile = nil, nil, nil }

// quantiseArgs is what the assembly reads, with distances in bytes.
type quantiseArgs struct {
	in, sums, values, scales uintptr
	blocks                   int
	inStep, outStep          int // from block to block
	runStep                  int
	least                    float32
	sumFactor                int32
}

// Quantise writes the row.
func (k *Kernel) Quantise(q *Quantisation) {
	k.checkLayout(q.DotLayout)
	whole, rest := len(q.In)/q.Block, len(q.In)%q.Block
	if whole+min(rest, 1) != q.Blocks || q.Row < 0 || q.Row >= q.Rows || len(q.Tile) < q.Rows*q.RowBytes() {
		panic("matrix: a row does not fit the blocks that it is quantised to")
	}

	if whole > 0 {
		k.quantiseWhole(q, q.In[:whole*q.Block], q.Tile)
	}
	if rest > 0 {
		last := q.padded[:q.Block]
		clear(last[copy(last, q.In[whole*q.Block:]):])
		k.quantiseWhole(q, last, q.Tile[whole*(4+q.Block+4)*q.Rows:])
	}
}

func (k *Kernel) quantiseWhole(q *Quantisation, in []float32, tile []byte) {
	out, factor := tileRow{tile, q.Row, q.Rows}, q.ZeroPoint
	if q.HasZeroPoints {
		factor = 1
	}
	if k.quantiseBlocks == nil {
		for ; len(in) > 0; in, out = in[q.Block:], out.next(q.Block) {
			quantiseBlock(out, in[:q.Block], factor)
		}
		return
	}

	sums := kernel.Address(tile[4*q.Row:])
	q.args = quantiseArgs{
		in: kernel.Address(in), sums: sums, values: kernel.Address(out.run(0)[:]), scales: sums + uintptr((4+q.Block)*q.Rows),
		blocks: len(in) / q.Block, inStep: 4 * q.Block, outStep: (4 + q.Block + 4) * q.Rows, runStep: dotRun * q.Rows,
		least: leastMagnitude, sumFactor: factor,
	}
	k.quantiseBlocks(&q.args)
}

func quantiseBlock(out tileRow, in []float32, sumFactor int32) {
	bits := math.Float32bits(leastMagnitude)
	for _, x := range in {
		bits = max(bits, math.Float32bits(x)&math.MaxInt32)
	}
	largest := math.Float32frombits(bits)
	if !kernel.IsFinite(largest) {
		largest = float32(math.NaN())
	}

	sum, factor := int32(0), 127/largest
	for i, x := range in {
		level := int8(math.RoundToEven(float64(x * factor)))
		out.run(i &^ (dotRun - 1))[i%dotRun] = byte(level)
		sum += int32(level)
	}
	*out.sum(), *out.scale(len(in)) = -sum*sumFactor, largest*(1./127)
}
