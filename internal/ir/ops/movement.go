package ops

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/anylane/anylane/internal/ir"
)

// Transpose makes axis i of its result axis Perm[i] of x. A nil Perm reverses the axes.
type Transpose struct {
	Perm []int
}

// ChannelsLast returns the transpose from [N, C, spatial...] to [N, spatial..., C], for a rank of at least 2.
func ChannelsLast(rank int) Transpose {
	return Transpose{append(slices.Delete(ir.Iota(rank), 1, 2), 1)}
}

// ChannelsFirst returns the transpose that undoes ChannelsLast.
func ChannelsFirst(rank int) Transpose {
	return Transpose{ir.InversePermutation(ChannelsLast(rank).Perm)}
}

// Resolve returns the order for an input of the given rank.
func (t Transpose) Resolve(rank int) []int {
	if t.Perm != nil {
		return t.Perm
	}
	order := ir.Iota(rank)
	slices.Reverse(order)
	return order
}

// Infer implements ir.Op.
func (t Transpose) Infer(in []ir.Info) ([]ir.Info, error) {
	in, err := ir.CheckInputs(in, ir.Required("the input", ir.AnyType))
	if err != nil {
		return nil, err
	}

	if t.Perm == nil && in[0].Unranked {
		return unranked(in[0].Type)
	}

	order := t.Resolve(in[0].Rank())
	shape, err := ir.ExpectRank("the input", in[0], len(order))
	if err != nil {
		return nil, err
	}
	for i, axis := range order {
		if axis < 0 || axis >= len(order) || slices.Contains(order[:i], axis) {
			return nil, fmt.Errorf("%v is not an order of the axes", order)
		}
	}
	return ir.OneOutput(in[0].Type, ir.Permute(shape, order))
}

// View implements ir.Viewer.
func (t Transpose) View(of ir.View, _ []ir.Info, out ir.Shape) (ir.View, bool) {
	return of.Permute(t.Resolve(len(out))), true
}

// Expand broadcasts x with the shape in its second input.
type Expand struct{}

// ShapeInputs implements ir.HasShapeInputs.
func (Expand) ShapeInputs() []int { return []int{1} }

// Infer implements ir.Op.
func (Expand) Infer(in []ir.Info) ([]ir.Info, error) {
	in, err := ir.CheckInputs(in, ir.Required("the input", ir.AnyType), ir.Required("the shape", ir.IndexTypes))
	if err != nil {
		return nil, err
	}

	target, ok := in[1].Ints()
	if !ok || in[0].Unranked {
		return unranked(in[0].Type)
	}
	shape := make(ir.Shape, len(target))
	for i, n := range target {
		if shape[i], err = dimension(n); err != nil {
			return nil, err
		}
	}
	if shape, err = ir.Broadcast(in[0].Shape, shape); err != nil {
		return nil, err
	}
	return ir.OneOutput(in[0].Type, shape)
}

// View implements ir.Viewer.
func (Expand) View(of ir.View, _ []ir.Info, out ir.Shape) (ir.View, bool) {
	return of.Broadcast(out), true
}

// Concat joins its inputs along an axis.
type Concat struct {
	Axis int
}

// DataMovement implements ir.DataMovement.
func (Concat) DataMovement() {}

// Infer implements ir.Op.
func (c Concat) Infer(in []ir.Info) ([]ir.Info, error) {
	if len(in) == 0 || slices.ContainsFunc(in, ir.Info.Absent) {
		return nil, errors.New("an input is missing")
	}
	rank := ir.Unknown
	for i, v := range in {
		rank = max(rank, v.Rank())
		if v.Type != in[0].Type {
			return nil, fmt.Errorf("input %d is %v, expected %v like the first", i, v.Type, in[0].Type)
		}
	}
	if rank == ir.Unknown {
		return unranked(in[0].Type)
	}
	axis, err := ir.NormaliseAxis(c.Axis, rank)
	if err != nil {
		return nil, err
	}

	out := ir.Info{Type: in[0].Type, Shape: ir.UnknownShape(rank)}
	out.Shape[axis] = 0
	for _, v := range in {
		shape, err := ir.ExpectRank("an input", v, rank)
		if err != nil {
			return nil, err
		}
		for i, d := range shape {
			merged, ok := ir.MergeDims(out.Shape[i], d)
			if i == axis {
				if out.Shape[i] > math.MaxInt-max(d, 0) {
					return nil, fmt.Errorf("the result is too large along axis %d", axis)
				}
				merged, ok = out.Shape[i]+d, true
				if d == ir.Unknown || out.Shape[i] == ir.Unknown {
					merged = ir.Unknown
				}
			}
			if !ok {
				return nil, fmt.Errorf("cannot join %v and %v along axis %d", in[0].Shape, shape, axis)
			}
			out.Shape[i] = merged
		}
	}

	if isShapeList(out) {
		var all []int64
		for _, v := range in {
			ints, _ := v.Ints()
			all = append(all, ints...)
		}
		out = ir.WithContents(out, all)
	}
	return []ir.Info{out}, nil
}
