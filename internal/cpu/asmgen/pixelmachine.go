package main

import "fmt"

// A pixelOp is an operation on two vectors of integers. Bytes are unsigned.
type pixelOp int

const (
	minBytes pixelOp = iota
	maxBytes
	addBytes
	subBytes
	addBytesClamped
	subBytesClamped
	pickBytes // from the same 16 bytes of the first operand, by the second; 0 for an index of 128
	orBits
	addWords
	subWords
	minWords // signed, as is maxWords
	maxWords
	scaleWords // the signed product over 2¹⁵, rounded
	addInts
	mulInts
)

// A pixelUnary is an operation on one vector, some with a count of bits.
type pixelUnary int

const (
	absWords pixelUnary = iota
	intsToFloats
	floatsToInts // toward zero
	leftWords
	rightWords
	rightSignedWords
	leftInts
	rightInts
	rightSignedInts
)

// A pixelMachine emits the instructions of the kernels for images. A quad is 16 bytes, and a width is in bytes.
type pixelMachine interface {
	fetch(d reg, a address)
	// addShifted adds a register, shifted left by up to three bits.
	addShifted(d, s reg, bits int)
	// pattern sets each quad of d to the same bytes.
	pattern(d vec, bytes func(i int) int)
	do(op pixelOp, d, a, b vec)
	change(op pixelUnary, d, a vec, bits int)
	// mulAddWords adds a·b to d, and may change a.
	mulAddWords(d, a, b vec)
	// mulAddPairs adds to two vectors of words the bytes of a and b, times the signed bytes that alternate in weights.
	// It may change a and b. The words are in an order that only contractQuads undoes.
	mulAddPairs(d []vec, a, b, weights vec, spare []vec)
	// contractQuads is contract for words, but within each quad.
	contractQuads(d, b vec)
	// addNeighbours turns each two bytes of d into their sum, given a vector of ones.
	addNeighbours(d, ones vec)
	// highWords keeps the upper half of an unsigned product.
	highWords(d, by, spare vec)
	// expand loads whole vectors of bytes into vectors of wider elements.
	expand(d []vec, a address, width int)
	// expandOne loads bytes into one vector of words.
	expandOne(d vec, a address)
	// contract clamps the signed elements of d, then of b, into d: words to unsigned bytes, or ints to signed words.
	contract(d, b, spare vec, width int)
	// loadPlanes and storePlanes move a vector of pixels, with a channel in each of three or four consecutive
	// registers. There is one more spare than those, and storePlanes may change them all.
	loadPlanes(planes []vec, from reg, spare []vec)
	storePlanes(to reg, planes []vec, spare []vec)
	// gather loads four bytes from each of the offsets. It may change lineRow.
	gather(d vec, base reg, offsets, spare vec)
}

func (g *generator) pixelMachine() pixelMachine {
	if g.target.arch == "arm64" {
		return neonPixels{neon{g.listing}}
	}
	return x86Pixels{x86{g.listing, map[int]string{8: "Y", 16: "Z"}[g.lanes]}, g.lanes / 4}
}

type x86Pixels struct {
	x86
	quads int // in a vector
}

var (
	x86PixelOps = [...]string{
		minBytes: "VPMINUB", maxBytes: "VPMAXUB", addBytes: "VPADDB", subBytes: "VPSUBB", addBytesClamped: "VPADDUSB",
		subBytesClamped: "VPSUBUSB", pickBytes: "VPSHUFB", orBits: "VORPS", addWords: "VPADDW", subWords: "VPSUBW",
		minWords: "VPMINSW", maxWords: "VPMAXSW", scaleWords: "VPMULHRSW", addInts: "VPADDD", mulInts: "VPMULLD",
	}
	x86PixelUnaries = [...]string{
		absWords: "VPABSW", intsToFloats: "VCVTDQ2PS", floatsToInts: "VCVTTPS2DQ", leftWords: "VPSLLW",
		rightWords: "VPSRLW", rightSignedWords: "VPSRAW", leftInts: "VPSLLD", rightInts: "VPSRLD",
		rightSignedInts: "VPSRAD",
	}
)

func (x x86Pixels) fetch(d reg, a address) { x.emit("MOVQ %s, %s", x.a(a), x.s(d)) }

func (x x86Pixels) addShifted(d, s reg, bits int) {
	x.emit("LEAQ (%s)(%s*%d), %[1]s", x.s(d), x.s(s), 1<<bits)
}

