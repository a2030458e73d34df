package passes

import (
	"cmp"
	"math"
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/pages"
	"github.com/anylane/anylane/tensor"
)

// foldPad lets a convolution do the padding with zeros that comes before it, or before its transpose.
func foldPad(r *rewriter, op ir.Op, in []*ir.Value) *ir.Value {
	integer, quantised := op.(ops.IntegerProduct)
	zero, zeroIsKnown := 0.0, true
	if quantised {
		op = integer.Op
		zero, zeroIsKnown = soleElement(in[ops.IntegerInputZeroPoint])
	}
	conv, ok := op.(ops.Conv)
	if !ok || !zeroIsKnown || conv.AutoPad != ops.ExplicitPads || conv.CeilMode {
		return nil
	}

	x := in[0]
	transpose, transposeInputs, transposed := producer[ops.Transpose](x)
	if transposed {
		x = transposeInputs[0]
	}
	pad, padInputs, padded := producer[ops.Pad](x)
	if !padded || pad.Border != ops.BorderConstant {
		return nil
	}
	fill := cmp.Or(input(padInputs, 2), ir.Scalar(x.Type, 0))
	before, after, known, _ := pad.Amounts(infos(padInputs))
	if !known || !isScalarEqualTo(fill, padInputs[0], zero) {
		return nil
	}
	if transposed {
		perm := transpose.Resolve(x.Rank())
		before, after = ir.Permute(before, perm), ir.Permute(after, perm)
	}
	pads := spatialPads(before, after)
	if pads == nil {
		return nil
	}

	for i, own := range conv.Pads {
		pads[i] += own
	}
	conv.Pads = pads
	op = conv
	if quantised {
		op = ops.IntegerProduct{Op: conv}
	}
	x = padInputs[0]
	if transposed {
		x = r.add(transpose, x)
	}
	return r.add(op, append([]*ir.Value{x}, in[1:]...)...)
}

// spatialPads returns the pads of a channels-last value as a convolution lists them, or nil if one cannot take them.
func spatialPads(before, after []int) []int {
	last := len(before) - 1
	if before[0] != 0 || after[0] != 0 || before[last] != 0 || after[last] != 0 {
		return nil
	}
	pads := slices.Concat(before[1:last], after[1:last])
	if slices.Min(pads) < 0 || slices.Max(pads) > math.MaxInt16 {
		return nil
	}
	return pads
}

// foldAffine folds a constant scale or shift of each channel, such as a batch norm, into the parameters of the
// convolution, product or norm before it.
func foldAffine(r *rewriter, op ir.Op, in []*ir.Value) *ir.Value {
	m, ok := op.(ir.Map)
	if !ok || m.Func.Arity() != 2 || in[0].Type != tensor.Float32 {
		return nil
	}
	x, c := in[0], in[1]
	if m.Func == ir.Add || m.Func == ir.Mul {
		x, c = constantLast(in)
	}
	if x.Node == nil || r.uses[x] != 1 {
		return nil
	}
	switch x.Node.Op.(type) {
	case ops.Conv, ops.ConvTranspose, ops.MatMul, ops.Norm, ops.GroupNorm:
	default:
		return nil
	}

	// The number of channels may be one that the file only claims.
	if c.Const == nil || x.Dim(-1) == ir.Unknown || !r.budget.reserve(8*float64(x.Dim(-1))) {
		return nil
	}
	values, ok := perChannel(c, x)
	if !ok || len(values) == 0 {
		return nil
	}
	for i, v := range values {
		switch m.Func {
		case ir.Sub:
			values[i] = -v
		case ir.Div:
			values[i] = 1 / v
		}
	}
	if slices.ContainsFunc(values, func(v float64) bool { return !(math.Abs(v) <= math.MaxFloat32) }) {
		return nil
	}

	r.Label = x.Node.Name
	var folded *ir.Value
	// A product may flush denormal numbers, which would lose an epsilon or a tiny scale. A scale that is tiny in only
	// some channels marks dead ones, and is folded all the same: left apart, it would be slow.
	switch {
	case (m.Func == ir.Add || m.Func == ir.Sub) && !ir.HasDenormal(c.Const):
		folded = foldShift(r, x.Node, values)
	case (m.Func == ir.Mul || m.Func == ir.Div) && max(slices.Max(values), -slices.Min(values)) >= leastFoldedScale:
		folded = foldScale(r, x.Node, values)
	}
	if folded != nil && r.refs != nil {
		r.refs.rebuilt = append(r.refs.rebuilt, x)
	}
	return folded
}

