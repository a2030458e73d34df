package asm

// A FixedPointMachine multiplies int32 by a real number, and rounds as fixedpoint.Multiplier does.
type FixedPointMachine interface {
	// ShiftVectors returns how many registers PrepareShift fills, from a field with a count of up to 31 bits.
	ShiftVectors() int
	PrepareShift(shift []Vec, bits Field)
	// Rescale multiplies v by a mantissa that is not negative, over 2³¹, and shifts it right. A tie of the shift goes
	// away from zero if away is −1, and up if it is 0, as it must be for a count of 0. It takes two spare registers.
	Rescale(v, mantissa, away Vec, shift, spare []Vec)
}

// ShiftVectors counts the bits, the mask of a remainder, half of that, and 2³⁰ in 64 bits.
func (x86) ShiftVectors() int { return 4 }

func (x x86) PrepareShift(shift []Vec, bits Field) {
	count, mask, half, nudge := shift[0], shift[1], shift[2], shift[3]
	x.Splat(count, bits)
	x.Constant(mask, 1<<32-1)
	x.Emit("VPSLLVD %s, %s, %s", x.v(count), x.v(mask), x.v(half))
	x.arithmetic(Xor, mask, mask, half)
	x.Emit("VPSRLD $1, %s, %s", x.v(mask), x.v(half))
	x.Constant(nudge, 1<<30)
	x.Emit("VPSRLQ $32, %s, %[1]s", x.v(nudge))
}

// Rescale multiplies the even and the odd lanes apart, in 64 bits.
func (x x86) Rescale(v, mantissa, away Vec, shift, spare []Vec) {
	count, mask, half, nudge := shift[0], shift[1], shift[2], shift[3]
	odd := spare[0]
	x.Emit("VPSRLQ $32, %s, %s", x.v(v), x.v(odd))
	for _, lanes := range []Vec{v, odd} {
		x.Emit("VPMULDQ %s, %s, %[2]s", x.v(mantissa), x.v(lanes))
		x.Emit("VPADDQ %s, %s, %[2]s", x.v(nudge), x.v(lanes))
		x.Emit("VPADDQ %s, %[1]s, %[1]s", x.v(lanes))
	}
	x.Emit("VSHUFPS $0xdd, %s, %s, %[2]s", x.v(odd), x.v(v)) // the high halves
	x.Emit("VPSHUFD $0xd8, %s, %[1]s", x.v(v))

	// A quotient goes up if its remainder is above half the mask. Taking 1 off sends the tie of a negative number down.
	remainder, up := spare[0], spare[1]
	x.arithmetic(And, remainder, v, mask)
	x.arithmetic(And, up, v, away)
	x.Emit("VPSRAD $31, %s, %[1]s", x.v(up))
	x.arithmetic(AddInt, remainder, remainder, up)
	x.arithmetic(SubInt, up, half, remainder)
	x.Emit("VPSRAD $31, %s, %[1]s", x.v(up))
	x.Emit("VPSRAVD %s, %s, %[2]s", x.v(count), x.v(v))
	x.arithmetic(SubInt, v, v, up)
}

// NEON shifts right by a negative count, and rounds a tie upwards. For a tie to go away from zero, a negative number is lowered
// by 1 first.

func (neon) ShiftVectors() int { return 1 }

func (n neon) PrepareShift(shift []Vec, bits Field) {
	n.Splat(shift[0], bits)
	n.instruction("neg", "4s", shift[0], shift[0])
}

func (n neon) Rescale(v, mantissa, away Vec, shift, spare []Vec) {
	n.instruction("sqrdmulh", "4s", v, v, mantissa)
	n.Apply(And, spare[0], v, away)
	n.Encode("ssra v%d.4s, v%d.4s, #31", v, spare[0])
	n.instruction("srshl", "4s", v, v, shift[0])
}

func (NEON32) ShiftVectors() int { return 1 }

func (n NEON32) PrepareShift(shift []Vec, bits Field) {
	n.Splat(shift[0], bits)
	n.instruction("vneg.s32", shift[0], shift[0])
}

func (n NEON32) Rescale(v, mantissa, away Vec, shift, spare []Vec) {
	n.instruction("vqrdmulh.s32", v, v, mantissa)
	n.Apply(And, spare[0], v, away)
	n.Encode("vsra.s32 q%d, q%d, #31", v, spare[0])
	n.instruction("vrshl.s32", v, v, shift[0])
}
