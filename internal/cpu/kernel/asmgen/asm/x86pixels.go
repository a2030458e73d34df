package asm

import "fmt"

// x86Pixels is the PixelMachine of AVX2 and AVX-512.
type x86Pixels struct {
	x86
	quads int // in a vector
}

var (
	x86PixelOps = [...]string{
		MinBytes: "VPMINUB", MaxBytes: "VPMAXUB", AddBytes: "VPADDB", SubBytes: "VPSUBB",
		AddBytesSaturating: "VPADDUSB",
		SubBytesSaturating: "VPSUBUSB", ShuffleBytes: "VPSHUFB", OrBits: "VORPS", AddWords: "VPADDW",
		SubWords: "VPSUBW",
		MaxWords: "VPMAXSW", MulQ15Words: "VPMULHRSW", AddInts: "VPADDD", MulInts: "VPMULLD",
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
		AbsWords: "VPABSW", FloatsToInts: "VCVTTPS2DQ", ShlWords: "VPSLLW",
		ShrWords: "VPSRLW", SarWords: "VPSRAW", ShlInts: "VPSLLD", ShrInts: "VPSRLD",
		SarInts: "VPSRAD",
	}
)

func (x x86Pixels) AddShifted(d, s Reg, bits int) {
	x.Emit("LEAQ (%s)(%s*%d), %[1]s", x.s(d), x.s(s), 1<<bits)
}

func (x x86Pixels) LoadShuffle(d Vec, bytes func(i int) int) {
	x.Emit("VMOVUPS constants<>+%d(SB), %s", x.quadsOf(x.quads, bytes), x.v(d))
}

func (x x86Pixels) binary(mnemonic string, d, a, b Vec) {
	x.Emit("%s %s, %s, %s", mnemonic, x.v(b), x.v(a), x.v(d))
}

func (x x86Pixels) BinaryOp(op PixelOp, d, a, b Vec) { x.binary(x86PixelOps[op], d, a, b) }

func (x x86Pixels) UnaryOp(op PixelUnary, d, a Vec, bits int) {
	mnemonic := x86PixelUnaries[op]
	if op >= ShlWords {
		mnemonic += fmt.Sprintf(" $%d,", bits)
	}
	x.Emit("%s %s, %s", mnemonic, x.v(a), x.v(d))
}

func (x x86Pixels) MulAddWords(d, a, b Vec) {
	x.binary("VPMULLW", a, a, b)
	x.BinaryOp(AddWords, d, d, a)
}

func (x x86Pixels) MulHighWords(d, by, _ Vec) { x.binary("VPMULHUW", d, d, by) }

func (x x86Pixels) LoadPairWeights(d []Vec, a Address) { x.LoadOne(d[0], a) }
func (x x86Pixels) PairsAreSigned() bool               { return false }

func (x x86Pixels) MulAddPairs(d []Vec, a, b Vec, weights []Vec, spare Vec) {
	x.binary("VPUNPCKLBW", spare, a, b)
	x.binary("VPUNPCKHBW", a, a, b)
	for i, v := range []Vec{spare, a} {
		x.binary("VPMADDUBSW", v, v, weights[0])
		x.BinaryOp(AddWords, d[i], d[i], v)
	}
}

func (x x86Pixels) NarrowQuads(d, b Vec)    { x.binary("VPACKUSWB", d, d, b) }
func (x x86Pixels) AddPairwise(d, ones Vec) { x.binary("VPMADDUBSW", d, d, ones) }

func (x x86Pixels) LoadWidened(d []Vec, a Address, width int) {
	for _, v := range d {
		x.Emit("%s %s, %s", x86Widens[width], x.a(a), x.v(v))
		a.Offset += 16 * x.quads / width
	}
}

func (x x86Pixels) LoadWidenedOne(d Vec, a Address) { x.LoadWidened([]Vec{d}, a, 2) }

// Narrow undoes the way in which a pack alternates between its operands every eight bytes.
func (x x86Pixels) Narrow(d, b, spare Vec, width int) {
	x.binary(x86Narrows[width], d, d, b)
	if x.quads == 2 {
		x.Emit("VPERMQ $0xd8, %s, %[1]s", x.v(d))
		return
	}
	x.Emit("VMOVUPS constants<>+%d(SB), %s", x.pool(0, 0, 2, 0, 4, 0, 6, 0, 1, 0, 3, 0, 5, 0, 7, 0), x.v(spare))
	x.binary("VPERMQ", d, spare, d)
}

// shuffleAcross sets byte i of each quad of d to the one that source gives: a register among from, and a place in its
// quad.
func (x x86Pixels) shuffleAcross(d Vec, from []Vec, spare Vec, source func(i int) (register, place int)) {
	for r, v := range from {
		shuffle := x.quadsOf(x.quads, func(i int) int {
			if register, place := source(i); register == r {
				return place
			}
			return 128
		})
		if r == 0 {
			x.Emit("VPSHUFB constants<>+%d(SB), %s, %s", shuffle, x.v(v), x.v(d))
			continue
		}
		x.Emit("VPSHUFB constants<>+%d(SB), %s, %s", shuffle, x.v(v), x.v(spare))
		x.BinaryOp(OrBits, d, d, spare)
	}
}

// permuteQuads sets quad i of d to the one that source gives.
func (x x86Pixels) permuteQuads(d Vec, from []Vec, spare Vec, source func(i int) (register, quad int)) {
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
			x.Emit("VMOVUPS constants<>+%d(SB), %s", x.pool(order...), x.v(d))
			x.binary("VPERMI2Q", d, from[0], from[1])
		} else {
			x.Emit("VMOVUPS constants<>+%d(SB), %s", x.pool(order...), x.v(spare))
			x.binary("VPERMT2Q", d, spare, from[r])
		}
	}
}

// LoadDeinterleaved takes two steps, since a byte shuffle stays within its quad. The first moves the quads that hold
// the same 16 pixels to the same place in n registers, and the second sorts their bytes by channel.
func (x x86Pixels) LoadDeinterleaved(planes []Vec, from Reg, spare []Vec) {
	n := len(planes)
	for i, v := range planes {
		x.Load(v, Address{Base: from, Offset: 16 * x.quads * i})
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

// StoreInterleaved is the reverse. Four channels need no shuffle, but two rounds of unpacking.
func (x x86Pixels) StoreInterleaved(to Reg, planes []Vec, spare []Vec) {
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
		x.Store(Address{Base: to, Offset: 16 * x.quads * i}, v)
	}
}

// Gather loads the lanes one by one. VPGATHERDD is slower on AMD's cores.
func (x x86Pixels) Gather(d Vec, base Reg, offsets, spare Vec, scratch Reg) {
	x.Emit("VMOVUPS %s, rowArgs_gatherOffsets(AX)", x.v(offsets))
	for quad := range x.quads {
		to := spare
		if quad == 0 {
			to = d
		}
		for lane := range 4 {
			x.Emit("MOVL (rowArgs_gatherOffsets+%d)(AX), %s", 16*quad+4*lane, x.s(scratch))
			if lane == 0 {
				x.Emit("VMOVD %s, X%d", x.a(Address{Base: base, Index: scratch}), to)
			} else {
				x.Emit("VPINSRD $%d, %s, X%d, X%[3]d", lane, x.a(Address{Base: base, Index: scratch}), to)
			}
		}
		if quad > 0 {
			x.Emit("%s $%d, X%d, %s, %[4]s", x86QuadInserts[x.quads], quad, to, x.v(d))
		}
	}
}
