package main

import "fmt"

func (g *generator) convertFamily() string {
	return fmt.Sprintf("bytesToFloats: %s,\nfloatsToBytes: %s,\nwidenBytes: %s,\n",
		g.kernel("bytes_to_floats", "convertArgs", g.bytesToFloats),
		g.kernel("floats_to_bytes", "convertArgs", g.floatsToBytes),
		g.kernel("widen_bytes", "convertArgs", g.widenBytes))
}

// bytesToFloats gives each byte with the bits of flip inverted, plus shift.
func (g *generator) bytesToFloats() {
	g.setTail(g.p("tail"))
	in, flip, shift := inputStream(1), g.argument("flip"), g.argument("shift")
	g.walk([]stream{outputStream(4), in}, func() {}, func(count int, tail field) {
		bytes := g.readBytes(in, count, tail)
		results := g.evaluate(apply(opToFloat, apply(opXor, held(bytes...), flip)).plus(shift), count, false)
		g.writeOut(results, tail != "")
		g.release(append(results, bytes...)...)
	})
}

// floatsToBytes takes whole numbers that fit a byte once shift has been added.
func (g *generator) floatsToBytes() {
	g.setTail(g.p("tail"))
	in, flip, shift := inputStream(4), g.argument("flip").held[0], g.argument("shift")
	g.walk([]stream{outputStream(1), in}, func() {}, func(count int, tail field) {
		g.writeBytes(g.evaluate(apply(opToInt, in.term().plus(shift)), count, tail != ""), flip, tail)
	})
}

// widenBytes makes whole vectors of 16-bit numbers. To walk, an element is the two of those in a lane.
func (g *generator) widenBytes() {
	in, flip := inputStream(2), g.argument("flip").held[0]
	g.walk([]stream{outputStream(4), in}, func() {}, func(count int, tail field) {
		if tail != "" {
			return
		}
		vs := g.take(count)
		for i, v := range vs {
			g.integers().loadShorts(v, address{base: in.pointer, offset: 2 * i * g.lanes})
			g.apply(opXor, v, v, flip)
			g.store(address{base: rowOut, offset: i * g.size()}, v)
		}
		g.release(vs...)
	})
}
