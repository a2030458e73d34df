package asm

import (
	"fmt"
	"strings"
)

// neon keeps the argument in R0, the length of a tail in R13 and the constants in R14. R15 is its own scratch.
type neon struct{ *Listing }

// NewNEON returns the machine for 64-bit Arm.
func NewNEON(l *Listing) Machine { return neon{l} }

var neonMnemonics = map[Opcode]string{
	Add: "fadd", Sub: "fsub", Mul: "fmul", Div: "fdiv", Max: "fmax", Min: "fmin",
	Maximum: "fmax", Minimum: "fmin", And: "and", Xor: "eor", ZipLow: "zip1", ZipHigh: "zip2",
	Sqrt: "fsqrt", Floor: "frintm", Ceil: "frintp", Round: "frintn", Move: "mov", MulAdd: "fmla",
	IfLess: "fcmgt", IfEqual: "fcmeq",
	SubInt: "sub", AddInt: "add", MulInt: "mul", MaxInt: "smax", MinInt: "smin", ToFloat: "scvtf", ToInt: "fcvtns",
}

// neonSizes has the letter for a register or a lane of so many bytes.
var neonSizes = map[int]string{1: "b", 2: "h", 4: "s", 8: "d", 16: "q"}

// s returns an operand, after loading a field.
func (n neon) s(s Scalar) string {
	switch s := s.(type) {
	case Reg:
		return fmt.Sprintf("R%d", s)
	case Field:
		n.Emit("MOVD %s(R0), R15", s)
		return "R15"
	}
	return fmt.Sprintf("$%d", s)
}

// a returns an address for a load or store of size bytes.
func (n neon) a(a Address, size int) string {
	switch {
	case a.Index != 0 && a.Offset == 0:
		return fmt.Sprintf("[x%d, x%d]", a.Base, a.Index)
	case a.Index != 0 || a.Offset%size != 0:
		n.point(a)
		return "[x15]"
	}
	return fmt.Sprintf("[x%d, #%d]", a.Base, a.Offset)
}

// point puts an address in R15.
func (n neon) point(a Address) {
	n.Emit("ADD $%d, R%d, R15", a.Offset, a.Base)
	if a.Index != 0 {
		n.Emit("ADD R%d, R15", a.Index)
	}
}

func (n neon) Enter() { n.Emit("MOVD p+0(FP), R0"); n.Emit("MOVD $constants<>(SB), R14") }
func (n neon) Leave() { n.Emit("RET") }

func (n neon) Set(d Reg, s Scalar) {
	if f, ok := s.(Field); ok {
		n.Emit("MOVD %s(R0), R%d", f, d)
	} else {
		n.Emit("MOVD %s, R%d", n.s(s), d)
	}
}

func (n neon) Add(d Reg, s Scalar) { n.Emit("ADD %s, R%d", n.s(s), d) }
func (n neon) Save(d Field, s Reg) { n.Emit("MOVD R%d, %s(R0)", s, d) }
func (n neon) Jump(to string)      { n.Emit("B %s", to) }
func (n neon) SetTail(count Field) { n.Emit("MOVD %s(R0), R13", count) }

func (n neon) Load(d Vec, a Address)  { n.Encode("ldr q%d, %s", d, n.a(a, 16)) }
func (n neon) Store(a Address, s Vec) { n.Encode("str q%d, %s", s, n.a(a, 16)) }

func (n neon) LoadQuad(d Vec, _ int, a Address) { n.Load(d, a) }

func (n neon) StoreQuad(a Address, s Vec, _ int) { n.Store(a, s) }

func (n neon) Fetch(d, base Reg, at Address) {
	n.Emit("MOVD %d(R%d), R%d", at.Offset, at.Base, d)
	if base != 0 {
		n.Add(d, base)
	}
}

func (n neon) Element(d, base Reg, at Address) {
	n.Fetch(d, 0, at)
	n.Emit("ADD R%d<<2, R%d, R%[1]d", d, base)
}

func (n neon) Integers(setup IntegerSetup) IntegerMachine {
	return NEONIntegers{neon: n, IntegerSetup: setup}
}

func (n neon) Pixels() PixelMachine { return neonPixels{n} }

