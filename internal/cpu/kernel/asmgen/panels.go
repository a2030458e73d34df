package main

import "github.com/anylane/anylane/internal/cpu/kernel/asmgen/asm"

// The kernels that fill a panel of the FFT, and that empty it.

// eachQuad visits the groups of four lanes in a row of complex numbers. They alternate between two vectors, so that exchanges
// within the groups keep the numbers in order on any width.
func (f fourier) eachQuad(z complexVec, row asm.Reg, visit func(v asm.Vec, group int, at asm.Address)) {
	for group := range f.lanes / 4 {
		visit(z.re, group, asm.Address{Base: row, Offset: 32 * group})
		visit(z.im, group, asm.Address{Base: row, Offset: 32*group + 16})
	}
}

// rowLookahead is how far along a row, in bytes, split and join prefetch for the panels that come next. No hardware
// prefetcher follows a column of a wide matrix.
const rowLookahead = 192

func (f fourier) prefetchRow(row asm.Reg) {
	for line := 0; line < f.element(); line += 64 {
		f.Prefetch(asm.Address{Base: row, Offset: rowLookahead + line}, asm.ToL2)
	}
}

func (f fourier) split() {
	const pitch asm.Reg = 5
	spare := f.take(1)[0]
	f.Set(pitch, f.p("inStep"))
	f.aim()
	f.counted(func() {
		z := f.newComplex()
		f.eachQuad(z, fftIn, f.LoadQuad)
		f.prefetchRow(fftIn)
		f.Unzip(z.re, z.im, spare)
		f.storeComplex(fftOut, z)
		f.Add(fftOut, f.element())
		f.Add(fftIn, pitch)
	})
}

func (f fourier) join() {
	const pitch asm.Reg = 5
	spare := f.take(1)[0]
	f.Set(pitch, f.p("outStep"))
	f.aim()
	f.counted(func() {
		z := f.loadComplex(fftIn)
		f.Zip(z.re, z.im, spare)
		f.eachQuad(z, fftOut, f.storeQuad)
		f.prefetchRow(fftOut)
		f.drop(z)
		f.Add(fftIn, f.element())
		f.Add(fftOut, pitch)
	})
}

// transposeWithinQuads transposes the square that each group of four lanes forms in some vectors.
func (f fourier) transposeWithinQuads(vs, spare []asm.Vec) {
	if len(vs) == 2 {
		f.Zip(vs[0], vs[1], spare[0])
	} else {
		f.transposeQuads(vs, spare)
	}
}

// eachLine visits 16 bytes of the line of each lane, from the first lane or from the last. The lines' offsets are the factors.
func (f fourier) eachLine(vs []asm.Vec, base asm.Reg, backwards bool, visit func(v asm.Vec, group int, at asm.Address)) {
	const offset asm.Reg = 6
	lines := f.size() / f.width
	for line := range lines {
		if backwards {
			line = lines - 1 - line
		}
		f.Fetch(offset, 0, asm.Address{Base: fftFactors, Offset: line * f.pointerSize})
		visit(vs[line%len(vs)], line/len(vs), asm.Address{Base: base, Index: offset})
	}
	f.Add(base, 16)
}

func (f fourier) gather() {
	const pitch asm.Reg = 5
	vs, spare := f.take(16/f.width), f.take(4)
	f.Set(pitch, f.p("outStep"))
	f.aim()
	f.counted(func() {
		f.eachLine(vs, fftIn, false, f.LoadQuad)
		f.transposeWithinQuads(vs, spare)
		for _, v := range vs {
			f.Store(asm.Address{Base: fftOut}, v)
			f.Add(fftOut, pitch)
		}
	})
}

func (f fourier) scatter() {
	const pitch asm.Reg = 5
	vs, spare := f.take(16/f.width), f.take(4)
	f.Set(pitch, f.p("inStep"))
	f.aim()
	f.counted(func() {
		for _, v := range vs {
			f.Load(v, asm.Address{Base: fftIn})
			f.Add(fftIn, pitch)
		}
		f.transposeWithinQuads(vs, spare)
		f.eachLine(vs, fftOut, true, f.storeQuad)
	})
}

func (f fourier) storeQuad(v asm.Vec, group int, at asm.Address) { f.StoreQuad(at, v, group) }
