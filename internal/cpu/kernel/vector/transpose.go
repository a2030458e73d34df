package vector

import "github.com/anylane/anylane/internal/cpu/kernel"

// Transpose sets Out[j][i] to In[0][i][j], bit for bit, for the Rows and Columns of the input.
func (s *Set) Transpose(r *Rows) {
	isPlanarImage := r.Rows >= 2 && r.Rows <= 4 && r.Out.Pitch == r.Rows && r.Columns > s.Lanes
	switch {
	case s.interleave != nil && isPlanarImage:
		s.interleavePlanes(r)
	case s.transpose != nil && r.Rows >= s.Lanes && r.Columns >= 4:
		s.transposeBlocks(r)
	default:
		transposeFallback(r.Out, r.In[0], r.Rows, r.Columns)
	}
}

// interleavePlanes leaves at least the last pixel to Go, since the kernel writes past those that it does.
func (s *Set) interleavePlanes(r *Rows) {
	in, out, pixels := r.In[0], r.Out, (r.Columns-1)&^(s.Lanes-1)
	plane := func(i int) uintptr { return in.From(min(i, r.Rows-1), 0).Address(1, pixels) }
	r.args = rowArgs{
		a: plane(0), b: plane(1), c: plane(2), d: plane(3), vectors: pixels / s.Lanes,
		out: out.Address(pixels+1, r.Rows), outPitch: 4 * out.Pitch,
	}
	s.interleave(&r.args)
	transposeFallback(out.From(pixels, 0), in.From(0, pixels), r.Rows, r.Columns-pixels)
}

// A span is a range of rows or columns.
type span struct{ first, count int }

// wholeBlocks covers a length by blocks of a size. What is left over is done as a whole block that overlaps the one before.
func wholeBlocks(length, size int) [2]span {
	spans := [2]span{{0, length &^ (size - 1)}}
	if spans[0].count < length {
		spans[1] = span{length - size, size}
	}
	return spans
}

func (s *Set) transposeBlocks(r *Rows) {
	in, out := r.In[0], r.Out
	for _, rows := range wholeBlocks(r.Rows, s.Lanes) {
		for _, columns := range wholeBlocks(r.Columns, 4) {
			if rows.count == 0 || columns.count == 0 {
				continue
			}
			r.args = rowArgs{
				a: in.From(rows.first, columns.first).Address(rows.count, columns.count), aPitch: 4 * in.Pitch,
				out: out.From(columns.first, rows.first).Address(columns.count, rows.count), outPitch: 4 * out.Pitch,
				bPitch: 4 * in.Pitch * s.Lanes, rows: rows.count / s.Lanes, vectors: columns.count / 4,
			}
			s.transpose(&r.args)
		}
	}
}

// transposeFallback runs its inner loop along the longer side, as an image with three channels needs.
func transposeFallback(out, in kernel.Matrix, rows, columns int) {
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
