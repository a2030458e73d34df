package asm

// An IntegerSetup is what an IntegerMachine must know of its target, and of the kernels that use it.
type IntegerSetup struct {
	Extension string // the name of the target if it extends another, and otherwise empty
	// HasSmallWeights says that Dot takes only weights whose products, in pairs, fit in 16 bits.
	HasSmallWeights bool

	// An instruction that takes a tile reads its rows of A through the registers from FirstRow on, at the offset in K. It
	// reads B at Panel.
	FirstRow, K, Panel Reg
}

// An IntegerMachine emits the instructions for quantised values. A tile is accumulators, by row.
type IntegerMachine interface {
	// Dot adds some depth steps of a product to a tile.
	Dot(sums [][]Vec, spare []Vec, steps int)
	// MulAddChannels adds to each accumulator the product of its own byte and the int16 of its column.
	MulAddChannels(sums [][]Vec, spare []Vec)

	// LoadBytes puts a byte in each lane. A tail is as long as the field says, and as was given to SetTail.
	LoadBytes(d Vec, a Address, tail Field)
	// StoreBytes stores one, two or four vectors of numbers up to 255, of which a negative one becomes 0, with the bits
	// of flip inverted. It overwrites the vectors.
	StoreBytes(a Address, vs []Vec, flip Vec, tail Field)
	// LoadShorts fills a vector with 16-bit numbers from bytes.
	LoadShorts(d Vec, a Address)
	ShiftRight(d, s Vec, bits int)
}

// A NEONByteMachine is the IntegerMachine of a NEON target. Its Dot and SumRows also move K and Panel past what they
// read. A size is in bytes, and a power of 2.
type NEONByteMachine interface {
	IntegerMachine

	// AlongRows runs body, in which Dot and SumRows read the rows in order from K on.
	AlongRows(rows int, body func())
	// SumRows is Dot for one column of zeros and ones. It spreads the sum of each row over the lanes of a vector.
	SumRows(sums, spare []Vec, size int)
	// AddLanes leaves the sum of the int32 in the first lane.
	AddLanes(v Vec)

	// JumpIfClear tests the bit of a number, which is an int or one of go_asm.h's constants.
	JumpIfClear(r Reg, bit any, to string)
	LoadPart(d Vec, a Address, size int)
	// LoadVectors loads consecutive registers.
	LoadVectors(vs []Vec, from Reg)
	// LoadRow and StoreRow move the first bytes of a vector, and SplatRow loads an int32 into every lane. All three then
	// add the pitch to the address. A LoadRow of under 8 bytes leaves the others as they are.
	LoadRow(d Vec, size int, from, pitch Reg)
	StoreRow(s Vec, size int, to, pitch Reg)
	SplatRow(d Vec, from, pitch Reg)

	// Rotate brings a byte of a vector to the front, and those before it to the back.
	Rotate(v Vec, bytes int)
	// ApplyToBytes combines the first 8 or 16 unsigned bytes of d with those of s, by Max, Min or Xor.
	ApplyToBytes(op Opcode, d, s Vec, size int)
	// SubtractProduct takes a · b from d, in int32.
	SubtractProduct(d, a, b Vec)
	// PrepareRounding fills the register that the next two need. They round to the nearest, or to even.
	PrepareRounding(helper Vec)
	// Round takes and gives float32 from 0 to 255.
	Round(ds, ss []Vec, helper Vec)
	// RoundToInt is exact from 0 to 255. Beyond that it keeps the side, and it takes a NaN as below.
	RoundToInt(vs []Vec, helper Vec)
	// Narrow saturates the int32 of each row to unsigned bytes, in the first register of the row.
	Narrow(t [][]Vec)
	// Widen fills a row of int32 from unsigned bytes, which may be in its last register.
	Widen(row []Vec, bytes Vec)
}

// RoundingOffset is so large that a sum with it is rounded to a whole number, which then stands in the low bits.
const RoundingOffset = 3 << 22
