package asm

import "slices"

// neonBlocks multiplies signed bytes, which 4-bit weights are as they stand. It uses SMMLA (i8mm), SDOT (dotprod), or else
// widening multiplications.
type neonBlocks struct {
	neon
	BlockSetup
	mask Vec
}

// neonQuad is the depth that a lane of SDOT multiplies at once. Plain NEON has the same packing.
const neonQuad = 4

func (n *neonBlocks) RowsPerVector() int {
	if n.Extension == "i8mm" {
		return 2
	}
	return 1
}

// LoadConstants leaves plain NEON all the registers, since it has none to spare.
func (n *neonBlocks) LoadConstants(spare []Vec) []Vec {
	if n.Extension == "" {
		return spare
	}
	n.loadMask(spare[0])
	return spare[1:]
}

func (n *neonBlocks) loadMask(d Vec) {
	n.mask = d
	if n.Bits == 4 {
		n.Encode("movi v%d.16b, #15", d)
	}
}

func (n *neonBlocks) Dot(sums [][]Vec, spare []Vec) {
	weights, spare := carve(spare, DotStep/neonQuad/n.RowsPerVector(), len(sums[0]))
	n.loadWeights(weights)
	switch n.Extension {
	case "i8mm":
		n.dotPairs(sums, weights, spare)
	case "dotprod":
		n.dotSigned(sums, weights, spare)
	default:
		n.dotWidened(sums, weights, spare)
	}
}

// loadWeights fills every row of registers with 8-bit weights, or every other with 4-bit ones.
func (n *neonBlocks) loadWeights(weights [][]Vec) {
	var packed []Vec
	for i := 0; i < len(weights); i += 8 / n.Bits {
		packed = append(packed, weights[i]...)
	}
	for i := 0; i < len(packed); i += 2 {
		n.LoadPair(packed[i], packed[i+1], Address{Base: n.Weights, Offset: 16 * i})
	}
}

// unpack moves the high halves of 4-bit weights to the rows that loadWeights left out.
func (n *neonBlocks) unpack(weights [][]Vec) {
	for i := 0; i < len(weights) && n.Bits == 4; i += 2 {
		for j, w := range weights[i] {
			n.Encode("ushr v%d.16b, v%d.16b, #4", weights[i+1][j], w)
			n.Apply(And, w, w, n.mask)
		}
	}
}

// dotSigned has the activations of a step in as many vectors as there are rows, in the order of their memory.
func (n *neonBlocks) dotSigned(sums, weights [][]Vec, inputs []Vec) {
	for i, input := range inputs[:n.Rows] {
		n.Load(input, Address{Base: n.In, Offset: 16 * i})
	}
	n.unpack(weights)

	for quad := range weights {
		for i, row := range sums {
			lane := n.activations(i, quad*neonQuad).Offset / neonQuad
			for j, sum := range row {
				signedDots{n.neon}.MulAddLane(sum, weights[quad][j], inputs[lane/4], lane%4)
			}
		}
	}
}

// dotPairs multiplies a run of two rows by that of two columns. An odd row is paired with zeros.
func (n *neonBlocks) dotPairs(sums, weights [][]Vec, spare []Vec) {
	inputs, _ := carve(spare, len(weights), len(sums))
	for run := range inputs {
		for i, input := range inputs[run] {
			n.LoadPart(input, n.activations(2*i, run*DotRun), min(2, n.Rows-2*i)*DotRun)
		}
	}
	n.unpack(weights)

	for run := range inputs {
		for i, row := range sums {
			for j, sum := range row {
				n.Encode("smmla v%d.4s, v%d.16b, v%d.16b", sum, inputs[run][i], weights[run][j])
			}
		}
	}
}

