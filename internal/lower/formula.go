// Package lower holds the operators that are formulas of primitives, for every front end that needs them.
//
// Each function adds nodes to a builder, and reports a mistake to it. A dimension is an int64 vector of one element,
// which folds to a constant where it is known, so that one formula serves fixed and changing sizes.
//
//	formula.go     scalars, dimensions, Reshape and Gemm
//	check.go       assertions about shapes
//	activation.go  activations that are not primitives
//	movement.go    Rearrange, Tile, Slice and Split
//	indexing.go    ranges of indices, ReverseSequence and Multinomial
//	norm.go        batch, group, Lp and local response norms
//	recurrent.go   RNN, GRU and LSTM layers
//	loop.go        loops that change a part of what they carry
package lower

import (
	"fmt"
	"math"
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// ScalarLike returns a scalar of the type of x.
func ScalarLike(x *ir.Value, v float64) *ir.Value { return ir.Scalar(x.Type, v) }

// MulScalar multiplies by a number, unless it is 1.
func MulScalar(b *ir.Builder, x *ir.Value, factor float64) *ir.Value {
	if factor == 1 {
		return x
	}
	return b.Map(ir.Mul, x, ScalarLike(x, factor))
}

// AddOptional adds y, unless it is left out.
func AddOptional(b *ir.Builder, x, y *ir.Value) *ir.Value {
	if y == nil {
		return x
	}
	return b.Map(ir.Add, x, y)
}

// AtLeastFloat32 returns x in a floating-point type of at least 32 bits that keeps its value.
func AtLeastFloat32(b *ir.Builder, x *ir.Value) *ir.Value {
	if ir.Is16BitFloat(x.Type) || x.Type == tensor.Float32 {
		return b.Cast(x, tensor.Float32)
	}
	return b.Cast(x, tensor.Float64)
}

// Dim returns the listed dimensions.
func Dim(b *ir.Builder, x *ir.Value, axes ...int) *ir.Value {
	for _, axis := range axes {
		if _, err := ir.NormaliseAxis(axis, x.Rank()); err != nil && !x.Unranked {
			b.Fail(err)
		}
	}
	return b.Add(ops.Gather{}, Shape(b, x), ir.Ints(axes...))
}

// JoinInts joins integer scalars and vectors.
func JoinInts(b *ir.Builder, parts ...*ir.Value) *ir.Value {
	parts = slices.Clone(parts)
	for i, part := range parts {
		if !ir.IsIndex(part.Type) {
			b.Fail(fmt.Errorf("a size or position is %v, expected int32 or int64", part.Type))
		}
		parts[i] = b.Cast(part, tensor.Int64)
		if part.Rank() != 1 {
			parts[i] = b.Add(ops.Reshape{}, parts[i], ir.Ints(-1))
		}
	}
	if len(parts) == 1 {
		return parts[0]
	}
	return b.Add(ops.Concat{}, parts...)
}

// Reshape gives x the shape that the parts make when joined.
func Reshape(b *ir.Builder, x *ir.Value, parts ...*ir.Value) *ir.Value {
	return b.Add(ops.Reshape{AllowZero: true}, x, JoinInts(b, parts...))
}

// Gemm is alpha·x·y + beta·z, where z may be left out. With a beta of 0 it is not read.
func Gemm(b *ir.Builder, alpha float64, x, y *ir.Value, beta float64, z *ir.Value) *ir.Value {
	if ir.IsInteger(x.Type) && (alpha != math.Trunc(alpha) || z != nil && beta != math.Trunc(beta)) {
		b.Fail(fmt.Errorf("alpha is %v and beta %v, expected whole numbers for %v", alpha, beta, x.Type))
	}
	product := MulScalar(b, b.Add(ops.MatMul{}, x, y), alpha)
	if z == nil || beta == 0 {
		return product
	}
	return AddOptional(b, product, MulScalar(b, z, beta))
}
