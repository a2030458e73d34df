// Package asm has the instruction sets that asmgen writes kernels in. Each is a Machine, which appends instructions to a
// Listing. Go's assembler lacks most of NEON's floating point, so llvm-mc encodes those instructions.
//
//	listing.go         an assembly file with its constants, and the call of llvm-mc
//	machine.go         operands, and the instructions on general registers and on float32
//	typed.go           those on masks, bytes, integers and float64
//	integermachine.go  the instructions on quantised values
//	pixelmachine.go    the instructions of the kernels for images
//	blockmachine.go    those of block-wise dot products, which x86blocks.go, neonblocks.go and neon32blocks.go implement
//	lanes.go           sums and exchanges across lanes, for every instruction set
//	complex.go         what complex numbers need besides, likewise
//	movement.go        repeating and interleaving elements of any size, likewise
//	lookup.go          tables of 16 float32, likewise
//	bytetable.go       tables of 256 bytes, on the 64-bit instruction sets
//	fixedpoint.go      multiplying int32 by a real number, for every instruction set
//	indices.go         tables of indices, and the search for a set bit, on the 64-bit instruction sets
//	storedhalves.go    loads and stores that convert halves, likewise
//	bfloat16.go        rounding to bfloat16, and its products on AVX-512
//	amx.go             the tiles of x86
//
// The implementations of the first four interfaces:
//
//	                 Machine     TypedMachine     IntegerMachine                  PixelMachine
//	AVX2, AVX-512    x86.go      x86typed.go      x86int8.go                      x86pixels.go
//	NEON             neon.go     neontyped.go     neonint8.go, neonbytes.go       neonpixels.go
//	NEON in 32 bits  neon32.go   neon32typed.go   neon32int8.go, neon32bytes.go   neon32pixels.go
//
// On NEON, the int8 file has the products and the bytes file has loads and stores. The other parts of those machines are:
//
//	neonhalves.go      arithmetic in half precision
//	neon32scalar.go    general registers and the frame
//	neon32address.go   addressing, which for 32-bit NEON has no offsets
//	neon32schedule.go  list scheduling of each basic block
//	neon32vfp.go       arithmetic one lane at a time
package asm

// A Reg is a general register, counted from 1. A Vec is a vector register, counted from 0. A target says how many it has.
type (
	Reg int
	Vec int
)

// A Scalar operand is a Reg, an int, or a Field.
type Scalar any

// A Field belongs to the kernel's one argument, and is named as go_asm.h names it.
type Field string

// An Address is base + index + offset, in bytes. An index of 0 is none.
type Address struct {
	Base, Index Reg
	Offset      int
}

// An Opcode is an operation on vectors of float32, or of what else a TypedMachine has in its lanes.
type Opcode int

const (
	Add Opcode = iota
	Sub
	Mul
	Div
	Max // NaN if the second operand is, as is Min
	Min
	// IEEE 754's maximum and minimum, which are NaN if either operand is. They only accumulate: the destination is the
	// first operand, and the second may be overwritten.
	Maximum
	Minimum
	And
	Xor
	ZipLow // interleaves the low halves within each group of four lanes
	ZipHigh
	SubInt // of int32, as are the next four
	AddInt
	MulInt
	MaxInt
	MinInt

	Sqrt // of one operand from here on
	Floor
	Ceil
	Round
	Exponent // shifts the bits left by 23
	Move
	ToFloat // from int32
	ToInt   // to the nearest, or to even

	MulAdd
	IfLess // a < b ? c : d
	IfEqual

	// Only a machine that cannot divide vectors has these.
	ReciprocalEstimate
	ReciprocalStep // 2 − a·b

	// Only a TypedMachine has the rest.
	Or
	AndNot // a &^ b
	// A mask has all the bits of a lane set where a comparison holds. One of floating-point numbers does not for a NaN.
	MaskLess
	MaskLessEqual
	MaskEqual
	MaskLessInt
	MaskEqualInt
	Select    // a ? b : c, for a mask a
	ShiftLeft // by a count for each lane, from 0 to one less than its bits
	ShiftRight
	MulLow        // the whole product of the low 32 bits, unsigned
	Truncate      // rounds towards zero
	TruncateToInt // for a number that fits
)

