package asm

// A LaneMachine can combine and exchange the lanes of vectors.
type LaneMachine interface {
	// StoreSums stores the sum of the lanes of each of four vectors, which it overwrites. All four are added in one order.
	StoreSums(a Address, vs []Vec, spare Vec)
	// SwapPairs exchanges each even lane with the next.
	SwapPairs(d, s Vec)
}

// StoreSums transposes as it adds, so that four sums take 11 or 13 instructions and not 24 or 32.
func (x x86) StoreSums(a Address, vs []Vec, spare Vec) {
	addZipped := func(d, s Vec) {
		x.arithmetic(ZipLow, spare, d, s)
		x.arithmetic(ZipHigh, d, d, s)
		x.arithmetic(Add, d, d, spare)
	}
	addZipped(vs[0], vs[2])
	addZipped(vs[1], vs[3])
	addZipped(vs[0], vs[1])

	sums, upperQuad := vs[0], "VEXTRACTF128"
	if x.width == "Z" {
		x.Emit("VEXTRACTF64X4 $1, Z%d, Y%d", sums, spare)
		x.Emit("VADDPS Y%d, Y%d, Y%[2]d", spare, sums)
		upperQuad = "VEXTRACTF32X4"
	}
	x.Emit("%s $1, Y%d, X%d", upperQuad, sums, spare)
	x.Emit("VADDPS X%d, X%d, X%[2]d", spare, sums)
	x.Emit("VMOVUPS X%d, %s", sums, x.a(a))
}

func (x x86) SwapPairs(d, s Vec) { x.Emit("VPERMILPS $0xb1, %s, %s", x.v(s), x.v(d)) }

func (n neon) StoreSums(a Address, vs []Vec, _ Vec) {
	n.instruction("faddp", "4s", vs[0], vs[0], vs[1])
	n.instruction("faddp", "4s", vs[2], vs[2], vs[3])
	n.instruction("faddp", "4s", vs[0], vs[0], vs[2])
	n.Store(a, vs[0])
}

func (n neon) SwapPairs(d, s Vec) { n.instruction("rev64", "4s", d, s) }

func (n NEON32) StoreSums(a Address, vs []Vec, _ Vec) {
	for _, v := range vs {
		n.Encode("vadd.f32 d%d, d%[1]d, d%d", 2*v, 2*v+1)
	}
	n.Encode("vpadd.f32 d%d, d%[1]d, d%d", 2*vs[0], 2*vs[1])
	n.Encode("vpadd.f32 d%d, d%d, d%d", 2*vs[0]+1, 2*vs[2], 2*vs[3])
	n.Store(a, vs[0])
}

func (n NEON32) SwapPairs(d, s Vec) { n.instruction("vrev64.32", d, s) }
