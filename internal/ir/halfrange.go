package ir

import (
	"math"
	"slices"

	"github.com/anylane/anylane/tensor"
)

// These are the guards that every device applies before it keeps a float32 value as a half.

// MaxHalf is the largest finite number of half precision.
const MaxHalf = 65504

// FewWeights is the most that a layer may keep in 32 bits whatever the precision. They fit a first-level cache as they are,
// and belong to a network's first layers, whose errors grow most: this halves that of YOLOX-Nano.
const FewWeights = 2048

// FitsHalf reports whether no finite element of a float32 constant would become infinite as a half. It is true for nil.
func FitsHalf(t *tensor.Tensor) bool {
	for _, v := range Elements[float32](t) {
		if (v > MaxHalf || v < -MaxHalf) && !math.IsInf(float64(v), 0) {
			return false
		}
	}
	return true
}

// rangeExpanding give results that are far larger than their arguments, or that need more digits than half has.
var rangeExpanding = []Func{Exp, Pow, Reciprocal, Sinh, Cosh, Tan, Cast}

// KeepsHalfRange reports whether nothing in a chain is likely to take a value out of the range of half precision.
func (c Chain) KeepsHalfRange(in []Info) bool {
	for _, link := range c.Links {
		squares := link.Func == Mul && link.Args[0] == link.Args[1]
		if squares || slices.Contains(rangeExpanding, link.Func) {
			return false
		}
		for i, arg := range link.Args {
			if t := InputAt(in, arg).Const; !FitsHalf(t) && !isLooseBound(link.Func, i, t) {
				return false
			}
		}
	}
	return true
}

// isLooseBound reports whether argument i of a function is a constant bound that leaves every half within range.
func isLooseBound(f Func, i int, bound *tensor.Tensor) bool {
	switch {
	case f == Max || f == Clamp && i == 1:
		return slices.Max(Elements[float32](bound)) <= MaxHalf
	case f == Min || f == Clamp && i == 2:
		return slices.Min(Elements[float32](bound)) >= -MaxHalf
	}
	return false
}
