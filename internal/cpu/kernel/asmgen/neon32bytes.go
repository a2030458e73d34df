package main

// neon32Integers has the instructions for bytes in lanes.
type neon32Integers struct{ neon32 }

func (n neon32Integers) loadBytes(d vec, a address, tail field) {
	if tail != "" {
		n.lanes("vld1", 1, d, a)
	} else {
		n.loadPart(d, a, 4)
	}
	n.encode("vmovl.u8 q%d, d%d", d, 2*d)
	n.encode("vmovl.u16 q%d, d%d", d, 2*d)
}

func (n neon32Integers) storeBytes(a address, vs []vec, flip vec, tail field) {
	for i, v := range vs {
		n.encode("vqmovun.s32 d%d, q%d", 2*int(vs[i&2])+i%2, v)
	}
	for i := 0; i < len(vs); i += 2 {
		n.encode("vmovn.i16 d%d, q%d", 2*int(vs[0])+i/2, vs[i])
	}
	n.apply(opXor, vs[0], vs[0], flip)

	if tail != "" {
		n.lanes("vst1", 1, vs[0], a)
		return
	}
	n.storePart(a, vs[0], 4*len(vs))
}

func (n neon32Integers) loadShorts(d vec, a address) {
	n.loadPart(d, a, 8)
	n.encode("vmovl.u8 q%d, d%d", d, 2*d)
}

func (n neon32Integers) shiftRight(d, s vec, bits int) {
	n.encode("vshr.u32 q%d, q%d, #%d", d, s, bits)
}
