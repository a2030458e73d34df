package main

import (
	"math"

	"github.com/anylane/anylane/internal/cpu/kernel/asmgen/asm"
)

// Linear filters: weighted sums over a list of taps. pixel.FilterPass explains the arguments.

// An int16Scaling is the registers that turn sums of words into bytes.
type int16Scaling struct{ bias, half, reciprocal, postScale asm.Vec }

func (p pixelGenerator) int16Scaling() int16Scaling {
	return int16Scaling{p.argument("bias"), p.argument("half"), p.argument("reciprocal"), p.argument("postScale")}
}

// scaleSums takes sums of words through the stages that the flags among the arguments ask for.
func (p pixelGenerator) scaleSums(sums []asm.Vec, s int16Scaling, zero, spare asm.Vec) {
	stage := func(flag string, body func(v asm.Vec)) {
		p.when(pixelRow, flag, func() {
			for _, v := range sums {
				body(v)
			}
		})
	}
	stage("absolute", func(v asm.Vec) { p.UnaryOp(asm.AbsWords, v, v, 0) })
	p.when(pixelRow, "divides", func() {
		stage("absolute", func(v asm.Vec) { p.BinaryOp(asm.AddWords, v, v, s.half) })
		stage("clampsAtZero", func(v asm.Vec) { p.BinaryOp(asm.MaxWords, v, v, zero) })
		for _, v := range sums {
			p.MulHighWords(v, s.reciprocal, spare)
		}
		stage("postScales", func(v asm.Vec) { p.MulHighWords(v, s.postScale, spare) })
	})
}

// filterInt16 sums two vectors of bytes, or as many words, in 16 bits. An input has inSize bytes.
func (p pixelGenerator) filterInt16(inSize int, toBytes bool) {
	scaling := p.int16Scaling()
	sums, x, weight := p.take(4), p.take(4), p.take(1)[0]
	zero := p.words(0)

	p.eachBlock(2*p.size(), func() {
		p.prefetchRows(2*p.size(), inSize == 1, toBytes)
		p.fill(sums, scaling.bias)
		p.eachTap(inSize, func(row asm.Address) {
			p.LoadOne(weight, asm.Address{Base: pixelWeight})
			if inSize == 1 {
				p.LoadWidened(x, row, 2)
			} else {
				p.loadAll(x, row)
			}
			for i, v := range sums {
				p.MulAddWords(v, x[i], weight)
			}
		})
		if !toBytes {
			p.storeAll(p.outRow(0, 2), sums...)
			return
		}

		p.scaleSums(sums, scaling, zero, x[0])
		p.Narrow(sums[0], sums[1], x[0], 2)
		p.Narrow(sums[2], sums[3], x[0], 2)
		p.storeAll(p.outRow(0, 1), sums[0], sums[2])
	})
}

// filterPaired is filterInt16 from bytes to bytes, for small weights. It takes two taps at a time, and multiplies
// bytes without widening them first. Where those have to be signed, flipping the top bit takes 128 from each, which
// signedBias gives back.
func (p pixelGenerator) filterPaired() {
	scaling := p.int16Scaling()
	sums, x, weights, spare := p.take(4), p.take(2), p.take(2), p.take(1)[0]
	zero := p.words(0)
	var topBits asm.Vec
	if p.PairsAreSigned() {
		p.Splat(scaling.bias, p.p("signedBias"))
		topBits = p.words(0x8080)
	}

	p.eachBlock(2*p.size(), func() {
		p.prefetchRows(2*p.size(), true, true)
		p.fill(sums, scaling.bias)
		p.eachTap(1, func(row asm.Address) {
			p.Add(pixelTap, p.pointerSize)
			p.Fetch(pixelFree, 0, asm.Address{Base: pixelTap})
			p.Add(pixelFree, pixelOffset)
			p.LoadPairWeights(weights, asm.Address{Base: pixelWeight})
			for i := range 2 {
				p.Load(x[0], asm.Address{Base: row.Base, Offset: i * p.size()})
				p.Load(x[1], asm.Address{Base: pixelFree, Offset: i * p.size()})
				if p.PairsAreSigned() {
					p.Apply(asm.Xor, x[0], x[0], topBits)
					p.Apply(asm.Xor, x[1], x[1], topBits)
				}
				p.MulAddPairs(sums[2*i:], x[0], x[1], weights, spare)
			}
		})

		p.scaleSums(sums, scaling, zero, x[0])
		p.NarrowQuads(sums[0], sums[1])
		p.NarrowQuads(sums[2], sums[3])
		p.storeAll(p.outRow(0, 1), sums[0], sums[2])
	})
}

// storeInts clamps four vectors of ints to one of bytes.
func (p pixelGenerator) storeInts(sums []asm.Vec, spare asm.Vec) {
	p.Narrow(sums[0], sums[1], spare, 4)
	p.Narrow(sums[2], sums[3], spare, 4)
	p.Narrow(sums[0], sums[2], spare, 2)
	p.Store(p.outRow(0, 1), sums[0])
}

// loadAsFloats loads a vector of bytes as four of float32.
func (p pixelGenerator) loadAsFloats(d []asm.Vec, a asm.Address) {
	p.LoadWidened(d, a, 4)
	for _, v := range d {
		p.Apply(asm.ToFloat, v, v)
	}
}

// filterFloat32 sums a vector of bytes, or as many float32, in float32.
func (p pixelGenerator) filterFloat32(inSize int, toBytes bool) {
	bias, signMask := p.argument("bias"), p.argument("signMask")
	sums, x, own := p.take(4), p.take(4), p.take(3)
	weight, half, white := own[0], own[1], own[2]
	p.Constant(half, math.Float32bits(0.5))
	p.Constant(white, math.Float32bits(255))

	p.eachBlock(p.size(), func() {
		p.prefetchRows(p.size(), inSize == 1, toBytes)
		p.fill(sums, bias)
		p.eachTap(inSize, func(row asm.Address) {
			p.LoadOne(weight, asm.Address{Base: pixelWeight})
			if inSize == 1 {
				p.loadAsFloats(x, row)
			} else {
				p.loadAll(x, row)
			}
			for i, v := range sums {
				p.Apply(asm.MulAdd, v, x[i], weight, v)
			}
		})
		if !toBytes {
			p.storeAll(p.outRow(0, 4), sums...)
			return
		}
		for _, v := range sums {
			p.Apply(asm.And, v, v, signMask)
			p.Apply(asm.Add, v, v, half)
			p.Apply(asm.Min, v, v, white)
			p.UnaryOp(asm.FloatsToInts, v, v, 0)
		}
		p.storeInts(sums, x[0])
	})
}
