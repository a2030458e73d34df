package main

// A warpSampling is how a warp makes a pixel of four bytes. Colour takes two passes: one over the even bytes, among
// which is a grey image's only channel, and one over the odd bytes.
type warpSampling int

const (
	nearestPixel warpSampling = iota
	bilinearGrey
	bilinearColour
)

// warpBits is pixel.WarpBits: the fractional bits of a coordinate.
const warpBits = 10

// warp gathers a pixel for each lane, from the origin plus its delta.
func (p pixelGenerator) warp(sampling warpSampling) {
	const top, bottom = pixelFree, pixelFree + 1
	origin := []vec{p.broadcast(p.uint32At("origin", 0)), p.broadcast(p.uint32At("origin", 1))}
	strides := []vec{p.broadcast(p.uint32At("strides", 0)), p.broadcast(p.uint32At("strides", 1))}
	mask := p.words(q7Mask)
	position, terms, copies := p.take(2), p.take(2), p.take(2)
	offsets, spare := terms[0], terms[1]
	corners := p.take(4) // top left, top right, bottom left, bottom right
	p.set(top, p.p("top"))
	p.set(bottom, p.p("bottom"))

	// interpolate leaves in work[0] the result for the bytes of the corners that a shift brings to Q7.
	interpolate := func(work []vec, shift pixelUnary, bits int) {
		for i, v := range work {
			p.unaryOp(shift, v, corners[i], bits)
			p.apply(opAnd, v, v, mask)
			if i%2 == 1 {
				p.lerp(work[i-1], v, position[0])
			}
		}
		p.lerp(work[0], work[2], position[1])
		p.constant(spare, 0x01000100) // in Q15, this drops the seven fractional bits
		p.binaryOp(mulQ15Words, work[0], work[0], spare)
	}

	p.eachBlock(p.lanes, func() {
		for axis, v := range position {
			p.load(v, p.blockIn(p.pointerAt("deltas", axis), 4))
			p.binaryOp(addInts, v, v, origin[axis])
			p.unaryOp(shrInts, terms[axis], v, warpBits)
			p.binaryOp(mulInts, terms[axis], terms[axis], strides[axis])
		}
		p.binaryOp(addInts, offsets, terms[0], terms[1])

		p.gather(corners[0], top, offsets, spare)
		if sampling == nearestPixel {
			p.store(p.outRow(0, 4), corners[0])
			return
		}
		p.gather(corners[2], bottom, offsets, spare)
		if sampling == bilinearGrey { // the right-hand corners came with the left-hand ones
			p.unaryOp(shrInts, corners[1], corners[0], 8)
			p.unaryOp(shrInts, corners[3], corners[2], 8)
		} else {
			p.binaryOp(addInts, offsets, offsets, strides[0])
			p.gather(corners[1], top, offsets, spare)
			p.gather(corners[3], bottom, offsets, spare)
		}

		for _, v := range position { // keep the fraction, as Q15 in both words
			p.unaryOp(shlInts, v, v, 32-warpBits)
			p.unaryOp(shrInts, spare, v, 17)
			p.unaryOp(shrInts, v, v, 1)
			p.binaryOp(orBits, v, v, spare)
		}

		// The even bytes are done in copies, of which there are only three: one is used up before the last is made.
		result := copies[0]
		interpolate([]vec{result, copies[1], offsets, copies[1]}, shlWords, 7)
		if sampling == bilinearColour {
			interpolate(corners, shrWords, 1)
			p.unaryOp(shlWords, corners[0], corners[0], 8)
			p.binaryOp(orBits, result, result, corners[0])
		}
		p.store(p.outRow(0, 4), result)
	})
}
