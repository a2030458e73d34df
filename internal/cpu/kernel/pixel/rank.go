package pixel

import (
	"slices"

	"github.com/anylane/anylane/internal/cpu/kernel"
)

// Rank filters, as reductions over a list of rows: one for each tap of the window. asmgen/pixelrank.go explains the
// sorting networks of the medians.

// A Reduction makes one byte of several.
type Reduction uint8

// The reductions.
const (
	Min    Reduction = iota // erodes
	Max                     // dilates
	Median                  // of an odd number of taps, up to maxMedianTaps
	SaturatingSum
)

const maxMedianTaps = 9 * 9

// The kernels of each reduction.
var (
	kernelsOfN     = [...]kernelID{Min: minOfN, Max: maxOfN, Median: medianOfN, SaturatingSum: saturatingSumOfN}
	kernelsOf9     = [...]kernelID{Min: minOf9, Max: maxOf9, Median: medianOf9}
	kernelsTwoRows = [...]kernelID{Min: min3x3TwoRows, Max: max3x3TwoRows, Median: median3x3TwoRows}
)

// Reduce combines the rows of r.In.
func (s *Set) Reduce(r *Row, op Reduction) {
	id, vectors := kernelsOfN[op], 2
	switch {
	case op != SaturatingSum && len(r.In) == 9:
		id, vectors = kernelsOf9[op], 1
	case op == Median && len(r.In) == 25:
		id, vectors = medianOf25, 1
	}

	switch run := s.lookup(id, r.Count, vectors); {
	case run != nil:
		p := r.bind(1, 1)
		p.halfTaps = repeat8(uint8(len(r.In) / 2))
		p.identity = 0
		if op == Min {
			p.identity = repeat8(255)
		}
		run(p)
	case op == Median:
		medianInGo(r)
	default:
		reduceInGo(r, op)
	}
}

func medianInGo(r *Row) {
	var window [maxMedianTaps]uint8
	out := r.Out[:r.Count]
	for i := range out {
		for tap, row := range r.In {
			window[tap] = row[i]
		}
		slices.Sort(window[:len(r.In)])
		out[i] = window[len(r.In)/2]
	}
}

func reduceInGo(r *Row, op Reduction) {
	out := r.Out[:r.Count]
	copy(out, r.In[0][:r.Count])
	for _, row := range r.In[1:] {
		for i, x := range row[:r.Count] {
			switch op {
			case Min:
				out[i] = min(out[i], x)
			case Max:
				out[i] = max(out[i], x)
			default:
				out[i] += min(x, 255-out[i])
			}
		}
	}
}

// Reduce3x3TwoRows is Reduce over 3×3 windows, for two rows of output. r.In[0] holds the four rows that those read,
// each with a margin of one pixel on both sides. In it and in r.Out, rows start r.Count apart, so that a margin
// overlaps the neighbouring row.
func (s *Set) Reduce3x3TwoRows(r *Row, op Reduction, pixelBytes int) {
	in, out, stride := r.In[0], r.Out, r.Count
	run := s.lookup(kernelsTwoRows[op], stride, 1)
	if run == nil {
		r.In = r.In[:0]
		for tap := range 9 {
			r.In = append(r.In, in[tap/3*stride+tap%3*pixelBytes:])
		}
		r.Count = 2 * stride
		s.Reduce(r, op)
		return
	}

	p := &r.args
	p.count = stride
	p.pixelBytes = pixelBytes
	for i := range p.in {
		p.in[i] = checkedAddress(in[i*stride:], stride+2*pixelBytes)
	}
	p.out[0], p.out[1] = kernel.Address(out), checkedAddress(out[stride:], stride)
	run(p)
}
