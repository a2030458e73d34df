package plan

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/plan/sequence"
	"github.com/anylane/anylane/tensor"
)

// A loop applies each ir.Update in place, to its own copy of the carried value. The buffer has room to spare, so that adding
// to the end of a dense tensor moves nothing. Adding anywhere else would move what is there. If the body does not read the
// elements, the pieces of a concatenation therefore wait in a sequence, and are joined when the loop ends.

// updateKernel is the Kernel of an update, in a profile.
const updateKernel = "update in place"

// A loopUpdate is an ir.Update in a loopStage.
type loopUpdate struct {
	ir.Update
	label      string
	isDeferred bool // until the loop ends, the value has the right shape and no meaningful elements
}

func compileUpdates(loop ir.Loop) (updates []loopUpdate) {
	if len(loop.Updates) == 0 {
		return nil
	}
	readers := loop.Body.Readers()

	// An If that is there only for its shapes does not count as a reader, but a branch may derive those from any elements.
	hasHiddenReader := slices.ContainsFunc(loop.Body.Nodes, func(n *ir.Node) bool {
		_, isIf := n.Op.(ir.If)
		return isIf && !isRead(n, readers)
	})
	for _, u := range loop.Updates {
		_, isConcat := u.Op.(ops.Concat)
		isOnlyPassedOn := len(readers[loop.Body.Inputs[firstStateInput+u.Carried]]) == 1
		updates = append(updates, loopUpdate{u, u.String(), isConcat && isOnlyPassedOn && !hasHiddenReader})
	}
	return updates
}

// An updater applies a loopUpdate for one loopRunner.
type updater struct {
	loopUpdate
	value    *stageTensor
	operands []stageTensor
	pieces   sequence.Sequence // if it is deferred
	shape    []int
}

// begin copies the first value.
func (u *updater) begin(f *executionFrame, first *tensor.Tensor) error {
	if !u.isDeferred {
		u.value.copyFrom(first)
		return nil
	}
	u.value.reset(first.Type(), first.Shape())
	u.pieces.Clear(f.sequences)
	return u.pieces.Insert(0, first)
}

// finish makes the elements of the value right.
func (u *updater) finish(ctx context.Context) error {
	if !u.isDeferred {
		return nil
	}
	if u.pieces.Len() == 1 { // no iteration has run, and so none has checked the axis
		_, data := u.pieces.At(0)
		copy(u.value.host.Bytes(), data)
		return nil
	}
	return u.pieces.Join(ctx, u.value.host, u.Op.(ops.Concat).Axis)
}

func (u *updater) apply(f *executionFrame) (err error) {
	start := f.beginStep()
	isScalar := false
	switch op := u.Op.(type) {
	case ops.Concat:
		err = u.concatenate(op.Axis)
	case ops.Splice:
		err = u.splice(op.Axis)
	case ops.Scatter:
		x, indices := u.value.host, u.operands[0].host
		err = scatterInPlace(x, indices, u.operands[1].host)
		isScalar = err == nil && ir.Shape(indices.Shape()).Dim(-1) == len(x.Shape())
	}
	if err != nil {
		return fmt.Errorf("%s: %w", u.label, err)
	}
	f.endStep(start, Timing{Node: u.label, Kernel: updateKernel, Scalar: isScalar})
	return nil
}

func (u *updater) concatenate(axis int) error {
	for i := u.Position - 1; i >= 0; i-- {
		if err := u.replace(axis, 0, 0, u.operands[i].host); err != nil {
			return err
		}
	}
	for i := u.Position; i < len(u.operands); i++ {
		if err := u.replace(axis, math.MaxInt64, math.MaxInt64, u.operands[i].host); err != nil {
			return err
		}
	}
	return nil
}

func (u *updater) splice(axis int) error {
	head, err := onlyIndex("a bound of the slice", &u.operands[1])
	if err != nil {
		return err
	}
	tail, err := onlyIndex("a bound of the slice", &u.operands[2])
	if err != nil {
		return err
	}
	return u.replace(axis, head, tail, u.operands[0].host)
}

