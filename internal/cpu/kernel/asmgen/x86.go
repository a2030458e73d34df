package main

import "fmt"

// x86 is what AVX2 and AVX-512 share. AX holds the argument.
type x86 struct {
	*listing
	width string // the letter of a vector register
}

// R15 is left alone, since code that is linked dynamically needs it to reach data.
var x86Registers = [...]string{1: "BX", "CX", "DX", "SI", "DI", "R8", "R9", "R10", "R11", "R12", "R13", "R14"}

var x86Mnemonics = map[opcode]string{
	opAdd: "VADDPS", opSub: "VSUBPS", opMul: "VMULPS", opDiv: "VDIVPS", opMax: "VMAXPS", opMin: "VMINPS",
	opAnd: "VANDPS", opXor: "VXORPS", opZipLow: "VUNPCKLPS", opZipHigh: "VUNPCKHPS",
	opSqrt: "VSQRTPS", opExponent: "VPSLLD $23,", opMove: "VMOVAPS", opMulAdd: "VFMADD231PS",
	opSubInt: "VPSUBD", opMulInt: "VPMULLD", opMaxInt: "VPMAXSD", opToFloat: "VCVTDQ2PS", opToInt: "VCVTPS2DQ",
}

// The immediates of a rounding that raises no exception, and of the ordered, quiet comparisons.
var x86Modes = map[opcode]int{opRound: 8, opFloor: 9, opCeil: 10, opIfLess: 0x11, opIfEqual: 0}

// x86Extremes has the instruction behind opMaximum and opMinimum. It would lose a NaN in its first operand.
var x86Extremes = map[opcode]string{opMaximum: "VMAXPS", opMinimum: "VMINPS"}

// The immediates of the comparisons that ask whether an operand is NaN, and whether neither is.
const x86Unordered, x86Ordered = 3, 7

func (x x86) s(s scalar) string {
	switch s := s.(type) {
	case reg:
		return x86Registers[s]
	case field:
		return string(s) + "(AX)"
	}
	return fmt.Sprintf("$%d", s)
}

func (x x86) v(v vec) string { return fmt.Sprintf("%s%d", x.width, v) }

func (x x86) a(a address) string {
	text := fmt.Sprintf("(%s)", x.s(a.base))
	if a.index != 0 {
		text += fmt.Sprintf("(%s*1)", x.s(a.index))
	}
	if a.offset != 0 {
		text = fmt.Sprint(a.offset) + text
	}
	return text
}

func (x x86) enter()               { x.emit("MOVQ p+0(FP), AX") }
func (x x86) leave()               { x.emit("VZEROUPPER"); x.emit("RET") }
func (x x86) set(d reg, s scalar)  { x.emit("MOVQ %s, %s", x.s(s), x.s(d)) }
func (x x86) add(d reg, s scalar)  { x.emit("ADDQ %s, %s", x.s(s), x.s(d)) }
func (x x86) save(d field, s reg)  { x.emit("MOVQ %s, %s", x.s(s), x.s(d)) }
func (x x86) jump(to string)       { x.emit("JMP %s", to) }
func (x x86) splat(d vec, f field) { x.emit("VBROADCASTSS %s, %s", x.s(f), x.v(d)) }

func (x x86) load(d vec, a address)  { x.emit("VMOVUPS %s, %s", x.a(a), x.v(d)) }
func (x x86) store(a address, s vec) { x.emit("VMOVUPS %s, %s", x.v(s), x.a(a)) }

func (x x86) fetch(d, base reg, n address) {
	x.emit("MOVQ %s, %s", x.a(n), x.s(d))
	if base != 0 {
		x.add(d, base)
	}
}

func (x x86) element(d, base reg, n address) {
	x.fetch(d, 0, n)
	x.emit("LEAQ (%s)(%s*4), %[2]s", x.s(base), x.s(d))
}

func (x x86) integers(t target) integerMachine { return x86Integers{x, t} }
func (x x86) pixels(t target) pixelMachine     { return x86Pixels{x, t.lanes / 4} }

