package main

// foldBytes combines a list of rows, two vectors at a time, starting from the first number.
func (p painter) foldBytes(op pixelOp) {
	neutral, results, x := p.numbers(1)[0], p.take(2), p.take(2)
	p.blocks(2*p.size(), func() {
		for _, v := range results {
			p.apply(opMove, v, neutral)
		}
		p.eachTap(1, func(row address) {
			p.loadAll(x, row)
			for i, v := range results {
				p.do(op, v, v, x[i])
			}
		})
		p.storeAll(p.row("out", 0, 1), results...)
	})
}

// medianOfNine sorts three groups of three. The median of all is then that of the greatest of their lows, the median of
// their middles, and the least of their highs.
func (p painter) medianOfNine() {
	all := p.take(10)
	p.set(lineTap, p.p("taps"))
	p.blocks(p.size(), func() {
		v, spare := append([]vec(nil), all[:9]...), all[9]
		order := func(i, j int) {
			p.do(minBytes, spare, v[i], v[j])
			p.do(maxBytes, v[j], v[i], v[j])
			v[i], spare = spare, v[i]
		}
		middle := func(i, j, k int) { // into j
			order(i, j)
			p.do(minBytes, v[j], v[j], v[k])
			p.do(maxBytes, v[j], v[j], v[i])
		}
		for i := range v {
			p.fetch(lineRow, address{base: lineTap, offset: 8 * i})
			p.load(v[i], address{base: lineRow, index: lineAt})
		}
		for i := 0; i < 9; i += 3 {
			order(i, i+1)
			order(i+1, i+2)
			order(i, i+1)
		}
		for i := 3; i < 9; i += 3 {
			p.do(maxBytes, v[0], v[0], v[i])
			p.do(minBytes, v[2], v[2], v[i+2])
		}
		middle(4, 1, 7)
		middle(0, 1, 2)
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
