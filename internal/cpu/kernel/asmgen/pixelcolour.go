package main

import "github.com/anylane/anylane/internal/cpu/kernel/asmgen/asm"

func (p pixelGenerator) deinterleave(channels int) {
	planes, spare := p.take(channels), p.take(channels+1)
	p.eachBlock(p.size(), func() {
		p.LoadDeinterleaved(planes, p.inRow(0, channels).Base, spare)
		for i, v := range planes {
			p.Store(p.outRow(i, 1), v)
		}
	})
}

func (p pixelGenerator) interleave(channels int) {
	planes, spare := p.take(channels), p.take(channels+1)
	p.eachBlock(p.size(), func() {
		for i, v := range planes {
			p.Load(v, p.inRow(i, 1))
		}
		p.StoreInterleaved(p.outRow(0, channels).Base, planes, spare)
	})
}

// normalise converts bytes to float32, and multiplies and adds two rows of float32.
func (p pixelGenerator) normalise() {
	x, scale, bias := p.take(4), p.take(4), p.take(4)
	p.eachBlock(p.size(), func() {
		p.loadAsFloats(x, p.inRow(0, 1))
		p.loadAll(scale, p.inRow(1, 4))
		p.loadAll(bias, p.inRow(2, 4))
		for i, v := range bias {
			p.Apply(asm.MulAdd, v, x[i], scale[i], v)
		}
		p.storeAll(p.outRow(0, 4), bias...)
	})
}

// A yuvLayout says how a row of chroma lies, by libyuv's name for it.
type yuvLayout string

const (
	nv12 yuvLayout = "nv12" // two bytes side by side for two pixels
	i422 yuvLayout = "i422" // a byte in each of two rows for two pixels
	i444 yuvLayout = "i444" // a byte in each of two rows for each pixel
)

// unzipQ7 puts the even bytes of a register in its own words, and the odd bytes in those of another, in Q7.
func (p pixelGenerator) unzipQ7(even, odd, mask asm.Vec) {
	p.UnaryOp(asm.ShrWords, odd, even, 1)
	p.UnaryOp(asm.ShlWords, even, even, 7)
	p.Apply(asm.And, even, even, mask)
	p.Apply(asm.And, odd, odd, mask)
}

// loadChroma loads U and V in Q7, less the centre. Each has a register for the even pixels and, if they differ, one for
// the odd.
func (p pixelGenerator) loadChroma(layout yuvLayout, u, v []asm.Vec, mask, centre asm.Vec) {
	if layout == nv12 {
		p.Load(u[0], p.inRow(1, 2))
		p.unzipQ7(u[0], v[0], mask)
	}
	for i, chroma := range [][]asm.Vec{u, v} {
		switch layout {
		case i422:
			p.LoadWidenedOne(chroma[0], p.inRow(1+i, 1))
			p.UnaryOp(asm.ShlWords, chroma[0], chroma[0], 7)
		case i444:
			p.Load(chroma[0], p.inRow(1+i, 2))
			p.unzipQ7(chroma[0], chroma[1], mask)
		}
		for _, x := range chroma {
			p.BinaryOp(asm.SubWords, x, x, centre)
		}
	}
}

// yuvToRGB turns luma and chroma into pixels. An element is a pair of pixels, and so a word of luma: the even pixels
// are the low bytes and the odd ones the high, which lines both up with their chroma. Samples are in Q7 and weights in
// Q13, so that their products are in Q5.
func (p pixelGenerator) yuvToRGB(layout yuvLayout, channels int) {
	planes := p.take(4)
	unordered := planes[1:] // each colour moves down by a register as its pixels are put in order
	black, lumaWeight := p.argument("black"), p.argument("lumaWeight")
	mask := p.words(q7Mask)
	own := p.take(8)
	luma, u, v, odd, term := own[:2], own[2:4], own[4:6], own[6], own[7]
	if layout != i444 {
		u, v = u[:1], v[:1]
	}

	p.eachBlock(p.size()/2, func() {
		p.Load(luma[0], p.inRow(0, 2))
		p.BinaryOp(asm.SubBytesSaturating, luma[0], luma[0], black)
		p.unzipQ7(luma[0], luma[1], mask)
		p.Constant(term, 0x00100010) // a half in Q5
		for _, y := range luma {
			p.BinaryOp(asm.MulQ15Words, y, y, lumaWeight)
			p.BinaryOp(asm.AddWords, y, y, term)
		}

		p.Constant(term, 0x40004000) // 128 in Q7
		p.loadChroma(layout, u, v, mask, term)

		for colour, even := range unordered {
			sums := []asm.Vec{even, odd}
			for parity, sum := range sums[:len(u)] {
				p.Splat(sum, p.uint32At("chromaWeights", 2*colour))
				p.BinaryOp(asm.MulQ15Words, sum, sum, u[parity])
				p.Splat(term, p.uint32At("chromaWeights", 2*colour+1))
				p.BinaryOp(asm.MulQ15Words, term, term, v[parity])
				p.BinaryOp(asm.AddWords, sum, sum, term)
			}
			p.BinaryOp(asm.AddWords, odd, sums[len(u)-1], luma[1])
			p.BinaryOp(asm.AddWords, even, even, luma[0])
			for _, sum := range sums {
				p.UnaryOp(asm.SarWords, sum, sum, 5)
			}
			p.NarrowQuads(even, odd)
		}

		// Each quad now holds eight even pixels and then eight odd ones.
		p.LoadShuffle(term, func(i int) int { return i/2 + i%2*8 })
		for i, colour := range unordered {
			p.BinaryOp(asm.ShuffleBytes, planes[i], colour, term)
		}
		if channels == 4 {
			p.Constant(planes[3], 0xffffffff)
		}
		p.StoreInterleaved(p.outRow(0, 2*channels).Base, planes[:channels], own)
	})
}
