package main

import "math"

// Linear filters: weighted sums over a list of taps. pixel.FilterPass explains the arguments.

// An int16Scaling is the registers that turn sums of words into bytes.
type int16Scaling struct{ bias, half, reciprocal, postScale vec }

func (p pixelGenerator) int16Scaling() int16Scaling {
	return int16Scaling{p.argument("bias"), p.argument("half"), p.argument("reciprocal"), p.argument("postScale")}
}

// scaleSums takes sums of words through the stages that the flags among the arguments ask for.
func (p pixelGenerator) scaleSums(sums []vec, s int16Scaling, zero, spare vec) {
	stage := func(flag string, body func(v vec)) {
		p.when(pixelRow, flag, func() {
			for _, v := range sums {
				body(v)
			}
		})
	}
	stage("absolute", func(v vec) { p.unaryOp(absWords, v, v, 0) })
	p.when(pixelRow, "divides", func() {
		stage("absolute", func(v vec) { p.binaryOp(addWords, v, v, s.half) })
		stage("clampsAtZero", func(v vec) { p.binaryOp(maxWords, v, v, zero) })
		for _, v := range sums {
			p.mulHighWords(v, s.reciprocal, spare)
		}
		stage("postScales", func(v vec) { p.mulHighWords(v, s.postScale, spare) })
	})
}

// filterInt16 sums two vectors of bytes, or as many words, in 16 bits. An input has inSize bytes.
func (p pixelGenerator) filterInt16(inSize int, toBytes bool) {
	scaling := p.int16Scaling()
	sums, x, weight := p.take(4), p.take(4), p.take(1)[0]
	zero := p.words(0)

	p.eachBlock(2*p.size(), func() {
		p.prefetchRows(2*p.size(), inSize == 1, toBytes)
		p.fill(sums, scaling.bias)
		p.eachTap(inSize, func(row address) {
			p.loadOne(weight, address{base: pixelWeight})
			if inSize == 1 {
				p.loadWidened(x, row, 2)
			} else {
				p.loadAll(x, row)
			}
			for i, v := range sums {
				p.mulAddWords(v, x[i], weight)
			}
		})
		if !toBytes {
			p.storeAll(p.outRow(0, 2), sums...)
			return
		}

		p.scaleSums(sums, scaling, zero, x[0])
		p.narrow(sums[0], sums[1], x[0], 2)
		p.narrow(sums[2], sums[3], x[0], 2)
		p.storeAll(p.outRow(0, 1), sums[0], sums[2])
	})
}

// filterPaired is filterInt16 from bytes to bytes, for small weights. It takes two taps at a time, and multiplies
// bytes without widening them first. Where those have to be signed, flipping the top bit takes 128 from each, which
// signedBias gives back.
func (p pixelGenerator) filterPaired() {
	scaling := p.int16Scaling()
	sums, x, weights, spare := p.take(4), p.take(2), p.take(2), p.take(1)[0]
	zero := p.words(0)
	var topBits vec
	if p.pairsAreSigned() {
		p.splat(scaling.bias, p.p("signedBias"))
		topBits = p.words(0x8080)
	}

	p.eachBlock(2*p.size(), func() {
		p.prefetchRows(2*p.size(), true, true)
		p.fill(sums, scaling.bias)
		p.eachTap(1, func(row address) {
			p.add(pixelTap, p.pointerSize)
			p.fetch(pixelFree, 0, address{base: pixelTap})
			p.add(pixelFree, pixelOffset)
			p.loadPairWeights(weights, address{base: pixelWeight})
			for i := range 2 {
				p.load(x[0], address{base: row.base, offset: i * p.size()})
				p.load(x[1], address{base: pixelFree, offset: i * p.size()})
				if p.pairsAreSigned() {
					p.apply(opXor, x[0], x[0], topBits)
					p.apply(opXor, x[1], x[1], topBits)
				}
				p.mulAddPairs(sums[2*i:], x[0], x[1], weights, spare)
			}
		})

		p.scaleSums(sums, scaling, zero, x[0])
		p.narrowQuads(sums[0], sums[1])
		p.narrowQuads(sums[2], sums[3])
		p.storeAll(p.outRow(0, 1), sums[0], sums[2])
	})
}

// storeInts clamps four vectors of ints to one of bytes.
func (p pixelGenerator) storeInts(sums []vec, spare vec) {
	p.narrow(sums[0], sums[1], spare, 4)
	p.narrow(sums[2], sums[3], spare, 4)
	p.narrow(sums[0], sums[2], spare, 2)
	p.store(p.outRow(0, 1), sums[0])
}

// loadAsFloats loads a vector of bytes as four of float32.
func (p pixelGenerator) loadAsFloats(d []vec, a address) {
	p.loadWidened(d, a, 4)
	for _, v := range d {
		p.apply(opToFloat, v, v)
	}
}

// filterFloat32 sums a vector of bytes, or as many float32, in float32.
func (p pixelGenerator) filterFloat32(inSize int, toBytes bool) {
	bias, signMask := p.argument("bias"), p.argument("signMask")
	sums, x, own := p.take(4), p.take(4), p.take(3)
	weight, half, white := own[0], own[1], own[2]
	p.constant(half, math.Float32bits(0.5))
	p.constant(white, math.Float32bits(255))

	p.eachBlock(p.size(), func() {
		p.prefetchRows(p.size(), inSize == 1, toBytes)
		p.fill(sums, bias)
		p.eachTap(inSize, func(row address) {
			p.loadOne(weight, address{base: pixelWeight})
			if inSize == 1 {
				p.loadAsFloats(x, row)
			} else {
				p.loadAll(x, row)
			}
			for i, v := range sums {
				p.apply(opMulAdd, v, x[i], weight, v)
			}
		})
		if !toBytes {
			p.storeAll(p.outRow(0, 4), sums...)
			return
		}
		for _, v := range sums {
			p.apply(opAnd, v, v, signMask)
			p.apply(opAdd, v, v, half)
			p.apply(opMin, v, v, white)
			p.unaryOp(floatsToInts, v, v, 0)
		}
		p.storeInts(sums, x[0])
	})
}
