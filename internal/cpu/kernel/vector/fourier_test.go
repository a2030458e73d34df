package vector

import (
	"fmt"
	"math"
	"math/cmplx"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/anylane/anylane/internal/testing/guarded"
)

// A fourierTest has the kernels of one set for one type.
type fourierTest[T Real] struct {
	*testing.T
	*Fourier[T]
	random *rand.Rand
}

func newFourierTest[T Real](t *testing.T, s *Set, r *rand.Rand) fourierTest[T] {
	f := fourierTest[T]{t, new(Fourier[T]), r}
	f.Use(s)
	return f
}

func (f fourierTest[T]) noise(n int) []T {
	values := guarded.Make[T](n)
	for i := range values {
		values[i] = T(f.random.NormFloat64())
	}
	return values
}

func (f fourierTest[T]) panel(elements int) []T { return f.noise(2 * f.Lanes * elements) }

func (f fourierTest[T]) at(panel []T, element, lane int) complex128 {
	place := 2*f.Lanes*element + lane
	return complex(float64(panel[place]), float64(panel[place+f.Lanes]))
}

func listed[T Real](list []T, i int) complex128 {
	return complex(float64(list[2*i]), float64(list[2*i+1]))
}

func (f fourierTest[T]) expectNear(what string, got, want complex128) {
	f.Helper()
	tolerance := 2e-5
	if f.width() == 8 {
		tolerance = 1e-13
	}
	if !(cmplx.Abs(got-want) <= tolerance*max(1, cmplx.Abs(want))) {
		f.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func (f fourierTest[T]) expectPanel(what string, got []T, want func(element, lane int) complex128) {
	f.Helper()
	for element := range len(got) / 2 / f.Lanes {
		for lane := range f.Lanes {
			f.expectNear(what, f.at(got, element, lane), want(element, lane))
		}
	}
}

func TestButterflies(t *testing.T) {
	eachSet(t, func(t *testing.T, s *Set, r *rand.Rand) {
		newFourierTest[float32](t, s, r).butterflies()
		newFourierTest[float64](t, s, r).butterflies()
	})
}

func (f fourierTest[T]) butterflies() {
	for _, radix := range []int{2, 3, 4, 5, 7, 9, 13} {
		for variant := range 8 {
			p := &Pass[T]{Radix: radix, Groups: 1 + variant&2, Stride: 1 + variant&1, Inverse: variant >= 4}
			p.Twiddles = f.noise(2 * (p.Groups - 1) * (radix - 1))
			pairs, turn := radix%2*(radix/2), 2*math.Pi/float64(radix)
			p.Roots = guarded.Make[T](2 * pairs * pairs)
			for i := range pairs * pairs {
				sin, cos := math.Sincos(turn * float64((1+i/pairs)*(1+i%pairs)))
				p.Roots[2*i], p.Roots[2*i+1] = T(cos), T(sin)
			}
			if !p.Inverse {
				turn = -turn
			}

			n := radix * p.Groups * p.Stride
			in, out := f.panel(n), f.panel(n)
			given := slices.Clone(in)
			f.Butterflies(p, out, in)
			f.expectPanel(fmt.Sprint("radix ", radix, ", variant ", variant), out, func(element, lane int) (sum complex128) {
				q, k, g := element%p.Stride, element/p.Stride%radix, element/p.Stride/radix
				for j := range radix {
					sum += f.at(given, q+p.Stride*(g+p.Groups*j), lane) * cmplx.Rect(1, turn*float64(j*k))
				}
				if g > 0 && k > 0 {
					sum *= listed(p.Twiddles, (g-1)*(radix-1)+k-1)
				}
				return sum
			})
			guarded.MustPanic(f.T, "a pass", func() { f.Butterflies(p, out[1:], in) })
		}
	}
}

func TestFourierProducts(t *testing.T) {
	eachSet(t, func(t *testing.T, s *Set, r *rand.Rand) {
		for _, n := range []int{1, 2, 7, 16, 37} {
			newFourierTest[float32](t, s, r).products(n)
			newFourierTest[float64](t, s, r).products(n)
		}
	})
}

func (f fourierTest[T]) products(n int) {
	a, b, out, factors := f.panel(n), f.panel(n), f.panel(n), f.noise(2*n)
	copy(out, a)
	f.Multiply(out, factors)
	f.expectPanel("Multiply", out, func(i, lane int) complex128 { return f.at(a, i, lane) * listed(factors, i) })

	copy(out, a)
	f.MultiplyLanes(out, b)
	f.expectPanel("MultiplyLanes", out, func(i, lane int) complex128 { return f.at(a, i, lane) * f.at(b, i, lane) })

	copy(out, a)
	f.Weigh(Strided[T]{out[f.Lanes:], 2 * f.Lanes}, Strided[T]{b, f.Lanes}, n, factors[1:], 2)
	f.expectPanel("Weigh", out, func(i, lane int) complex128 {
		return complex(float64(a[2*i*f.Lanes+lane]), float64(b[i*f.Lanes+lane]*factors[2*i+1]))
	})

	untangled := func(a, b complex128, i int) complex128 { return cmplx.Conj(b) + listed(factors, i)*(a-cmplx.Conj(b)) }
	f.Untangle(out, a, b, factors)
	f.expectPanel("Untangle", out, func(i, lane int) complex128 { return untangled(f.at(a, i, lane), f.at(b, n-1-i, lane), i) })

	a, b, out = f.noise(2*n), f.noise(2*n), f.noise(2*n)
	f.UntangleLine(out, a, b, factors)
	for i := range n {
		f.expectNear("UntangleLine", listed(out, i), untangled(listed(a, i), listed(b, n-1-i), i))
	}
	guarded.MustPanic(f.T, "UntangleLine", func() { f.UntangleLine(out, a, b[1:], factors) })
}

func TestFillingPanels(t *testing.T) {
	eachSet(t, func(t *testing.T, s *Set, r *rand.Rand) {
		for n := 1; n < 12; n++ {
			newFourierTest[float32](t, s, r).rows(n)
			newFourierTest[float64](t, s, r).rows(n)
			newFourierTest[float32](t, s, r).lines(n)
			newFourierTest[float64](t, s, r).lines(n)
		}
	})
}

func (f fourierTest[T]) rows(n int) {
	pitch := 2*f.Lanes + n%3
	rows, panel := Strided[T]{f.noise((n-1)*pitch + 2*f.Lanes), pitch}, f.panel(n)
	f.Split(panel, rows)
	f.expectPanel("Split", panel, func(i, lane int) complex128 { return listed(rows.Data[i*pitch:], lane) })

	want := slices.Clone(rows.Data)
	for i := range n {
		clear(rows.Data[i*pitch:][:2*f.Lanes])
	}
	f.Join(rows, panel)
	if !slices.Equal(rows.Data, want) {
		f.Fatalf("Join gave %v, want %v", rows.Data, want)
	}
	guarded.MustPanic(f.T, "Join", func() { f.Join(Strided[T]{rows.Data[1:], pitch}, panel) })
}

func (f fourierTest[T]) lines(n int) {
	l := &Lines[T]{Data: f.noise(f.Lanes*(n+1) - 1), Length: n}
	for lane, place := range f.random.Perm(f.Lanes) {
		l.Starts[lane] = place * (n + 1)
	}
	pitch := f.Lanes << (n % 2)
	rows := Strided[T]{f.noise((n-1)*pitch + f.Lanes), pitch}
	want := slices.Clone(rows.Data)
	for i := range n * f.Lanes {
		want[i%n*pitch+i/n] = l.Data[l.Starts[i/n]+i%n]
	}
	f.Gather(rows, l)
	if !slices.Equal(rows.Data, want) {
		f.Fatalf("Gather gave %v, want %v", rows.Data, want)
	}

	// The last lane's line is now that of the one before.
	l.Starts[f.Lanes-1], want = l.Starts[f.Lanes-2], slices.Clone(l.Data)
	for _, start := range l.Starts[:f.Lanes] {
		clear(l.Data[start:][:n])
	}
	f.Scatter(l, rows)
	if !slices.Equal(l.Data, want) {
		f.Fatalf("Scatter gave %v, want %v", l.Data, want)
	}

	l.Starts[0] = len(l.Data) - n + 1
	guarded.MustPanic(f.T, "Scatter", func() { f.Scatter(l, rows) })
}
