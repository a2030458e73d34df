package main

import (
	"slices"

	"github.com/anylane/anylane/internal/cpu/kernel/asmgen/asm"
)

// Rank filters and threshold. The medians have no branches: 9 taps take a sorting network of minima and maxima (Paeth,
// "Median finding on a 3×3 grid", Graphics Gems, 1990), 25 take forgetful selection (Perrot, Domas and Couturier,
// "Fine-tuned high-speed implementation of a GPU-based median filter", 2014), and any other number a radix selection.

// reduceN combines a list of rows, two vectors at a time, starting from the identity.
func (p pixelGenerator) reduceN(op asm.PixelOp) {
	identity := p.argument("identity")
	results, x := p.take(2), p.take(2)
	p.eachBlock(2*p.size(), func() {
		p.prefetchRows(2*p.size(), true, true)
		p.fill(results, identity)
		p.eachTap(1, func(row asm.Address) {
			p.loadAll(x, row)
			for i, v := range results {
				p.BinaryOp(op, v, v, x[i])
			}
		})
		p.storeAll(p.outRow(0, 1), results...)
	})
}

// over9Taps runs body on a vector from each of nine rows, whose addresses stay in registers, and stores what it
// returns.
func (p pixelGenerator) over9Taps(body func(v []asm.Vec) asm.Vec) {
	all := p.take(9)
	p.Set(pixelRow, p.p("taps"))
	for i := range all {
		p.Fetch(pixelTap+asm.Reg(i), 0, asm.Address{Base: pixelRow, Offset: i * p.pointerSize})
	}
	p.eachBlock(p.size(), func() {
		p.prefetchRows(p.size(), true, true)
		for i, v := range all {
			p.Load(v, asm.Address{Base: pixelTap + asm.Reg(i), Index: pixelAt})
		}
		result := body(all)
		p.Store(p.outRow(0, 1), result)
	})
}

// reduce9 combines the taps as a tree, so that the operations can overlap.
func (p pixelGenerator) reduce9(op asm.PixelOp) {
	p.over9Taps(func(v []asm.Vec) asm.Vec {
		for i := 8; i > 0; i-- {
			p.BinaryOp(op, v[i/3], v[i/3], v[i])
		}
		return v[0]
	})
}

// A comparator is the step of a sorting network: it leaves the lesser of two registers in v[i], and the greater in
// v[j].
type comparator func(v []asm.Vec, i, j int)

// newComparator returns one that needs no move, since it exchanges v[i] with a spare register.
func (p pixelGenerator) newComparator() comparator {
	spare := p.take(1)[0]
	return func(v []asm.Vec, i, j int) {
		p.BinaryOp(asm.MinBytes, spare, v[i], v[j])
		p.BinaryOp(asm.MaxBytes, v[j], v[i], v[j])
		v[i], spare = spare, v[i]
	}
}

// sortThree is the first step to a median of nine. With three groups of three sorted, that is the median of the
// greatest of their lows, the median of their middles, and the least of their highs.
func sortThree(order comparator, group []asm.Vec) {
	order(group, 0, 1)
	order(group, 1, 2)
	order(group, 0, 1)
}

// shareSorted leaves in four of two groups what a median needs of them: the greater low, both middles in order, and the
// lesser high.
func (p pixelGenerator) shareSorted(order comparator, v []asm.Vec) (shared [4]asm.Vec) {
	p.BinaryOp(asm.MaxBytes, v[0], v[0], v[3])
	p.BinaryOp(asm.MinBytes, v[2], v[2], v[5])
	order(v, 1, 4)
	return [4]asm.Vec{v[0], v[1], v[4], v[2]}
}

// medianOfSorted changes only the third group.
func (p pixelGenerator) medianOfSorted(order comparator, shared [4]asm.Vec, third []asm.Vec) asm.Vec {
	p.BinaryOp(asm.MaxBytes, third[0], third[0], shared[0])
	p.BinaryOp(asm.MaxBytes, third[1], third[1], shared[1])
	p.BinaryOp(asm.MinBytes, third[1], third[1], shared[2])
	p.BinaryOp(asm.MinBytes, third[2], third[2], shared[3])
	order(third, 0, 1)
	p.BinaryOp(asm.MinBytes, third[1], third[1], third[2])
	p.BinaryOp(asm.MaxBytes, third[1], third[1], third[0])
	return third[1]
}

func (p pixelGenerator) medianOf9() {
	order := p.newComparator()
	p.over9Taps(func(v []asm.Vec) asm.Vec {
		for group := range slices.Chunk(v, 3) {
			sortThree(order, group)
		}
		return p.medianOfSorted(order, p.shareSorted(order, v), v[6:])
	})
}

// over3x3TwoRows runs body on three neighbours in each of four rows, and stores the two rows that it returns. Those
// share the middle two, which come first. Most of these loads straddle two cache lines, so that saving a third of them
// counts.
func (p pixelGenerator) over3x3TwoRows(body func(v []asm.Vec) [2]asm.Vec) {
	const rows, columns = pixelTap, pixelTap + 4
	all := p.take(12)
	for i, row := range []int{1, 2, 0, 3} {
		p.Set(rows+asm.Reg(i), p.pointerAt("in", row))
	}
	p.eachBlock(p.size(), func() {
		indices := []asm.Reg{pixelAt, columns, columns + 1}
		for i, r := range indices[1:] {
			p.Set(r, indices[i])
			p.Add(r, p.p("pixelBytes"))
		}
		for i, v := range all {
			p.Load(v, asm.Address{Base: rows + asm.Reg(i/3), Index: indices[i%3]})
		}
		for i, v := range body(all) {
			p.Store(p.outRow(i, 1), v)
		}
	})
}

