package vector

import (
	"math"

	"github.com/anylane/anylane/internal/cpu/kernel"
)

// A SparseKind says how the taps of a row are combined.
type SparseKind uint8

// The kinds. A row with no taps is 0, but in WeightedMax −∞.
const (
	WeightedSum SparseKind = iota // the sum of each input times its weight, in the order of the taps
	WeightedMax                   // the largest such product, or NaN if one is
	LastLargest                   // the weight, bit for bit, of the last tap with the largest input; NaN is the largest
	sparseKinds
)

// A Sparse is the product of a sparse matrix, in compressed rows, and a dense one. Each row of Out combines some rows of In,
// its taps, column by column. That is a resampling filter, an interpolation at a point, or a pool of any shape.
type Sparse struct {
	Kind          SparseKind
	Out           kernel.Matrix // which must not overlap In
	In            []float32
	Rows, Columns int       // at least one of each
	Counts        []int     // the taps of each row, or one number for all
	Starts        []int     // where in In the row of each tap starts
	Weights       []float32 // one for each tap
	args          sparseArgs
}

// sparseArgs is what the assembly reads and moves on, with distances in bytes.
type sparseArgs struct {
	out, in, counts, starts, weights uintptr
	outPitch, countStep              int
	rows                             int
	// A row of a vector or more is whole vectors, and then one that overlaps them. A shorter row is a tail.
	whole, overlapping, tail int
}

// leastSparseColumns is the fewest for which a partial vector is quicker than Go.
const leastSparseColumns = 2

// Sparse computes p.
func (s *Set) Sparse(p *Sparse) {
	if s.sparse[p.Kind] == nil || p.Columns < leastSparseColumns {
		p.fallback()
		return
	}

	a, taps := &p.args, p.countTaps()
	s.aimSparse(p, p.Starts[:taps:len(p.Starts)], p.Columns)
	a.weights = kernel.Address(p.Weights[:taps:len(p.Weights)])
	a.counts, a.countStep = kernel.Address(p.Counts), 0
	if len(p.Counts) > 1 {
		a.countStep = int(kernel.Address(p.Counts[1:]) - a.counts)
	}
	s.sparse[p.Kind](a)
}

// countTaps returns those of all the rows.
func (p *Sparse) countTaps() (taps int) {
	signs := p.Counts[0]
	if len(p.Counts) == 1 {
		taps = p.Counts[0] * p.Rows
	} else {
		for _, count := range p.Counts[:p.Rows:len(p.Counts)] {
			taps, signs = taps+count, signs|count
		}
	}
	if signs < 0 {
		panic("vector: a row has a negative number of taps")
	}
	return taps
}

// aimSparse checks the rows that are read and those that are written, and points the arguments at them.
func (s *Set) aimSparse(p *Sparse, starts []int, outColumns int) {
	signs, last := 0, len(p.In)-p.Columns
	for _, at := range starts {
		signs |= at | (last - at)
	}
	if signs < 0 {
		panic("vector: a tap is outside its input")
	}

	a := &p.args
	a.out, a.outPitch, a.rows = p.Out.Address(p.Rows, outColumns), 4*p.Out.Pitch, p.Rows
	a.in, a.starts = kernel.Address(p.In), kernel.Address(starts)
	a.whole, a.overlapping, a.tail = 4*(p.Columns&^(s.Lanes-1)), 0, 0
	if p.Columns < s.Lanes {
		a.tail = p.Columns
	} else if a.whole < 4*p.Columns {
		a.overlapping = 4 * (p.Columns - s.Lanes)
	}
}

func (p *Sparse) fallback() {
	first := 0
	for row := range p.Rows {
		count := p.Counts[min(row, len(p.Counts)-1)]
		starts, weights, out := p.Starts[first:][:count], p.Weights[first:][:count], p.Out.Row(row, p.Columns)
		for j := range out {
			out[j] = p.combine(j, starts, weights)
		}
		first += count
	}
}

func (p *Sparse) combine(column int, starts []int, weights []float32) (result float32) {
	largest := float32(math.Inf(-1))
	switch p.Kind {
	case WeightedSum:
		for t, at := range starts {
			result += p.In[at+column] * weights[t]
		}
	case WeightedMax:
		for t, at := range starts {
			largest = max(largest, p.In[at+column]*weights[t])
		}
		return largest
	default:
		for t, at := range starts {
			if v := p.In[at+column]; v >= largest || math.IsNaN(float64(v)) {
				largest, result = v, weights[t]
			}
		}
	}
	return result
}

// CanDouble reports whether Double has a kernel for rows of so many columns.
func (s *Set) CanDouble(columns int) bool { return s.double != nil && columns >= s.Lanes }

// Double copies the row at each of the Starts to a row of Out, with every element twice. It keeps the bits, and reads only
// those fields, In and the sizes.
func (s *Set) Double(p *Sparse) {
	if s.CanDouble(p.Columns) {
		s.aimSparse(p, p.Starts[:p.Rows:len(p.Starts)], 2*p.Columns)
		s.double(&p.args)
		return
	}
	for row, at := range p.Starts[:p.Rows] {
		out := kernel.As[uint32](p.Out.Row(row, 2*p.Columns))
		for j, v := range kernel.As[uint32](p.In[at:][:p.Columns]) {
			out[2*j], out[2*j+1] = v, v
		}
	}
}
