package asm

import "fmt"

// neon32Typed is the TypedMachine of 32-bit NEON. Its instructions on single elements are for lanes of 4 bytes.
type neon32Typed struct {
	NEON32
	size int // of a lane
}

// Typed has no lanes of 8 bytes, in which 32-bit NEON can neither compare nor compute in floating point.
func (n NEON32) Typed(laneSize int) TypedMachine {
	if laneSize == 8 {
		return nil
	}
	return neon32Typed{n, laneSize}
}

var (
	neon32TypedMnemonics = map[Opcode]string{
		Or: "vorr", AndNot: "vbic", MaskEqual: "vceq.f32", MaskEqualInt: "vceq.i32", ShiftLeft: "vshl.u32",
		TruncateToInt: "vcvt.s32.f32",
	}
	neon32UnsignedMnemonics = map[Opcode]string{
		AddInt: "vadd.i8", SubInt: "vsub.i8", MaxInt: "vmax.u8", MinInt: "vmin.u8", MaskEqualInt: "vceq.i8",
	}
	neon32ReversedMnemonics = map[Opcode]string{MaskLess: "vcgt.f32", MaskLessEqual: "vcge.f32", MaskLessInt: "vcgt.s32"}
	// vfpConditions hold after a comparison on VFP. None does for a NaN.
	vfpConditions = map[Opcode]string{MaskLess: "mi", MaskLessEqual: "ls", MaskEqual: "eq"}
)

func (n neon32Typed) Exact() Machine {
	n.byLanes = true
	return n
}

func (n neon32Typed) Has(op Opcode) bool { return op != MulLow && op != ShiftRight }

func (n neon32Typed) Literal(d Vec, bits uint64) { n.Constant(d, words(bits, n.size)[0]) }

func (n neon32Typed) Apply(op Opcode, d Vec, o ...Vec) {
	all := append([]Vec{d}, o...)
	switch {
	case n.byLanes && vfpConditions[op] != "":
		n.eachLane(all, func(s []string) {
			n.compare(s[1], s[2])
			n.Encode("mov r11, #0")
			n.Encode("mvn%s r11, #0", vfpConditions[op])
			n.Encode("vmov %s, r11", s[0])
		})
	case neon32UnsignedMnemonics[op] != "" && n.size == 1:
		n.instruction(neon32UnsignedMnemonics[op], all...)
	case neon32ReversedMnemonics[op] != "":
		n.instruction(neon32ReversedMnemonics[op], d, o[1], o[0])
	case neon32TypedMnemonics[op] != "":
		n.instruction(neon32TypedMnemonics[op], all...)
	case op == Select:
		selectBits(func(mnemonic string, registers ...Vec) { n.instruction("v"+mnemonic, registers...) }, d, o[0], o[1], o[2])
	default:
		n.NEON32.Apply(op, d, o...)
	}
}

func (n neon32Typed) ApplyFrom(op Opcode, d, operand Vec, a Address, spare Vec) {
	loadAndApply(n, op, d, operand, a, spare)
}

func (n neon32Typed) LoadExtended(d Vec, a Address, size int, signed bool) {
	kind := "u"
	if signed {
		kind = "s"
	}
	n.LoadPart(d, a, 4*size)
	for ; size < n.size; size *= 2 {
		n.Encode("vmovl.%s%d q%d, d%d", kind, 8*size, d, 2*d)
	}
}

func (n neon32Typed) StoreTruncated(a Address, vs []Vec, size int) {
	total := len(vs) * 4 * size
	for laneSize := n.size; laneSize > size; laneSize /= 2 {
		mnemonic := fmt.Sprint("vmovn.i", 8*laneSize)
		vs = halve(vs, func(d, second Vec) {
			n.Encode("%s d%d, q%d", mnemonic, 2*d, d)
			if second != d {
				n.Encode("%s d%d, q%d", mnemonic, 2*d+1, second)
			}
		})
	}
	for _, v := range vs {
		n.storePart(a, v, min(total, 16))
		a.Offset += 16
	}
}

func (neon32Typed) LoadSingles(Vec, Address)  { panic("32-bit NEON has no lanes of float64") }
func (neon32Typed) StoreSingles(Address, Vec) { panic("32-bit NEON has no lanes of float64") }
