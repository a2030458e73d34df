package vector

import (
	"slices"

	"github.com/anylane/anylane/internal/cpu/kernel"
)

// shuffleWindows is the most loads of the input that make one quad of the output.
const shuffleWindows = 4

// A Shuffle fills contiguous rows with groups of elements, which lie at any strides in the input. Reversing, taking every
// second element, interleaving planes and reordering the channels of pixels are all such copies.
//
// The pattern repeats after as many groups as a quad has elements. Each quad of that period is picked from a few windows of
// 16 bytes on the input, by a table for each window.
type Shuffle struct {
	width, groupSize int // in bytes
	groupStride      int // in the input, likewise
	low, high        int // the extent of a group there
	quads            []shuffledQuad
}

type shuffledQuad struct {
	count   int
	windows [shuffleWindows]int
	tables  [shuffleWindows][quadSize]byte
}

// NewShuffle returns the shuffle for elements of a width in bytes. Element k of group j is element j·groupStride + k·stride of
// a row of the input. The result is nil if there is no kernel, or it would load nearly as often as a plain loop.
func (s *Set) NewShuffle(width, group, groupStride, stride int) *Shuffle {
	if s.shuffles[0] == nil {
		return nil
	}
	reach := (group - 1) * stride * width
	f := &Shuffle{width: width, groupSize: group * width, groupStride: groupStride * width, low: min(reach, 0), high: max(reach, 0) + width}

	sources := make([]int, group*quadSize) // of each byte of a period
	for i := range sources {
		sources[i] = i/f.groupSize*f.groupStride + i%f.groupSize/width*stride*width + i%width
	}
	// No window reaches beyond what the period reads anyway.
	lastWindow := slices.Max(sources) + 1 - quadSize
	if lastWindow < slices.Min(sources) {
		return nil
	}

	most := min(shuffleWindows, quadSize/width-1)
	if group > 1 { // each quad of the period is a pass of its own
		most = min(most, quadSize/width/2)
	}
	for wanted := range slices.Chunk(sources, quadSize) {
		quad, ok := newShuffledQuad(wanted, lastWindow, most)
		if !ok {
			return nil
		}
		f.quads = append(f.quads, quad)
	}
	return f
}

// newShuffledQuad covers some places with at most so many windows, from the lowest up.
func newShuffledQuad(sources []int, lastWindow, most int) (q shuffledQuad, ok bool) {
	const none = 128 // picks a zero
	for left := slices.Sorted(slices.Values(sources)); len(left) > 0; q.count++ {
		if q.count == most {
			return q, false
		}
		window := min(left[0], lastWindow)
		q.windows[q.count] = window
		for i, at := range sources {
			q.tables[q.count][i] = none
			if at >= window && at < window+quadSize {
				q.tables[q.count][i] = byte(at - window)
			}
		}
		left = slices.DeleteFunc(left, func(at int) bool { return at < window+quadSize })
	}
	return q, true
}

// LeastGroups returns how many groups a row must have.
func (f *Shuffle) LeastGroups() int { return quadSize / f.width }

// Shuffle fills the rows of Out, whose Columns are groups. The Offset of In is that of the first element of the first.
func (s *Set) Shuffle(m *Move, f *Shuffle) (ok bool) {
	period := f.LeastGroups()
	if m.Columns < period {
		return false
	}
	p, reach := &m.args, (m.Columns-1)*f.groupStride
	out, in := m.Out.address(m.Rows, 0, m.Columns*f.groupSize), m.In.address(m.Rows, min(reach, 0)+f.low, max(reach, 0)+f.high)
	p.outPitch, p.inPitch, p.rows = m.Out.Pitch, m.In.Pitch, m.Rows
	p.outStep, p.inStep = period*f.groupSize, period*f.groupStride

	for _, groups := range wholeBlocks(m.Columns, period) {
		p.in, p.count = in+uintptr(groups.first*f.groupStride), groups.count/period
		for i := 0; i < len(f.quads) && p.count > 0; i++ {
			q := &f.quads[i]
			p.out = out + uintptr(groups.first*f.groupSize+i*quadSize)
			p.windows, p.tables = q.windows, kernel.Address(q.tables[:])
			s.shuffles[q.count-1](p)
		}
	}
	return true
}
