package asm

import "fmt"

// x86 is what AVX2 and AVX-512 share. AX holds the argument.
type x86 struct {
	*Listing
	width string // the letter of a vector register
}

// R15 is left alone, since code that is linked dynamically needs it to reach data.
var x86Registers = [...]string{1: "BX", "CX", "DX", "SI", "DI", "R8", "R9", "R10", "R11", "R12", "R13", "R14"}

var x86Mnemonics = map[Opcode]string{
	Add: "VADDPS", Sub: "VSUBPS", Mul: "VMULPS", Div: "VDIVPS", Max: "VMAXPS", Min: "VMINPS",
	And: "VANDPS", Xor: "VXORPS", ZipLow: "VUNPCKLPS", ZipHigh: "VUNPCKHPS",
	Sqrt: "VSQRTPS", Exponent: "VPSLLD $23,", Move: "VMOVAPS", MulAdd: "VFMADD231PS",
	SubInt: "VPSUBD", AddInt: "VPADDD", MulInt: "VPMULLD", MaxInt: "VPMAXSD", MinInt: "VPMINSD",
	ToFloat: "VCVTDQ2PS", ToInt: "VCVTPS2DQ",
}

// The immediates of a rounding that raises no exception, and of the ordered, quiet comparisons.
var x86Modes = map[Opcode]int{Round: 8, Floor: 9, Ceil: 10, IfLess: 0x11, IfEqual: 0}

// x86Extremes has the instruction behind Maximum and Minimum. It would lose a NaN in its first operand.
var x86Extremes = map[Opcode]string{Maximum: "VMAXPS", Minimum: "VMINPS"}

// The immediates of the comparisons that ask whether an operand is NaN, and whether neither is.
const x86Unordered, x86Ordered = 3, 7

func (x x86) s(s Scalar) string {
	switch s := s.(type) {
	case Reg:
		return x86Registers[s]
	case Field:
		return string(s) + "(AX)"
	}
	return fmt.Sprintf("$%d", s)
}

func (x x86) v(v Vec) string { return fmt.Sprintf("%s%d", x.width, v) }

func (x x86) a(a Address) string {
	text := fmt.Sprintf("(%s)", x.s(a.Base))
	if a.Index != 0 {
		text += fmt.Sprintf("(%s*1)", x.s(a.Index))
	}
	if a.Offset != 0 {
		text = fmt.Sprint(a.Offset) + text
	}
	return text
}

func (x x86) Enter()               { x.Emit("MOVQ p+0(FP), AX") }
func (x x86) Leave()               { x.Emit("VZEROUPPER"); x.Emit("RET") }
func (x x86) Set(d Reg, s Scalar)  { x.Emit("MOVQ %s, %s", x.s(s), x.s(d)) }
func (x x86) Add(d Reg, s Scalar)  { x.Emit("ADDQ %s, %s", x.s(s), x.s(d)) }
func (x x86) Save(d Field, s Reg)  { x.Emit("MOVQ %s, %s", x.s(s), x.s(d)) }
func (x x86) Jump(to string)       { x.Emit("JMP %s", to) }
func (x x86) Splat(d Vec, f Field) { x.Emit("VBROADCASTSS %s, %s", x.s(f), x.v(d)) }

func (x x86) Load(d Vec, a Address)  { x.Emit("VMOVUPS %s, %s", x.a(a), x.v(d)) }
func (x x86) Store(a Address, s Vec) { x.Emit("VMOVUPS %s, %s", x.v(s), x.a(a)) }

func (x x86) Fetch(d, base Reg, n Address) {
	x.Emit("MOVQ %s, %s", x.a(n), x.s(d))
	if base != 0 {
		x.Add(d, base)
	}
}

func (x x86) Element(d, base Reg, n Address) {
	x.Fetch(d, 0, n)
	x.Emit("LEAQ (%s)(%s*4), %[2]s", x.s(base), x.s(d))
}

func (x x86) Integers(setup IntegerSetup) IntegerMachine { return x86Integers{x, setup} }
func (x x86) Pixels() PixelMachine                       { return x86Pixels{x, x.lanes() / 4} }

// lanes returns the float32 in a vector.
func (x x86) lanes() int {
	if x.width == "Z" {
		return 16
	}
	return 8
}

