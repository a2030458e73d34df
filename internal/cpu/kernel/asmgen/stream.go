package main

import "github.com/anylane/anylane/internal/cpu/kernel/asmgen/asm"

// A stream is an operand that a kernel walks along, row by row. The argument has a field for its address and, if it is
// pitched, one for its pitch.
type stream struct {
	pointer asm.Reg
	name    string
	size    int  // bytes in an element
	pitched bool // otherwise every row reads the same
}

func inputStream(size int) stream  { return stream{rowA, "in", size, true} }
func outputStream(size int) stream { return stream{rowOut, "out", size, true} }

func (s stream) term() *term { return &term{from: s.pointer} }

// argument returns a field of the argument in a vector register of its own.
func (g *generator) argument(name string) *term {
	v := g.take(1)[0]
	g.Splat(v, g.p(name))
	return held(v)
}

// walk runs begin for each row, and body along it: for several vectors at a time, then for fewer, then for the tail.
func (g *generator) walk(streams []stream, begin func(), body func(count int, tail asm.Field)) {
	g.countdown(rowSpare, "rows", func() {
		for _, s := range streams {
			g.Set(s.pointer, g.p(s.name))
			if s.pitched {
				g.advance(rowSpare, s.name, g.p(s.name+"Pitch"))
			}
		}
		begin()

		g.Set(rowLeft, g.p("vectors"))
		for count := g.gemmTile.vectors; count > 0; count /= 2 {
			g.unless(rowLeft, asm.Less, count, func() {
				g.repeat("sweep", rowLeft, asm.AtLeast, count, func() {
					body(count, "")
					for _, s := range streams {
						g.Add(s.pointer, count*g.lanes*s.size)
					}
					g.Add(rowLeft, -count)
				})
			})
		}
		g.when(rowSpare, "tail", func() { body(1, g.p("tail")) })
	})
}

// readBytes returns registers with the next bytes of a stream, one in each lane. The caller releases them.
func (g *generator) readBytes(s stream, count int, tail asm.Field) []asm.Vec {
	vs := g.take(count)
	for i, v := range vs {
		g.integers().LoadBytes(v, asm.Address{Base: s.pointer, Offset: i * g.lanes}, tail)
	}
	return vs
}

// writeBytes stores a byte from each lane in the output stream, and releases the registers.
func (g *generator) writeBytes(vs []asm.Vec, flip asm.Vec, tail asm.Field) {
	g.integers().StoreBytes(asm.Address{Base: rowOut}, vs, flip, tail)
	g.release(vs...)
}