// quadsOf returns the offset among the constants of so many quads that hold the same bytes.
func (l *listing) quadsOf(quads int, bytes func(i int) int) int {
	words := make([]uint32, 4*quads)
	for i := range 16 * quads {
		words[i/4] |= uint32(bytes(i%16)) << (8 * (i % 4))
	}
	return l.pool(words...)
}

func (x x86Pixels) pattern(d vec, bytes func(i int) int) {
	x.emit("VMOVUPS constants<>+%d(SB), %s", x.quadsOf(x.quads, bytes), x.v(d))
}

func (x x86Pixels) binary(mnemonic string, d, a, b vec) {
	x.emit("%s %s, %s, %s", mnemonic, x.v(b), x.v(a), x.v(d))
}

func (x x86Pixels) do(op pixelOp, d, a, b vec) { x.binary(x86PixelOps[op], d, a, b) }

func (x x86Pixels) change(op pixelUnary, d, a vec, bits int) {
	mnemonic := x86PixelUnaries[op]
	if op >= leftWords {
		mnemonic += fmt.Sprintf(" $%d,", bits)
	}
	x.emit("%s %s, %s", mnemonic, x.v(a), x.v(d))
}

func (x x86Pixels) mulAddWords(d, a, b vec) { x.binary("VPMULLW", a, a, b); x.do(addWords, d, d, a) }
func (x x86Pixels) highWords(d, by, _ vec)  { x.binary("VPMULHUW", d, d, by) }

func (x x86Pixels) mulAddPairs(d []vec, a, b, weights vec, spare []vec) {
	x.binary("VPUNPCKLBW", spare[0], a, b)
	x.binary("VPUNPCKHBW", a, a, b)
	for i, v := range []vec{spare[0], a} {
		x.binary("VPMADDUBSW", v, v, weights)
		x.do(addWords, d[i], d[i], v)
	}
}

func (x x86Pixels) contractQuads(d, b vec)    { x.binary("VPACKUSWB", d, d, b) }
func (x x86Pixels) addNeighbours(d, ones vec) { x.binary("VPMADDUBSW", d, d, ones) }

func (x x86Pixels) expand(d []vec, a address, width int) {
	for _, v := range d {
		x.emit("VPMOVZXB%s %s, %s", map[int]string{2: "W", 4: "D"}[width], x.a(a), x.v(v))
		a.offset += 16 * x.quads / width
	}
}

func (x x86Pixels) expandOne(d vec, a address) { x.expand([]vec{d}, a, 2) }

// contract undoes the way in which a pack alternates between its operands every eight bytes.
func (x x86Pixels) contract(d, b, spare vec, width int) {
	if x.binary(map[int]string{2: "VPACKUSWB", 4: "VPACKSSDW"}[width], d, d, b); x.quads == 2 {
		x.emit("VPERMQ $0xd8, %s, %[1]s", x.v(d))
		return
	}
	x.emit("VMOVUPS constants<>+%d(SB), %s", x.pool(0, 0, 2, 0, 4, 0, 6, 0, 1, 0, 3, 0, 5, 0, 7, 0), x.v(spare))
	x.binary("VPERMQ", d, spare, d)
}

// collect sets byte i of each quad of d to the one that source gives: a register among from, and a place in its quad.
func (x x86Pixels) collect(d vec, from []vec, spare vec, source func(i int) (register, place int)) {
	for r, v := range from {
		pattern := x.quadsOf(x.quads, func(i int) int {
			if register, place := source(i); register == r {
				return place
			}
			return 128
		})
		x.emit("VPSHUFB constants<>+%d(SB), %s, %s", pattern, x.v(v), x.v([]vec{d, spare}[min(r, 1)]))
		if r > 0 {
			x.do(orBits, d, d, spare)
		}
	}
}

// regroup sets quad i of d to the one that source gives.
func (x x86Pixels) regroup(d vec, from []vec, spare vec, source func(i int) (register, quad int)) {
	if x.quads == 2 {
		low, lowQuad := source(0)
		high, highQuad := source(1)
		x.binary(fmt.Sprintf("VPERM2I128 $%#x,", lowQuad|(2+highQuad)<<4), d, from[low], from[high])
		return
	}
	// The first step takes from two registers, and each other from one more.
	for r := 1; r < len(from); r++ {
		var order []uint32
		for i := range x.quads {
			register, quad := source(i)
			if register == r {
				quad += x.quads
			} else if r > 1 {
				quad = i
			}
			order = append(order, uint32(2*quad), 0, uint32(2*quad+1), 0)
		}
		if x.emit("VMOVUPS constants<>+%d(SB), %s", x.pool(order...), x.v([]vec{d, spare}[min(r-1, 1)])); r == 1 {
			x.binary("VPERMI2Q", d, from[0], from[1])
		} else {
			x.binary("VPERMT2Q", d, spare, from[r])
		}
	}
}

