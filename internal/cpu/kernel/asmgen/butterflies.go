package main

import "github.com/anylane/anylane/internal/cpu/kernel/asmgen/asm"

// A pass of the FFT, as vector.Pass describes it. Every butterfly is a forward transform: an inverse pass only takes its inputs
// in the opposite order. Each fits in the 15 vector registers of AVX2.

// Input j and input radix − j of a butterfly are at fftLow and fftHigh, and the outputs with those numbers at fftUp and fftDown.
const fftUp, fftDown, fftLow, fftHigh, fftRoots asm.Reg = 5, 6, 7, 8, 9

// pass runs the first group of butterflies, whose twiddle factors are all 1, and then the others.
func (f fourier) pass(butterfly func(isTwiddled bool)) {
	group := func(isTwiddled bool) {
		f.counted(func() {
			butterfly(isTwiddled)
			f.Add(fftIn, f.element())
			f.Add(fftOut, f.element())
		})
		f.Add(fftOut, f.p("lastOut"))
	}

	f.aim()
	f.Set(fftRoots, f.p("roots"))
	group(false)
	f.unless(fftFactors, asm.Equal, f.p("factorsEnd"), func() {
		f.repeat("group", fftFactors, asm.Unequal, f.p("factorsEnd"), func() {
			group(true)
			f.Add(fftFactors, f.p("factorStep"))
		})
	})
}

// sumAndDifference returns a + b and a − b, and uses up both.
func (f fourier) sumAndDifference(a, b complexVec) (sum, difference complexVec) {
	part := func(a, b asm.Vec) asm.Vec {
		d := f.take(1)[0]
		f.Apply(asm.Sub, d, a, b)
		f.Apply(asm.Add, a, a, b)
		f.release(b)
		return d
	}
	return a, complexVec{part(a.re, b.re), part(a.im, b.im)}
}

// quarterTurns returns a − ib and a + ib, and uses up both.
func (f fourier) quarterTurns(a, b complexVec) (minus, plus complexVec) {
	sum, difference := f.sumAndDifference(a, complexVec{b.im, b.re})
	return complexVec{sum.re, difference.im}, complexVec{difference.re, sum.im}
}

// point sets a register to another plus a field.
func (f fourier) point(d, base asm.Reg, offset string) {
	f.Set(d, base)
	f.Add(d, f.p(offset))
}

// loadInputs loads the inputs of a butterfly from the second on.
func (f fourier) loadInputs(radix int) []complexVec {
	x := make([]complexVec, radix)
	f.point(fftLow, fftIn, "firstIn")
	for j := 1; j < radix; j++ {
		if j > 1 {
			f.Add(fftLow, f.p("inStep"))
		}
		x[j] = f.loadComplex(fftLow)
	}
	return x
}

// storeOutput stores an output, after a twiddle factor from a table if it has one.
func (f fourier) storeOutput(at asm.Reg, y complexVec, isTwiddled bool, table asm.Reg, index int) {
	if isTwiddled {
		y = f.product(y, f.splatComplex(table, index))
	}
	f.storeComplex(at, y)
}

// storeOutputs stores all the outputs of a butterfly.
func (f fourier) storeOutputs(isTwiddled bool, y ...complexVec) {
	f.storeComplex(fftOut, y[0])
	f.Set(fftUp, fftOut)
	for i, z := range y[1:] {
		f.Add(fftUp, f.p("outStep"))
		f.storeOutput(fftUp, z, isTwiddled, fftFactors, i)
	}
}

func (f fourier) radix2(isTwiddled bool) {
	sum, difference := f.sumAndDifference(f.loadComplex(fftIn), f.loadInputs(2)[1])
	f.storeOutputs(isTwiddled, sum, difference)
}

func (f fourier) radix4(isTwiddled bool) {
	first, x := f.loadComplex(fftIn), f.loadInputs(4)
	evenSum, evenDifference := f.sumAndDifference(first, x[2])
	oddSum, oddDifference := f.sumAndDifference(x[1], x[3])
	y0, y2 := f.sumAndDifference(evenSum, oddSum)
	y1, y3 := f.quarterTurns(evenDifference, oddDifference)
	f.storeOutputs(isTwiddled, y0, y1, y2, y3)
}

// An odd butterfly takes the sum s and the difference d of each input j and input radix − j. With θ = 2πjk/radix, outputs k and
// radix − k are then x₀ + Σ s·cos θ ∓ i·Σ d·sin θ (Singleton, "An algorithm for computing the mixed radix fast Fourier
// transform", 1969).

