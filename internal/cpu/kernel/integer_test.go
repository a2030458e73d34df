package kernel

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"
)

// noise returns random bits that end at a page which cannot be touched.
func noise[T byte | int32 | uint32](r *rand.Rand, n int) []T {
	size := n * int(unsafe.Sizeof(T(0)))
	all := guarded(size/4 + 1)
	bytes := unsafe.Slice((*byte)(unsafe.Pointer(&all[0])), 4*len(all))
	for i := range bytes {
		bytes[i] = byte(r.Uint32())
	}
	return unsafe.Slice((*T)(unsafe.Pointer(&bytes[len(bytes)-max(size, 4*kindOf(size == 0))])), n)
}

func kindOf(b bool) int { return int(signs(b, 1)) }

func byteRows(r *rand.Rand, rows, length, unit int) Bytes {
	pitch := length + unit*r.IntN(3)
	return Bytes{noise[byte](r, (rows-1)*pitch+length), pitch}
}

// dotTerm returns what tap n adds to a sum, or for Greatest its element.
func dotTerm(s *Set, d *Dot, row, n, j int) (sum int32) {
	x, first := d.In[d.Starts[row]+d.Taps[n]:], j/s.Panel*s.Panel
	width, group := s.Dots.Width(min(s.Panel, d.Columns-first)), s.Dots.Group
	switch d.Kind {
	case Greatest:
		return int32(x[j])
	case Along:
		return int32(x[j]) * int32(int16(binary.LittleEndian.Uint16(d.Weights[2*(first*len(d.Taps)+n*width+j-first):])))
	}
	panel := d.Weights[first*len(d.Taps)*d.Steps*group:]
	for k := range d.Steps * group {
		weight := int8(panel[((n*d.Steps+k/group)*width+j-first)*group+k%group])
		sum += (int32(x[k*s.Dots.Step/group]) - s.Dots.Offset) * int32(weight)
	}
	return sum
}

func TestDot(t *testing.T) {
	eachSet(t, func(t *testing.T, s *Set, r *rand.Rand) {
		for i := range 3 * 5 * 20 {
			d := &Dot{Kind: DotKind(i % 3), Steps: r.IntN(11), Columns: 1 + r.IntN(2*s.Panel+1)}
			rows, width := []int{1, 4, 6, 9, 17}[i/3%5], s.Dots.Width(d.Columns)
			d.Starts, d.Taps, d.Pitch = r.Perm(40)[:rows], r.Perm(9)[:1+r.IntN(3)], width+r.IntN(3)
			reach, depth := width, 2*len(d.Taps)
			if d.Kind == Across {
				reach, depth = d.Steps*s.Dots.Step, len(d.Taps)*d.Steps*s.Dots.Group
			}
			wide := d.Kind == Across && s.Dots.Step > s.Dots.Group
			for _, places := range [][]int{d.Starts, d.Taps} {
				for i := range places {
					places[i] <<= kindOf(wide)
				}
			}
			d.In, d.Weights = noise[byte](r, slices.Max(d.Starts)+slices.Max(d.Taps)+reach), noise[byte](r, depth*width)
			for i := 1; i < len(d.In) && wide; i += 2 {
				d.In[i] = 0
			}
			d.Initial, d.Out = noise[int32](r, width), noise[int32](r, (rows-1)*d.Pitch+width)
			s.Dot(d)
			for at := range rows * d.Columns {
				row, j := at/d.Columns, at%d.Columns
				want := d.Initial[j]
				for n := range d.Taps {
					if term := dotTerm(s, d, row, n, j); d.Kind == Greatest {
						want = max(want, term)
					} else {
						want += term
					}
				}
				if got := d.Out[row*d.Pitch+j]; got != want {
					t.Fatalf("kind %d, %d×%d×%d: row %d, column %d is %d, want %d", d.Kind, rows, d.Columns, d.Steps, row, j,
						got, want)
				}
			}
			if d.Columns = width; s.CodesAtOnce(width) {
				checkCodesAtOnce(t, s, r, d)
			}
		}
	})
}

