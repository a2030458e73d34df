package main

import "math"

// divide rounds sums of words as the flags among the arguments say, given the first four numbers.
func (p painter) divide(sums, numbers []vec, zero, spare vec) {
	each := func(flag string, body func(v vec)) {
		p.when(lineRow, flag, func() {
			for _, v := range sums {
				body(v)
			}
		})
	}
	each("absolute", func(v vec) { p.change(absWords, v, v, 0) })
	p.when(lineRow, "divides", func() {
		each("absolute", func(v vec) { p.do(addWords, v, v, numbers[1]) })
		each("signed", func(v vec) { p.do(maxWords, v, v, zero) })
		for _, v := range sums {
			p.highWords(v, numbers[2], spare)
		}
		each("dividesAgain", func(v vec) { p.highWords(v, numbers[3], spare) })
	})
}

func (p painter) startSums(sums []vec, offset vec) {
	for _, v := range sums {
		p.apply(opMove, v, offset)
	}
}

// weighWords sums two vectors of bytes, or as many words, in 16 bits.
func (p painter) weighWords(width int, toBytes bool) {
	n, sums, x, weight, zero := p.numbers(4), p.take(4), p.take(4), p.take(1)[0], p.words(0)
	p.blocks(2*p.size(), func() {
		p.ahead(2*p.size(), width == 1, toBytes)
		p.startSums(sums, n[0])
		p.eachTap(width, func(row address) {
			if p.loadOne(weight, address{base: lineWeight}); width == 1 {
				p.expand(x, row, 2)
			} else {
				p.loadAll(x, row)
			}
			for i, v := range sums {
				p.mulAddWords(v, x[i], weight)
			}
		})
		if !toBytes {
			p.storeAll(p.row("out", 0, 2), sums...)
			return
		}
		p.divide(sums, n, zero, x[0])
		p.contract(sums[0], sums[1], x[0], 2)
		p.contract(sums[2], sums[3], x[0], 2)
		p.storeAll(p.row("out", 0, 1), sums[0], sums[2])
	})
}

// weighPairs is weighWords from bytes to bytes, for small weights. It takes two rows at a time, which on x86 halves the
// work.
func (p painter) weighPairs() {
	n, sums, x, spare, weights, zero := p.numbers(4), p.take(4), p.take(2), p.take(2), p.take(1)[0], p.words(0)
	p.blocks(2*p.size(), func() {
		p.ahead(2*p.size(), true, true)
		p.startSums(sums, n[0])
		p.eachTap(1, func(row address) {
			p.add(lineTap, p.pointerSize)
			p.fetch(lineFree, 0, address{base: lineTap})
			p.add(lineFree, lineOffset)
			p.loadOne(weights, address{base: lineWeight})
			for i := range 2 {
				p.load(x[0], address{base: row.base, offset: i * p.size()})
				p.load(x[1], address{base: lineFree, offset: i * p.size()})
				p.mulAddPairs(sums[2*i:], x[0], x[1], weights, spare)
			}
		})
		p.divide(sums, n, zero, x[0])
		p.contractQuads(sums[0], sums[1])
		p.contractQuads(sums[2], sums[3])
		p.storeAll(p.row("out", 0, 1), sums[0], sums[2])
	})
}

// storeInts clamps four vectors of ints to one of bytes.
func (p painter) storeInts(sums []vec, spare vec) {
	p.contract(sums[0], sums[1], spare, 4)
	p.contract(sums[2], sums[3], spare, 4)
	p.contract(sums[0], sums[2], spare, 2)
	p.store(p.row("out", 0, 1), sums[0])
}

// intBits is the binary places of a sum in an int, which starts from a half.
const intBits = 22

func (p painter) storeRounded(sums []vec, spare vec) {
	for _, v := range sums {
		p.change(rightSignedInts, v, v, intBits)
	}
	p.storeInts(sums, spare)
}

// weighInts sums a vector of bytes in 32 bits.
func (p painter) weighInts() {
	half, sums, x, weight := p.numbers(1)[0], p.take(4), p.take(4), p.take(1)[0]
	p.blocks(p.size(), func() {
		p.startSums(sums, half)
		p.eachTap(1, func(row address) {
			p.loadOne(weight, address{base: lineWeight})
			p.expand(x, row, 4)
			for i, v := range sums {
				p.do(mulInts, x[i], x[i], weight)
				p.do(addInts, v, v, x[i])
			}
		})
		p.storeRounded(sums, x[0])
	})
}

func (p painter) roundInts() {
	sums, spare := p.take(4), p.take(1)[0]
	p.blocks(p.size(), func() {
		p.loadAll(sums, p.row("in", 0, 4))
		p.storeRounded(sums, spare)
	})
}

// expandFloats loads a vector of bytes as four of float32.
func (p painter) expandFloats(d []vec, a address) {
	p.expand(d, a, 4)
	for _, v := range d {
		p.apply(opToFloat, v, v)
	}
}

// weighFloats sums a vector of bytes, or as many float32, in float32.
func (p painter) weighFloats(width int, toBytes bool) {
	n, sums, x, own := p.numbers(2), p.take(4), p.take(4), p.take(3)
	offset, signMask, weight, half, white := n[0], n[1], own[0], own[1], own[2]
	p.constant(half, math.Float32bits(0.5))
	p.constant(white, math.Float32bits(255))
	p.blocks(p.size(), func() {
		p.ahead(p.size(), width == 1, toBytes)
		p.startSums(sums, offset)
		p.eachTap(width, func(row address) {
			if p.loadOne(weight, address{base: lineWeight}); width == 1 {
				p.expandFloats(x, row)
			} else {
				p.loadAll(x, row)
			}
			for i, v := range sums {
				p.apply(opMulAdd, v, x[i], weight, v)
			}
		})
		if !toBytes {
			p.storeAll(p.row("out", 0, 4), sums...)
			return
		}
		for _, v := range sums {
			p.apply(opAnd, v, v, signMask)
			p.apply(opAdd, v, v, half)
			p.apply(opMin, v, v, white)
			p.change(floatsToInts, v, v, 0)
		}
		p.storeInts(sums, x[0])
	})
}

func (p painter) ramp() {
	x, scale, bias := p.take(4), p.take(4), p.take(4)
	p.blocks(p.size(), func() {
		p.expandFloats(x, p.row("in", 0, 1))
		p.loadAll(scale, p.row("in", 1, 4))
		p.loadAll(bias, p.row("in", 2, 4))
		for i, v := range bias {
			p.apply(opMulAdd, v, x[i], scale[i], v)
		}
		p.storeAll(p.row("out", 0, 4), bias...)
	})
}
