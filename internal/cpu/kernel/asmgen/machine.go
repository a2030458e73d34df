package main

// A reg is a general register, counted from 1. A vec is a vector register, counted from 0. A target says how many it has.
type (
	reg int
	vec int
)

// A scalar operand is a reg, an int, or a field.
type scalar any

// A field belongs to the kernel's one argument, and is named as go_asm.h names it.
type field string

// An address is base + index + offset, in bytes. An index of 0 is none.
type address struct {
	base, index reg
	offset      int
}

// An opcode is an operation on vectors of float32.
type opcode int

const (
	opAdd opcode = iota
	opSub
	opMul
	opDiv
	opMax // NaN if the second operand is, as is opMin
	opMin
	// IEEE 754's maximum and minimum, which are NaN if either operand is. They only accumulate: the destination is the
	// first operand, and the second may be overwritten.
	opMaximum
	opMinimum
	opAnd
	opXor
	opZipLow // interleaves the low halves within each group of four lanes
	opZipHigh
	opSubInt // of int32, as are the next two
	opMulInt
	opMaxInt

	opSqrt // of one operand from here on
	opFloor
	opCeil
	opRound
	opExponent // shifts the bits left by 23
	opMove
	opToFloat // from int32
	opToInt   // to the nearest, or to even

	opMulAdd
	opIfLess // a < b ? c : d
	opIfEqual

	// Only a target with basicFloat has these.
	opReciprocalEstimate
	opReciprocalStep // 2 − a·b
)

// A condition compares two signed scalars.
type condition string

const (
	equal   condition = "EQ"
	unequal condition = "NE"
	less    condition = "LT"
	atLeast condition = "GE"
)

// A cacheLevel is where a prefetch puts its line.
type cacheLevel int

const toL1, toL2 cacheLevel = 1, 2

// A machine emits instructions. A destination comes first.
type machine interface {
	enter() // loads the pointer to the argument
	leave()

	set(d reg, s scalar)
	add(d reg, s scalar)
	save(d field, s reg)
	// fetch sets d to base + n, for the int or pointer n at an address; base may be 0 for none.
	fetch(d, base reg, n address)
	// element sets d to base + 4·n.
	element(d, base reg, n address)
	jumpIf(a reg, c condition, b scalar, to string)
	jump(to string)
	prefetch(a address, to cacheLevel)

	load(d vec, a address)
	store(a address, s vec)
	// setTail says how many lanes, fewer than all, the tail operations touch. loadTail zeroes the rest.
	setTail(count field)
	loadTail(d vec, a address)
	storeTail(a address, s vec)
	// loadQuad sets one group of four lanes. Group 0 comes first, and may change the others.
	loadQuad(d vec, group int, a address)
	storeQuad(a address, s vec, group int)
	// loadFactors loads the first count of the factors that mulAddLane can pick from.
	loadFactors(d vec, a address, count int)
	splat(d vec, f field)
	loadOne(d vec, a address) // into every lane
	storeOne(a address, s vec)
	constant(d vec, bits uint32)

	// apply computes an opcode. Only for opIfLess and opIfEqual must d differ from the operands, and on a byLane target
	// for opMulAdd, from all but the addend.
	apply(op opcode, d vec, operands ...vec)
	// mulAddLane adds to d the product of v and one of the loaded factors.
	mulAddLane(d, v, factors vec, lane int)
	// applyFrom applies op to operand and the vector at an address; for opMulAdd it adds their product to d.
	applyFrom(op opcode, d, operand vec, a address, spare vec)
	// reduceLanes combines the lanes of v, and leaves the result in all of them.
	reduceLanes(op opcode, v, spare vec)

	integers(t target) integerMachine
	pixels(t target) pixelMachine
}
