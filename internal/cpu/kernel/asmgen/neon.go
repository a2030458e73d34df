package main

import (
	"fmt"
	"strings"
)

// neon keeps the argument in R0, the length of a tail in R13 and the constants in R14. R15 is its own scratch.
type neon struct{ *listing }

func newNEON(l *listing) machine { return neon{l} }

var neonMnemonics = map[opcode]string{
	opAdd: "fadd", opSub: "fsub", opMul: "fmul", opDiv: "fdiv", opMax: "fmax", opMin: "fmin",
	opMaximum: "fmax", opMinimum: "fmin", opAnd: "and", opXor: "eor", opZipLow: "zip1", opZipHigh: "zip2",
	opSqrt: "fsqrt", opFloor: "frintm", opCeil: "frintp", opRound: "frintn", opMove: "mov", opMulAdd: "fmla",
	opIfLess: "fcmgt", opIfEqual: "fcmeq",
	opSubInt: "sub", opMulInt: "mul", opMaxInt: "smax", opToFloat: "scvtf", opToInt: "fcvtns",
}

// neonSizes has the letter for a register or a lane of so many bytes.
var neonSizes = map[int]string{1: "b", 2: "h", 4: "s", 8: "d", 16: "q"}

// s returns an operand, after loading a field.
func (n neon) s(s scalar) string {
	switch s := s.(type) {
	case reg:
		return fmt.Sprintf("R%d", s)
	case field:
		n.emit("MOVD %s(R0), R15", s)
		return "R15"
	}
	return fmt.Sprintf("$%d", s)
}

// a returns an address for a load or store of size bytes.
func (n neon) a(a address, size int) string {
	switch {
	case a.index != 0 && a.offset == 0:
		return fmt.Sprintf("[x%d, x%d]", a.base, a.index)
	case a.index != 0 || a.offset%size != 0:
		n.point(a)
		return "[x15]"
	}
	return fmt.Sprintf("[x%d, #%d]", a.base, a.offset)
}

// point puts an address in R15.
func (n neon) point(a address) {
	n.emit("ADD $%d, R%d, R15", a.offset, a.base)
	if a.index != 0 {
		n.emit("ADD R%d, R15", a.index)
	}
}

func (n neon) enter() { n.emit("MOVD p+0(FP), R0"); n.emit("MOVD $constants<>(SB), R14") }
func (n neon) leave() { n.emit("RET") }

func (n neon) set(d reg, s scalar) {
	if f, ok := s.(field); ok {
		n.emit("MOVD %s(R0), R%d", f, d)
	} else {
		n.emit("MOVD %s, R%d", n.s(s), d)
	}
}

func (n neon) add(d reg, s scalar) { n.emit("ADD %s, R%d", n.s(s), d) }
func (n neon) save(d field, s reg) { n.emit("MOVD R%d, %s(R0)", s, d) }
func (n neon) jump(to string)      { n.emit("B %s", to) }
func (n neon) setTail(count field) { n.emit("MOVD %s(R0), R13", count) }

func (n neon) load(d vec, a address)  { n.encode("ldr q%d, %s", d, n.a(a, 16)) }
func (n neon) store(a address, s vec) { n.encode("str q%d, %s", s, n.a(a, 16)) }

func (n neon) loadQuad(d vec, _ int, a address) { n.load(d, a) }

func (n neon) storeQuad(a address, s vec, _ int) { n.store(a, s) }

func (n neon) fetch(d, base reg, at address) {
	n.emit("MOVD %d(R%d), R%d", at.offset, at.base, d)
	if base != 0 {
		n.add(d, base)
	}
}

func (n neon) element(d, base reg, at address) {
	n.fetch(d, 0, at)
	n.emit("ADD R%d<<2, R%d, R%[1]d", d, base)
}

func (n neon) integers(t target) integerMachine { return neonIntegers{neon: n, extension: t.name} }
func (n neon) pixels(target) pixelMachine       { return neonPixels{n} }

func (n neon) jumpIf(a reg, c condition, b scalar, to string) {
	n.emit("CMP %s, R%d", n.s(b), a)
	n.emit("B%s %s", c, to)
}

func (n neon) prefetch(a address, to cacheLevel) { n.encode("prfm pldl%dkeep, %s", to, n.a(a, 8)) }

// lanes moves the lanes of a tail one by one.
func (n neon) lanes(mnemonic string, size int, v vec, a address) {
	done := n.name("lanes")
	n.point(a)
	for lane := range 3 {
		if lane > 0 {
			n.emit("CMP $%d, R13", lane)
			n.emit("BEQ %s", done)
		}
		n.encode("%s {v%d.%s}[%d], [x15], #%d", mnemonic, v, neonSizes[size], lane, size)
	}
	n.label(done)
}

func (n neon) loadTail(d vec, a address)  { n.constant(d, 0); n.lanes("ld1", 4, d, a) }
func (n neon) storeTail(a address, s vec) { n.lanes("st1", 4, s, a) }

// loadPart loads the first 4, 8 or 16 bytes of a vector.
func (n neon) loadPart(d vec, a address, size int) {
	n.encode("ldr %s%d, %s", neonSizes[size], d, n.a(a, size))
}

func (n neon) loadFactors(d vec, a address, count int) { n.loadPart(d, a, 4*count) }

func (n neon) mulAddLane(d, v, factors vec, lane int) {
	n.encode("fmla v%d.4s, v%d.4s, v%d.s[%d]", d, v, factors, lane)
}

func (n neon) splat(d vec, f field) {
	n.emit("ADD $%s, R0, R15", f)
	n.encode("ld1r {v%d.4s}, [x15]", d)
}

func (n neon) loadOne(d vec, a address)  { n.point(a); n.encode("ld1r {v%d.4s}, [x15]", d) }
func (n neon) storeOne(a address, s vec) { n.encode("str s%d, %s", s, n.a(a, 4)) }

func (n neon) constant(d vec, bits uint32) {
	if bits == 0 {
		n.encode("movi v%d.2d, #0", d)
		return
	}
	n.encode("ldr q%d, [x14, #%d]", d, n.pool(bits, bits, bits, bits))
}

func (n neon) instruction(mnemonic, arrangement string, registers ...vec) {
	names := make([]string, len(registers))
	for i, v := range registers {
		names[i] = fmt.Sprintf("v%d.%s", v, arrangement)
	}
	n.encode("%s %s", mnemonic, strings.Join(names, ", "))
}

func (n neon) apply(op opcode, d vec, o ...vec) {
	mnemonic := neonMnemonics[op]
	switch op {
	case opAnd, opXor, opMove:
		n.instruction(mnemonic, "16b", append([]vec{d}, o...)...)
	case opExponent:
		n.encode("shl v%d.4s, v%d.4s, #23", d, o[0])
	case opMulAdd:
		if d != o[2] {
			n.apply(opMove, d, o[2])
		}
		n.instruction(mnemonic, "4s", d, o[0], o[1])
	case opIfLess, opIfEqual:
		n.instruction(mnemonic, "4s", d, o[1], o[0])
		n.instruction("bsl", "16b", d, o[2], o[3])
	default:
		n.instruction(mnemonic, "4s", append([]vec{d}, o...)...)
	}
}

func (n neon) applyFrom(op opcode, d, operand vec, a address, spare vec) {
	n.load(spare, a)
	if op == opMulAdd {
		n.apply(op, d, operand, spare, d)
	} else {
		n.apply(op, d, operand, spare)
	}
}

func (n neon) reduceLanes(op opcode, v, _ vec) {
	for range 2 {
		n.instruction(neonMnemonics[op]+"p", "4s", v, v, v)
	}
}
