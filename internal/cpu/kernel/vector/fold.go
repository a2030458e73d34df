package vector

import (
	"math"
	"unsafe"

	"github.com/anylane/anylane/internal/cpu/kernel"
)

// A FoldOp combines a total with an element.
type FoldOp uint8

// The operations. A maximum or a minimum is NaN if an element is.
const (
	FoldSum FoldOp = iota
	FoldProduct
	FoldMax
	FoldMin
	FoldSquares    // their sum
	FoldMagnitudes // likewise
)

// OfTotals returns the operation that combines two totals.
func (op FoldOp) OfTotals() FoldOp {
	if op >= FoldSquares {
		return FoldSum
	}
	return op
}

// A Foldable is a type of the elements or the totals of a Fold.
type Foldable interface {
	float32 | float64 | int8 | uint8 | int32 | int64
}

// A foldElement names a Foldable in the tables of kernels.
type foldElement uint8

const (
	foldFloat32 foldElement = iota
	foldFloat64
	foldInt8
	foldUint8
	foldInt32
	foldInt64
)

// describe returns the name of a type, and its lowest and highest value.
func describe[T Foldable]() (element foldElement, lowest, highest T) {
	integer := func(e foldElement, low, high int64) (foldElement, T, T) { return e, T(low), T(high) }
	switch any(lowest).(type) {
	case float32:
		return foldFloat32, T(math.Inf(-1)), T(math.Inf(1))
	case float64:
		return foldFloat64, T(math.Inf(-1)), T(math.Inf(1))
	case int8:
		return integer(foldInt8, math.MinInt8, math.MaxInt8)
	case uint8:
		return integer(foldUint8, 0, math.MaxUint8)
	case int32:
		return integer(foldInt32, math.MinInt32, math.MaxInt32)
	}
	return integer(foldInt64, math.MinInt64, math.MaxInt64)
}

// foldKernels take only whole vectors of totals, and leave the rest of a row to Go.
type foldKernels struct {
	op            FoldOp
	element       foldElement
	totalSize     int
	rows, columns func(*foldArgs)
	scan, find    func(*foldArgs) // where the operation has them, and not for bytes
}

// foldArgs is what the assembly reads, with pitches in bytes.
type foldArgs struct {
	totals, in, out   uintptr
	inPitch, outPitch int
	rows, vectors     int
}

// FoldArgs is the memory that the methods of a Fold need. A caller that must not allocate keeps one.
type FoldArgs struct {
	args     foldArgs
	operands [3]unsafe.Pointer // which this keeps on the heap
	lanes    [128]uint64       // a vector of totals for each of some rows
}

// Forget drops the operands of the last call.
func (a *FoldArgs) Forget() { clear(a.operands[:]) }

// A Fold reduces elements of type T to totals of type A. For a maximum or a minimum that is T, and otherwise it is float64 or
// int64. A sum of bytes, other than a Scan, has kernels for int32 instead.
type Fold[A, T Foldable] struct {
	Op       FoldOp
	Identity A
	Lanes    int // totals in a vector
	kernels  *foldKernels
}

// NewFold returns the fold for an operation, with the kernels that a set has for it.
func NewFold[A, T Foldable](s *Set, op FoldOp) *Fold[A, T] {
	element, lowest, highest := describe[T]()
	identities := [...]A{FoldSum: 0, FoldProduct: 1, FoldMax: A(lowest), FoldMin: A(highest), FoldMagnitudes: 0}
	f := &Fold[A, T]{Op: op, Identity: identities[op]}
	size := int(unsafe.Sizeof(f.Identity))
	f.Lanes = 4 * s.Lanes / size
	for i, k := range s.folds {
		if k.op == op && k.element == element && k.totalSize == size {
			f.kernels = &s.folds[i]
		}
	}
	return f
}

// IsScalar reports whether Go does all the work on rows of a length.
func (f *Fold[A, T]) IsScalar(columns int) bool { return f.kernels == nil || columns < f.Lanes }

// whole returns how many of some columns the kernels take.
func (f *Fold[A, T]) whole(columns int) int {
	if f.kernels == nil {
		return 0
	}
	return columns &^ (f.Lanes - 1)
}

