package main

import "fmt"

// x86Pixels is the pixelMachine of AVX2 and AVX-512.
type x86Pixels struct {
	x86
	quads int // in a vector
}

var (
	x86PixelOps = [...]string{
		minBytes: "VPMINUB", maxBytes: "VPMAXUB", addBytes: "VPADDB", subBytes: "VPSUBB",
		addBytesSaturating: "VPADDUSB",
		subBytesSaturating: "VPSUBUSB", shuffleBytes: "VPSHUFB", orBits: "VORPS", addWords: "VPADDW",
		subWords: "VPSUBW",
		maxWords: "VPMAXSW", mulQ15Words: "VPMULHRSW", addInts: "VPADDD", mulInts: "VPMULLD",
	}

	// By the bytes in a wide element.
	x86Widens  = map[int]string{2: "VPMOVZXBW", 4: "VPMOVZXBD"}
	x86Narrows = map[int]string{2: "VPACKUSWB", 4: "VPACKSSDW"}
	// By the quads in a vector.
	x86QuadInserts = map[int]string{2: "VINSERTF128", 4: "VINSERTF32X4"}
	// For the low half, and the high.
	x86ZipBytes = [2]string{"VPUNPCKLBW", "VPUNPCKHBW"}
	x86ZipWords = [2]string{"VPUNPCKLWD", "VPUNPCKHWD"}

	x86PixelUnaries = [...]string{
		absWords: "VPABSW", floatsToInts: "VCVTTPS2DQ", shlWords: "VPSLLW",
		shrWords: "VPSRLW", sarWords: "VPSRAW", shlInts: "VPSLLD", shrInts: "VPSRLD",
		sarInts: "VPSRAD",
	}
)

func (x x86Pixels) addShifted(d, s reg, bits int) {
	x.emit("LEAQ (%s)(%s*%d), %[1]s", x.s(d), x.s(s), 1<<bits)
}

func (x x86Pixels) loadShuffle(d vec, bytes func(i int) int) {
	x.emit("VMOVUPS constants<>+%d(SB), %s", x.quadsOf(x.quads, bytes), x.v(d))
}

func (x x86Pixels) binary(mnemonic string, d, a, b vec) {
	x.emit("%s %s, %s, %s", mnemonic, x.v(b), x.v(a), x.v(d))
}

func (x x86Pixels) binaryOp(op pixelOp, d, a, b vec) { x.binary(x86PixelOps[op], d, a, b) }

func (x x86Pixels) unaryOp(op pixelUnary, d, a vec, bits int) {
	mnemonic := x86PixelUnaries[op]
	if op >= shlWords {
		mnemonic += fmt.Sprintf(" $%d,", bits)
	}
	x.emit("%s %s, %s", mnemonic, x.v(a), x.v(d))
}

func (x x86Pixels) mulAddWords(d, a, b vec) {
	x.binary("VPMULLW", a, a, b)
	x.binaryOp(addWords, d, d, a)
}

func (x x86Pixels) mulHighWords(d, by, _ vec) { x.binary("VPMULHUW", d, d, by) }

func (x x86Pixels) loadPairWeights(d []vec, a address) { x.loadOne(d[0], a) }
func (x x86Pixels) pairsAreSigned() bool               { return false }

func (x x86Pixels) mulAddPairs(d []vec, a, b vec, weights []vec, spare vec) {
	x.binary("VPUNPCKLBW", spare, a, b)
	x.binary("VPUNPCKHBW", a, a, b)
	for i, v := range []vec{spare, a} {
		x.binary("VPMADDUBSW", v, v, weights[0])
		x.binaryOp(addWords, d[i], d[i], v)
	}
}

func (x x86Pixels) narrowQuads(d, b vec)    { x.binary("VPACKUSWB", d, d, b) }
func (x x86Pixels) addPairwise(d, ones vec) { x.binary("VPMADDUBSW", d, d, ones) }

func (x x86Pixels) loadWidened(d []vec, a address, width int) {
	for _, v := range d {
		x.emit("%s %s, %s", x86Widens[width], x.a(a), x.v(v))
		a.offset += 16 * x.quads / width
	}
}

func (x x86Pixels) loadWidenedOne(d vec, a address) { x.loadWidened([]vec{d}, a, 2) }

