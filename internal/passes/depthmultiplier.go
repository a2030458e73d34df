package passes

import (
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
)

// largestDepthMultiplier is the most filters for each channel that would leave a product's vectors mostly empty.
const largestDepthMultiplier = 4

// repeatChannels is the rule for a depthwise convolution with several filters for each channel. It repeats each channel of the
// input, so that each has one filter, as the depthwise kernels need.
func repeatChannels(r *rewriter, op ir.Op, in []*ir.Value) *ir.Value {
	product, isInteger := op.(ops.IntegerProduct)
	conv, ok := op.(ops.Conv)
	if isInteger {
		conv, ok = product.Op.(ops.Conv)
	}
	if !ok || conv.Groups == 1 || in[1].Dim(-1) != 1 || in[0].Dim(-1) != conv.Groups {
		return nil
	}
	filters := in[1].Dim(0)
	multiplier := filters / conv.Groups
	if multiplier < 2 || multiplier > largestDepthMultiplier {
		return nil
	}

	x := in[0]
	repeated := r.emit(ops.Expand{}, r.emit(ops.Unsqueeze{}, x, ir.Ints(-1)), ir.Ints(multiplier))
	repeated = r.emit(ops.Reshape{}, repeated, ir.Ints(append(make([]int, x.Rank()-1), filters)...))
	conv.Groups = filters
	op = conv
	if isInteger {
		product.Op = conv
		op = product
	}
	return r.emit(op, slices.Concat([]*ir.Value{repeated}, in[1:])...)
}
