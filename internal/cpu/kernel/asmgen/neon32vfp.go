package main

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

func (n neon32) exact() machine {
	n.byLanes = true
	return n
}

func (n neon32) jumpUnlessFlushed(to string) {
	n.encode("vmrs r11, fpscr")
	n.emit("TST $%#x, R11", flushFlags)
	n.emit("BEQ %s", to)
}

func (n neon32) forgetFlushes() {
	n.encode("vmrs r11, fpscr")
	n.emit("BIC $%#x, R11", flushFlags)
	n.encode("vmsr fpscr, r11")
}

var vfpMnemonics = map[opcode]string{
	opAdd: "vadd.f32", opSub: "vsub.f32", opMul: "vmul.f32", opDiv: "vdiv.f32", opSqrt: "vsqrt.f32", opToInt: "vcvtr.s32.f32",
}

// applyByLanes computes an opcode with VFP.
func (n neon32) applyByLanes(op opcode, d vec, o ...vec) {
	if op == opMulAdd {
		n.move(d, o[2])
		o = o[:2]
	}
	n.eachLane(append([]vec{d}, o...), func(s []string) {
		switch op {
		case opMulAdd:
			n.encode("vmla.f32 %s", strings.Join(s, ", "))
		case opMax, opMaximum:
			n.extreme("ge", "mi", s[0], s[1], s[2])
		case opMin, opMinimum:
			n.extreme("mi", "ge", s[0], s[1], s[2])
		case opIfLess:
			n.compare(s[1], s[2])
			n.moveIf("mi", s[0], s[3])
			n.moveIf("pl", s[0], s[4])
		case opIfEqual:
			n.compare(s[1], s[2])
			n.moveIf("eq", s[0], s[3])
			n.moveIf("ne", s[0], s[4])
		default:
			n.encode("%s %s", vfpMnemonics[op], strings.Join(s, ", "))
		}
	})
}

func (n neon32) compare(a, b string) {
	n.encode("vcmp.f32 %s, %s", a, b)
	n.encode("vmrs APSR_nzcv, fpscr")
}

func (n neon32) moveIf(condition, d, s string) {
	if d != s {
		n.encode("vmov%s.f32 %s, %s", condition, d, s)
	}
}

// extreme chooses a or b under the given conditions, neither of which holds for a NaN. As NEON does, it takes −0 to be
// less than 0, by letting the sign of a decide between equal numbers.
func (n neon32) extreme(forA, forB, d, a, b string) {
	n.compare(a, b)
	n.encode("vmoveq r11, %s", a)
	n.encode("cmpeq r11, #0")
	n.encode("vaddvs.f32 %s, %s, %s", d, a, b)
	n.moveIf(forA, d, a)
	n.moveIf(forB, d, b)
}

// eachLane runs body for each lane of some vectors, with the names of its S registers. Only the lowVectors have those, so
// any other changes places with one of them meanwhile.
func (n neon32) eachLane(vectors []vec, body func(s []string)) {
	low := slices.Clone(vectors)
	var swaps [][2]vec
	for i := range low {
		high := low[i]
		if high < lowVectors {
			continue
		}
		unused := vec(0)
		for slices.Contains(low, unused) {
			unused++
		}
		for j := range low {
			if low[j] == high {
				low[j] = unused
			}
		}
		swaps = append(swaps, [2]vec{unused, high})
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
