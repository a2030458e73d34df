package main

// The registers of the kernels that resample a row. Those from pickFrom on hold the start of each quad's window.
const (
	pickOut reg = iota + 1
	pickStep
	pickWindows
	pickEnd
	pickPatterns
	pickWeights
	pickIn
	pickTap
	pickFrom
)

// pick resamples a row, a quad of results at a time. Each comes from a window of 16 bytes, by a pattern of its own. The
// quads are stored a step apart, so that each overwrites what the one before had no room to compute.
func (p painter) pick(prepare func() func(result, pattern vec)) {
	own, quads := p.take(2), p.size()/16
	result, pattern, compute := own[0], own[1], prepare()
	fields := []field{p.p("out"), p.p("step"), p.p("taps"), p.p("tapsEnd"), p.pointer("in", 1), p.p("weights"), p.p("in")}
	for r, f := range fields {
		p.set(pickOut+reg(r), f)
	}
	loop := func(store func()) {
		p.repeat("quads", pickWindows, unequal, pickEnd, func() {
			for quad := range quads {
				p.fetch(pickFrom+reg(quad), 0, address{base: pickWindows, offset: quad * p.pointerSize})
			}
			p.load(pattern, address{base: pickPatterns})
			compute(result, pattern)
			store()
			p.add(pickWindows, quads*p.pointerSize)
			p.add(pickPatterns, p.size())
		})
	}
	if quads > 1 {
		p.unless(pickStep, unequal, 16, func() {
			loop(func() { p.store(address{base: pickOut}, result); p.add(pickOut, p.size()) })
			p.leave()
		})
	}
	loop(func() {
		for quad := range quads {
			p.storeQuad(address{base: pickOut}, result, quad)
			p.add(pickOut, pickStep)
		}
	})
}

func (p painter) window(d, pattern vec, from reg) {
	for quad := range p.size() / 16 {
		p.loadQuad(d, quad, address{base: from, index: pickFrom + reg(quad)})
	}
	p.do(pickBytes, d, d, pattern)
}

// pickOne copies bytes.
func (p painter) pickOne() func(result, pattern vec) {
	return func(result, pattern vec) { p.window(result, pattern, pickIn) }
}

// pickTwo blends the two bytes of each word, to seven binary places.
func (p painter) pickTwo() func(result, pattern vec) {
	lowBytes, own := p.words(0x7f80), p.take(2)
	second, fraction := own[0], own[1]
	return func(result, pattern vec) {
		p.window(result, pattern, pickIn)
		p.change(rightWords, second, result, 1)
		p.change(leftWords, result, result, 7)
		p.apply(opAnd, result, result, lowBytes)
		p.apply(opAnd, second, second, lowBytes)
		p.load(fraction, address{base: pickWeights})
		p.add(pickWeights, p.size())
		p.blend(result, second, fraction)
	}
}

// pickMany sums in ints, while the windows move on by a pixel for each tap.
func (p painter) pickMany() func(result, pattern vec) {
	own := p.take(2)
	return func(result, pattern vec) {
		p.constant(result, 1<<(intBits-1))
		p.set(pickTap, pickIn)
		p.repeat("tap", pickTap, unequal, p.pointer("in", 2), func() {
			p.window(own[0], pattern, pickTap)
			p.load(own[1], address{base: pickWeights})
			p.do(mulInts, own[0], own[0], own[1])
			p.do(addInts, result, result, own[0])
			p.add(pickWeights, p.size())
			p.add(pickTap, p.p("channels"))
		})
	}
}

