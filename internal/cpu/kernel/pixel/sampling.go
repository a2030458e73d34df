package pixel

import (
	"bytes"
	"math"
	"slices"

	"github.com/anylane/anylane/internal/cpu/kernel"
)

// A Sampling is how a row is resampled, and so what the result holds.
type Sampling uint8

// The samplings, in the order of their kernels.
const (
	OneTap   Sampling = iota // bytes
	TwoTaps                  // words with seven binary places, for Blend
	ManyTaps                 // ints, for Round
)

// A Picking resamples a row of pixels.
//
// The assembly makes a quad of 16 bytes from a window of 16, which a shuffle sorts by a pattern. The more an image
// shrinks, the fewer of a quad's results fit one window, and the more the quads overlap in the output.
type Picking struct {
	Sampling
	Count, Size int // the results, and the bytes that they need with room for a last quad

	channels, taps, span int     // span is the bytes of the input that are read
	first                []int32 // for each pixel, the place of its first tap
	weights              []int32 // for each pixel and tap
	step                 int     // between quads, in bytes
	windows              []uintptr
	patterns, table      []byte
}

// WeightBits is the binary places of a weight.
const WeightBits = 22

// Fixed returns weights with those places.
func Fixed(weights []float64) []int32 {
	fixed := make([]int32, len(weights))
	for i, w := range weights {
		fixed[i] = int32(math.Round(w * (1 << WeightBits)))
	}
	return fixed
}

// fraction returns a weight from 0 to 1 in 15 bits.
func fraction(weight int32) int { return min(int(weight>>(WeightBits-16)+1)>>1, math.MaxInt16) }

// NewPicking takes, for each pixel of the result, the same number of neighbouring pixels among so many, and their
// weights.
func (s *Set) NewPicking(kind Sampling, pixels, channels, taps int, index []int32, weights []float64) *Picking {
	p := &Picking{Sampling: kind, Count: len(index) / taps * channels, channels: channels, taps: taps,
		span: pixels * channels}
	for i := 0; i < len(index); i += taps {
		p.first = append(p.first, index[i]*int32(channels))
	}
	p.weights = Fixed(weights)
	width, reach, slide := 1<<kind, 0, (taps-1)*channels
	if p.Size = p.Count * width; kind == TwoTaps {
		reach, slide = slide, 0
	}
	if s.lines[pickOne+lineKind(kind)] == nil || p.span-slide < 16 {
		return p
	}
	places := make([]int, p.Count)
	for i := range places {
		places[i] = int(p.first[i/channels]) + i%channels
	}
	each := 16 / width
	for !fitWindows(places, each, reach) {
		each--
	}
	perVector := s.Lanes / 4
	quads := (p.Count + each*perVector - 1) / (each * perVector) * perVector
	p.step, p.Size = each*width, (quads-1)*each*width+16
	p.windows, p.patterns = make([]uintptr, quads), slices.Repeat([]byte{128}, 16*quads)
	p.table = make([]byte, 16*quads*[...]int{OneTap: 0, TwoTaps: 1, ManyTaps: taps}[kind])
	for quad := 0; quad*each < p.Count; quad++ {
		group := places[quad*each : min((quad+1)*each, p.Count)]
		window := min(slices.Min(group), p.span-slide-16)
		p.windows[quad] = uintptr(window)
		for i, place := range group {
			at, weights := 16*quad+i*width, p.weights[(quad*each+i)/channels*taps:][:taps]
			switch p.patterns[at] = byte(place - window); kind {
			case TwoTaps:
				p.patterns[at+1] = byte(place + reach - window)
				elements[int16](p.table[at:], 1)[0] = int16(fraction(weights[taps-1]))
			case ManyTaps:
				vector := 16 * perVector
				for tap, w := range weights {
					elements[int32](p.table[(at/vector*taps+tap)*vector+at%vector:], 1)[0] = w
				}
			}
		}
	}
	return p
}

func fitWindows(places []int, each, reach int) bool {
	for group := range slices.Chunk(places, each) {
		if slices.Max(group)+reach-slices.Min(group) >= 16 {
			return false
		}
	}
	return true
}

