package asm

import "fmt"

// neon32Blocks is the plain form of neonBlocks, for a tile that is one vector wide.
type neon32Blocks struct {
	NEON32
	BlockSetup
	rowPerVector
}

// LoadConstants leaves Dot all the registers, since it has none to spare.
func (*neon32Blocks) LoadConstants(spare []Vec) []Vec { return spare }

func (n *neon32Blocks) Dot(sums [][]Vec, spare []Vec) {
	weights, inputs, shorts := spare[:4], spare[4:6], spare[6:8]
	n.loadWeights(weights, shorts[0])

	for i, row := range sums {
		for run, input := range inputs { // each half of the vector repeats a quad
			list := fmt.Sprintf("d%d[], d%d[]", 2*input, 2*input+1)
			n.transfer("vld2.32", list, n.activations(i, run*DotRun), DotRun)
		}
		if n.Bits == 4 {
			n.multiplyIntoShorts(shorts, weights, inputs)
			n.addNeighbours(16, shorts)
			n.Encode("vpadal.s16 q%d, q%d", row[0], shorts[0])
			continue
		}
		for run := range inputs {
			n.multiplyIntoShorts(shorts, weights[2*run:][:2], inputs[run:])
			for _, s := range shorts {
				n.Encode("vpaddl.s16 q%d, q%[1]d", s)
			}
			n.addNeighbours(32, shorts)
			n.instruction("vadd.i32", row[0], row[0], shorts[0])
		}
	}
}

// loadWeights loads a vector for each quad of the depth, with a byte for each weight.
func (n *neon32Blocks) loadWeights(weights []Vec, mask Vec) {
	for quad := 0; quad < len(weights); quad += 8 / n.Bits {
		n.Load(weights[quad], Address{Base: n.Weights, Offset: 2 * n.Bits * quad})
	}
	if n.Bits == 8 {
		return
	}

	n.Encode("vmov.i8 q%d, #15", mask)
	for quad := 0; quad < len(weights); quad += 2 {
		n.Encode("vshr.u8 q%d, q%d, #4", weights[quad+1], weights[quad])
		n.Apply(And, weights[quad], weights[quad], mask)
	}
}

// multiplyIntoShorts sums the products of the first two columns in one vector, and of the last two in another.
func (n *neon32Blocks) multiplyIntoShorts(shorts, weights, inputs []Vec) {
	mnemonic := "vmull.s8"
	for quad, w := range weights {
		for half, s := range shorts {
			n.Encode("%s q%d, d%d, d%d", mnemonic, s, 2*int(w)+half, 2*int(inputs[quad/2])+quad%2)
		}
		mnemonic = "vmlal.s8"
	}
}

// addNeighbours adds each pair of integers in two vectors, and leaves all the sums in the first.
func (n *neon32Blocks) addNeighbours(bits int, vs []Vec) {
	for half, v := range vs {
		n.Encode("vpadd.i%d d%d, d%d, d%d", bits, 2*int(vs[0])+half, 2*v, 2*v+1)
	}
}

func (n *neon32Blocks) SpreadRows(d Vec, a Address, _ int) { n.LoadOne(d, a) }

func (n *neon32Blocks) LoadZeroPoints(d Vec, a Address) {
	n.LoadPart(d, a, 4)
	n.Encode("vmovl.s8 q%d, d%d", d, 2*d)
	n.Encode("vmovl.s16 q%d, d%d", d, 2*d)
}

func (n *neon32Blocks) MultiplyShorts(d, zeroPoints, factors Vec) {
	n.Apply(MulInt, d, zeroPoints, factors)
}

func (n *neon32Blocks) StoreRuns(vs []Vec, to, step Reg) {
	for i := 0; i < len(vs); i += 2 {
		run := vs[i]
		n.Encode("vmovn.i32 d%d, q%d", 2*run, run)
		n.Encode("vmovn.i32 d%d, q%d", 2*run+1, vs[i+1])
		n.Encode("vmovn.i16 d%d, q%d", 2*run, run)
		n.storePart(Address{Base: to}, run, DotRun)
		n.Add(to, step)
	}
}
