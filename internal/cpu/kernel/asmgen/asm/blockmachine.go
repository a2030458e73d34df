package asm

import "fmt"

// The depths by which package matrix lays out the operands of a block-wise dot product.
const (
	DotStep = 16 // of one turn of the inner loop, and so of the shortest block
	DotRun  = 8  // of the activations of one row that lie side by side
)

// A BlockSetup is what a BlockMachine must know of its target, and of the kernel that uses it.
type BlockSetup struct {
	Extension   string // as in an IntegerSetup
	Bits        int    // of a weight
	Rows        int    // of the tile
	In, Weights Reg    // where Dot reads its operands
}

// A BlockMachine emits the instructions that multiply blocks of int8 by blocks of weights, as matrix.DotCall describes.
//
// An accumulator usually holds a vector of columns in one row. With I8MM it holds 2 × 2 results, so that a tile has half the
// rows of registers and twice the columns. The machine hides that by spreading a value over all the lanes that it belongs to.
type BlockMachine interface {
	// RowsPerVector returns how many rows share an accumulator.
	RowsPerVector() int
	// LoadConstants fills the registers that Dot needs throughout. It takes them from spare, and returns the others.
	LoadConstants(spare []Vec) []Vec
	// Dot adds the products of one DotStep to a tile of int32.
	Dot(sums [][]Vec, spare []Vec)

	// SpreadRows loads a 32-bit value for each row of an accumulator, of which only so many exist.
	SpreadRows(d Vec, a Address, rows int)
	// SpreadColumns takes a value for each column in the first of the vectors, and spreads them over all.
	SpreadColumns(vs []Vec)
	// ByRows returns a tile with one row in each row of registers. It may overwrite another of the same shape for that.
	ByRows(t, other [][]Vec) [][]Vec

	// LoadZeroPoints puts a byte in each lane, with the sign that the weights have.
	LoadZeroPoints(d Vec, a Address)
	// MultiplyShorts multiplies those by int32 that fit 16 bits.
	MultiplyShorts(d, zeroPoints, factors Vec)

	// StoreRuns stores a DotStep of int32 that fit a byte, and adds the step to the address after each DotRun. It
	// overwrites the vectors.
	StoreRuns(vs []Vec, to, step Reg)
}

// NewBlockMachine returns the BlockMachine of an instruction set, for one kernel.
func NewBlockMachine(m Machine, setup BlockSetup) BlockMachine {
	integers := m.Integers(IntegerSetup{Extension: setup.Extension})
	switch m := integers.(type) {
	case x86Integers:
		return &x86Blocks{x86Integers: m, setup: setup}
	case NEONIntegers:
		return &neonBlocks{neon: m.neon, BlockSetup: setup}
	case neon32Integers:
		return &neon32Blocks{NEON32: m.NEON32, BlockSetup: setup}
	}
	panic(fmt.Sprintf("%T has no block-wise dot products", m))
}

// lowNibbles masks the low half of each byte.
const lowNibbles = 0x0f0f0f0f

// activations returns the address of a row's activations, from a depth within the step on.
func (s BlockSetup) activations(row, depth int) Address {
	return Address{Base: s.In, Offset: (depth/DotRun*s.Rows+row)*DotRun + depth%DotRun}
}

// rowPerVector is embedded by a BlockMachine whose accumulators hold one row each.
type rowPerVector struct{}

func (rowPerVector) RowsPerVector() int          { return 1 }
func (rowPerVector) SpreadColumns([]Vec)         {}
func (rowPerVector) ByRows(t, _ [][]Vec) [][]Vec { return t }

// carve cuts rows of registers from the front of spare, and returns what is left.
func carve(spare []Vec, rows, length int) (t [][]Vec, rest []Vec) {
	for i := range rows {
		t = append(t, spare[i*length:][:length])
	}
	return t, spare[rows*length:]
}
