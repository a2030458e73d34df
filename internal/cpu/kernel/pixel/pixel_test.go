package pixel

import (
	"bytes"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/anylane/anylane/internal/cpu/kernel/isa"
	"github.com/anylane/anylane/internal/testing/guarded"
)

// The kernels for images are compared with their Go fallbacks, which the shared suite holds to package ref.

// noise returns a random row that ends at a page which cannot be touched.
func noise(r *rand.Rand, n int) []byte {
	row := guarded.Make[byte](n)
	for i := range row {
		row[i] = uint8(min(max(r.IntN(384)-64, 0), 255))
	}
	return row
}

// taps returns rows that lie as those of a filter do.
func taps(r *rand.Rand, count, size, step int) (rows [][]byte) {
	all := noise(r, size+step*(count-1))
	for i := range count {
		rows = append(rows, all[i*step:])
	}
	return rows
}

// quarters returns weights whose sums with bytes are exact in float32.
func quarters(r *rand.Rand, n int) (weights []float64) {
	for range n {
		weights = append(weights, float64(r.IntN(7)-2)/4)
	}
	return weights
}

// A rowTest runs a kernel on rows of n elements, and returns what it made.
type rowTest func(s *Set, r *rand.Rand, n int) []byte

func filterTest(inInt16, separable bool) rowTest {
	return func(s *Set, r *rand.Rand, n int) []byte {
		divisors := []int{1, 4, 9, 49}
		q := Scaling{Offset: r.IntN(900) - 300, Divisor: divisors[r.IntN(4)], Absolute: r.IntN(2) == 0}
		if r.IntN(2) == 0 {
			q.Low = -255 * 25
		}
		q.High = 255 * 67
		filter := func(pass Pass, in [][]byte, size int) []byte {
			w := NewFloat32Pass(pass, quarters(r, 3), float64(q.Offset)/4, q.Absolute)
			if inInt16 {
				var exact bool
				if w, exact = NewInt16Pass(pass, []int{2, 3 + 62*(n%2), max(min(q.Low, 1), -1)}, q); !exact {
					panic("no exact division")
				}
			}
			row := &Row{In: in, Out: noise(r, size*n), Count: n}
			s.Filter(row, &w)
			return row.Out
		}
		if !separable {
			return filter(OnlyPass, taps(r, 3, n, 3), 1)
		}
		size := 4
		if inInt16 {
			size = 2
		}
		return filter(SecondPass, [][]byte{
			filter(FirstPass, taps(r, 3, n, 1), size), filter(FirstPass, taps(r, 3, n, 1), size),
		}, 1)
	}
}

func reduceTest(c Reduction, count int) rowTest {
	return func(s *Set, r *rand.Rand, n int) []byte {
		row := &Row{In: taps(r, count, n, 1), Out: noise(r, n), Count: n}
		s.Reduce(row, c)
		return row.Out
	}
}

func twoRowsTest(c Reduction) rowTest {
	return func(s *Set, r *rand.Rand, n int) []byte {
		step := 1 + r.IntN(4)
		row := &Row{In: taps(r, 1, 4*n+2*step, 0), Out: noise(r, 2*n), Count: n}
		s.Reduce3x3TwoRows(row, c, step)
		return row.Out
	}
}

func resizeTest(kind Interpolation) rowTest {
	return func(s *Set, r *rand.Rand, n int) []byte {
		channels, count, out := 1+r.IntN(4), min(1+int(kind)*int(kind+1)/2, n), 1+r.IntN(2*n)>>r.IntN(5)
		var index []int32
		var weights []float64
		for o := range out * count {
			index = append(index, int32(o/count*(n-count)/max(out-1, 1)+o%count))
			weights = append(weights, float64(r.IntN(65))/64)
		}
		k := s.NewResampler(kind, n, channels, count, index, weights)
		row := &Row{In: [][]byte{noise(r, n*channels)}, Out: noise(rand.New(rand.NewPCG(0, 0)), k.OutBytes)}
		s.ResampleHorizontal(row, k)
		if kind != Linear {
			made := slices.Clone(row.Out[:k.Count<<kind])
			if kind == Polyphase {
				row = &Row{In: [][]byte{made}, Out: noise(r, k.Count), Count: k.Count}
				s.RoundSums(row)
				made = append(made, row.Out...)
			}
			return made
		}
		other := noise(r, 2*k.Count)
		for i := 1; i < len(other); i += 2 {
			other[i] &= 0x3f
		}
		row = &Row{In: [][]byte{row.Out, other}, Out: noise(r, k.Count), Count: k.Count}
		s.VerticalLinear(row, r.Int32N(1<<WeightBits+1))
		return row.Out
	}
}

func yuvTest(rows, shift int) rowTest {
	return func(s *Set, r *rand.Rand, n int) []byte {
		d := NewYUVMatrix(16, [3][3]float64{{1.164, 0, 1.596}, {1.164, -0.392, -0.813}, {1.164, 2.017, 0}})
		d.Shift, d.Phase = shift, r.IntN(1<<shift)
		d.Channels = 3 + r.IntN(2)
		row := &Row{In: [][]byte{noise(r, n)}, Out: noise(r, d.Channels*n), Count: n}
		for range rows {
			row.In = append(row.In, noise(r, ((n-1+d.Phase)>>shift+1)*(3-rows)))
		}
		s.YUVToRGB(row, &d)
		return row.Out
	}
}

