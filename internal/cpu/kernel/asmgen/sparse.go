package main

import (
	"fmt"
	"math"

	"github.com/anylane/anylane/internal/cpu/kernel/asmgen/asm"
)

// The general registers of a kernel that takes sparseArgs.
const (
	sparseOut    asm.Reg = iota + 1 // the current row
	sparseColumn                    // in bytes
	sparseIn                        // at that column
	sparseStarts                    // of the row's first tap, as is the next
	sparseWeights
	sparseCount // the taps of the row
	sparseStart // of the current tap, as is the next
	sparseWeight
	sparseLeft   // taps; outside their loop it is spare
	sparseSource // the input of the current tap
	sparseLimit  // of the columns
)

func (g *generator) sparseFamily() string {
	fields := fmt.Sprintf("sparse: [sparseKinds]func(*sparseArgs){\nWeightedSum: %s,\nWeightedMax: %s,\nLastLargest: %s,\n},\n",
		g.kernel("sparse_sum", "sparseArgs", func() { g.sparse(4, g.weightedSum) }),
		g.kernel("sparse_max", "sparseArgs", func() { g.sparse(4, g.weightedMax) }),
		g.kernel("sparse_last_largest", "sparseArgs", func() { g.sparse(2, g.lastLargest) }))
	if _, lacksZip := g.Machine.(asm.NEON32); lacksZip {
		return fields
	}
	return fields + fmt.Sprintf("double: %s,\n", g.kernel("double", "sparseArgs", g.double))
}

// sparse goes along each row, up to so many vectors at a time, which combine computes from the row's taps.
func (g *generator) sparse(most int, combine func(results []asm.Vec, tail bool)) {
	chunk := func(count int, tail bool) {
		results := g.take(count)
		g.Set(sparseIn, g.p("in"))
		g.Add(sparseIn, sparseColumn)
		g.keepingDenormals(func() { combine(results, tail) })
		g.Set(sparseSource, sparseOut)
		g.Add(sparseSource, sparseColumn)
		for i, v := range results {
			g.write(asm.Address{Base: sparseSource, Offset: i * g.size()}, v, tail)
		}
		g.release(results...)
	}

	g.SetTail(g.p("tail"))
	g.Set(sparseOut, g.p("out"))
	g.Set(sparseStarts, g.p("starts"))
	g.Set(sparseWeights, g.p("weights"))
	g.countdown(sparseLeft, "rows", func() {
		g.Set(sparseLeft, g.p("counts"))
		g.Fetch(sparseCount, 0, asm.Address{Base: sparseLeft})
		g.advance(sparseLeft, "counts", g.p("countStep"))

		g.wholeAndOverlapping(most, func(count int) { chunk(count, false) })
		g.when(sparseLeft, "tail", func() {
			g.Set(sparseColumn, 0)
			chunk(1, true)
		})

		// Every pass over the taps ends at those of the next row.
		g.Set(sparseStarts, sparseStart)
		g.Set(sparseWeights, sparseWeight)
		g.Add(sparseOut, g.p("outPitch"))
	})
}

// wholeAndOverlapping runs body with sparseColumn at each run of whole vectors in a row, and then at any that overlaps them.
func (g *generator) wholeAndOverlapping(most int, body func(count int)) {
	g.Set(sparseColumn, 0)
	for count := most; count > 0; count /= 2 {
		g.Set(sparseLimit, g.p("whole"))
		g.Add(sparseLimit, -(count-1)*g.size())
		g.below("columns", sparseColumn, sparseLimit, func() {
			body(count)
			g.Add(sparseColumn, count*g.size())
		})
	}
	g.when(sparseColumn, "overlapping", func() { body(1) })
}

