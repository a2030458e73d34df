package vector

import (
	"unsafe"

	"github.com/anylane/anylane/internal/cpu/kernel"
)

// The kernels of the FFT work on a panel, which has one transform in each lane. An element of a panel is two rows of Lanes
// numbers: the real parts, and then the imaginary parts. Everywhere else, a complex number is its two parts side by side.

// Real is the types that a transform computes in.
type Real interface{ float32 | float64 }

// MostLanes bounds Fourier.Lanes.
const MostLanes = 16

// A Strided is rows of numbers that start Pitch apart.
type Strided[T Real] struct {
	Data  []T
	Pitch int
}

// rows returns the memory of so many rows of a length, and panics unless it is there.
func (s Strided[T]) rows(count, length int) []T {
	if count < 1 || s.Pitch < 0 {
		panic("vector: a transform has no rows, or they run backwards")
	}
	return exactly(s.Data, (count-1)*s.Pitch+length)
}

// fourierKernels is the assembly for one type.
type fourierKernels struct {
	butterflies    [6]func(*fourierArgs) // by radix
	oddButterflies func(*fourierArgs)

	weigh, multiply, multiplyLanes func(*fourierArgs)
	untangle, untangleLine         func(*fourierArgs)
	split, join, gather, scatter   func(*fourierArgs)
}

// fourierArgs is what the assembly reads. Steps and offsets are in bytes.
type fourierArgs struct {
	out, in, mirror, factors    uintptr
	count                       int
	outStep, inStep, factorStep int

	// The rest is for a pass. The offsets of its second and its last operands count from the first.
	factorsEnd, roots, rootsEnd uintptr
	firstIn, lastIn, lastOut    int
	inBackStep, outBackStep     int
	pairs                       int
}

// A Fourier has the kernels of the FFT for one type, and their arguments. A thread needs one of its own.
type Fourier[T Real] struct {
	Lanes int // the transforms in a panel

	kernels  *fourierKernels // nil for the Go fallbacks
	operands [4][]T          // that args points into
	offsets  [MostLanes]int  // of lines, in bytes
	one      [1]T
	args     fourierArgs
}

// Use selects the kernels of a set. With only its Lanes set, a Fourier runs the Go fallbacks.
func (f *Fourier[T]) Use(s *Set) {
	f.Lanes, f.kernels = s.Lanes, s.fourier32
	if f.width() == 8 {
		f.Lanes, f.kernels = s.Lanes/2, s.fourier64
	}
}

// HasAssembly reports whether the kernels are other than the Go fallbacks.
func (f *Fourier[T]) HasAssembly() bool { return f.kernels != nil }

// Forget lets go of the last operands.
func (f *Fourier[T]) Forget() { f.operands = [4][]T{} }

// width returns the bytes in a real number.
func (*Fourier[T]) width() int { return int(unsafe.Sizeof(T(0))) }

// exactly returns the first n numbers, and panics unless there are some, and so many.
func exactly[T Real](s []T, n int) []T {
	if n < 1 || n > len(s) {
		panic("vector: an operand of a transform is smaller than its use")
	}
	return s[:n]
}

// aim returns the arguments for a kernel that makes so many rounds.
func (f *Fourier[T]) aim(count int, out, in, factors []T) *fourierArgs {
	f.operands[0], f.operands[1], f.operands[2] = out, in, factors
	p := &f.args
	p.count, p.out, p.in, p.factors = count, kernel.Address(out), kernel.Address(in), kernel.Address(factors)
	return p
}

// A number is a complex number in the Go fallbacks.
type number[T Real] struct{ re, im T }

func (z number[T]) plus(w number[T]) number[T]  { return number[T]{z.re + w.re, z.im + w.im} }
func (z number[T]) minus(w number[T]) number[T] { return number[T]{z.re - w.re, z.im - w.im} }
func (z number[T]) scaled(by T) number[T]       { return number[T]{z.re * by, z.im * by} }
func (z number[T]) conjugate() number[T]        { return number[T]{z.re, -z.im} }
func (z number[T]) timesI() number[T]           { return number[T]{-z.im, z.re} }

func (z number[T]) times(w number[T]) number[T] {
	return number[T]{z.re*w.re - z.im*w.im, z.im*w.re + z.re*w.im}
}

// get returns the number whose real part is at a place, and whose imaginary part is a gap further on.
func get[T Real](s []T, at, gap int) number[T] { return number[T]{s[at], s[at+gap]} }

