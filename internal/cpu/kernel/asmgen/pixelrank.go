package main

import "slices"

// Rank filters and threshold. The medians have no branches: 9 taps take a sorting network of minima and maxima (Paeth,
// "Median finding on a 3×3 grid", Graphics Gems, 1990), 25 take forgetful selection (Perrot, Domas and Couturier,
// "Fine-tuned high-speed implementation of a GPU-based median filter", 2014), and any other number a radix selection.

// reduceN combines a list of rows, two vectors at a time, starting from the identity.
func (p pixelGenerator) reduceN(op pixelOp) {
	identity := p.argument("identity")
	results, x := p.take(2), p.take(2)
	p.eachBlock(2*p.size(), func() {
		p.prefetchRows(2*p.size(), true, true)
		p.fill(results, identity)
		p.eachTap(1, func(row address) {
			p.loadAll(x, row)
			for i, v := range results {
				p.binaryOp(op, v, v, x[i])
			}
		})
		p.storeAll(p.outRow(0, 1), results...)
	})
}

// over9Taps runs body on a vector from each of nine rows, whose addresses stay in registers, and stores what it
// returns.
func (p pixelGenerator) over9Taps(body func(v []vec) vec) {
	all := p.take(9)
	p.set(pixelRow, p.p("taps"))
	for i := range all {
		p.fetch(pixelTap+reg(i), 0, address{base: pixelRow, offset: i * p.pointerSize})
	}
	p.eachBlock(p.size(), func() {
		p.prefetchRows(p.size(), true, true)
		for i, v := range all {
			p.load(v, address{base: pixelTap + reg(i), index: pixelAt})
		}
		result := body(all)
		p.store(p.outRow(0, 1), result)
	})
}

// reduce9 combines the taps as a tree, so that the operations can overlap.
func (p pixelGenerator) reduce9(op pixelOp) {
	p.over9Taps(func(v []vec) vec {
		for i := 8; i > 0; i-- {
			p.binaryOp(op, v[i/3], v[i/3], v[i])
		}
		return v[0]
	})
}

// A comparator is the step of a sorting network: it leaves the lesser of two registers in v[i], and the greater in
// v[j].
type comparator func(v []vec, i, j int)

// newComparator returns one that needs no move, since it exchanges v[i] with a spare register.
func (p pixelGenerator) newComparator() comparator {
	spare := p.take(1)[0]
	return func(v []vec, i, j int) {
		p.binaryOp(minBytes, spare, v[i], v[j])
		p.binaryOp(maxBytes, v[j], v[i], v[j])
		v[i], spare = spare, v[i]
	}
}

// sortThree is the first step to a median of nine. With three groups of three sorted, that is the median of the
// greatest of their lows, the median of their middles, and the least of their highs.
func sortThree(order comparator, group []vec) {
	order(group, 0, 1)
	order(group, 1, 2)
	order(group, 0, 1)
}

// shareSorted leaves in four of two groups what a median needs of them: the greater low, both middles in order, and the
// lesser high.
func (p pixelGenerator) shareSorted(order comparator, v []vec) (shared [4]vec) {
	p.binaryOp(maxBytes, v[0], v[0], v[3])
	p.binaryOp(minBytes, v[2], v[2], v[5])
	order(v, 1, 4)
	return [4]vec{v[0], v[1], v[4], v[2]}
}

// medianOfSorted changes only the third group.
func (p pixelGenerator) medianOfSorted(order comparator, shared [4]vec, third []vec) vec {
	p.binaryOp(maxBytes, third[0], third[0], shared[0])
	p.binaryOp(maxBytes, third[1], third[1], shared[1])
	p.binaryOp(minBytes, third[1], third[1], shared[2])
	p.binaryOp(minBytes, third[2], third[2], shared[3])
	order(third, 0, 1)
	p.binaryOp(minBytes, third[1], third[1], third[2])
	p.binaryOp(maxBytes, third[1], third[1], third[0])
	return third[1]
}

func (p pixelGenerator) medianOf9() {
	order := p.newComparator()
	p.over9Taps(func(v []vec) vec {
		for group := range slices.Chunk(v, 3) {
			sortThree(order, group)
		}
		return p.medianOfSorted(order, p.shareSorted(order, v), v[6:])
	})
}

