package asm

import (
	"fmt"
	"strings"
)

// neon32Pixels is the PixelMachine of 32-bit NEON. Its instructions that widen read one half of a vector, and those that
// narrow or shuffle write one.
type neon32Pixels struct{ NEON32 }

var (
	neon32PixelOps = [...]string{
		MinBytes: "vmin.u8", MaxBytes: "vmax.u8", AddBytes: "vadd.i8", SubBytes: "vsub.i8",
		AddBytesSaturating: "vqadd.u8", SubBytesSaturating: "vqsub.u8", OrBits: "vorr",
		AddWords: "vadd.i16", SubWords: "vsub.i16", MaxWords: "vmax.s16",
		MulQ15Words: "vqrdmulh.s16", AddInts: "vadd.i32", MulInts: "vmul.i32",
	}
	neon32PixelUnaries = [...]string{
		AbsWords: "vabs.s16", FloatsToInts: "vcvt.s32.f32",
		ShlWords: "vshl.i16", ShrWords: "vshr.u16", SarWords: "vshr.s16",
		ShlInts: "vshl.i32", ShrInts: "vshr.u32", SarInts: "vshr.s32",
	}
)

// dRegister names the lower (0) or the upper (1) half of a vector.
func dRegister(v Vec, half int) string { return fmt.Sprint("d", 2*int(v)+half) }

// AddShifted takes no register that is in the frame.
func (n neon32Pixels) AddShifted(d, s Reg, bits int) {
	n.Emit("ADD R%d<<%d, R%d", neon32Registers[s], bits, neon32Registers[d])
}

func (n neon32Pixels) LoadShuffle(d Vec, bytes func(i int) int) {
	n.Emit("MOVW $constants<>+%d(SB), R11", n.quadsOf(1, bytes))
	n.Encode("vld1.8 {%s}, [r11]", firstBytes(d, 16))
}

func (n neon32Pixels) BinaryOp(op PixelOp, d, a, b Vec) {
	if op != ShuffleBytes {
		n.instruction(neon32PixelOps[op], d, a, b)
		return
	}

	if d == a {
		panic("the first half of a shuffle would overwrite the table of the second")
	}
	for half := range 2 {
		n.Encode("vtbl.8 %s, {%s}, %s", dRegister(d, half), firstBytes(a, 16), dRegister(b, half))
	}
}

func (n neon32Pixels) UnaryOp(op PixelUnary, d, a Vec, bits int) {
	if op >= ShlWords {
		n.Encode("%s q%d, q%d, #%d", neon32PixelUnaries[op], d, a, bits)
	} else {
		n.instruction(neon32PixelUnaries[op], d, a)
	}
}

func (n neon32Pixels) MulAddWords(d, a, b Vec) { n.instruction("vmla.i16", d, a, b) }

// LoadPairWeights fills each half of the first register with one weight.
func (n neon32Pixels) LoadPairWeights(d []Vec, a Address) {
	n.transfer("vld2.8", everyLane(d[0]), a, 2)
}

// PairsAreSigned is true because NEON multiplies only bytes of one signedness.
func (n neon32Pixels) PairsAreSigned() bool { return true }

func (n neon32Pixels) MulAddPairs(d []Vec, a, b Vec, weights []Vec, _ Vec) {
	for tap, v := range []Vec{a, b} {
		for half := range 2 {
			n.Encode("vmlal.s8 q%d, %s, %s", d[half], dRegister(v, half), dRegister(weights[0], tap))
		}
	}
}

func (n neon32Pixels) NarrowQuads(d, b Vec) { n.Narrow(d, b, 0, 2) }
func (n neon32Pixels) AddPairwise(d, _ Vec) { n.instruction("vpaddl.u8", d, d) }

func (n neon32Pixels) MulHighWords(d, by, spare Vec) {
	for half, product := range []Vec{spare, d} {
		n.Encode("vmull.u16 q%d, %s, %s", product, dRegister(d, half), dRegister(by, half))
	}
	n.instruction("vuzp.16", spare, d)
}

// LoadWidened loads each vector of bytes into the last register that it is to fill, and widens it from there.
func (n neon32Pixels) LoadWidened(d []Vec, a Address, width int) {
	for last := width - 1; last < len(d); last += width {
		n.Load(d[last], a)
		a.Offset += 16
	}

	for size := 1; size < width; size *= 2 {
		span := width / size // the registers that a vector with elements of this size is to fill
		for last := span - 1; last < len(d); last += span {
			for half, wide := range []Vec{d[last-span/2], d[last]} {
				n.Encode("vmovl.u%d q%d, %s", 8*size, wide, dRegister(d[last], half))
			}
		}
	}
}

func (n neon32Pixels) LoadWidenedOne(d Vec, a Address) {
	n.LoadPart(d, a, 8)
	n.Encode("vmovl.u8 q%d, %s", d, dRegister(d, 0))
}

func (n neon32Pixels) Narrow(d, b, _ Vec, width int) {
	mnemonic := "vqmovun.s16"
	if width == 4 {
		mnemonic = "vqmovn.s32"
	}
	for half, wide := range []Vec{d, b} {
		n.Encode("%s %s, q%d", mnemonic, dRegister(d, half), wide)
	}
}

// planes moves eight pixels with the lower halves of the planes, and eight more with the upper.
func (n neon32Pixels) planes(mnemonic string, planes []Vec, at Reg) {
	n.point(Address{Base: at})
	for half, writeBack := range []string{"!", ""} {
		var list []string
		for _, v := range planes {
			list = append(list, dRegister(v, half))
		}
		n.Encode("%s%d.8 {%s}, [r11]%s", mnemonic, len(planes), strings.Join(list, ", "), writeBack)
	}
}

func (n neon32Pixels) LoadDeinterleaved(planes []Vec, from Reg, _ []Vec) {
	n.planes("vld", planes, from)
}
func (n neon32Pixels) StoreInterleaved(to Reg, planes []Vec, _ []Vec) { n.planes("vst", planes, to) }

// Gather adds the base in the vector, whose lanes are as wide as an address, and moves the addresses out two at a time.
func (n neon32Pixels) Gather(d Vec, base Reg, offsets, spare Vec, scratch Reg) {
	n.Encode("vdup.32 q%d, r%d", spare, n.r(base))
	n.BinaryOp(AddInts, spare, spare, offsets)

	row := neon32Registers[scratch]
	for half := range 2 {
		n.Encode("vmov r%d, r11, %s", row, dRegister(spare, half))
		n.Encode("vld1.32 {%s}, [r%d]", lane(d, 4, 2*half), row)
		n.Encode("vld1.32 {%s}, [r11]", lane(d, 4, 2*half+1))
	}
}
