package main

import (
	"fmt"
	"strings"
)

// The row kernels of package pixel. Their argument is a pixel.rowArgs, which says what each field holds, and the Go
// fallback beside each says what it computes. A word is 16 bits, an int is 32, and a quad is 16 bytes of a vector.
//
//	pixels.go         the list of kernels, and their loops over a row and over taps
//	pixelmachine.go   the integer instructions, which x86pixels.go, neonpixels.go and neon32pixels.go implement
//	pixelfilter.go, pixelrank.go, pixelresize.go, pixelwarp.go, pixelcolour.go   the kernels

// A pixelGenerator writes those kernels.
type pixelGenerator struct {
	*generator
	pixelMachine
}

// Their general registers. A kernel that has no loop over taps may use those from pixelTap on as it likes.
const (
	pixelAt      reg = iota + 1 // the element at which the block starts
	pixelLast                   // and that at which the last block does
	pixelRow                    // the block's address in some row
	pixelTap                    // the current entry in the list of taps
	pixelWeight                 // the address of its weight
	pixelOffset                 // pixelAt, in bytes
	pixelTapsEnd                // the end of the list
	pixelFree                   // the first that no loop uses
)

// pixelFamily returns the field of pixel.Set that lists the kernels, by their pixel.kernelID.
func (g *generator) pixelFamily() string {
	p := pixelGenerator{g, g.pixels(g.target)}
	var fields strings.Builder
	add := func(id string, body func()) {
		fmt.Fprintf(&fields, "%s: %s,\n", id, g.kernel("row_"+strings.ToLower(id), "rowArgs", body))
	}

	add("filterU8ToI16", func() { p.filterInt16(1, false) })
	add("filterI16ToU8", func() { p.filterInt16(2, true) })
	add("filterU8ViaI16", func() { p.filterInt16(1, true) })
	add("filterU8ToF32", func() { p.filterFloat32(1, false) })
	add("filterF32ToU8", func() { p.filterFloat32(4, true) })
	add("filterU8ViaF32", func() { p.filterFloat32(1, true) })
	add("filterU8Paired", p.filterPaired)

	add("verticalPolyphase", p.verticalPolyphase)
	add("roundSums", p.roundSums)
	add("halveU8", func() { p.halve(false) })
	add("halveRGB", func() { p.halve(true) })

	add("minOf9", func() { p.reduce9(minBytes) })
	add("maxOf9", func() { p.reduce9(maxBytes) })
	add("min3x3TwoRows", func() { p.reduce3x3TwoRows(minBytes) })
	add("max3x3TwoRows", func() { p.reduce3x3TwoRows(maxBytes) })
	add("median3x3TwoRows", p.median3x3TwoRows)
	add("medianOf25", func() { p.forgetfulMedian(25) })
	add("minOfN", func() { p.reduceN(minBytes) })
	add("maxOfN", func() { p.reduceN(maxBytes) })
	add("saturatingSumOfN", func() { p.reduceN(addBytesSaturating) })
	add("medianOf9", p.medianOf9)
	add("medianOfN", p.radixMedian)
	add("thresholdU8", p.threshold)

	add("verticalLinear", p.verticalLinear)
	add("normaliseU8", p.normalise)
	for _, channels := range []int{3, 4} {
		add(fmt.Sprint("deinterleave", channels), func() { p.deinterleave(channels) })
		add(fmt.Sprint("interleave", channels), func() { p.interleave(channels) })
	}
	for _, layout := range []yuvLayout{nv12, i422, i444} {
		add(string(layout)+"ToRGB", func() { p.yuvToRGB(layout, 3) })
		add(string(layout)+"ToRGBA", func() { p.yuvToRGB(layout, 4) })
	}

	add("horizontalNearest", func() { p.resampleHorizontal(p.nearestQuads) })
	add("horizontalLinear", func() { p.resampleHorizontal(p.linearQuads) })
	add("horizontalPolyphase", func() { p.resampleHorizontal(p.polyphaseQuads) })
	add("warpNearest", func() { p.warp(nearestPixel) })
	add("warpBilinearGrey", func() { p.warp(bilinearGrey) })
	add("warpBilinearColour", func() { p.warp(bilinearColour) })
	return fmt.Sprintf("kernels: [kernelCount]func(*rowArgs){\n%s},\n", &fields)
}

