package pixel

// Masks turn x into x&And | Or, which can keep it or replace it without a branch.
type Masks struct{ And, Or uint8 }

// Threshold applies one pair of masks to the bytes of r.In[0] that are above a threshold, and another to the rest.
func (s *Set) Threshold(r *Row, threshold uint8, above, below Masks) {
	if run := s.lookup(thresholdU8, r.Count, 1); run != nil {
		p := r.bind(1, 1)
		p.threshold = repeat8(threshold)
		p.belowAnd, p.belowOr = repeat8(below.And), repeat8(below.Or)
		p.aboveAnd, p.aboveOr = repeat8(above.And), repeat8(above.Or)
		run(p)
		return
	}

	for i, x := range r.In[0][:r.Count] {
		result := x&below.And | below.Or
		if x > threshold {
			result = x&above.And | above.Or
		}
		r.Out[i] = result
	}
}