func (x x86) JumpIf(a Reg, c Condition, b Scalar, to string) {
	x.Emit("CMPQ %s, %s", x.s(a), x.s(b))
	x.Emit("J%s %s", c, to)
}

func (x x86) Prefetch(a Address, to CacheLevel) { x.Emit("PREFETCHT%d %s", to-1, x.a(a)) }

func (x x86) LoadOne(d Vec, a Address)  { x.Emit("VBROADCASTSS %s, %s", x.a(a), x.v(d)) }
func (x x86) StoreOne(a Address, s Vec) { x.Emit("VMOVSS X%d, %s", s, x.a(a)) }

func (x x86) LoadFactors(d Vec, a Address, _ int) { x.LoadOne(d, a) }

func (x x86) MulAddLane(d, v, factors Vec, _ int) { x.arithmetic(MulAdd, d, v, factors, d) }

func (x x86) Constant(d Vec, bits uint32) {
	if bits == 0 {
		x.arithmetic(Xor, d, d, d)
		return
	}
	x.Emit("VBROADCASTSS constants<>+%d(SB), %s", x.pool(bits), x.v(d))
}

func (x x86) ApplyFrom(op Opcode, d, operand Vec, a Address, spare Vec) {
	if x86Extremes[op] != "" {
		x.accumulateExtreme(op, d, x.a(a), spare)
		return
	}
	x.Emit("%s %s, %s, %s", x86Mnemonics[op], x.a(a), x.v(operand), x.v(d))
}

// accumulateExtreme applies Maximum or Minimum to d and a source, and keeps the lanes of d that are NaN. AVX-512
// masks those lanes out. AVX2 sets all their bits, which is a NaN too.
func (x x86) accumulateExtreme(op Opcode, d Vec, source string, spare Vec) {
	if x.width == "Z" {
		x.Emit("VCMPPS $%d, %s, %[2]s, K2", x86Ordered, x.v(d))
		x.Emit("%s %s, %s, K2, %[3]s", x86Extremes[op], source, x.v(d))
		return
	}
	x.Emit("%s %s, %s, %s", x86Extremes[op], source, x.v(d), x.v(spare))
	x.Emit("VCMPPS $%d, %s, %[2]s, %[2]s", x86Unordered, x.v(d))
	x.Emit("VORPS %s, %s, %[2]s", x.v(spare), x.v(d))
}

func (x x86) arithmetic(op Opcode, d Vec, o ...Vec) {
	switch {
	case x86Extremes[op] != "":
		x.accumulateExtreme(op, d, x.v(o[1]), o[1])
	case len(o) == 1:
		x.Emit("%s %s, %s", x86Mnemonics[op], x.v(o[0]), x.v(d))
	case len(o) == 2:
		x.Emit("%s %s, %s, %s", x86Mnemonics[op], x.v(o[1]), x.v(o[0]), x.v(d))
	case d == o[2]:
		x.Emit("VFMADD231PS %s, %s, %s", x.v(o[1]), x.v(o[0]), x.v(d))
	case d == o[0] || d == o[1]:
		x.Emit("VFMADD213PS %s, %s, %s", x.v(o[2]), x.v(o[0]+o[1]-d), x.v(d))
	default:
		x.arithmetic(Move, d, o[2])
		x.arithmetic(op, d, o[0], o[1], d)
	}
}

// reduceQuads combines the lanes within each group of four.
func (x x86) reduceQuads(op Opcode, v, spare Vec) {
	for _, order := range []int{0x4e, 0xb1} {
		x.Emit("VPERMILPS $%#x, %s, %s", order, x.v(v), x.v(spare))
		x.arithmetic(op, v, v, spare)
	}
}

// avx2 keeps the mask of a tail in Y15.
type avx2 struct{ x86 }

// NewAVX2 returns the machine for AVX2 with FMA.
func NewAVX2(l *Listing) Machine { return avx2{x86{l, "Y"}} }

func (x avx2) SetTail(count Field) {
	x.Emit("VPBROADCASTD %s, Y15", x.s(count))
	x.Emit("VPCMPGTD constants<>+%d(SB), Y15, Y15", x.pool(0, 1, 2, 3, 4, 5, 6, 7))
}

