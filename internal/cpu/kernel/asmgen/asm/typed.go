package asm

// A TypedMachine is a Machine whose lanes have 1, 4 or 8 bytes, and that has the opcodes from Or on.
//
// Floating-point opcodes are on float32 or float64, and integer ones on uint8, int32 or int64. Lanes of one byte have only
// the bitwise opcodes, AddInt, SubInt, MaxInt, MinInt, MaskEqualInt and Select.
//
// With lanes of 8 bytes, fields and single elements have that size, and Constant takes a float32 and widens it. There is
// no ToFloat, ToInt, TruncateToInt or Exponent. A tail is still counted in words of 4 bytes.
type TypedMachine interface {
	Machine

	// Has reports whether the machine has one of the opcodes that some lack: MaxInt, MinInt, MulInt, MulLow and ShiftRight.
	Has(op Opcode) bool
	// Literal sets every lane to the low bits of a number.
	Literal(d Vec, bits uint64)

	// LoadExtended fills the lanes with integers of a smaller size.
	LoadExtended(d Vec, a Address, size int, signed bool)
	// StoreTruncated stores the lanes of one, two or four vectors as integers of a smaller size, and overwrites the vectors.
	// For a size of 1 or 2, the bits that it drops must be zero.
	StoreTruncated(a Address, vs []Vec, size int)
	// LoadSingles and StoreSingles convert between float32 in memory and float64 in lanes. The store overwrites the vector.
	LoadSingles(d Vec, a Address)
	StoreSingles(a Address, s Vec)
}

// words returns the 32-bit words of a vector constant's shortest period, for lanes of a size.
func words(bits uint64, laneSize int) []uint32 {
	switch laneSize {
	case 1:
		return []uint32{uint32(byte(bits)) * 0x01010101}
	case 4:
		return []uint32{uint32(bits)}
	}
	return []uint32{uint32(bits), uint32(bits >> 32)}
}

// selectBits emits Select on either NEON, whose three instructions each overwrite one of the operands.
func selectBits(emit func(mnemonic string, registers ...Vec), d, mask, yes, no Vec) {
	switch d {
	case mask:
		emit("bsl", d, yes, no)
	case yes:
		emit("bif", d, no, mask)
	case no:
		emit("bit", d, yes, mask)
	default:
		emit("mov", d, mask)
		emit("bsl", d, yes, no)
	}
}

// halve packs each pair of vectors into its first, or a single one with itself, and returns those that hold the results.
func halve(vs []Vec, pack func(d, second Vec)) (packed []Vec) {
	for i := 0; i < len(vs); i += 2 {
		pack(vs[i], vs[min(i+1, len(vs)-1)])
		packed = append(packed, vs[i])
	}
	return packed
}
