package asm

import (
	"fmt"
	"math"

	"github.com/x448/float16"
)

// NEONHalves is neon with the arithmetic of Armv8.2 on halves. Constants and fields are given as float32, and rounded.
type NEONHalves struct{ neon }

// NewNEONHalves returns the machine whose vectors hold eight halves.
func NewNEONHalves(l *Listing) Machine { return NEONHalves{neon{Listing: l}} }

func (n NEONHalves) Apply(op Opcode, d Vec, o ...Vec) {
	switch op {
	case Move:
		n.neon.Apply(op, d, o...)
	case Add, Max, Min, Maximum:
		n.instruction(neonMnemonics[op], "8h", d, o[0], o[1])
	case MulAdd:
		if d != o[2] {
			n.Apply(Move, d, o[2])
		}
		n.instruction("fmla", "8h", d, o[0], o[1])
	default:
		panic(fmt.Sprintf("opcode %d has no form for halves", op))
	}
}

func (n NEONHalves) ApplyFrom(op Opcode, d, operand Vec, a Address, spare Vec) {
	loadAndApply(n, op, d, operand, a, spare)
}

func (n NEONHalves) LoadFactors(d Vec, a Address, count int) {
	if count == 1 {
		n.Encode("ldr h%d, %s", d, n.a(a, 2))
		return
	}
	n.LoadPart(d, a, 2*count)
}

// MulAddLane takes its factors only from the first sixteen registers.
func (n NEONHalves) MulAddLane(d, v, factors Vec, lane int) {
	n.Encode("fmla v%d.8h, v%d.8h, v%d.h[%d]", d, v, factors, lane)
}

func (n NEONHalves) Splat(d Vec, f Field) {
	n.Emit("FMOVS %s(R0), F%d", f, d)
	n.Encode("fcvt h%d, s%[1]d", d)
	n.Encode("dup v%d.8h, v%[1]d.h[0]", d)
}

func (n NEONHalves) Constant(d Vec, bits uint32) {
	half := uint32(float16.Fromfloat32(math.Float32frombits(bits)))
	n.neon.Constant(d, half<<16|half)
}

// Widen converts eight halves to two vectors of float32.
func (n NEONHalves) Widen(floats []Vec, halves Vec) {
	n.Encode("fcvtl v%d.4s, v%d.4h", floats[0], halves)
	n.Encode("fcvtl2 v%d.4s, v%d.8h", floats[1], halves)
}

// Narrow is the reverse of Widen.
func (n NEONHalves) Narrow(halves Vec, floats []Vec) {
	n.Encode("fcvtn v%d.4h, v%d.4s", halves, floats[0])
	n.Encode("fcvtn2 v%d.8h, v%d.4s", halves, floats[1])
}

// AddFloats adds two vectors of float32, such as Widen makes.
func (n NEONHalves) AddFloats(d, a, b Vec) { n.neon.Apply(Add, d, a, b) }
