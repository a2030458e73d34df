package main

// This file has the products of bfloat16 on vectors, and the rounding to it. On x86 a product is that of float32 with another
// multiply-add. On Arm it is that of I8MM with another instruction, and with the epilogue of float32.

import (
	"fmt"

	"github.com/anylane/anylane/internal/cpu/kernel/asmgen/asm"
)

func (g *generator) bfloat16Family() string {
	fields := fmt.Sprintf("A: U32, B: U32, C: F32,\nround: %s, roundLanes: %d,\n", g.kernel("round", "roundArgs", g.roundToBFloat16), g.lanes)
	if x, ok := g.Machine.(asm.AVX512); ok {
		g.Machine = x.WithPairDots()
		fields += g.tileFields("gemm", tileShape{1, 1}, 1, g.gemm)
		fields += fmt.Sprintf("gemv: %s, gemvPanels: %d,\n", g.kernel("gemv", "tileArgs", g.gemv), g.gemvPanels)
	} else {
		fields += g.tileFields("gemm", tileShape{2, 1}, g.int8.kr/4, g.multiplyByBFMMLA)
	}
	return g.descriptor("BFloat16", fields)
}

func (g *generator) multiplyByBFMMLA(rows, vectors int) {
	spare := g.take(len(g.free) - rows*vectors)
	sums := g.tile(rows, vectors)
	g.SetTail(g.p("tail"))
	g.eachTile(rows, func() {
		g.multiplyOnNEON(sums, spare)
		g.gemmEpilogue(sums, spare)
		g.nextTile(gemmK)
	})
}

// roundToBFloat16 stores a whole vector for a tail, whose other lanes are loaded as zeros.
func (g *generator) roundToBFloat16() {
	g.eachRow([]asm.Reg{rowOut, rowA}, func() {
		g.sweep(4, []asm.Reg{rowA}, func(count int, tail bool) {
			vs := g.evaluate(&term{from: rowA}, count, tail)
			g.Machine.(asm.BFloat16Machine).StoreBFloat16(asm.Address{Base: rowOut}, vs)
			g.Add(rowOut, count*g.size()/2)
			g.release(vs...)
		})
	})
}
