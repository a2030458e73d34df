package tflite

import (
	"math"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/lower"
)

// Dimensions are int64 vectors here. They fold to constants where they are known, so that one formula serves fixed and
// changing sizes.

// toEnd is the end of a slice that keeps all the rest. It fits an int everywhere.
const toEnd = math.MaxInt32

func ints(list ...int) *ir.Value { return ir.Ints(list...) }

// mapScalars applies a function to x and numbers of its type.
func (n *node) mapScalars(f ir.Func, x *ir.Value, numbers ...float64) *ir.Value {
	in := []*ir.Value{x}
	for _, number := range numbers {
		in = append(in, lower.ScalarLike(x, number))
	}
	return n.Map(f, in...)
}

// dimRange returns the dimensions of x from one axis up to another.
func (n *node) dimRange(x *ir.Value, from, to int) *ir.Value {
	return n.slice(n.shapeOf(x), 0, from, to)
}

func (n *node) dim(x *ir.Value, axis int) *ir.Value { return lower.Dim(n.Builder, x, axis) }

func (n *node) slice(x *ir.Value, axis, from, to int) *ir.Value {
	return lower.Slice(n.Builder, x, axis, ints(from), ints(to))
}

// sliceAt returns one slice along an axis, without that axis.
func (n *node) sliceAt(x *ir.Value, axis, index int) *ir.Value {
	return n.Add(ops.Squeeze{}, n.slice(x, axis, index, index+1), ints(axis))
}

func (n *node) concat(axis int, parts ...*ir.Value) *ir.Value {
	return n.Add(ops.Concat{Axis: axis}, parts...)
}

// intList returns the integers in input i as an int64 vector.
func (n *node) intList(i int) *ir.Value { return lower.JoinInts(n.Builder, n.indices(i)) }

// reshape gives x the shape that the parts make when joined.
func (n *node) reshape(x *ir.Value, parts ...*ir.Value) *ir.Value {
	return lower.Reshape(n.Builder, x, parts...)
}

func (n *node) transpose(x *ir.Value, order ...int) *ir.Value {
	return n.Add(ops.Transpose{Perm: append([]int{}, order...)}, x)
}

func (n *node) unsqueeze(x *ir.Value, axis int) *ir.Value {
	return n.Add(ops.Unsqueeze{}, x, ints(axis))
}

func (n *node) arange(limit *ir.Value) *ir.Value { return lower.Arange(n.Builder, limit) }

// isIndexOf returns whether each index is from 0 up to a length.
func (n *node) isIndexOf(indices, length *ir.Value) *ir.Value {
	return n.Map(ir.And, n.Map(ir.LessEqual, lower.ScalarLike(indices, 0), indices), n.Map(ir.Less, indices, length))
}

// choose is ir.Where for two sizes, but needs only the one that it picks if the condition is a constant.
func (n *node) choose(condition, ifTrue, ifFalse *ir.Value) *ir.Value {
	switch {
	case condition.Const.Len() != 1:
		return n.Map(ir.Where, condition, ifTrue, ifFalse)
	case condition.Const.Bytes()[0] != 0:
		return ifTrue
	}
	return ifFalse
}

// withRank gives a rank to the result of a primitive whose axes only a run knows.
func (n *node) withRank(x *ir.Value, rank int) *ir.Value {
	if !x.Unranked {
		return x
	}
	return n.reshape(x, n.reshape(n.shapeOf(x), ints(rank)))
}

// zeroPoint returns the element that stands for 0 in a tensor.
func zeroPoint(t *fileTensor) *ir.Value {
	switch {
	case t.isComplex():
		return ir.Scalar(t.partType(), 0)
	case t.typ() == 0: // refused where it is read or written
		return ir.Placeholder()
	case ir.IsInteger(t.typ()) && t.typ().Bits() <= 16 && len(t.zeroPoints) > 0:
		return ir.Scalar(t.typ(), float64(t.zeroPoints[0]))
	}
	return ir.Scalar(t.typ(), 0)
}
