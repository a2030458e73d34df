package main

import (
	"fmt"
	"math"
)

const narrowCodes, narrowScales, narrowZeros, narrowIn, narrowWords, narrowRuns, narrowTotals, narrowOut reg = 1, 2, 3,
	4, 5, 6, 7, 8

// narrowAhead is how far ahead, in bytes, the codes are fetched: about what memory delivers within its own latency.
const narrowAhead = 2048

func (g *generator) narrows() string {
	var multiply, expand string
	for _, bits := range []int{4, 8} {
		multiply += g.kernel(fmt.Sprint("narrow_multiply", bits), "narrowArgs", func() { g.narrowMultiply(bits) }) + ", "
		expand += g.kernel(fmt.Sprint("narrow_expand", bits), "narrowArgs", func() { g.narrowExpand(bits) }) + ", "
	}
	return fmt.Sprintf("narrowMultiply: [2]func(*narrowArgs){%s},\nnarrowExpand: [2]func(*narrowArgs){%s},\n", multiply, expand)
}

// eachRun runs begin and end for each run of a panel, and between them body for each code of each word. Body gets a
// function that converts a vector of those codes, which are left where they are in their word, but for the top one.
func (g *generator) eachRun(bits int, begin func(), body func(place int, convert func(d vec, j int)), end func()) {
	words, mask, width := g.take(g.tileVectors), g.take(1)[0], g.tileVectors*g.size()
	g.set(narrowCodes, g.p("codes"))
	g.set(narrowScales, g.p("scales"))
	g.set(narrowZeros, g.p("zeros"))
	g.set(narrowOut, g.p("out"))
	g.set(narrowRuns, g.p("runs"))
	g.repeat("run", narrowRuns, unequal, 0, func() {
		begin()
		g.set(narrowWords, g.p("words"))
		g.repeat("word", narrowWords, unequal, 0, func() {
			for j, w := range words {
				if g.load(w, address{base: narrowCodes, offset: j * g.size()}); j*g.size()%cacheLine == 0 {
					g.prefetch(address{base: narrowCodes, offset: j*g.size() + narrowAhead}, true)
				}
			}
			for place := range 32 / bits {
				top := place == 32/bits-1
				if !top {
					g.constant(mask, (1<<bits-1)<<(place*bits))
				}
				body(place, func(d vec, j int) {
					if top {
						g.integers().shiftRight(d, words[j], 32-bits)
					} else {
						g.apply(opAnd, d, words[j], mask)
					}
					g.apply(opToFloat, d, d)
				})
			}
			g.add(narrowCodes, width)
			g.add(narrowWords, -1)
		})
		end()
		g.add(narrowScales, width)
		g.add(narrowZeros, g.p("zerosStep"))
		g.add(narrowRuns, -1)
	})
}

// narrowMultiply keeps two sums for each vector within a run, to hide the latency of a multiply-add.
func (g *generator) narrowMultiply(bits int) {
	totals, sums, factor, spare := g.take(g.tileVectors), g.tile(2, g.tileVectors), g.take(1)[0], g.take(2)
	for _, v := range totals {
		g.constant(v, 0)
	}
	g.set(narrowIn, g.p("in"))
	g.set(narrowTotals, g.p("totals"))
	g.eachRun(bits, func() {
		g.loadOne(factor, address{base: narrowTotals})
		g.add(narrowTotals, 4)
		for j := range totals {
			g.applyFrom(opMul, sums[0][j], factor, address{base: narrowZeros, offset: j * g.size()}, spare[0])
			g.constant(sums[1][j], 0)
		}
	}, func(place int, convert func(vec, int)) {
		g.loadOne(factor, address{base: narrowIn, offset: 4 * place})
		for j, sum := range sums[place%2] {
			convert(spare[j%2], j)
			g.apply(opMulAdd, sum, spare[j%2], factor, sum)
		}
		if place == 32/bits-1 {
			g.add(narrowIn, 4*32/bits)
		}
	}, func() {
		for j, total := range totals {
			g.apply(opAdd, sums[0][j], sums[0][j], sums[1][j])
			g.applyFrom(opMulAdd, total, sums[0][j], address{base: narrowScales, offset: j * g.size()}, spare[0])
		}
	})
	for j, v := range totals {
		g.store(address{base: narrowOut, offset: j * g.size()}, v)
	}
}

func (g *generator) narrowExpand(bits int) {
	scales, zeros, factor, v := g.take(g.tileVectors), g.take(g.tileVectors), g.take(1)[0], g.take(1)[0]
	g.eachRun(bits, func() {
		for j := range scales {
			g.load(scales[j], address{base: narrowScales, offset: j * g.size()})
			g.load(zeros[j], address{base: narrowZeros, offset: j * g.size()})
		}
	}, func(place int, convert func(vec, int)) {
		g.constant(factor, math.Float32bits(float32(math.Ldexp(1, -place*bits%(32-bits)))))
		for j := range scales {
			convert(v, j)
			g.apply(opMul, v, v, factor)
			g.apply(opSub, v, v, zeros[j])
			g.apply(opMul, v, v, scales[j])
			g.store(address{base: narrowOut, offset: j * g.size()}, v)
		}
		g.add(narrowOut, g.p("pitch"))
	}, func() {})
}
