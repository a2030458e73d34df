package main

import (
	"fmt"
	"math"
	"strings"
)

// neon32 is NEON in a 32-bit process (ARMv7). Vector v is register Qv, whose halves are D2v and D2v+1.
//
//	neon32.go          vector arithmetic, loads and stores
//	neon32scalar.go    general registers and the frame
//	neon32address.go   addressing, which for NEON has no offsets
//	neon32schedule.go  the order of instructions
//	neon32vfp.go       arithmetic one lane at a time
//	neon32gemm.go      the depth loop of the float32 product
//	neon32bytes.go     bytes in lanes
//	neon32int8.go      products of bytes
//	neon32pixels.go    the instructions of the kernels for images
//
// It uses nothing of VFPv4. The fused multiply-add of that has no form by lane, and so is of no use to a product.
type neon32 struct {
	*listing
	transfers map[int]*transfer // of the current kernel, by line
	byLanes   bool              // arithmetic is exact, and done by VFP
}

func newNEON32(l *listing) machine { return neon32{listing: l, transfers: map[int]*transfer{}} }

// neon32Target's product has 4 × 8 accumulators. With twelve, too few registers would be left to load ahead of their use.
var neon32Target = target{
	name: "neon", arch: "arm", needs: "isa.NEON", machine: newNEON32,
	families: []string{
		"elementwise", "rows", "convert", "window", "depthwise", "winograd", "float32", "block",
		"int8", "int8depthwise", "int8maxpool", "requantise",
		"pixel",
	},
	pointerSize: 4, frameSize: neon32FrameSize, registers: 12, vectors: 16, lanes: 4, byLane: true, basicFloat: true,
	gemmTile: tileShape{4, 2}, gemvPanels: 4,
	int8:       int8Shape{kr: 1, columnVectors: 2, perChannelTile: tileShape{2, 4}},
	windowTile: tileShape{4, 2}, slidePixels: 4, depthwiseSums: 6,
}

var neon32Mnemonics = map[opcode]string{
	opAdd: "vadd.f32", opSub: "vsub.f32", opMul: "vmul.f32", opMax: "vmax.f32", opMin: "vmin.f32",
	opMaximum: "vmax.f32", opMinimum: "vmin.f32", opAnd: "vand", opXor: "veor", opMove: "vmov", opMulAdd: "vmla.f32",
	opIfLess: "vcgt.f32", opIfEqual: "vceq.f32", opReciprocalEstimate: "vrecpe.f32", opReciprocalStep: "vrecps.f32",
	opSubInt: "vsub.i32", opMulInt: "vmul.i32", opMaxInt: "vmax.s32", opToFloat: "vcvt.f32.s32",
}

// lowVectors is how many vectors, from the first, can give a factor by lane or be addressed as S registers.
const lowVectors = 8

func (n neon32) integers(target) integerMachine { return neon32Integers{neon32: n} }

func (n neon32) pixels(target) pixelMachine { return neon32Pixels{n} }

func (n neon32) load(d vec, a address)  { n.loadPart(d, a, 16) }
func (n neon32) store(a address, s vec) { n.storePart(a, s, 16) }

func (n neon32) loadQuad(d vec, _ int, a address)  { n.load(d, a) }
func (n neon32) storeQuad(a address, s vec, _ int) { n.store(a, s) }

// loadPart loads the first 4, 8 or 16 bytes of a vector, and leaves the rest as it is.
func (n neon32) loadPart(d vec, a address, size int) {
	n.transfer("vld1.32", firstBytes(d, size), a, size)
}

func (n neon32) storePart(a address, s vec, size int) {
	n.transfer("vst1.32", firstBytes(s, size), a, size)
}

// firstBytes lists the registers or the lane with the first 4, 8 or 16 bytes of a vector.
func firstBytes(v vec, size int) string {
	switch size {
	case 4:
		return lane(v, 4, 0)
	case 8:
		return fmt.Sprintf("d%d", 2*v)
	}
	return fmt.Sprintf("d%d, d%d", 2*v, 2*v+1)
}

// lane names element i of a vector whose elements have a size in bytes.
func lane(v vec, size, i int) string { return fmt.Sprintf("d%d[%d]", 2*int(v)+i*size/8, i%(8/size)) }

func everyLane(v vec) string { return fmt.Sprintf("d%d[], d%d[]", 2*v, 2*v+1) }

