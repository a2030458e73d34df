package vector

import "github.com/anylane/anylane/internal/cpu/kernel"

// A Pass is one radix of Stockham's FFT, which needs no reordering, by decimation in frequency. With r for the radix and m for
// the groups, it does the following for each group g and each q below the stride s:
//
//	out[q + s·(r·g + k)] = twiddle(g, k) · Σⱼ in[q + s·(g + m·j)] · exp(∓2πi·jk/r)
//
// Van Loan derives it in "Computational Frameworks for the Fast Fourier Transform", 1992.
type Pass[T Real] struct {
	Radix          int // 2, 4, or odd and at least 3
	Groups, Stride int
	Inverse        bool // the exponent is positive
	// Twiddles has the complex factors for g and then k from 1 on. The others are 1.
	Twiddles []T
	// Roots is for an odd radix. It has the cosine and the sine of 2πjk/r, for k and then j from 1 to r/2.
	Roots []T
}

// Butterflies runs a pass from one panel to another. It may overwrite its input.
func (f *Fourier[T]) Butterflies(pass *Pass[T], out, in []T) {
	r, size := pass.Radix, 2*f.Lanes
	pairs := r % 2 * (r / 2)
	if r < 2 || r > 4 && r%2 == 0 || pass.Groups < 1 || len(pass.Twiddles) != 2*(pass.Groups-1)*(r-1) ||
		len(pass.Roots) != 2*pairs*pairs {
		panic("vector: the tables of a pass do not suit its radix")
	}
	n := r * pass.Groups * pass.Stride * size
	out, in = exactly(out, n), exactly(in, n)

	// In the opposite order, the inputs after the first make a forward butterfly an inverse one.
	gap := pass.Groups * pass.Stride * size
	b := butterfly[T]{Pass: pass, lanes: f.Lanes, firstIn: gap, inStep: gap, outStep: pass.Stride * size}
	if pass.Inverse {
		b.firstIn, b.inStep = n-gap, -gap
	}
	if f.kernels == nil {
		f.butterfliesInGo(&b, out, in)
		return
	}

	p, width := f.aim(pass.Stride, out, in, pass.Twiddles), f.width()
	p.factorsEnd, p.factorStep = kernel.End(pass.Twiddles), 2*(r-1)*width
	f.operands[3], p.roots, p.rootsEnd, p.pairs = pass.Roots, kernel.Address(pass.Roots), kernel.End(pass.Roots), pairs
	p.firstIn, p.lastIn, p.inStep, p.inBackStep = b.firstIn*width, (n-b.firstIn)*width, b.inStep*width, -b.inStep*width
	p.lastOut, p.outStep, p.outBackStep = (r-1)*b.outStep*width, b.outStep*width, -b.outStep*width
	if r < len(f.kernels.butterflies) {
		f.kernels.butterflies[r](p)
	} else {
		f.kernels.oddButterflies(p)
	}
}

// A butterfly says where the operands of one are, from the first.
type butterfly[T Real] struct {
	*Pass[T]
	lanes                    int
	firstIn, inStep, outStep int
}

// input returns the place of an input other than the first.
func (b *butterfly[T]) input(j int) int { return b.firstIn + (j-1)*b.inStep }

func (f *Fourier[T]) butterfliesInGo(b *butterfly[T], out, in []T) {
	size := 2 * f.Lanes
	for g := range b.Groups {
		for q := range b.Stride {
			x, y := in[(q+b.Stride*g)*size:], out[(q+b.Stride*b.Radix*g)*size:]
			switch b.Radix {
			case 2:
				b.radix2(y, x)
			case 4:
				b.radix4(y, x)
			default:
				b.oddRadix(y, x)
			}
			for k := 1; k < b.Radix && g > 0; k++ {
				f.multiplyElement(y[k*b.outStep:], get(b.Twiddles, 2*((g-1)*(b.Radix-1)+k-1), 1))
			}
		}
	}
}

func (b *butterfly[T]) radix2(y, x []T) {
	for lane := range b.lanes {
		x0, x1 := get(x, lane, b.lanes), get(x, lane+b.firstIn, b.lanes)
		x0.plus(x1).put(y, lane, b.lanes)
		x0.minus(x1).put(y, lane+b.outStep, b.lanes)
	}
}

func (b *butterfly[T]) radix4(y, x []T) {
	for lane := range b.lanes {
		x0, x1 := get(x, lane, b.lanes), get(x, lane+b.input(1), b.lanes)
		x2, x3 := get(x, lane+b.input(2), b.lanes), get(x, lane+b.input(3), b.lanes)
		evenSum, evenDifference := x0.plus(x2), x0.minus(x2)
		oddSum, oddDifference := x1.plus(x3), x1.minus(x3).timesI()
		evenSum.plus(oddSum).put(y, lane, b.lanes)
		evenDifference.minus(oddDifference).put(y, lane+b.outStep, b.lanes)
		evenSum.minus(oddSum).put(y, lane+2*b.outStep, b.lanes)
		evenDifference.plus(oddDifference).put(y, lane+3*b.outStep, b.lanes)
	}
}

// oddRadix takes the cosines of the sums of opposite inputs, and the sines of their differences.
func (b *butterfly[T]) oddRadix(y, x []T) {
	pairs := b.Radix / 2
	for lane := range b.lanes {
		first := get(x, lane, b.lanes)
		total := first
		for j := 1; j <= pairs; j++ {
			low, high := lane+b.input(j), lane+b.input(b.Radix-j)
			u, v := get(x, low, b.lanes), get(x, high, b.lanes)
			u.plus(v).put(x, low, b.lanes)
			u.minus(v).put(x, high, b.lanes)
			total = total.plus(u.plus(v))
		}
		total.put(y, lane, b.lanes)

		for k := 1; k <= pairs; k++ {
			cosines, sines, roots := first, number[T]{}, b.Roots[2*(k-1)*pairs:]
			for j := 1; j <= pairs; j++ {
				cosines = cosines.plus(get(x, lane+b.input(j), b.lanes).scaled(roots[2*j-2]))
				sines = sines.plus(get(x, lane+b.input(b.Radix-j), b.lanes).scaled(roots[2*j-1]))
			}
			cosines.minus(sines.timesI()).put(y, lane+k*b.outStep, b.lanes)
			cosines.plus(sines.timesI()).put(y, lane+(b.Radix-k)*b.outStep, b.lanes)
		}
	}
}
