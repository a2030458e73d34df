package asm

// The scalar unit, VFP, has what NEON lacks: division, the root, and denormal numbers. Its results are otherwise the same,
// bit for bit.

import (
	"fmt"
	"slices"
	"strings"
)

// flushFlags are the cumulative flags in FPSCR for a denormal operand (IDC) and for underflow (UFC). NEON sets one of them
// whenever it flushes.
const flushFlags = 1<<7 | 1<<3

func (n NEON32) Exact() Machine {
	n.byLanes = true
	return n
}

func (n NEON32) JumpUnlessFlushed(to string) {
	n.Encode("vmrs r11, fpscr")
	n.Emit("TST $%#x, R11", flushFlags)
	n.Emit("BEQ %s", to)
}

func (n NEON32) ForgetFlushes() {
	n.Encode("vmrs r11, fpscr")
	n.Emit("BIC $%#x, R11", flushFlags)
	n.Encode("vmsr fpscr, r11")
}

var vfpMnemonics = map[Opcode]string{
	Add: "vadd.f32", Sub: "vsub.f32", Mul: "vmul.f32", Div: "vdiv.f32", Sqrt: "vsqrt.f32", ToInt: "vcvtr.s32.f32",
}

// applyByLanes computes an opcode with VFP.
func (n NEON32) applyByLanes(op Opcode, d Vec, o ...Vec) {
	if op == MulAdd {
		n.move(d, o[2])
		o = o[:2]
	}
	n.eachLane(append([]Vec{d}, o...), func(s []string) {
		switch op {
		case MulAdd:
			n.Encode("vmla.f32 %s", strings.Join(s, ", "))
		case Max, Maximum:
			n.extreme("ge", "mi", s[0], s[1], s[2])
		case Min, Minimum:
			n.extreme("mi", "ge", s[0], s[1], s[2])
		case IfLess:
			n.compare(s[1], s[2])
			n.moveIf("mi", s[0], s[3])
			n.moveIf("pl", s[0], s[4])
		case IfEqual:
			n.compare(s[1], s[2])
			n.moveIf("eq", s[0], s[3])
			n.moveIf("ne", s[0], s[4])
		default:
			n.Encode("%s %s", vfpMnemonics[op], strings.Join(s, ", "))
		}
	})
}

func (n NEON32) compare(a, b string) {
	n.Encode("vcmp.f32 %s, %s", a, b)
	n.Encode("vmrs APSR_nzcv, fpscr")
}

func (n NEON32) moveIf(condition, d, s string) {
	if d != s {
		n.Encode("vmov%s.f32 %s, %s", condition, d, s)
	}
}

// extreme chooses a or b under the given conditions, neither of which holds for a NaN. As NEON does, it takes −0 to be
// less than 0, by letting the sign of a decide between equal numbers.
func (n NEON32) extreme(forA, forB, d, a, b string) {
	n.compare(a, b)
	n.Encode("vmoveq r11, %s", a)
	n.Encode("cmpeq r11, #0")
	n.Encode("vaddvs.f32 %s, %s, %s", d, a, b)
	n.moveIf(forA, d, a)
	n.moveIf(forB, d, b)
}

// eachLane runs body for each lane of some vectors, with the names of its S registers. Only the LowVectors have those, so
// any other changes places with one of them meanwhile.
func (n NEON32) eachLane(vectors []Vec, body func(s []string)) {
	low := slices.Clone(vectors)
	var swaps [][2]Vec
	for i := range low {
		high := low[i]
		if high < LowVectors {
			continue
		}
		unused := Vec(0)
		for slices.Contains(low, unused) {
			unused++
		}
		for j := range low {
			if low[j] == high {
				low[j] = unused
			}
		}
		swaps = append(swaps, [2]Vec{unused, high})
	}
	swap := func() {
		for _, pair := range swaps {
			n.instruction("vswp", pair[:]...)
		}
	}

	swap()
	for i := range 4 {
		names := make([]string, len(low))
		for j, v := range low {
			names[j] = fmt.Sprint("s", 4*int(v)+i)
		}
		body(names)
	}
	swap()
}
