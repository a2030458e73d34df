package pixel

import "github.com/anylane/anylane/internal/cpu/kernel"

// The vertical pass of a separable resize, in fixed point. One weight serves a whole row.

// VerticalLinear interpolates between two rows of Linear results, given the weight of the second, and rounds to bytes.
func (s *Set) VerticalLinear(r *Row, weight int32) {
	fraction := toQ15(weight)
	if run := s.lookup(verticalLinear, r.Count, 1); run != nil {
		p := r.bind(2, 1)
		p.in[1] = checkedAddress(r.In[1], 2*r.Count)
		p.fraction = repeat16(fraction)
		run(p)
		return
	}

	const fromQ7 = 1 << (15 - 7)
	b := elements[int16](r.In[1], r.Count)
	for i, a := range elements[int16](r.In[0], r.Count) {
		r.Out[i] = uint8(mulQ15(int(a)+mulQ15(int(b[i]-a), fraction), fromQ7))
	}
}

// VerticalPolyphase sums the rows of bytes in r.In, with weights from FixedWeights, and rounds the sums to bytes.
func (s *Set) VerticalPolyphase(r *Row, weights []int32) {
	const half = 1 << (WeightBits - 1)
	if run := s.lookup(verticalPolyphase, r.Count, 1); run != nil {
		p := r.bind(1, 1)
		p.weights = kernel.Address(weights[:len(r.In):len(weights)])
		p.bias = half
		run(p)
		return
	}

	for i := range r.Out[:r.Count] {
		sum := int32(half)
		for tap, row := range r.In {
			sum += weights[tap] * int32(row[i])
		}
		r.Out[i] = saturate(int(sum >> WeightBits))
	}
}