// checkCodesAtOnce wants just what Level makes of the sums in d.
func checkCodesAtOnce(t *testing.T, s *Set, r *rand.Rand, d *Dot) {
	rows, coding := len(d.Starts), Coding{Low: float32(9 * r.IntN(2)), High: 250, Signed: r.IntN(2) == 0}
	l := &Levels{Result: Codes, Rows: rows, Columns: d.Columns, Sums: d.Out, Pitch: d.Pitch, Coding: coding,
		Scale: random(r, d.Columns), Bias: random(r, d.Columns), Out: byteRows(r, rows, d.Columns, 1)}
	for j := range l.Scale {
		l.Scale[j], l.Bias[j] = l.Scale[j]*[]float32{1e-7, 1e-7, 1e-3, 1e3}[j%4], 100*l.Bias[j]
	}
	apart := *l
	apart.Out.Data = slices.Clone(l.Out.Data)
	s.Level(&apart)
	d.Then = l
	if s.Dot(d); !slices.Equal(l.Out.Data, apart.Out.Data) {
		t.Fatalf("kind %d, %d×%d: got codes %v, want %v", d.Kind, rows, d.Columns, l.Out.Data, apart.Out.Data)
	}
}

// TestLevel has factors that are small multiples of powers of two, so that every step is exact and ties occur.
func TestLevel(t *testing.T) {
	eachSet(t, func(t *testing.T, s *Set, r *rand.Rand) {
		for i := range 4 * 2 * 2 * 15 {
			l := &Levels{Result: Result(i % 4), Rows: 1 + r.IntN(3), Columns: 1 + r.IntN(8*s.Lanes), TotalsPitch: 2}
			width, size := s.Padded(l.Columns), 4-3*kindOf(l.Result >= Codes)
			l.Pitch, l.Coding = width, Coding{3, 250, 0.75, 0.5, -20.25, 7, 241, i/4%2 == 0}
			l.Sums, l.Scale, l.Bias = noise[int32](r, l.Rows*width), random(r, width), random(r, width)
			zeros, totals := noise[int32](r, width), noise[int32](r, 2*l.Rows-1)
			for _, small := range [][]int32{l.Sums, zeros, totals} {
				for j := range small {
					small[j] %= int32(3 + 10*len(small))
				}
			}
			for j := range width {
				l.Scale[j], l.Bias[j] = float32(r.IntN(9)-4)/8, float32(r.IntN(999))/4
			}
			if i/8%2 == 0 {
				l.Zeros, l.Totals = zeros, totals
			}
			l.Out, l.Residual = byteRows(r, l.Rows, size*l.Columns, size), byteRows(r, l.Rows, l.Columns, 1)
			want := slices.Clone(l.Out.Data)
			for at := range l.Rows * l.Columns {
				row, j := at/l.Columns, at%l.Columns
				sum, out := l.Sums[row*width+j]-zeros[j]*totals[2*row]*int32(kindOf(l.Zeros != nil)), want[row*l.Out.Pitch+size*j:]
				value := float64(sum)*float64(l.Scale[j]) + float64(l.Bias[j])
				code := math.RoundToEven(min(max(value, 3), 250))
				switch l.Result {
				case Sums:
					binary.LittleEndian.PutUint32(out, uint32(sum))
				case Reals:
					binary.LittleEndian.PutUint32(out, math.Float32bits(float32(value)))
				case Recodes:
					code = math.RoundToEven(min(max(code*0.75+float64(l.Residual.Data[row*l.Residual.Pitch+j])/2-20.25, 7), 241))
					fallthrough
				default:
					out[0] = byte(int(code) - 128*kindOf(l.Signed))
				}
			}
			if s.Level(l); !slices.Equal(l.Out.Data, want) {
				t.Fatalf("result %d, %d×%d: got %v, want %v", l.Result, l.Rows, l.Columns, l.Out.Data, want)
			}
		}
	})
}