func (x x86Pixels) loadPlanes(planes []vec, from reg, spare []vec) {
	n := len(planes)
	for i, v := range planes {
		x.load(v, address{base: from, offset: 16 * x.quads * i})
	}
	for part := range n {
		x.regroup(spare[part], planes, spare[n], func(i int) (int, int) {
			return (i*n + part) / x.quads, (i*n + part) % x.quads
		})
	}
	for channel, v := range planes {
		x.collect(v, spare[:n], spare[n], func(i int) (int, int) { return (i*n + channel) / 16, (i*n + channel) % 16 })
	}
}

func (x x86Pixels) storePlanes(to reg, planes []vec, spare []vec) {
	n := len(planes)
	for part := range n {
		if half := []string{"L", "H"}[part%2]; n == 3 {
			x.collect(spare[part], planes, spare[n],
				func(i int) (int, int) { return (16*part + i) % n, (16*part + i) / n })
		} else {
			x.binary("VPUNPCK"+half+"BW", spare[part], planes[part&2], planes[part|1])
		}
	}
	if n == 4 {
		for part, v := range planes {
			x.binary("VPUNPCK"+[]string{"L", "H"}[part%2]+"WD", v, spare[part/2], spare[2+part/2])
		}
		planes, spare = spare, append(planes[:n:n], spare[n])
	}
	for i, v := range planes[:n] {
		x.regroup(v, spare[:n], spare[n], func(quad int) (int, int) {
			return (i*x.quads + quad) % n, (i*x.quads + quad) / n
		})
		x.store(address{base: to, offset: 16 * x.quads * i}, v)
	}
}

// gather loads the lanes one by one. VPGATHERDD is slower on AMD's cores.
func (x x86Pixels) gather(d vec, base reg, offsets, spare vec) {
	x.emit("VMOVUPS %s, lineArgs_offsets(AX)", x.v(offsets))
	for quad := range x.quads {
		to := []vec{d, spare}[min(quad, 1)]
		for lane := range 4 {
			if x.emit("MOVL (lineArgs_offsets+%d)(AX), %s", 16*quad+4*lane, x.s(lineRow)); lane == 0 {
				x.emit("VMOVD %s, X%d", x.a(address{base: base, index: lineRow}), to)
			} else {
				x.emit("VPINSRD $%d, %s, X%d, X%[3]d", lane, x.a(address{base: base, index: lineRow}), to)
			}
		}
		if quad > 0 {
			x.emit("VINSERTF%s $%d, X%d, %s, %[4]s", map[int]string{2: "128", 4: "32X4"}[x.quads], quad, to, x.v(d))
		}
	}
}

type neonPixels struct{ neon }

var (
	neonPixelOps = [...][2]string{
		minBytes: {"umin", "16b"}, maxBytes: {"umax", "16b"}, addBytes: {"add", "16b"}, subBytes: {"sub", "16b"},
		addBytesClamped: {"uqadd", "16b"}, subBytesClamped: {"uqsub", "16b"}, orBits: {"orr", "16b"},
		addWords: {"add", "8h"}, subWords: {"sub", "8h"}, minWords: {"smin", "8h"}, maxWords: {"smax", "8h"},
		scaleWords: {"sqrdmulh", "8h"}, addInts: {"add", "4s"}, mulInts: {"mul", "4s"},
	}
	neonPixelUnaries = [...][2]string{
		absWords: {"abs", "8h"}, intsToFloats: {"scvtf", "4s"}, floatsToInts: {"fcvtzs", "4s"},
		leftWords: {"shl", "8h"}, rightWords: {"ushr", "8h"}, rightSignedWords: {"sshr", "8h"},
		leftInts: {"shl", "4s"}, rightInts: {"ushr", "4s"}, rightSignedInts: {"sshr", "4s"},
	}
)

func (n neonPixels) fetch(d reg, a address) { n.emit("MOVD %d(R%d), R%d", a.offset, a.base, d) }

