package asm

import "slices"

// A StoredHalvesMachine converts between halves in memory and float32 in registers. It rounds to the nearest, and keeps
// denormal halves whatever the thread's mode is. 32-bit NEON is not one, since its conversions are optional.
type StoredHalvesMachine interface {
	// LoadHalves and StoreHalves move the consecutive halves of some vectors. A store overwrites the vectors.
	LoadHalves(vs []Vec, a Address)
	StoreHalves(a Address, vs []Vec)
	// LoadHalf and StoreHalf move the first lane.
	LoadHalf(d Vec, a Address)
	StoreHalf(a Address, s Vec)
}

// These are the instructions of F16C, which every processor with AVX2 has.

func (x x86) LoadHalves(vs []Vec, a Address) {
	for _, v := range vs {
		x.Emit("VCVTPH2PS %s, %s", x.a(a), x.v(v))
		a.Offset += 2 * x.lanes()
	}
}

func (x x86) StoreHalves(a Address, vs []Vec) {
	for _, v := range vs {
		x.Emit("VCVTPS2PH $0, %s, %s", x.v(v), x.a(a))
		a.Offset += 2 * x.lanes()
	}
}

func (x x86) LoadHalf(d Vec, a Address) {
	x.Emit("VPBROADCASTW %s, X%d", x.a(a), d)
	x.Emit("VCVTPH2PS X%d, X%[1]d", d)
}

func (x x86) StoreHalf(a Address, s Vec) {
	x.Emit("VCVTPS2PH $0, X%d, X%[1]d", s)
	x.Emit("VPEXTRW $0, X%d, %s", s, x.a(a))
}

// LoadHalves does all its loads first, for the cores that run in order.
func (n neon) LoadHalves(vs []Vec, a Address) {
	for pair := range slices.Chunk(vs, 2) {
		n.LoadPart(pair[len(pair)-1], a, 8*len(pair))
		a.Offset += 16
	}
	for pair := range slices.Chunk(vs, 2) {
		n.Encode("fcvtl v%d.4s, v%d.4h", pair[0], pair[len(pair)-1])
		if len(pair) == 2 {
			n.Encode("fcvtl2 v%d.4s, v%[1]d.8h", pair[1])
		}
	}
}

func (n neon) StoreHalves(a Address, vs []Vec) {
	for pair := range slices.Chunk(vs, 2) {
		n.Encode("fcvtn v%d.4h, v%[1]d.4s", pair[0])
		if len(pair) == 2 {
			n.Encode("fcvtn2 v%d.8h, v%d.4s", pair[0], pair[1])
		}
	}
	for pair := range slices.Chunk(vs, 2) {
		size := 8 * len(pair)
		n.Encode("str %s%d, %s", neonSizes[size], pair[0], n.a(a, size))
		a.Offset += size
	}
}

func (n neon) LoadHalf(d Vec, a Address) {
	n.LoadPart(d, a, 2)
	n.Encode("fcvt s%d, h%[1]d", d)
}

func (n neon) StoreHalf(a Address, s Vec) {
	n.Encode("fcvt h%d, s%[1]d", s)
	n.Encode("str h%d, %s", s, n.a(a, 2))
}
