package layers

import (
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/clgpu/clruntime"
	"github.com/anylane/anylane/internal/clgpu/elementwise"
	"github.com/anylane/anylane/internal/clgpu/intmath"
	"github.com/anylane/anylane/internal/clgpu/kernels"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// A group norm takes three launches, so that a few large groups still fill the device: the moments of each channel in pieces of
// an image, those of each group, and an element-wise formula. That is (x − mean) · factor + bias, and then the epilogue.

// groupNormTerms are the mean, the factor and the bias.
const groupNormTerms = 3

func lowerGroupNorm(d *clruntime.Device, op ops.GroupNorm, n *ir.Node) (clruntime.Preparer, error) {
	f, in := ir.AsFused(n), n.Infos()
	chain, inputs := f.Epilogue, slices.Concat(in[:1], in[f.AnchorInputs:])
	fitsHalf := chain.KeepsHalfRange(inputs)
	for _, v := range in[1:f.AnchorInputs] {
		fitsHalf = fitsHalf && ir.FitsHalf(v.Const)
	}
	for _, first := range [groupNormTerms]ir.Func{ir.Add, ir.Mul, ir.Sub} {
		chain = elementwise.PrependOp(first, chain, len(inputs))
		inputs = slices.Insert(inputs, 1, ir.Info{Type: in[0].Type, Unranked: true})
	}

	t, err := elementwise.NewEpilogue(d, chain, inputs, false, elementwise.ArgumentBytes)
	if err != nil {
		return nil, err
	}
	reads := slices.Concat(make([]backend.Layout, f.AnchorInputs), t.InputLayouts()[1+groupNormTerms:])
	layouts := backend.Operator{InputLayouts: reads, OutputLayout: backend.Strided}
	return clruntime.Stateless(layouts, func(e *clruntime.Engine, b backend.Builder, in, out []backend.Operand) error {
		own, rest := in[:f.AnchorInputs], in[f.AnchorInputs:]
		isWide := func(o backend.Operand) bool { return o.Buffer != nil && o.Const == nil && !clruntime.IsHalf(o) }
		e.ChooseStorage(out[0], fitsHalf && !slices.ContainsFunc(rest, isWide))
		given := slices.Concat(in[:1], emitGroupMoments(e, b, op, own), rest)
		elementwise.Emit(e, b, "group_norm", t, t.BroadcastOperands(out[0], out[0].Shape, given), nil)
		return nil
	}), nil
}

// emitGroupMoments returns the terms, in a shape that broadcasts to that of the input.
func emitGroupMoments(e *clruntime.Engine, b backend.Builder, op ops.GroupNorm, in []backend.Operand) (terms []backend.Operand) {
	const pieceLength = 256 // pixels, of which a work-item then takes about eight
	x, scale, bias := in[0], optional(in, 1), optional(in, 2)
	images, pixels, channels := x.Shape[0], x.Shape.Spatial().Len(), x.Shape.Dim(-1)
	pieces := intmath.CeilDiv(pixels, pieceLength)
	partial := b.Temporary(tensor.Float32, ir.Shape{images, pieces, channels, 2})

	s := kernels.Spec{Kernel: "channel_moments"}.WithOperand('X', clruntime.StorageType(x))
	l := groupReduction(e, s, pairAccumulatorDefines, images*pieces*channels, pixels, pieceLength, channels)
	l.Ints(pieces, pieceLength)
	l.Operand(x)
	l.Operand(partial)
	b.Emit("moments", l)

	shape := slices.Repeat(ir.Shape{1}, len(x.Shape))
	shape[0], shape[len(shape)-1] = images, channels
	scale.Type, bias.Type = x.Type, x.Type
	s = kernels.Spec{Kernel: "group_moments"}.WithOperand('S', clruntime.StorageType(scale)).WithOperand('B', clruntime.StorageType(bias))
	l = groupReduction(e, s, pairAccumulatorDefines, images*op.Groups, pixels, pieces*channels/op.Groups, 1)
	l.Ints(pieces, pieceLength, op.Groups, channels/op.Groups, kernels.Flag(scale.Buffer != nil), kernels.Flag(bias.Buffer != nil))
	l.Float(op.Epsilon)
	for range groupNormTerms {
		terms = append(terms, b.Temporary(tensor.Float32, shape))
	}
	for _, o := range slices.Concat([]backend.Operand{partial, scale, bias}, terms) {
		l.Operand(o)
	}
	b.Emit("moments", l)
	return terms
}