// over3x3TwoRows runs body on three neighbours in each of four rows, and stores the two rows that it returns. Those
// share the middle two, which come first. Most of these loads straddle two cache lines, so that saving a third of them
// counts.
func (p pixelGenerator) over3x3TwoRows(body func(v []vec) [2]vec) {
	const rows, columns = pixelTap, pixelTap + 4
	all := p.take(12)
	for i, row := range []int{1, 2, 0, 3} {
		p.set(rows+reg(i), p.pointerAt("in", row))
	}
	p.eachBlock(p.size(), func() {
		indices := []reg{pixelAt, columns, columns + 1}
		for i, r := range indices[1:] {
			p.set(r, indices[i])
			p.add(r, p.p("pixelBytes"))
		}
		for i, v := range all {
			p.load(v, address{base: rows + reg(i/3), index: indices[i%3]})
		}
		for i, v := range body(all) {
			p.store(p.outRow(i, 1), v)
		}
	})
}

func (p pixelGenerator) reduce3x3TwoRows(op pixelOp) {
	p.over3x3TwoRows(func(v []vec) [2]vec {
		for _, group := range [][]vec{v[:6], {v[6], v[7], v[8], v[0]}, {v[9], v[10], v[11], v[0]}} {
			for _, other := range group[1:] {
				p.binaryOp(op, group[0], group[0], other)
			}
		}
		return [2]vec{v[6], v[9]}
	})
}

func (p pixelGenerator) median3x3TwoRows() {
	order := p.newComparator()
	p.over3x3TwoRows(func(v []vec) [2]vec {
		for group := range slices.Chunk(v, 3) {
			sortThree(order, group)
		}
		shared := p.shareSorted(order, v)
		return [2]vec{p.medianOfSorted(order, shared, v[6:9]), p.medianOfSorted(order, shared, v[9:])}
	})
}

// forgetfulMedian holds just over half of the rows. Neither the least nor the greatest of those can be the median, so
// that it drops both and takes one more row, until one value is left.
func (p pixelGenerator) forgetfulMedian(rows int) {
	order := p.newComparator()
	v := p.take(rows/2 + 2)
	p.set(pixelTap, p.p("taps"))
	p.eachBlock(p.size(), func() {
		next := 0
		loadNext := func(d vec) {
			p.fetch(pixelRow, 0, address{base: pixelTap, offset: next * p.pointerSize})
			p.load(d, address{base: pixelRow, index: pixelAt})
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
		p.store(p.outRow(0, 1), v[1])
	})
}

// isAbove sets each byte of d to 1 where a is above b, and else to 0.
func (p pixelGenerator) isAbove(d, a, b, ones vec) {
	p.binaryOp(subBytesSaturating, d, a, b)
	p.binaryOp(minBytes, d, d, ones)
}

// radixMedian finds the median bit by bit, from the highest: a bit is set if more rows than halfTaps are
// above the greatest value that lacks it. That takes 24 operations a row, for any number of rows.
func (p pixelGenerator) radixMedian() {
	half := p.argument("halfTaps")
	ones, zero := p.words(0x0101), p.words(0)
	bit := p.take(1)[0]
	limits, counts, x := p.take(2), p.take(2), p.take(2)
	p.eachBlock(2*p.size(), func() {
		p.constant(bit, 0x80808080)
		for _, v := range limits {
			p.constant(v, 0xffffffff)
		}
		p.set(pixelFree, 8)
		p.repeat("bit", pixelFree, unequal, 0, func() {
			for i, v := range limits {
				p.binaryOp(subBytes, v, v, bit)
				p.apply(opMove, counts[i], zero)
			}
			p.eachTap(1, func(row address) {
				p.loadAll(x, row)
				for i, v := range counts {
					p.isAbove(x[i], x[i], limits[i], ones)
					p.binaryOp(addBytes, v, v, x[i])
				}
			})
			for i, v := range counts {
				p.isAbove(v, v, half, ones)
				p.binaryOp(subBytes, v, zero, v)
				p.apply(opAnd, v, v, bit)
				p.binaryOp(addBytes, limits[i], limits[i], v)
			}
			p.unaryOp(shrWords, bit, bit, 1)
			p.add(pixelFree, -1)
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
		p.load(x, p.inRow(0, 1))
		p.isAbove(above, x, threshold, ones)
		p.binaryOp(subBytes, above, zero, above)
		p.apply(opAnd, below, x, belowAnd)
		p.binaryOp(orBits, below, below, belowOr)
		p.apply(opAnd, x, x, aboveAnd)
		p.binaryOp(orBits, x, x, aboveOr)
		p.apply(opXor, x, x, below)
		p.apply(opAnd, x, x, above)
		p.apply(opXor, x, x, below)
		p.store(p.outRow(0, 1), x)
	})
}
