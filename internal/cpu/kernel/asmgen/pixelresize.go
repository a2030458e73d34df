package main

import "github.com/anylane/anylane/internal/cpu/kernel/asmgen/asm"

// Resizing. pixel.Resampler explains the windows and shuffles of the horizontal pass.

// The registers of that pass. Those from resampleFrom on hold the start of each quad's window.
const (
	resampleOut asm.Reg = iota + 1
	resampleStep
	resampleWindows
	resampleEnd
	resampleShuffles
	resampleWeights
	resampleIn
	resampleTap
	resampleFrom
)

// A quadFunc emits the computation of a vector of results, given its shuffle.
type quadFunc func(result, shuffle asm.Vec)

// resampleHorizontal resamples a row, a quad of results at a time. Each comes from a window of 16 bytes, by a shuffle
// of its own. The quads are stored a step apart, so that each overwrites what the one before had no room to compute.
func (p pixelGenerator) resampleHorizontal(prepare func() quadFunc) {
	quads := p.size() / 16
	own := p.take(2)
	result, shuffle := own[0], own[1]
	compute := prepare()

	p.Set(resampleOut, p.p("out"))
	p.Set(resampleStep, p.p("outStep"))
	p.Set(resampleWindows, p.p("windows"))
	p.Set(resampleEnd, p.p("windowsEnd"))
	p.Set(resampleShuffles, p.p("shuffles"))
	p.Set(resampleWeights, p.p("weights"))
	p.Set(resampleIn, p.p("in"))

	loop := func(store func()) {
		p.repeat("quads", resampleWindows, asm.Unequal, resampleEnd, func() {
			for quad := range quads {
				p.Fetch(resampleFrom+asm.Reg(quad), 0, asm.Address{Base: resampleWindows, Offset: quad * p.pointerSize})
			}
			p.Load(shuffle, asm.Address{Base: resampleShuffles})
			compute(result, shuffle)
			store()
			p.Add(resampleWindows, quads*p.pointerSize)
			p.Add(resampleShuffles, p.size())
		})
	}

	// Full quads follow each other, and can be stored as one vector.
	if quads > 1 {
		p.unless(resampleStep, asm.Unequal, 16, func() {
			loop(func() {
				p.Store(asm.Address{Base: resampleOut}, result)
				p.Add(resampleOut, p.size())
			})
			p.Leave()
		})
	}
	loop(func() {
		for quad := range quads {
			p.StoreQuad(asm.Address{Base: resampleOut}, result, quad)
			p.Add(resampleOut, resampleStep)
		}
	})
}

// loadWindows loads the window of each quad into a spare register, and shuffles it into d.
func (p pixelGenerator) loadWindows(d, shuffle, spare asm.Vec, from asm.Reg) {
	for quad := range p.size() / 16 {
		p.LoadQuad(spare, quad, asm.Address{Base: from, Index: resampleFrom + asm.Reg(quad)})
	}
	p.BinaryOp(asm.ShuffleBytes, d, spare, shuffle)
}

// nearestQuads copies bytes.
func (p pixelGenerator) nearestQuads() quadFunc {
	spare := p.take(1)[0]
	return func(result, shuffle asm.Vec) { p.loadWindows(result, shuffle, spare, resampleIn) }
}

// linearQuads interpolates between the two bytes of each word, in Q7.
func (p pixelGenerator) linearQuads() quadFunc {
	mask := p.words(q7Mask)
	own := p.take(2)
	second, fraction := own[0], own[1]
	return func(result, shuffle asm.Vec) {
		p.loadWindows(result, shuffle, second, resampleIn)
		p.UnaryOp(asm.ShrWords, second, result, 1)
		p.UnaryOp(asm.ShlWords, result, result, 7)
		p.Apply(asm.And, result, result, mask)
		p.Apply(asm.And, second, second, mask)
		p.Load(fraction, asm.Address{Base: resampleWeights})
		p.Add(resampleWeights, p.size())
		p.lerp(result, second, fraction)
	}
}

// polyphaseQuads sums in ints, while the windows move on by a pixel for each tap.
func (p pixelGenerator) polyphaseQuads() quadFunc {
	own := p.take(2)
	x, weight := own[0], own[1]
	return func(result, shuffle asm.Vec) {
		p.Constant(result, 1<<(weightBits-1))
		p.Set(resampleTap, resampleIn)
		p.repeat("tap", resampleTap, asm.Unequal, p.p("inEnd"), func() {
			p.loadWindows(x, shuffle, weight, resampleTap)
			p.Load(weight, asm.Address{Base: resampleWeights})
			p.BinaryOp(asm.MulInts, x, x, weight)
			p.BinaryOp(asm.AddInts, result, result, x)
			p.Add(resampleWeights, p.size())
			p.Add(resampleTap, p.p("pixelBytes"))
		})
	}
}