// replace is ops.Splice on the value.
func (u *updater) replace(axis int, headBound, tailBound int64, piece *tensor.Tensor) error {
	x := u.value.host
	u.shape = append(u.shape[:0], x.Shape()...)
	axis, err := ir.NormaliseAxis(axis, len(u.shape))
	if err != nil {
		return err
	}
	length := u.shape[axis]
	head, tail := ops.SpliceBound(headBound, length), ops.SpliceBound(tailBound, length)
	u.shape[axis], err = sequence.JoinedLength(x.Shape(), piece.Shape(), axis, head+length-tail)
	if err != nil {
		return err
	}

	before := x.Bytes()
	if err := resizeWithRoom(x, u.shape); err != nil {
		return err
	}
	switch {
	case u.isDeferred && headBound == 0:
		return u.pieces.Insert(0, piece)
	case u.isDeferred:
		return u.pieces.Insert(u.pieces.Len(), piece)
	case x.Len() > 0:
		rows := ir.Shape(u.shape[:axis]).Len()
		unit := len(x.Bytes()) / rows / u.shape[axis]
		spliceRows(x.Bytes(), before, piece.Bytes(), rows, head*unit, tail*unit)
	}
	return nil
}

// resizeWithRoom gives t another shape. Its memory stays as it is if that is large enough, and otherwise grows by half.
func resizeWithRoom(t *tensor.Tensor, shape []int) error {
	typ := t.Type()
	size, err := tensor.Size(typ, shape...)
	if err != nil {
		return err
	}
	if size > cap(t.Bytes()) {
		*t = *ir.Zeros(tensor.Uint8, size+min(size/2, (math.MaxInt-size)/2))
	}
	t.Reset(typ, shape...)
	return nil
}

// spliceRows fills each row of dst with the bytes of a row of src up to head, a row of the piece, and the bytes from tail on.
// If dst and src overlap, they start at the same address.
func spliceRows(dst, src, piece []byte, rows, head, tail int) {
	dstPitch, srcPitch, width := len(dst)/rows, len(src)/rows, len(piece)/rows
	grows := dstPitch > srcPitch
	for i := range rows {
		row := i
		if grows { // the last bytes move first, so that none is overwritten before it has moved
			row = rows - 1 - i
		}
		to, from := dst[row*dstPitch:][:dstPitch], src[row*srcPitch:][:srcPitch]
		if grows {
			move(to[head+width:], from[tail:])
			move(to, from[:head])
		} else {
			move(to, from[:head])
			move(to[head+width:], from[tail:])
		}
		copy(to[head:], piece[row*width:][:width])
	}
}

// move is copy, but takes no time for bytes that are in place.
func move(dst, src []byte) {
	if len(src) > 0 && &dst[0] != &src[0] {
		copy(dst, src)
	}
}

// scatterInPlace is ops.Scatter, by GatherND's indices and with no reduction.
func scatterInPlace(x, indices, updates *tensor.Tensor) error {
	shape, tuples, given := x.Shape(), indices.Shape(), updates.Shape()
	batch := len(tuples) - 1
	fits := batch >= 0 && batch <= len(given) && tuples[batch] <= len(shape) &&
		slices.Equal(given[:batch], tuples[:batch]) && slices.Equal(given[batch:], shape[tuples[batch]:])
	if !fits {
		return fmt.Errorf("updates of shape %v with indices of shape %v do not fit %v", given, tuples, shape)
	}
	if x.Len() == 0 {
		return nil
	}

	indexed := shape[:tuples[batch]]
	run := len(x.Bytes()) / ir.Shape(indexed).Len()
	next := 0
	for rest := updates.Bytes(); len(rest) > 0; rest = rest[run:] {
		offset := 0
		for _, length := range indexed {
			index, err := ops.NormaliseIndex(indexAt(indices, next), length, false)
			if err != nil {
				return err
			}
			offset = offset*length + index
			next++
		}
		copy(x.Bytes()[offset*run:], rest[:run])
	}
	return nil
}
