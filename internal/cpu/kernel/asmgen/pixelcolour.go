package main

func (p painter) split(channels int) {
	planes, spare := p.take(channels), p.take(channels+1)
	p.blocks(p.size(), func() {
		p.loadPlanes(planes, p.row("in", 0, channels).base, spare)
		for i, v := range planes {
			p.store(p.row("out", i, 1), v)
		}
	})
}

func (p painter) join(channels int) {
	planes, spare := p.take(channels), p.take(channels+1)
	p.blocks(p.size(), func() {
		for i, v := range planes {
			p.load(v, p.row("in", i, 1))
		}
		p.storePlanes(p.row("out", 0, channels).base, planes, spare)
	})
}

// A chromaForm says how a row of chroma lies.
type chromaForm int

const (
	chromaPairs  chromaForm = iota // two bytes side by side for two pixels
	chromaHalves                   // a byte in each of two rows for two pixels
	chromaWhole                    // a byte in each of two rows for each pixel
)

// decode turns luma and chroma into pixels. An element is a pair of pixels, and so a word of luma: the even
// pixels are the low bytes and the odd ones the high, which lines both up with their chroma. The numbers are black, the
// weight of luma, and two weights of chroma for each plane. Operands have seven binary places, and weights thirteen.
func (p painter) decode(form chromaForm, channels int) {
	planes, n, lowBytes, own := p.take(channels), p.numbers(2), p.words(0x7f80), p.take(8)
	luma, first, second, odd, term := own[:2], own[2:4], own[4:6], own[6], own[7]
	// part puts the even and the odd bytes of pair[0] in the two registers, with seven binary places.
	part := func(pair []vec) {
		p.change(rightWords, pair[1], pair[0], 1)
		p.change(leftWords, pair[0], pair[0], 7)
		for _, v := range pair {
			p.apply(opAnd, v, v, lowBytes)
		}
	}
	sides := 1
	if form == chromaWhole {
		sides = 2
	}
	p.blocks(p.size()/2, func() {
		p.load(luma[0], p.row("in", 0, 2))
		p.do(subBytesClamped, luma[0], luma[0], n[0])
		part(luma)
		p.constant(term, 0x00100010) // a half, with the five places of a product
		for _, v := range luma {
			p.do(scaleWords, v, v, n[1])
			p.do(addWords, v, v, term)
		}
		p.constant(term, 0x40004000)
		if form == chromaPairs {
			p.load(first[0], p.row("in", 1, 2))
			part([]vec{first[0], second[0]})
		}
		for i, chroma := range [][]vec{first, second} {
			switch form {
			case chromaHalves:
				p.expandOne(chroma[0], p.row("in", 1+i, 1))
				p.change(leftWords, chroma[0], chroma[0], 7)
			case chromaWhole:
				p.load(chroma[0], p.row("in", 1+i, 2))
				part(chroma)
			}
			for _, v := range chroma[:sides] {
				p.do(subWords, v, v, term)
			}
		}
		for plane, even := range planes[:3] {
			sums := []vec{even, odd}
			for side, v := range sums[:sides] {
				for i, to := range []vec{v, term} {
					p.splat(to, p.item("numbers", 8+8*plane+4*i))
					p.do(scaleWords, to, to, [][]vec{first, second}[i][side])
				}
				p.do(addWords, v, v, term)
			}
			p.do(addWords, odd, sums[sides-1], luma[1])
			p.do(addWords, even, even, luma[0])
			for _, v := range sums {
				p.change(rightSignedWords, v, v, 5)
			}
			p.contractQuads(even, odd)
		}
		p.pattern(term, func(i int) int { return i/2 + i%2*8 })
		for _, v := range planes[:3] {
			p.do(pickBytes, v, v, term)
		}
		if channels == 4 {
			p.constant(planes[3], 0xffffffff)
		}
		p.storePlanes(p.row("out", 0, 2*channels).base, planes, own)
	})
}
