package vector

// These tests are of the edges of float32, which some instruction sets do not handle by themselves.

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/anylane/anylane/internal/cpu/kernel"
)

// edges returns a row of ordinary numbers, of which about one in every so many is an edge instead.
func edges(r *rand.Rand, length, every int) []float32 {
	magnitudes := []float64{
		0, 0x1p-149, 3e-42, 1e-38, 0x1p-126, 0x1.8p-126, 1e-20, 0.3, 0.5, 1.5, 2.5, 88, 95, 110,
		1<<22 + 0.5, 1<<23 - 0.5, 1<<23 + 1, 1<<24 + 2, 1e20, math.MaxFloat32, math.Inf(1), math.NaN(),
	}
	row := make([]float32, length)
	for i := range row {
		row[i] = float32(r.NormFloat64())
		if r.IntN(every) == 0 {
			row[i] = float32(math.Copysign(magnitudes[r.IntN(len(magnitudes))], float64(row[i])))
		}
	}
	return row
}

// mapInPlace returns a function of three rows, computed over a copy of the first.
func mapInPlace(s *Set, f Func, a, b, c []float32) []float32 {
	out := kernel.Matrix{Data: slices.Clone(a)}
	s.Map(f, &Rows{Out: out, In: [3]kernel.Matrix{out, {Data: b}, {Data: c}}, Rows: 1, Columns: len(a), X: -1, Y: 3})
	return out.Data
}

func isNaN(v float32) bool { return math.IsNaN(float64(v)) }

func equalOrNaN(a, b float32) bool { return a == b || isNaN(a) && isNaN(b) }

func identical(a, b float32) bool {
	return math.Float32bits(a) == math.Float32bits(b) || isNaN(a) && isNaN(b)
}

func TestArithmeticIsCorrectlyRounded(t *testing.T) {
	eachSet(t, func(t *testing.T, s *Set, r *rand.Rand) {
		for _, f := range []Func{
			Copy, Abs, Neg, Floor, Ceil, Round, Sqrt, Reciprocal, Add, Sub, Mul, Div, Max, Min, PRelu, Less,
		} {
			matches := identical
			if f == Max || f == Min { // which may take either of two zeros
				matches = equalOrNaN
			}
			for _, every := range []int{1, 20} {
				const length = 3003
				a, b, c := edges(r, length, every), edges(r, length, every), edges(r, length, every)
				got, want := mapInPlace(s, f, a, b, c), mapInPlace(&fallback, f, a, b, c)
				for i := range got {
					if !matches(got[i], want[i]) {
						t.Fatalf("function %d of %v, %v and %v is %v, want %v", f, a[i], b[i], c[i], got[i], want[i])
					}
				}
			}
		}
	})
}

// Otherwise results would depend on how the work is cut among threads.
func TestAnElementDoesNotDependOnItsNeighbours(t *testing.T) {
	eachSet(t, func(t *testing.T, s *Set, r *rand.Rand) {
		for f := range funcCount {
			const length = 503
			a, b, c := edges(r, length, 2), edges(r, length, 2), edges(r, length, 2)
			together := mapInPlace(s, f, a, b, c)
			for i := 0; i < length && f != Fill; i++ {
				alone := mapInPlace(s, f, a[i:i+1], b[i:i+1], c[i:i+1])[0]
				if !identical(alone, together[i]) {
					t.Fatalf("function %d of %v, %v and %v is %v alone, and %v in a row", f, a[i], b[i], c[i], alone, together[i])
				}
			}
		}
	})
}

// Otherwise results would depend on the layout of an operand.
func TestScalarsGiveWhatRowsOfThemDo(t *testing.T) {
	eachSet(t, func(t *testing.T, s *Set, r *rand.Rand) {
		for f := range funcCount {
			for trial := 0; trial < 100 && f.TakesScalars(); trial++ {
				const length = 77
				a, scalars := edges(r, length, 2), edges(r, 2, 2)
				want := mapInPlace(s, f, a, slices.Repeat(scalars[:1], length), slices.Repeat(scalars[1:], length))
				got := make([]float32, length)
				in := [3]kernel.Matrix{{Data: a}, {Data: scalars[:1]}, {Data: scalars[1:]}}
				s.MapScalars(f, &Rows{Out: kernel.Matrix{Data: got}, In: in, Rows: 1, Columns: length})
				if !slices.EqualFunc(got, want, identical) {
					t.Fatalf("function %d of %v and %v is %v, want %v", f, a, scalars, got, want)
				}
			}
		}
	})
}

func TestActivationsReachTheirLimitsAndStayWithin(t *testing.T) {
	var x []float32
	for v := float32(4); v < 30; v += 1.0 / 1024 {
		x = append(x, v, -v)
	}
	eachSet(t, func(t *testing.T, s *Set, _ *rand.Rand) {
		for _, f := range []Func{Sigmoid, Tanh, Erf} {
			out := mapInPlace(s, f, x, x, x)
			if slices.Max(out) != 1 || slices.Min(out) < -1 || out[len(out)-2] != 1 {
				t.Errorf("function %d goes from %v to %v, and ends at %v", f, slices.Min(out), slices.Max(out), out[len(out)-2])
			}
		}
	})
}

// denormals returns small multiples of a denormal number, whose sums are exact.
func denormals(r *rand.Rand, length int) []float32 {
	row := make([]float32, length)
	for i := range row {
		row[i] = float32(r.IntN(200)-100) * 0x1p-140
	}
	return row
}

func TestPoolsAndReductionsKeepDenormals(t *testing.T) {
	eachSet(t, func(t *testing.T, s *Set, r *rand.Rand) {
		compare := func(what string, length int, run func(s *Set, out []float32)) {
			got := denormals(r, length)
			want := slices.Clone(got)
			run(s, got)
			run(&fallback, want)
			if !slices.Equal(got, want) {
				t.Fatalf("%s: got %v, want %v", what, got, want)
			}
		}

		for channels := 1; channels <= 5*s.Lanes; channels++ {
			pixels := 1 + r.IntN(7)
			in := kernel.Matrix{Data: denormals(r, (pixels+2)*channels), Pitch: channels}
			for _, kind := range []WindowKind{MaxPool, Sum, Mean} {
				compare(fmt.Sprint("window ", kind), pixels*channels, func(s *Set, data []float32) {
					out := kernel.Matrix{Data: data, Pitch: channels}
					s.Window(&Window{
						Kind: kind, In: in, Out: out, Pixels: pixels, Channels: channels,
						Taps: []Tap{{}, {In: channels}, {In: 2 * channels}}, Divisor: 3,
						Epilogue: Epilogue{out, kernel.Clamp{Enabled: true, Low: -0x1p-134, High: 6}},
					})
				})
			}
			for _, kind := range []RowKind{RowSum, RowMax, RowMin} {
				compare(fmt.Sprint("row ", kind), pixels, func(s *Set, data []float32) {
					out := kernel.Matrix{Data: data, Pitch: 1}
					s.MapRows(kind, &Rows{Out: out, In: [3]kernel.Matrix{in}, Rows: pixels, Columns: channels, X: 1})
				})
			}
		}
	})
}
