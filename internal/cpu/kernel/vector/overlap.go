package vector

import (
	"math"

	"github.com/anylane/anylane/internal/cpu/kernel"
)

// A Box has its sides along two axes, and a Bias for Overlap.
type Box struct{ Top, Bottom, Left, Right, Bias float32 }

// boxFields is how many a Box has.
const boxFields = 5

// Boxes are a list that Overlap goes through. They lie in groups of as many as there are lanes, with a vector for each field.
type Boxes struct {
	Data   []float32 // of which SetBox needs the length that BoxFloats gives
	args   overlapArgs
	result [1]float32
}

type overlapArgs struct {
	boxes, end, out          uintptr
	top, bottom, left, right float32
}

// BoxFloats returns the length of the Data for so many boxes.
func (s *Set) BoxFloats(count int) int { return boxFields * s.Padded(count) }

// SetBox stores box i, after all those before it. The first of a group fills the rest of it with boxes that never count.
func (s *Set) SetBox(b *Boxes, i int, box Box) {
	lane := i & (s.Lanes - 1)
	group := b.Data[boxFields*(i-lane):][:boxFields*s.Lanes]
	if lane == 0 {
		clear(group)
		for j := range s.Lanes {
			group[(boxFields-1)*s.Lanes+j] = float32(math.Inf(-1))
		}
	}
	for field, v := range [...]float32{box.Top, box.Bottom, box.Left, box.Right, box.Bias} {
		group[field*s.Lanes+lane] = v
	}
}

// Overlap returns the most that the area which a box shares with one of the first count, plus the biases of both, comes to.
// There is at least one. It is NaN where there is no kernel, and may be for boxes that are not finite.
func (s *Set) Overlap(b *Boxes, count int, box Box) float32 {
	if s.overlap == nil {
		return float32(math.NaN())
	}
	data := b.Data[:s.BoxFloats(count):len(b.Data)]
	b.args = overlapArgs{
		boxes: kernel.Address(data), end: kernel.End(data), out: kernel.Address(b.result[:]),
		top: box.Top, bottom: box.Bottom, left: box.Left, right: box.Right,
	}
	s.overlap(&b.args)
	return b.result[0] + box.Bias
}