// eachSparseTap runs body for each vector of each tap, with the tap's weight in a register and a spare one.
func (g *generator) eachSparseTap(vectors int, body func(i int, input asm.Address, weight, spare asm.Vec)) {
	weight, spare := g.take(1)[0], g.take(vectors)
	g.Set(sparseStart, sparseStarts)
	g.Set(sparseWeight, sparseWeights)
	g.Set(sparseLeft, sparseCount)
	g.unless(sparseLeft, asm.Equal, 0, func() {
		g.repeat("tap", sparseLeft, asm.Unequal, 0, func() {
			g.Element(g.withinBudget(sparseSource), sparseIn, asm.Address{Base: sparseStart})
			g.LoadOne(weight, asm.Address{Base: sparseWeight})
			for i := range vectors {
				body(i, asm.Address{Base: sparseSource, Offset: i * g.size()}, weight, spare[i])
			}
			g.Add(sparseStart, g.pointerSize)
			g.Add(sparseWeight, 4)
			g.Add(sparseLeft, -1)
		})
	})
	g.release(append(spare, weight)...)
}

func (g *generator) setAll(vs []asm.Vec, value float64) {
	for _, v := range vs {
		g.Constant(v, math.Float32bits(float32(value)))
	}
}

func (g *generator) weightedSum(sums []asm.Vec, tail bool) {
	g.setAll(sums, 0)
	g.eachSparseTap(len(sums), func(i int, input asm.Address, weight, spare asm.Vec) {
		g.combine(asm.MulAdd, sums[i], weight, input, spare, tail)
	})
}

func (g *generator) weightedMax(largest []asm.Vec, tail bool) {
	g.setAll(largest, math.Inf(-1))
	g.eachSparseTap(len(largest), func(i int, input asm.Address, weight, spare asm.Vec) {
		g.combine(asm.Mul, spare, weight, input, spare, tail)
		g.Apply(asm.Maximum, largest[i], largest[i], spare)
	})
}

// lastLargest finds the maximum in one pass, and its taps in another. No input equals a maximum that is NaN.
func (g *generator) lastLargest(labels []asm.Vec, tail bool) {
	largest, matched := g.take(len(labels)), g.take(len(labels))
	g.setAll(largest, math.Inf(-1))
	g.eachSparseTap(len(labels), func(i int, input asm.Address, _, x asm.Vec) {
		g.read(x, input, tail)
		g.Apply(asm.Maximum, largest[i], largest[i], x)
	})

	g.setAll(labels, 0)
	g.eachSparseTap(len(labels), func(i int, input asm.Address, label, x asm.Vec) {
		g.read(x, input, tail)
		g.Apply(asm.IfEqual, matched[i], x, largest[i], label, labels[i])
		g.Apply(asm.IfEqual, labels[i], x, x, matched[i], label)
	})
	g.release(append(largest, matched...)...)
}

// double interleaves each vector with itself. That works within groups of four lanes, which are therefore stored one by one.
func (g *generator) double() {
	x, halves := g.take(1)[0], g.take(2)
	g.Set(sparseOut, g.p("out"))
	g.Set(sparseStart, g.p("starts"))
	g.countdown(sparseLeft, "rows", func() {
		g.Set(sparseSource, g.p("in"))
		g.Element(sparseIn, sparseSource, asm.Address{Base: sparseStart})
		g.wholeAndOverlapping(2, func(count int) {
			g.Set(sparseSource, sparseOut)
			g.Add(sparseSource, sparseColumn)
			g.Add(sparseSource, sparseColumn)
			for i := range count {
				g.Load(x, asm.Address{Base: sparseIn, Index: sparseColumn, Offset: i * g.size()})
				g.Apply(asm.ZipLow, halves[0], x, x)
				g.Apply(asm.ZipHigh, halves[1], x, x)
				for quad := range g.lanes / 2 {
					g.StoreQuad(asm.Address{Base: sparseSource, Offset: 2*i*g.size() + 16*quad}, halves[quad%2], quad/2)
				}
			}
		})
		g.Add(sparseStart, g.pointerSize)
		g.Add(sparseOut, g.p("outPitch"))
	})
}
