package asm

import (
	"fmt"
	"math"
	"strings"
)

// x86Typed is the TypedMachine of AVX2 and of AVX-512. The latter turns each comparison into a vector through K2.
type x86Typed struct {
	Machine
	x    x86
	size int // of a lane
}

func (x avx2) Typed(laneSize int) TypedMachine   { return x86Typed{x, x.x86, laneSize} }
func (x AVX512) Typed(laneSize int) TypedMachine { return x86Typed{x, x.x86, laneSize} }

// In these mnemonics, # stands for the letter of an integer's size, and ~ for that of a floating-point number's.
var x86TypedMnemonics = map[Opcode]string{
	Add: "VADDP~", Sub: "VSUBP~", Mul: "VMULP~", Div: "VDIVP~", Max: "VMAXP~", Min: "VMINP~", Sqrt: "VSQRTP~",
	ZipLow: "VUNPCKLP~", ZipHigh: "VUNPCKHP~", And: "VANDPS", Or: "VORPS", Xor: "VXORPS", Move: "VMOVAPS",
	AddInt: "VPADD#", SubInt: "VPSUB#", MulInt: "VPMULL#", MaxInt: "VPMAXS#", MinInt: "VPMINS#", MulLow: "VPMULUDQ",
	ShiftLeft: "VPSLLV#", ShiftRight: "VPSRLV#", ToFloat: "VCVTDQ2PS", ToInt: "VCVTPS2DQ", TruncateToInt: "VCVTTPS2DQ",
	Exponent: "VPSLLD $23,",
}

var (
	x86IntegerLetters = map[int]string{1: "B", 2: "W", 4: "D", 8: "Q"}
	x86FloatLetters   = map[int]string{4: "S", 8: "D"}

	// The immediates of the roundings, and of the ordered, quiet comparisons.
	x86Roundings   = map[Opcode]int{Round: 8, Floor: 9, Ceil: 10, Truncate: 11}
	x86Comparisons = map[Opcode]int{IfLess: 0x11, IfEqual: 0, MaskLess: 0x11, MaskLessEqual: 0x12, MaskEqual: 0}
)

func (t x86Typed) isWide() bool { return t.x.width == "Z" }

// emit spells out a mnemonic for the size of a lane. The operands are in Go's order, with the destination last.
func (t x86Typed) emit(mnemonic string, operands ...any) {
	if t.size == 1 {
		mnemonic = strings.Replace(mnemonic, "S#", "U#", 1)
	}
	mnemonic = strings.NewReplacer("#", x86IntegerLetters[t.size], "~", x86FloatLetters[t.size]).Replace(mnemonic)

	texts := make([]string, len(operands))
	for i, o := range operands {
		switch o := o.(type) {
		case Vec:
			texts[i] = t.x.v(o)
		case Address:
			texts[i] = t.x.a(o)
		case int:
			texts[i] = fmt.Sprintf("$%#x", o)
		default:
			texts[i] = fmt.Sprint(o)
		}
	}
	t.x.Emit("%s %s", mnemonic, strings.Join(texts, ", "))
}

func (t x86Typed) Has(op Opcode) bool {
	switch op {
	case MaxInt, MinInt, MulInt:
		return t.size < 8 || t.isWide()
	case MulLow:
		return t.size == 8
	}
	return true
}

func (t x86Typed) Literal(d Vec, bits uint64) {
	period := words(bits, t.size)
	if period[0] == period[len(period)-1] {
		t.Machine.Constant(d, period[0])
		return
	}
	t.emit("VBROADCASTSD", fmt.Sprintf("constants<>+%d(SB)", t.x.pool(period...)), d)
}

func (t x86Typed) Constant(d Vec, bits uint32) {
	if t.size == 8 {
		t.Literal(d, math.Float64bits(float64(math.Float32frombits(bits))))
		return
	}
	t.Machine.Constant(d, bits)
}

func (t x86Typed) Splat(d Vec, f Field)     { t.emit("VPBROADCAST#", t.x.s(f), d) }
func (t x86Typed) LoadOne(d Vec, a Address) { t.emit("VPBROADCAST#", a, d) }
func (t x86Typed) StoreOne(a Address, s Vec) {
	t.emit("VPEXTR#", 0, fmt.Sprint("X", s), a)
}

func (t x86Typed) LoadFactors(d Vec, a Address, _ int) { t.LoadOne(d, a) }
func (t x86Typed) MulAddLane(d, v, factors Vec, _ int) { t.Apply(MulAdd, d, v, factors, d) }

func (t x86Typed) Apply(op Opcode, d Vec, o ...Vec) {
	switch op {
	case Round, Floor, Ceil, Truncate:
		t.round(op, d, o[0])
	case MaskLess, MaskLessEqual, MaskEqual:
		t.compare(d, "VCMPP~", x86Comparisons[op], o[1], o[0])
	case MaskLessInt:
		t.compare(d, "VPCMPGT#", o[0], o[1])
	case MaskEqualInt:
		t.compare(d, "VPCMPEQ#", o[0], o[1])
	case IfLess, IfEqual:
		t.choose(op, d, o)
	case Select:
		t.selectBits(d, o[0], o[1], o[2])
	case AndNot:
		t.emit("VANDNPS", o[0], o[1], d)
	case Maximum, Minimum:
		t.accumulateExtreme(op, d, o[1])
	case MulAdd:
		t.mulAdd(d, o[0], o[1], o[2])
	default:
		if len(o) == 1 {
			t.emit(x86TypedMnemonics[op], o[0], d)
		} else {
			t.emit(x86TypedMnemonics[op], o[1], o[0], d)
		}
	}
}

