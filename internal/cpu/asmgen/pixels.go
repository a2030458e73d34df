package main

import (
	"fmt"
	"math"
	"strings"
)

// A painter writes the kernels for images, whose argument is a kernel.lineArgs.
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

// pixelKernels returns the field of kernel.Set that lists them.
func (g *generator) pixelKernels() string {
	p := painter{g, g.pixelMachine()}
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
	add("chromaPairs", func() { p.decode(chromaPairs) })
	add("chromaHalves", func() { p.decode(chromaHalves) })
	add("chromaWhole", func() { p.decode(chromaWhole) })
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

// item names an element of an array among the arguments.
func (p painter) item(name string, offset int) field {
	return field(fmt.Sprintf("(%s+%d)", p.p(name), offset))
}

// row points lineRow at the block in one of the rows that "in" or "out" lists, whose elements have a width.
func (p painter) row(list string, index, width int) address {
	p.set(lineRow, p.item(list, 8*index))
	for range width {
		p.add(lineRow, lineAt)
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
		p.fetch(lineRow, address{base: lineTap})
		p.add(lineRow, lineOffset)
		body(address{base: lineRow})
		p.add(lineTap, 8)
		p.add(lineWeight, 4)
	})
}

// weighWords sums two vectors of bytes, or as many words, in 16 bits.
func (p painter) weighWords(width int, toBytes bool) {
	n, sums, x, weight := p.numbers(4), p.take(4), p.take(4), p.take(1)[0]
	offset, half, zero := n[0], n[1], p.words(0)
	each := func(flag string, body func(v vec)) {
		p.when(lineRow, flag, func() {
			for _, v := range sums {
				body(v)
			}
		})
	}
	p.blocks(2*p.size(), func() {
		for _, v := range sums {
			p.apply(opMove, v, offset)
		}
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
		each("absolute", func(v vec) { p.change(absWords, v, v, 0); p.do(addWords, v, v, half) })
		each("signed", func(v vec) { p.do(maxWords, v, v, zero) })
		each("divides", func(v vec) { p.highWords(v, n[2], x[0]) })
		each("dividesAgain", func(v vec) { p.highWords(v, n[3], x[0]) })
		p.contract(sums[0], sums[1], x[0], 2)
		p.contract(sums[2], sums[3], x[0], 2)
		p.storeAll(p.row("out", 0, 1), sums[0], sums[2])
	})
}

// expandFloats loads a vector of bytes as four of float32.
func (p painter) expandFloats(d []vec, a address) {
	p.expand(d, a, 4)
	for _, v := range d {
		p.change(intsToFloats, v, v, 0)
	}
}

// weighFloats sums a vector of bytes, or as many float32, in float32.
func (p painter) weighFloats(width int, toBytes bool) {
	n, sums, x, own := p.numbers(2), p.take(4), p.take(4), p.take(3)
	offset, signMask, weight, half, white := n[0], n[1], own[0], own[1], own[2]
	p.constant(half, math.Float32bits(0.5))
	p.constant(white, math.Float32bits(255))
	p.blocks(p.size(), func() {
		for _, v := range sums {
			p.apply(opMove, v, offset)
		}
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
		p.contract(sums[0], sums[1], x[0], 4)
		p.contract(sums[2], sums[3], x[0], 4)
		p.contract(sums[0], sums[2], x[0], 2)
		p.store(p.row("out", 0, 1), sums[0])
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
