package pixel

import (
	"bytes"

	"github.com/anylane/anylane/internal/cpu/kernel"
)

// pairShuffles put the bytes of one channel in two neighbouring pixels side by side. There is one for each number of
// channels, as long as the widest vector.
var pairShuffles = func() (shuffles [5][64]byte) {
	for channels := 1; channels < len(shuffles); channels++ {
		for i := range shuffles[channels] {
			result := i % quadBytes / 2
			left := result + result/channels*channels
			shuffles[channels][i] = byte(left+i%2*channels) % quadBytes
		}
	}
	return shuffles
}()

// packShuffle closes up two groups of six bytes that start eight apart.
var packShuffle = bytes.Repeat([]byte{0, 1, 2, 3, 4, 5, 8, 9, 10, 11, 12, 13, 0, 0, 0, 0}, 4)

// Halve is a 2×2 box filter: it takes the rounded mean of each square of four pixels in two rows.
func (s *Set) Halve(r *Row, channels int) {
	id := halveU8
	done := r.Count / channels * channels
	if channels == 3 {
		id = halveRGB
		done -= 2 * channels // its loads and stores reach a little beyond their pixels
	}
	if run := s.lookup(id, done, 1); run != nil {
		p := r.bind(2, 1)
		p.count = done
		p.in[1] = checkedAddress(r.In[1], 2*r.Count)
		p.pairShuffle, p.packShuffle = kernel.Address(pairShuffles[channels][:]), kernel.Address(packShuffle)
		run(p)
	} else {
		done = 0
	}

	a, b := r.In[0], r.In[1]
	for i := done; i < r.Count; i++ {
		at := i + i/channels*channels
		r.Out[i] = uint8((int(a[at]) + int(a[at+channels]) + int(b[at]) + int(b[at+channels]) + 2) >> 2)
	}
}
