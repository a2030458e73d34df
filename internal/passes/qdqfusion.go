package passes

import (
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/pages"
	"github.com/anylane/anylane/tensor"
)

// mostIntegerDepth is the most terms for which a sum of products of 8-bit differences surely fits in an int32.
const mostIntegerDepth = 1 << 31 / (255 * 255)

// fuseQuantisedProduct computes a product of dequantised values on the integers themselves. Where only the weights are
// quantised, those of a matrix product stay so. Others are dequantised now, since they are packed as float32.
func fuseQuantisedProduct(r *rewriter, op ir.Op, in []*ir.Value) *ir.Value {
	switch op.(type) {
	case ops.Conv, ops.MatMul:
		if v := integerProduct(r, op, in); v != nil {
			return v
		}
	case ops.ConvTranspose, ops.Norm:
	default:
		return nil
	}
	if _, ok := op.(ops.MatMul); ok {
		return blockQuantisedProduct(r, in)
	}
	if wide := dequantiseConstants(r, in); !slices.Equal(wide, in) {
		return r.emit(op, wide...)
	}
	return nil
}

// dequantiseRecurrentWeights returns the inputs of an op, with real weights if it is a recurrent layer, since those are packed as
// float32. It is not a rule, because no rule is offered an op with several outputs.
func dequantiseRecurrentWeights(r *rewriter, op ir.Op, in []*ir.Value) []*ir.Value {
	if _, isRecurrent := op.(ops.Recurrent); isRecurrent {
		return dequantiseConstants(r, in)
	}
	return in
}

// dequantiseConstants replaces each dequantised constant by its real values.
func dequantiseConstants(r *rewriter, in []*ir.Value) []*ir.Value {
	in = slices.Clone(in)
	for i, v := range in {
		if c, ok := dequantisedFrom(v); ok && c.x.Const != nil && r.budget.reserve(float64(v.Len())) {
			if real := c.constant(); real != nil {
				in[i] = real
			}
		}
	}
	return in
}

// integerProduct returns an ops.IntegerProduct if both operands are dequantised from 8 bits, and the weights are
// constant.
func integerProduct(r *rewriter, op ir.Op, in []*ir.Value) *ir.Value {
	x, left := dequantisedFrom8Bit(in[0])
	w, right := dequantisedFrom8Bit(in[1])
	if !left || !right || w.x.Const == nil || w.x.Len() == 0 || w.x.Rank() < 2 {
		return nil
	}
	axis, depth := -1, w.x.Dim(-2)
	if _, conv := op.(ops.Conv); conv {
		axis, depth = 0, w.x.Shape[1:].Len()
	}
	if !x.isPerTensor() || !w.variesOnlyAlong(axis) || depth > mostIntegerDepth {
		return nil
	}

	flat := func(v *ir.Value) *ir.Value { return r.emit(ops.Reshape{}, v, ir.Ints(-1)) }
	return r.emit(ops.IntegerProduct{Op: op}, x.x, w.x, x.zeroPointOr(x.x.Type), flat(w.zeroPointOr(w.x.Type)),
		r.Map(ir.Mul, flat(x.scale), flat(w.scale)), input(dequantiseConstants(r, in[2:]), 0))
}

// blockQuantisedProduct keeps the weights of a matrix product in 8 bits, or in 4 if their values span no more.
func blockQuantisedProduct(r *rewriter, in []*ir.Value) *ir.Value {
	w, ok := dequantisedFrom8Bit(in[1])
	if !ok || w.x.Rank() != 2 || w.x.Const == nil || w.x.Len() == 0 || w.scale.Const == nil ||
		w.zeroPointOr(w.x.Type).Const == nil {
		return nil
	}
	depth, columns := w.x.Dim(0), w.x.Dim(1)
	op := ops.BlockQuantisedMatMul{Bits: 8, Depth: depth, BlockSize: depth}
	if w.BlockSize > 0 && (w.Axis+2)%2 == 0 {
		op.BlockSize = w.BlockSize
	} else if !w.variesOnlyAlong(1) {
		return nil
	}
	// A byte for each weight, and a scale and a zero point for each block.
	if !r.budget.reserve(float64(columns) * (float64(depth)/4 + 2*float64(op.Blocks()))) {
		return nil
	}

	packed, bits, offset := packColumns(r.load, w.x.Const)
	op.Bits = bits
	blocks := op.Blocks()
	byColumn := func(v *ir.Value, shift float64) *ir.Value {
		given, all := ir.ToFloat64(v.Const), pages.Make[float32](columns*blocks)
		for i := range all {
			column, block := i/blocks, i%blocks
			all[i] = float32(given[(block*columns+column)%len(given)] + shift)
		}
		return ir.Const(tensor.Of(all, columns, blocks))
	}
	return r.emit(op, in[0], ir.Const(packed), byColumn(w.scale, 0), byColumn(w.zeroPointOr(w.x.Type), offset))
}

// packColumns packs each column of an 8-bit matrix into a row of unsigned values of 4 or 8 bits. Every value has the
// offset added, which makes the smallest 0.
func packColumns(load ir.Load, weights *tensor.Tensor) (packed *tensor.Tensor, bits int, offset float64) {
	given := weights.Bytes()
	sign := byte(0) // flipping this bit adds 128 to an int8
	if weights.Type() == tensor.Int8 {
		sign = 0x80
	}
	least, most := byte(255), byte(0)
	for _, q := range given {
		least, most = min(least, q^sign), max(most, q^sign)
	}
	bits = 8
	if most-least < 16 {
		bits = 4
	}

	depth, columns := weights.Shape()[0], weights.Shape()[1]
	rowBytes := (depth*bits + 7) / 8
	packed = load.NewTensor(tensor.Uint8, columns, rowBytes)
	rows := packed.Bytes()
	for k := range depth {
		for n, q := range given[k*columns:][:columns] {
			rows[n*rowBytes+k*bits/8] |= (q ^ sign - least) << (k * bits % 8)
		}
	}
	pages.MarkRead(given)
	return packed, bits, float64(sign) - float64(least)
}

// foldIntegerScale gives an integer product the scale by which its sums are multiplied, and the bias that is then
// added.
func foldIntegerScale(r *rewriter, op ir.Op, in []*ir.Value) *ir.Value {
	if !isFunc(op, ir.Mul) && !isFunc(op, ir.Add) || in[0].Type != tensor.Float32 {
		return nil
	}
	for i, x := range in {
		other, sums := in[1-i], x
		if cast := argumentsOf(ir.Cast, x); cast != nil && isFunc(op, ir.Mul) {
			sums = cast[0]
		}
		product, operands, ok := producer[ops.IntegerProduct](sums)
		if !ok || r.uses[x] > 1 || r.uses[sums] > 1 || other.Unranked || other.Rank() > max(x.Rank(), 0) {
			continue
		}

		channels := product.Channels(operands[ops.IntegerWeights].Info)
		eachChannel := channels != ir.Unknown && other.Len() == channels && other.Dim(-1) == channels
		filled := append(slices.Clone(operands), nil, nil)[:ops.IntegerBias+1]
		slot := ops.IntegerScale
		if isFunc(op, ir.Add) {
			slot = ops.IntegerBias
		}
		if filled[slot] == nil && (eachChannel || other.Len() == 1 && slot == ops.IntegerScale) {
			filled[slot] = r.emit(ops.Reshape{}, other, ir.Ints(-1))
			r.Label = sums.Node.Name
			return r.emit(product, filled...)
		}
	}
	return nil
}
