package main

import "slices"

// foldBytes combines a list of rows, two vectors at a time, starting from the first number.
func (p painter) foldBytes(op pixelOp) {
	neutral, results, x := p.numbers(1)[0], p.take(2), p.take(2)
	p.blocks(2*p.size(), func() {
		p.ahead(2*p.size(), true, true)
		p.startSums(results, neutral)
		p.eachTap(1, func(row address) {
			p.loadAll(x, row)
			for i, v := range results {
				p.do(op, v, v, x[i])
			}
		})
		p.storeAll(p.row("out", 0, 1), results...)
	})
}

// nine runs body on a vector from each of nine rows, whose places stay in registers, and stores what it returns.
func (p painter) nine(body func(v []vec) vec) {
	all := p.take(9)
	p.set(lineRow, p.p("taps"))
	for i := range all {
		p.fetch(lineTap+reg(i), 0, address{base: lineRow, offset: i * p.pointerSize})
	}
	p.blocks(p.size(), func() {
		p.ahead(p.size(), true, true)
		for i, v := range all {
			p.load(v, address{base: lineTap + reg(i), index: lineAt})
		}
		result := body(all)
		p.store(p.row("out", 0, 1), result)
	})
}

func (p painter) foldNine(op pixelOp) {
	p.nine(func(v []vec) vec {
		for i := 8; i > 0; i-- {
			p.do(op, v[i/3], v[i/3], v[i])
		}
		return v[0]
	})
}

// sorter returns a function that puts two of some registers in order, by exchanging one with a spare.
func (p painter) sorter() func(v []vec, i, j int) {
	spare := p.take(1)[0]
	return func(v []vec, i, j int) {
		p.do(minBytes, spare, v[i], v[j])
		p.do(maxBytes, v[j], v[i], v[j])
		v[i], spare = spare, v[i]
	}
}

// sortThree is the first step to a median of nine. With three groups of three sorted, that is the median of the
// greatest of their lows, the median of their middles, and the least of their highs.
func sortThree(order func(v []vec, i, j int), group []vec) {
	order(group, 0, 1)
	order(group, 1, 2)
	order(group, 0, 1)
}

// shareSorted leaves in four of two groups what a median needs of them: the greater low, both middles in order, and the
// lesser high.
func (p painter) shareSorted(order func(v []vec, i, j int), v []vec) (shared [4]vec) {
	p.do(maxBytes, v[0], v[0], v[3])
	p.do(minBytes, v[2], v[2], v[5])
	order(v, 1, 4)
	return [4]vec{v[0], v[1], v[4], v[2]}
}

// medianOfSorted changes only the third group.
func (p painter) medianOfSorted(order func(v []vec, i, j int), shared [4]vec, third []vec) vec {
	p.do(maxBytes, third[0], third[0], shared[0])
	p.do(maxBytes, third[1], third[1], shared[1])
	p.do(minBytes, third[1], third[1], shared[2])
	p.do(minBytes, third[2], third[2], shared[3])
	order(third, 0, 1)
	p.do(minBytes, third[1], third[1], third[2])
	p.do(maxBytes, third[1], third[1], third[0])
	return third[1]
}

func (p painter) medianOfNine() {
	order := p.sorter()
	p.nine(func(v []vec) vec {
		for group := range slices.Chunk(v, 3) {
			sortThree(order, group)
		}
		return p.medianOfSorted(order, p.shareSorted(order, v), v[6:])
	})
}

// twice runs body on three neighbours in each of four rows, and stores the two rows that it returns. Those share the
// middle two, which come first. Most of these loads straddle two cache lines, so that sparing a third of them counts.
func (p painter) twice(body func(v []vec) [2]vec) {
	const rows, sides = lineTap, lineTap + 4
	all := p.take(12)
	for i, row := range []int{1, 2, 0, 3} {
		p.set(rows+reg(i), p.pointer("in", row))
	}
	p.blocks(p.size(), func() {
		indices := []reg{lineAt, sides, sides + 1}
		for i, r := range indices[1:] {
			p.set(r, indices[i])
			p.add(r, p.p("step"))
		}
		for i, v := range all {
			p.load(v, address{base: rows + reg(i/3), index: indices[i%3]})
		}
		for i, v := range body(all) {
			p.store(p.row("out", i, 1), v)
		}
	})
}

