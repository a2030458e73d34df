package graph

import (
	"fmt"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/lower"
)

// BatchNorm returns (x − mean) / √(variance + epsilon) · scale + bias, for x [..., C] and vectors [C].
func (g *Graph) BatchNorm(x, scale, bias, mean, variance Value, epsilon float64) Value {
	return g.build(func(b *ir.Builder, in []*ir.Value) *ir.Value {
		for i, name := range []string{"the scale", "the bias", "the mean", "the variance"} {
			lower.RequireShape(b, name, in[1+i], lower.Dim(b, in[0], -1))
		}
		factor, shift := lower.BatchNorm(b, in[1], in[2], in[3], in[4], epsilon)
		x := lower.AtLeastFloat32(b, in[0])
		return b.Cast(b.Map(ir.Add, b.Map(ir.Mul, x, factor), shift), in[0].Type)
	}, x, scale, bias, mean, variance)
}

// LayerNorm gives x [..., C] a mean of 0 and a variance of 1 along its last axis, then multiplies it by scale [C] and
// adds bias [C]. Both are optional. Epsilon is added to the variance.
func (g *Graph) LayerNorm(x, scale, bias Value, epsilon float64) Value {
	return g.apply(ops.Norm{Epsilon: epsilon}, x, g.optional(scale), g.optional(bias))
}

// RMSNorm divides x [..., C] by √(mean of squares + epsilon) along its last axis, then multiplies it by the optional
// scale [C].
func (g *Graph) RMSNorm(x, scale Value, epsilon float64) Value {
	return g.apply(ops.Norm{Epsilon: epsilon, RMS: true}, x, g.optional(scale))
}

// GroupNorm is LayerNorm over all the pixels of each group of channels, in each image of x [N, ..., C].
func (g *Graph) GroupNorm(x Value, groups int, scale, bias Value, epsilon float64) Value {
	if groups < 1 {
		return g.fail(fmt.Errorf("cannot divide the channels of %v into %d groups", x.info(), groups))
	}
	return g.groupNorm(x, groups, scale, bias, epsilon)
}

// InstanceNorm is GroupNorm with a group for each channel.
func (g *Graph) InstanceNorm(x, scale, bias Value, epsilon float64) Value {
	return g.groupNorm(x, 0, scale, bias, epsilon)
}

func (g *Graph) groupNorm(x Value, groups int, scale, bias Value, epsilon float64) Value {
	y := g.channelsFirst(x, func(b *ir.Builder, x *ir.Value) *ir.Value {
		return lower.Reshape(b, lower.GroupNorm(b, x, groups, epsilon), b.Add(ir.ShapeOf{}, x))
	})
	return g.build(func(b *ir.Builder, in []*ir.Value) *ir.Value {
		y := in[0]
		lower.RequireShape(b, "the scale", in[1], lower.Dim(b, y, -1))
		lower.RequireShape(b, "the bias", in[2], lower.Dim(b, y, -1))
		if in[1] != nil {
			y = b.Map(ir.Mul, y, in[1])
		}
		return lower.AddOptional(b, y, in[2])
	}, y, g.optional(scale), g.optional(bias))
}

// L2Norm scales each vector along an axis to a length of 1. One of zeros stays so.
func (g *Graph) L2Norm(x Value, axis int) Value {
	return g.unaryFloat(x, func(b *ir.Builder, x *ir.Value) *ir.Value { return lower.LpNormalise(b, x, 2, axis) })
}

// LocalResponseNorm returns x / (bias + alpha·mean)^beta for x [N, ..., C], where the mean is of the squares in size
// neighbouring channels.
func (g *Graph) LocalResponseNorm(x Value, size int, alpha, beta, bias float64) Value {
	return g.channelsFirst(x, func(b *ir.Builder, x *ir.Value) *ir.Value {
		return lower.LocalResponseNorm(b, x, size, alpha, beta, bias)
	})
}

// channelsFirst applies a formula for [N, C, ...] to x [N, ..., C].
func (g *Graph) channelsFirst(x Value, f func(b *ir.Builder, x *ir.Value) *ir.Value) Value {
	return g.unaryFloat(x, func(b *ir.Builder, x *ir.Value) *ir.Value {
		if x.Rank() < 2 {
			b.Fail(fmt.Errorf("the input is %v, expected a batch and channels", x.Info))
			return x
		}
		return b.Add(ops.ChannelsLast(x.Rank()), f(b, b.Add(ops.ChannelsFirst(x.Rank()), x)))
	})
}