func (x x86) jumpIf(a reg, c condition, b scalar, to string) {
	x.emit("CMPQ %s, %s", x.s(a), x.s(b))
	x.emit("J%s %s", c, to)
}

func (x x86) prefetch(a address, to cacheLevel) { x.emit("PREFETCHT%d %s", to-1, x.a(a)) }

func (x x86) loadOne(d vec, a address)  { x.emit("VBROADCASTSS %s, %s", x.a(a), x.v(d)) }
func (x x86) storeOne(a address, s vec) { x.emit("VMOVSS X%d, %s", s, x.a(a)) }

func (x x86) loadFactors(d vec, a address, _ int) { x.loadOne(d, a) }

func (x x86) mulAddLane(d, v, factors vec, _ int) { x.arithmetic(opMulAdd, d, v, factors, d) }

func (x x86) constant(d vec, bits uint32) {
	if bits == 0 {
		x.arithmetic(opXor, d, d, d)
		return
	}
	x.emit("VBROADCASTSS constants<>+%d(SB), %s", x.pool(bits), x.v(d))
}

func (x x86) applyFrom(op opcode, d, operand vec, a address, spare vec) {
	if x86Extremes[op] != "" {
		x.accumulateExtreme(op, d, x.a(a), spare)
		return
	}
	x.emit("%s %s, %s, %s", x86Mnemonics[op], x.a(a), x.v(operand), x.v(d))
}

// accumulateExtreme applies opMaximum or opMinimum to d and a source, and keeps the lanes of d that are NaN. AVX-512
// masks those lanes out. AVX2 sets all their bits, which is a NaN too.
func (x x86) accumulateExtreme(op opcode, d vec, source string, spare vec) {
	if x.width == "Z" {
		x.emit("VCMPPS $%d, %s, %[2]s, K2", x86Ordered, x.v(d))
		x.emit("%s %s, %s, K2, %[3]s", x86Extremes[op], source, x.v(d))
		return
	}
	x.emit("%s %s, %s, %s", x86Extremes[op], source, x.v(d), x.v(spare))
	x.emit("VCMPPS $%d, %s, %[2]s, %[2]s", x86Unordered, x.v(d))
	x.emit("VORPS %s, %s, %[2]s", x.v(spare), x.v(d))
}

func (x x86) arithmetic(op opcode, d vec, o ...vec) {
	switch {
	case x86Extremes[op] != "":
		x.accumulateExtreme(op, d, x.v(o[1]), o[1])
	case len(o) == 1:
		x.emit("%s %s, %s", x86Mnemonics[op], x.v(o[0]), x.v(d))
	case len(o) == 2:
		x.emit("%s %s, %s, %s", x86Mnemonics[op], x.v(o[1]), x.v(o[0]), x.v(d))
	case d == o[2]:
		x.emit("VFMADD231PS %s, %s, %s", x.v(o[1]), x.v(o[0]), x.v(d))
	case d == o[0] || d == o[1]:
		x.emit("VFMADD213PS %s, %s, %s", x.v(o[2]), x.v(o[0]+o[1]-d), x.v(d))
	default:
		x.arithmetic(opMove, d, o[2])
		x.arithmetic(op, d, o[0], o[1], d)
	}
}

// reduceQuads combines the lanes within each group of four.
func (x x86) reduceQuads(op opcode, v, spare vec) {
	for _, order := range []int{0x4e, 0xb1} {
		x.emit("VPERMILPS $%#x, %s, %s", order, x.v(v), x.v(spare))
		x.arithmetic(op, v, v, spare)
	}
}

// avx2 keeps the mask of a tail in Y15.
type avx2 struct{ x86 }

func newAVX2(l *listing) machine { return avx2{x86{l, "Y"}} }

func (x avx2) setTail(count field) {
	x.emit("VPBROADCASTD %s, Y15", x.s(count))
	x.emit("VPCMPGTD constants<>+%d(SB), Y15, Y15", x.pool(0, 1, 2, 3, 4, 5, 6, 7))
}

