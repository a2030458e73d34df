package asm

// A PixelOp is an operation on two vectors of integers. Bytes are unsigned.
type PixelOp int

const (
	MinBytes PixelOp = iota
	MaxBytes
	AddBytes
	SubBytes
	AddBytesSaturating
	SubBytesSaturating
	// From the same 16 bytes of the first operand, by the second; 0 for an index of 128. The destination must differ from
	// the first, since 32-bit NEON makes it a half at a time.
	ShuffleBytes
	OrBits
	AddWords
	SubWords
	MaxWords    // signed
	MulQ15Words // the signed product over 2¹⁵, rounded: PMULHRSW, SQRDMULH
	AddInts
	MulInts
)

// A PixelUnary is an operation on one vector, some with a count of bits.
type PixelUnary int

const (
	AbsWords     PixelUnary = iota
	FloatsToInts            // toward zero
	ShlWords
	ShrWords
	SarWords
	ShlInts
	ShrInts
	SarInts
)

// A PixelMachine emits the instructions of the kernels for images. A quad is 16 bytes, and a width is in bytes.
type PixelMachine interface {
	// AddShifted adds a register, shifted left by up to three bits.
	AddShifted(d, s Reg, bits int)
	// LoadShuffle sets each quad of d to the same bytes.
	LoadShuffle(d Vec, bytes func(i int) int)
	// BinaryOp and UnaryOp emit an operation on two vectors, and on one.
	BinaryOp(op PixelOp, d, a, b Vec)
	UnaryOp(op PixelUnary, d, a Vec, bits int)
	// MulAddWords adds a·b to d, and may change a.
	MulAddWords(d, a, b Vec)
	// LoadPairWeights loads two signed bytes into two consecutive registers, in whatever form MulAddPairs takes them.
	LoadPairWeights(d []Vec, a Address)
	// MulAddPairs adds to two vectors of words the bytes of a and b, each times its weight. It may change a and b. The
	// words are in an order that only NarrowQuads undoes.
	MulAddPairs(d []Vec, a, b Vec, weights []Vec, spare Vec)
	// PairsAreSigned reports whether MulAddPairs takes the bytes of a and b for signed too.
	PairsAreSigned() bool
	// NarrowQuads is Narrow for words, but within each quad.
	NarrowQuads(d, b Vec)
	// AddPairwise turns each two bytes of d into their sum, given a vector of ones.
	AddPairwise(d, ones Vec)
	// MulHighWords keeps the upper half of an unsigned product.
	MulHighWords(d, by, spare Vec)
	// LoadWidened loads whole vectors of bytes into vectors of wider elements.
	LoadWidened(d []Vec, a Address, width int)
	// LoadWidenedOne loads bytes into one vector of words.
	LoadWidenedOne(d Vec, a Address)
	// Narrow saturates the signed elements of d, then of b, into d: words to unsigned bytes, or ints to signed words.
	Narrow(d, b, spare Vec, width int)
	// LoadDeinterleaved and StoreInterleaved move a vector of pixels, with a channel in each of three or four
	// consecutive registers. There is one more spare than those, and StoreInterleaved may change them all.
	LoadDeinterleaved(planes []Vec, from Reg, spare []Vec)
	StoreInterleaved(to Reg, planes []Vec, spare []Vec)
	// Gather loads four bytes from each of the offsets. It may change scratch.
	Gather(d Vec, base Reg, offsets, spare Vec, scratch Reg)
}

// quadsOf returns the offset among the constants of so many quads that hold the same bytes.
func (l *Listing) quadsOf(quads int, bytes func(i int) int) int {
	words := make([]uint32, 4*quads)
	for i := range 16 * quads {
		words[i/4] |= uint32(bytes(i%16)) << (8 * (i % 4))
	}
	return l.pool(words...)
}
