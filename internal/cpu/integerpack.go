package cpu

import (
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// The kernels multiply unsigned inputs x by signed weights w as they are. The zero points come in through
//
//	Σ (x − xZero)(w − wZero) = Σ x·w − xZero · Σ w − wZero · Σ (x − xZero)
//
// The second term is what a sum starts from. The third is a product with a column of ones, and is mostly not needed.
// Depthwise weights have 16 bits, and so their zero point is taken off when they are packed.

// integerWeights is the layout of a stack of packed matrices. Each is followed by the sums of its columns, and after
// the last comes the column of ones.
type integerWeights struct {
	kind             kernel.DotKind
	from             ir.View // the matrices as they are given
	signed           bool
	perMatrix        int // channels by which each matrix moves on
	columns, width   int // without and with padding
	taps, run, steps int // a tap is a run of the given rows, padded to whole steps
	depth            int // bytes in a packed column
	size             int // bytes from one matrix to the next
}

func (e *engine) newIntegerWeights(kind kernel.DotKind, from ir.View, typ tensor.Type, run int) *integerWeights {
	last, dots := len(from.Shape)-1, &e.set.Dots
	p := &integerWeights{kind: kind, from: from, signed: typ == tensor.Int8, columns: from.Shape[last], run: run}
	p.width, p.taps, p.steps = dots.Width(p.columns), max(1, from.Shape[last-1]/max(run, 1)), ceilDiv(run, dots.Group)
	if p.depth = p.taps * p.steps * dots.Group; kind == kernel.Along {
		p.depth = 2 * p.taps
	}
	p.size = ceilDiv((p.depth+4)*p.width, cacheLine) * cacheLine
	return p
}

func (p *integerWeights) matrices() int { return p.from.Shape[:len(p.from.Shape)-2].Len() }

// isCompact reports whether the packed weights and their factors are small enough to be kept. A stack of tiny matrices is
// mostly padding; it is packed in each run, where its memory counts against the limit.
func (p *integerWeights) isCompact() bool {
	const spare, growth = 4 << 10, 32
	return float64(p.matrices())*(float64(p.size)+16*float64(p.width)) <= spare+growth*float64(p.from.Shape.Len())
}

// length returns the bytes in all.
func (p *integerWeights) length(set *kernel.Set) int {
	return p.matrices()*p.size + (p.depth+4)*set.Dots.Unit
}

func (p *integerWeights) columnSums(packed []byte, matrix int) []int32 {
	return as[int32](packed[matrix*p.size+p.depth*p.width:][:4*p.width])
}

// zero returns the zero point of a column, for weights that have been made signed.
func (p *integerWeights) zero(zeros []byte, matrix, column int) int32 {
	return int32(int8(zeros[min(matrix*p.perMatrix+column, len(zeros)-1)] ^ flipUnless(p.signed)))
}

// flipUnless returns the bits that turn int8 into uint8 or back, unless a byte is already as it is wanted.
func flipUnless(right bool) byte { return byte(0x80 * kind(!right)) }

// panels counts those of all the matrices, and the ones.
func (p *integerWeights) panels(set *kernel.Set) int {
	return p.matrices()*ceilDiv(p.columns, set.Panel) + 1
}

// pack fills one of the panels.
func (p *integerWeights) pack(set *kernel.Set, packed, given, zeros []byte, panel int) {
	each, flip, group := max(1, ceilDiv(p.columns, set.Panel)), flipUnless(p.signed), set.Dots.Group
	b := block{matrix: panel / each, column: panel % each * set.Panel}
	b.columns = min(set.Panel, p.columns-b.column)
	var from plane
	var sums []int32
	if b.matrix < p.matrices() {
		from, sums = planeOf(&p.from, b), p.columnSums(packed, b.matrix)[b.column:][:b.columns]
	} else {
		b.columns, given, flip, sums = 1, one[:], 0, as[int32](packed[len(packed)-4:])
	}
	width := set.Dots.Width(b.columns)
	dst := packed[b.matrix*p.size+b.column*p.depth:][:width*p.depth]
	clear(dst)
	clear(sums)
	for row := range p.from.Shape[len(p.from.Shape)-2] {
		at := from.offset + row*from.row
		if p.kind == kernel.Along {
			for j := range sums {
				w := int32(int8(given[at+j*from.column]^flip)) - p.zero(zeros, 0, b.column+j)
				dst[2*(row*width+j)], dst[2*(row*width+j)+1], sums[j] = byte(w), byte(w>>8), sums[j]+w
			}
			continue
		}
		k := row/p.run*p.steps*group + row%p.run
		packRow(dst[k/group*width*group+k%group:], group, given, at, from.column, flip, sums)
	}
}

var one = [1]byte{1}

//go:noinline
func packRow(dst []byte, group int, src []byte, at, step int, flip byte, sums []int32) {
	for j := range sums {
		w := src[at+j*step] ^ flip
		dst[j*group] = w
		sums[j] += int32(int8(w))
	}
}

// An integerPackTask packs weights, a panel at a time.
type integerPackTask struct {
	*integerWeights
	packed, given *backend.Buffer
	zeros         backend.Operand
	tiles         int
}

func (t *integerPackTask) tile(w *worker, tile int) {
	for i, end := span(t.panels(w.set), t.tiles, tile); i < end; i++ {
		t.pack(w.set, w.bytes(t.packed), w.bytes(t.given), w.dense(t.zeros), i)
	}
}

// factors are the numbers for each column of one matrix that turn its sums into results.
type factors struct {
	initial, zeros []int32
	scale, bias    []float32
}

// Before the factors of the matrices come the zero point of the input, as an unsigned code, and what its sum with
// the ones starts from.
const (
	factorsBorder = 0
	factorsFactor = 1 // what the sum of a column is multiplied by, and then taken off
	factorsOnes   = 16
	factorsFirst  = 32
)

func (p *integerWeights) factorsLength() int { return factorsFirst + 4*p.matrices()*p.width }

func (p *integerWeights) factors(all []int32, matrix, column int) factors {
	all = all[factorsFirst+4*matrix*p.width+column:]
	return factors{all, all[p.width:], as[float32](all[2*p.width:]), as[float32](all[3*p.width:])}
}

// A factorTask works out the factors from the parameters of an ir.Integer.
type factorTask struct {
	*integerWeights
	parameters  [ir.IntegerBias + 1]backend.Operand
	packed, out *backend.Buffer
	coding      *coding // or nil for real results
	centred     bool
}

func (t *factorTask) tile(w *worker, _ int) {
	all, packed, gain, shift := as[int32](w.bytes(t.out)), w.bytes(t.packed), float32(1), float32(0)
	if t.coding != nil {
		gain, shift = float32(1/t.coding.scale), float32(t.coding.zero)
	}
	zero := t.parameters[ir.IntegerInputZero]
	all[factorsBorder] = int32(w.dense(zero)[0] ^ flipUnless(zero.Type == tensor.Uint8))
	start := -all[factorsBorder]
	if t.kind == kernel.Across {
		start += w.set.Dots.Offset
	}
	all[factorsFactor], all[factorsOnes] = -start, start*int32(t.taps*t.run)
	points, scale := w.dense(t.parameters[ir.IntegerWeightsZero]), as[float32](w.dense(t.parameters[ir.IntegerScale]))
	bias := as[float32](w.dense(t.parameters[ir.IntegerBias]))
	for matrix := range t.matrices() {
		f, first := t.factors(all, matrix, 0), matrix*t.perMatrix
		// The kernel that takes multiples of zero points off sums is the one that multiplies integers.
		l := &w.levels
		l.Result, l.Rows, l.Pitch, l.Totals, l.Sums = kernel.Sums, 1, 0, all[factorsFactor:], as[int32](zeros[:])
		for j := 0; j < t.columns; j += len(l.Sums) {
			l.Columns, l.Zeros = min(len(l.Sums), t.columns-j), t.columnSums(packed, matrix)[j:]
			l.Out = kernel.Bytes{Data: as[byte](f.initial[j:])}
			w.set.Level(l)
		}
		for j := 0; j < t.columns && t.centred; j++ {
			f.zeros[j] = t.zero(points, matrix, j)
		}
		affine(f.scale[:t.columns], scale, first, gain, 0)
		affine(f.bias[:t.columns], bias, first, gain, shift)
	}
}

// affine sets dst to the elements of src from the first on, times gain plus shift. One element serves for all, and none
// counts as zeros.
func affine(dst, src []float32, first int, gain, shift float32) {
	switch {
	case len(src) > 1 && gain == 1 && shift == 0:
		copy(dst, src[first:])
	case len(src) > 1:
		for j, v := range src[first:][:len(dst)] {
			dst[j] = v*gain + shift
		}
	case len(src) == 1:
		fill(dst, shift+src[0]*gain)
	default:
		fill(dst, shift)
	}
}