// warp writes four bytes for each pixel, from the places that two rows of terms and the first two numbers add up to.
// The next numbers are the bytes in a pixel and in a row. It blends no channel, the first, or the even and the odd
// ones.
func (p painter) warp(halves int) {
	const places, top, bottom = 10, lineFree, lineFree + 1
	n, lowBytes, own, corners := p.numbers(4), p.words(0x7f80), p.take(6), p.take(4)
	place, offsets, spare := own[:2], own[2], own[3]
	p.set(top, p.pointer("in", 2))
	p.set(bottom, p.pointer("in", 3))
	p.blocks(p.lanes, func() {
		for axis, v := range place {
			p.load(v, p.row("in", axis, 4))
			p.do(addInts, v, v, n[axis])
			p.change(rightInts, own[2+axis], v, places)
			p.do(mulInts, own[2+axis], own[2+axis], n[2+axis])
		}
		p.do(addInts, offsets, offsets, spare)
		if p.gather(corners[0], top, offsets, spare); halves == 0 {
			p.store(p.row("out", 0, 4), corners[0])
			return
		}
		if p.gather(corners[2], bottom, offsets, spare); halves == 1 {
			p.change(rightInts, corners[1], corners[0], 8)
			p.change(rightInts, corners[3], corners[2], 8)
		} else {
			p.do(addInts, offsets, offsets, n[2])
			p.gather(corners[1], top, offsets, spare)
			p.gather(corners[3], bottom, offsets, spare)
		}
		for _, v := range place { // the fraction, in 15 bits of both words
			p.change(leftInts, v, v, 32-places)
			p.change(rightInts, spare, v, 17)
			p.change(rightInts, v, v, 1)
			p.do(orBits, v, v, spare)
		}
		// The first half works on copies, of which there are only three: each is used up before the last is made.
		for half, result := range [][]vec{{own[4], own[5], own[2], own[5]}, corners}[:halves] {
			for i, v := range result {
				p.change([]pixelUnary{leftWords, rightWords}[half], v, corners[i], []int{7, 1}[half])
				if p.apply(opAnd, v, v, lowBytes); i%2 == 1 {
					p.blend(result[i-1], v, place[0])
				}
			}
			p.blend(result[0], result[2], place[1])
			p.constant(spare, 0x01000100)
			p.do(scaleWords, result[0], result[0], spare)
		}
		if halves == 2 {
			p.change(leftWords, corners[0], corners[0], 8)
			p.do(orBits, own[4], own[4], corners[0])
		}
		p.store(p.row("out", 0, 4), own[4])
	})
}

// blend moves a toward b by a fraction in 15 bits, and changes b.
func (p painter) blend(a, b, fraction vec) {
	p.do(subWords, b, b, a)
	p.do(scaleWords, b, b, fraction)
	p.do(addWords, a, a, b)
}

// blendRows blends two rows of words that have seven binary places, and rounds them to bytes.
func (p painter) blendRows() {
	fraction, unit, a, b := p.numbers(1)[0], p.words(1<<8), p.take(2), p.take(2)
	p.blocks(p.size(), func() {
		p.loadAll(a, p.row("in", 0, 2))
		p.loadAll(b, p.row("in", 1, 2))
		for i, v := range a {
			p.blend(v, b[i], fraction)
			p.do(scaleWords, v, v, unit)
		}
		p.contract(a[0], a[1], b[0], 2)
		p.store(p.row("out", 0, 1), a[0])
	})
}

// halve takes the mean of each square of four pixels. Its third input is the pattern that puts the levels of a channel
// side by side. Pixels of three bytes go four to a quad, and the fourth input closes the gaps that this leaves.
func (p painter) halve(triples bool) {
	ones, quarter, patterns, x := p.words(0x0101), p.words(1<<13), p.take(2), p.take(4)
	for i, v := range patterns {
		p.set(lineRow, p.pointer("in", 2+i))
		p.load(v, address{base: lineRow})
	}
	quads, block := p.size()/16, p.size()
	if triples {
		block = 12 * quads
	}
	p.blocks(block, func() {
		for row := range 2 {
			at := p.row("in", row, 2)
			if !triples {
				p.loadAll(x[2*row:2*row+2], at)
				continue
			}
			for i := range 2 * quads {
				p.loadQuad(x[2*row+i%2], i/2, address{base: at.base, offset: 12 * i})
			}
		}
		for _, v := range x {
			p.do(pickBytes, v, v, patterns[0])
			p.addNeighbours(v, ones)
		}
		for i, v := range x[:2] {
			p.do(addWords, v, v, x[2+i])
			p.do(scaleWords, v, v, quarter)
		}
		to := p.row("out", 0, 1)
		if !triples {
			p.contract(x[0], x[1], x[2], 2)
			p.store(to, x[0])
			return
		}
		p.contractQuads(x[0], x[1])
		p.do(pickBytes, x[0], x[0], patterns[1])
		for quad := range quads {
			p.storeQuad(address{base: to.base, offset: 12 * quad}, x[0], quad)
		}
	})
}
