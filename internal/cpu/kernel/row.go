package kernel

import (
	"math"
	"slices"
)

// A RowKind is a computation that needs a whole row.
type RowKind uint8

// The row kernels, on the rows of In[0].
const (
	Softmax     RowKind = iota
	Norm                // (a − X·mean) / √(its mean square + Y) · In[1] + In[2], where X is 1, or 0 for the RMS form
	RowTotal            // one column: the sum, times X
	RowLargest          // one column: the largest, times X; a NaN may be missed
	RowSmallest         // likewise
	rowKinds
)

// ones marks, through a load of the tail, which lanes are in it.
var ones = [16]float32{1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1}

// Fold runs a row kernel on at least one row and column.
func (s *Set) Fold(kind RowKind, r *Rows) {
	var p *rowArgs
	switch {
	case s.rows[kind] == nil:
		for row := range r.Rows {
			r.plainFold(kind, row)
		}
		return
	case kind == Softmax:
		p = s.aim(r, 1, r.Columns, r.Columns)
	case kind == Norm:
		p = s.aim(r, 3, r.Columns, r.Columns)
		p.x, p.y, p.z = r.X/float32(r.Columns), 1/float32(r.Columns), r.Y
	default:
		p = s.aim(r, 1, r.Columns, 1)
	}
	p.ones = address(ones[:])
	s.rows[kind](p)
}

func (r *Rows) plainFold(kind RowKind, row int) {
	x, n := r.In[0].Row(row, r.Columns), float64(r.Columns)
	sum := func(f func(v float64) float64) (total float64) {
		for _, v := range x {
			total += f(float64(v))
		}
		return total
	}
	same := func(v float64) float64 { return v }
	switch kind {
	case RowTotal:
		r.Out.Row(row, 1)[0] = float32(sum(same)) * r.X
	case RowLargest:
		r.Out.Row(row, 1)[0] = slices.Max(x) * r.X
	case RowSmallest:
		r.Out.Row(row, 1)[0] = slices.Min(x) * r.X
	case Softmax:
		largest, out := float64(slices.Max(x)), r.Out.Row(row, r.Columns)
		total := sum(func(v float64) float64 { return math.Exp(v - largest) })
		for i, v := range x {
			out[i] = float32(math.Exp(float64(v)-largest) / total)
		}
	default:
		mean, out := float64(r.X)*sum(same)/n, r.Out.Row(row, r.Columns)
		deviation := math.Sqrt(sum(func(v float64) float64 { return (v - mean) * (v - mean) })/n + float64(r.Y))
		scale, bias := r.In[1].Row(row, r.Columns), r.In[2].Row(row, r.Columns)
		for i, v := range x {
			out[i] = float32((float64(v)-mean)/deviation)*scale[i] + bias[i]
		}
	}
}