func warpTest(bilinear bool) rowTest {
	return func(s *Set, r *rand.Rand, n int) (made []byte) {
		// The line runs out through the last pixel of the image, or in through it.
		channels, height, sign := 1+r.IntN(4), 5, int64(1-2*r.IntN(2))
		var x, y []int64
		for i := range int64(n + 8) {
			x, y = append(x, sign*(i-4-int64(n/2))*1000), append(y, sign*i)
		}
		origin := [2]int64{int64(n) * 600, int64(4-r.IntN(2))<<WarpBits + 512}
		w := NewWarper(x, y, n, height, channels, n*channels+1, bilinear)
		row := &Row{In: [][]byte{noise(r, (n*channels+1)*height-1)}, Out: noise(r, 4*len(x))}
		for i, end := s.Warp(row, w, origin); i < end; i++ {
			made = append(made, row.Out[4*i:][:channels]...)
		}
		return made
	}
}

var rowTests = map[string]rowTest{
	"int16": filterTest(true, false), "int16 separable": filterTest(true, true),
	"float32": filterTest(false, false), "float32 separable": filterTest(false, true),
	"min": reduceTest(Min, 3), "max": reduceTest(Max, 1), "saturating sum": reduceTest(SaturatingSum, 2),
	"median of 9": reduceTest(Median, 9), "median of 25": reduceTest(Median, 25),
	"median of 49": reduceTest(Median, 49),
	"min of 9":     reduceTest(Min, 9), "max of 9": reduceTest(Max, 9),
	"min, two rows": twoRowsTest(Min), "max, two rows": twoRowsTest(Max),
	"median, two rows": twoRowsTest(Median),
	"nearest resize":   resizeTest(Nearest), "linear resize": resizeTest(Linear),
	"polyphase resize": resizeTest(Polyphase),
	"NV12":             yuvTest(1, 1), "I422": yuvTest(2, 1), "I444": yuvTest(2, 0),
	"nearest warp": warpTest(false), "bilinear warp": warpTest(true),
	"threshold": func(s *Set, r *rand.Rand, n int) []byte {
		row := &Row{In: taps(r, 1, n, 0), Out: noise(r, n), Count: n}
		b := noise(r, 5)
		s.Threshold(row, b[0], Masks{b[1], b[2]}, Masks{b[3], b[4]})
		return row.Out
	},
	"deinterleave and interleave": func(s *Set, r *rand.Rand, n int) []byte {
		channels := 2 + r.IntN(3)
		planar := &Row{In: taps(r, 1, n*channels, 0), Out: noise(r, n*channels), Count: n}
		s.Deinterleave(planar, channels)
		packed := &Row{In: taps(r, channels, n, 5), Out: noise(r, n*channels), Count: n}
		s.Interleave(packed)
		return slices.Concat(planar.Out, packed.Out)
	},
	"vertical polyphase": func(s *Set, r *rand.Rand, n int) []byte {
		row := &Row{In: taps(r, 3, n, 7), Out: noise(r, n), Count: n}
		s.VerticalPolyphase(row, FixedWeights([]float64{-r.Float64() / 4, r.Float64(), r.Float64()}))
		return row.Out
	},
	"halve": func(s *Set, r *rand.Rand, n int) []byte {
		channels := 1 + r.IntN(4)
		row := &Row{In: taps(r, 2, 2*n*channels, 7), Out: noise(r, n*channels), Count: n * channels}
		s.Halve(row, channels)
		return row.Out
	},
	"normalise": func(s *Set, r *rand.Rand, n int) []byte {
		row := &Row{In: [][]byte{noise(r, n), noise(r, 4*n), noise(r, 4*n)}, Out: noise(r, 4*n), Count: n}
		for i, w := range quarters(r, 2*n) {
			elements[float32](row.In[1+i/n], n)[i%n] = float32(w)
		}
		s.Normalise(row)
		return row.Out
	},
}

func TestKernelsMatchFallbacks(t *testing.T) {
	for _, s := range accelerated {
		if !isa.Available()[0].Has(s.Needs) {
			continue
		}
		for name, test := range rowTests {
			t.Run(s.Name+"/"+name, func(t *testing.T) {
				for n := 1; n < 400; n += 1 + n%3*(n/140)*4 {
					got := slices.Clone(test(&s, rand.New(rand.NewPCG(uint64(n), 1)), n))
					if want := test(&fallback, rand.New(rand.NewPCG(uint64(n), 1)), n); !bytes.Equal(got, want) {
						t.Fatalf("%d elements:\ngot  %v\nwant %v", n, got, want)
					}
				}
			})
		}
	}
}

// Whenever 16-bit sums are offered, they round as the exact quotient does.
func TestInt16DivisionIsExact(t *testing.T) {
	for divisor := 1; divisor <= 256; divisor++ {
		q := Scaling{Low: -255 * (divisor % 2), High: 255 * divisor, Divisor: divisor, Absolute: divisor%4 == 1}
		w, exact := NewInt16Pass(OnlyPass, nil, q)
		if !exact && slices.Contains([]int{1, 9, 16, 25, 49, 81, 256}, divisor) {
			t.Errorf("the sums of a common kernel cannot be divided by %d", divisor)
		}
		for sum := q.Low; exact && sum <= q.High; sum++ {
			quotient := float64(sum) / float64(divisor)
			if q.Absolute {
				quotient = math.Abs(quotient)
			}
			got := w.int16ToByte(uint16(sum) + uint16(w.bias))
			if got != saturate(int(math.Floor(quotient+0.5))) {
				t.Fatalf("%d/%d is %d", sum, divisor, got)
			}
		}
	}
}
