package main

import "github.com/anylane/anylane/internal/cpu/kernel/asmgen/asm"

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
	origin := []asm.Vec{p.broadcast(p.uint32At("origin", 0)), p.broadcast(p.uint32At("origin", 1))}
	strides := []asm.Vec{p.broadcast(p.uint32At("strides", 0)), p.broadcast(p.uint32At("strides", 1))}
	mask := p.words(q7Mask)
	position, terms, copies := p.take(2), p.take(2), p.take(2)
	offsets, spare := terms[0], terms[1]
	corners := p.take(4) // top left, top right, bottom left, bottom right
	p.Set(top, p.p("top"))
	p.Set(bottom, p.p("bottom"))

	// interpolate leaves in work[0] the result for the bytes of the corners that a shift brings to Q7.
	interpolate := func(work []asm.Vec, shift asm.PixelUnary, bits int) {
		for i, v := range work {
			p.UnaryOp(shift, v, corners[i], bits)
			p.Apply(asm.And, v, v, mask)
			if i%2 == 1 {
				p.lerp(work[i-1], v, position[0])
			}
		}
		p.lerp(work[0], work[2], position[1])
		p.Constant(spare, 0x01000100) // in Q15, this drops the seven fractional bits
		p.BinaryOp(asm.MulQ15Words, work[0], work[0], spare)
	}

	p.eachBlock(p.lanes, func() {
		for axis, v := range position {
			p.Load(v, p.blockIn(p.pointerAt("deltas", axis), 4))
			p.BinaryOp(asm.AddInts, v, v, origin[axis])
			p.UnaryOp(asm.ShrInts, terms[axis], v, warpBits)
			p.BinaryOp(asm.MulInts, terms[axis], terms[axis], strides[axis])
		}
		p.BinaryOp(asm.AddInts, offsets, terms[0], terms[1])

		p.Gather(corners[0], top, offsets, spare, pixelRow)
		if sampling == nearestPixel {
			p.Store(p.outRow(0, 4), corners[0])
			return
		}
		p.Gather(corners[2], bottom, offsets, spare, pixelRow)
		if sampling == bilinearGrey { // the right-hand corners came with the left-hand ones
			p.UnaryOp(asm.ShrInts, corners[1], corners[0], 8)
			p.UnaryOp(asm.ShrInts, corners[3], corners[2], 8)
		} else {
			p.BinaryOp(asm.AddInts, offsets, offsets, strides[0])
			p.Gather(corners[1], top, offsets, spare, pixelRow)
			p.Gather(corners[3], bottom, offsets, spare, pixelRow)
		}

		for _, v := range position { // keep the fraction, as Q15 in both words
			p.UnaryOp(asm.ShlInts, v, v, 32-warpBits)
			p.UnaryOp(asm.ShrInts, spare, v, 17)
			p.UnaryOp(asm.ShrInts, v, v, 1)
			p.BinaryOp(asm.OrBits, v, v, spare)
		}

		// The even bytes are done in copies, of which there are only three: one is used up before the last is made.
		result := copies[0]
		interpolate([]asm.Vec{result, copies[1], offsets, copies[1]}, asm.ShlWords, 7)
		if sampling == bilinearColour {
			interpolate(corners, asm.ShrWords, 1)
			p.UnaryOp(asm.ShlWords, corners[0], corners[0], 8)
			p.BinaryOp(asm.OrBits, result, result, corners[0])
		}
		p.Store(p.outRow(0, 4), result)
	})
}