// A RowView is a matrix whose rows may go either way. The first starts at Offset, and each next one Pitch elements on.
type RowView[T Foldable] struct {
	Data          []T
	Offset, Pitch int
}

// From returns the view from a row on.
func (l RowView[T]) From(row int) RowView[T] {
	return RowView[T]{l.Data, l.Offset + row*l.Pitch, l.Pitch}
}

// Row returns the first n elements of a row.
func (l RowView[T]) Row(row, n int) []T { return l.Data[l.Offset+row*l.Pitch:][:n] }

// start returns the first element and the pitch in bytes. It panics unless l has the rows and columns, of which there are some.
func (l RowView[T]) start(rows, columns int) (first unsafe.Pointer, pitch int) {
	last := l.Offset + (rows-1)*l.Pitch
	_, _, _ = l.Data[l.Offset+columns-1], l.Data[last], l.Data[last+columns-1]
	return unsafe.Pointer(&l.Data[l.Offset]), l.Pitch * int(unsafe.Sizeof(l.Data[0]))
}

func (f *Fold[A, T]) aim(a *FoldArgs, totals []A, in RowView[T], rows, columns int) *foldArgs {
	p := &a.args
	a.operands[0] = unsafe.Pointer(&totals[0])
	a.operands[1], p.inPitch = in.start(rows, columns)
	p.totals, p.in, p.rows, p.vectors = uintptr(a.operands[0]), uintptr(a.operands[1]), rows, int(uint32(columns)/uint32(f.Lanes))
	return p
}

// Rows sets each total to that of a row. The order in which its elements are combined depends only on their number.
func (f *Fold[A, T]) Rows(a *FoldArgs, totals []A, in RowView[T], columns int) {
	whole := f.whole(columns)
	if whole == 0 {
		for i := range totals {
			totals[i] = FoldLine(f.Op, f.Identity, in.Row(i, columns))
		}
		return
	}

	for len(totals) > 0 {
		lanes := f.RowLanes(a, in, len(totals), whole)
		for ; len(lanes) > 0; lanes, totals, in = lanes[f.Lanes:], totals[1:], in.From(1) {
			totals[0] = FoldLine(f.Op.OfTotals(), lanes[0], lanes[1:f.Lanes])
			if whole < columns {
				totals[0] = FoldLine(f.Op, totals[0], in.Row(0, columns)[whole:])
			}
		}
	}
}

// RowLanes returns a vector of totals for each of some of the rows, in memory that the next call reuses. Element j of a row
// goes to total j mod Lanes. The columns are whole vectors, and the fold must have kernels.
func (f *Fold[A, T]) RowLanes(a *FoldArgs, in RowView[T], rows, columns int) []A {
	lanes := kernel.As[A](a.lanes[:])
	rows = min(rows, len(lanes)/f.Lanes)
	f.kernels.rows(f.aim(a, lanes, in, rows, columns))
	return lanes[:rows*f.Lanes]
}

// bandRows returns how many rows are gone through at once, a few columns at a time. Either they fit in L1, or the prefetcher
// can follow them all.
func bandRows[T Foldable](columns int) int {
	return max(8, 8<<10/int(unsafe.Sizeof(T(0)))/columns)
}

// Columns combines each total with the elements of a column, in order.
func (f *Fold[A, T]) Columns(a *FoldArgs, totals []A, in RowView[T], rows int) {
	whole := f.whole(len(totals))
	for most := bandRows[T](len(totals)); rows > 0; rows, in = rows-most, in.From(most) {
		band := min(most, rows)
		if whole > 0 {
			f.kernels.columns(f.aim(a, totals, in, band, whole))
		}
		if whole > 0 && whole < len(totals) && (f.Op == FoldMax || f.Op == FoldMin) { // which may see an element twice
			last := len(totals) - f.Lanes
			f.kernels.columns(f.aim(a, totals[last:], RowView[T]{in.Data, in.Offset + last, in.Pitch}, band, f.Lanes))
			continue
		}
		for j := whole; j < len(totals); j++ {
			totals[j] = foldStrided(f.Op, totals[j], in.Data, in.Offset+j, in.Pitch, band)
		}
	}
}

