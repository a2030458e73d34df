package asm

import (
	"fmt"
	"math"
	"slices"
)

// neonTyped is the TypedMachine of 64-bit Arm.
type neonTyped struct {
	neon
	size int // of a lane
}

func (n neon) Typed(laneSize int) TypedMachine { return neonTyped{n, laneSize} }

var (
	neonTypedMnemonics = map[Opcode]string{
		Truncate: "frintz", TruncateToInt: "fcvtzs", MaskEqual: "fcmeq", MaskEqualInt: "cmeq", ShiftLeft: "ushl",
	}
	neonUnsignedMnemonics = map[Opcode]string{MaxInt: "umax", MinInt: "umin"}
	neonBitwiseMnemonics  = map[Opcode]string{And: "and", Or: "orr", Xor: "eor", AndNot: "bic", Move: "mov"}
	// NEON compares the other way round.
	neonReversedMnemonics = map[Opcode]string{MaskLess: "fcmgt", MaskLessEqual: "fcmge", MaskLessInt: "cmgt"}
)

// arrangement names the lanes of a size in so many bytes of a register.
func arrangement(bytes, laneSize int) string { return fmt.Sprint(bytes/laneSize, neonSizes[laneSize]) }

func (n neonTyped) inLanes(mnemonic string, registers ...Vec) {
	n.instruction(mnemonic, arrangement(16, n.size), registers...)
}

func (n neonTyped) bitwise(mnemonic string, registers ...Vec) {
	n.instruction(mnemonic, "16b", registers...)
}

func (n neonTyped) Has(op Opcode) bool {
	if op == MaxInt || op == MinInt {
		return n.size < 8
	}
	return op != MulLow && op != ShiftRight
}

func (n neonTyped) Literal(d Vec, bits uint64) {
	period := words(bits, n.size)
	if period[0] == period[len(period)-1] {
		n.neon.Constant(d, period[0])
		return
	}
	n.Encode("ldr q%d, [x14, #%d]", d, n.pool(slices.Repeat(period, 2)...))
}

func (n neonTyped) Constant(d Vec, bits uint32) {
	if n.size == 8 {
		n.Literal(d, math.Float64bits(float64(math.Float32frombits(bits))))
		return
	}
	n.neon.Constant(d, bits)
}

func (n neonTyped) Splat(d Vec, f Field) {
	n.Emit("ADD $%s, R0, R15", f)
	n.Encode("ld1r {v%d.%s}, [x15]", d, arrangement(16, n.size))
}

func (n neonTyped) LoadOne(d Vec, a Address) {
	n.point(a)
	n.Encode("ld1r {v%d.%s}, [x15]", d, arrangement(16, n.size))
}

func (n neonTyped) StoreOne(a Address, s Vec) { n.storePart(a, s, n.size) }

func (n neonTyped) storePart(a Address, s Vec, size int) {
	n.Encode("str %s%d, %s", neonSizes[size], s, n.a(a, size))
}

func (n neonTyped) LoadFactors(d Vec, a Address, count int) { n.LoadPart(d, a, n.size*count) }

func (n neonTyped) MulAddLane(d, v, factors Vec, lane int) {
	n.Encode("fmla v%d.%s, v%d.%[2]s, v%[4]d.%s[%d]", d, arrangement(16, n.size), v, factors, neonSizes[n.size], lane)
}

func (n neonTyped) Apply(op Opcode, d Vec, o ...Vec) {
	all := append([]Vec{d}, o...)
	switch {
	case neonBitwiseMnemonics[op] != "":
		n.bitwise(neonBitwiseMnemonics[op], all...)
	case neonReversedMnemonics[op] != "":
		n.inLanes(neonReversedMnemonics[op], d, o[1], o[0])
	case neonTypedMnemonics[op] != "":
		n.inLanes(neonTypedMnemonics[op], all...)
	case neonUnsignedMnemonics[op] != "" && n.size == 1:
		n.inLanes(neonUnsignedMnemonics[op], all...)
	case op == Select:
		selectBits(n.bitwise, d, o[0], o[1], o[2])
	case op == IfLess || op == IfEqual:
		n.inLanes(neonMnemonics[op], d, o[1], o[0])
		n.bitwise("bsl", d, o[2], o[3])
	case op == MulAdd:
		if d != o[2] {
			n.Apply(Move, d, o[2])
		}
		n.inLanes("fmla", d, o[0], o[1])
	case op == MulInt && n.size == 8:
		n.multiplyByLanes(d, o[0], o[1])
	case op == Exponent:
		n.neon.Apply(op, d, o...)
	default:
		n.inLanes(neonMnemonics[op], all...)
	}
}

// multiplyByLanes goes through general registers, since NEON has no product of int64. R16 is free between calls.
func (n neonTyped) multiplyByLanes(d, a, b Vec) {
	for lane := range 2 {
		n.Encode("mov x15, v%d.d[%d]", a, lane)
		n.Encode("mov x16, v%d.d[%d]", b, lane)
		n.Encode("mul x15, x15, x16")
		n.Encode("mov v%d.d[%d], x15", d, lane)
	}
}

func (n neonTyped) ApplyFrom(op Opcode, d, operand Vec, a Address, spare Vec) {
	loadAndApply(n, op, d, operand, a, spare)
}

// ReduceLanes is for lanes of 4 or 8 bytes.
func (n neonTyped) ReduceLanes(op Opcode, v, spare Vec) {
	for bytes := 8; bytes >= n.size; bytes /= 2 {
		n.Encode("ext v%d.16b, v%d.16b, v%[2]d.16b, #%d", spare, v, bytes)
		n.Apply(op, v, v, spare)
	}
}

func (n neonTyped) LoadExtended(d Vec, a Address, size int, signed bool) {
	mnemonic := "uxtl"
	if signed {
		mnemonic = "sxtl"
	}
	n.LoadPart(d, a, 16/n.size*size)
	for ; size < n.size; size *= 2 {
		n.Encode("%s v%d.%s, v%[2]d.%[4]s", mnemonic, d, arrangement(16, 2*size), arrangement(8, size))
	}
}

func (n neonTyped) StoreTruncated(a Address, vs []Vec, size int) {
	total := len(vs) * 16 / n.size * size
	for laneSize := n.size; laneSize > size; laneSize /= 2 {
		vs = halve(vs, func(d, second Vec) { n.instruction("uzp1", arrangement(16, laneSize/2), d, d, second) })
	}
	for _, v := range vs {
		n.storePart(a, v, min(total, 16))
		a.Offset += 16
	}
}

func (n neonTyped) LoadSingles(d Vec, a Address) {
	n.LoadPart(d, a, 8)
	n.Encode("fcvtl v%d.2d, v%[1]d.2s", d)
}

func (n neonTyped) StoreSingles(a Address, s Vec) {
	n.Encode("fcvtn v%d.2s, v%[1]d.2d", s)
	n.storePart(a, s, 8)
}
