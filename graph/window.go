package graph

import (
	"fmt"
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
)

// An Option sets a parameter of a convolution or a pool. One that does not apply to the operator is a mistake.
type Option func(*window)

// A window is what the options set.
type window struct {
	ops.Window
	groups        int
	outputPadding []int
	countPads     bool
	restricted    []string // the options given that only some operators take
}

// windowOf applies options to a window over some spatial axes. Of the restricted ones it accepts those that are named.
func windowOf(b *ir.Builder, axes int, options []Option, accepted ...string) window {
	w := window{groups: 1}
	for _, set := range options {
		if set != nil {
			set(&w)
		}
	}
	for _, name := range w.restricted {
		if !slices.Contains(accepted, name) {
			b.Fail(fmt.Errorf("the option %s does not apply to this operator", name))
		}
	}

	w.Strides = repeatSingle(w.Strides, axes)
	w.Dilations = repeatSingle(w.Dilations, axes)
	w.outputPadding = repeatSingle(w.outputPadding, axes)
	w.Pads = repeatSingle(w.Pads, 2*axes)
	return w
}

// repeatSingle turns a list of one number into count of them, and leaves any other list as it is.
func repeatSingle(list []int, count int) []int {
	if len(list) == 1 {
		return slices.Repeat(list, count)
	}
	return list
}

// Stride sets the step between windows: one number, or one for each spatial axis. The default is 1.
func Stride(steps ...int) Option { return func(w *window) { w.Strides = append([]int{}, steps...) } }

// Dilation sets the step between the taps of a window: one number, or one for each spatial axis. The default is 1.
func Dilation(steps ...int) Option {
	return func(w *window) { w.Dilations = append([]int{}, steps...) }
}

// Padding surrounds the input with zeros, which a pool leaves out. It takes one amount for every side, or the starts of
// the spatial axes and then their ends: top, left, bottom, right. The default is none.
func Padding(amounts ...int) Option {
	return func(w *window) { w.AutoPad, w.Pads = ops.ExplicitPads, append([]int{}, amounts...) }
}

// SamePadding pads so that each side of the result is that of the input over the stride, rounded up. An odd pixel goes
// at the end.
func SamePadding() Option { return func(w *window) { w.AutoPad, w.Pads = ops.SameUpper, nil } }

// restricted returns an option that only some operators take.
func restricted(name string, set Option) Option {
	return func(w *window) {
		set(w)
		w.restricted = append(w.restricted, name)
	}
}

// Groups divides the channels and the filters of a convolution into groups.
func Groups(n int) Option {
	return restricted("Groups", func(w *window) { w.groups = n })
}

// OutputPadding lengthens the result of ConvTranspose2D at its end: one number, or one for each spatial axis.
func OutputPadding(amounts ...int) Option {
	return restricted("OutputPadding", func(w *window) { w.outputPadding = append([]int{}, amounts...) })
}

// Overhang makes a pool keep a last window that does not quite fit. PyTorch calls this ceil_mode.
func Overhang() Option {
	return restricted("Overhang", func(w *window) { w.CeilMode = true })
}

// CountPadding makes an average pool count its padding as zeros.
func CountPadding() Option {
	return restricted("CountPadding", func(w *window) { w.countPads = true })
}
