package pixel

// Deinterleave sorts the pixels of r.In[0] by channel, into planes that start r.Count apart in r.Out.
func (s *Set) Deinterleave(r *Row, channels int) {
	run := s.lookup(deinterleave3.forChannels(channels), r.Count, 1)
	if run != nil && (channels == 3 || channels == 4) {
		p := r.bind(channels, channels)
		for c := range channels {
			p.out[c] = p.out[0] + uintptr(c*r.Count)
		}
		run(p)
		return
	}

	for c := range channels {
		for i := range r.Count {
			r.Out[c*r.Count+i] = r.In[0][i*channels+c]
		}
	}
}

// Interleave makes pixels that have a channel from each plane in r.In.
func (s *Set) Interleave(r *Row) {
	channels := len(r.In)
	run := s.lookup(interleave3.forChannels(channels), r.Count, 1)
	if run != nil && (channels == 3 || channels == 4) {
		p := r.bind(1, channels)
		copy(p.in[:], r.taps[:channels])
		run(p)
		return
	}

	for c, plane := range r.In {
		for i, x := range plane[:r.Count] {
			r.Out[i*channels+c] = x
		}
	}
}

// Normalise makes float32 of the bytes of r.In[0], times the float32 of r.In[1], plus those of r.In[2].
func (s *Set) Normalise(r *Row) {
	if run := s.lookup(normaliseU8, r.Count, 1); run != nil {
		p := r.bind(1, 4)
		p.in[1], p.in[2] = checkedAddress(r.In[1], 4*r.Count), checkedAddress(r.In[2], 4*r.Count)
		run(p)
		return
	}

	out := elements[float32](r.Out, r.Count)
	scale, bias := elements[float32](r.In[1], r.Count), elements[float32](r.In[2], r.Count)
	for i, x := range r.In[0][:r.Count] {
		out[i] = float32(x)*scale[i] + bias[i]
	}
}
