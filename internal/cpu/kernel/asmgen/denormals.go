package main

import "slices"

// A flushingMachine has vector arithmetic that always treats denormal numbers as zero, but records that it has.
type flushingMachine interface {
	// exact returns a slower machine that follows IEEE 754, and whose results are otherwise the same.
	exact() machine
	jumpUnlessFlushed(to string)
	forgetFlushes()
}

// keepingDenormals runs body, and again on the exact machine if a number was flushed. Body must therefore store nothing, and
// leave its inputs as they are. A result does not depend on which other elements were computed with it.
//
// A flush that earlier code left on record costs one needless repetition.
func (g *generator) keepingDenormals(body func()) {
	fast := g.machine
	m, flushes := fast.(flushingMachine)
	if !flushes {
		body()
		return
	}

	free, done := slices.Clone(g.free), g.listing.name("exact")
	body()
	m.jumpUnlessFlushed(done)

	g.machine, g.free = m.exact(), free
	body()
	m.forgetFlushes()
	g.machine = fast
	g.label(done)
}

// evaluateExactly is evaluate for a formula that must follow IEEE 754 on denormal numbers.
func (g *generator) evaluateExactly(t *term, count int, tail bool) (results []vec) {
	if !t.canFlush() {
		return g.evaluate(t, count, tail)
	}
	g.keepingDenormals(func() { results = g.evaluate(t, count, tail) })
	return results
}

func (t *term) canFlush() bool {
	for _, o := range t.operands {
		if t.op.canFlush() || o.canFlush() {
			return true
		}
	}
	return false
}

// canFlush reports whether an opcode is arithmetic or comparison, which a flushingMachine does inexactly.
func (op opcode) canFlush() bool {
	switch op {
	case opAdd, opSub, opMul, opMax, opMin, opMaximum, opMinimum, opFloor, opCeil, opRound, opMulAdd, opIfLess, opIfEqual:
		return true
	}
	return false
}