// Pick resamples l.In[0] into l.Out, which has k.Size bytes. It ignores l.Count. The picking must be from this set.
func (s *Set) Pick(l *Line, k *Picking) {
	in := l.In[0]
	if k.windows != nil {
		p := &l.args
		p.in[0], p.in[1], p.out[0] = start(in, k.span), kernel.Address(k.patterns), start(l.Out, k.Size)
		p.in[2], p.channels, p.step = p.in[0]+uintptr(k.taps*k.channels), k.channels, k.step
		p.taps, p.weights = kernel.Address(k.windows), kernel.Address(k.table)
		p.tapsEnd = p.taps + 8*uintptr(len(k.windows))
		s.lines[pickOne+lineKind(k.Sampling)](p)
		return
	}
	for pixel, first := range k.first {
		weights := k.weights[pixel*k.taps:][:k.taps]
		for c := range k.channels {
			switch i, taps := pixel*k.channels+c, in[int(first)+c:]; k.Sampling {
			case OneTap:
				l.Out[i] = taps[0]
			case TwoTaps:
				a, b := int(taps[0])<<7, int(taps[(k.taps-1)*k.channels])<<7
				elements[int16](l.Out, k.Count)[i] = int16(a + scaled(b-a, fraction(weights[k.taps-1])))
			default:
				sum := int32(1 << (WeightBits - 1))
				for tap, w := range weights {
					sum += w * int32(taps[tap*k.channels])
				}
				elements[int32](l.Out, k.Count)[i] = sum
			}
		}
	}
}

// Blend rounds to bytes what lies between two rows of words from TwoTaps, given the weight of the second.
func (s *Set) Blend(l *Line, weight int32) {
	f := fraction(weight)
	if run := s.line(blendWords, l.Count, 1); run != nil {
		p := l.aim(2, 1)
		p.in[1], p.numbers[0] = start(l.In[1], 2*l.Count), bothWords(f)
		run(p)
		return
	}
	b := elements[int16](l.In[1], l.Count)
	for i, a := range elements[int16](l.In[0], l.Count) {
		l.Out[i] = uint8(scaled(int(a)+scaled(int(b[i]-a), f), 1<<8))
	}
}

// Round makes bytes of a row of ints from ManyTaps.
func (s *Set) Round(l *Line) {
	if run := s.line(roundInts, l.Count, 1); run != nil {
		run(l.aim(4, 1))
		return
	}
	for i, sum := range elements[int32](l.In[0], l.Count) {
		l.Out[i] = clampedLevel(int(sum >> WeightBits))
	}
}

// WeighExactly sums the rows of l.In, with weights from Fixed, and rounds the sums to bytes.
func (s *Set) WeighExactly(l *Line, weights []int32) {
	const half = 1 << (WeightBits - 1)
	if run := s.line(bytesByInts, l.Count, 1); run != nil {
		p := l.aim(1, 1)
		p.weights, p.numbers[0] = kernel.Address(weights[:len(l.In):len(weights)]), half
		run(p)
		return
	}
	for i := range l.Out[:l.Count] {
		sum := int32(half)
		for tap, row := range l.In {
			sum += weights[tap] * int32(row[i])
		}
		l.Out[i] = clampedLevel(int(sum >> WeightBits))
	}
}

// pairings put the levels of one channel in two pixels side by side, by the number of channels.
var pairings = func() (patterns [5][64]byte) {
	for channels := 1; channels < len(patterns); channels++ {
		for i := range patterns[channels] {
			level := i % 16 / 2
			patterns[channels][i] = byte(level+level/channels*channels+i%2*channels) % 16
		}
	}
	return patterns
}()

// withoutGaps closes up two groups of six bytes that start eight apart.
var withoutGaps = bytes.Repeat([]byte{0, 1, 2, 3, 4, 5, 8, 9, 10, 11, 12, 13, 0, 0, 0, 0}, 4)

// Halve takes the mean of each square of four pixels in two rows.
func (s *Set) Halve(l *Line, channels int) {
	kind, done := halveBytes, l.Count/channels*channels
	if channels == 3 { // its quads reach a little beyond their pixels
		kind, done = halveTriples, done-6
	}
	if run := s.line(kind, done, 1); run != nil {
		p := l.aim(2, 1)
		p.count, p.in[1] = done, start(l.In[1], 2*l.Count)
		p.in[2], p.in[3] = kernel.Address(pairings[channels][:]), kernel.Address(withoutGaps)
		run(p)
	} else {
		done = 0
	}
	a, b := l.In[0], l.In[1]
	for i := done; i < l.Count; i++ {
		at := i + i/channels*channels
		l.Out[i] = uint8((int(a[at]) + int(a[at+channels]) + int(b[at]) + int(b[at+channels]) + 2) >> 2)
	}
}
