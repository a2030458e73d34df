package main

import (
	"fmt"

	"github.com/anylane/anylane/internal/cpu/kernel/asmgen/asm"
)

func (g *generator) convertFamily() string {
	return fmt.Sprintf("widenBytes: %s,\n", g.kernel("widen_bytes", "convertArgs", g.widenBytes))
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