// lanes moves the lanes of a tail one by one. They are the first elements of a size in bytes.
func (n neon32) lanes(mnemonic string, size int, v vec, a address) {
	done := n.name("lanes")
	n.emit("MOVW %s, R11", tailSlot)
	n.emit("CMP $2, R11")
	n.point(a)
	for i, exit := range []string{"BLT", "BEQ", ""} {
		n.encode("%s.%d {%s}, [r11]!", mnemonic, 8*size, lane(v, size, i))
		if exit != "" {
			n.emit("%s %s", exit, done)
		}
	}
	n.label(done)
}

func (n neon32) loadTail(d vec, a address) {
	n.constant(d, 0)
	n.lanes("vld1", 4, d, a)
}

func (n neon32) storeTail(a address, s vec) { n.lanes("vst1", 4, s, a) }

func (n neon32) loadFactors(d vec, a address, count int) { n.loadPart(d, a, 4*count) }

// mulAddLane takes its factors from one of the lowVectors.
func (n neon32) mulAddLane(d, v, factors vec, i int) {
	n.encode("vmla.f32 q%d, q%d, %s", d, v, lane(factors, 4, i))
}

func (n neon32) splat(d vec, f field) {
	n.emit("ADD $%s, R0, R11", f)
	n.encode("vld1.32 {%s}, [r11]", everyLane(d))
}

func (n neon32) loadOne(d vec, a address)  { n.transfer("vld1.32", everyLane(d), a, 4) }
func (n neon32) storeOne(a address, s vec) { n.storePart(a, s, 4) }

func (n neon32) constant(d vec, bits uint32) {
	switch {
	case isVectorImmediate(bits):
		n.encode("vmov.i32 q%d, #%#x", d, bits)
	case isVectorImmediate(^bits):
		n.encode("vmvn.i32 q%d, #%#x", d, ^bits)
	case isFloatImmediate(bits):
		n.encode("vmov.f32 q%d, #%e", d, math.Float32frombits(bits))
	default:
		n.pointAtConstants(bits)
		n.encode("vld1.32 {%s}, [r11]", everyLane(d))
	}
}

// pointAtConstants puts the address of some words in R11.
func (n neon32) pointAtConstants(words ...uint32) {
	n.emit("MOVW $constants<>+%d(SB), R11", n.pool(words...))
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
func (n neon32) instruction(mnemonic string, registers ...vec) {
	names := make([]string, len(registers))
	for i, v := range registers {
		names[i] = fmt.Sprint("q", v)
	}
	n.encode("%s %s", mnemonic, strings.Join(names, ", "))
}

func (n neon32) move(d, s vec) {
	if d != s {
		n.instruction("vmov", d, s)
	}
}

func (n neon32) apply(op opcode, d vec, o ...vec) {
	if n.byLanes && op.canFlush() {
		n.applyByLanes(op, d, o...)
		return
	}

	mnemonic := neon32Mnemonics[op]
	switch op {
	case opDiv, opSqrt, opToInt:
		n.applyByLanes(op, d, o...)
	case opFloor, opCeil, opRound, opZipLow, opZipHigh:
		panic(fmt.Sprint("32-bit NEON has no instruction for opcode ", op))
	case opExponent:
		n.encode("vshl.i32 q%d, q%d, #23", d, o[0])
	case opMulAdd:
		n.move(d, o[2])
		n.instruction(mnemonic, d, o[0], o[1])
	case opIfLess, opIfEqual:
		n.instruction(mnemonic, d, o[1], o[0])
		n.instruction("vbsl", d, o[2], o[3])
	default:
		n.instruction(mnemonic, append([]vec{d}, o...)...)
	}
}

func (n neon32) applyFrom(op opcode, d, operand vec, a address, spare vec) {
	n.load(spare, a)
	if op == opMulAdd {
		n.apply(op, d, operand, spare, d)
	} else {
		n.apply(op, d, operand, spare)
	}
}

// transposeQuads transposes the 2×2 blocks of four vectors, and then exchanges the two that are off the diagonal.
func (n neon32) transposeQuads(v []vec) {
	n.instruction("vtrn.32", v[0], v[1])
	n.instruction("vtrn.32", v[2], v[3])
	for i := range 2 {
		n.encode("vswp d%d, d%d", 2*v[i]+1, 2*v[i+2])
	}
}

func (n neon32) reduceLanes(op opcode, v, spare vec) {
	n.instruction("vrev64.32", spare, v)
	n.apply(op, v, v, spare)
	n.encode("vext.32 q%d, q%d, q%[2]d, #2", spare, v)
	n.apply(op, v, v, spare)
}
