package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/anylane/anylane/internal/cpu/kernel/asmgen/asm"
)

// A generator writes the kernels of one file.
type generator struct {
	target
	*asm.Listing
	asm.Machine
	declarations *strings.Builder // of the Go file
	prefix       string           // of the fields of the current kernel's argument
	pipeline     pipeline         // that the current kernel is scheduled for
	laneSize     int              // in bytes, inside inLanes; otherwise 0
	free         []asm.Vec
	highestTaken asm.Vec
	rewind       func() // points the registers of eachRow at the start of the row again
}

// kernel writes a function whose argument points to the given struct, and returns its name.
func (g *generator) kernel(name, argument string, body func()) string {
	name = name + "_" + g.name
	fmt.Fprintf(g.declarations, "func %s(p *%s)\n", name, argument)
	g.prefix, g.free = argument, nil
	for v := range g.vectors {
		g.free = append(g.free, asm.Vec(v))
	}

	g.BeginFunction(name, argument, g.frameSize, g.pointerSize)
	g.Enter()
	body()
	g.Leave()
	g.EndFunction()
	return name
}

// Set and fetch are the machine's, once they have held the destination to the target's budget. A kernel gives every general
// register its first value by one of them.
func (g *generator) Set(d asm.Reg, s asm.Scalar) { g.Machine.Set(g.withinBudget(d), s) }

func (g *generator) Fetch(d, base asm.Reg, n asm.Address) {
	g.Machine.Fetch(g.withinBudget(d), base, n)
}

func (g *generator) withinBudget(r asm.Reg) asm.Reg {
	if int(r) > g.registers {
		panic(g.prefix + " needs more general registers than " + g.name + " has")
	}
	return r
}

// p names a field of the argument.
func (g *generator) p(name string) asm.Field { return asm.Field(g.prefix + "_" + name) }

// size returns the bytes in a vector.
func (g *generator) size() int { return 4 * g.lanes }

// columns is the target's, in lanes of any size.
func (g *generator) columns(vectors int) int {
	if g.laneSize == 8 {
		return vectors * g.lanes / 2
	}
	return g.target.columns(vectors)
}

// take returns registers that nothing is using.
func (g *generator) take(n int) []asm.Vec {
	if n > len(g.free) {
		panic(g.prefix + " needs more vector registers than " + g.name + " has")
	}
	taken := slices.Clone(g.free[:n])
	g.free = g.free[n:]
	g.highestTaken = slices.Max(append([]asm.Vec{g.highestTaken}, taken...))
	return taken
}

func (g *generator) release(vs ...asm.Vec) {
	g.free = append(g.free, vs...)
	slices.Sort(g.free)
}

// temporaries takes registers for a kernel to use in turn. Where instructions are scheduled it takes more of them, since
// one cannot move above the last use of its register.
func (g *generator) temporaries(usually, ifScheduled int) func() asm.Vec {
	count := usually
	if _, isScheduled := g.Machine.(asm.NEON32); isScheduled {
		count = ifScheduled
	}
	registers, turn := g.take(count), -1
	return func() asm.Vec {
		turn++
		return registers[turn%count]
	}
}

// repeat runs body, and again for as long as the comparison holds.
func (g *generator) repeat(stem string, a asm.Reg, c asm.Condition, b asm.Scalar, body func()) {
	top := g.NewLabel(stem)
	g.Label(top)
	body()
	g.JumpIf(a, c, b, top)
}

// below runs body for as long as a is less than b, which may be not at all.
func (g *generator) below(stem string, a asm.Reg, b asm.Scalar, body func()) {
	g.unless(a, asm.AtLeast, b, func() { g.repeat(stem, a, asm.Less, b, body) })
}

// unless runs body once if the comparison does not hold.
func (g *generator) unless(a asm.Reg, c asm.Condition, b asm.Scalar, body func()) {
	end := g.NewLabel("skip")
	g.JumpIf(a, c, b, end)
	body()
	g.Label(end)
}

// when runs body if a field is not zero, with the field in a register.
func (g *generator) when(r asm.Reg, name string, body func()) {
	g.Set(r, g.p(name))
	g.unless(r, asm.Equal, 0, body)
}

// storeEither chooses between two ways to store: the first if a field is not zero, with the field in a register.
func (g *generator) storeEither(r asm.Reg, name string, ifSet, otherwise func()) {
	g.Set(r, g.p(name))
	g.either("stored", r, ifSet, otherwise)
}

// either runs the first body if a register is not zero, and otherwise the second.
func (g *generator) either(stem string, r asm.Reg, ifSet, otherwise func()) {
	done := g.NewLabel(stem)
	g.unless(r, asm.Equal, 0, func() {
		ifSet()
		g.Jump(done)
	})
	otherwise()
	g.Label(done)
}

