package pixel

import (
	"slices"

	"github.com/anylane/anylane/internal/cpu/kernel"
)

// A Choice makes one level of several.
type Choice uint8

// The choices.
const (
	Darkest   = Choice(leastByte)
	Brightest = Choice(greatestByte)
	Clamped   = Choice(totalByte)    // their sum, up to 255
	Median    = Choice(medianOfMany) // of an odd number, up to 81
)

// Choose combines the rows of l.In.
func (s *Set) Choose(l *Line, c Choice) {
	kind, vectors, number := lineKind(c), 2, uint8(0)
	switch {
	case c != Clamped && len(l.In) == 9:
		kind, vectors = [...]lineKind{Darkest: leastOfNine, Brightest: greatestOfNine, Median: medianOfNine}[c], 1
	case c == Darkest:
		number = 255
	case c == Median && len(l.In) == 25:
		kind, vectors = medianOf25, 1
	case c == Median:
		number = uint8(len(l.In) / 2)
	}
	if run := s.line(kind, l.Count, vectors); run != nil {
		p := l.aim(1, 1)
		p.numbers[0] = everyByte(number)
		run(p)
		return
	}
	out := l.Out[:l.Count]
	if c == Median {
		var levels [81]uint8
		for i := range out {
			for tap, row := range l.In {
				levels[tap] = row[i]
			}
			slices.Sort(levels[:len(l.In)])
			out[i] = levels[len(l.In)/2]
		}
		return
	}
	copy(out, l.In[0][:l.Count])
	for _, row := range l.In[1:] {
		for i, x := range row[:l.Count] {
			switch c {
			case Darkest:
				out[i] = min(out[i], x)
			case Brightest:
				out[i] = max(out[i], x)
			default:
				out[i] += min(x, 255-out[i])
			}
		}
	}
}

// ChooseTwice is Choose over squares of 3×3, for two rows. l.In[0] holds the four rows that those are over, each with a
// margin of one step on both sides. In it and in l.Out, rows start l.Count apart, so that the margins overlap them.
func (s *Set) ChooseTwice(l *Line, c Choice, step int) {
	in, out, pitch := l.In[0], l.Out, l.Count
	run := s.line([...]lineKind{Darkest: leastTwice, Brightest: greatestTwice, Median: medianTwice}[c], pitch, 1)
	if run == nil {
		l.In, l.Count = l.In[:0], 2*pitch
		for i := range 9 {
			l.In = append(l.In, in[i/3*pitch+i%3*step:])
		}
		s.Choose(l, c)
		return
	}
	p := &l.args
	p.count, p.step = pitch, step
	for i := range p.in {
		p.in[i] = start(in[i*pitch:], pitch+2*step)
	}
	p.out[0], p.out[1] = kernel.Address(out), start(out[pitch:], pitch)
	run(p)
}

// Threshold turns each x of l.In[0] into x&masks[0] | masks[1], or above the level into x&masks[2] | masks[3].
func (s *Set) Threshold(l *Line, level uint8, masks [4]uint8) {
	if run := s.line(thresholdBytes, l.Count, 1); run != nil {
		p := l.aim(1, 1)
		p.numbers[0] = everyByte(level)
		for i, mask := range masks {
			p.numbers[1+i] = everyByte(mask)
		}
		run(p)
		return
	}
	for i, x := range l.In[0][:l.Count] {
		if l.Out[i] = x&masks[0] | masks[1]; x > level {
			l.Out[i] = x&masks[2] | masks[3]
		}
	}
}