// CanFind reports whether Find takes so many columns.
func (f *Fold[A, T]) CanFind(columns int) bool { return !f.IsScalar(columns) && f.kernels.find != nil }

// Find gives each column the number of the last row in which it has its extreme, which is NaN if an element is. The places
// are integers of the size of a total.
func (f *Fold[A, T]) Find(a *FoldArgs, places, extremes []A, in RowView[T], rows int) {
	places = places[:len(extremes)]
	for _, columns := range wholeBlocks(len(extremes), f.Lanes) {
		if columns.count > 0 {
			p := f.aim(a, extremes[columns.first:], RowView[T]{in.Data, in.Offset + columns.first, in.Pitch}, rows, columns.count)
			a.operands[2] = unsafe.Pointer(&places[columns.first])
			p.out = uintptr(a.operands[2])
			f.kernels.find(p)
		}
	}
}

// Scan is Columns for a sum or a product, and also stores the totals after each row.
func (f *Fold[A, T]) Scan(a *FoldArgs, totals []A, out, in RowView[T], rows int) {
	whole := f.whole(len(totals))
	for most := bandRows[T](len(totals)); rows > 0; rows, out, in = rows-most, out.From(most), in.From(most) {
		band := min(most, rows)
		if whole > 0 {
			p := f.aim(a, totals, in, band, whole)
			a.operands[2], p.outPitch = out.start(band, whole)
			p.out = uintptr(a.operands[2])
			f.kernels.scan(p)
		}
		for j := whole; j < len(totals); j++ {
			totals[j] = ScanColumn(f.Op, totals[j], RowView[T]{out.Data, out.Offset + j, out.Pitch}, RowView[T]{in.Data, in.Offset + j, in.Pitch}, band)
		}
	}
}

// FoldLine combines a total with some elements in order, in Go.
func FoldLine[A, T Foldable](op FoldOp, total A, line []T) A {
	return foldStrided(op, total, line, 0, 1, len(line))
}

func foldStrided[A, T Foldable](op FoldOp, total A, data []T, at, stride, count int) A {
	switch op {
	case FoldSum:
		for ; count > 0; count, at = count-1, at+stride {
			total += A(data[at])
		}
	case FoldProduct:
		for ; count > 0; count, at = count-1, at+stride {
			total *= A(data[at])
		}
	case FoldSquares:
		for ; count > 0; count, at = count-1, at+stride {
			total += A(A(data[at]) * A(data[at])) //nolint:unconvert // it forbids a fused multiply-add, as the kernels have none
		}
	case FoldMagnitudes:
		for ; count > 0; count, at = count-1, at+stride {
			total += A(math.Abs(float64(data[at])))
		}
	case FoldMax:
		for ; count > 0; count, at = count-1, at+stride {
			total = max(total, A(data[at]))
		}
	default:
		for ; count > 0; count, at = count-1, at+stride {
			total = min(total, A(data[at]))
		}
	}
	return total
}

// ScanColumn is Scan for one column, in Go. It returns the last total.
func ScanColumn[A, T Foldable](op FoldOp, total A, out, in RowView[T], rows int) A {
	if op == FoldSum && out.Pitch == 1 && in.Pitch == 1 {
		return addUp(total, out.Row(0, rows), in.Row(0, rows))
	}

	to, from := out.Offset, in.Offset
	if op == FoldProduct {
		for ; rows > 0; rows, to, from = rows-1, to+out.Pitch, from+in.Pitch {
			total *= A(in.Data[from])
			out.Data[to] = T(total)
		}
		return total
	}
	for ; rows > 0; rows, to, from = rows-1, to+out.Pitch, from+in.Pitch {
		total += A(in.Data[from])
		out.Data[to] = T(total)
	}
	return total
}

// addUp is kept out of line so that its loop has the registers to itself.
//
//go:noinline
func addUp[A, T Foldable](total A, out, in []T) A {
	out = out[:len(in)]
	for i, v := range in {
		total += A(v)
		out[i] = T(total)
	}
	return total
}
