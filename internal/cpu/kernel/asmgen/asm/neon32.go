package asm

import (
	"fmt"
	"math"
	"strings"
)

// NEON32 is NEON in a 32-bit process (ARMv7). Vector v is register Qv, whose halves are D2v and D2v+1.
//
// It uses nothing of VFPv4. The fused multiply-add of that has no form by lane, and so is of no use to a product.
type NEON32 struct {
	*Listing
	transfers map[int]*transfer // of the current kernel, by line
	byLanes   bool              // arithmetic is exact, and done by VFP
}

// NewNEON32 returns the machine for 32-bit Arm.
func NewNEON32(l *Listing) Machine { return NEON32{Listing: l, transfers: map[int]*transfer{}} }

var neon32Mnemonics = map[Opcode]string{
	Add: "vadd.f32", Sub: "vsub.f32", Mul: "vmul.f32", Max: "vmax.f32", Min: "vmin.f32",
	Maximum: "vmax.f32", Minimum: "vmin.f32", And: "vand", Xor: "veor", Move: "vmov", MulAdd: "vmla.f32",
	IfLess: "vcgt.f32", IfEqual: "vceq.f32", ReciprocalEstimate: "vrecpe.f32", ReciprocalStep: "vrecps.f32",
	SubInt: "vsub.i32", AddInt: "vadd.i32", MulInt: "vmul.i32", MaxInt: "vmax.s32", MinInt: "vmin.s32",
	ToFloat: "vcvt.f32.s32",
}

// LowVectors is how many vectors, from the first, can give a factor by lane or be addressed as S registers.
const LowVectors = 8

func (n NEON32) Integers(setup IntegerSetup) IntegerMachine { return neon32Integers{n, setup} }

func (n NEON32) Pixels() PixelMachine { return neon32Pixels{n} }

func (n NEON32) Load(d Vec, a Address)  { n.LoadPart(d, a, 16) }
func (n NEON32) Store(a Address, s Vec) { n.storePart(a, s, 16) }

func (n NEON32) LoadQuad(d Vec, _ int, a Address)  { n.Load(d, a) }
func (n NEON32) StoreQuad(a Address, s Vec, _ int) { n.Store(a, s) }

// LoadPart loads the first 4, 8 or 16 bytes of a vector, and leaves the rest as it is.
func (n NEON32) LoadPart(d Vec, a Address, size int) {
	n.transfer("vld1.32", firstBytes(d, size), a, size)
}

func (n NEON32) storePart(a Address, s Vec, size int) {
	n.transfer("vst1.32", firstBytes(s, size), a, size)
}

// firstBytes lists the registers or the lane with the first 4, 8 or 16 bytes of a vector.
func firstBytes(v Vec, size int) string {
	switch size {
	case 4:
		return lane(v, 4, 0)
	case 8:
		return fmt.Sprintf("d%d", 2*v)
	}
	return fmt.Sprintf("d%d, d%d", 2*v, 2*v+1)
}

// lane names element i of a vector whose elements have a size in bytes.
func lane(v Vec, size, i int) string { return fmt.Sprintf("d%d[%d]", 2*int(v)+i*size/8, i%(8/size)) }

func everyLane(v Vec) string { return fmt.Sprintf("d%d[], d%d[]", 2*v, 2*v+1) }

// lanes moves the lanes of a tail one by one. They are the first elements of a size in bytes.
func (n NEON32) lanes(mnemonic string, size int, v Vec, a Address) {
	done := n.NewLabel("lanes")
	n.Emit("MOVW %s, R11", tailSlot)
	n.Emit("CMP $2, R11")
	n.point(a)
	for i, exit := range []string{"BLT", "BEQ", ""} {
		n.Encode("%s.%d {%s}, [r11]!", mnemonic, 8*size, lane(v, size, i))
		if exit != "" {
			n.Emit("%s %s", exit, done)
		}
	}
	n.Label(done)
}

func (n NEON32) LoadTail(d Vec, a Address) {
	n.Constant(d, 0)
	n.lanes("vld1", 4, d, a)
}

func (n NEON32) StoreTail(a Address, s Vec) { n.lanes("vst1", 4, s, a) }

func (n NEON32) LoadFactors(d Vec, a Address, count int) { n.LoadPart(d, a, 4*count) }

