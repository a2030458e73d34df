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

// fuseIntegers computes a product of dequantised values on the integers themselves. Where only the weights are
// quantised, those of a matrix product stay so. Others are dequantised now, since they are packed as float32.
func fuseIntegers(r *rewriter, op ir.Op, in []*ir.Value) *ir.Value {
	switch op.(type) {
	case ops.Conv, ops.MatMul:
		if v := integerProduct(r, op, in); v != nil {
			return v
		}
	case ops.ConvTranspose, ops.Recurrent, ops.Norm:
	default:
		return nil
	}
	if _, ok := op.(ops.MatMul); ok {
		return narrowProduct(r, in)
	}
	if wide := widened(r, in); !slices.Equal(wide, in) {
		return r.emit(op, wide...)
	}
	return nil
}

// widened replaces each dequantised constant by its real values.
func widened(r *rewriter, in []*ir.Value) []*ir.Value {
	in = slices.Clone(in)
	for i, v := range in {
		if c, ok := decoded(v); ok && c.x.Const != nil && r.budget.affords(float64(v.Len())) {
			if real := c.constant(); real != nil {
				in[i] = real
			}
		}
	}
	return in
}

func integerProduct(r *rewriter, op ir.Op, in []*ir.Value) *ir.Value {
	x, left := decodedOctets(in[0])
	w, right := decodedOctets(in[1])
	if !left || !right || w.x.Const == nil || w.x.Len() == 0 || w.x.Rank() < 2 {
		return nil
	}
	axis, depth := -1, w.x.Dim(-2)
	if _, conv := op.(ops.Conv); conv {
		axis, depth = 0, w.x.Shape[1:].Len()
	}
	if !x.uniform() || !w.along(axis) || depth > mostIntegerDepth {
		return nil
	}
	flat := func(v *ir.Value) *ir.Value { return r.emit(ops.Reshape{}, v, ir.Ints(-1)) }
	return r.emit(ops.IntegerProduct{Op: op}, x.x, w.x, x.zeroOf(x.x.Type), flat(w.zeroOf(w.x.Type)),
		r.Map(ir.Mul, flat(x.scale), flat(w.scale)), input(widened(r, in[2:]), 0))
}

// narrowProduct keeps the weights of a matrix product in 8 bits, or in 4 if their codes span no more.
func narrowProduct(r *rewriter, in []*ir.Value) *ir.Value {
	w, ok := decodedOctets(in[1])
	if !ok || w.x.Rank() != 2 || w.x.Const == nil || w.x.Len() == 0 || w.scale.Const == nil ||
		w.zeroOf(w.x.Type).Const == nil {
		return nil
	}
	depth, columns := w.x.Dim(0), w.x.Dim(1)
	op := ops.BlockQuantisedMatMul{Bits: 8, Depth: depth, BlockSize: depth}
	if w.BlockSize > 0 && (w.Axis+2)%2 == 0 {
		op.BlockSize = w.BlockSize
	} else if !w.along(1) {
		return nil
	}
	// A byte for each code, and a scale and a zero point for each block.
	if !r.budget.affords(float64(columns) * (float64(depth)/4 + 2*float64(op.Blocks()))) {
		return nil
	}
	given := w.x.Const.Bytes()
	sign := byte(0)
	if w.x.Type == tensor.Int8 {
		sign = 0x80
	}
	least, most := byte(255), byte(0)
	for _, code := range given {
		least, most = min(least, code^sign), max(most, code^sign)
	}
	if most-least < 16 {
		op.Bits = 4
	}
	pitch, blocks := (depth*op.Bits+7)/8, op.Blocks()
	packed := r.load.NewTensor(tensor.Uint8, columns, pitch)
	codes := packed.Bytes()
	for k := range depth {
		for n, code := range given[k*columns:][:columns] {
			codes[n*pitch+k*op.Bits/8] |= (code ^ sign - least) << (k * op.Bits % 8)
		}
	}
	pages.MarkRead(given)
	byColumn := func(v *ir.Value, shift float64) *ir.Value {
		given, all := ir.ToFloat64(v.Const), pages.Make[float32](columns*blocks)
		for i := range all {
			all[i] = float32(given[(i%blocks*columns+i/blocks)%len(given)] + shift)
		}
		return ir.Const(tensor.Of(all, columns, blocks))
	}
	return r.emit(op, in[0], ir.Const(packed), byColumn(w.scale, 0),
		byColumn(w.zeroOf(w.x.Type), float64(sign)-float64(least)))
}

// absorbScale gives an integer product the scale by which its sums are multiplied, and the bias that is then added.
func absorbScale(r *rewriter, op ir.Op, in []*ir.Value) *ir.Value {
	if !is(op, ir.Mul) && !is(op, ir.Add) || in[0].Type != tensor.Float32 {
		return nil
	}
	for i, x := range in {
		other, sums := in[1-i], x
		if cast := result(ir.Cast, x); cast != nil && is(op, ir.Mul) {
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
		if is(op, ir.Add) {
			slot = ops.IntegerBias
		}
		if filled[slot] == nil && (eachChannel || other.Len() == 1 && slot == ops.IntegerScale) {
			r.Label, filled[slot] = sums.Node.Name, r.emit(ops.Reshape{}, other, ir.Ints(-1))
			return r.emit(product, filled...)
		}
	}
	return nil
}