// advance adds to a field, and leaves the sum in a register.
func (g *generator) advance(r asm.Reg, name string, by asm.Scalar) {
	g.Set(r, g.p(name))
	g.Add(r, by)
	g.Save(g.p(name), r)
}

// countdown runs body as many times as a field says, which is at least once, and clears the field.
func (g *generator) countdown(r asm.Reg, name string, body func()) {
	g.repeat(name, r, asm.Unequal, 0, func() {
		body()
		g.advance(r, name, -1)
	})
}

// read loads a whole vector or a tail.
func (g *generator) read(d asm.Vec, a asm.Address, tail bool) {
	if tail {
		g.LoadTail(d, a)
	} else {
		g.Load(d, a)
	}
}

// write stores a whole vector or a tail.
func (g *generator) write(a asm.Address, s asm.Vec, tail bool) {
	if tail {
		g.StoreTail(a, s)
	} else {
		g.Store(a, s)
	}
}

// combine is ApplyFrom for a whole vector or a tail.
func (g *generator) combine(op asm.Opcode, d, operand asm.Vec, a asm.Address, spare asm.Vec, tail bool) {
	switch {
	case !tail:
		g.ApplyFrom(op, d, operand, a, spare)
	case op == asm.MulAdd:
		g.LoadTail(spare, a)
		g.Apply(op, d, operand, spare, d)
	default:
		g.LoadTail(spare, a)
		g.Apply(op, d, operand, spare)
	}
}

// A tile is the registers that hold a block of accumulators, by row.
type tile [][]asm.Vec

func (g *generator) tile(rows, vectors int) tile {
	t := make(tile, rows)
	for i := range t {
		t[i] = g.take(vectors)
	}
	return t
}

// epilogue adds the residual to a tile, clamps it and stores it, as the fields of tileArgs say. The tile
// starts at the column, in bytes, that is in a register or else 0. Its last vector may be a tail.
func (g *generator) epilogue(t tile, column, r, pitch asm.Reg, spare []asm.Vec, tail bool) {
	g.finishTile(t, column, r, pitch, spare, tail)
	g.storeTile(t, column, r, pitch, tail)
}

// eachRun runs body for the whole vectors of each row of a tile, and for a tail by itself. It gives their address in the
// matrix at r, whose pitch is in a field.
func (g *generator) eachRun(
	t tile, column, r, pitch asm.Reg, step string, tail bool, body func([]asm.Vec, asm.Address, bool),
) {
	g.Set(pitch, g.p(step))
	if column != 0 {
		g.Add(r, column)
	}
	for i, row := range t {
		if tail {
			last := len(row) - 1
			body(row[:last], asm.Address{Base: r}, false)
			body(row[last:], asm.Address{Base: r, Offset: last * g.size()}, true)
		} else {
			body(row, asm.Address{Base: r}, false)
		}
		if i < len(t)-1 {
			g.Add(r, pitch)
		}
	}
}

// finishTile is the arithmetic of epilogue.
func (g *generator) finishTile(t tile, column, r, pitch asm.Reg, spare []asm.Vec, tail bool) {
	g.when(r, "residual", func() {
		g.eachRun(t, column, r, pitch, "residualPitch", tail, func(vs []asm.Vec, a asm.Address, tail bool) {
			if tail {
				g.combine(asm.Add, vs[0], vs[0], a, spare[0], true)
			} else {
				g.addVectors(vs, a, spare)
			}
		})
	})
	bound := func(flag, limit string, op asm.Opcode) {
		g.when(r, flag, func() {
			g.Splat(spare[0], g.p(limit))
			for _, v := range slices.Concat(t...) {
				g.Apply(op, v, spare[0], v)
			}
		})
	}
	bound("hasLow", "low", asm.Max)
	bound("hasHigh", "high", asm.Min)
}

// storeTile is the rest of epilogue.
func (g *generator) storeTile(t tile, column, r, pitch asm.Reg, tail bool) {
	g.Set(r, g.p("out"))
	g.eachRun(t, column, r, pitch, "pitch", tail, func(vs []asm.Vec, a asm.Address, tail bool) {
		if tail {
			g.StoreTail(a, vs[0])
		} else {
			g.storeVectors(a, vs)
		}
	})
}

// nextTile moves the output and the residual on. A residual that is 0 stays so, since its step is.
func (g *generator) nextTile(r asm.Reg) {
	g.advance(r, "out", g.p("outStep"))
	g.advance(r, "residual", g.p("residualStep"))
}