func (t x86Typed) round(op Opcode, d, s Vec) {
	if t.isWide() {
		t.emit("VRNDSCALEP~", x86Roundings[op], s, d)
	} else {
		t.emit("VROUNDP~", x86Roundings[op], s, d)
	}
}

func (t x86Typed) compare(d Vec, mnemonic string, operands ...any) {
	if !t.isWide() {
		t.emit(mnemonic, append(operands, d)...)
		return
	}
	t.emit(mnemonic, append(operands, "K2")...)
	t.emit("VPMOVM2#", "K2", d)
}

func (t x86Typed) choose(op Opcode, d Vec, o []Vec) {
	if t.isWide() {
		t.emit("VCMPP~", x86Comparisons[op], o[1], o[0], "K2")
		t.emit("VBLENDMP~", o[2], o[3], "K2", d)
		return
	}
	t.emit("VCMPP~", x86Comparisons[op], o[1], o[0], d)
	t.selectBits(d, d, o[2], o[3])
}

// selectBits has three truth tables for AVX-512, one for each operand that the instruction can overwrite.
func (t x86Typed) selectBits(d, mask, yes, no Vec) {
	switch {
	case !t.isWide() && t.size == 1:
		t.emit("VPBLENDVB", mask, yes, no, d)
	case !t.isWide():
		t.emit("VBLENDVPS", mask, yes, no, d)
	case d == yes:
		t.emit("VPTERNLOGD", 0xe2, no, mask, d)
	case d == no:
		t.emit("VPTERNLOGD", 0xb8, yes, mask, d)
	default:
		if d != mask {
			t.Apply(Move, d, mask)
		}
		t.emit("VPTERNLOGD", 0xca, no, yes, d)
	}
}

// accumulateExtreme overwrites s, and sets all the bits of those lanes of d that were NaN.
func (t x86Typed) accumulateExtreme(op Opcode, d, s Vec) {
	if op == Maximum {
		t.Apply(Max, s, d, s)
	} else {
		t.Apply(Min, s, d, s)
	}
	t.compare(d, "VCMPP~", x86Unordered, d, d)
	t.Apply(Or, d, d, s)
}

func (t x86Typed) mulAdd(d, a, b, addend Vec) {
	switch d {
	case addend:
		t.emit("VFMADD231P~", b, a, d)
	case a, b:
		t.emit("VFMADD213P~", addend, a+b-d, d)
	default:
		t.Apply(Move, d, addend)
		t.emit("VFMADD231P~", b, a, d)
	}
}

func (t x86Typed) ApplyFrom(op Opcode, d, operand Vec, a Address, spare Vec) {
	switch {
	case op == MulAdd:
		t.emit("VFMADD231P~", a, operand, d)
	case x86TypedMnemonics[op] != "":
		t.emit(x86TypedMnemonics[op], a, operand, d)
	default:
		loadAndApply(t, op, d, operand, a, spare)
	}
}

// ReduceLanes is for lanes of 4 or 8 bytes.
func (t x86Typed) ReduceLanes(op Opcode, v, spare Vec) {
	combine := func(mnemonic string, operands ...any) {
		t.emit(mnemonic, append(operands, spare)...)
		t.Apply(op, v, v, spare)
	}
	if t.isWide() {
		combine("VSHUFF32X4", 0x4e, v, v)
		combine("VSHUFF32X4", 0xb1, v, v)
	} else {
		combine("VPERM2F128", 1, v, v)
	}
	combine("VPERMILPS", 0x4e, v)
	if t.size == 4 {
		combine("VPERMILPS", 0xb1, v)
	}
}

func (t x86Typed) LoadExtended(d Vec, a Address, size int, signed bool) {
	extension := "VPMOVZX"
	if signed {
		extension = "VPMOVSX"
	}
	t.emit(extension+x86IntegerLetters[size]+"#", a, d)
}

// x86Halvings has, for each size of lane, the instruction that puts two vectors into one with lanes of half that size.
var x86Halvings = map[int]string{8: "VSHUFPS $0x88,", 4: "VPACKUSDW", 2: "VPACKUSWB"}

func (t x86Typed) StoreTruncated(a Address, vs []Vec, size int) {
	vectorSize := 4 * t.x.lanes()
	if t.isWide() {
		for _, v := range vs {
			t.emit("VPMOV#"+x86IntegerLetters[size], v, a)
			a.Offset += vectorSize / t.size * size
		}
		return
	}

	total := len(vs) * vectorSize / t.size * size
	for laneSize := t.size; laneSize > size; laneSize /= 2 {
		vs = halve(vs, func(d, second Vec) {
			t.emit(x86Halvings[laneSize], second, d, d)
			t.emit("VPERMQ", 0xd8, d, d) // since that works within each half of the vectors
		})
	}
	for _, v := range vs {
		switch total {
		case 4:
			t.emit("VMOVSS", fmt.Sprint("X", v), a)
		case 8:
			t.emit("VMOVSD", fmt.Sprint("X", v), a)
		case 16:
			t.emit("VMOVUPS", fmt.Sprint("X", v), a)
		default:
			t.Store(a, v)
		}
		a.Offset += vectorSize
	}
}

func (t x86Typed) LoadSingles(d Vec, a Address) { t.emit("VCVTPS2PD", a, d) }

func (t x86Typed) StoreSingles(a Address, s Vec) {
	mnemonic, half := "VCVTPD2PSY", fmt.Sprint("X", s)
	if t.isWide() {
		mnemonic, half = "VCVTPD2PS", fmt.Sprint("Y", s)
	}
	t.emit(mnemonic, s, half)
	t.emit("VMOVUPS", half, a)
}
