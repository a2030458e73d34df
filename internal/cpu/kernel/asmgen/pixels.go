package main

import (
	"fmt"
	"strings"

	"github.com/anylane/anylane/internal/cpu/kernel/asmgen/asm"
)

// The row kernels of package pixel. Their argument is a pixel.rowArgs, which says what each field holds, and the Go
// fallback beside each says what it computes. A word is 16 bits, an int is 32, and a quad is 16 bytes of a vector.
//
//	pixels.go   the list of kernels, and their loops over a row and over taps
//	pixelfilter.go, pixelrank.go, pixelresize.go, pixelwarp.go, pixelcolour.go   the kernels

// A pixelGenerator writes those kernels.
type pixelGenerator struct {
	*generator
	asm.PixelMachine
}

// Their general registers. A kernel that has no loop over taps may use those from pixelTap on as it likes.
const (
	pixelAt      asm.Reg = iota + 1 // the element at which the block starts
	pixelLast                       // and that at which the last block does
	pixelRow                        // the block's address in some row
	pixelTap                        // the current entry in the list of taps
	pixelWeight                     // the address of its weight
	pixelOffset                     // pixelAt, in bytes
	pixelTapsEnd                    // the end of the list
	pixelFree                       // the first that no loop uses
)

// pixelFamily returns the field of pixel.Set that lists the kernels, by their pixel.kernelID.
func (g *generator) pixelFamily() string {
	p := pixelGenerator{g, g.Pixels()}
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

	add("minOf9", func() { p.reduce9(asm.MinBytes) })
	add("maxOf9", func() { p.reduce9(asm.MaxBytes) })
	add("min3x3TwoRows", func() { p.reduce3x3TwoRows(asm.MinBytes) })
	add("max3x3TwoRows", func() { p.reduce3x3TwoRows(asm.MaxBytes) })
	add("median3x3TwoRows", p.median3x3TwoRows)
	add("medianOf25", func() { p.forgetfulMedian(25) })
	add("minOfN", func() { p.reduceN(asm.MinBytes) })
	add("maxOfN", func() { p.reduceN(asm.MaxBytes) })
	add("saturatingSumOfN", func() { p.reduceN(asm.AddBytesSaturating) })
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
	top, done := p.NewLabel("block"), p.NewLabel("done")
	p.Set(pixelAt, 0)
	p.Set(pixelLast, p.p("count"))
	p.Add(pixelLast, -size)
	p.Label(top)
	body()
	p.JumpIf(pixelAt, asm.Equal, pixelLast, done)
	p.Add(pixelAt, size)
	p.JumpIf(pixelAt, asm.Less, pixelLast, top)
	p.Set(pixelAt, pixelLast)
	p.Jump(top)
	p.Label(done)
}

// prefetchRows prefetches a block's part of the next row that the pipeline reads from memory, of the next that it
// writes there, or of both. A kernel that only computes so hides the waiting of those before and after it.
func (p pixelGenerator) prefetchRows(block int, in, out bool) {
	const cacheLine = 64
	prefetch := func(name string) {
		for a := p.blockIn(p.p(name), 1); a.Offset < block; a.Offset += cacheLine {
			p.Prefetch(a, asm.ToL2)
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
func (p pixelGenerator) uint32At(name string, index int) asm.Field { return p.offsetIn(name, 4*index) }
func (p pixelGenerator) pointerAt(name string, index int) asm.Field {
	return p.offsetIn(name, index*p.pointerSize)
}

func (p pixelGenerator) offsetIn(name string, bytes int) asm.Field {
	return asm.Field(fmt.Sprintf("(%s+%d)", p.p(name), bytes))
}

// blockIn points pixelRow at the current block in a row whose elements have so many bytes.
func (p pixelGenerator) blockIn(row asm.Field, size int) asm.Address {
	p.Set(pixelRow, row)
	for bit := range 4 {
		if size>>bit&1 != 0 {
			p.AddShifted(pixelRow, pixelAt, bit)
		}
	}
	return asm.Address{Base: pixelRow}
}

// inRow and outRow are blockIn for one of the inputs or outputs.
func (p pixelGenerator) inRow(index, size int) asm.Address {
	return p.blockIn(p.pointerAt("in", index), size)
}
func (p pixelGenerator) outRow(index, size int) asm.Address {
	return p.blockIn(p.pointerAt("out", index), size)
}

// broadcast returns a register that holds a uint32 field in each lane.
func (p pixelGenerator) broadcast(f asm.Field) asm.Vec {
	v := p.take(1)[0]
	p.Splat(v, f)
	return v
}

// argument is broadcast for a field by name.
func (p pixelGenerator) argument(name string) asm.Vec { return p.broadcast(p.p(name)) }

// words returns a register that holds a constant in each word.
func (p pixelGenerator) words(value uint16) asm.Vec {
	v := p.take(1)[0]
	p.Constant(v, uint32(value)*0x10001)
	return v
}

// fill copies a register to several.
func (p pixelGenerator) fill(all []asm.Vec, value asm.Vec) {
	for _, v := range all {
		p.Apply(asm.Move, v, value)
	}
}

// A byte in Q7, which has seven fractional bits, lies under this mask. Words of pixels in Q7 leave room for the sign of
// a difference.
const q7Mask = 0x7f80

// lerp moves the words of a toward those of b by a fraction in Q15, and changes b.
func (p pixelGenerator) lerp(a, b, fraction asm.Vec) {
	p.BinaryOp(asm.SubWords, b, b, a)
	p.BinaryOp(asm.MulQ15Words, b, b, fraction)
	p.BinaryOp(asm.AddWords, a, a, b)
}

func (p pixelGenerator) loadAll(d []asm.Vec, a asm.Address) {
	for _, v := range d {
		p.Load(v, a)
		a.Offset += p.size()
	}
}

func (p pixelGenerator) storeAll(a asm.Address, all ...asm.Vec) {
	for _, v := range all {
		p.Store(a, v)
		a.Offset += p.size()
	}
}

// eachTap runs body with pixelRow at the block in each of a list of rows, and pixelWeight at that row's weight.
func (p pixelGenerator) eachTap(size int, body func(row asm.Address)) {
	p.Set(pixelTap, p.p("taps"))
	p.Set(pixelTapsEnd, p.p("tapsEnd"))
	p.Set(pixelWeight, p.p("weights"))
	p.Set(pixelOffset, pixelAt)
	for ; size > 1; size /= 2 {
		p.Add(pixelOffset, pixelOffset)
	}
	p.repeat("tap", pixelTap, asm.Unequal, pixelTapsEnd, func() {
		p.Fetch(pixelRow, 0, asm.Address{Base: pixelTap})
		p.Add(pixelRow, pixelOffset)
		body(asm.Address{Base: pixelRow})
		p.Add(pixelTap, p.pointerSize)
		p.Add(pixelWeight, 4)
	})
}
