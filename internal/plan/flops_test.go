package plan_test

import (
	"math"
	"math/bits"
	"testing"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/plan"
	"github.com/anylane/anylane/tensor"
)

func TestCountingFlops(t *testing.T) {
	// No machine could run a product of so many rows: 2²⁴, or the 2¹² that leave the tensors addressable in 32 bits.
	const rows, perRow = 1 << (3 * bits.UintSize / 8), 2 * 4 * 4096
	const once = rows * perRow * 2.0

	matrix := ir.Info{Type: tensor.Float32, Shape: ir.Shape{ir.Unknown, 4}}
	turn, flag := ir.Info{Type: tensor.Int64}, ir.Info{Type: tensor.Bool}
	layer := func(b *ir.Builder, x *ir.Value) *ir.Value {
		wide := b.Add(ops.MatMul{}, x, ir.Const(tensor.New(tensor.Float32, 4, 4096)))
		return b.Add(ops.MatMul{}, wide, ir.Const(tensor.New(tensor.Float32, 4096, 4)))
	}
	height := func(b *ir.Builder, x *ir.Value) *ir.Value {
		return b.Add(ops.Gather{}, b.Add(ir.ShapeOf{}, x), ir.Scalar(tensor.Int64, 0))
	}
	top := func(b *ir.Builder, x, count *ir.Value) *ir.Value {
		return b.Add(ops.Slice{}, x, ir.Ints(0), b.Add(ops.Reshape{}, count, ir.Ints(1)), ir.Ints(0))
	}
	corner := func(b *ir.Builder, x *ir.Value, to tensor.Type) *ir.Value {
		return b.Cast(b.Add(ops.Gather{}, b.Add(ops.Reshape{}, x, ir.Ints(-1)), ir.Scalar(tensor.Int64, 0)), to)
	}
	oneOrTwoLayers := ir.If{
		Then: nested(func(b *ir.Builder, in ...*ir.Value) []*ir.Value {
			return []*ir.Value{layer(b, layer(b, in[0]))}
		}, matrix),
		Else: nested(func(b *ir.Builder, in ...*ir.Value) []*ir.Value { return []*ir.Value{layer(b, in[0])} }, matrix),
	}
	layersWhile := func(condition func(b *ir.Builder, in ...*ir.Value) *ir.Value) ir.Loop {
		return ir.Loop{Carried: 1, Body: nested(func(b *ir.Builder, in ...*ir.Value) []*ir.Value {
			y := layer(b, in[2])
			return []*ir.Value{condition(b, in...), y, y}
		}, turn, flag, matrix)}
	}
	layers := layersWhile(func(_ *ir.Builder, in ...*ir.Value) *ir.Value { return in[1] })
	yes := ir.Scalar(tensor.Bool, 1)

	for name, c := range map[string]struct {
		flops   float64
		dynamic string
		build   func(b *ir.Builder, x, three *ir.Value) *ir.Value
	}{
		"a size from shape arithmetic": {once / 2, "", func(b *ir.Builder, x, _ *ir.Value) *ir.Value {
			half := b.Map(ir.Mul, b.Cast(height(b, x), tensor.Float32), ir.Scalar(tensor.Float32, 0.5))
			return layer(b, top(b, x, b.Cast(half, tensor.Int64)))
		}},
		"a size from an input": {3 * perRow * 2, "", func(b *ir.Builder, x, three *ir.Value) *ir.Value {
			return layer(b, top(b, x, three))
		}},
		"NonZero of known values": {3 * perRow * 2, "", func(b *ir.Builder, x, three *ir.Value) *ir.Value {
			ones := b.Add(ops.Expand{}, yes, b.Add(ops.Reshape{}, three, ir.Ints(1)))
			return layer(b, b.Add(ops.Gather{}, x, b.Add(ops.NonZero{}, ones)))
		}},
		"random numbers": {once, "", func(b *ir.Builder, x, _ *ir.Value) *ir.Value {
			return layer(b, b.Add(ops.Random{}, b.Add(ir.ShapeOf{}, x)))
		}},
		"a value that is only measured": {0, "", func(b *ir.Builder, x, _ *ir.Value) *ir.Value {
			return top(b, x, height(b, layer(b, x)))
		}},
		"a size from data": {once + 1, "Slice", func(b *ir.Builder, x, _ *ir.Value) *ir.Value {
			return layer(b, top(b, x, corner(b, layer(b, x), tensor.Int64)))
		}},
		"a branch on a shape": {2 * once, "", func(b *ir.Builder, x, _ *ir.Value) *ir.Value {
			return b.Add(oneOrTwoLayers, b.Cast(height(b, x), tensor.Bool), x)
		}},
		"a branch on data": {2*once + 1, "If", func(b *ir.Builder, x, _ *ir.Value) *ir.Value {
			return layer(b, b.Add(oneOrTwoLayers, corner(b, x, tensor.Bool), x))
		}},
		"a counted loop, and what it collects": {6 * once, "", func(b *ir.Builder, x, three *ir.Value) *ir.Value {
			return layer(b, b.AddAll(layers, three, yes, x)[1])
		}},
		"a loop of no turns": {0, "", func(b *ir.Builder, x, _ *ir.Value) *ir.Value {
			return layer(b, b.AddAll(layers, ir.Scalar(tensor.Int64, 0), nil, x)[1])
		}},
		"a loop that ends by its counter": {5 * once, "", func(b *ir.Builder, x, _ *ir.Value) *ir.Value {
			return b.Add(layersWhile(func(b *ir.Builder, in ...*ir.Value) *ir.Value {
				return b.Map(ir.Less, in[0], ir.Scalar(tensor.Int64, 4))
			}), nil, yes, x)
		}},
		"a loop that ends by data": {once + 1, "Loop", func(b *ir.Builder, x, three *ir.Value) *ir.Value {
			return b.Add(layersWhile(func(b *ir.Builder, in ...*ir.Value) *ir.Value {
				return corner(b, in[2], tensor.Bool)
			}), three, yes, x)
		}},
		"a loop that never ends": {0, "Loop", func(b *ir.Builder, x, _ *ir.Value) *ir.Value {
			idle := nested(func(_ *ir.Builder, in ...*ir.Value) []*ir.Value { return in[1:] }, turn, flag, matrix)
			return b.Add(ir.Loop{Body: idle, Carried: 1}, ir.Scalar(tensor.Int64, math.MaxInt32), nil, x)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			g := nested(func(b *ir.Builder, in ...*ir.Value) []*ir.Value {
				return []*ir.Value{c.build(b, in[0], in[1])}
			}, matrix, turn)
			inputs := []ir.Info{{Type: tensor.Float32, Shape: ir.Shape{rows, 4}}, ir.InfoOf(tensor.Of([]int64{3}))}

			got, err := plan.CountFlops(t.Context(), g, inputs)
			if err != nil || got.Flops != c.flops || got.Dynamic != c.dynamic {
				t.Errorf("got %+v, %v; want %v and %q", got, err, c.flops, c.dynamic)
			}
		})
	}
}
