package cpu

import (
	"math"

	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// A coding is a tail that the kernel which finishes integer sums can do whole: it clamps and quantises, and may then
// dequantise, add a dequantised residual, clamp and quantise again.
type coding struct {
	kernel.Coding
	result      kernel.Result
	scale, zero float64 // of the first quantisation, which the scale and the bias of the sums take in
	residual    int     // among the inputs of the chain, or 0
}

// A chainReader takes a chain apart from its end. A value that does not match leaves it failed.
type chainReader struct {
	links  []ir.Link
	values []ir.Info
	failed bool
}

// args returns the arguments of a value if it is the result of f.
func (c *chainReader) args(value int, f ir.Func) []int {
	if i := value - len(c.values) + len(c.links); i >= 0 && c.links[i].Func == f {
		return c.links[i].Args
	}
	return nil
}

// A level is a quantisation, as if its codes were unsigned.
type level struct {
	of                     int
	scale, zero, low, high float64
}

// level reads a Quantised or a Dequantised of 8 bits with a constant scale and zero point.
func (c *chainReader) level(value int, f ir.Func) level {
	a := c.args(value, f)
	if a == nil || !isScalar(c.values[a[1]]) || !isScalar(c.values[a[2]]) {
		c.failed = true
		return level{}
	}
	codes := c.values[a[0]].Type
	if f == ir.Quantised {
		codes = c.values[value].Type
	}
	lowest, _ := ir.Bounds(codes)
	l := level{a[0], ir.Floats(c.values[a[1]].Const)[0], ir.Floats(c.values[a[2]].Const)[0] - lowest, 0, 255}
	// Beyond these scales, products of them might not fit in float32.
	c.failed = c.failed || !ir.IsOctet(codes) || !(l.scale > 1e-15 && l.scale < 1e15)
	return l
}

// quantised reads a Quantised, with any clamp before it as narrower bounds.
func (c *chainReader) quantised(value int) level {
	l := c.level(value, ir.Quantised)
	for _, f := range []ir.Func{ir.Clamp, ir.Max, ir.Min} {
		if a := c.args(l.of, f); a != nil {
			if clamp, ok := clampOf(f, ir.Permuted(c.values, a[1:])); ok {
				code := func(v float32) float64 { return min(max(math.RoundToEven(float64(v/float32(l.scale)))+l.zero, 0), 255) }
				l.of, l.low, l.high = a[0], code(clamp.Low), code(clamp.High)
				c.failed = c.failed || l.low > l.high
				break
			}
		}
	}
	return l
}

// codingOf returns a fused node's tail as a coding, or nil.
func codingOf(n *ir.Node) *coding {
	chain := ir.Unfuse(n).Tail
	if len(chain.Links) == 0 {
		return nil
	}
	values, _ := chain.Trace(tailInfos(n))
	r, c := &chainReader{links: chain.Links, values: values}, &coding{result: kernel.Codes}
	last := r.quantised(len(values) - 1)
	first := last
	if c.Signed = values[len(values)-1].Type == tensor.Int8; last.of != 0 {
		own, other := last.of, level{}
		if sum := r.args(own, ir.Add); sum != nil {
			if own, other = sum[0], r.level(sum[1], ir.Dequantised); r.args(other.of, ir.Quantised) != nil {
				own, other = sum[1], r.level(sum[0], ir.Dequantised)
			}
			c.residual = other.of
			r.failed = r.failed || other.of >= len(values)-len(chain.Links) || values[other.of].Type != tensor.Uint8
		}
		again := r.level(own, ir.Dequantised)
		first, c.result = r.quantised(again.of), kernel.Recodes
		c.Gain, c.ResidualGain = float32(again.scale/last.scale), float32(other.scale/last.scale)
		c.Shift = float32(last.zero - again.zero*float64(c.Gain) - other.zero*float64(c.ResidualGain))
		c.Least, c.Most = float32(last.low), float32(last.high)
	}
	if c.scale, c.zero, c.Low, c.High = first.scale, first.zero, float32(first.low), float32(first.high); r.failed || first.of != 0 {
		return nil
	}
	return c
}