// MulAddLane takes its factors from one of the LowVectors.
func (n NEON32) MulAddLane(d, v, factors Vec, i int) {
	n.Encode("vmla.f32 q%d, q%d, %s", d, v, lane(factors, 4, i))
}

func (n NEON32) Splat(d Vec, f Field) {
	n.Emit("ADD $%s, R0, R11", f)
	n.Encode("vld1.32 {%s}, [r11]", everyLane(d))
}

func (n NEON32) LoadOne(d Vec, a Address)  { n.transfer("vld1.32", everyLane(d), a, 4) }
func (n NEON32) StoreOne(a Address, s Vec) { n.storePart(a, s, 4) }

func (n NEON32) Constant(d Vec, bits uint32) {
	switch {
	case isVectorImmediate(bits):
		n.Encode("vmov.i32 q%d, #%#x", d, bits)
	case isVectorImmediate(^bits):
		n.Encode("vmvn.i32 q%d, #%#x", d, ^bits)
	case isFloatImmediate(bits):
		n.Encode("vmov.f32 q%d, #%e", d, math.Float32frombits(bits))
	default:
		n.pointAtConstants(bits)
		n.Encode("vld1.32 {%s}, [r11]", everyLane(d))
	}
}

// pointAtConstants puts the address of some words in R11.
func (n NEON32) pointAtConstants(words ...uint32) {
	n.Emit("MOVW $constants<>+%d(SB), R11", n.pool(words...))
}

// isVectorImmediate reports whether at most one byte is not zero.
func isVectorImmediate(bits uint32) bool {
	return bits&^0xff == 0 || bits&^0xff00 == 0 || bits&^0xff0000 == 0 || bits&^0xff000000 == 0
}

// isFloatImmediate reports whether a float32 has a magnitude from 1/8 to 31, and four bits of fraction.
func isFloatImmediate(bits uint32) bool {
	exponent := int(bits>>23&0xff) - 127
	return bits&(1<<19-1) == 0 && exponent >= -3 && exponent <= 4
}

// instruction emits one whose operands are all whole vectors.
func (n NEON32) instruction(mnemonic string, registers ...Vec) {
	names := make([]string, len(registers))
	for i, v := range registers {
		names[i] = fmt.Sprint("q", v)
	}
	n.Encode("%s %s", mnemonic, strings.Join(names, ", "))
}

func (n NEON32) move(d, s Vec) {
	if d != s {
		n.instruction("vmov", d, s)
	}
}

func (n NEON32) Apply(op Opcode, d Vec, o ...Vec) {
	if n.byLanes && op.CanFlush() {
		n.applyByLanes(op, d, o...)
		return
	}

	mnemonic := neon32Mnemonics[op]
	switch op {
	case Div, Sqrt, ToInt:
		n.applyByLanes(op, d, o...)
	case Floor, Ceil, Round, ZipLow, ZipHigh:
		panic(fmt.Sprint("32-bit NEON has no instruction for opcode ", op))
	case Exponent:
		n.Encode("vshl.i32 q%d, q%d, #23", d, o[0])
	case MulAdd:
		n.move(d, o[2])
		n.instruction(mnemonic, d, o[0], o[1])
	case IfLess, IfEqual:
		n.instruction(mnemonic, d, o[1], o[0])
		n.instruction("vbsl", d, o[2], o[3])
	default:
		n.instruction(mnemonic, append([]Vec{d}, o...)...)
	}
}

func (n NEON32) ApplyFrom(op Opcode, d, operand Vec, a Address, spare Vec) {
	loadAndApply(n, op, d, operand, a, spare)
}

// TransposeQuads transposes the 2×2 blocks of four vectors, and then exchanges the two that are off the diagonal.
func (n NEON32) TransposeQuads(v []Vec) {
	n.instruction("vtrn.32", v[0], v[1])
	n.instruction("vtrn.32", v[2], v[3])
	for i := range 2 {
		n.Encode("vswp d%d, d%d", 2*v[i]+1, 2*v[i+2])
	}
}

func (n NEON32) ReduceLanes(op Opcode, v, spare Vec) {
	n.instruction("vrev64.32", spare, v)
	n.Apply(op, v, v, spare)
	n.Encode("vext.32 q%d, q%d, q%[2]d, #2", spare, v)
	n.Apply(op, v, v, spare)
}
