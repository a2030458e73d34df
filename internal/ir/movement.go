package ir

import (
	"errors"
	"fmt"
	"math"
	"slices"
)

// Transpose makes axis i of its result axis Order[i] of x. A nil Order reverses the axes.
type Transpose struct {
	Order []int
}

// ChannelsLast returns the transpose from [N, C, spatial...] to [N, spatial..., C], for a rank of at least 2.
func ChannelsLast(rank int) Transpose {
	return Transpose{append(slices.Delete(Iota(rank), 1, 2), 1)}
}

// ChannelsFirst returns the transpose that undoes ChannelsLast.
func ChannelsFirst(rank int) Transpose { return Transpose{Inverse(ChannelsLast(rank).Order)} }

// Resolve returns the order for an input of the given rank.
func (t Transpose) Resolve(rank int) []int {
	if t.Order != nil {
		return t.Order
	}
	order := Iota(rank)
	slices.Reverse(order)
	return order
}

// Infer implements Op.
func (t Transpose) Infer(in []Info) ([]Info, error) {
	in, err := signature(in, input{"the input", anything, false})
	if err != nil {
		return nil, err
	}
	if t.Order == nil && in[0].Unranked {
		return unranked(in[0].Type)
	}
	order := t.Resolve(in[0].Rank())
	shape, err := ranked("the input", in[0], len(order))
	if err != nil {
		return nil, err
	}
	for i, axis := range order {
		if axis < 0 || axis >= len(order) || slices.Contains(order[:i], axis) {
			return nil, fmt.Errorf("%v is not an order of the axes", order)
		}
	}
	return one(in[0].Type, Permuted(shape, order))
}

// View implements Viewer.
func (t Transpose) View(of View, _ []Info, out Shape) (View, bool) {
	return of.Permute(t.Resolve(len(out))), true
}

// Expand broadcasts x with the shape in its second input.
type Expand struct{}

// Controls implements Controlled.
func (Expand) Controls() []int { return []int{1} }

// Infer implements Op.
func (Expand) Infer(in []Info) ([]Info, error) {
	in, err := signature(in, input{"the input", anything, false}, input{"the shape", indices, false})
	if err != nil {
		return nil, err
	}
	target, ok := in[1].Ints()
	if !ok || in[0].Unranked {
		return unranked(in[0].Type)
	}
	shape := make(Shape, len(target))
	for i, n := range target {
		if shape[i], err = dimension(n); err != nil {
			return nil, err
		}
	}
	if shape, err = Broadcast(in[0].Shape, shape); err != nil {
		return nil, err
	}
	return one(in[0].Type, shape)
}

// View implements Viewer.
func (Expand) View(of View, _ []Info, out Shape) (View, bool) { return of.Broadcast(out), true }

// Concat joins its inputs along an axis.
type Concat struct {
	Axis int
}

// Infer implements Op.
func (c Concat) Infer(in []Info) ([]Info, error) {
	if len(in) == 0 || slices.ContainsFunc(in, Info.Absent) {
		return nil, errors.New("an input is missing")
	}
	rank := Unknown
	for i, v := range in {
		if rank = max(rank, v.Rank()); v.Type != in[0].Type {
			return nil, fmt.Errorf("input %d is %v, expected %v like the first", i, v.Type, in[0].Type)
		}
	}
	if rank == Unknown {
		return unranked(in[0].Type)
	}
	axis, err := Axis(c.Axis, rank)
	if err != nil {
		return nil, err
	}
	out := Info{Type: in[0].Type, Shape: UnknownShape(rank)}
	out.Shape[axis] = 0
	for _, v := range in {
		shape, err := ranked("an input", v, rank)
		if err != nil {
			return nil, err
		}
		for i, d := range shape {
			merged, ok := agree(out.Shape[i], d)
			if i == axis {
				if out.Shape[i] > math.MaxInt-max(d, 0) {
					return nil, fmt.Errorf("the result is too large along axis %d", axis)
				}
				if merged, ok = out.Shape[i]+d, true; d == Unknown || out.Shape[i] == Unknown {
					merged = Unknown
				}
			}
			if !ok {
				return nil, fmt.Errorf("cannot join %v and %v along axis %d", in[0].Shape, shape, axis)
			}
			out.Shape[i] = merged
		}
	}
	if tracked(out) {
		var all []int64
		for _, v := range in {
			ints, _ := v.Ints()
			all = append(all, ints...)
		}
		out = withContents(out, all)
	}
	return []Info{out}, nil
}

// tracked reports whether a value is the kind of short list whose contents shape arithmetic follows.
func tracked(v Info) bool {
	return IsIndex(v.Type) && v.Rank() <= 1 && v.Len() != Unknown && v.Len() <= 2*MaxRank
}

// withContents adds to the description of a tracked value what is known of its elements.
func withContents(v Info, ints []int64) Info {
	if slices.Contains(ints, UnknownInt) {
		v.Partial = ints
		return v
	}
	v.Const = Zeros(v.Type, v.Shape...)
	StoreIntegers(v.Const, ints)
	return v
}
