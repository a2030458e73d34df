package main

// This file has the formulas for a target with basicFloat, which has neither a fused multiply-add nor vector division or
// rounding.

import (
	"math"

	"github.com/anylane/anylane/internal/cpu/kernel/asmgen/asm"
)

// orOnBasic gives a term the formula that such a target computes in its place.
func (t *term) orOnBasic(substitute *term) *term {
	t.substitute = substitute
	return t
}

// forTarget returns a formula as the target computes it.
func (g *generator) forTarget(t *term) *term {
	rewritten := map[*term]*term{} // so that what was shared still is
	var rewrite func(t *term) *term
	rewrite = func(t *term) *term {
		switch {
		case rewritten[t] != nil:
		case g.basicFloat && t.substitute != nil:
			rewritten[t] = rewrite(t.substitute)
		case t.operands == nil:
			return t
		case g.basicFloat && roundings[t.op] != nil:
			rewritten[t] = rewrite(roundings[t.op](t.operands[0]))
		case g.laneSize != 0 && !g.typed().Has(t.op):
			rewritten[t] = rewrite(emulations[t.op](t.operands[0], t.operands[1]))
		default:
			rewritten[t] = apply(t.op)
			for _, o := range t.operands {
				rewritten[t].operands = append(rewritten[t].operands, rewrite(o))
			}
		}
		return rewritten[t]
	}
	return rewrite(t)
}

var roundings = map[asm.Opcode]func(x *term) *term{
	asm.Round: roundByAdding,
	asm.Floor: floorByAdding,
	asm.Ceil:  func(x *term) *term { return floorByAdding(x.negated()).negated() },
}

// roundByAdding adds 2²³ to the magnitude, which leaves no room for a fraction. A larger one is whole already.
func roundByAdding(x *term) *term {
	magnitude, limit := apply(asm.And, x, raw(signBit-1)), number(1<<23)
	whole := apply(asm.IfLess, magnitude, limit, magnitude.plus(limit).minus(limit), magnitude)
	return apply(asm.Xor, whole, apply(asm.Xor, x, magnitude))
}

func floorByAdding(x *term) *term {
	nearest := roundByAdding(x)
	return nearest.minus(apply(asm.IfLess, x, nearest, number(1), number(0)))
}

// reciprocal refines an estimate of 8 bits by two steps of Newton's method, to a relative error of 2e-7. It is exact
// for a power of 2, and 0 from 2¹²⁶ on.
func reciprocal(x *term) *term {
	estimate := apply(asm.ReciprocalEstimate, x)
	for range 2 {
		estimate = estimate.times(apply(asm.ReciprocalStep, x, estimate))
	}
	return estimate
}

// roughlyOver is a quotient that need not be correctly rounded, by a normal number.
func (t *term) roughlyOver(u *term) *term { return t.over(u).orOnBasic(t.times(reciprocal(u))) }

// plusMultiple returns t + n·factor, for a whole n of at most 8 bits, without rounding the product. Where nothing is fused,
// the factor is split as Cody and Waite (1980) do, so that the product with its first part is exact.
func (t *term) plusMultiple(n *term, factor float64) *term {
	first := float64(math.Float32frombits(math.Float32bits(float32(factor)) &^ (1<<9 - 1)))
	return n.mulAdd(number(factor), t).orOnBasic(n.mulAdd(number(factor-first), n.mulAdd(number(first), t)))
}
