package main

import (
	"slices"

	"github.com/anylane/anylane/internal/cpu/kernel/asmgen/asm"
)

// keepingDenormals runs body, and again on the exact machine if a number was flushed. Body must therefore store nothing,
// and leave its inputs as they are. A result does not depend on which other elements were computed with it.
//
// A flush that earlier code left on record costs one needless repetition.
func (g *generator) keepingDenormals(body func()) {
	fast := g.Machine
	m, flushes := fast.(asm.FlushingMachine)
	if !flushes {
		body()
		return
	}

	free, done := slices.Clone(g.free), g.NewLabel("exact")
	body()
	m.JumpUnlessFlushed(done)

	g.Machine, g.free = m.Exact(), free
	body()
	m.ForgetFlushes()
	g.Machine = fast
	g.Label(done)
}

// evaluateExactly is evaluate for a formula that must follow IEEE 754 on denormal numbers.
func (g *generator) evaluateExactly(t *term, count int, tail bool) (results []asm.Vec) {
	if !t.canFlush() {
		return g.evaluate(t, count, tail)
	}
	g.keepingDenormals(func() { results = g.evaluate(t, count, tail) })
	return results
}

func (t *term) canFlush() bool {
	for _, o := range t.operands {
		if t.op.CanFlush() || o.canFlush() {
			return true
		}
	}
	return false
}
