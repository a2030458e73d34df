package pixel

import (
	"math"
	"slices"

	"github.com/anylane/anylane/internal/cpu/kernel"
)

// A Weighing is a weighted sum of rows. It is the whole of a filter, from bytes to bytes, or one of two passes between
// which the sums stay wide.
type Weighing struct {
	kind    lineKind
	weights []uint32
	pairs   []uint32 // the same, two bytes at a time, if an only pass has weights so small
	numbers [4]uint32
	// Each of these is 1 if the division of sums in words has that stage.
	absolute, signed, divides, dividesAgain int
}

// A Pass is the part of a filter that a Weighing does.
type Pass uint8

// The passes, in the order of their kernels.
const (
	FirstPass  Pass = iota // bytes to sums
	SecondPass             // sums to bytes
	OnlyPass
)

// A Quotient describes how whole sums become levels: Offset is added, and the sign dropped if Absolute is set. They are
// then divided, rounded with halves up, and clamped. Low and High bound the sums without Offset.
type Quotient struct {
	Low, High, Offset, Divisor int
	Absolute                   bool
}

// PairedWeight is the largest for which an only pass takes two rows at once. More could saturate the sum of the two.
const PairedWeight = 64

// WeighWords returns a weighing with 16-bit sums, unless they cannot give exactly that quotient.
func WeighWords(pass Pass, weights []int, q Quotient) (Weighing, bool) {
	w := Weighing{kind: bytesToWords + lineKind(pass)}
	for _, weight := range weights {
		w.weights = append(w.weights, bothWords(weight))
	}
	if pass == FirstPass {
		return w, true
	}
	if pass == OnlyPass && !slices.ContainsFunc(weights, func(w int) bool { return max(w, -w) > PairedWeight }) {
		for pair := range slices.Chunk(weights, 2) {
			w.pairs = append(w.pairs, bothWords(pair[0]&255|pair[len(pair)-1]*(len(pair)-1)<<8))
		}
	}
	half := q.Divisor / 2
	low, high := q.Low+q.Offset, q.High+q.Offset
	switch {
	case low >= 0 && q.Divisor > 1:
		w.numbers[0], high = bothWords(q.Offset+half), high+half
	case max(-low, high)+half > math.MaxInt16:
		return w, false
	case q.Absolute:
		w.numbers[0], w.numbers[1], w.absolute, high = bothWords(q.Offset), bothWords(half), 1, max(-low, high)+half
	default:
		w.numbers[0], w.signed, high = bothWords(q.Offset+half), min(q.Divisor-1, 1), high+half
	}
	if q.Divisor == 1 {
		return w, true
	}
	// Multiplying by a reciprocal that is too large by excess/Divisor is exact while the errors add up to less than 1.
	for shift := 0; high <= math.MaxUint16 && 1<<shift < q.Divisor; shift++ {
		one := int64(1) << (16 + shift)
		reciprocal := (one + int64(q.Divisor) - 1) / int64(q.Divisor)
		if excess := reciprocal*int64(q.Divisor) - one; excess*int64(high) < one && reciprocal <= math.MaxUint16 {
			w.numbers[2], w.numbers[3] = bothWords(int(reciprocal)), bothWords(1<<(16-shift))
			w.divides, w.dividesAgain = 1, min(shift, 1)
			return w, true
		}
	}
	return w, false
}

// WeighFloats returns a weighing with float32 sums. The offset and the absolute value apply to a pass that ends in
// bytes.
func WeighFloats(pass Pass, weights []float64, offset float64, absolute bool) Weighing {
	w := Weighing{kind: bytesToFloats + lineKind(pass), numbers: [4]uint32{1: math.MaxUint32}}
	for _, weight := range weights {
		w.weights = append(w.weights, math.Float32bits(float32(weight)))
	}
	if pass != FirstPass {
		w.numbers[0] = math.Float32bits(float32(offset))
	}
	if absolute {
		w.numbers[1] >>= 1
	}
	return w
}

// SumSize returns the bytes in a sum.
func (w *Weighing) SumSize() int {
	if w.kind < bytesToFloats {
		return 2
	}
	return 4
}

// Weigh sums the rows of l.In, for each of which there is a weight.
func (s *Set) Weigh(l *Line, w *Weighing) {
	size := w.SumSize()
	in, out, pass := 1, 1, Pass((w.kind-bytesToWords)%3)
	switch pass {
	case FirstPass:
		out = size
	case SecondPass:
		in = size
	}
	switch run := s.line(w.kind, l.Count, 4/size); {
	case run != nil:
		weights := w.weights[:len(l.In):len(w.weights)]
		if w.pairs != nil {
			run, weights = s.lines[bytesByPairs], w.pairs
			l.In = append(l.In, l.In[:len(l.In)%2]...)
		}
		p := l.aim(in, out)
		p.weights = kernel.Address(weights)
		p.absolute, p.signed, p.divides, p.dividesAgain = w.absolute, w.signed, w.divides, w.dividesAgain
		*(*[4]uint32)(p.numbers[:]) = w.numbers
		run(p)
	case size == 2:
		weighPlain(l, w, pass, func(bits uint32) uint16 { return uint16(bits) }, w.wordLevel)
	default:
		weighPlain(l, w, pass, math.Float32frombits, w.floatLevel)
	}
}

func weighPlain[T uint16 | float32](l *Line, w *Weighing, pass Pass, value func(uint32) T, level func(T) uint8) {
	var block [256]T
	for at := 0; at < l.Count; at += len(block) {
		sums := block[:min(len(block), l.Count-at)]
		for i, offset := 0, value(w.numbers[0]); i < len(sums); i++ {
			sums[i] = offset
		}
		for tap, row := range l.In {
			if weight := value(w.weights[tap]); pass == SecondPass {
				addScaled(sums, elements[T](row, l.Count)[at:], weight)
			} else {
				addScaled(sums, row[at:l.Count], weight)
			}
		}
		if pass == FirstPass {
			copy(elements[T](l.Out, l.Count)[at:], sums)
			continue
		}
		for i, sum := range sums {
			l.Out[at+i] = level(sum)
		}
	}
}

func addScaled[T uint16 | float32, E uint8 | uint16 | float32](sums []T, row []E, weight T) {
	for i, x := range row[:len(sums)] {
		sums[i] += T(x) * weight
	}
}

func (w *Weighing) wordLevel(sum uint16) uint8 {
	if w.absolute != 0 {
		sum = uint16(max(int16(sum), -int16(sum))) + uint16(w.numbers[1])
	}
	if w.signed != 0 {
		sum = uint16(max(int16(sum), 0))
	}
	for _, by := range w.numbers[2 : 2+w.divides+w.dividesAgain] {
		sum = uint16(uint32(sum) * (by >> 16) >> 16)
	}
	return clampedLevel(int(int16(sum)))
}

func (w *Weighing) floatLevel(sum float32) uint8 {
	switch sum = math.Float32frombits(math.Float32bits(sum)&w.numbers[1]) + 0.5; {
	case sum < 0:
		return 0
	case sum < 255:
		return uint8(sum)
	}
	return 255
}
