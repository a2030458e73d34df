package vector

import (
	"math"

	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/cpu/kernel/isa"
	"github.com/x448/float16"
)

// A Set for halves has Window and Depthwise, for Convolve and MaxPool. These treat each channel by itself, so they need no
// operands of their own: each float32 of a kernel.Matrix stands for the halves of two neighbouring channels, and Lanes and
// Channels count such pairs. Only the bounds of a clamp are really float32. The conversions belong to the
// ordinary sets, since they need no arithmetic on halves.

var halfFallback = Set{Name: "go", Lanes: 4, isForHalves: true}

// SelectHalves is Select for the kernels on halves.
func SelectHalves(features isa.Features) *Set { return selectLike(&halfFallback, features) }

// ConvertsHalves reports whether the next two have assembly.
func (s *Set) ConvertsHalves() bool { return s.widenHalves != nil }

// WidenHalves sets Floats to Halves.
func (s *Set) WidenHalves(c *Conversion) {
	p := &c.args
	p.in, p.inPitch = c.Halves.Address(c.Rows, 2*c.Columns), c.Halves.Pitch
	p.out, p.outPitch = c.Floats.Address(c.Rows, c.Columns), 4*c.Floats.Pitch
	if s.widenHalves != nil {
		p.rows, p.tail = c.Rows, c.Columns
		s.widenHalves(p)
		return
	}

	for i := range c.Rows {
		out := c.Floats.Row(i, c.Columns)
		for j, h := range kernel.As[float16.Float16](c.Halves.Data[i*c.Halves.Pitch:])[:c.Columns] {
			out[j] = h.Float32()
		}
	}
}

// NarrowFloats sets Halves to Floats, rounded to the nearest.
func (s *Set) NarrowFloats(c *Conversion) {
	p := &c.args
	p.out, p.outPitch = c.Halves.Address(c.Rows, 2*c.Columns), c.Halves.Pitch
	p.in, p.inPitch = c.Floats.Address(c.Rows, c.Columns), 4*c.Floats.Pitch
	if s.narrowFloats != nil {
		p.rows, p.tail = c.Rows, c.Columns
		s.narrowFloats(p)
		return
	}

	for i := range c.Rows {
		out := kernel.As[float16.Float16](c.Halves.Data[i*c.Halves.Pitch:])
		for j, v := range c.Floats.Row(i, c.Columns) {
			out[j] = float16.Fromfloat32(v)
		}
	}
}

// halfFallback is fallback for halves.
func (w *Window) halfFallback() {
	for pixel := range w.Pixels {
		out := kernel.As[float16.Float16](w.Out.Row(pixel, w.Channels))
		for c := range out {
			result := w.combineHalves(pixel, c)
			if w.Residual.Data != nil {
				result += halfAt(w.Residual.Data, pixel*w.Residual.Pitch, c)
			}
			out[c] = float16.Fromfloat32(w.Clamp.Apply(result))
		}
	}
}

func (w *Window) combineHalves(pixel, channel int) (result float32) {
	switch {
	case w.Kind == Convolve:
		result = halfAt(w.Bias, 0, channel)
	case len(w.Taps) == 0:
		return lowestHalf
	default:
		result = float32(math.Inf(-1))
	}

	for _, t := range w.Taps {
		x := halfAt(w.In.Data, pixel*w.In.Pitch+t.In, channel)
		if w.Kind == Convolve {
			result = float16.Fromfloat32(result + x*halfAt(w.Weights, t.Weights, channel)).Float32()
		} else {
			result = max(result, x)
		}
	}
	return result
}

const lowestHalf = -65504

// halfAt returns the half so many places after a pair.
func halfAt(pairs []float32, pair, half int) float32 {
	return kernel.As[float16.Float16](pairs[pair:])[half].Float32()
}