// verticalLinear interpolates between two rows of words in Q7, and rounds them to bytes.
func (p pixelGenerator) verticalLinear() {
	fraction := p.argument("fraction")
	fromQ7 := p.words(1 << (15 - 7))
	a, b := p.take(2), p.take(2)

	p.eachBlock(p.size(), func() {
		p.loadAll(a, p.inRow(0, 2))
		p.loadAll(b, p.inRow(1, 2))
		for i, v := range a {
			p.lerp(v, b[i], fraction)
			p.BinaryOp(asm.MulQ15Words, v, v, fromQ7)
		}
		p.Narrow(a[0], a[1], b[0], 2)
		p.Store(p.outRow(0, 1), a[0])
	})
}

// halve takes the mean of each square of four pixels. One shuffle puts the bytes of a channel side by side. Pixels of
// three bytes go four to a quad, and another shuffle closes the gaps that this leaves.
func (p pixelGenerator) halve(rgb bool) {
	loadShuffle := func(name string) asm.Vec {
		v := p.take(1)[0]
		p.Set(pixelRow, p.p(name))
		p.Load(v, asm.Address{Base: pixelRow})
		return v
	}
	ones, quarter := p.words(0x0101), p.words(1<<13)
	pairShuffle, packShuffle := loadShuffle("pairShuffle"), loadShuffle("packShuffle")
	loaded, x := p.take(4), p.take(4)

	quads, block := p.size()/16, p.size()
	if rgb {
		block = 12 * quads
	}
	p.eachBlock(block, func() {
		for row := range 2 {
			at := p.inRow(row, 2)
			if !rgb {
				p.loadAll(loaded[2*row:2*row+2], at)
				continue
			}
			for i := range 2 * quads {
				p.LoadQuad(loaded[2*row+i%2], i/2, asm.Address{Base: at.Base, Offset: 12 * i})
			}
		}

		for i, v := range x {
			p.BinaryOp(asm.ShuffleBytes, v, loaded[i], pairShuffle)
			p.AddPairwise(v, ones)
		}
		for i, v := range x[:2] {
			p.BinaryOp(asm.AddWords, v, v, x[2+i])
			p.BinaryOp(asm.MulQ15Words, v, v, quarter)
		}

		to := p.outRow(0, 1)
		if !rgb {
			p.Narrow(x[0], x[1], x[2], 2)
			p.Store(to, x[0])
			return
		}
		p.NarrowQuads(x[0], x[1])
		p.BinaryOp(asm.ShuffleBytes, x[1], x[0], packShuffle)
		for quad := range quads {
			p.StoreQuad(asm.Address{Base: to.Base, Offset: 12 * quad}, x[1], quad)
		}
	})
}

// weightBits is pixel.WeightBits: the fractional bits of a polyphase sum, which starts from a half.
const weightBits = 22

func (p pixelGenerator) storeRounded(sums []asm.Vec, spare asm.Vec) {
	for _, v := range sums {
		p.UnaryOp(asm.SarInts, v, v, weightBits)
	}
	p.storeInts(sums, spare)
}

// verticalPolyphase sums a vector of bytes in 32 bits.
func (p pixelGenerator) verticalPolyphase() {
	half := p.argument("bias")
	sums, x, weight := p.take(4), p.take(4), p.take(1)[0]
	p.eachBlock(p.size(), func() {
		p.fill(sums, half)
		p.eachTap(1, func(row asm.Address) {
			p.LoadOne(weight, asm.Address{Base: pixelWeight})
			p.LoadWidened(x, row, 4)
			for i, v := range sums {
				p.BinaryOp(asm.MulInts, x[i], x[i], weight)
				p.BinaryOp(asm.AddInts, v, v, x[i])
			}
		})
		p.storeRounded(sums, x[0])
	})
}

func (p pixelGenerator) roundSums() {
	sums, spare := p.take(4), p.take(1)[0]
	p.eachBlock(p.size(), func() {
		p.loadAll(sums, p.inRow(0, 4))
		p.storeRounded(sums, spare)
	})
}
