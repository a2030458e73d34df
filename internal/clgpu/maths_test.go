package clgpu

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/testing/testenv"
	"github.com/anylane/anylane/opencl"
	"github.com/anylane/anylane/tensor"
)

// edgeFloats are where a function changes its method or its kind of result, and the angles nearest to a multiple of π/2.
var edgeFloats = []float32{
	0, 1e-45, 0x1p-126, 0.5, 1 - 0x1p-24, 1, 1 + 0x1p-23, 2, 3, 2.5, math.Pi / 4, math.Pi / 2, math.Pi, 88.72, 88.73, 89.41,
	89.42, 103.9, 1<<24 - 1, 1 << 24, 16367173 * 0x1p72, math.MaxFloat32, float32(math.Inf(1)), float32(math.NaN()),
}

func withBothSigns(values []float32) (all []float32) {
	for _, v := range values {
		all = append(all, v, -v)
	}
	return all
}

// everyNthFloat returns floats of all magnitudes and both signs.
func everyNthFloat(n uint64) []float32 {
	all := withBothSigns(edgeFloats)
	for bits := uint64(1); bits < 1<<32; bits += n {
		all = append(all, math.Float32frombits(uint32(bits)))
	}
	return all
}

// errorOf returns a relative error in units of 2^-23. Below the normal floats, the unit is the least denormal.
func errorOf(got, want float64) float64 {
	rounded := float64(float32(want))
	switch {
	case math.IsNaN(got) && math.IsNaN(want):
		return 0
	case math.IsNaN(got) || math.IsNaN(want) || math.Signbit(got) != math.Signbit(want):
		return math.Inf(1)
	case got == rounded:
		return 0
	case math.IsInf(want, 0):
		return math.Inf(1)
	}
	return math.Abs(got-want) / max(math.Abs(want), 0x1p-126) * 0x1p23
}

func checkErrors(t *testing.T, f ir.Func, bound float64, got []float64, want func(i int) (x any, y float64)) {
	t.Helper()
	worst, at := 0.0, 0
	for i, v := range got {
		_, y := want(i)
		if e := errorOf(v, y); e > worst {
			worst, at = e, i
		}
	}

	x, y := want(at)
	report := t.Logf
	if worst > bound {
		report = t.Errorf
	}
	report("%v of %v is %g for %g: an error of %.2f, and the bound is %g", f, x, got[at], y, worst, bound)
}

// sweepStep is odd, so that a sweep meets all the low bits.
func sweepStep() uint64 {
	if full() {
		return 1021
	}
	return 16381
}

// The bounds are those that maths.cl states.
func TestFunctionsOverAllFloats(t *testing.T) {
	functions := []struct {
		f     ir.Func
		exact func(float64) float64
		bound float64
	}{
		{ir.Exp, math.Exp, 2}, {ir.Expm1, math.Expm1, 2}, {ir.Tanh, math.Tanh, 2}, {ir.Sinh, math.Sinh, 2},
		{ir.Cosh, math.Cosh, 2}, {ir.Sigmoid, func(x float64) float64 { return 1 / (1 + math.Exp(-x)) }, 2},
		{ir.Log, math.Log, 3}, {ir.Log1p, math.Log1p, 3}, {ir.Asinh, math.Asinh, 3}, {ir.Acosh, math.Acosh, 3},
		{ir.Atanh, math.Atanh, 3}, {ir.Sin, math.Sin, 3}, {ir.Cos, math.Cos, 3}, {ir.Tan, math.Tan, 4},
	}
	x := everyNthFloat(sweepStep())
	s := newTestGraph()
	in := s.InputOf(tensor.Of(x, len(x)))
	for _, f := range functions {
		s.Out(s.Map(f.f, in))
	}

	results := s.Results(t, on(newDriver(t, openLibrary(t, testenv.Intel(t)), sharedCache()), backend.F32)...)
	for i, f := range functions {
		checkErrors(t, f.f, f.bound, results[i], func(j int) (any, float64) { return x[j], f.exact(float64(x[j])) })
	}
}

func TestPowersOverAllFloats(t *testing.T) {
	var x, y []float32
	for base := range 40 {
		for exponent := 0.0; exponent <= 24 && math.Pow(float64(base), exponent) <= 1<<24; exponent++ {
			x, y = append(x, float32(base), -float32(base)), append(y, float32(exponent), float32(exponent))
		}
	}
	whole := len(x)

	edges := withBothSigns(edgeFloats)
	for _, base := range edges {
		x, y = append(x, slices.Repeat([]float32{base}, len(edges))...), append(y, edges...)
	}

	// These exponents spread the results over all magnitudes.
	random := rand.New(rand.NewPCG(1, 2))
	for _, base := range everyNthFloat(2*sweepStep() + 1) {
		for _, base := range []float32{base, 0.5 + 1.5*random.Float32()} {
			exponent := (random.Float64()*200 - 108) / math.Log(math.Abs(float64(base)))
			if base < 0 {
				exponent = math.Round(exponent)
			}
			x, y = append(x, base), append(y, float32(exponent))
		}
	}

	s := newTestGraph()
	s.Out(s.Map(ir.Pow, s.InputOf(tensor.Of(x, len(x))), s.InputOf(tensor.Of(y, len(y)))))
	got := s.Results(t, on(newDriver(t, openLibrary(t, testenv.Intel(t)), sharedCache()), backend.F32)...)[0]
	want := func(i int) (any, float64) { return [2]float32{x[i], y[i]}, math.Pow(float64(x[i]), float64(y[i])) }
	checkErrors(t, ir.Pow, 0, got[:whole], want)
	checkErrors(t, ir.Pow, 6, got, want)
}

func TestPhonesSplitLongFormulas(t *testing.T) {
	for family, split := range map[opencl.Family]bool{opencl.Mali: true, opencl.NVIDIA: false} {
		s := newTestGraph()
		x := s.Add(ops.MatMul{}, s.In(5, 8), s.Weights(8, 12))
		for range 6 {
			x = s.Map(ir.Sin, x)
		}
		s.Out(x)

		kernels := s.verify(t, withFamily(newDriver(t, mainDevice(t), sharedCache()), family), backend.F32)
		if n := count(kernels, "elementwise"); (n > 1) != split {
			t.Errorf("the kernels for %s are %v, expected a split: %t", family, kernels, split)
		}
	}
}

func TestDivisionsOf64Bits(t *testing.T) {
	values := []int64{0, 1, -1, 2, 3, -7, 1 << 31, 1<<32 + 1, -1 << 32, 1<<53 + 1, -987654321987654321, math.MaxInt64,
		math.MinInt64}
	s := newTestGraph()
	x, y := s.InputOf(tensor.Of(values, len(values), 1)), s.InputOf(tensor.Of(values, len(values)))
	unsigned := ir.Map{Func: ir.Cast, To: tensor.Uint64}
	for _, f := range []ir.Func{ir.Div, ir.Rem, ir.Mod} {
		s.Out(s.Map(f, x, y), s.Map(f, s.Add(unsigned, x), s.Add(unsigned, y)))
	}
	s.verify(t, newDriver(t, mainDevice(t), sharedCache()), backend.F32)
}
