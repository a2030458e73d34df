package main

// A pixelOp is an operation on two vectors of integers. Bytes are unsigned.
type pixelOp int

const (
	minBytes pixelOp = iota
	maxBytes
	addBytes
	subBytes
	addBytesSaturating
	subBytesSaturating
	// From the same 16 bytes of the first operand, by the second; 0 for an index of 128. The destination must differ from
	// the first, since 32-bit NEON makes it a half at a time.
	shuffleBytes
	orBits
	addWords
	subWords
	maxWords    // signed
	mulQ15Words // the signed product over 2¹⁵, rounded: PMULHRSW, SQRDMULH
	addInts
	mulInts
)

// A pixelUnary is an operation on one vector, some with a count of bits.
type pixelUnary int

const (
	absWords     pixelUnary = iota
	floatsToInts            // toward zero
	shlWords
	shrWords
	sarWords
	shlInts
	shrInts
	sarInts
)

// A pixelMachine emits the instructions of the kernels for images. A quad is 16 bytes, and a width is in bytes.
type pixelMachine interface {
	// addShifted adds a register, shifted left by up to three bits.
	addShifted(d, s reg, bits int)
	// loadShuffle sets each quad of d to the same bytes.
	loadShuffle(d vec, bytes func(i int) int)
	// binaryOp and unaryOp emit an operation on two vectors, and on one.
	binaryOp(op pixelOp, d, a, b vec)
	unaryOp(op pixelUnary, d, a vec, bits int)
	// mulAddWords adds a·b to d, and may change a.
	mulAddWords(d, a, b vec)
	// loadPairWeights loads two signed bytes into two consecutive registers, in whatever form mulAddPairs takes them.
	loadPairWeights(d []vec, a address)
	// mulAddPairs adds to two vectors of words the bytes of a and b, each times its weight. It may change a and b. The
	// words are in an order that only narrowQuads undoes.
	mulAddPairs(d []vec, a, b vec, weights []vec, spare vec)
	// pairsAreSigned reports whether mulAddPairs takes the bytes of a and b for signed too.
	pairsAreSigned() bool
	// narrowQuads is narrow for words, but within each quad.
	narrowQuads(d, b vec)
	// addPairwise turns each two bytes of d into their sum, given a vector of ones.
	addPairwise(d, ones vec)
	// mulHighWords keeps the upper half of an unsigned product.
	mulHighWords(d, by, spare vec)
	// loadWidened loads whole vectors of bytes into vectors of wider elements.
	loadWidened(d []vec, a address, width int)
	// loadWidenedOne loads bytes into one vector of words.
	loadWidenedOne(d vec, a address)
	// narrow saturates the signed elements of d, then of b, into d: words to unsigned bytes, or ints to signed words.
	narrow(d, b, spare vec, width int)
	// loadDeinterleaved and storeInterleaved move a vector of pixels, with a channel in each of three or four
	// consecutive registers. There is one more spare than those, and storeInterleaved may change them all.
	loadDeinterleaved(planes []vec, from reg, spare []vec)
	storeInterleaved(to reg, planes []vec, spare []vec)
	// gather loads four bytes from each of the offsets. It may change pixelRow.
	gather(d vec, base reg, offsets, spare vec)
}

// quadsOf returns the offset among the constants of so many quads that hold the same bytes.
func (l *listing) quadsOf(quads int, bytes func(i int) int) int {
	words := make([]uint32, 4*quads)
	for i := range 16 * quads {
		words[i/4] |= uint32(bytes(i%16)) << (8 * (i % 4))
	}
	return l.pool(words...)
}
