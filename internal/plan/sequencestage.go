package plan

import (
	"cmp"
	"context"
	"fmt"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/plan/sequence"
	"github.com/anylane/anylane/tensor"
)

// sequenceKernel is the Kernel of an op on sequences, in a profile.
const sequenceKernel = "sequence"

// newSequenceStore returns a store whose memory counts against a budget.
func newSequenceStore(budget *runBudget) *sequence.Store {
	charge := new(stageCharge)
	return sequence.NewStore(func(bytes float64) error { return budget.charge(charge, bytes) })
}

// A sequenceRunner is the stageRunner of a dynamic stage that has an ops.SequenceOp.
type sequenceRunner struct {
	*dynamicStage
	charge   stageCharge // for a result that is a tensor
	shape    []int
	isScalar bool // the last run moved an element at a time
}

func (*sequenceRunner) close() error { return nil }

func (r *sequenceRunner) run(ctx context.Context, f *executionFrame) error {
	start := f.beginStep()
	if err := r.compute(ctx, f, f.tensors[r.out[0]]); err != nil {
		return fmt.Errorf("%s: %w", r.label, err)
	}
	f.endStep(start, Timing{Node: r.label, Kernel: sequenceKernel, Scalar: r.isScalar})
	return ctx.Err()
}

func (r *sequenceRunner) compute(ctx context.Context, f *executionFrame, out *stageTensor) error {
	switch op := r.op.(type) {
	case ops.SequenceConstruct:
		return r.construct(ctx, f, &out.sequence)
	case ops.SplitToSequence:
		return r.split(ctx, f, op, &out.sequence)
	}

	given := &f.tensors[r.in[0]].sequence
	switch op := r.op.(type) {
	case ops.SequenceLength:
		out.reset(tensor.Int64, nil)
		ir.Elements[int64](out.host)[0] = int64(given.Len())
		return nil
	case ops.SequenceAt:
		return r.read(f, op, given, out)
	case ops.ConcatFromSequence:
		return r.join(ctx, f, op, given, out)
	case ops.SequenceInsert:
		out.sequence.Set(given)
		return r.insert(f, &out.sequence)
	}
	out.sequence.Set(given)
	return r.erase(f, &out.sequence)
}

// position returns the one in an input, counted from 0. If the input is left out, it is the length.
func (r *sequenceRunner) position(f *executionFrame, input, length int, inserts bool) (int, error) {
	if input >= len(r.in) || r.in[input] == none {
		return length, nil
	}
	position, err := onlyIndex("the position", f.tensors[r.in[input]])
	if err != nil {
		return 0, err
	}
	return ops.SequencePosition(position, length, inserts)
}

// onlyIndex returns the integer in a tensor that must have just one.
func onlyIndex(name string, t *stageTensor) (int64, error) {
	host, err := t.toHost()
	if err != nil {
		return 0, err
	}
	if host.Len() != 1 {
		return 0, ir.ExpectOneElement(name, ir.InfoOf(host))
	}
	return indexAt(host, 0), nil
}

// allocate readies the tensor for the result.
func (r *sequenceRunner) allocate(ctx context.Context, f *executionFrame, out *stageTensor, v ir.Info) error {
	if err := v.Check(); err != nil {
		return err
	}
	if err := f.budget.CheckRank(v.Shape); err != nil {
		return err
	}
	if err := f.budget.charge(&r.charge, bytesOf(v)); err != nil {
		return err
	}
	return out.allocateOnHost(ctx, &v)
}

func (r *sequenceRunner) construct(ctx context.Context, f *executionFrame, out *sequence.Sequence) error {
	out.Clear(f.sequences)
	for i, id := range r.in {
		element, err := f.tensors[id].toHost()
		if err != nil {
			return err
		}
		if err := cmp.Or(out.Insert(i, element), ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}

func (r *sequenceRunner) split(ctx context.Context, f *executionFrame, op ops.SplitToSequence, out *sequence.Sequence) error {
	x, err := f.tensors[r.in[0]].toHost()
	if err != nil {
		return err
	}
	lengths, err := f.tensors[r.in[1]].toHost()
	if err != nil {
		return err
	}
	if err := out.Split(ctx, f.sequences, op, x, lengths); err != nil {
		return err
	}
	r.isScalar = areColumns(out.Len(), x.Shape(), op.Axis)
	return nil
}

// areColumns reports whether so many pieces of a shape, along an axis, each have single elements that are not adjacent.
func areColumns(pieces int, shape ir.Shape, axis int) bool {
	axis, _ = ir.NormaliseAxis(axis, len(shape))
	return pieces == shape[axis] && shape[:axis].Len() > 1 && shape[axis+1:].Len() == 1
}

func (r *sequenceRunner) insert(f *executionFrame, into *sequence.Sequence) error {
	at, err := r.position(f, 2, into.Len(), true)
	if err != nil {
		return err
	}
	element, err := f.tensors[r.in[1]].toHost()
	if err != nil {
		return err
	}
	return into.Insert(at, element)
}

func (r *sequenceRunner) erase(f *executionFrame, from *sequence.Sequence) error {
	at, err := r.position(f, 1, from.Len(), false)
	if err != nil {
		return err
	}
	return from.Erase(at)
}

func (r *sequenceRunner) read(f *executionFrame, op ops.SequenceAt, from *sequence.Sequence, out *stageTensor) error {
	at, err := r.position(f, 1, from.Len(), false)
	if err != nil {
		return err
	}
	shape, data := from.At(at)
	if err := f.budget.charge(&r.charge, float64(len(data))); err != nil {
		return err
	}
	out.reset(op.Element.Type, shape)
	copy(out.host.Bytes(), data)
	return nil
}

func (r *sequenceRunner) join(
	ctx context.Context, f *executionFrame, op ops.ConcatFromSequence, from *sequence.Sequence, out *stageTensor,
) (err error) {
	r.shape, err = from.JoinedShape(r.shape[:0], op.Axis, op.NewAxis)
	if err != nil {
		return err
	}
	if err := r.allocate(ctx, f, out, ir.Info{Type: op.Element.Type, Shape: r.shape}); err != nil {
		return err
	}
	r.isScalar = areColumns(from.Len(), r.shape, op.Axis)
	return from.Join(ctx, out.host, op.Axis)
}
