package vector

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/testing/guarded"
)

// randomLines returns rows that go either way. Their sums and products are exact, in any order.
func randomLines[T Foldable](r *rand.Rand, op FoldOp, rows, columns int) RowView[T] {
	pitch := columns + r.IntN(3)
	l := RowView[T]{Data: guarded.Make[T]((rows-1)*pitch + columns), Pitch: pitch}
	isFloat := T(1)/2 != 0
	for i := range l.Data {
		switch {
		case !isFloat:
			l.Data[i] = T(r.Uint64())
		case r.IntN(300) == 0:
			l.Data[i] = T(math.NaN())
		case op == FoldProduct:
			l.Data[i] = T(math.Ldexp(float64(2*r.IntN(2)-1), r.IntN(3)-1))
		default:
			l.Data[i] = T(r.IntN(2001) - 1000)
		}
	}
	if r.IntN(3) == 0 {
		l.Offset, l.Pitch = (rows-1)*pitch, -pitch
	}
	return l
}

func testFold[A, T Foldable](t *testing.T, s *Set, r *rand.Rand, op FoldOp) {
	f, args := NewFold[A, T](s, op), new(FoldArgs)
	combine := func(total A, v T) A {
		results := [...]A{FoldSum: total + A(v), FoldProduct: total * A(v), FoldMax: max(total, A(v)), FoldMin: min(total, A(v)),
			FoldSquares: total + A(v)*A(v), FoldMagnitudes: total + max(A(v), -A(v))}
		return results[op]
	}
	for columns := 1; columns <= 10*f.Lanes; columns += 1 + r.IntN(f.Lanes) {
		rows := 1 + r.IntN(70)
		in, out := randomLines[T](r, op, rows, columns), randomLines[T](r, op, rows, columns)
		ofRows, ofColumns := slices.Repeat([]A{f.Identity}, rows), slices.Repeat([]A{3}, columns)
		scanned := RowView[T]{slices.Clone(out.Data), out.Offset, out.Pitch}
		for i := range rows {
			for j, v := range in.Row(i, columns) {
				ofRows[i], ofColumns[j] = combine(ofRows[i], v), combine(ofColumns[j], v)
				scanned.Row(i, columns)[j] = T(ofColumns[j])
			}
		}

		totals := func(n int) []A { return append(guarded.Make[A](n)[:0], slices.Repeat([]A{3}, n)...) }
		byRows, byColumns, byScan := totals(rows), totals(columns), totals(columns)
		f.Rows(args, byRows, in, columns)
		f.Columns(args, byColumns, in, rows)
		isRight := sameNumbers(byRows, ofRows) && sameNumbers(byColumns, ofColumns)
		if f.CanFind(columns) {
			isRight = isRight && findsExtremes(f, in, rows, columns)
		}
		if op <= FoldProduct && unsafe.Sizeof(A(0)) == 8 {
			f.Scan(args, byScan, out, in, rows)
			isRight = isRight && sameNumbers(byScan, ofColumns) && sameNumbers(out.Data, scanned.Data)
		}
		if !isRight {
			t.Fatalf("operation %d on %d×%d of %T is wrong", op, rows, columns, T(0))
		}
		in.Data = in.Data[:len(in.Data)-1]
		guarded.MustPanic(t, "a fold", func() { f.Columns(args, byColumns, in, rows) })
	}
}

func findsExtremes[A, T Foldable](f *Fold[A, T], in RowView[T], rows, columns int) bool {
	extremes, places, args := slices.Repeat([]A{f.Identity}, columns), guarded.Make[A](columns), new(FoldArgs)
	f.Columns(args, extremes, in, rows)
	f.Find(args, places, extremes, in, rows)
	for j, extreme := range extremes {
		want := rows - 1
		for !sameNumbers([]A{A(in.Row(want, columns)[j])}, []A{extreme}) {
			want--
		}
		if kernel.As[int32](places[j:])[0] != int32(want) {
			return false
		}
	}
	return true
}

func sameNumbers[T Foldable](a, b []T) bool {
	return slices.EqualFunc(a, b, func(x, y T) bool { return x == y || x != x && y != y })
}

func testFolds[Wide, T Foldable](t *testing.T, s *Set, r *rand.Rand) {
	testFold[Wide, T](t, s, r, FoldSum)
	testFold[Wide, T](t, s, r, FoldProduct)
	testFold[T, T](t, s, r, FoldMax)
	testFold[T, T](t, s, r, FoldMin)
}

func TestFolds(t *testing.T) {
	eachSet(t, func(t *testing.T, s *Set, r *rand.Rand) {
		testFolds[float64, float32](t, s, r)
		testFolds[float64, float64](t, s, r)
		for _, op := range []FoldOp{FoldSquares, FoldMagnitudes} {
			testFold[float64, float32](t, s, r, op)
			testFold[float64, float64](t, s, r, op)
		}
		testFold[int32, int8](t, s, r, FoldSum)
		testFold[int32, uint8](t, s, r, FoldSum)
		testFolds[int64, int8](t, s, r)
		testFolds[int64, uint8](t, s, r)
		testFolds[int64, int32](t, s, r)
		testFolds[int64, int64](t, s, r)
	})
}
