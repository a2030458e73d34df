package asm

import "slices"

// x86Blocks multiplies unsigned weights by signed activations, four of each in a lane. Without VNNI it adds the products of a
// step in 16 bits first. Those of 4-bit weights cannot saturate, and an 8-bit weight is taken as two of them.
type x86Blocks struct {
	x86Integers
	rowPerVector
	setup        BlockSetup
	mask, factor Vec // the second widens the 16-bit sums
}

// x86Quad is the depth that a lane multiplies at once.
const x86Quad = 4

// shortPair returns a lane that holds a 16-bit number twice.
func shortPair(n uint32) uint32 { return n<<16 | n }

func (x *x86Blocks) LoadConstants(spare []Vec) []Vec {
	x.mask, x.factor = spare[0], spare[1]
	x.Constant(x.mask, lowNibbles)
	if x.hasVNNI() {
		return spare[1:]
	}
	x.Constant(x.factor, shortPair(1))
	return spare[2:]
}

func (x *x86Blocks) Dot(sums [][]Vec, spare []Vec) {
	if x.hasVNNI() {
		x.dotVNNI(sums, spare)
		return
	}

	weights, spare := carve(spare, DotStep/x86Quad, len(sums[0]))
	if x.setup.Bits == 4 {
		x.loadWeights(weights, 0)
		x.dotNibbles(sums, weights, spare)
		return
	}

	for _, shift := range []int{0, 4} {
		x.loadWeights(weights, 0)
		for _, w := range slices.Concat(weights...) {
			x.nibbles(w, w, shift)
		}
		x.Constant(x.factor, shortPair(1<<shift))
		x.dotNibbles(sums, weights, spare)
	}
}

// loadWeights loads a row of registers for each quad of the depth, from one on, with a byte for each weight.
func (x *x86Blocks) loadWeights(weights [][]Vec, firstQuad int) {
	quadsPerVector, size := 8/x.setup.Bits, 4*x.lanes()
	for quad := 0; quad < len(weights); quad += quadsPerVector {
		for j, w := range weights[quad] {
			vector := (firstQuad+quad)/quadsPerVector*len(weights[0]) + j
			x.Load(w, Address{Base: x.setup.Weights, Offset: vector * size})
			if x.setup.Bits == 4 {
				x.nibbles(weights[quad+1][j], w, 4)
				x.nibbles(w, w, 0)
			}
		}
	}
}

// nibbles keeps the four bits of each byte from a shift on.
func (x *x86Blocks) nibbles(d, s Vec, shift int) {
	if shift > 0 {
		x.ShiftRight(d, s, shift)
		s = d
	}
	x.arithmetic(And, d, s, x.mask)
}

func (x *x86Blocks) loadQuad(d Vec, row, quad int) {
	x.Emit("VPBROADCASTD %s, %s", x.a(x.setup.activations(row, quad*x86Quad)), x.v(d))
}

// dotVNNI holds the weights of two quads at a time.
func (x *x86Blocks) dotVNNI(sums [][]Vec, spare []Vec) {
	weights, inputs := carve(spare, 2, len(sums[0]))
	for quad := range DotStep / x86Quad {
		if quad%2 == 0 {
			x.loadWeights(weights, quad)
		}
		for i, row := range sums {
			input := inputs[i%len(inputs)]
			x.loadQuad(input, i, quad)
			for j, sum := range row {
				x.accumulate(dotBytes, sum, weights[quad%2][j], input, input)
			}
		}
	}
}

// dotNibbles goes row by row, so that only one row has 16-bit sums. Each of those is at most 8 · 15 · 127.
func (x *x86Blocks) dotNibbles(sums, weights [][]Vec, spare []Vec) {
	vectors := len(sums[0])
	shorts, products := spare[:vectors], spare[vectors:][:vectors]
	input := products[vectors-1] // the last product overwrites it
	for i, row := range sums {
		for quad := range weights {
			x.loadQuad(input, i, quad)
			for j, w := range weights[quad] {
				if quad == 0 {
					x.Emit("VPMADDUBSW %s, %s, %s", x.v(input), x.v(w), x.v(shorts[j]))
					continue
				}
				x.Emit("VPMADDUBSW %s, %s, %s", x.v(input), x.v(w), x.v(products[j]))
				x.Emit("VPADDW %s, %s, %[2]s", x.v(products[j]), x.v(shorts[j]))
			}
		}
		for j, sum := range row {
			x.accumulate(dotShorts, sum, shorts[j], x.factor, shorts[j])
		}
	}
}

func (x *x86Blocks) SpreadRows(d Vec, a Address, _ int) { x.LoadOne(d, a) }

func (x *x86Blocks) LoadZeroPoints(d Vec, a Address) { x.LoadBytes(d, a, "") }

// MultiplyShorts relies on the high half of each zero point being 0.
func (x *x86Blocks) MultiplyShorts(d, zeroPoints, factors Vec) {
	x.Emit("VPMADDWD %s, %s, %s", x.v(factors), x.v(zeroPoints), x.v(d))
}

func (x *x86Blocks) StoreRuns(vs []Vec, to, step Reg) {
	v := vs[0]
	if x.width == "Z" {
		x.Emit("VPMOVSDB %s, X%d", x.v(v), v)
	} else {
		x.Emit("VPACKSSDW %s, %s, %[2]s", x.v(vs[1]), x.v(v))
		x.Emit("VEXTRACTI128 $1, %s, X%d", x.v(v), vs[1])
		x.Emit("VPACKSSWB X%d, X%d, X%[2]d", vs[1], v)
		x.Emit("VPSHUFD $0xd8, X%d, X%[1]d", v) // packing works within groups of four lanes
	}

	for _, mnemonic := range []string{"VMOVLPS", "VMOVHPS"} {
		x.Emit("%s X%d, %s", mnemonic, v, x.a(Address{Base: to}))
		x.Add(to, step)
	}
}
