package main

// This file has the kernels of attention and of the rotary embedding. Package vector says what each computes.

import (
	"fmt"
	"slices"
	"strings"

	"github.com/anylane/anylane/internal/cpu/kernel/asmgen/asm"
)

// A rowCursor reaches up to four rows through three registers: rows 0 and 2 by their own, and the others a pitch on.
type rowCursor struct{ first, third, pitch asm.Reg }

// The registers of a kernel that takes cacheArgs.
var factorCursor, cacheCursor = rowCursor{1, 2, 3}, rowCursor{4, 5, 6}

const cacheLeft, cacheAhead, cacheAheadStep, cacheOutPitch, cacheSpare asm.Reg = 7, 8, 9, 10, 11

// cacheTileWidth is the keys in a tile of scores, and the most vectors in a tile of weighted values.
const cacheTileWidth = 4

func (c rowCursor) row(i int) asm.Address {
	a := asm.Address{Base: c.first}
	if i >= 2 {
		a.Base = c.third
	}
	if i%2 == 1 {
		a.Index = c.pitch
	}
	return a
}

func (g *generator) aimCursor(c rowCursor, rows int, field string) {
	g.Set(c.first, g.p(field))
	if rows > 2 {
		g.Set(c.third, c.first)
		g.Add(c.third, c.pitch)
		g.Add(c.third, c.pitch)
	}
}

func (g *generator) moveCursor(c rowCursor, rows, bytes int) {
	g.Add(c.first, bytes)
	if rows > 2 {
		g.Add(c.third, bytes)
	}
}

func (g *generator) attentionFamily() string {
	return fmt.Sprintf("floatCache: %s,\nexponentials: %s,\nmaskedExponentials: %s,\nscaleRows: %s,\n"+
		"rotateApart: %s,\nrotateInterleaved: %s,\n",
		g.cacheKernels("f32", 4),
		g.kernel("exponentials", "rowArgs", func() { g.exponentials(false) }),
		g.kernel("masked_exponentials", "rowArgs", func() { g.exponentials(true) }),
		g.kernel("scale_rows", "rowArgs", g.rescaleRows),
		g.kernel("rotate_apart", "rowArgs", g.rotateApart), g.kernel("rotate_interleaved", "rowArgs", g.rotateInterleaved))
}

func (g *generator) halfAttentionFamily() string {
	return fmt.Sprintf("halfCache: %s,\n", g.cacheKernels("f16", 2))
}

// cacheKernels writes both products for each height of tile, on a cache whose elements have a size in bytes.
func (g *generator) cacheKernels(typeName string, elementSize int) string {
	// A row takes its accumulators and a factor. At least one more register reads the cache.
	mostRows := min(4, (g.vectors+len(g.tailMask)-1)/(cacheTileWidth+1))
	var scores, sums []string
	for rows := 1; rows <= mostRows; rows++ {
		suffix := fmt.Sprintf("_%s_%d", typeName, rows)
		scores = append(scores, g.kernel("score_keys"+suffix, "cacheArgs", func() { g.newCacheTile(rows, elementSize).scoreKeys() }))
		sums = append(sums, g.kernel("sum_values"+suffix, "cacheArgs", func() { g.newCacheTile(rows, elementSize).sumValues() }))
	}
	return fmt.Sprintf("cacheKernels{\nscoreKeys: []func(*cacheArgs){%s},\nsumValues: []func(*cacheArgs){%s},\n}",
		strings.Join(scores, ", "), strings.Join(sums, ", "))
}

// A cacheTile is the registers of a product with a KV cache.
type cacheTile struct {
	*generator
	elementSize int
	factors     []asm.Vec // one for each row: part of a query, or a weight
	sums        tile
	loaded      []asm.Vec // from the cache
}

func (g *generator) newCacheTile(rows, elementSize int) cacheTile {
	g.release(g.tailMask...)
	t := cacheTile{generator: g, elementSize: elementSize}
	t.factors = g.take(rows) // first, since 32-bit NEON takes factors only from its low registers
	t.sums = g.tile(rows, cacheTileWidth)
	t.loaded = g.take(min(cacheTileWidth, len(g.free)))

	g.Set(factorCursor.pitch, g.p("factorPitch"))
	g.Set(cacheCursor.pitch, g.p("cachePitch"))
	g.Set(cacheOutPitch, g.p("outPitch"))
	g.Set(cacheAhead, g.p("ahead"))
	g.Set(cacheAheadStep, g.p("aheadStep"))
	return t
}

