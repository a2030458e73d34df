package graph

import (
	"fmt"
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
)

// An Option sets a parameter of a convolution or a pool. One that does not apply to the operator is a mistake.
type Option func(*window)

type window struct {
	ops.Window
	groups    int
	extra     []int
	countPads bool
	special   []string // the options given that only some operators take
}

// windowOf applies options to a window over some spatial axes. Of the special ones it accepts those that are named.
func windowOf(b *ir.Builder, axes int, options []Option, accepted ...string) window {
	w := window{groups: 1}
	for _, set := range options {
		if set != nil {
			set(&w)
		}
	}
	for _, name := range w.special {
		if !slices.Contains(accepted, name) {
			b.Fail(fmt.Errorf("the option %s does not apply to this operator", name))
		}
	}
	for list, count := range map[*[]int]int{&w.Strides: axes, &w.Dilations: axes, &w.extra: axes, &w.Pads: 2 * axes} {
		if len(*list) == 1 {
			*list = slices.Repeat(*list, count)
		}
	}
	return w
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

// Groups divides the channels and the filters of a convolution into groups.
func Groups(n int) Option {
	return func(w *window) { w.groups, w.special = n, append(w.special, "Groups") }
}

// OutputPadding lengthens the result of ConvTranspose2D at its end: one number, or one for each spatial axis.
func OutputPadding(amounts ...int) Option {
	return func(w *window) { w.extra, w.special = append([]int{}, amounts...), append(w.special, "OutputPadding") }
}

// Overhang makes a pool keep a last window that does not quite fit. PyTorch calls this ceil_mode.
func Overhang() Option {
	return func(w *window) { w.CeilMode, w.special = true, append(w.special, "Overhang") }
}

// CountPadding makes an average pool count its padding as zeros.
func CountPadding() Option {
	return func(w *window) { w.countPads, w.special = true, append(w.special, "CountPadding") }
}
