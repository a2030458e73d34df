package graph

import (
	"errors"

	"github.com/anylane/anylane/internal/ir"
)

// An Option sets a parameter of a convolution or a pool.
type Option func(*parameters)

type parameters struct {
	ir.Window
	groups int
}

func parametersOf(options []Option) parameters {
	p := parameters{groups: 1}
	for _, set := range options {
		if set != nil {
			set(&p)
		}
	}
	for _, list := range []*[]int{&p.Strides, &p.Dilations} {
		if len(*list) == 1 {
			*list = []int{(*list)[0], (*list)[0]}
		}
	}
	return p
}

// Stride sets the step between windows: one number, or one for each spatial axis. The default is 1.
func Stride(steps ...int) Option {
	return func(p *parameters) { p.Strides = append([]int{}, steps...) }
}

// Dilation sets the step between the taps of a window: one number, or one for each spatial axis. The default is 1.
func Dilation(steps ...int) Option {
	return func(p *parameters) { p.Dilations = append([]int{}, steps...) }
}

// Padding surrounds the input with zeros, which a pool leaves out. The default is none.
func Padding(top, left, bottom, right int) Option {
	return func(p *parameters) { p.Padding, p.Pads = ir.Explicit, []int{top, left, bottom, right} }
}

// SamePadding pads so that each side of the result is that of the input over the stride, rounded up. An odd pixel goes
// at the end.
func SamePadding() Option { return func(p *parameters) { p.Padding, p.Pads = ir.SameUpper, nil } }

// Groups divides the channels and the filters of a convolution into groups. As many as there are channels make it
// depthwise.
func Groups(n int) Option { return func(p *parameters) { p.groups = n } }

// Conv2D convolves x [N, H, W, C] with weights [filters, height, width, C/groups]. A bias is an Add after it, and costs
// nothing; so does an activation.
func (g *Graph) Conv2D(x, weights Value, options ...Option) Value {
	p := parametersOf(options)
	if weights.info().Rank() != 4 {
		return g.fail(errors.New("the weights have shape " + weights.info().Shape.String() + ", expected 4 dimensions"))
	}
	return g.apply(ir.Conv{Window: p.Window, Groups: p.groups}, x, weights)
}

// MaxPool2D returns the largest element in each window of x [N, H, W, C].
func (g *Graph) MaxPool2D(x Value, height, width int, options ...Option) Value {
	return g.pool(false, x, []int{height, width}, options)
}

// AveragePool2D returns the mean of each window of x [N, H, W, C].
func (g *Graph) AveragePool2D(x Value, height, width int, options ...Option) Value {
	return g.pool(true, x, []int{height, width}, options)
}

func (g *Graph) pool(average bool, x Value, size []int, options []Option) Value {
	p := parametersOf(options)
	if p.Size = size; p.groups != 1 {
		return g.fail(errors.New("a pool has no groups"))
	}
	return g.apply(ir.Pool{Window: p.Window, Average: average}, x)
}

// MatMul multiplies a [..., M, K] by b [..., K, N], and broadcasts the leading dimensions.
func (g *Graph) MatMul(a, b Value) Value { return g.apply(ir.MatMul{}, a, b) }

// Softmax turns x into probabilities along an axis.
func (g *Graph) Softmax(x Value, axis int) Value {
	return g.apply(ir.Softmax{Axis: axis}, x)
}

// Sum adds up x along some axes, which the result lacks; with none given, along all.
func (g *Graph) Sum(x Value, axes ...int) Value {
	return g.apply(ir.Reduce{Kind: ir.Sum}, x, g.ints(axes...))
}

// Mean averages x along some axes, which the result lacks; with none given, along all.
func (g *Graph) Mean(x Value, axes ...int) Value {
	return g.apply(ir.Reduce{Kind: ir.Mean}, x, g.ints(axes...))
}