// A Condition compares two signed scalars.
type Condition string

const (
	Equal   Condition = "EQ"
	Unequal Condition = "NE"
	Less    Condition = "LT"
	AtLeast Condition = "GE"
)

// A CacheLevel is where a prefetch puts its line.
type CacheLevel int

// The levels.
const ToL1, ToL2 CacheLevel = 1, 2

// A Machine emits instructions. A destination comes first.
type Machine interface {
	Enter() // loads the pointer to the argument
	Leave()

	Set(d Reg, s Scalar)
	Add(d Reg, s Scalar)
	Save(d Field, s Reg)
	// Fetch sets d to base + n, for the int or pointer n at an address; base may be 0 for none.
	Fetch(d, base Reg, n Address)
	// Element sets d to base + 4·n.
	Element(d, base Reg, n Address)
	JumpIf(a Reg, c Condition, b Scalar, to string)
	Jump(to string)
	Prefetch(a Address, to CacheLevel)

	Load(d Vec, a Address)
	Store(a Address, s Vec)
	// SetTail says how many lanes, fewer than all, the tail operations touch. LoadTail zeroes the rest.
	SetTail(count Field)
	LoadTail(d Vec, a Address)
	StoreTail(a Address, s Vec)
	// LoadQuad sets one group of four lanes. Group 0 comes first, and may change the others.
	LoadQuad(d Vec, group int, a Address)
	StoreQuad(a Address, s Vec, group int)
	// LoadFactors loads the first count of the factors that MulAddLane can pick from.
	LoadFactors(d Vec, a Address, count int)
	Splat(d Vec, f Field)
	LoadOne(d Vec, a Address) // into every lane
	StoreOne(a Address, s Vec)
	Constant(d Vec, bits uint32)

	// Apply computes an opcode. Only for IfLess and IfEqual must d differ from the operands, and on NEON
	// for MulAdd, from all but the addend.
	Apply(op Opcode, d Vec, operands ...Vec)
	// MulAddLane adds to d the product of v and one of the loaded factors.
	MulAddLane(d, v, factors Vec, lane int)
	// ApplyFrom applies op to operand and the vector at an address; for MulAdd it adds their product to d.
	ApplyFrom(op Opcode, d, operand Vec, a Address, spare Vec)
	// ReduceLanes combines the lanes of v, and leaves the result in all of them.
	ReduceLanes(op Opcode, v, spare Vec)

	// Integers and Pixels may return nil, until a target of the machine has kernels that need them.
	Integers(setup IntegerSetup) IntegerMachine
	Pixels() PixelMachine
	// Typed returns nil for a size of lane that the machine does not have.
	Typed(laneSize int) TypedMachine
}

// loadAndApply is ApplyFrom for a machine whose arithmetic takes no operand from memory.
func loadAndApply(m Machine, op Opcode, d, operand Vec, a Address, spare Vec) {
	m.Load(spare, a)
	if op == MulAdd {
		m.Apply(op, d, operand, spare, d)
	} else {
		m.Apply(op, d, operand, spare)
	}
}

// A PairMachine can move two vectors that are neighbours in memory with one instruction.
type PairMachine interface {
	// ReachesPair reports whether such an instruction can take an address.
	ReachesPair(a Address) bool
	LoadPair(first, second Vec, a Address)
	StorePair(a Address, first, second Vec)
}

// A FlushingMachine has vector arithmetic that always treats denormal numbers as zero, but records that it has.
type FlushingMachine interface {
	// Exact returns a slower machine that follows IEEE 754, and whose results are otherwise the same.
	Exact() Machine
	JumpUnlessFlushed(to string)
	ForgetFlushes()
}

// CanFlush reports whether an opcode is arithmetic or comparison, which a FlushingMachine does inexactly.
func (op Opcode) CanFlush() bool {
	switch op {
	case Add, Sub, Mul, Max, Min, Maximum, Minimum, Floor, Ceil, Round, MulAdd, IfLess, IfEqual,
		MaskLess, MaskLessEqual, MaskEqual:
		return true
	}
	return false
}
