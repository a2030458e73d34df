package fourier

import (
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/kernel/vector"
	"github.com/anylane/anylane/internal/ir"
)

// A side is the lines that a sweep reads or writes. Either each line is contiguous, and a panel is their transpose, or the side
// runs across its lines: the same element of each line of a run is contiguous. Places count real numbers.
type side struct {
	buffer *backend.Buffer
	starts ir.View // of the lines
	count  int     // the elements of a line
	parts  int     // of an element
	// rowStep is how many rows of the panel lie between one number of a line and the next. It is 2 for a real signal that is
	// not packed, since that has only the real parts.
	rowStep int

	isAcross bool
	step     int  // from an element to the next, across lines
	limit    int  // across lines, only so many numbers from the start of a run are there
	isPadded bool // every panel may be moved whole
}

// aimAtLines finds the lines of the panel. Lanes that have none repeat the last.
func (x *panel[T]) aimAtLines(s *side, line int) {
	l, rank := &x.lines, len(s.starts.Shape)
	l.Data, l.Length = x.memory(s.buffer), s.count*s.parts

	neighbours, stride := s.starts.Shape[rank-1], s.starts.Strides[rank-1]
	for lane := 0; lane < x.used; {
		start, end := s.starts.OffsetOf(line+lane, rank), min(x.used, lane+neighbours-(line+lane)%neighbours)
		for ; lane < end; lane, start = lane+1, start+stride {
			l.Starts[lane] = start
		}
	}
	for lane := x.used; lane < x.Lanes; lane++ {
		l.Starts[lane] = l.Starts[x.used-1]
	}
}

// A strip is a panel's part of a side that runs across lines: a row in memory for each element.
type strip[T vector.Real] struct {
	vector.Strided[T]
	whole int // how many rows have a number for every lane
	width int // the numbers in a row that belong to the panel
	limit int // the numbers that are there
}

func (x *panel[T]) stripOf(s *side, line int) strip[T] {
	memory, start := x.memory(s.buffer), s.starts.OffsetOf(line, len(s.starts.Shape))
	t := strip[T]{width: x.used * s.parts, limit: s.limit - x.number*x.Lanes*s.parts}
	t.Data, t.Pitch = memory[min(start, len(memory)):], s.step
	switch {
	case s.isPadded:
		t.whole = s.count
	case x.used == x.Lanes && t.limit >= t.width:
		t.whole = min(s.count, (t.limit-t.width)/s.step+1)
	}
	return t
}

// row returns as much of a row as there is.
func (t *strip[T]) row(i int) []T {
	if i*t.Pitch >= t.limit {
		return nil
	}
	return t.Data[i*t.Pitch:][:min(t.width, t.limit-i*t.Pitch)]
}

// load fills so many elements of the panel, from the given line on.
func (x *panel[T]) load(s *side, line, elements int) {
	unwritten := x.elements(0, elements)
	if s.rowStep == 1 {
		unwritten = unwritten[s.count*s.parts*x.Lanes:]
	}
	clear(unwritten)

	if !s.isAcross {
		x.aimAtLines(s, line)
		x.Gather(x.rows(s.rowStep), &x.lines)
		return
	}

	t, size := x.stripOf(s, line), x.Lanes*s.parts
	x.loadRows(s, 0, t.whole, t.Strided)
	clear(x.spare[:(s.count-t.whole)*size])
	for i := t.whole; i < s.count; i++ {
		copy(x.spare[(i-t.whole)*size:], t.row(i))
	}
	x.loadRows(s, t.whole, s.count, vector.Strided[T]{Data: x.spare, Pitch: size})
}

// store writes the panel to the lines from the given one on.
func (x *panel[T]) store(s *side, line int) {
	if !s.isAcross {
		x.aimAtLines(s, line)
		x.Scatter(&x.lines, x.rows(s.rowStep))
		return
	}

	t, size := x.stripOf(s, line), x.Lanes*s.parts
	x.storeRows(s, 0, t.whole, t.Strided)
	x.storeRows(s, t.whole, s.count, vector.Strided[T]{Data: x.spare, Pitch: size})
	for i := t.whole; i < s.count; i++ {
		copy(t.row(i), x.spare[(i-t.whole)*size:])
	}
}

// loadRows loads a range of a side's elements from whole rows.
func (x *panel[T]) loadRows(s *side, first, end int, from vector.Strided[T]) {
	switch {
	case first == end:
	case s.parts == 2:
		x.Split(x.elements(first, end), from)
	default:
		x.CopyRows(x.realRows(s, first), from, end-first)
	}
}

// storeRows undoes loadRows.
func (x *panel[T]) storeRows(s *side, first, end int, to vector.Strided[T]) {
	switch {
	case first == end:
	case s.parts == 2:
		x.Join(to, x.elements(first, end))
	default:
		x.CopyRows(to, x.realRows(s, first), end-first)
	}
}

// realRows returns the rows of the panel that have a real side's elements, from one on.
func (x *panel[T]) realRows(s *side, first int) vector.Strided[T] {
	rows := x.rows(s.rowStep)
	rows.Data = rows.Data[first*rows.Pitch:]
	return rows
}
