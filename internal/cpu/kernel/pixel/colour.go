package pixel

import "math"

// Split sorts the pixels of l.In[0] by channel, into planes that start l.Count apart in l.Out.
func (s *Set) Split(l *Line, channels int) {
	if run := s.line(split3+lineKind(channels/4), l.Count, 1); run != nil && (channels == 3 || channels == 4) {
		p := l.aim(channels, channels)
		for c := range channels {
			p.out[c] = p.out[0] + uintptr(c*l.Count)
		}
		run(p)
		return
	}
	for c := range channels {
		for i := range l.Count {
			l.Out[c*l.Count+i] = l.In[0][i*channels+c]
		}
	}
}

// Join makes pixels that have a channel from each row of l.In.
func (s *Set) Join(l *Line) {
	channels := len(l.In)
	if run := s.line(join3+lineKind(channels/4), l.Count, 1); run != nil && (channels == 3 || channels == 4) {
		p := l.aim(1, channels)
		copy(p.in[:], l.taps[:channels])
		run(p)
		return
	}
	for c, plane := range l.In {
		for i, x := range plane[:l.Count] {
			l.Out[i*channels+c] = x
		}
	}
}

// Ramp makes float32 of the bytes of l.In[0], times the float32 of l.In[1], plus those of l.In[2].
func (s *Set) Ramp(l *Line) {
	if run := s.line(rampBytes, l.Count, 1); run != nil {
		p := l.aim(1, 4)
		p.in[1], p.in[2] = start(l.In[1], 4*l.Count), start(l.In[2], 4*l.Count)
		run(p)
		return
	}
	out, scale, bias := elements[float32](l.Out, l.Count), elements[float32](l.In[1], l.Count),
		elements[float32](l.In[2], l.Count)
	for i, x := range l.In[0][:l.Count] {
		out[i] = float32(x)*scale[i] + bias[i]
	}
}

// A Decoding turns luma and chroma into three colours, to within a sixteenth of a level before rounding.
type Decoding struct {
	black, luma int
	chroma      [3][2]int
	// Pixel x has the chroma at (x + Phase) >> Shift.
	Shift, Phase int
	Channels     int // 3, or 4 with an opaque alpha
}

// NewDecoding takes the luma of black, and for each colour the weights, below 4, of luma and of each chroma. That of
// luma is the same for all.
func NewDecoding(black int, weights [3][3]float64) Decoding {
	fixed := func(w float64) int { return int(math.Round(w * (1 << 13))) }
	d := Decoding{black: black, luma: fixed(weights[0][0])}
	for i, w := range weights {
		d.chroma[i] = [2]int{fixed(w[1]), fixed(w[2])}
	}
	return d
}

// ToColours makes l.Count pixels. The inputs are luma, then a row of each chroma or one in
// which they alternate.
func (s *Set) ToColours(l *Line, d *Decoding) {
	skip, pairs := d.Phase, (l.Count-d.Phase)/2
	kind, size := chromaHalves, pairs // of the chroma
	switch {
	case len(l.In) == 2:
		kind, size = chromaPairs, 2*pairs
	case d.Shift == 0:
		kind, size = chromaWhole, 2*pairs
	}
	run := s.line(kind+lineKind(d.Channels/4), 2*pairs, 1)
	if run == nil || d.Shift != 1 && kind != chromaWhole {
		d.plain(l, 0, l.Count)
		return
	}
	p := &l.args
	p.count, p.in[0] = pairs, start(l.In[0][skip:], 2*pairs)
	for i, row := range l.In[1:] {
		p.in[1+i] = start(row[skip*(4-len(l.In)):], size)
	}
	p.numbers[0], p.numbers[1] = everyByte(uint8(d.black)), bothWords(d.luma)
	for c, w := range d.chroma {
		p.numbers[2+2*c], p.numbers[3+2*c] = bothWords(w[0]), bothWords(w[1])
	}
	p.out[0] = start(l.Out[skip*d.Channels:], 2*pairs*d.Channels)
	run(p)
	d.plain(l, 0, skip)
	d.plain(l, skip+2*pairs, l.Count)
}

func (d *Decoding) plain(l *Line, from, to int) {
	step, last := 4-len(l.In), l.In[len(l.In)-1]
	for x := from; x < to; x++ {
		at := (x + d.Phase) >> d.Shift * step
		first, second := (int(l.In[1][at])-128)<<7, (int(last[at+step-1])-128)<<7
		luma := scaled(max(int(l.In[0][x])-d.black, 0)<<7, d.luma) + 16
		pixel := l.Out[x*d.Channels:][:d.Channels]
		pixel[d.Channels-1] = 255
		for c, w := range &d.chroma {
			pixel[c] = clampedLevel((luma + scaled(first, w[0]) + scaled(second, w[1])) >> 5)
		}
	}
}