// narrow undoes the way in which a pack alternates between its operands every eight bytes.
func (x x86Pixels) narrow(d, b, spare vec, width int) {
	x.binary(x86Narrows[width], d, d, b)
	if x.quads == 2 {
		x.emit("VPERMQ $0xd8, %s, %[1]s", x.v(d))
		return
	}
	x.emit("VMOVUPS constants<>+%d(SB), %s", x.pool(0, 0, 2, 0, 4, 0, 6, 0, 1, 0, 3, 0, 5, 0, 7, 0), x.v(spare))
	x.binary("VPERMQ", d, spare, d)
}

// shuffleAcross sets byte i of each quad of d to the one that source gives: a register among from, and a place in its
// quad.
func (x x86Pixels) shuffleAcross(d vec, from []vec, spare vec, source func(i int) (register, place int)) {
	for r, v := range from {
		shuffle := x.quadsOf(x.quads, func(i int) int {
			if register, place := source(i); register == r {
				return place
			}
			return 128
		})
		if r == 0 {
			x.emit("VPSHUFB constants<>+%d(SB), %s, %s", shuffle, x.v(v), x.v(d))
			continue
		}
		x.emit("VPSHUFB constants<>+%d(SB), %s, %s", shuffle, x.v(v), x.v(spare))
		x.binaryOp(orBits, d, d, spare)
	}
}

// permuteQuads sets quad i of d to the one that source gives.
func (x x86Pixels) permuteQuads(d vec, from []vec, spare vec, source func(i int) (register, quad int)) {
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
		if r == 1 {
			x.emit("VMOVUPS constants<>+%d(SB), %s", x.pool(order...), x.v(d))
			x.binary("VPERMI2Q", d, from[0], from[1])
		} else {
			x.emit("VMOVUPS constants<>+%d(SB), %s", x.pool(order...), x.v(spare))
			x.binary("VPERMT2Q", d, spare, from[r])
		}
	}
}

// loadDeinterleaved takes two steps, since a byte shuffle stays within its quad. The first moves the quads that hold
// the same 16 pixels to the same place in n registers, and the second sorts their bytes by channel.
func (x x86Pixels) loadDeinterleaved(planes []vec, from reg, spare []vec) {
	n := len(planes)
	for i, v := range planes {
		x.load(v, address{base: from, offset: 16 * x.quads * i})
	}
	for part := range n {
		x.permuteQuads(spare[part], planes, spare[n], func(i int) (int, int) {
			return (i*n + part) / x.quads, (i*n + part) % x.quads
		})
	}
	for channel, v := range planes {
		x.shuffleAcross(v, spare[:n], spare[n], func(i int) (int, int) {
			return (i*n + channel) / 16, (i*n + channel) % 16
		})
	}
}

// storeInterleaved is the reverse. Four channels need no shuffle, but two rounds of unpacking.
func (x x86Pixels) storeInterleaved(to reg, planes []vec, spare []vec) {
	n := len(planes)
	for part := range n {
		if n == 3 {
			x.shuffleAcross(spare[part], planes, spare[n],
				func(i int) (int, int) { return (16*part + i) % n, (16*part + i) / n })
		} else {
			x.binary(x86ZipBytes[part%2], spare[part], planes[part&2], planes[part|1])
		}
	}
	if n == 4 {
		for part, v := range planes {
			x.binary(x86ZipWords[part%2], v, spare[part/2], spare[2+part/2])
		}
		planes, spare = spare, append(planes[:n:n], spare[n])
	}
	for i, v := range planes[:n] {
		x.permuteQuads(v, spare[:n], spare[n], func(quad int) (int, int) {
			return (i*x.quads + quad) % n, (i*x.quads + quad) / n
		})
		x.store(address{base: to, offset: 16 * x.quads * i}, v)
	}
}

// gather loads the lanes one by one. VPGATHERDD is slower on AMD's cores.
func (x x86Pixels) gather(d vec, base reg, offsets, spare vec) {
	x.emit("VMOVUPS %s, rowArgs_gatherOffsets(AX)", x.v(offsets))
	for quad := range x.quads {
		to := spare
		if quad == 0 {
			to = d
		}
		for lane := range 4 {
			x.emit("MOVL (rowArgs_gatherOffsets+%d)(AX), %s", 16*quad+4*lane, x.s(pixelRow))
			if lane == 0 {
				x.emit("VMOVD %s, X%d", x.a(address{base: base, index: pixelRow}), to)
			} else {
				x.emit("VPINSRD $%d, %s, X%d, X%[3]d", lane, x.a(address{base: base, index: pixelRow}), to)
			}
		}
		if quad > 0 {
			x.emit("%s $%d, X%d, %s, %[4]s", x86QuadInserts[x.quads], quad, to, x.v(d))
		}
	}
}
