package main

import "fmt"

// x86Pixels is the pixelMachine of AVX2 and AVX-512.
type x86Pixels struct {
	x86
	quads int // in a vector
}

var (
	x86PixelOps = [...]string{
		minBytes: "VPMINUB", maxBytes: "VPMAXUB", addBytes: "VPADDB", subBytes: "VPSUBB", addBytesClamped: "VPADDUSB",
		subBytesClamped: "VPSUBUSB", pickBytes: "VPSHUFB", orBits: "VORPS", addWords: "VPADDW", subWords: "VPSUBW",
		maxWords: "VPMAXSW", scaleWords: "VPMULHRSW", addInts: "VPADDD", mulInts: "VPMULLD",
	}
	x86PixelUnaries = [...]string{
		absWords: "VPABSW", floatsToInts: "VCVTTPS2DQ", leftWords: "VPSLLW",
		rightWords: "VPSRLW", rightSignedWords: "VPSRAW", leftInts: "VPSLLD", rightInts: "VPSRLD",
		rightSignedInts: "VPSRAD",
	}
)

func (x x86Pixels) addShifted(d, s reg, bits int) {
	x.emit("LEAQ (%s)(%s*%d), %[1]s", x.s(d), x.s(s), 1<<bits)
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
