package main

import (
	"fmt"
	"strings"

	"github.com/anylane/anylane/internal/cpu/kernel/asmgen/asm"
)

// The kernels of the FFT. Package vector describes the panels that they work on.

// The registers that all of them use.
const fftOut, fftIn, fftFactors, fftLeft asm.Reg = 1, 2, 3, 4

// A fourier writes the kernels for one type of number.
type fourier struct {
	*generator
	asm.ComplexMachine
	width int // of a real number, in bytes
}

// A complexVec is a complex number in each lane.
type complexVec struct{ re, im asm.Vec }

func (g *generator) fourierFamily() string {
	provider := g.Machine.(asm.ComplexProvider)
	entry := func(width int) string {
		return fmt.Sprintf("fourier%d: &fourierKernels{\n%s},\n", 8*width, fourier{g, provider.Complex(width), width}.kernels())
	}
	entries := entry(4)
	if g.hasLanes(8) {
		g.inLanes(8, func() { entries += entry(8) })
	}
	return entries
}

func (f fourier) kernels() string {
	write := func(name string, body func()) string {
		return f.kernel(fmt.Sprintf("fft%d_%s", 8*f.width, name), "fourierArgs", body)
	}
	var table strings.Builder
	table.WriteString("butterflies: [...]func(*fourierArgs){\n")
	for i, butterfly := range []func(bool){f.radix2, f.smallOddRadix(3), f.radix4, f.smallOddRadix(5)} {
		fmt.Fprintf(&table, "%d: %s,\n", i+2, write(fmt.Sprint("radix", i+2), func() { f.pass(butterfly) }))
	}
	table.WriteString("},\n")

	for _, k := range []struct {
		field string
		body  func()
	}{
		{"oddButterflies", func() { f.pass(f.anyOddRadix) }},
		{"weigh", f.weigh},
		{"multiply", f.multiplyByNumbers},
		{"multiplyLanes", f.multiplyByLanes},
		{"untangle", f.untanglePanel},
		{"untangleLine", f.untangleLine},
		{"split", f.split},
		{"join", f.join},
		{"gather", f.gather},
		{"scatter", f.scatter},
	} {
		fmt.Fprintf(&table, "%s: %s,\n", k.field, write(strings.ToLower(k.field), k.body))
	}
	return table.String()
}

// element returns the bytes in an element of a panel.
func (f fourier) element() int { return 2 * f.size() }

func (f fourier) newComplex() complexVec {
	vs := f.take(2)
	return complexVec{vs[0], vs[1]}
}

func (f fourier) drop(zs ...complexVec) {
	for _, z := range zs {
		f.release(z.re, z.im)
	}
}

// loadComplex loads an element of a panel.
func (f fourier) loadComplex(at asm.Reg) complexVec {
	z := f.newComplex()
	f.Load(z.re, asm.Address{Base: at})
	f.Load(z.im, asm.Address{Base: at, Offset: f.size()})
	return z
}

// storeComplex stores an element of a panel, and frees its registers.
func (f fourier) storeComplex(at asm.Reg, z complexVec) {
	f.Store(asm.Address{Base: at}, z.re)
	f.Store(asm.Address{Base: at, Offset: f.size()}, z.im)
	f.drop(z)
}

// splatComplex loads a number of a table into every lane.
func (f fourier) splatComplex(table asm.Reg, index int) complexVec {
	z := f.newComplex()
	f.LoadOne(z.re, asm.Address{Base: table, Offset: 2 * index * f.width})
	f.LoadOne(z.im, asm.Address{Base: table, Offset: (2*index + 1) * f.width})
	return z
}

// mulAdd adds to d the product of a and b.
func (f fourier) mulAdd(d, a, b asm.Vec) { f.Apply(asm.MulAdd, d, a, b, d) }

// product returns z times w, and uses up both.
func (f fourier) product(z, w complexVec) complexVec {
	re := f.take(1)[0]
	f.Apply(asm.Mul, re, z.re, w.re)
	f.Apply(asm.Mul, w.re, z.im, w.re)
	f.MulSub(re, z.im, w.im)
	f.mulAdd(w.re, z.re, w.im)
	f.release(z.re, z.im, w.im)
	return complexVec{re, w.re}
}

