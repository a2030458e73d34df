package graph

import (
	"fmt"
	"math"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/lower"
)

// MaxPool2D returns the largest element in each window of x [N, H, W, C]. For the whole image, use Largest(x, 1, 2).
func (g *Graph) MaxPool2D(x Value, height, width int, options ...Option) Value {
	return g.pool(false, x, []int{height, width}, options)
}

// MaxPool3D returns the largest element in each window of x [N, D, H, W, C].
func (g *Graph) MaxPool3D(x Value, depth, height, width int, options ...Option) Value {
	return g.pool(false, x, []int{depth, height, width}, options)
}

// AveragePool2D returns the mean of each window of x [N, H, W, C]. For the whole image, use Mean(x, 1, 2).
func (g *Graph) AveragePool2D(x Value, height, width int, options ...Option) Value {
	return g.pool(true, x, []int{height, width}, options)
}

// AveragePool3D returns the mean of each window of x [N, D, H, W, C].
func (g *Graph) AveragePool3D(x Value, depth, height, width int, options ...Option) Value {
	return g.pool(true, x, []int{depth, height, width}, options)
}

func (g *Graph) pool(average bool, x Value, size []int, options []Option) Value {
	accepted := []string{"Overhang"}
	if average {
		accepted = append(accepted, "CountPadding")
	}
	return g.unary(x, func(b *ir.Builder, x *ir.Value) *ir.Value {
		w := windowOf(b, len(size), options, accepted...)
		w.Size = size
		return b.Add(ops.Pool{Window: w.Window, Average: average, CountIncludePad: w.countPads}, x)
	})
}

// L2Pool2D returns the root mean square of each window of x [N, H, W, C], as TFLite does.
func (g *Graph) L2Pool2D(x Value, height, width int, options ...Option) Value {
	return g.Sqrt(g.AveragePool2D(g.Mul(x, x), height, width, options...))
}

// MaxPoolIndices2D returns where MaxPool2D finds each of its results, as int64: row·W + column, within the image.
func (g *Graph) MaxPoolIndices2D(x Value, height, width int, options ...Option) Value {
	return g.unary(x, func(b *ir.Builder, x *ir.Value) *ir.Value {
		w := windowOf(b, 2, options, "Overhang")
		w.Size = []int{height, width}
		return b.Add(ops.MaxPoolIndices{Window: w.Window}, x)
	})
}

// MaxUnpool2D returns an image [N, height, width, C] of zeros, with each element of x [N, H, W, C] at its place in indices, which come
// from MaxPoolIndices2D. An index that is out of range fails the run.
func (g *Graph) MaxUnpool2D(x, indices Value, height, width int) Value {
	if height < 1 || width < 1 || height > math.MaxInt32/width {
		return g.fail(fmt.Errorf("got a size of %d×%d, expected at least one pixel and under 2³¹", height, width))
	}
	return g.build(func(b *ir.Builder, in []*ir.Value) *ir.Value {
		x, indices := in[0], in[1]
		lower.RequireRank(b, "the input", x, 4)
		lower.RequireShape(b, "the array of indices", indices, lower.Shape(b, x))
		batch, channels := lower.Dim(b, x, 0), lower.Dim(b, x, 3)
		pixels := b.Map(ir.Mul, lower.Dim(b, x, 1), lower.Dim(b, x, 2))

		zeros := b.Add(ops.Expand{}, lower.ScalarLike(x, 0), lower.JoinInts(b, batch, ir.Ints(height*width), channels))
		y := b.Add(ops.Scatter{Axis: 1}, zeros, lower.Reshape(b, indices, batch, pixels, channels), lower.Reshape(b, x, batch, pixels, channels))
		return lower.Reshape(b, y, batch, ir.Ints(height, width), channels)
	}, x, indices)
}
