package graph

import (
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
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
