package vector

// Both kernels of the rotary embedding turn the pairs (x, y) in the rows of In[0] into (x·cos − y·sin, x·sin + y·cos).

// RotateApart takes the first half of the columns as the x, and the second as the y. In[1] has a cosine for each pair, and
// In[2] a sine. There is at least one row and one pair.
func (s *Set) RotateApart(r *Rows) {
	pairs := r.Columns / 2
	if s.rotateApart == nil {
		for row := range r.Rows {
			in, out, sines := r.In[0].Row(row, r.Columns), r.Out.Row(row, r.Columns), r.In[2].Row(row, pairs)
			for i, cos := range r.In[1].Row(row, pairs) {
				x, y := in[i], in[pairs+i]
				out[i], out[pairs+i] = x*cos-y*sines[i], x*sines[i]+y*cos
			}
		}
		return
	}

	p := s.aim(r, 3, pairs, r.Columns)
	p.a, p.d = r.In[0].Address(r.Rows, r.Columns), uintptr(4*pairs)
	p.vectors, p.tail = s.split(pairs)
	s.rotateApart(p)
}

// RotateInterleaved takes pairs of neighbouring columns. In[1] has (cos, cos) for each, and In[2] has (−sin, sin).
func (s *Set) RotateInterleaved(r *Rows) {
	if s.rotateInterleaved != nil {
		s.rotateInterleaved(s.aim(r, 3, r.Columns, r.Columns))
		return
	}

	for row := range r.Rows {
		in, out := r.In[0].Row(row, r.Columns), r.Out.Row(row, r.Columns)
		cosines, sines := r.In[1].Row(row, r.Columns), r.In[2].Row(row, r.Columns)
		for i := 0; i < len(in); i += 2 {
			x, y := in[i], in[i+1]
			out[i], out[i+1] = x*cosines[i]+y*sines[i], y*cosines[i+1]+x*sines[i+1]
		}
	}
}
