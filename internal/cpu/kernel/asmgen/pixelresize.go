package main

// Resizing. pixel.Resampler explains the windows and shuffles of the horizontal pass.

// The registers of that pass. Those from resampleFrom on hold the start of each quad's window.
const (
	resampleOut reg = iota + 1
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
type quadFunc func(result, shuffle vec)

// resampleHorizontal resamples a row, a quad of results at a time. Each comes from a window of 16 bytes, by a shuffle
// of its own. The quads are stored a step apart, so that each overwrites what the one before had no room to compute.
func (p pixelGenerator) resampleHorizontal(prepare func() quadFunc) {
	quads := p.size() / 16
	own := p.take(2)
	result, shuffle := own[0], own[1]
	compute := prepare()

	p.set(resampleOut, p.p("out"))
	p.set(resampleStep, p.p("outStep"))
	p.set(resampleWindows, p.p("windows"))
	p.set(resampleEnd, p.p("windowsEnd"))
	p.set(resampleShuffles, p.p("shuffles"))
	p.set(resampleWeights, p.p("weights"))
	p.set(resampleIn, p.p("in"))

	loop := func(store func()) {
		p.repeat("quads", resampleWindows, unequal, resampleEnd, func() {
			for quad := range quads {
				p.fetch(resampleFrom+reg(quad), 0, address{base: resampleWindows, offset: quad * p.pointerSize})
			}
			p.load(shuffle, address{base: resampleShuffles})
			compute(result, shuffle)
			store()
			p.add(resampleWindows, quads*p.pointerSize)
			p.add(resampleShuffles, p.size())
		})
	}

	// Full quads follow each other, and can be stored as one vector.
	if quads > 1 {
		p.unless(resampleStep, unequal, 16, func() {
			loop(func() {
				p.store(address{base: resampleOut}, result)
				p.add(resampleOut, p.size())
			})
			p.leave()
		})
	}
	loop(func() {
		for quad := range quads {
			p.storeQuad(address{base: resampleOut}, result, quad)
			p.add(resampleOut, resampleStep)
		}
	})
}

// loadWindows loads the window of each quad into a spare register, and shuffles it into d.
func (p pixelGenerator) loadWindows(d, shuffle, spare vec, from reg) {
	for quad := range p.size() / 16 {
		p.loadQuad(spare, quad, address{base: from, index: resampleFrom + reg(quad)})
	}
	p.binaryOp(shuffleBytes, d, spare, shuffle)
}

// nearestQuads copies bytes.
func (p pixelGenerator) nearestQuads() quadFunc {
	spare := p.take(1)[0]
	return func(result, shuffle vec) { p.loadWindows(result, shuffle, spare, resampleIn) }
}

// linearQuads interpolates between the two bytes of each word, in Q7.
func (p pixelGenerator) linearQuads() quadFunc {
	mask := p.words(q7Mask)
	own := p.take(2)
	second, fraction := own[0], own[1]
	return func(result, shuffle vec) {
		p.loadWindows(result, shuffle, second, resampleIn)
		p.unaryOp(shrWords, second, result, 1)
		p.unaryOp(shlWords, result, result, 7)
		p.apply(opAnd, result, result, mask)
		p.apply(opAnd, second, second, mask)
		p.load(fraction, address{base: resampleWeights})
		p.add(resampleWeights, p.size())
		p.lerp(result, second, fraction)
	}
}

// polyphaseQuads sums in ints, while the windows move on by a pixel for each tap.
func (p pixelGenerator) polyphaseQuads() quadFunc {
	own := p.take(2)
	x, weight := own[0], own[1]
	return func(result, shuffle vec) {
		p.constant(result, 1<<(weightBits-1))
		p.set(resampleTap, resampleIn)
		p.repeat("tap", resampleTap, unequal, p.p("inEnd"), func() {
			p.loadWindows(x, shuffle, weight, resampleTap)
			p.load(weight, address{base: resampleWeights})
			p.binaryOp(mulInts, x, x, weight)
			p.binaryOp(addInts, result, result, x)
			p.add(resampleWeights, p.size())
			p.add(resampleTap, p.p("pixelBytes"))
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
			p.binaryOp(mulQ15Words, v, v, fromQ7)
		}
		p.narrow(a[0], a[1], b[0], 2)
		p.store(p.outRow(0, 1), a[0])
	})
}

// halve takes the mean of each square of four pixels. One shuffle puts the bytes of a channel side by side. Pixels of
// three bytes go four to a quad, and another shuffle closes the gaps that this leaves.
func (p pixelGenerator) halve(rgb bool) {
	loadShuffle := func(name string) vec {
		v := p.take(1)[0]
		p.set(pixelRow, p.p(name))
		p.load(v, address{base: pixelRow})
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
				p.loadQuad(loaded[2*row+i%2], i/2, address{base: at.base, offset: 12 * i})
			}
		}

		for i, v := range x {
			p.binaryOp(shuffleBytes, v, loaded[i], pairShuffle)
			p.addPairwise(v, ones)
		}
		for i, v := range x[:2] {
			p.binaryOp(addWords, v, v, x[2+i])
			p.binaryOp(mulQ15Words, v, v, quarter)
		}

		to := p.outRow(0, 1)
		if !rgb {
			p.narrow(x[0], x[1], x[2], 2)
			p.store(to, x[0])
			return
		}
		p.narrowQuads(x[0], x[1])
		p.binaryOp(shuffleBytes, x[1], x[0], packShuffle)
		for quad := range quads {
			p.storeQuad(address{base: to.base, offset: 12 * quad}, x[1], quad)
		}
	})
}

// weightBits is pixel.WeightBits: the fractional bits of a polyphase sum, which starts from a half.
const weightBits = 22

func (p pixelGenerator) storeRounded(sums []vec, spare vec) {
	for _, v := range sums {
		p.unaryOp(sarInts, v, v, weightBits)
	}
	p.storeInts(sums, spare)
}

// verticalPolyphase sums a vector of bytes in 32 bits.
func (p pixelGenerator) verticalPolyphase() {
	half := p.argument("bias")
	sums, x, weight := p.take(4), p.take(4), p.take(1)[0]
	p.eachBlock(p.size(), func() {
		p.fill(sums, half)
		p.eachTap(1, func(row address) {
			p.loadOne(weight, address{base: pixelWeight})
			p.loadWidened(x, row, 4)
			for i, v := range sums {
				p.binaryOp(mulInts, x[i], x[i], weight)
				p.binaryOp(addInts, v, v, x[i])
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
