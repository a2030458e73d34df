package main

import (
	"fmt"

	"github.com/anylane/anylane/internal/cpu/kernel/asmgen/asm"
)

func (g *generator) convertFamily() string {
	return fmt.Sprintf("bytesToFloats: %s,\nfloatsToBytes: %s,\nwidenBytes: %s,\nshortsToFloats: %s,\n",
		g.kernel("bytes_to_floats", "convertArgs", g.bytesToFloats),
		g.kernel("floats_to_bytes", "convertArgs", g.floatsToBytes),
		g.kernel("widen_bytes", "convertArgs", g.widenBytes),
		g.kernel("shorts_to_floats", "convertArgs", g.shortsToFloats))
}

// bytesToFloats gives each byte with the bits of flip inverted, plus shift.
func (g *generator) bytesToFloats() {
	g.SetTail(g.p("tail"))
	in, flip, shift := inputStream(1), g.argument("flip"), g.argument("shift")
	g.walk([]stream{outputStream(4), in}, func() {}, func(count int, tail asm.Field) {
		bytes := g.readBytes(in, count, tail)
		results := g.evaluate(apply(asm.ToFloat, apply(asm.Xor, held(bytes...), flip)).plus(shift), count, false)
		g.writeOut(results, tail != "")
		g.release(append(results, bytes...)...)
	})
}

// floatsToBytes takes whole numbers that fit a byte once shift has been added.
func (g *generator) floatsToBytes() {
	g.SetTail(g.p("tail"))
	in, flip, shift := inputStream(4), g.argument("flip").held[0], g.argument("shift")
	g.walk([]stream{outputStream(1), in}, func() {}, func(count int, tail asm.Field) {
		g.writeBytes(g.evaluate(apply(asm.ToInt, in.term().plus(shift)), count, tail != ""), flip, tail)
	})
}

// widenBytes makes whole vectors of 16-bit numbers. To walk, an element is the two of those in a lane.
func (g *generator) widenBytes() {
	in, flip := inputStream(2), g.argument("flip").held[0]
	g.walk([]stream{outputStream(4), in}, func() {}, func(count int, tail asm.Field) {
		if tail != "" {
			return
		}
		vs := g.take(count)
		for i, v := range vs {
			g.integers().LoadShorts(v, asm.Address{Base: in.pointer, Offset: 2 * i * g.lanes})
			g.Apply(asm.Xor, v, v, flip)
			g.Store(asm.Address{Base: rowOut, Offset: i * g.size()}, v)
		}
		g.release(vs...)
	})
}

// shortsToFloats converts whole vectors of int16.
func (g *generator) shortsToFloats() {
	in := inputStream(2)
	g.walk([]stream{outputStream(4), in}, func() {}, func(count int, tail asm.Field) {
		if tail != "" {
			return
		}
		vs := g.take(count)
		for i, v := range vs {
			g.integers().LoadInt16(v, asm.Address{Base: in.pointer, Offset: 2 * i * g.lanes})
			g.Apply(asm.ToFloat, v, v)
		}
		g.writeOut(vs, false)
		g.release(vs...)
	})
}