func (p painter) foldTwice(op pixelOp) {
	p.twice(func(v []vec) [2]vec {
		for _, group := range [][]vec{v[:6], {v[6], v[7], v[8], v[0]}, {v[9], v[10], v[11], v[0]}} {
			for _, other := range group[1:] {
				p.do(op, group[0], group[0], other)
			}
		}
		return [2]vec{v[6], v[9]}
	})
}

func (p painter) medianTwice() {
	order := p.sorter()
	p.twice(func(v []vec) [2]vec {
		for group := range slices.Chunk(v, 3) {
			sortThree(order, group)
		}
		shared := p.shareSorted(order, v)
		return [2]vec{p.medianOfSorted(order, shared, v[6:9]), p.medianOfSorted(order, shared, v[9:])}
	})
}

// medianOfFew holds just over half of the rows. Neither the least nor the greatest of those can be the median, so that
// it drops both and takes one more row, until one level is left.
func (p painter) medianOfFew(rows int) {
	order, v := p.sorter(), p.take(rows/2+2)
	p.set(lineTap, p.p("taps"))
	p.blocks(p.size(), func() {
		next := 0
		take := func(d vec) {
			p.fetch(lineRow, 0, address{base: lineTap, offset: next * p.pointerSize})
			p.load(d, address{base: lineRow, index: lineAt})
			next++
		}
		for _, d := range v {
			take(d)
		}
		for {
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
			take(v[0])
		}
		p.store(p.row("out", 0, 1), v[1])
	})
}

// isAbove sets each byte of d to 1 where a is above b, and else to 0.
func (p painter) isAbove(d, a, b, ones vec) {
	p.do(subBytesClamped, d, a, b)
	p.do(minBytes, d, d, ones)
}

// medianOfMany finds the median bit by bit, from the highest: a bit is set if more rows than the first number says are
// above the greatest level that lacks it. That takes 24 operations a row, for any number of rows.
func (p painter) medianOfMany() {
	half, ones, zero, bit := p.numbers(1)[0], p.words(0x0101), p.words(0), p.take(1)[0]
	limits, counts, x := p.take(2), p.take(2), p.take(2)
	p.blocks(2*p.size(), func() {
		p.constant(bit, 0x80808080)
		for _, v := range limits {
			p.constant(v, 0xffffffff)
		}
		p.set(lineFree, 8)
		p.repeat("bit", lineFree, unequal, 0, func() {
			for i, v := range limits {
				p.do(subBytes, v, v, bit)
				p.apply(opMove, counts[i], zero)
			}
			p.eachTap(1, func(row address) {
				p.loadAll(x, row)
				for i, v := range counts {
					p.isAbove(x[i], x[i], limits[i], ones)
					p.do(addBytes, v, v, x[i])
				}
			})
			for i, v := range counts {
				p.isAbove(v, v, half, ones)
				p.do(subBytes, v, zero, v)
				p.apply(opAnd, v, v, bit)
				p.do(addBytes, limits[i], limits[i], v)
			}
			p.change(rightWords, bit, bit, 1)
			p.add(lineFree, -1)
		})
		p.storeAll(p.row("out", 0, 1), limits...)
	})
}

// threshold takes the level, then what the rest keep and set, then what those above it do.
func (p painter) threshold() {
	n, ones, zero, own := p.numbers(5), p.words(0x0101), p.words(0), p.take(3)
	x, above, rest := own[0], own[1], own[2]
	p.blocks(p.size(), func() {
		p.load(x, p.row("in", 0, 1))
		p.isAbove(above, x, n[0], ones)
		p.do(subBytes, above, zero, above)
		p.apply(opAnd, rest, x, n[1])
		p.do(orBits, rest, rest, n[2])
		p.apply(opAnd, x, x, n[3])
		p.do(orBits, x, x, n[4])
		p.apply(opXor, x, x, rest)
		p.apply(opAnd, x, x, above)
		p.apply(opXor, x, x, rest)
		p.store(p.row("out", 0, 1), x)
	})
}
