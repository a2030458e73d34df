package asm

// A LookUpMachine replaces 4-bit values with the float32 that they stand for in a table of 16. 32-bit NEON is not one, since it
// lacks the registers.
type LookUpMachine interface {
	// TableVectors returns how many consecutive registers the other two methods need.
	TableVectors() int
	LoadTable(table []Vec, a Address)
	// LookUp takes the four bits from a shift on, in each lane of words.
	LookUp(d, words Vec, shift int, table []Vec)
}

func (AVX512) TableVectors() int { return 1 }

func (x AVX512) LoadTable(table []Vec, a Address) { x.Load(table[0], a) }

func (x AVX512) LookUp(d, words Vec, shift int, table []Vec) {
	x.Emit("VPSRLD $%d, %s, %s", shift, x.v(words), x.v(d))
	x.Emit("VPERMPS %s, %s, %[2]s", x.v(table[0]), x.v(d))
}

// TableVectors counts the two halves of the table, and a result from each.
func (avx2) TableVectors() int { return 4 }

func (x avx2) LoadTable(table []Vec, a Address) {
	x.Load(table[0], a)
	a.Offset += 32
	x.Load(table[1], a)
}

func (x avx2) LookUp(d, words Vec, shift int, table []Vec) {
	halves, results := table[:2], table[2:]
	x.Emit("VPSRLD $%d, %s, %s", shift, x.v(words), x.v(d))
	for i, half := range halves {
		x.Emit("VPERMPS %s, %s, %s", x.v(half), x.v(d), x.v(results[i]))
	}
	x.Emit("VPSLLD $28, %s, %[1]s", x.v(d)) // the sign then chooses
	x.Emit("VBLENDVPS %s, %s, %s, %[1]s", x.v(d), x.v(results[1]), x.v(results[0]))
}

// TableVectors counts the table, and three constants that make the places of an entry's four bytes from its number.
func (neon) TableVectors() int { return 7 }

func (n neon) LoadTable(table []Vec, a Address) {
	n.point(a)
	n.Encode("ld1 %s, [x15]", vectorList(table[:4]))
	for i, bits := range []uint32{15, 0x04040404, 0x03020100} {
		n.Constant(table[4+i], bits)
	}
}

func (n neon) LookUp(d, words Vec, shift int, table []Vec) {
	mask, firstByte, eachByte := table[4], table[5], table[6]
	if shift > 0 {
		n.Encode("ushr v%d.4s, v%d.4s, #%d", d, words, shift)
		words = d
	}
	n.Apply(And, d, words, mask)
	n.Apply(MulInt, d, d, firstByte)
	n.Apply(Xor, d, d, eachByte)
	n.Encode("tbl v%d.16b, %s, v%[1]d.16b", d, vectorList(table[:4]))
}