func (f fourier) accumulate(total, z complexVec) {
	f.Apply(asm.Add, total.re, total.re, z.re)
	f.Apply(asm.Add, total.im, total.im, z.im)
}

// accumulateScaled adds z times a real number of the roots to the total, or with isFirst starts the total with it.
func (f fourier) accumulateScaled(total, z complexVec, root int, isFirst bool) {
	factor := f.take(1)[0]
	f.LoadOne(factor, asm.Address{Base: fftRoots, Offset: root * f.width})
	if isFirst {
		f.Apply(asm.Mul, total.re, z.re, factor)
		f.Apply(asm.Mul, total.im, z.im, factor)
	} else {
		f.mulAdd(total.re, z.re, factor)
		f.mulAdd(total.im, z.im, factor)
	}
	f.release(factor)
}

// smallOddRadix returns a butterfly that keeps the sums and differences in registers.
func (f fourier) smallOddRadix(radix int) func(bool) {
	return func(isTwiddled bool) {
		half, x := radix/2, f.loadInputs(radix)
		total := f.loadComplex(fftIn)
		for j := 1; j <= half; j++ {
			x[j], x[radix-j] = f.sumAndDifference(x[j], x[radix-j])
			f.accumulate(total, x[j])
		}
		f.storeComplex(fftOut, total)

		f.point(fftUp, fftOut, "outStep")
		f.point(fftDown, fftOut, "lastOut")
		for k := 1; k <= half; k++ {
			if k > 1 {
				f.Add(fftUp, f.p("outStep"))
				f.Add(fftDown, f.p("outBackStep"))
			}
			cosines, sines := f.loadComplex(fftIn), f.newComplex()
			for j := 1; j <= half; j++ {
				root := 2 * ((k-1)*half + j - 1)
				f.accumulateScaled(cosines, x[j], root, false)
				f.accumulateScaled(sines, x[radix-j], root+1, j == 1)
			}
			up, down := f.quarterTurns(cosines, sines)
			f.storeOutput(fftUp, up, isTwiddled, fftFactors, k-1)
			f.storeOutput(fftDown, down, isTwiddled, fftFactors, radix-k-1)
		}
		f.drop(x[1:]...)
	}
}

// anyOddRadix keeps the sums and differences in the place of the inputs.
func (f fourier) anyOddRadix(isTwiddled bool) {
	const pairs, upFactor, downFactor asm.Reg = 10, 11, 12
	eachPair := func(body func()) {
		f.point(fftLow, fftIn, "firstIn")
		f.point(fftHigh, fftIn, "lastIn")
		f.Set(pairs, f.p("pairs"))
		f.repeat("pair", pairs, asm.Unequal, 0, func() {
			body()
			f.Add(fftLow, f.p("inStep"))
			f.Add(fftHigh, f.p("inBackStep"))
			f.Add(pairs, -1)
		})
	}

	total := f.loadComplex(fftIn)
	eachPair(func() {
		sum, difference := f.sumAndDifference(f.loadComplex(fftLow), f.loadComplex(fftHigh))
		f.accumulate(total, sum)
		f.storeComplex(fftLow, sum)
		f.storeComplex(fftHigh, difference)
	})
	f.storeComplex(fftOut, total)

	f.point(fftUp, fftOut, "outStep")
	f.point(fftDown, fftOut, "lastOut")
	f.Set(upFactor, fftFactors)
	f.point(downFactor, fftFactors, "factorStep")
	f.Set(fftRoots, f.p("roots"))
	f.repeat("output", fftRoots, asm.Unequal, f.p("rootsEnd"), func() {
		cosines, sines := f.loadComplex(fftIn), f.newComplex()
		f.Constant(sines.re, 0)
		f.Constant(sines.im, 0)
		eachPair(func() {
			sum, difference := f.loadComplex(fftLow), f.loadComplex(fftHigh)
			f.accumulateScaled(cosines, sum, 0, false)
			f.accumulateScaled(sines, difference, 1, false)
			f.drop(sum, difference)
			f.Add(fftRoots, 2*f.width)
		})

		up, down := f.quarterTurns(cosines, sines)
		f.Add(downFactor, -2*f.width)
		f.storeOutput(fftUp, up, isTwiddled, upFactor, 0)
		f.storeOutput(fftDown, down, isTwiddled, downFactor, 0)
		f.Add(upFactor, 2*f.width)
		f.Add(fftUp, f.p("outStep"))
		f.Add(fftDown, f.p("outBackStep"))
	})
}
