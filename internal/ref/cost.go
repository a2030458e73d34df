package ref

import (
	"cmp"
	"context"
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/pages"
	"github.com/anylane/anylane/tensor"
)

// elementBytes is what Eval takes for each element that it reads or writes: the element, and two or three wide copies.
const elementBytes = 32

// PeakBytes bounds the bytes that Eval allocates for an op that is not ir.ControlFlow, given whole shapes. It is 0 for
// inputs that the op refuses.
func PeakBytes(op ir.Op, in []ir.Info) float64 {
	out, err := ir.Infer(op, in)
	if err != nil {
		return 0
	}
	var given, made float64
	for _, v := range in {
		given += float64(v.Len())
	}
	for _, v := range out {
		if v.Len() != ir.Unknown {
			made += float64(v.Len())
		} else { // at most an index along each axis for each element
			made += given * float64(1+ir.InputAt(in, 0).Rank()) / 4
		}
	}

	switch op := op.(type) {
	case ops.Attention:
		scores, _ := op.Probabilities(in)
		made += float64(scores.Len()) * float64(1+len(op.Scores.Links))
	case ir.Chain:
		made *= float64(len(op.Links))
	case ir.Fused:
		made *= float64(1 + len(op.Epilogue.Links))
	case ops.DFT:
		made += dftElements(op, in, made)
	case ops.WindowedDFT:
		made += dftElements(op.Transform(), in, made)
	case ops.SplitToSequence: // each piece has a shape, even if it is empty
		made += float64(max(in[0].Dim(op.Axis), in[1].Len())) * float64(1+in[0].Rank())
	case ops.Unique: // it sorts the slices even if they are empty
		if in[0].Len() == 0 {
			outer, length, _ := splitAtAxis(in[0].Shape, op.Axis)
			made = float64(outer) + 2*float64(length)
		}
	}
	return elementBytes * (given + made)
}

// briefWork is the bytes, and the operations, that Eval gets through in a few milliseconds at worst.
const briefWork = 1 << 20

// EvalCancellable is Eval for a caller that must return soon after its context ends. Not every loop here looks at the
// context, so that long work is done on copies of the inputs, by a goroutine that can be left to finish.
func EvalCancellable(ctx context.Context, op ir.Op, in ...*tensor.Tensor) ([]*tensor.Tensor, error) {
	if ctx.Done() == nil || isBrief(op, in) {
		return Eval(ctx, op, in...)
	}
	copies := make([]*tensor.Tensor, len(in))
	for i, t := range in {
		var err error
		if copies[i], err = cloneCancellable(ctx, t); err != nil {
			return nil, err
		}
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}

	type result struct {
		out []*tensor.Tensor
		err error
	}
	r, err := pages.Await(ctx, func() (r result) {
		r.out, r.err = Eval(ctx, op, copies...)
		return r
	})
	return r.out, cmp.Or(err, r.err)
}

// cloneCancellable copies t, which may be nil, a piece at a time.
func cloneCancellable(ctx context.Context, t *tensor.Tensor) (*tensor.Tensor, error) {
	if t == nil {
		return nil, nil
	}
	typ, shape := t.Type(), slices.Clone(t.Shape())
	clone, err := pages.Await(ctx, func() *tensor.Tensor { return ir.Zeros(typ, shape...) })
	if err != nil {
		return nil, err
	}
	for to, from := clone.Bytes(), t.Bytes(); len(to) > 0 && ctx.Err() == nil; {
		n := copy(to[:min(len(to), briefWork)], from)
		to, from = to[n:], from[n:]
	}
	return clone, ctx.Err()
}

// isBrief reports whether Eval fails at once, or stays within briefWork.
func isBrief(op ir.Op, in []*tensor.Tensor) bool {
	infos := make([]ir.Info, len(in))
	for i, t := range in {
		infos[i] = ir.InfoOf(t)
	}
	out, err := ir.Infer(op, infos)
	if err != nil {
		return true
	}
	if PeakBytes(op, infos) >= briefWork {
		return false
	}
	return len(out) == 0 || out[0].Len() == ir.Unknown || ir.Flops(op, infos, out[0].Shape) < briefWork
}
