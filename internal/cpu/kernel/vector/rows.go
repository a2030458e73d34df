package vector

import (
	"math"
	"slices"

	"github.com/anylane/anylane/internal/cpu/kernel"
)

// Softmax subtracts the row's maximum first, so that nothing overflows. LayerNorm (Ba, Kiros and Hinton, 2016) takes the
// mean and then the variance in two passes, which loses nothing to cancellation.

// A RowKind is a computation that needs a whole row.
type RowKind uint8

// The row kernels, on the rows of In[0]. In the norms and RowMean, equal values are exactly their own mean, and Out must not
// be the input.
const (
	Softmax     RowKind = iota
	LayerNorm           // (a − X·mean) / √(its mean square + Y) · In[1] + In[2], where X is 1, or 0 for the RMS form
	Standardise         // LayerNorm without In[1] and In[2]
	RowSum              // one column: the sum, over X
	RowMax              // one column: the largest, or NaN if an element is
	RowMin              // likewise
	RowMean             // one column
	// LogSoftmax overwrites the first LogSoftmaxTerms of each row of In[1].
	LogSoftmax
	rowExponentials // its first pass
	rowShift        // its second
	rowKinds
)

// ones marks, through a load of the tail, which lanes are in it.
var ones = [16]float32{1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1}

// MapRows runs a row kernel on at least one row and column.
func (s *Set) MapRows(kind RowKind, r *Rows) {
	switch kind {
	case RowMean:
		r.X = float32(r.Columns)
		s.mapRows(RowSum, r)
		r.correctUniformMeans()
	case LogSoftmax:
		s.logSoftmax(r)
	case LayerNorm, Standardise:
		s.mapRows(kind, r)
		r.correctUniformNorms(kind)
	default:
		s.mapRows(kind, r)
	}
}

var normInputs = [rowKinds]int{LayerNorm: 3, Standardise: 1}

func (s *Set) mapRows(kind RowKind, r *Rows) {
	var p *rowArgs
	switch {
	case s.rows[kind] == nil:
		for row := range r.Rows {
			r.rowFallback(kind, row)
		}
		return
	case kind == Softmax:
		p = s.aim(r, 1, r.Columns, r.Columns)
	case kind == LayerNorm, kind == Standardise:
		p = s.aim(r, normInputs[kind], r.Columns, r.Columns)
		p.x, p.y, p.z = r.X/float32(r.Columns), 1/float32(r.Columns), r.Y
	default:
		p = s.aim(r, 1, r.Columns, 1)
	}
	p.ones = kernel.Address(ones[:])
	s.rows[kind](p)
}

// LogSoftmaxTerms are a row's largest element, how many equal that, and the sum of e^(a − largest) over the others.
const LogSoftmaxTerms = 3

// logSoftmax keeps the term of the largest element, which is 1, out of the sum. A result near 0 then keeps its precision.
func (s *Set) logSoftmax(r *Rows) {
	p := s.aim(r, 1, r.Columns, r.Columns)
	out, outPitch := p.out, p.outPitch
	p.b, p.bPitch, p.ones = r.In[1].Address(r.Rows, LogSoftmaxTerms), 4*r.In[1].Pitch, kernel.Address(ones[:])
	hasKernels := s.rows[rowShift] != nil
	if hasKernels {
		p.out, p.outPitch = p.b, p.bPitch
		s.rows[rowExponentials](p)
	}

	for row := range r.Rows {
		terms := r.In[1].Row(row, LogSoftmaxTerms)
		if !hasKernels {
			sumExponentials(terms, r.In[0].Row(row, r.Columns))
		}
		terms[1] = Log1p(float64(terms[1]-1) + float64(terms[2]))
	}

	if hasKernels {
		p.out, p.outPitch = out, outPitch
		s.rows[rowShift](p)
		return
	}
	for row := range r.Rows {
		out, terms := r.Out.Row(row, r.Columns), r.In[1].Row(row, LogSoftmaxTerms)
		for i, v := range r.In[0].Row(row, r.Columns) {
			out[i] = v - terms[0] - terms[1]
		}
	}
}

// Log1p is math.Log1p for an x of at least 0, to the precision of float32, in half the time.
func Log1p(x float64) float32 {
	if x < 0x1p-26 {
		return float32(x)
	}
	return float32(math.Log(1 + x))
}

func sumExponentials(terms, x []float32) {
	largest := slices.Max(x)
	var ties, others float64
	for _, v := range x {
		if below := float64(v) - float64(largest); below == 0 {
			ties++
		} else {
			others += math.Exp(below)
		}
	}
	terms[0], terms[1], terms[2] = largest, float32(ties), float32(others)
}

// IsUniform reports whether count values that lie a stride apart are equal and not zero. The sum of such values may
// round or overflow, so that their mean must be put right. For other data the answer takes one or two comparisons.
func IsUniform(values []float32, count, stride int) bool {
	for i := count - 1; i >= 0; i-- {
		if v := values[i*stride]; v != values[0] || v == 0 {
			return false
		}
	}
	return true
}

func (r *Rows) correctUniformMeans() {
	for row := range r.Rows {
		if x := r.In[0].Row(row, r.Columns); IsUniform(x, len(x), 1) {
			r.Out.Row(row, 1)[0] = x[0]
		}
	}
}

func (r *Rows) correctUniformNorms(kind RowKind) {
	if r.X == 0 {
		return
	}
	for row := range r.Rows {
		x := r.In[0].Row(row, r.Columns)
		if !IsUniform(x, len(x), 1) || !kernel.IsFinite(x[0]) {
			continue
		}
		// The row less its mean is 0.
		normalised := 0 / float32(math.Sqrt(float64(r.Y))) // NaN without an epsilon
		out := r.Out.Row(row, len(x))
		for i := range out {
			out[i] = normalised
		}
		r.scaleAndShift(kind, row)
	}
}

// scaleAndShift finishes a row of a norm in Go.
func (r *Rows) scaleAndShift(kind RowKind, row int) {
	if kind == Standardise {
		return
	}
	out, scale, bias := r.Out.Row(row, r.Columns), r.In[1].Row(row, r.Columns), r.In[2].Row(row, r.Columns)
	for i, v := range out {
		out[i] = v*scale[i] + bias[i]
	}
}

func (r *Rows) rowFallback(kind RowKind, row int) {
	x, n := r.In[0].Row(row, r.Columns), float64(r.Columns)
	sum := func(f func(v float64) float64) (total float64) {
		for _, v := range x {
			total += f(float64(v))
		}
		return total
	}
	same := func(v float64) float64 { return v }
	switch kind {
	case RowSum:
		r.Out.Row(row, 1)[0] = float32(sum(same) / float64(r.X))
	case RowMax:
		r.Out.Row(row, 1)[0] = slices.Max(x)
	case RowMin:
		r.Out.Row(row, 1)[0] = slices.Min(x)
	case Softmax:
		largest, out := float64(slices.Max(x)), r.Out.Row(row, r.Columns)
		total := sum(func(v float64) float64 { return math.Exp(v - largest) })
		for i, v := range x {
			out[i] = float32(math.Exp(float64(v)-largest) / total)
		}
	default:
		mean, out := choose(r.X == 0, 0, sum(same)/n), r.Out.Row(row, r.Columns)
		deviation := math.Sqrt(sum(func(v float64) float64 { return (v - mean) * (v - mean) })/n + float64(r.Y))
		for i, v := range x {
			out[i] = float32((float64(v) - mean) / deviation)
		}
		r.scaleAndShift(kind, row)
	}
}