func (x avx2) LoadTail(d Vec, a Address)  { x.Emit("VMASKMOVPS %s, Y15, %s", x.a(a), x.v(d)) }
func (x avx2) StoreTail(a Address, s Vec) { x.Emit("VMASKMOVPS %s, Y15, %s", x.v(s), x.a(a)) }

func (x avx2) LoadQuad(d Vec, group int, a Address) {
	if group == 0 {
		x.Emit("VMOVUPS %s, X%d", x.a(a), d)
	} else {
		x.Emit("VINSERTF128 $1, %s, %s, %[2]s", x.a(a), x.v(d))
	}
}

func (x avx2) StoreQuad(a Address, s Vec, group int) {
	if group == 0 {
		x.Emit("VMOVUPS X%d, %s", s, x.a(a))
	} else {
		x.Emit("VEXTRACTF128 $1, %s, %s", x.v(s), x.a(a))
	}
}

func (x avx2) Apply(op Opcode, d Vec, o ...Vec) {
	mode, special := x86Modes[op]
	switch {
	case !special:
		x.arithmetic(op, d, o...)
	case len(o) == 1:
		x.Emit("VROUNDPS $%d, %s, %s", mode, x.v(o[0]), x.v(d))
	default:
		x.Emit("VCMPPS $%d, %s, %s, %s", mode, x.v(o[1]), x.v(o[0]), x.v(d))
		x.Emit("VBLENDVPS %s, %s, %s, %[1]s", x.v(d), x.v(o[2]), x.v(o[3]))
	}
}

func (x avx2) ReduceLanes(op Opcode, v, spare Vec) {
	x.Emit("VPERM2F128 $1, %s, %[1]s, %s", x.v(v), x.v(spare))
	x.arithmetic(op, v, v, spare)
	x.reduceQuads(op, v, spare)
}

// AVX512 keeps the mask of a tail in K1.
type AVX512 struct{ x86 }

// NewAVX512 returns the machine for AVX-512.
func NewAVX512(l *Listing) Machine { return AVX512{x86{l, "Z"}} }

// SetTail borrows Z31, so that it comes before a kernel's first vector.
func (x AVX512) SetTail(count Field) {
	x.Emit("VPBROADCASTD %s, Z31", x.s(count))
	x.Emit("VPCMPGTD constants<>+%d(SB), Z31, K1", x.pool(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15))
}

func (x AVX512) LoadTail(d Vec, a Address)  { x.Emit("VMOVUPS.Z %s, K1, %s", x.a(a), x.v(d)) }
func (x AVX512) StoreTail(a Address, s Vec) { x.Emit("VMOVUPS %s, K1, %s", x.v(s), x.a(a)) }

// MulAddOne adds to d the product of v and the one number at an address.
func (x AVX512) MulAddOne(d, v Vec, a Address) {
	x.Emit("VFMADD231PS.BCST %s, %s, %s", x.a(a), x.v(v), x.v(d))
}

func (x AVX512) LoadQuad(d Vec, group int, a Address) {
	if group == 0 {
		x.Emit("VBROADCASTF32X4 %s, %s", x.a(a), x.v(d))
	} else {
		x.Emit("VINSERTF32X4 $%d, %s, %s, %[3]s", group, x.a(a), x.v(d))
	}
}

func (x AVX512) StoreQuad(a Address, s Vec, group int) {
	x.Emit("VEXTRACTF32X4 $%d, %s, %s", group, x.v(s), x.a(a))
}

func (x AVX512) Apply(op Opcode, d Vec, o ...Vec) {
	mode, special := x86Modes[op]
	switch {
	case !special:
		x.arithmetic(op, d, o...)
	case len(o) == 1:
		x.Emit("VRNDSCALEPS $%d, %s, %s", mode, x.v(o[0]), x.v(d))
	default:
		x.Emit("VCMPPS $%d, %s, %s, K2", mode, x.v(o[1]), x.v(o[0]))
		x.Emit("VBLENDMPS %s, %s, K2, %s", x.v(o[2]), x.v(o[3]), x.v(d))
	}
}

func (x AVX512) ReduceLanes(op Opcode, v, spare Vec) {
	for _, order := range []int{0x4e, 0xb1} {
		x.Emit("VSHUFF32X4 $%#x, %s, %[2]s, %s", order, x.v(v), x.v(spare))
		x.arithmetic(op, v, v, spare)
	}
	x.reduceQuads(op, v, spare)
}