// eachBlock runs body for each block of so many elements. The last moves back to end with the row.
func (p pixelGenerator) eachBlock(size int, body func()) {
	top, done := p.listing.name("block"), p.listing.name("done")
	p.set(pixelAt, 0)
	p.set(pixelLast, p.p("count"))
	p.add(pixelLast, -size)
	p.label(top)
	body()
	p.jumpIf(pixelAt, equal, pixelLast, done)
	p.add(pixelAt, size)
	p.jumpIf(pixelAt, less, pixelLast, top)
	p.set(pixelAt, pixelLast)
	p.jump(top)
	p.label(done)
}

// prefetchRows prefetches a block's part of the next row that the pipeline reads from memory, of the next that it
// writes there, or of both. A kernel that only computes so hides the waiting of those before and after it.
func (p pixelGenerator) prefetchRows(block int, in, out bool) {
	const cacheLine = 64
	prefetch := func(name string) {
		for a := p.blockIn(p.p(name), 1); a.offset < block; a.offset += cacheLine {
			p.prefetch(a, toL2)
		}
	}
	if in {
		prefetch("prefetchIn")
	}
	if out {
		prefetch("prefetchOut")
	}
}

// uint32At and pointerAt name an element of an array among the arguments.
func (p pixelGenerator) uint32At(name string, index int) field { return p.offsetIn(name, 4*index) }
func (p pixelGenerator) pointerAt(name string, index int) field {
	return p.offsetIn(name, index*p.pointerSize)
}

func (p pixelGenerator) offsetIn(name string, bytes int) field {
	return field(fmt.Sprintf("(%s+%d)", p.p(name), bytes))
}

// blockIn points pixelRow at the current block in a row whose elements have so many bytes.
func (p pixelGenerator) blockIn(row field, size int) address {
	p.set(pixelRow, row)
	for bit := range 4 {
		if size>>bit&1 != 0 {
			p.addShifted(pixelRow, pixelAt, bit)
		}
	}
	return address{base: pixelRow}
}

// inRow and outRow are blockIn for one of the inputs or outputs.
func (p pixelGenerator) inRow(index, size int) address {
	return p.blockIn(p.pointerAt("in", index), size)
}
func (p pixelGenerator) outRow(index, size int) address {
	return p.blockIn(p.pointerAt("out", index), size)
}

// broadcast returns a register that holds a uint32 field in each lane.
func (p pixelGenerator) broadcast(f field) vec {
	v := p.take(1)[0]
	p.splat(v, f)
	return v
}

// argument is broadcast for a field by name.
func (p pixelGenerator) argument(name string) vec { return p.broadcast(p.p(name)) }

// words returns a register that holds a constant in each word.
func (p pixelGenerator) words(value uint16) vec {
	v := p.take(1)[0]
	p.constant(v, uint32(value)*0x10001)
	return v
}

// fill copies a register to several.
func (p pixelGenerator) fill(all []vec, value vec) {
	for _, v := range all {
		p.apply(opMove, v, value)
	}
}

// A byte in Q7, which has seven fractional bits, lies under this mask. Words of pixels in Q7 leave room for the sign of
// a difference.
const q7Mask = 0x7f80

// lerp moves the words of a toward those of b by a fraction in Q15, and changes b.
func (p pixelGenerator) lerp(a, b, fraction vec) {
	p.binaryOp(subWords, b, b, a)
	p.binaryOp(mulQ15Words, b, b, fraction)
	p.binaryOp(addWords, a, a, b)
}

func (p pixelGenerator) loadAll(d []vec, a address) {
	for _, v := range d {
		p.load(v, a)
		a.offset += p.size()
	}
}

func (p pixelGenerator) storeAll(a address, all ...vec) {
	for _, v := range all {
		p.store(a, v)
		a.offset += p.size()
	}
}

// eachTap runs body with pixelRow at the block in each of a list of rows, and pixelWeight at that row's weight.
func (p pixelGenerator) eachTap(size int, body func(row address)) {
	p.set(pixelTap, p.p("taps"))
	p.set(pixelTapsEnd, p.p("tapsEnd"))
	p.set(pixelWeight, p.p("weights"))
	p.set(pixelOffset, pixelAt)
	for ; size > 1; size /= 2 {
		p.add(pixelOffset, pixelOffset)
	}
	p.repeat("tap", pixelTap, unequal, pixelTapsEnd, func() {
		p.fetch(pixelRow, 0, address{base: pixelTap})
		p.add(pixelRow, pixelOffset)
		body(address{base: pixelRow})
		p.add(pixelTap, p.pointerSize)
		p.add(pixelWeight, 4)
	})
}