// dotWidened multiplies each quad of a row, repeated, by two columns at a time into 16 bits, and then adds neighbours. 16 bits
// hold all the products of 4-bit weights in a step, but only two of 8-bit ones.
func (n *neonBlocks) dotWidened(sums, weights [][]Vec, spare []Vec) {
	inputs := spare[:len(weights)]
	shorts, _ := carve(spare[len(weights):], len(sums[0]), 2)
	load := func(row, quad int) {
		if row < n.Rows {
			n.point(n.activations(row, quad*neonQuad))
			n.Encode("ld2r {v%d.4s, v%d.4s}, [x15]", inputs[quad], inputs[quad+1])
		}
	}
	n.loadMask(shorts[0][0])
	load(0, 0)
	load(0, 2)
	n.unpack(weights)

	// The next row is loaded where a core that runs in order would wait for a sum.
	for i, row := range sums {
		if n.Bits == 4 {
			n.multiplyIntoShorts(shorts, weights, inputs)
			load(i+1, 0)
			for _, s := range shorts { // two sums still fit 16 bits
				n.instruction("addp", "8h", s[0], s[0], s[1])
			}
			load(i+1, 2)
			for j, sum := range row {
				n.Encode("sadalp v%d.4s, v%d.8h", sum, shorts[j][0])
			}
			continue
		}
		for quad := 0; quad < len(inputs); quad += 2 {
			n.multiplyIntoShorts(shorts, weights[quad:quad+2], inputs[quad:])
			load(i+1, quad)
			n.addWidenedShorts(row, shorts)
		}
	}
}

// multiplyIntoShorts gives each vector of weights two of sums, for its first two columns and for its last two.
func (n *neonBlocks) multiplyIntoShorts(shorts, weights [][]Vec, inputs []Vec) {
	mnemonic := "smull"
	for quad := range weights {
		for j, w := range weights[quad] {
			n.Encode("%s v%d.8h, v%d.8b, v%d.8b", mnemonic, shorts[j][0], w, inputs[quad])
			n.Encode("%s2 v%d.8h, v%d.16b, v%d.16b", mnemonic, shorts[j][1], w, inputs[quad])
		}
		mnemonic = "smlal"
	}
}

// addWidenedShorts adds the four sums of each column to its accumulator.
func (n *neonBlocks) addWidenedShorts(row []Vec, shorts [][]Vec) {
	for _, s := range slices.Concat(shorts...) {
		n.Encode("saddlp v%d.4s, v%[1]d.8h", s)
	}
	for _, s := range shorts {
		n.instruction("addp", "4s", s[0], s[0], s[1])
	}
	for j, sum := range row {
		n.instruction("add", "4s", sum, sum, shorts[j][0])
	}
}

func (n *neonBlocks) SpreadRows(d Vec, a Address, rows int) {
	if rows == 1 {
		n.LoadOne(d, a)
		return
	}
	n.LoadPart(d, a, 8)
	n.Apply(ZipLow, d, d, d)
}

func (n *neonBlocks) SpreadColumns(vs []Vec) {
	if n.RowsPerVector() == 1 {
		return
	}
	for j, v := range slices.Backward(vs[:len(vs)/2]) {
		n.instruction("zip2", "2d", vs[2*j+1], v, v)
		n.instruction("zip1", "2d", vs[2*j], v, v)
	}
}

func (n *neonBlocks) ByRows(t, other [][]Vec) [][]Vec {
	if n.RowsPerVector() == 1 {
		return t
	}
	rows, _ := carve(slices.Concat(other...), n.Rows, len(t[0])/2)
	mnemonics := []string{"zip1", "zip2"}
	for i, row := range rows {
		for j, v := range row {
			n.instruction(mnemonics[i%2], "2d", v, t[i/2][2*j], t[i/2][2*j+1])
		}
	}
	return rows
}

func (n *neonBlocks) LoadZeroPoints(d Vec, a Address) {
	n.LoadPart(d, a, 4)
	n.Encode("sxtl v%d.8h, v%[1]d.8b", d)
	n.Encode("sxtl v%d.4s, v%[1]d.4h", d)
}

func (n *neonBlocks) MultiplyShorts(d, zeroPoints, factors Vec) {
	n.Apply(MulInt, d, zeroPoints, factors)
}

func (n *neonBlocks) StoreRuns(vs []Vec, to, step Reg) {
	n.instruction("uzp1", "8h", vs[0], vs[0], vs[1])
	n.instruction("uzp1", "8h", vs[2], vs[2], vs[3])
	n.instruction("uzp1", "16b", vs[0], vs[0], vs[2])
	for run := range DotStep / DotRun {
		n.Encode("st1 {v%d.d}[%d], [x%d], x%d", vs[0], run, to, step)
	}
}
