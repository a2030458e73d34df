package main

// This file has the target for half precision, and its kernels other than the GEMM.

import (
	"fmt"
	"math"

	"github.com/x448/float16"
)

// halfTarget has two halves in each of NEON's lanes. Its GEMM also uses R19 to R22.
var halfTarget = target{
	name: "fp16", arch: "arm64", needs: "isa.NEON | isa.FP16", machine: newNEONHalves,
	families:    []string{"float16", "halfwindow", "depthwise", "halfconvert"},
	pointerSize: 8, registers: 22, vectors: 32, lanes: 4, hasPairs: true, byLane: true,
	pipelines: neonTarget.pipelines,
	gemmTile:  tileShape{6, 4}, windowTile: tileShape{6, 2}, slidePixels: 4, depthwiseSums: 10,
}

// neonHalves is neon with the arithmetic of Armv8.2 on halves. Constants and fields are given as float32, and rounded.
type neonHalves struct{ neon }

func newNEONHalves(l *listing) machine { return neonHalves{neon{listing: l}} }

func (n neonHalves) apply(op opcode, d vec, o ...vec) {
	switch op {
	case opMove:
		n.neon.apply(op, d, o...)
	case opAdd, opMax, opMin, opMaximum:
		n.instruction(neonMnemonics[op], "8h", d, o[0], o[1])
	case opMulAdd:
		if d != o[2] {
			n.apply(opMove, d, o[2])
		}
		n.instruction("fmla", "8h", d, o[0], o[1])
	default:
		panic(fmt.Sprintf("opcode %d has no form for halves", op))
	}
}

func (n neonHalves) applyFrom(op opcode, d, operand vec, a address, spare vec) {
	n.load(spare, a)
	if op == opMulAdd {
		n.apply(op, d, operand, spare, d)
	} else {
		n.apply(op, d, operand, spare)
	}
}

func (n neonHalves) loadFactors(d vec, a address, count int) {
	if count == 1 {
		n.encode("ldr h%d, %s", d, n.a(a, 2))
		return
	}
	n.loadPart(d, a, 2*count)
}

// mulAddLane takes its factors only from the first sixteen registers.
func (n neonHalves) mulAddLane(d, v, factors vec, lane int) {
	n.encode("fmla v%d.8h, v%d.8h, v%d.h[%d]", d, v, factors, lane)
}

func (n neonHalves) splat(d vec, f field) {
	n.emit("FMOVS %s(R0), F%d", f, d)
	n.encode("fcvt h%d, s%[1]d", d)
	n.encode("dup v%d.8h, v%[1]d.h[0]", d)
}

func (n neonHalves) constant(d vec, bits uint32) {
	half := uint32(float16.Fromfloat32(math.Float32frombits(bits)))
	n.neon.constant(d, half<<16|half)
}

// widen converts eight halves to two vectors of float32, and narrow does the reverse.
func (n neonHalves) widen(floats []vec, halves vec) {
	n.encode("fcvtl v%d.4s, v%d.4h", floats[0], halves)
	n.encode("fcvtl2 v%d.4s, v%d.8h", floats[1], halves)
}

func (n neonHalves) narrow(halves vec, floats []vec) {
	n.encode("fcvtn v%d.4h, v%d.4s", halves, floats[0])
	n.encode("fcvtn2 v%d.8h, v%d.4s", halves, floats[1])
}

// twoVectors is an LDP or an STP.
func (n neonHalves) twoVectors(mnemonic string, vs []vec, a address) {
	n.encode("%s q%d, q%d, [x%d, #%d]", mnemonic, vs[0], vs[1], a.base, a.offset)
}

func (g *generator) halves() neonHalves { return g.machine.(neonHalves) }

// halfWindowFamily leaves out the sums and means, which would overflow.
func (g *generator) halfWindowFamily() string {
	return "isForHalves: true,\n" + g.windowFields(windowKinds[:2])
}

func (g *generator) halfConvertFamily() string {
	return fmt.Sprintf("widenHalves: %s,\nnarrowFloats: %s,\n",
		g.kernel("widen_halves", "convertArgs", func() { g.convertHalves(false) }),
		g.kernel("narrow_floats", "convertArgs", func() { g.convertHalves(true) }))
}

// convertHalves takes the length of a row from the tail field. It reads each piece before it writes it, so that it can narrow
// in place.
func (g *generator) convertHalves(narrows bool) {
	n, halves, floats := g.halves(), g.take(4), g.take(8)
	halvesAt, floatsAt := rowA, rowOut
	if narrows {
		halvesAt, floatsAt = rowOut, rowA
	}
	eights := func(count int) {
		for i := range count {
			if narrows {
				n.twoVectors("ldp", floats[2*i:], address{base: floatsAt, offset: 32 * i})
			} else {
				n.load(halves[i], address{base: halvesAt, offset: 16 * i})
			}
		}
		for i := range count {
			if narrows {
				n.narrow(halves[i], floats[2*i:])
			} else {
				n.widen(floats[2*i:], halves[i])
			}
		}
		for i := range count {
			if narrows {
				n.store(address{base: halvesAt, offset: 16 * i}, halves[i])
			} else {
				n.twoVectors("stp", floats[2*i:], address{base: floatsAt, offset: 32 * i})
			}
		}
	}
	one := func() {
		from, to := "h", "s"
		if narrows {
			from, to = to, from
		}
		n.encode("ldr %s0, [x%d]", from, rowA)
		n.encode("fcvt %s0, %s0", to, from)
		n.encode("str %s0, [x%d]", to, rowOut)
	}

	g.countdown(rowSpare, "rows", func() {
		g.set(rowA, g.p("in"))
		g.set(rowOut, g.p("out"))
		g.advance(rowSpare, "in", g.p("inPitch"))
		g.advance(rowSpare, "out", g.p("outPitch"))
		g.set(rowLeft, g.p("tail"))
		for _, count := range []int{32, 8, 1} {
			g.unless(rowLeft, less, count, func() {
				g.repeat("sweep", rowLeft, atLeast, count, func() {
					if count == 1 {
						one()
					} else {
						eights(count / 8)
					}
					g.add(halvesAt, 2*count)
					g.add(floatsAt, 4*count)
					g.add(rowLeft, -count)
				})
			})
		}
	})
}
