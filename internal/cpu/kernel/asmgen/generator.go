package main

import (
	"fmt"
	"slices"
	"strings"
)

// A generator writes the kernels of one file.
type generator struct {
	target
	*listing
	machine
	declarations *strings.Builder // of the Go file
	prefix       string           // of the fields of the current kernel's argument
	pipeline     pipeline         // that the current kernel is scheduled for
	free         []vec
	rewind       func() // points the registers of eachRow at the start of the row again
}

// kernel writes a function whose argument points to the given struct, and returns its name.
func (g *generator) kernel(name, argument string, body func()) string {
	name = name + "_" + g.target.name
	fmt.Fprintf(g.declarations, "func %s(p *%s)\n", name, argument)
	g.prefix, g.labels, g.free = argument, 0, nil
	for v := range g.vectors {
		g.free = append(g.free, vec(v))
	}
	g.raw("// func %s(p *%s)\nTEXT ·%[1]s(SB), NOSPLIT, $%[3]d-%d", name, argument, g.frameSize, g.pointerSize)
	g.enter()
	body()
	g.leave()
	g.raw("")
	return name
}

// set and fetch are the machine's, once they have held the destination to the target's budget. A kernel gives every general
// register its first value by one of them.
func (g *generator) set(d reg, s scalar) { g.machine.set(g.withinBudget(d), s) }

func (g *generator) fetch(d, base reg, n address) { g.machine.fetch(g.withinBudget(d), base, n) }

func (g *generator) withinBudget(r reg) reg {
	if int(r) > g.registers {
		panic(g.prefix + " needs more general registers than " + g.target.name + " has")
	}
	return r
}

// p names a field of the argument.
func (g *generator) p(name string) field { return field(g.prefix + "_" + name) }

// size returns the bytes in a vector.
func (g *generator) size() int { return 4 * g.lanes }

// take returns registers that nothing is using.
func (g *generator) take(n int) []vec {
	if n > len(g.free) {
		panic(g.prefix + " needs more vector registers than " + g.target.name + " has")
	}
	taken := slices.Clone(g.free[:n])
	g.free = g.free[n:]
	return taken
}

func (g *generator) release(vs ...vec) {
	g.free = append(g.free, vs...)
	slices.Sort(g.free)
}

// repeat runs body, and again for as long as the comparison holds.
func (g *generator) repeat(stem string, a reg, c condition, b scalar, body func()) {
	top := g.listing.name(stem)
	g.label(top)
	body()
	g.jumpIf(a, c, b, top)
}

// below runs body for as long as a is less than b, which may be not at all.
func (g *generator) below(stem string, a reg, b scalar, body func()) {
	g.unless(a, atLeast, b, func() { g.repeat(stem, a, less, b, body) })
}

// unless runs body once if the comparison does not hold.
func (g *generator) unless(a reg, c condition, b scalar, body func()) {
	end := g.listing.name("skip")
	g.jumpIf(a, c, b, end)
	body()
	g.label(end)
}

// when runs body if a field is not zero, with the field in a register.
func (g *generator) when(r reg, name string, body func()) {
	g.set(r, g.p(name))
	g.unless(r, equal, 0, body)
}

// advance adds to a field, and leaves the sum in a register.
func (g *generator) advance(r reg, name string, by scalar) {
	g.set(r, g.p(name))
	g.add(r, by)
	g.save(g.p(name), r)
}

// countdown runs body as many times as a field says, which is at least once, and clears the field.
func (g *generator) countdown(r reg, name string, body func()) {
	g.repeat(name, r, unequal, 0, func() {
		body()
		g.advance(r, name, -1)
	})
}

// read loads a whole vector or a tail.
func (g *generator) read(d vec, a address, tail bool) {
	if tail {
		g.loadTail(d, a)
	} else {
		g.load(d, a)
	}
}

// write stores a whole vector or a tail.
func (g *generator) write(a address, s vec, tail bool) {
	if tail {
		g.storeTail(a, s)
	} else {
		g.store(a, s)
	}
}

// combine is applyFrom for a whole vector or a tail.
func (g *generator) combine(op opcode, d, operand vec, a address, spare vec, tail bool) {
	switch {
	case !tail:
		g.applyFrom(op, d, operand, a, spare)
	case op == opMulAdd:
		g.loadTail(spare, a)
		g.apply(op, d, operand, spare, d)
	default:
		g.loadTail(spare, a)
		g.apply(op, d, operand, spare)
	}
}

// A tile is the registers that hold a block of accumulators, by row.
type tile [][]vec

func (g *generator) tile(rows, vectors int) tile {
	t := make(tile, rows)
	for i := range t {
		t[i] = g.take(vectors)
	}
	return t
}

// epilogue adds the residual to a tile, clamps it and stores it, as the fields of tileArgs say. The tile
// starts at the column, in bytes, that is in a register or else 0. Its last vector may be a tail.
func (g *generator) epilogue(t tile, column, r, pitch reg, spare []vec, tail bool) {
	g.finishTile(t, column, r, pitch, spare, tail)
	g.storeTile(t, column, r, pitch, tail)
}

// eachRun runs body for the whole vectors of each row of a tile, and for a tail by itself. It gives their address in the
// matrix at r, whose pitch is in a field.
func (g *generator) eachRun(t tile, column, r, pitch reg, step string, tail bool, body func([]vec, address, bool)) {
	g.set(pitch, g.p(step))
	if column != 0 {
		g.add(r, column)
	}
	for i, row := range t {
		if tail {
			last := len(row) - 1
			body(row[:last], address{base: r}, false)
			body(row[last:], address{base: r, offset: last * g.size()}, true)
		} else {
			body(row, address{base: r}, false)
		}
		if i < len(t)-1 {
			g.add(r, pitch)
		}
	}
}

// finishTile is the arithmetic of epilogue.
func (g *generator) finishTile(t tile, column, r, pitch reg, spare []vec, tail bool) {
	g.when(r, "residual", func() {
		g.eachRun(t, column, r, pitch, "residualPitch", tail, func(vs []vec, a address, tail bool) {
			if tail {
				g.combine(opAdd, vs[0], vs[0], a, spare[0], true)
			} else {
				g.addVectors(vs, a, spare)
			}
		})
	})
	bound := func(flag, limit string, op opcode) {
		g.when(r, flag, func() {
			g.splat(spare[0], g.p(limit))
			for _, v := range slices.Concat(t...) {
				g.apply(op, v, spare[0], v)
			}
		})
	}
	bound("hasLow", "low", opMax)
	bound("hasHigh", "high", opMin)
}

// storeTile is the rest of epilogue.
func (g *generator) storeTile(t tile, column, r, pitch reg, tail bool) {
	g.set(r, g.p("out"))
	g.eachRun(t, column, r, pitch, "pitch", tail, func(vs []vec, a address, tail bool) {
		if tail {
			g.storeTail(a, vs[0])
		} else {
			g.storeVectors(a, vs)
		}
	})
}

// nextTile moves the output and the residual on. A residual that is 0 stays so, since its step is.
func (g *generator) nextTile(r reg) {
	g.advance(r, "out", g.p("outStep"))
	g.advance(r, "residual", g.p("residualStep"))
}