func (n neonPixels) addShifted(d, s reg, bits int) { n.emit("ADD R%d<<%d, R%d", s, bits, d) }

func (n neonPixels) pattern(d vec, bytes func(i int) int) {
	n.encode("ldr q%d, [x14, #%d]", d, n.quadsOf(1, bytes))
}

func (n neonPixels) do(op pixelOp, d, a, b vec) {
	if op == pickBytes {
		n.encode("tbl v%d.16b, {v%d.16b}, v%d.16b", d, a, b)
		return
	}
	n.instruction(neonPixelOps[op][0], neonPixelOps[op][1], d, a, b)
}

func (n neonPixels) change(op pixelUnary, d, a vec, bits int) {
	if name := neonPixelUnaries[op]; op >= leftWords {
		n.encode("%s v%d.%s, v%d.%[3]s, #%[5]d", name[0], d, name[1], a, bits)
	} else {
		n.instruction(name[0], name[1], d, a)
	}
}

func (n neonPixels) mulAddWords(d, a, b vec) { n.instruction("mla", "8h", d, a, b) }

func (n neonPixels) mulAddPairs(d []vec, a, b, weights vec, spare []vec) {
	weight, wide := spare[0], spare[1]
	for i, v := range []vec{a, b} {
		n.encode("dup v%d.8b, v%d.b[%d]", weight, weights, i)
		n.encode("sxtl v%d.8h, v%[1]d.8b", weight)
		n.encode("uxtl v%d.8h, v%d.8b", wide, v)
		n.encode("uxtl2 v%d.8h, v%[1]d.16b", v)
		n.mulAddWords(d[0], wide, weight)
		n.mulAddWords(d[1], v, weight)
	}
}

func (n neonPixels) contractQuads(d, b vec) { n.contract(d, b, 0, 2) }
func (n neonPixels) addNeighbours(d, _ vec) { n.encode("uaddlp v%d.8h, v%[1]d.16b", d) }

func (n neonPixels) highWords(d, by, spare vec) {
	n.encode("umull v%d.4s, v%d.4h, v%d.4h", spare, d, by)
	n.encode("umull2 v%d.4s, v%[1]d.8h, v%d.8h", d, by)
	n.instruction("uzp2", "8h", d, spare, d)
}

func (n neonPixels) expand(d []vec, a address, width int) {
	double := func(low, high vec, to, half, whole string) {
		n.encode("uxtl2 v%d.%s, v%d.%s", high, to, low, whole)
		n.encode("uxtl v%d.%s, v%[1]d.%[3]s", low, to, half)
	}
	for ; len(d) > 0; d, a.offset = d[width:], a.offset+16 {
		n.load(d[0], a)
		if double(d[0], d[width/2], "8h", "8b", "16b"); width == 4 {
			double(d[0], d[1], "4s", "4h", "8h")
			double(d[2], d[3], "4s", "4h", "8h")
		}
	}
}

func (n neonPixels) expandOne(d vec, a address) {
	n.encode("ldr d%d, %s", d, n.a(a, 8))
	n.encode("uxtl v%d.8h, v%[1]d.8b", d)
}

func (n neonPixels) contract(d, b, _ vec, width int) {
	form := map[int][4]string{2: {"sqxtun", "8b", "16b", "8h"}, 4: {"sqxtn", "4h", "8h", "4s"}}[width]
	n.encode("%s v%d.%s, v%[2]d.%[4]s", form[0], d, form[1], form[3])
	n.encode("%s2 v%d.%s, v%d.%s", form[0], d, form[2], b, form[3])
}

func (n neonPixels) planes(mnemonic string, planes []vec, at reg) {
	n.encode("%s%d {v%d.16b-v%d.16b}, [x%d]", mnemonic, len(planes), planes[0], planes[len(planes)-1], at)
}

func (n neonPixels) loadPlanes(planes []vec, from reg, _ []vec) { n.planes("ld", planes, from) }
func (n neonPixels) storePlanes(to reg, planes []vec, _ []vec)  { n.planes("st", planes, to) }

func (n neonPixels) gather(d vec, base reg, offsets, _ vec) {
	for lane := range 4 {
		n.encode("umov w15, v%d.s[%d]", offsets, lane)
		n.emit("ADD R%d, R15", base)
		n.encode("ld1 {v%d.s}[%d], [x15]", d, lane)
	}
}
