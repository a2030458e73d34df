package main

// This file has what formulas need in lanes other than float32, and on masks.

import (
	"math"

	"github.com/anylane/anylane/internal/cpu/kernel/asmgen/asm"
)

// hasLanes reports whether the target has lanes of a size in bytes.
func (g *generator) hasLanes(size int) bool { return g.Typed(size) != nil }

// inLanes runs body on the asm.TypedMachine with lanes of a size. Formulas are then evaluated in those.
func (g *generator) inLanes(size int, body func()) {
	machine, laneSize := g.Machine, g.laneSize
	g.Machine, g.laneSize = g.Typed(size), size
	body()
	g.Machine, g.laneSize = machine, laneSize
}

// typed returns the machine inside inLanes.
func (g *generator) typed() asm.TypedMachine { return g.Machine.(asm.TypedMachine) }

// integer is a constant for lanes of any size, which take its low bits.
func integer(n int64) *term {
	t := raw(uint32(n))
	t.wideBits = uint64(n)
	return t
}

// constant loads a term that is one.
func (g *generator) constant(d asm.Vec, t *term) {
	if g.laneSize == 1 || g.laneSize == 8 {
		g.typed().Literal(d, t.wideBits)
		return
	}
	g.Constant(d, *t.bits)
}

func (t *term) and(u *term) *term    { return apply(asm.And, t, u) }
func (t *term) or(u *term) *term     { return apply(asm.Or, t, u) }
func (t *term) xor(u *term) *term    { return apply(asm.Xor, t, u) }
func (t *term) andNot(u *term) *term { return apply(asm.AndNot, t, u) }

func (t *term) plusInt(u *term) *term  { return apply(asm.AddInt, t, u) }
func (t *term) minusInt(u *term) *term { return apply(asm.SubInt, t, u) }

func (t *term) shiftedLeft(bits int) *term  { return apply(asm.ShiftLeft, t, integer(int64(bits))) }
func (t *term) shiftedRight(bits int) *term { return apply(asm.ShiftRight, t, integer(int64(bits))) }

// These give masks. Those on floating-point numbers are false for a NaN.
func (t *term) below(u *term) *term     { return apply(asm.MaskLess, t, u) }
func (t *term) atMost(u *term) *term    { return apply(asm.MaskLessEqual, t, u) }
func (t *term) equals(u *term) *term    { return apply(asm.MaskEqual, t, u) }
func (t *term) belowInt(u *term) *term  { return apply(asm.MaskLessInt, t, u) }
func (t *term) equalsInt(u *term) *term { return apply(asm.MaskEqualInt, t, u) }

// selects is for a mask.
func (t *term) selects(yes, no *term) *term { return apply(asm.Select, t, yes, no) }

func signMask() *term { return number(math.Copysign(0, -1)) }

func (t *term) sign() *term      { return t.and(signMask()) }
func (t *term) magnitude() *term { return t.andNot(signMask()) }
func (t *term) negated() *term   { return t.xor(signMask()) }

// emulations has the formulas for the opcodes that some typed machines lack.
var emulations = map[asm.Opcode]func(a, b *term) *term{
	asm.MaxInt: func(a, b *term) *term { return a.belowInt(b).selects(b, a) },
	asm.MinInt: func(a, b *term) *term { return a.belowInt(b).selects(a, b) },
	asm.MulInt: func(a, b *term) *term {
		crossed := apply(asm.MulLow, a.shiftedRight(32), b).plusInt(apply(asm.MulLow, a, b.shiftedRight(32)))
		return apply(asm.MulLow, a, b).plusInt(crossed.shiftedLeft(32))
	},
	asm.ShiftRight: func(a, b *term) *term { // NEON shifts right by a negative count
		if b.bits != nil {
			return apply(asm.ShiftLeft, a, integer(-int64(b.wideBits)))
		}
		return apply(asm.ShiftLeft, a, integer(0).minusInt(b))
	},
}
