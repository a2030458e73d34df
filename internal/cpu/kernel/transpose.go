package kernel

// Transpose sets Out[j][i] to In[0][i][j], bit for bit, for the Rows and Columns of the input.
func (s *Set) Transpose(r *Rows) {
	in, out := r.In[0], r.Out
	// The planes of an image. The last pixel is left to Go, since the kernel writes past those that it does.
	woven := (r.Columns - 1) &^ (s.Lanes - 1)
	if s.weave != nil && r.Rows >= 2 && r.Rows <= 4 && out.Pitch == r.Rows && woven > 0 {
		row := func(i int) uintptr { return in.From(min(i, r.Rows-1), 0).address(1, woven) }
		r.args = rowArgs{
			a: row(0), b: row(1), c: row(2), d: row(3), vectors: woven / s.Lanes,
			out: out.address(woven+1, r.Rows), outPitch: 4 * out.Pitch,
		}
		s.weave(&r.args)
		transposePlain(out.From(woven, 0), in.From(0, woven), r.Rows, r.Columns-woven)
		return
	}
	rows, columns := r.Rows&^(s.Lanes-1), r.Columns&^3
	if s.transpose == nil || rows == 0 || columns == 0 {
		transposePlain(out, in, r.Rows, r.Columns)
		return
	}
	// Edges are done as whole blocks that overlap their neighbours.
	for _, down := range [2][2]int{{0, rows}, {r.Rows - s.Lanes, s.Lanes * min(1, r.Rows-rows)}} {
		for _, across := range [2][2]int{{0, columns}, {r.Columns - 4, 4 * min(1, r.Columns-columns)}} {
			if down[1] == 0 || across[1] == 0 {
				continue
			}
			r.args = rowArgs{
				a: in.From(down[0], across[0]).address(down[1], across[1]), aPitch: 4 * in.Pitch,
				out: out.From(across[0], down[0]).address(across[1], down[1]), outPitch: 4 * out.Pitch,
				bPitch: 4 * in.Pitch * s.Lanes, rows: down[1] / s.Lanes, vectors: across[1] / 4,
			}
			s.transpose(&r.args)
		}
	}
}

// transposePlain runs its inner loop along the longer side, as an image with three channels needs.
func transposePlain(out, in Matrix, rows, columns int) {
	if rows >= columns {
		for j := range columns {
			line, from := out.Row(j, rows), in.Data[j:]
			for i := range line {
				line[i] = from[i*in.Pitch]
			}
		}
		return
	}
	for i := range rows {
		to := out.Data[i:]
		for j, v := range in.Row(i, columns) {
			to[j*out.Pitch] = v
		}
	}
}
