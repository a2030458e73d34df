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

// levels returns a row of noise that ends at a page which cannot be touched.
func levels(r *rand.Rand, n int) []byte {
	row := guarded.Make[byte](n)
	for i := range row {
		row[i] = uint8(min(max(r.IntN(384)-64, 0), 255))
	}
	return row
}

// taps returns rows that lie as those of a filter do.
func taps(r *rand.Rand, count, size, step int) (rows [][]byte) {
	all := levels(r, size+step*(count-1))
	for i := range count {
		rows = append(rows, all[i*step:])
	}
	return rows
}

// quarters returns weights whose sums with levels are exact in float32.
func quarters(r *rand.Rand, n int) (weights []float64) {
	for range n {
		weights = append(weights, float64(r.IntN(7)-2)/4)
	}
	return weights
}

// A lineTest runs a kernel on rows of n elements, and returns what it made.
type lineTest func(s *Set, r *rand.Rand, n int) []byte

func weighing(words, twice bool) lineTest {
	return func(s *Set, r *rand.Rand, n int) []byte {
		q := Quotient{Offset: r.IntN(900) - 300, Divisor: []int{1, 4, 9, 49}[r.IntN(4)], Absolute: r.IntN(2) == 0}
		if r.IntN(2) == 0 {
			q.Low = -255 * 25
		}
		q.High = 255 * 67
		weigh := func(pass Pass, in [][]byte, size int) []byte {
			w := WeighFloats(pass, quarters(r, 3), float64(q.Offset)/4, q.Absolute)
			if words {
				var exact bool
				if w, exact = WeighWords(pass, []int{2, 3 + 62*(n%2), max(min(q.Low, 1), -1)}, q); !exact {
					panic("no exact division")
				}
			}
			l := &Line{In: in, Out: levels(r, size*n), Count: n}
			s.Weigh(l, &w)
			return l.Out
		}
		if !twice {
			return weigh(OnlyPass, taps(r, 3, n, 3), 1)
		}
		size := map[bool]int{true: 2, false: 4}[words]
		return weigh(SecondPass, [][]byte{
			weigh(FirstPass, taps(r, 3, n, 1), size), weigh(FirstPass, taps(r, 3, n, 1), size),
		}, 1)
	}
}

func choosing(c Choice, count int) lineTest {
	return func(s *Set, r *rand.Rand, n int) []byte {
		l := &Line{In: taps(r, count, n, 1), Out: levels(r, n), Count: n}
		s.Choose(l, c)
		return l.Out
	}
}

func choosingTwice(c Choice) lineTest {
	return func(s *Set, r *rand.Rand, n int) []byte {
		step := 1 + r.IntN(4)
		l := &Line{In: taps(r, 1, 4*n+2*step, 0), Out: levels(r, 2*n), Count: n}
		s.ChooseTwice(l, c, step)
		return l.Out
	}
}

func picking(kind Sampling) lineTest {
	return func(s *Set, r *rand.Rand, n int) []byte {
		channels, count, out := 1+r.IntN(4), min(1+int(kind)*int(kind+1)/2, n), 1+r.IntN(2*n)>>r.IntN(5)
		var index []int32
		var weights []float64
		for o := range out * count {
			index = append(index, int32(o/count*(n-count)/max(out-1, 1)+o%count))
			weights = append(weights, float64(r.IntN(65))/64)
		}
		k := s.NewPicking(kind, n, channels, count, index, weights)
		l := &Line{In: [][]byte{levels(r, n*channels)}, Out: levels(rand.New(rand.NewPCG(0, 0)), k.Size)}
		if s.Pick(l, k); kind != TwoTaps {
			made := slices.Clone(l.Out[:k.Count<<kind])
			if kind == ManyTaps {
				l = &Line{In: [][]byte{made}, Out: levels(r, k.Count), Count: k.Count}
				s.Round(l)
				made = append(made, l.Out...)
			}
			return made
		}
		other := levels(r, 2*k.Count)
		for i := 1; i < len(other); i += 2 {
			other[i] &= 0x3f
		}
		l = &Line{In: [][]byte{l.Out, other}, Out: levels(r, k.Count), Count: k.Count}
		s.Blend(l, r.Int32N(1<<WeightBits+1))
		return l.Out
	}
}

func decoding(rows, shift int) lineTest {
	return func(s *Set, r *rand.Rand, n int) []byte {
		d := NewDecoding(16, [3][3]float64{{1.164, 0, 1.596}, {1.164, -0.392, -0.813}, {1.164, 2.017, 0}})
		d.Shift, d.Phase = shift, r.IntN(1<<shift)
		d.Channels = 3 + r.IntN(2)
		l := &Line{In: [][]byte{levels(r, n)}, Out: levels(r, d.Channels*n), Count: n}
		for range rows {
			l.In = append(l.In, levels(r, ((n-1+d.Phase)>>shift+1)*(3-rows)))
		}
		s.ToColours(l, &d)
		return l.Out
	}
}

