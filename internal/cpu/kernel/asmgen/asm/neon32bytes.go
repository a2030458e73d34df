package asm

// neon32Integers has the instructions for bytes in lanes.
type neon32Integers struct {
	NEON32
	IntegerSetup
}

func (n neon32Integers) LoadBytes(d Vec, a Address, tail Field) {
	if tail != "" {
		n.lanes("vld1", 1, d, a)
	} else {
		n.LoadPart(d, a, 4)
	}
	n.Encode("vmovl.u8 q%d, d%d", d, 2*d)
	n.Encode("vmovl.u16 q%d, d%d", d, 2*d)
}

func (n neon32Integers) StoreBytes(a Address, vs []Vec, flip Vec, tail Field) {
	for i, v := range vs {
		n.Encode("vqmovun.s32 d%d, q%d", 2*int(vs[i&2])+i%2, v)
	}
	for i := 0; i < len(vs); i += 2 {
		n.Encode("vmovn.i16 d%d, q%d", 2*int(vs[0])+i/2, vs[i])
	}
	n.Apply(Xor, vs[0], vs[0], flip)

	if tail != "" {
		n.lanes("vst1", 1, vs[0], a)
		return
	}
	n.storePart(a, vs[0], 4*len(vs))
}

func (n neon32Integers) LoadShorts(d Vec, a Address) {
	n.LoadPart(d, a, 8)
	n.Encode("vmovl.u8 q%d, d%d", d, 2*d)
}

func (n neon32Integers) ShiftRight(d, s Vec, bits int) {
	n.Encode("vshr.u32 q%d, q%d, #%d", d, s, bits)
}
