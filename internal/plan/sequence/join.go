package sequence

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// A pacer looks at a context once in a while, as a loop copies.
type pacer struct {
	ctx  context.Context
	work int
	err  error
}

// goesOn notes that a piece of some bytes is to be copied, and reports whether the context allows that.
func (p *pacer) goesOn(bytes int) bool {
	const perPiece, perLook = 64, 1 << 20 // a look about every 0.1 ms
	p.work += perPiece + min(bytes, perLook)
	if p.work >= perLook && p.err == nil {
		p.work, p.err = 0, p.ctx.Err()
	}
	return p.err == nil
}

// Split makes q the pieces of x, in a store.
func (q *Sequence) Split(ctx context.Context, s *Store, op ops.SplitToSequence, x, split *tensor.Tensor) error {
	whole := ir.Shape(x.Shape())
	pieces, err := op.Pieces(whole, split)
	if err != nil {
		return err
	}
	q.Clear(s)
	if err := s.reserve(pieces.Count, len(whole), len(x.Bytes())); err != nil {
		return err
	}

	var dims [ir.MaxRank]int
	shape := append(dims[:0], whole...)
	if op.DropAxis {
		shape = slices.Delete(shape, pieces.Axis, pieces.Axis+1)
	}
	rows, unit := whole[:pieces.Axis].Len(), whole[pieces.Axis+1:].Len()*ir.ElementSize(x.Type())
	pitch := whole[pieces.Axis] * unit

	pace, done, offset := pacer{ctx: ctx}, 0, 0
	root := s.build(pieces.Count, func() element {
		length := pieces.Length(done)
		if !op.DropAxis {
			shape[pieces.Axis] = length
		}
		run := length * unit
		if !pace.goesOn(rows * run) {
			return s.newElement(nil, 0)
		}

		e := s.newElement(shape, rows*run)
		if _, data := s.contents(e); len(data) > 0 {
			copyRuns(data, run, x.Bytes()[offset:], pitch, run, rows)
		}
		done, offset = done+1, offset+run
		return e
	})
	q.hold(s, root)
	return pace.err
}

// JoinedShape appends to a list the shape of the elements when they are joined along an axis, which may be a new one.
func (q *Sequence) JoinedShape(list []int, axis int, isNew bool) ([]int, error) {
	if q.Len() == 0 {
		return list, ops.ErrEmptySequence
	}
	first, _ := q.At(0)
	rank := len(first)
	if isNew {
		rank++
	}
	axis, err := ir.NormaliseAxis(axis, rank)
	if err != nil {
		return list, err
	}

	total := 0
	q.store.walk(q.tree(), func(shape []int, _ []byte) bool {
		switch {
		case isNew && slices.Equal(shape, first):
			total++
		case isNew:
			err = fmt.Errorf("cannot stack elements that differ in shape, as %v and %v do", ir.Shape(first), ir.Shape(shape))
		default:
			total, err = JoinedLength(first, shape, axis, total)
		}
		return err == nil
	})

	list = append(append(list, first[:axis]...), total)
	if isNew {
		return append(list, first[axis:]...), err
	}
	return append(list, first[axis+1:]...), err
}

// JoinedLength adds to a length that of a piece along an axis of a shape. It fails unless the other dimensions agree.
func JoinedLength(shape, piece []int, axis, length int) (int, error) {
	if len(piece) != len(shape) || !slices.Equal(piece[:axis], shape[:axis]) || !slices.Equal(piece[axis+1:], shape[axis+1:]) {
		return 0, fmt.Errorf("cannot join %v and %v along axis %d", ir.Shape(shape), ir.Shape(piece), axis)
	}
	if piece[axis] > math.MaxInt-length {
		return 0, fmt.Errorf("the result is too large along axis %d", axis)
	}
	return length + piece[axis], nil
}

// Join copies the elements into a tensor that has their JoinedShape.
func (q *Sequence) Join(ctx context.Context, into *tensor.Tensor, axis int) error {
	if into.Len() == 0 {
		return nil
	}
	axis, _ = ir.NormaliseAxis(axis, len(into.Shape()))
	rows := ir.Shape(into.Shape())[:axis].Len()
	rest := into.Bytes()
	pitch := len(rest) / rows

	pace := pacer{ctx: ctx}
	q.store.walk(q.tree(), func(_ []int, data []byte) bool {
		run := len(data) / rows
		copyRuns(rest, pitch, data, run, run, rows)
		rest = rest[run:]
		return pace.goesOn(len(data))
	})
	return pace.err
}

// copyRuns copies some runs of bytes, which are a pitch apart on each side. A run of one element needs no call of copy.
func copyRuns(dst []byte, dstPitch int, src []byte, srcPitch, run, count int) {
	switch run {
	case 0:
	case 4:
		for i := range count {
			*(*[4]byte)(dst[i*dstPitch:]) = [4]byte(src[i*srcPitch:])
		}
	case 8:
		for i := range count {
			*(*[8]byte)(dst[i*dstPitch:]) = [8]byte(src[i*srcPitch:])
		}
	default:
		for i := range count {
			copy(dst[i*dstPitch:][:run], src[i*srcPitch:])
		}
	}
}