func (t cacheTile) clearSums(width int) {
	for _, row := range t.sums {
		for _, v := range row[:width] {
			t.Constant(v, 0)
		}
	}
}

func (t cacheTile) loadCache(vs []asm.Vec, a asm.Address) {
	if t.elementSize == 2 {
		t.storedHalves().LoadHalves(vs, a)
	} else {
		t.loadVectors(vs, a)
	}
}

// prefetch asks for as many lines as a turn of a loop reads.
func (t cacheTile) prefetch() {
	const line = 64
	for offset := 0; offset < cacheTileWidth*t.lanes*t.elementSize; offset += line {
		t.Prefetch(asm.Address{Base: cacheAhead, Offset: offset}, asm.ToL2)
	}
	t.Add(cacheAhead, cacheAheadStep)
}

// scoreKeys has a vector of partial sums for each query and each of four keys.
func (t cacheTile) scoreKeys() {
	rows := len(t.sums)
	t.countdown(cacheSpare, "count", func() {
		t.aimCursor(factorCursor, rows, "factors")
		t.aimCursor(cacheCursor, cacheTileWidth, "cache")
		t.clearSums(cacheTileWidth)

		t.Set(cacheLeft, t.p("vectors"))
		t.repeat("depth", cacheLeft, asm.Unequal, 0, func() {
			for i, query := range t.factors {
				t.Load(query, factorCursor.row(i))
			}
			for first := 0; first < cacheTileWidth; first += len(t.loaded) {
				t.multiplyKeys(first, t.loaded[:min(len(t.loaded), cacheTileWidth-first)])
			}
			t.prefetch()
			t.moveCursor(factorCursor, rows, t.size())
			t.moveCursor(cacheCursor, cacheTileWidth, t.lanes*t.elementSize)
			t.Add(cacheLeft, -1)
		})

		t.Set(cacheSpare, t.p("out"))
		for i, row := range t.sums {
			t.Machine.(asm.LaneMachine).StoreSums(asm.Address{Base: cacheSpare}, row, t.factors[i])
			t.Add(cacheSpare, cacheOutPitch)
		}
		t.advance(cacheSpare, "out", 4*cacheTileWidth)
		t.advance(cacheSpare, "cache", t.p("cacheStep"))
	})
}

func (t cacheTile) multiplyKeys(first int, keys []asm.Vec) {
	for j := range keys {
		t.loadCache(keys[j:j+1], cacheCursor.row(first+j))
	}
	for j, key := range keys {
		for i, query := range t.factors {
			sum := t.sums[i][first+j]
			t.Apply(asm.MulAdd, sum, query, key, sum)
		}
	}
}

// sumValues goes through all the values once for each tile of their columns.
func (t cacheTile) sumValues() {
	for width := cacheTileWidth; width > 0; width /= 2 {
		t.Set(cacheSpare, t.p("vectors"))
		t.unless(cacheSpare, asm.Less, width, func() {
			t.repeat("columns", cacheSpare, asm.AtLeast, width, func() {
				t.sumColumns(width)
				t.advance(cacheSpare, "out", width*t.size())
				t.advance(cacheSpare, "cache", width*t.lanes*t.elementSize)
				t.advance(cacheSpare, "vectors", -width)
			})
		})
	}
}

func (t cacheTile) sumColumns(width int) {
	rows := len(t.sums)
	t.aimCursor(factorCursor, rows, "factors")
	t.aimCursor(cacheCursor, 1, "cache")
	t.clearSums(width)

	t.Set(cacheLeft, t.p("count"))
	t.repeat("value", cacheLeft, asm.Unequal, 0, func() {
		for i, weight := range t.factors {
			t.LoadFactors(weight, factorCursor.row(i), 1)
		}
		for first := 0; first < width; first += len(t.loaded) {
			t.weighValues(first, t.loaded[:min(len(t.loaded), width-first)])
		}
		t.prefetch()
		t.moveCursor(factorCursor, rows, 4)
		t.Add(cacheCursor.first, cacheCursor.pitch)
		t.Add(cacheLeft, -1)
	})

	t.Set(cacheSpare, t.p("out"))
	for _, row := range t.sums {
		t.storeVectors(asm.Address{Base: cacheSpare}, row[:width])
		t.Add(cacheSpare, cacheOutPitch)
	}
}