func warping(blend bool) lineTest {
	return func(s *Set, r *rand.Rand, n int) (made []byte) {
		// The line runs out through the last pixel of the image, or in through it.
		channels, height, sign := 1+r.IntN(4), 5, int64(1-2*r.IntN(2))
		var x, y []int64
		for i := range int64(n + 8) {
			x, y = append(x, sign*(i-4-int64(n/2))*1000), append(y, sign*i)
		}
		origin := [2]int64{int64(n) * 600, int64(4-r.IntN(2))<<WarpBits + 512}
		w := NewWarping(x, y, n, height, channels, n*channels+1, blend)
		l := &Line{In: [][]byte{levels(r, (n*channels+1)*height-1)}, Out: levels(r, 4*len(x))}
		for i, end := s.Warp(l, w, origin); i < end; i++ {
			made = append(made, l.Out[4*i:][:channels]...)
		}
		return made
	}
}

var lineTests = map[string]lineTest{
	"words": weighing(true, false), "words twice": weighing(true, true),
	"floats": weighing(false, false), "floats twice": weighing(false, true),
	"least": choosing(Darkest, 3), "greatest": choosing(Brightest, 1), "clamped": choosing(Clamped, 2),
	"median of 9": choosing(Median, 9), "median of 25": choosing(Median, 25), "median of 49": choosing(Median, 49),
	"least of 9": choosing(Darkest, 9), "greatest of 9": choosing(Brightest, 9),
	"least twice": choosingTwice(Darkest), "greatest twice": choosingTwice(Brightest),
	"median twice": choosingTwice(Median),
	"one tap":      picking(OneTap), "two taps": picking(TwoTaps), "many taps": picking(ManyTaps),
	"pairs": decoding(1, 1), "halves": decoding(2, 1), "whole": decoding(2, 0),
	"nearest": warping(false), "blended": warping(true),
	"threshold": func(s *Set, r *rand.Rand, n int) []byte {
		l := &Line{In: taps(r, 1, n, 0), Out: levels(r, n), Count: n}
		s.Threshold(l, levels(r, 1)[0], [4]uint8(levels(r, 4)))
		return l.Out
	},
	"split and join": func(s *Set, r *rand.Rand, n int) []byte {
		channels := 2 + r.IntN(3)
		split := &Line{In: taps(r, 1, n*channels, 0), Out: levels(r, n*channels), Count: n}
		s.Split(split, channels)
		join := &Line{In: taps(r, channels, n, 5), Out: levels(r, n*channels), Count: n}
		s.Join(join)
		return slices.Concat(split.Out, join.Out)
	},
	"exact sums": func(s *Set, r *rand.Rand, n int) []byte {
		l := &Line{In: taps(r, 3, n, 7), Out: levels(r, n), Count: n}
		s.WeighExactly(l, Fixed([]float64{-r.Float64() / 4, r.Float64(), r.Float64()}))
		return l.Out
	},
	"halves of images": func(s *Set, r *rand.Rand, n int) []byte {
		channels := 1 + r.IntN(4)
		l := &Line{In: taps(r, 2, 2*n*channels, 7), Out: levels(r, n*channels), Count: n * channels}
		s.Halve(l, channels)
		return l.Out
	},
	"ramp": func(s *Set, r *rand.Rand, n int) []byte {
		l := &Line{In: [][]byte{levels(r, n), levels(r, 4*n), levels(r, 4*n)}, Out: levels(r, 4*n), Count: n}
		for i, w := range quarters(r, 2*n) {
			elements[float32](l.In[1+i/n], n)[i%n] = float32(w)
		}
		s.Ramp(l)
		return l.Out
	},
}

func TestLines(t *testing.T) {
	for _, s := range accelerated {
		if !isa.Available()[0].Has(s.Needs) {
			continue
		}
		for name, test := range lineTests {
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

// Whenever sums in words are offered, they round as the exact quotient does.
func TestWordsDivideExactly(t *testing.T) {
	for divisor := 1; divisor <= 256; divisor++ {
		q := Quotient{Low: -255 * (divisor % 2), High: 255 * divisor, Divisor: divisor, Absolute: divisor%4 == 1}
		w, exact := WeighWords(OnlyPass, nil, q)
		if !exact && slices.Contains([]int{1, 9, 16, 25, 49, 81, 256}, divisor) {
			t.Errorf("the sums of a common kernel cannot be divided by %d", divisor)
		}
		for sum := q.Low; exact && sum <= q.High; sum++ {
			quotient := float64(sum) / float64(divisor)
			if q.Absolute {
				quotient = math.Abs(quotient)
			}
			got := w.wordLevel(uint16(sum) + uint16(w.numbers[0]))
			if got != clampedLevel(int(math.Floor(quotient+0.5))) {
				t.Fatalf("%d/%d is %d", sum, divisor, got)
			}
		}
	}
}
