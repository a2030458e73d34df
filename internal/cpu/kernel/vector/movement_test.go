package vector

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/anylane/anylane/internal/testing/guarded"
)

// randomByteRows returns rows that go either way, and whose bytes lie from first up to end.
func randomByteRows(r *rand.Rand, rows, first, end int) ByteRows {
	pitch := end - first + r.IntN(3)
	m := ByteRows{Data: guarded.Bits[byte](r, (rows-1)*pitch+end-first), Offset: -first, Pitch: pitch}
	if r.IntN(3) == 0 {
		m.Offset, m.Pitch = m.Offset+(rows-1)*pitch, -pitch
	}
	return m
}

// checkMove runs a kernel on rows of so many elements. The source of each is a distance in bytes from the offset of the input.
func checkMove(t *testing.T, what string, m *Move, elements int, source func(i, j int) int, can bool, run func(*Move) bool) {
	t.Helper()
	want := slices.Clone(m.Out.Data)
	for i := 0; i < m.Rows && can; i++ {
		for j := range elements {
			copy(want[m.Out.Offset+i*m.Out.Pitch+j*m.Width:][:m.Width], m.In.Data[m.In.Offset+source(i, j):])
		}
	}
	if ran := run(m); ran != can || !slices.Equal(m.Out.Data, want) {
		t.Fatalf("%s of %d×%d elements of %d bytes is wrong (ran: %v)", what, m.Rows, m.Columns, m.Width, ran)
	}
	if can {
		m.In.Data = m.In.Data[:len(m.In.Data)-1]
		guarded.MustPanic(t, what, func() { run(m) })
	}
}

func TestMoves(t *testing.T) {
	eachSet(t, func(t *testing.T, s *Set, r *rand.Rand) {
		for range 400 {
			width := 1 << r.IntN(4)
			rows, columns := 1+r.IntN(40/width), 1+r.IntN(10*s.Lanes/width)
			move := func(inRows, inColumns int) *Move {
				out, in := randomByteRows(r, rows, 0, columns*width), randomByteRows(r, inRows, 0, inColumns*width)
				return &Move{Out: out, In: in, Rows: rows, Columns: columns, Width: width}
			}

			m, can := move(rows, columns), s.CanMoveRows(columns*width)
			checkMove(t, "a copy", m, columns, func(i, j int) int { return i*m.In.Pitch + j*width }, can, s.CopyRows)
			m = move(rows, 1)
			checkMove(t, "a fill", m, columns, func(i, _ int) int { return i * m.In.Pitch }, can, s.FillRows)
			m, can = move(columns, rows), s.CanTranspose(rows, columns, width)
			checkMove(t, "a transpose", m, columns, func(i, j int) int { return j*m.In.Pitch + i*width }, can, s.TransposeElements)
		}
	})
}

func TestShuffles(t *testing.T) {
	eachSet(t, func(t *testing.T, s *Set, r *rand.Rand) {
		hasKernels := s.shuffles[0] != nil
		for _, usual := range [][4]int{{1, 1, -1, 0}, {8, 1, -1, 0}, {4, 1, 3, 0}, {2, 3, 1, 999}, {1, 3, 3, -1}, {4, 2, 1, 0}} {
			if (s.NewShuffle(usual[0], usual[1], usual[2], usual[3]) != nil) != hasKernels {
				t.Errorf("the pattern %v should have a shuffle just where the set has kernels", usual)
			}
		}

		strides := []int{-1, 0, 1, 2, 53, -61}
		for range 1000 {
			width, group, groupStride, stride := 1<<r.IntN(4), 1+r.IntN(4), r.IntN(9)-4, strides[r.IntN(len(strides))]
			f := s.NewShuffle(width, group, groupStride, stride)
			if f == nil {
				continue
			}
			m := &Move{Rows: 1 + r.IntN(3), Columns: 1 + r.IntN(60/width), Width: width}
			along, across := (m.Columns-1)*groupStride*width, (group-1)*stride*width
			m.Out = randomByteRows(r, m.Rows, 0, m.Columns*group*width)
			m.In = randomByteRows(r, m.Rows, min(along, 0)+min(across, 0), max(along, 0)+max(across, 0)+width)
			source := func(i, j int) int { return i*m.In.Pitch + (j/group*groupStride+j%group*stride)*width }
			checkMove(t, "a shuffle", m, m.Columns*group, source, m.Columns >= f.LeastGroups(), func(m *Move) bool { return s.Shuffle(m, f) })
		}
	})
}
