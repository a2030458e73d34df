package vector

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/cpu/kernel/isa"
	"github.com/anylane/anylane/internal/testing/guarded"
	"github.com/x448/float16"
)

func eachHalfSet(t *testing.T, test func(*testing.T, *Set, *rand.Rand)) {
	for _, s := range slices.Compact([]*Set{&halfFallback, SelectHalves(isa.Available()[0])}) {
		t.Run(s.Name, func(t *testing.T) { test(t, s, rand.New(rand.NewPCG(1, 2))) })
	}
}

// smallPairs returns halves that are whole numbers from -3 to 3, so that every sum here is exact.
func smallPairs(r *rand.Rand, n int) []float32 {
	pairs := guarded.Normal(r, n)
	halves := kernel.As[float16.Float16](pairs)
	for i := range halves {
		halves[i] = float16.Fromfloat32(float32(r.IntN(7) - 3))
	}
	return pairs
}

func checkHalves(t *testing.T, out kernel.Matrix, rows, pairs int, want func(row, channel int) float32) {
	t.Helper()
	for row := range rows {
		for c := range 2 * pairs {
			if got := halfAt(out.Data, row*out.Pitch, c); got != want(row, c) {
				t.Fatalf("%d×%d pairs: row %d, channel %d is %v, want %v", rows, pairs, row, c, got, want(row, c))
			}
		}
	}
}

func TestEveryHalfIsConvertedBothWays(t *testing.T) {
	eachSet(t, func(t *testing.T, s *Set, r *rand.Rand) {
		for first, columns := 0, 1; first < 1<<16; first, columns = first+3*columns, 1+r.IntN(90) {
			c := &Conversion{Rows: 3, Columns: columns}
			c.Halves, c.Floats = guarded.Bytes(r, 3, 2*columns, 2), guarded.Matrix(r, 3, columns)
			half := func(at int) *float16.Float16 {
				return &kernel.As[float16.Float16](c.Halves.Data[at/columns*c.Halves.Pitch:])[at%columns]
			}
			float := func(at int) *float32 { return &c.Floats.Row(at/columns, columns)[at%columns] }
			for at := range 3 * columns {
				*half(at) = float16.Float16(first + at)
			}

			s.WidenHalves(c)
			for at := range 3 * columns {
				got := *float(at)
				if bothNaN := half(at).IsNaN() && math.IsNaN(float64(got)); got != half(at).Float32() && !bothNaN {
					t.Fatalf("%v is widened to %v", *half(at), got)
				}
				*float(at) *= 1 + float32(r.IntN(5))*0x1p-12 // which includes ties
			}

			s.NarrowFloats(c)
			for at := range 3 * columns {
				want := float16.Fromfloat32(*float(at))
				if bothNaN := want.IsNaN() && half(at).IsNaN(); *half(at) != want && !bothNaN {
					t.Fatalf("%v is narrowed to %v, want %v", *float(at), *half(at), want)
				}
			}
		}
	})
}

func TestWindowsOfHalves(t *testing.T) {
	eachHalfSet(t, func(t *testing.T, s *Set, r *rand.Rand) {
		for range 400 {
			pixels, pairs, stride := 1+r.IntN(14), 1+r.IntN(21), 1+r.IntN(2)
			w := &Window{Kind: WindowKind(r.IntN(2)), Pixels: pixels, Channels: pairs, Bias: smallPairs(r, s.Padded(pairs))}
			for i := range 1 + r.IntN(5) {
				w.Taps = append(w.Taps, Tap{In: i * pairs, Weights: i * s.Padded(pairs)})
			}
			w.In = kernel.Matrix{Data: smallPairs(r, ((pixels-1)*stride+len(w.Taps))*pairs), Pitch: stride * pairs}
			w.Weights, w.Out = smallPairs(r, len(w.Taps)*s.Padded(pairs)), guarded.Matrix(r, pixels, pairs)
			w.Clamp = kernel.Clamp{Enabled: r.IntN(2) == 0, Low: -2, High: 6}
			if r.IntN(2) == 0 {
				w.Residual = kernel.Matrix{Data: smallPairs(r, pixels*pairs), Pitch: pairs}
			}

			s.Window(w)
			checkHalves(t, w.Out, pixels, pairs, func(pixel, c int) float32 {
				result, largest := halfAt(w.Bias, 0, c), float32(-9)
				for _, tap := range w.Taps {
					x := halfAt(w.In.Data, pixel*w.In.Pitch+tap.In, c)
					result, largest = result+x*halfAt(w.Weights, tap.Weights, c), max(largest, x)
				}
				if w.Kind == MaxPool {
					result = largest
				}
				if w.Residual.Data != nil {
					result += halfAt(w.Residual.Data, pixel*pairs, c)
				}
				return w.Clamp.Apply(result)
			})
		}
	})
}

func TestDepthwiseOnHalves(t *testing.T) {
	eachHalfSet(t, func(t *testing.T, s *Set, r *rand.Rand) {
		for range 200 {
			size, stride, pairs := 3+2*r.IntN(3), 1+r.IntN(2), 1+r.IntN(11)
			if !s.HasDepthwise(size, stride) {
				continue
			}
			d := &Depthwise{Height: 1 + r.IntN(9), Width: 1 + r.IntN(15), Channels: pairs, Size: size, Stride: stride}
			d.Top, d.Left, d.Rows, d.Columns = -size/2, -size/2, (d.Height-1)/stride+1, (d.Width-1)/stride+1
			image := func(height, width int) Image {
				return Image{Matrix: kernel.Matrix{Data: smallPairs(r, height*width*pairs), Pitch: pairs}, Step: width * pairs}
			}
			d.In, d.Out, d.Bias = image(d.Height, d.Width), image(d.Rows, d.Columns), smallPairs(r, s.Padded(pairs))
			d.Weights = kernel.Matrix{Data: smallPairs(r, size*size*s.Padded(pairs)), Pitch: s.Padded(pairs)}
			d.Clamp = kernel.Clamp{Enabled: r.IntN(2) == 0, Low: -2, High: 6}

			s.Depthwise(d)
			checkHalves(t, d.Out.Matrix, d.Rows*d.Columns, pairs, func(pixel, c int) float32 {
				sum := halfAt(d.Bias, 0, c)
				for tap := range size * size {
					y, x := d.Top+pixel/d.Columns*stride+tap/size, d.Left+pixel%d.Columns*stride+tap%size
					if y >= 0 && y < d.Height && x >= 0 && x < d.Width {
						sum += halfAt(d.In.Data, (y*d.Width+x)*pairs, c) * halfAt(d.Weights.Data, tap*d.Weights.Pitch, c)
					}
				}
				return d.Clamp.Apply(sum)
			})
		}
	})
}