func (z number[T]) put(s []T, at, gap int) { s[at], s[at+gap] = z.re, z.im }

// Weigh sets so many rows of out to those of in, each times a real factor. The factors are step apart.
func (f *Fourier[T]) Weigh(out, in Strided[T], rows int, factors []T, step int) {
	to, from := out.rows(rows, f.Lanes), in.rows(rows, f.Lanes)
	factors = Strided[T]{factors, step}.rows(rows, 1)
	if f.kernels != nil {
		p := f.aim(rows, to, from, factors)
		p.outStep, p.inStep, p.factorStep = out.Pitch*f.width(), in.Pitch*f.width(), step*f.width()
		f.kernels.weigh(p)
		return
	}
	for i := range rows {
		for lane, v := range from[i*in.Pitch:][:f.Lanes] {
			to[i*out.Pitch+lane] = v * factors[i*step]
		}
	}
}

// Multiply multiplies the first elements of a panel, each by one of the complex factors.
func (f *Fourier[T]) Multiply(panel, factors []T) {
	count := len(factors) / 2
	panel = exactly(panel, 2*count*f.Lanes)
	if f.kernels != nil {
		f.kernels.multiply(f.aim(count, panel, nil, factors))
		return
	}
	for i := range count {
		f.multiplyElement(panel[2*i*f.Lanes:], get(factors, 2*i, 1))
	}
}

func (f *Fourier[T]) multiplyElement(element []T, factor number[T]) {
	for lane := range f.Lanes {
		get(element, lane, f.Lanes).times(factor).put(element, lane, f.Lanes)
	}
}

// MultiplyLanes multiplies the first elements of a panel by those of a panel of factors.
func (f *Fourier[T]) MultiplyLanes(panel, factors []T) {
	size := 2 * f.Lanes
	count := len(factors) / size
	panel = exactly(panel, count*size)
	if f.kernels != nil {
		f.kernels.multiplyLanes(f.aim(count, panel, nil, factors))
		return
	}

	for element := 0; element < len(panel); element += size {
		for at := element; at < element+f.Lanes; at++ {
			get(panel, at, f.Lanes).times(get(factors, at, f.Lanes)).put(panel, at, f.Lanes)
		}
	}
}

func untangled[T Real](a, b, factor number[T]) number[T] {
	return b.conjugate().plus(a.minus(b.conjugate()).times(factor))
}

// Untangle sets element i of a panel to b̄ + w·(a − b̄), for each of the n complex factors w. Here a is element i of in, and b
// is element n − 1 − i of mirror. That turns the spectrum of a real signal's pairs into the signal's own, or back.
func (f *Fourier[T]) Untangle(out, in, mirror, factors []T) {
	count, size := len(factors)/2, 2*f.Lanes
	out, in, mirror = exactly(out, count*size), exactly(in, count*size), exactly(mirror, count*size)
	if f.kernels != nil {
		p := f.aim(count, out, in, factors)
		f.operands[3], p.mirror = mirror, kernel.Address(mirror[len(mirror)-size:])
		f.kernels.untangle(p)
		return
	}
	for i := range count {
		for lane := range f.Lanes {
			a, b := get(in, i*size+lane, f.Lanes), get(mirror, (count-1-i)*size+lane, f.Lanes)
			untangled(a, b, get(factors, 2*i, 1)).put(out, i*size+lane, f.Lanes)
		}
	}
}

// UntangleLine is Untangle for lists of complex numbers, of which out overlaps no other.
func (f *Fourier[T]) UntangleLine(out, in, mirror, factors []T) {
	n, size := len(factors)&^1, 2*f.Lanes
	out, in, mirror = exactly(out, n), exactly(in, n), exactly(mirror, n)
	if f.kernels == nil || n < size {
		for at := 0; at < n; at += 2 {
			untangled(get(in, at, 1), get(mirror, n-2-at, 1), get(factors, at, 1)).put(out, at, 1)
		}
		return
	}

	for _, part := range wholeBlocks(n, size) {
		if part.count > 0 {
			at := part.first
			p := f.aim(part.count/size, out[at:], in[at:], factors[at:])
			f.operands[3], p.mirror = mirror, kernel.Address(mirror[n-at-size:])
			f.kernels.untangleLine(p)
		}
	}
}
