package main

import (
	"fmt"
	"strings"
)

// neon32Pixels is the pixelMachine of 32-bit NEON. Its instructions that widen read one half of a vector, and those that
// narrow or shuffle write one.
type neon32Pixels struct{ neon32 }

var (
	neon32PixelOps = [...]string{
		minBytes: "vmin.u8", maxBytes: "vmax.u8", addBytes: "vadd.i8", subBytes: "vsub.i8",
		addBytesSaturating: "vqadd.u8", subBytesSaturating: "vqsub.u8", orBits: "vorr",
		addWords: "vadd.i16", subWords: "vsub.i16", maxWords: "vmax.s16",
		mulQ15Words: "vqrdmulh.s16", addInts: "vadd.i32", mulInts: "vmul.i32",
	}
	neon32PixelUnaries = [...]string{
		absWords: "vabs.s16", floatsToInts: "vcvt.s32.f32",
		shlWords: "vshl.i16", shrWords: "vshr.u16", sarWords: "vshr.s16",
		shlInts: "vshl.i32", shrInts: "vshr.u32", sarInts: "vshr.s32",
	}
)

// dRegister names the lower (0) or the upper (1) half of a vector.
func dRegister(v vec, half int) string { return fmt.Sprint("d", 2*int(v)+half) }

// addShifted takes no register that is in the frame.
func (n neon32Pixels) addShifted(d, s reg, bits int) {
	n.emit("ADD R%d<<%d, R%d", neon32Registers[s], bits, neon32Registers[d])
}

func (n neon32Pixels) loadShuffle(d vec, bytes func(i int) int) {
	n.emit("MOVW $constants<>+%d(SB), R11", n.quadsOf(1, bytes))
	n.encode("vld1.8 {%s}, [r11]", firstBytes(d, 16))
}

func (n neon32Pixels) binaryOp(op pixelOp, d, a, b vec) {
	if op != shuffleBytes {
		n.instruction(neon32PixelOps[op], d, a, b)
		return
	}

	if d == a {
		panic("the first half of a shuffle would overwrite the table of the second")
	}
	for half := range 2 {
		n.encode("vtbl.8 %s, {%s}, %s", dRegister(d, half), firstBytes(a, 16), dRegister(b, half))
	}
}

func (n neon32Pixels) unaryOp(op pixelUnary, d, a vec, bits int) {
	if op >= shlWords {
		n.encode("%s q%d, q%d, #%d", neon32PixelUnaries[op], d, a, bits)
	} else {
		n.instruction(neon32PixelUnaries[op], d, a)
	}
}

func (n neon32Pixels) mulAddWords(d, a, b vec) { n.instruction("vmla.i16", d, a, b) }

// loadPairWeights fills each half of the first register with one weight.
func (n neon32Pixels) loadPairWeights(d []vec, a address) {
	n.transfer("vld2.8", everyLane(d[0]), a, 2)
}

// pairsAreSigned is true because NEON multiplies only bytes of one signedness.
func (n neon32Pixels) pairsAreSigned() bool { return true }

func (n neon32Pixels) mulAddPairs(d []vec, a, b vec, weights []vec, _ vec) {
	for tap, v := range []vec{a, b} {
		for half := range 2 {
			n.encode("vmlal.s8 q%d, %s, %s", d[half], dRegister(v, half), dRegister(weights[0], tap))
		}
	}
}

func (n neon32Pixels) narrowQuads(d, b vec) { n.narrow(d, b, 0, 2) }
func (n neon32Pixels) addPairwise(d, _ vec) { n.instruction("vpaddl.u8", d, d) }

func (n neon32Pixels) mulHighWords(d, by, spare vec) {
	for half, product := range []vec{spare, d} {
		n.encode("vmull.u16 q%d, %s, %s", product, dRegister(d, half), dRegister(by, half))
	}
	n.instruction("vuzp.16", spare, d)
}

// loadWidened loads each vector of bytes into the last register that it is to fill, and widens it from there.
func (n neon32Pixels) loadWidened(d []vec, a address, width int) {
	for last := width - 1; last < len(d); last += width {
		n.load(d[last], a)
		a.offset += 16
	}

	for size := 1; size < width; size *= 2 {
		span := width / size // the registers that a vector with elements of this size is to fill
		for last := span - 1; last < len(d); last += span {
			for half, wide := range []vec{d[last-span/2], d[last]} {
				n.encode("vmovl.u%d q%d, %s", 8*size, wide, dRegister(d[last], half))
			}
		}
	}
}

func (n neon32Pixels) loadWidenedOne(d vec, a address) {
	n.loadPart(d, a, 8)
	n.encode("vmovl.u8 q%d, %s", d, dRegister(d, 0))
}

func (n neon32Pixels) narrow(d, b, _ vec, width int) {
	mnemonic := "vqmovun.s16"
	if width == 4 {
		mnemonic = "vqmovn.s32"
	}
	for half, wide := range []vec{d, b} {
		n.encode("%s %s, q%d", mnemonic, dRegister(d, half), wide)
	}
}

// planes moves eight pixels with the lower halves of the planes, and eight more with the upper.
func (n neon32Pixels) planes(mnemonic string, planes []vec, at reg) {
	n.point(address{base: at})
	for half, writeBack := range []string{"!", ""} {
		var list []string
		for _, v := range planes {
			list = append(list, dRegister(v, half))
		}
		n.encode("%s%d.8 {%s}, [r11]%s", mnemonic, len(planes), strings.Join(list, ", "), writeBack)
	}
}

func (n neon32Pixels) loadDeinterleaved(planes []vec, from reg, _ []vec) {
	n.planes("vld", planes, from)
}
func (n neon32Pixels) storeInterleaved(to reg, planes []vec, _ []vec) { n.planes("vst", planes, to) }

// gather adds the base in the vector, whose lanes are as wide as an address, and moves the addresses out two at a time.
func (n neon32Pixels) gather(d vec, base reg, offsets, spare vec) {
	n.encode("vdup.32 q%d, r%d", spare, n.r(base))
	n.binaryOp(addInts, spare, spare, offsets)

	row := neon32Registers[pixelRow]
	for half := range 2 {
		n.encode("vmov r%d, r11, %s", row, dRegister(spare, half))
		n.encode("vld1.32 {%s}, [r%d]", lane(d, 4, 2*half), row)
		n.encode("vld1.32 {%s}, [r11]", lane(d, 4, 2*half+1))
	}
}