// leastFoldedScale leaves ordinary weights normal numbers.
const leastFoldedScale = 0x1p-64

// foldShift returns n with a shift added to its bias, or nil if it cannot have one.
func foldShift(r *rewriter, n *ir.Node, shift []float64) *ir.Value {
	switch n.Op.(type) {
	case ops.Conv, ops.ConvTranspose, ops.Norm, ops.GroupNorm:
		if bias := n.Input(2); bias == nil || bias.Const != nil {
			return r.add(n.Op, n.Inputs[0], n.Input(1), combined(bias, shift, func(b, s float64) float64 { return b + s }))
		}
	}
	return nil
}

// foldScale returns n with its weights and its bias scaled, or nil if they are not constants.
func foldScale(r *rewriter, n *ir.Node, scale []float64) *ir.Value {
	weights, bias := n.Input(1), n.Input(2)
	if weights != nil && weights.Const == nil || bias != nil && bias.Const == nil {
		return nil
	}
	if bias != nil && becomesDenormal(bias, scale) {
		return nil
	}
	if weights != nil && !r.budget.reserve(float64(weights.Len())) {
		return nil
	}

	product := func(a, b float64) float64 { return a * b }
	switch n.Op.(type) {
	case ops.Norm, ops.GroupNorm:
		weights = combined(weights, scale, product)
	case ops.Conv, ops.ConvTranspose:
		r.refs.markWeightsLastRead(n.Outputs[0], weights)
		weights = scaleWeights(r, weights, scale, weights.Len()/len(scale))
	case ops.MatMul:
		if weights.Rank() != 2 {
			return nil
		}
		r.refs.markWeightsLastRead(n.Outputs[0], weights)
		return r.add(n.Op, n.Inputs[0], scaleWeights(r, weights, scale, 1))
	default:
		return nil
	}
	if bias != nil {
		bias = combined(bias, scale, product)
	}
	return r.add(n.Op, n.Inputs[0], weights, bias)
}

// becomesDenormal reports whether the scaled bias would be an epsilon that a product flushes: not all zeros, and with no
// normal number.
func becomesDenormal(bias *ir.Value, scale []float64) bool {
	largest := 0.0
	for i, b := range ir.ToFloat64(bias.Const) {
		largest = max(largest, math.Abs(b*scale[i]))
	}
	return largest > 0 && largest < 0x1p-126
}

// combined returns the vector of f(old, value), or just the values when there is no old one.
func combined(old *ir.Value, values []float64, f func(a, b float64) float64) *ir.Value {
	t := ir.Zeros(tensor.Float32, len(values))
	values = slices.Clone(values)
	if old != nil {
		for i, v := range ir.ToFloat64(old.Const) {
			values[i] = f(v, values[i])
		}
	}
	ir.StoreFloats(t, values)
	return ir.Const(t)
}

// scaleWeights multiplies each run of weights by the next scale, cycling through the scales. It reads the weights a
// window at a time, so that they need not stay resident.
func scaleWeights(r *rewriter, weights *ir.Value, scale []float64, run int) *ir.Value {
	t := r.load.NewTensor(tensor.Float32, weights.Shape...)
	to := ir.Elements[float32](t)
	channel, leftInRun := 0, run
	for window := range slices.Chunk(weights.Const.Bytes(), pages.ResidentWindow) {
		from := ir.Elements[float32](ir.Borrow(tensor.Float32, window, len(window)/4))
		for len(from) > 0 {
			n, factor := min(leftInRun, len(from)), float32(scale[channel])
			for i, w := range from[:n] {
				to[i] = w * factor
			}
			from, to = from[n:], to[n:]

			leftInRun -= n
			if leftInRun == 0 {
				leftInRun = run
				channel++
			}
			if channel == len(scale) {
				channel = 0
			}
		}
		pages.MarkRead(window)
		pages.Discard(window)
	}
	return ir.Const(t)
}