func (t cacheTile) weighValues(first int, values []asm.Vec) {
	t.loadCache(values, asm.Address{Base: cacheCursor.first, Offset: first * t.lanes * t.elementSize})
	for j, value := range values {
		for i, weight := range t.factors {
			t.MulAddLane(t.sums[i][first+j], value, weight, 0)
		}
	}
}

// flushedExp returns e^x for an x of at most 0, and 0 in place of a denormal number.
func flushedExp(x *term) *term {
	half, r := reduced(apply(asm.Max, number(lowestExponent), x), 1)
	return r.polynomial(twiceExp(1)...).times(half)
}

// exponentials has the scores at rowOut, the mask at rowA, and the row's vector.SoftmaxState at rowB. It finds the peaks of all
// the rows first, since the exponentials of a short row would otherwise spend most of their time waiting for its peak.
func (g *generator) exponentials(isMasked bool) {
	peakAt, totalAt, factorAt := asm.Address{Base: rowB}, asm.Address{Base: rowB, Offset: 4}, asm.Address{Base: rowB, Offset: 8}
	pointers, scores, scale := []asm.Reg{rowOut, rowA, rowB}, &term{from: rowOut}, g.argument("x")
	scaled := scores.times(scale)
	if isMasked {
		scaled = scaled.plus(&term{from: rowA})
	}

	g.eachRow(pointers, func() {
		peak, earlier := g.reduceRow(asm.Max, 4, scaled, true), g.take(1)[0] // a NaN that this misses still spoils the total
		g.LoadOne(earlier, peakAt)
		g.Apply(asm.Max, peak, peak, earlier)
		g.StoreOne(peakAt, peak)
		factor := g.update(earlier, flushedExp(held(earlier).minus(held(peak))))
		g.StoreOne(factorAt, factor)
		g.release(peak, factor)
	})
	g.release(scale.held...)

	g.eachRow(pointers, func() {
		peak := g.take(1)[0]
		g.LoadOne(peak, peakAt)
		total := g.reduceRow(asm.Add, min(4, g.vectors/6), flushedExp(scores.minus(held(peak))), true)
		earlier := g.take(2)
		g.LoadOne(earlier[0], totalAt)
		g.LoadOne(earlier[1], factorAt)
		g.Apply(asm.MulAdd, total, earlier[0], earlier[1], total)
		g.StoreOne(totalAt, total)
	})
}

func (g *generator) rescaleRows() {
	factor, pointers := g.take(1)[0], []asm.Reg{rowOut, rowA}
	g.eachRow([]asm.Reg{rowOut, rowA, rowB}, func() {
		g.LoadOne(factor, asm.Address{Base: rowB})
		g.mapRow(4, pointers, (&term{from: rowA}).times(held(factor)))
	})
}

// rotateApart finds the second element of each pair d bytes after the first. It has the cosines at rowB and the sines at rowC.
func (g *generator) rotateApart() {
	const apart asm.Reg = 8 // which eachRow leaves free
	g.Set(apart, g.p("d"))
	cos, sin := &term{from: rowB}, &term{from: rowC}
	g.eachRow(rowPointers, func() {
		g.sweep(1, rowPointers, func(_ int, tail bool) {
			pair := g.take(2)
			g.read(pair[0], asm.Address{Base: rowA}, tail)
			g.read(pair[1], asm.Address{Base: rowA, Index: apart}, tail)
			x, y := held(pair[0]), held(pair[1])

			first := g.evaluateExactly(x.times(cos).minus(y.times(sin)), 1, tail)
			second := g.evaluateExactly(x.times(sin).plus(y.times(cos)), 1, tail)
			g.write(asm.Address{Base: rowOut}, first[0], tail)
			g.write(asm.Address{Base: rowOut, Index: apart}, second[0], tail)
			g.release(slices.Concat(pair, first, second)...)
		})
	})
}

func (g *generator) rotateInterleaved() {
	g.eachRow(rowPointers, func() {
		g.sweep(1, rowPointers, func(_ int, tail bool) {
			vs := g.take(2)
			g.read(vs[0], asm.Address{Base: rowA}, tail)
			g.Machine.(asm.LaneMachine).SwapPairs(vs[1], vs[0])

			turned := g.evaluateExactly(held(vs[0]).times(&term{from: rowB}).plus(held(vs[1]).times(&term{from: rowC})), 1, tail)
			g.writeOut(turned, tail)
			g.release(append(vs, turned...)...)
		})
	})
}