func TestConversions(t *testing.T) {
	eachSet(t, func(t *testing.T, s *Set, r *rand.Rand) {
		for columns := 1; columns <= 17*s.Lanes; columns += 1 + r.IntN(3) {
			c := &Conversion{Signed: r.IntN(2) == 0, Rows: 1 + r.IntN(3), Columns: columns}
			c.Codes, c.Reals, c.Shorts = byteRows(r, c.Rows, columns, 1), matrix(r, c.Rows, columns), byteRows(r, c.Rows, 2*columns, 2)
			code := func(i, j int) int {
				flip := 128 * kindOf(c.Signed)
				return (int(c.Codes.Data[i*c.Codes.Pitch+j]) ^ flip) - flip
			}
			check(t, fmt.Sprint("decoding ", columns), c.Reals, c.Rows, columns,
				func(i, j int) float64 { return float64(code(i, j)) }, func() { s.Decode(c) })
			codes, shorts := slices.Clone(c.Codes.Data), slices.Clone(c.Shorts.Data)
			for at := range c.Rows * columns {
				i, j := at/columns, at%columns
				binary.LittleEndian.PutUint16(shorts[i*c.Shorts.Pitch+2*j:], uint16(code(i, j)+128*kindOf(c.Signed)))
				c.Reals.Row(i, columns)[j], codes[i*c.Codes.Pitch+j] = float32(code(i, j)^1), byte(code(i, j)^1)
			}
			if s.Widen(c); !slices.Equal(c.Shorts.Data, shorts) {
				t.Fatalf("widening %d: got %v, want %v", columns, c.Shorts.Data, shorts)
			}
			if s.Encode(c); !slices.Equal(c.Codes.Data, codes) {
				t.Fatalf("encoding %d: got %v, want %v", columns, c.Codes.Data, codes)
			}
		}
	})
}

func TestNarrow(t *testing.T) {
	eachSet(t, func(t *testing.T, s *Set, r *rand.Rand) {
		for i := range 20 {
			n := &Narrow{Bits: 4 << (i % 2), Runs: 1 + r.IntN(3), Words: 1 + r.IntN(3)}
			n.Codes, n.Scales = noise[uint32](r, n.Runs*n.Words*s.Panel), random(r, n.Runs*s.Panel)
			for j := range n.Scales {
				n.Scales[j] /= float32(int(1) << n.Bits)
			}
			n.Zeros.Pitch = i / 2 % 2 * s.Panel
			n.Zeros.Data = random(r, (n.Runs-1)*n.Zeros.Pitch+s.Panel)
			perWord := 32 / n.Bits
			rows := n.Runs * n.Words * perWord
			weight := func(k, j int) float64 {
				run, code := k/perWord/n.Words, n.Codes[k/perWord*s.Panel+j]>>(k%perWord*n.Bits)%(1<<n.Bits)
				return (float64(code) - float64(n.Zeros.Row(run, s.Panel)[j])) * float64(n.Scales[run*s.Panel+j])
			}
			n.Out = matrix(r, rows, s.Panel)
			check(t, fmt.Sprint("expanding ", i), n.Out, rows, s.Panel, weight, func() { s.ExpandNarrow(n) })
			x := random(r, rows)
			n.In, n.Totals, n.Out = guarded(rows), guarded(n.Runs), matrix(r, 1, s.Panel)
			clear(n.Totals)
			for k, v := range x {
				n.In[k] = v * PlaceValue(n.Bits, k)
				n.Totals[k/perWord/n.Words] -= v
			}
			check(t, fmt.Sprint("multiplying ", i), n.Out, 1, s.Panel, func(_, j int) (sum float64) {
				for k, v := range x {
					sum += float64(v) * weight(k, j)
				}
				return sum
			}, func() { s.MultiplyNarrow(n) })
		}
	})
}
