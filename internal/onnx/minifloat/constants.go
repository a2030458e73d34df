package minifloat

import (
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/pages"
	"github.com/anylane/anylane/tensor"
)

// chunkElements are converted at once, so that a large weight needs no copy in float64 and its load can be cancelled.
const chunkElements = 1 << 16

// Scales are constant scales, which the rule of ir.Quantise or ir.Dequantise has accepted for their granularity.
type Scales struct {
	ir.Granularity
	Values *tensor.Tensor
}

// inOrder returns a function that gives the scale of each element of a shape in turn.
func (s Scales) inOrder(shape ir.Shape) func() float64 {
	values := ir.ToFloat64(s.Values)
	if len(values) == 1 {
		return func() float64 { return values[0] }
	}

	axis, _ := ir.NormaliseAxis(s.Axis, len(shape))
	length, inner := shape[axis], shape[axis+1:].Len()
	var outer, along, within int // the index before the axis, along it, and after it
	return func() float64 {
		at := along
		if s.BlockSize > 0 {
			at = (outer*s.Values.Shape()[axis]+along/s.BlockSize)*inner + within
		}

		within++
		if within == inner {
			within, along = 0, along+1
		}
		if along == length {
			along, outer = 0, outer+1
		}
		return values[at]
	}
}

// chunkOf returns the chunk of t that starts at an element, without a copy.
func chunkOf(t *tensor.Tensor, first int) *tensor.Tensor {
	count, width := min(chunkElements, t.Len()-first), ir.ElementSize(t.Type())
	return ir.Borrow(t.Type(), t.Bytes()[first*width:][:count*width], count)
}

// Dequantise multiplies the values of some codes by their scales, whose type the result has.
func (f Format) Dequantise(load ir.Load, codes *tensor.Tensor, scales Scales) (*tensor.Tensor, error) {
	values, nextScale := f.Values(), scales.inOrder(codes.Shape())
	result := load.NewTensor(scales.Values.Type(), codes.Shape()...)
	products := make([]float64, min(chunkElements, codes.Len()))
	for first := 0; first < codes.Len() && load.Err() == nil; first += chunkElements {
		chunk := chunkOf(codes, first).Bytes()
		for i, code := range chunk {
			products[i] = float64(values[code]) * nextScale()
		}
		ir.StoreFloats(chunkOf(result, first), products[:len(chunk)])
		pages.MarkRead(chunk)
	}
	return result, load.Err()
}

// Quantise returns the codes of x divided by its scales, in their type. It is not for E8M0.
func (f Format) Quantise(load ir.Load, x *tensor.Tensor, scales Scales, saturate bool) (*tensor.Tensor, error) {
	nextScale := scales.inOrder(x.Shape())
	result := load.NewTensor(tensor.Uint8, x.Shape()...)
	for first := 0; first < x.Len() && load.Err() == nil; first += chunkElements {
		chunk := chunkOf(x, first)
		quotients := roundedTo(scales.Values.Type(), ir.ToFloat64(chunk))
		for i := range quotients {
			quotients[i] /= nextScale()
		}

		codes := chunkOf(result, first).Bytes()
		for i, quotient := range roundedTo(scales.Values.Type(), quotients) {
			codes[i] = f.encode(quotient, saturate)
		}
		pages.MarkRead(chunk.Bytes())
	}
	return result, load.Err()
}

func roundedTo(typ tensor.Type, values []float64) []float64 {
	rounded := ir.Zeros(typ, len(values))
	ir.StoreFloats(rounded, values)
	return ir.ToFloat64(rounded)
}
