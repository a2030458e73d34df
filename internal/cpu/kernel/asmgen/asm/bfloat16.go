package asm

import "slices"

// A BFloat16Machine rounds float32 to bfloat16, on a target that has the extension for that.
type BFloat16Machine interface {
	// StoreBFloat16 stores the lanes of some vectors, and overwrites those.
	StoreBFloat16(a Address, vs []Vec)
}

// StoreBFloat16 implements BFloat16Machine.
func (x AVX512) StoreBFloat16(a Address, vs []Vec) {
	for pair := range slices.Chunk(vs, 2) {
		if len(pair) == 2 {
			x.Encode("vcvtne2ps2bf16 %%zmm%d, %%zmm%d, %%zmm%[1]d", pair[0], pair[1])
			x.Store(a, pair[0])
		} else {
			x.Encode("vcvtneps2bf16 %%zmm%d, %%ymm%[1]d", pair[0])
			x.Emit("VMOVUPS Y%d, %s", pair[0], x.a(a))
		}
		a.Offset += 4 * x.lanes()
	}
}

func (n neon) StoreBFloat16(a Address, vs []Vec) {
	for pair := range slices.Chunk(vs, 2) {
		n.Encode("bfcvtn v%d.4h, v%[1]d.4s", pair[0])
		if len(pair) == 2 {
			n.Encode("bfcvtn2 v%d.8h, v%d.4s", pair[0], pair[1])
		}
		size := 8 * len(pair)
		n.Encode("str %s%d, %s", neonSizes[size], pair[0], n.a(a, size))
		a.Offset += size
	}
}

// WithPairDots returns the machine whose multiply-adds in a product take two bfloat16 in each lane, and add both products.
func (x AVX512) WithPairDots() Machine { return pairDots{x} }

type pairDots struct{ AVX512 }

func (x pairDots) MulAddLane(d, v, factors Vec, _ int) {
	x.Encode("vdpbf16ps %%zmm%d, %%zmm%d, %%zmm%d", factors, v, d)
}

func (x pairDots) ApplyFrom(op Opcode, d, operand Vec, a Address, spare Vec) {
	if op != MulAdd {
		x.AVX512.ApplyFrom(op, d, operand, a, spare)
		return
	}
	x.Load(spare, a)
	x.MulAddLane(d, spare, operand, 0)
}