func (x avx2) loadTail(d vec, a address)  { x.emit("VMASKMOVPS %s, Y15, %s", x.a(a), x.v(d)) }
func (x avx2) storeTail(a address, s vec) { x.emit("VMASKMOVPS %s, Y15, %s", x.v(s), x.a(a)) }

func (x avx2) loadQuad(d vec, group int, a address) {
	if group == 0 {
		x.emit("VMOVUPS %s, X%d", x.a(a), d)
	} else {
		x.emit("VINSERTF128 $1, %s, %s, %[2]s", x.a(a), x.v(d))
	}
}

func (x avx2) storeQuad(a address, s vec, group int) {
	if group == 0 {
		x.emit("VMOVUPS X%d, %s", s, x.a(a))
	} else {
		x.emit("VEXTRACTF128 $1, %s, %s", x.v(s), x.a(a))
	}
}

func (x avx2) apply(op opcode, d vec, o ...vec) {
	mode, special := x86Modes[op]
	switch {
	case !special:
		x.arithmetic(op, d, o...)
	case len(o) == 1:
		x.emit("VROUNDPS $%d, %s, %s", mode, x.v(o[0]), x.v(d))
	default:
		x.emit("VCMPPS $%d, %s, %s, %s", mode, x.v(o[1]), x.v(o[0]), x.v(d))
		x.emit("VBLENDVPS %s, %s, %s, %[1]s", x.v(d), x.v(o[2]), x.v(o[3]))
	}
}

func (x avx2) reduceLanes(op opcode, v, spare vec) {
	x.emit("VPERM2F128 $1, %s, %[1]s, %s", x.v(v), x.v(spare))
	x.arithmetic(op, v, v, spare)
	x.reduceQuads(op, v, spare)
}

// avx512 keeps the mask of a tail in K1.
type avx512 struct{ x86 }

func newAVX512(l *listing) machine { return avx512{x86{l, "Z"}} }

// setTail borrows Z31, so that it comes before a kernel's first vector.
func (x avx512) setTail(count field) {
	x.emit("VPBROADCASTD %s, Z31", x.s(count))
	x.emit("VPCMPGTD constants<>+%d(SB), Z31, K1", x.pool(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15))
}

func (x avx512) loadTail(d vec, a address)  { x.emit("VMOVUPS.Z %s, K1, %s", x.a(a), x.v(d)) }
func (x avx512) storeTail(a address, s vec) { x.emit("VMOVUPS %s, K1, %s", x.v(s), x.a(a)) }

// mulAddOne adds to d the product of v and the one number at an address.
func (x avx512) mulAddOne(d, v vec, a address) {
	x.emit("VFMADD231PS.BCST %s, %s, %s", x.a(a), x.v(v), x.v(d))
}

func (x avx512) loadQuad(d vec, group int, a address) {
	if group == 0 {
		x.emit("VBROADCASTF32X4 %s, %s", x.a(a), x.v(d))
	} else {
		x.emit("VINSERTF32X4 $%d, %s, %s, %[3]s", group, x.a(a), x.v(d))
	}
}

func (x avx512) storeQuad(a address, s vec, group int) {
	x.emit("VEXTRACTF32X4 $%d, %s, %s", group, x.v(s), x.a(a))
}

func (x avx512) apply(op opcode, d vec, o ...vec) {
	mode, special := x86Modes[op]
	switch {
	case !special:
		x.arithmetic(op, d, o...)
	case len(o) == 1:
		x.emit("VRNDSCALEPS $%d, %s, %s", mode, x.v(o[0]), x.v(d))
	default:
		x.emit("VCMPPS $%d, %s, %s, K2", mode, x.v(o[1]), x.v(o[0]))
		x.emit("VBLENDMPS %s, %s, K2, %s", x.v(o[2]), x.v(o[3]), x.v(d))
	}
}

func (x avx512) reduceLanes(op opcode, v, spare vec) {
	for _, order := range []int{0x4e, 0xb1} {
		x.emit("VSHUFF32X4 $%#x, %s, %[2]s, %s", order, x.v(v), x.v(spare))
		x.arithmetic(op, v, v, spare)
	}
	x.reduceQuads(op, v, spare)
}