func (n neon) JumpIf(a Reg, c Condition, b Scalar, to string) {
	n.Emit("CMP %s, R%d", n.s(b), a)
	n.Emit("B%s %s", c, to)
}

func (n neon) Prefetch(a Address, to CacheLevel) { n.Encode("prfm pldl%dkeep, %s", to, n.a(a, 8)) }

// lanes moves the lanes of a tail one by one.
func (n neon) lanes(mnemonic string, size int, v Vec, a Address) {
	done := n.NewLabel("lanes")
	n.point(a)
	for lane := range 3 {
		if lane > 0 {
			n.Emit("CMP $%d, R13", lane)
			n.Emit("BEQ %s", done)
		}
		n.Encode("%s {v%d.%s}[%d], [x15], #%d", mnemonic, v, neonSizes[size], lane, size)
	}
	n.Label(done)
}

func (n neon) LoadTail(d Vec, a Address)  { n.Constant(d, 0); n.lanes("ld1", 4, d, a) }
func (n neon) StoreTail(a Address, s Vec) { n.lanes("st1", 4, s, a) }

// LoadPart loads the first 4, 8 or 16 bytes of a vector.
func (n neon) LoadPart(d Vec, a Address, size int) {
	n.Encode("ldr %s%d, %s", neonSizes[size], d, n.a(a, size))
}

func (n neon) LoadFactors(d Vec, a Address, count int) { n.LoadPart(d, a, 4*count) }

func (n neon) MulAddLane(d, v, factors Vec, lane int) {
	n.Encode("fmla v%d.4s, v%d.4s, v%d.s[%d]", d, v, factors, lane)
}

func (n neon) Splat(d Vec, f Field) {
	n.Emit("ADD $%s, R0, R15", f)
	n.Encode("ld1r {v%d.4s}, [x15]", d)
}

func (n neon) LoadOne(d Vec, a Address)  { n.point(a); n.Encode("ld1r {v%d.4s}, [x15]", d) }
func (n neon) StoreOne(a Address, s Vec) { n.Encode("str s%d, %s", s, n.a(a, 4)) }

func (n neon) Constant(d Vec, bits uint32) {
	if bits == 0 {
		n.Encode("movi v%d.2d, #0", d)
		return
	}
	n.Encode("ldr q%d, [x14, #%d]", d, n.pool(bits, bits, bits, bits))
}

func (n neon) instruction(mnemonic, arrangement string, registers ...Vec) {
	names := make([]string, len(registers))
	for i, v := range registers {
		names[i] = fmt.Sprintf("v%d.%s", v, arrangement)
	}
	n.Encode("%s %s", mnemonic, strings.Join(names, ", "))
}

func (n neon) Apply(op Opcode, d Vec, o ...Vec) {
	mnemonic := neonMnemonics[op]
	switch op {
	case And, Xor, Move:
		n.instruction(mnemonic, "16b", append([]Vec{d}, o...)...)
	case Exponent:
		n.Encode("shl v%d.4s, v%d.4s, #23", d, o[0])
	case MulAdd:
		if d != o[2] {
			n.Apply(Move, d, o[2])
		}
		n.instruction(mnemonic, "4s", d, o[0], o[1])
	case IfLess, IfEqual:
		n.instruction(mnemonic, "4s", d, o[1], o[0])
		n.instruction("bsl", "16b", d, o[2], o[3])
	default:
		n.instruction(mnemonic, "4s", append([]Vec{d}, o...)...)
	}
}

func (n neon) ApplyFrom(op Opcode, d, operand Vec, a Address, spare Vec) {
	loadAndApply(n, op, d, operand, a, spare)
}

func (n neon) ReduceLanes(op Opcode, v, _ Vec) {
	for range 2 {
		n.instruction(neonMnemonics[op]+"p", "4s", v, v, v)
	}
}

// The offset of LDP and STP is a signed 7-bit count of vectors.
func (neon) ReachesPair(a Address) bool { return a.Index == 0 && a.Offset%16 == 0 && a.Offset < 64*16 }

func (n neon) LoadPair(first, second Vec, a Address) {
	n.Encode("ldp q%d, q%d, %s", first, second, n.a(a, 16))
}

func (n neon) StorePair(a Address, first, second Vec) {
	n.Encode("stp q%d, q%d, %s", first, second, n.a(a, 16))
}