func (p pixelGenerator) reduce3x3TwoRows(op asm.PixelOp) {
	p.over3x3TwoRows(func(v []asm.Vec) [2]asm.Vec {
		for _, group := range [][]asm.Vec{v[:6], {v[6], v[7], v[8], v[0]}, {v[9], v[10], v[11], v[0]}} {
			for _, other := range group[1:] {
				p.BinaryOp(op, group[0], group[0], other)
			}
		}
		return [2]asm.Vec{v[6], v[9]}
	})
}

func (p pixelGenerator) median3x3TwoRows() {
	order := p.newComparator()
	p.over3x3TwoRows(func(v []asm.Vec) [2]asm.Vec {
		for group := range slices.Chunk(v, 3) {
			sortThree(order, group)
		}
		shared := p.shareSorted(order, v)
		return [2]asm.Vec{p.medianOfSorted(order, shared, v[6:9]), p.medianOfSorted(order, shared, v[9:])}
	})
}

// forgetfulMedian holds just over half of the rows. Neither the least nor the greatest of those can be the median, so
// that it drops both and takes one more row, until one value is left.
func (p pixelGenerator) forgetfulMedian(rows int) {
	order := p.newComparator()
	v := p.take(rows/2 + 2)
	p.Set(pixelTap, p.p("taps"))
	p.eachBlock(p.size(), func() {
		next := 0
		loadNext := func(d asm.Vec) {
			p.Fetch(pixelRow, 0, asm.Address{Base: pixelTap, Offset: next * p.pointerSize})
			p.Load(d, asm.Address{Base: pixelRow, Index: pixelAt})
			next++
		}
		for _, d := range v {
			loadNext(d)
		}
		for {
			// Bring the least to the front, and the greatest to the back.
			n := len(v)
			for i := range n / 2 {
				order(v, i, n-1-i)
			}
			for i := 1; i < (n+1)/2; i++ {
				order(v, 0, i)
			}
			for i := n / 2; i < n-1; i++ {
				order(v, i, n-1)
			}
			if next == rows {
				break
			}
			v = v[:n-1]
			loadNext(v[0])
		}
		p.Store(p.outRow(0, 1), v[1])
	})
}

// isAbove sets each byte of d to 1 where a is above b, and else to 0.
func (p pixelGenerator) isAbove(d, a, b, ones asm.Vec) {
	p.BinaryOp(asm.SubBytesSaturating, d, a, b)
	p.BinaryOp(asm.MinBytes, d, d, ones)
}

// radixMedian finds the median bit by bit, from the highest: a bit is set if more rows than halfTaps are
// above the greatest value that lacks it. That takes 24 operations a row, for any number of rows.
func (p pixelGenerator) radixMedian() {
	half := p.argument("halfTaps")
	ones, zero := p.words(0x0101), p.words(0)
	bit := p.take(1)[0]
	limits, counts, x := p.take(2), p.take(2), p.take(2)
	p.eachBlock(2*p.size(), func() {
		p.Constant(bit, 0x80808080)
		for _, v := range limits {
			p.Constant(v, 0xffffffff)
		}
		p.Set(pixelFree, 8)
		p.repeat("bit", pixelFree, asm.Unequal, 0, func() {
			for i, v := range limits {
				p.BinaryOp(asm.SubBytes, v, v, bit)
				p.Apply(asm.Move, counts[i], zero)
			}
			p.eachTap(1, func(row asm.Address) {
				p.loadAll(x, row)
				for i, v := range counts {
					p.isAbove(x[i], x[i], limits[i], ones)
					p.BinaryOp(asm.AddBytes, v, v, x[i])
				}
			})
			for i, v := range counts {
				p.isAbove(v, v, half, ones)
				p.BinaryOp(asm.SubBytes, v, zero, v)
				p.Apply(asm.And, v, v, bit)
				p.BinaryOp(asm.AddBytes, limits[i], limits[i], v)
			}
			p.UnaryOp(asm.ShrWords, bit, bit, 1)
			p.Add(pixelFree, -1)
		})
		p.storeAll(p.outRow(0, 1), limits...)
	})
}

// threshold computes both outcomes, and selects between them with a mask.
func (p pixelGenerator) threshold() {
	threshold := p.argument("threshold")
	belowAnd, belowOr := p.argument("belowAnd"), p.argument("belowOr")
	aboveAnd, aboveOr := p.argument("aboveAnd"), p.argument("aboveOr")
	ones, zero := p.words(0x0101), p.words(0)
	own := p.take(3)
	x, above, below := own[0], own[1], own[2]

	p.eachBlock(p.size(), func() {
		p.Load(x, p.inRow(0, 1))
		p.isAbove(above, x, threshold, ones)
		p.BinaryOp(asm.SubBytes, above, zero, above)
		p.Apply(asm.And, below, x, belowAnd)
		p.BinaryOp(asm.OrBits, below, below, belowOr)
		p.Apply(asm.And, x, x, aboveAnd)
		p.BinaryOp(asm.OrBits, x, x, aboveOr)
		p.Apply(asm.Xor, x, x, below)
		p.Apply(asm.And, x, x, above)
		p.Apply(asm.Xor, x, x, below)
		p.Store(p.outRow(0, 1), x)
	})
}
