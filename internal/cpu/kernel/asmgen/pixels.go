package main

import (
	"fmt"
	"strings"
)

// A painter writes the kernels for images, whose argument is a pixel.lineArgs.
type painter struct {
	*generator
	pixelMachine
}

// The registers of those kernels. The rest are free for each to use.
const (
	lineAt   reg = iota + 1 // the element at which the block starts
	lineLast                // and that at which the last block does
	lineRow
	lineTap
	lineWeight
	lineOffset
	lineEnd
	lineFree
)

// pixelFamily returns the field of pixel.Set that lists them.
func (g *generator) pixelFamily() string {
	p := painter{g, g.machine.pixels(g.target)}
	var fields strings.Builder
	add := func(constant string, body func()) {
		fmt.Fprintf(&fields, "%s: %s,\n", constant, g.kernel("line_"+strings.ToLower(constant), "lineArgs", body))
	}
	add("bytesToWords", func() { p.weighWords(1, false) })
	add("wordsToBytes", func() { p.weighWords(2, true) })
	add("bytesByWords", func() { p.weighWords(1, true) })
	add("bytesToFloats", func() { p.weighFloats(1, false) })
	add("floatsToBytes", func() { p.weighFloats(4, true) })
	add("bytesByFloats", func() { p.weighFloats(1, true) })
	add("bytesByPairs", p.weighPairs)
	add("bytesByInts", p.weighInts)
	add("roundInts", p.roundInts)
	add("halveBytes", func() { p.halve(false) })
	add("halveTriples", func() { p.halve(true) })
	add("leastOfNine", func() { p.foldNine(minBytes) })
	add("greatestOfNine", func() { p.foldNine(maxBytes) })
	add("leastTwice", func() { p.foldTwice(minBytes) })
	add("greatestTwice", func() { p.foldTwice(maxBytes) })
	add("medianTwice", p.medianTwice)
	add("medianOf25", func() { p.medianOfFew(25) })
	add("leastByte", func() { p.foldBytes(minBytes) })
	add("greatestByte", func() { p.foldBytes(maxBytes) })
	add("totalByte", func() { p.foldBytes(addBytesClamped) })
	add("medianOfNine", p.medianOfNine)
	add("medianOfMany", p.medianOfMany)
	add("thresholdBytes", p.threshold)
	add("blendWords", p.blendRows)
	add("rampBytes", p.ramp)
	for _, channels := range []int{3, 4} {
		add(fmt.Sprint("split", channels), func() { p.split(channels) })
		add(fmt.Sprint("join", channels), func() { p.join(channels) })
	}
	for form, name := range []string{"chromaPairs", "chromaHalves", "chromaWhole"} {
		add(name, func() { p.decode(chromaForm(form), 3) })
		add(name+"4", func() { p.decode(chromaForm(form), 4) })
	}
	add("pickOne", func() { p.pick(p.pickOne) })
	add("pickTwo", func() { p.pick(p.pickTwo) })
	add("pickMany", func() { p.pick(p.pickMany) })
	add("warpNearest", func() { p.warp(0) })
	add("warpGrey", func() { p.warp(1) })
	add("warpColour", func() { p.warp(2) })
	return fmt.Sprintf("lines: [lineKinds]func(*lineArgs){\n%s},\n", &fields)
}

// blocks runs body for each block of so many elements. The last moves back to end with the row.
func (p painter) blocks(size int, body func()) {
	top, done := p.listing.name("block"), p.listing.name("done")
	p.set(lineAt, 0)
	p.set(lineLast, p.p("count"))
	p.add(lineLast, -size)
	p.label(top)
	body()
	p.jumpIf(lineAt, equal, lineLast, done)
	p.add(lineAt, size)
	p.jumpIf(lineAt, less, lineLast, top)
	p.set(lineAt, lineLast)
	p.jump(top)
	p.label(done)
}

// ahead prefetches the part that goes with a block of the next row that the chain reads from memory, of the next that
// it writes there, or of both. A kernel that only computes so hides the waiting of those before and after it.
func (p painter) ahead(block int, source, result bool) {
	for index, wanted := range []bool{source, result} {
		if !wanted {
			continue
		}
		for a := p.row("ahead", index, 1); a.offset < block; a.offset += 64 {
			p.prefetch(a, toL2)
		}
	}
}

// item names an element of an array among the arguments.
func (p painter) item(name string, offset int) field {
	return field(fmt.Sprintf("(%s+%d)", p.p(name), offset))
}

// pointer names an element of an array of pointers.
func (p painter) pointer(name string, index int) field { return p.item(name, index*p.pointerSize) }

// row points lineRow at the block in one of the rows that an array lists, whose elements have a width.
func (p painter) row(list string, index, width int) address {
	p.set(lineRow, p.pointer(list, index))
	for bit := range 4 {
		if width>>bit&1 != 0 {
			p.addShifted(lineRow, lineAt, bit)
		}
	}
	return address{base: lineRow}
}

// numbers returns registers that hold the first n of the argument's numbers in each lane.
func (p painter) numbers(n int) []vec {
	all := p.take(n)
	for i, v := range all {
		p.splat(v, p.item("numbers", 4*i))
	}
	return all
}

func (p painter) words(value uint16) vec {
	v := p.take(1)[0]
	p.constant(v, uint32(value)*0x10001)
	return v
}

func (p painter) loadAll(d []vec, a address) {
	for _, v := range d {
		p.load(v, a)
		a.offset += p.size()
	}
}

func (p painter) storeAll(a address, all ...vec) {
	for _, v := range all {
		p.store(a, v)
		a.offset += p.size()
	}
}

// eachTap runs body with lineRow at the block in each of a list of rows, and lineWeight at that row's weight.
func (p painter) eachTap(width int, body func(row address)) {
	p.set(lineTap, p.p("taps"))
	p.set(lineEnd, p.p("tapsEnd"))
	p.set(lineWeight, p.p("weights"))
	p.set(lineOffset, lineAt)
	for ; width > 1; width /= 2 {
		p.add(lineOffset, lineOffset)
	}
	p.repeat("tap", lineTap, unequal, lineEnd, func() {
		p.fetch(lineRow, 0, address{base: lineTap})
		p.add(lineRow, lineOffset)
		body(address{base: lineRow})
		p.add(lineTap, p.pointerSize)
		p.add(lineWeight, 4)
	})
}