// aim points the registers at the operands.
func (f fourier) aim() {
	f.Set(fftOut, f.p("out"))
	f.Set(fftIn, f.p("in"))
	f.Set(fftFactors, f.p("factors"))
}

// counted runs body as many times as the argument's count says, which is at least once.
func (f fourier) counted(body func()) {
	f.Set(fftLeft, f.p("count"))
	f.repeat("element", fftLeft, asm.Unequal, 0, func() {
		body()
		f.Add(fftLeft, -1)
	})
}

func (f fourier) weigh() {
	const outPitch, inPitch, step asm.Reg = 5, 6, 7
	vs := f.take(2)
	f.Set(outPitch, f.p("outStep"))
	f.Set(inPitch, f.p("inStep"))
	f.Set(step, f.p("factorStep"))
	f.aim()
	f.counted(func() {
		f.LoadOne(vs[0], asm.Address{Base: fftFactors})
		f.Load(vs[1], asm.Address{Base: fftIn})
		f.Apply(asm.Mul, vs[0], vs[0], vs[1])
		f.Store(asm.Address{Base: fftOut}, vs[0])
		f.Add(fftOut, outPitch)
		f.Add(fftIn, inPitch)
		f.Add(fftFactors, step)
	})
}

func (f fourier) multiplyByNumbers() {
	f.aim()
	f.counted(func() {
		f.storeComplex(fftOut, f.product(f.loadComplex(fftOut), f.splatComplex(fftFactors, 0)))
		f.Add(fftOut, f.element())
		f.Add(fftFactors, 2*f.width)
	})
}

func (f fourier) multiplyByLanes() {
	f.aim()
	f.counted(func() {
		f.storeComplex(fftOut, f.product(f.loadComplex(fftOut), f.loadComplex(fftFactors)))
		f.Add(fftOut, f.element())
		f.Add(fftFactors, f.element())
	})
}

// untangled returns b̄ + w·(a − b̄), and uses up its operands.
func (f fourier) untangled(a, b, w complexVec) complexVec {
	f.Apply(asm.Sub, a.re, a.re, b.re)
	f.Apply(asm.Add, a.im, a.im, b.im)
	f.mulAdd(b.re, a.re, w.re)
	f.MulSub(b.re, a.im, w.im)
	f.Apply(asm.Mul, a.im, a.im, w.re)
	f.mulAdd(a.im, a.re, w.im)
	f.Apply(asm.Sub, b.im, a.im, b.im)
	f.drop(a, w)
	return b
}

const fftMirror asm.Reg = 5

func (f fourier) untanglePanel() {
	f.Set(fftMirror, f.p("mirror"))
	f.aim()
	f.counted(func() {
		f.storeComplex(fftOut, f.untangled(f.loadComplex(fftIn), f.loadComplex(fftMirror), f.splatComplex(fftFactors, 0)))
		f.Add(fftOut, f.element())
		f.Add(fftIn, f.element())
		f.Add(fftMirror, -f.element())
		f.Add(fftFactors, 2*f.width)
	})
}

// untangleLine leaves the numbers in the order of lanes that Unzip gives, since Zip restores it.
func (f fourier) untangleLine() {
	spare, groups := f.take(1)[0], f.lanes/4
	unzipped := func(z complexVec) complexVec {
		f.Unzip(z.re, z.im, spare)
		return z
	}
	f.Set(fftMirror, f.p("mirror"))
	f.aim()
	f.counted(func() {
		mirror := f.newComplex()
		for i, v := range []asm.Vec{mirror.re, mirror.im} {
			for group := range groups {
				f.LoadQuad(v, group, asm.Address{Base: fftMirror, Offset: f.element() - 16*(1+i*groups+group)})
			}
			if f.width == 4 {
				f.SwapHalves(v)
			}
		}

		z := f.untangled(unzipped(f.loadComplex(fftIn)), unzipped(mirror), unzipped(f.loadComplex(fftFactors)))
		f.Zip(z.re, z.im, spare)
		f.storeComplex(fftOut, z)
		for _, r := range []asm.Reg{fftOut, fftIn, fftFactors} {
			f.Add(r, f.element())
		}
		f.Add(fftMirror, -f.element())
	})
}
