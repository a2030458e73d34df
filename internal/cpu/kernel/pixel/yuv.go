package pixel

import "math"

// YUV to RGB in 16-bit fixed point. Samples are in Q7 and weights in Q13, so that mulQ15 gives terms in Q5, and a
// result is within a sixteenth of a level before it is rounded. The kernels have libyuv's names for the layouts of a
// row: NV12 has U and V interleaved at half the width, I422 has two planes at half the width, and I444 two at the full
// width.

// A YUVMatrix holds the weights of a conversion, and the layout of its rows.
type YUVMatrix struct {
	black, luma int       // the Y of black, and the weight of Y above that
	chroma      [3][2]int // for each colour, the weights of the two chroma samples
	// Pixel x has the chroma at (x + Phase) >> Shift.
	Shift, Phase int
	Channels     int // 3, or 4 with an opaque alpha
}

// NewYUVMatrix takes the luma of black, and for each colour the weights, below 4, of luma and of each chroma. That of
// luma is the same for all.
func NewYUVMatrix(black int, weights [3][3]float64) YUVMatrix {
	toQ13 := func(w float64) int { return int(math.Round(w * (1 << 13))) }
	m := YUVMatrix{black: black, luma: toQ13(weights[0][0])}
	for i, w := range weights {
		m.chroma[i] = [2]int{toQ13(w[1]), toQ13(w[2])}
	}
	return m
}

// chromaStep returns the bytes from one sample of a chroma channel to the next.
func chromaStep(r *Row) int {
	if interleaved := len(r.In) == 2; interleaved {
		return 2
	}
	return 1
}

// YUVToRGB makes r.Count pixels. The inputs are luma, then a row of each chroma or one in which they alternate.
func (s *Set) YUVToRGB(r *Row, m *YUVMatrix) {
	// The assembly takes pairs of pixels that share their chroma. Go does an odd pixel at either end.
	first, step := m.Phase, chromaStep(r)
	pairs := (r.Count - first) / 2
	id, chromaBytes := i422ToRGB, pairs
	switch {
	case step == 2:
		id, chromaBytes = nv12ToRGB, 2*pairs
	case m.Shift == 0:
		id, chromaBytes = i444ToRGB, 2*pairs
	}
	run := s.lookup(id.forChannels(m.Channels), 2*pairs, 1)
	knownLayout := m.Shift == 1 || id == i444ToRGB
	if run == nil || !knownLayout {
		m.convertInGo(r, 0, r.Count)
		return
	}

	p := &r.args
	p.count = pairs
	p.in[0] = checkedAddress(r.In[0][first:], 2*pairs)
	for i, row := range r.In[1:] {
		p.in[1+i] = checkedAddress(row[first*step:], chromaBytes)
	}
	p.out[0] = checkedAddress(r.Out[first*m.Channels:], 2*pairs*m.Channels)
	p.black, p.lumaWeight = repeat8(uint8(m.black)), repeat16(m.luma)
	for c, w := range m.chroma {
		p.chromaWeights[c] = [2]uint32{repeat16(w[0]), repeat16(w[1])}
	}
	run(p)

	m.convertInGo(r, 0, first)
	m.convertInGo(r, first+2*pairs, r.Count)
}

func (m *YUVMatrix) convertInGo(r *Row, from, to int) {
	const halfQ5 = 1 << 4
	step := chromaStep(r)
	uRow, vRow := r.In[1], r.In[len(r.In)-1]
	for x := from; x < to; x++ {
		at := (x + m.Phase) >> m.Shift * step
		u, v := (int(uRow[at])-128)<<7, (int(vRow[at+step-1])-128)<<7
		luma := mulQ15(max(int(r.In[0][x])-m.black, 0)<<7, m.luma) + halfQ5

		pixel := r.Out[x*m.Channels:][:m.Channels]
		pixel[m.Channels-1] = 255 // stays only if it is an alpha
		for c, w := range &m.chroma {
			pixel[c] = saturate((luma + mulQ15(u, w[0]) + mulQ15(v, w[1])) >> 5)
		}
	}
}
