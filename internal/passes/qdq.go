package passes

import (
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// Importers write a quantised operator in the QDQ form: Dequantise, the float operator, Quantise. The rules here move
// those nodes until they lie next to the products that qdqfusion.go fuses them into, and lower the rest.

// isQuantised reports whether the passes for quantised models have anything to do.
func isQuantised(g *ir.Graph) bool {
	return slices.ContainsFunc(g.Nodes, func(n *ir.Node) bool {
		switch op := n.Op.(type) {
		case ir.Quantise, ir.Dequantise, ops.IntegerProduct:
			return true
		case ir.ControlFlow:
			return slices.ContainsFunc(op.Subgraphs(), isQuantised)
		}
		return false
	})
}

// onlySelects reports whether each element of an op's output is one of its first input, whatever their type.
func onlySelects(op ir.Op) bool {
	switch op := op.(type) {
	case ir.Viewer, ops.Gather, ops.GatherElements, ops.GatherND:
		return true
	case ops.Pool:
		return !op.Average
	}
	return false
}

// convertToUnsigned gives each int8 value that the model quantises a uint8 equivalent, greater by 128, and lets the
// readers that do not care take that. The dot products of x86 multiply unsigned by signed bytes, and weights can be
// converted at load.
func convertToUnsigned(r *rewriter, op ir.Op, in []*ir.Value) *ir.Value {
	raised := func(zero *ir.Value) *ir.Value {
		zero = r.Cast(quantOperands{zero: zero}.zeroPointOr(tensor.Int8), tensor.Int16)
		return r.Cast(r.Map(ir.Add, zero, ir.Scalar(tensor.Int16, 128)), tensor.Uint8)
	}
	if q, ok := op.(ir.Quantise); ok && q.To == tensor.Int8 {
		signed := r.emit(op, in...)
		r.unsigned[signed] = r.emit(ir.Quantise{Granularity: q.Granularity, To: tensor.Uint8}, in[0], in[1],
			raised(input(in, 2)))
		return signed
	}
	if r.unsigned[input(in, 0)] == nil {
		return nil
	}

	unsigned := slices.Clone(in)
	unsigned[0] = r.unsigned[in[0]]
	switch op.(type) {
	case ir.Dequantise:
		return r.emit(op, unsigned[0], in[1], raised(input(in, 2)))
	case ops.IntegerProduct:
		unsigned[ops.IntegerInputZeroPoint] = raised(in[ops.IntegerInputZeroPoint])
		return r.emit(op, unsigned...)
	case ops.Concat:
		for i, v := range in {
			unsigned[i] = r.unsigned[v]
			if unsigned[i] == nil {
				return nil
			}
		}
	default:
		if !onlySelects(op) {
			return nil
		}
	}
	signed := r.emit(op, in...)
	r.unsigned[signed] = r.emit(op, unsigned...)
	return signed
}

// sinkDequantise moves integers, and takes their maxima, before they are dequantised.
func sinkDequantise(r *rewriter, op ir.Op, in []*ir.Value) *ir.Value {
	c, ok := dequantisedFrom(input(in, 0))
	if !ok || !c.hasKnownSize() {
		return nil
	}
	moved := append([]*ir.Value{c.x}, in[1:]...)
	switch op := op.(type) {
	case ops.Transpose:
		if rank := c.x.Rank(); !c.isPerTensor() && rank > 0 {
			return transposeQuantised(r, op, c)
		}
	case ops.Gather: // from a table with a scale for each row
		gathersRows := c.x.Rank() == 2 && (op.Axis+2)%2 == 0
		if gathersRows && c.BlockSize == 0 && c.variesOnlyAlong(op.Axis) && !c.isPerTensor() {
			return gatherRows(r, op, c, in[1])
		}
	case ops.Pad:
		value, known := soleElement(input(in, 2))
		padsWithZeros := input(in, 2) == nil || known && value == 0
		if c.isPerTensor() && padsWithZeros {
			zero := r.emit(ops.Reshape{}, c.zeroPointOr(c.x.Type), ir.Ints[int]())
			return c.dequantise(r, r.emit(op, c.x, in[1], zero, input(in, 3)))
		}
	case ops.Pool:
		if scale, _ := soleElement(c.scale); !(scale > 0) || !hasNoEmptyWindow(op) {
			return nil
		}
	}
	if !onlySelects(op) || !c.isPerTensor() {
		return nil
	}
	return c.dequantise(r, r.emit(op, moved...))
}

// transposeQuantised transposes integers that have per-axis or per-block parameters, and then dequantises them.
func transposeQuantised(r *rewriter, op ops.Transpose, c quantOperands) *ir.Value {
	rank := c.x.Rank()
	c.Axis = slices.Index(op.Resolve(rank), (c.Axis+rank)%rank)
	transposeBlocks := func(v *ir.Value) *ir.Value {
		if v == nil || c.BlockSize == 0 || v.Len() == 1 {
			return v
		}
		return r.emit(op, v)
	}
	c.scale, c.zero = transposeBlocks(c.scale), transposeBlocks(c.zero)
	return c.dequantise(r, r.emit(op, c.x))
}

// hasNoEmptyWindow reports whether every window holds an element of the input. The largest of none depends on the type.
func hasNoEmptyWindow(p ops.Pool) bool {
	for i, pad := range p.Pads {
		if pad >= p.Size[i%len(p.Size)] {
			return false
		}
	}
	return len(p.Dilations) == 0 || slices.Max(p.Dilations) == 1
}

// gatherRows gathers quantised rows with their scales and zero points, and dequantises only those.
func gatherRows(r *rewriter, op ops.Gather, c quantOperands, indices *ir.Value) *ir.Value {
	if c.scale.Type != tensor.Float32 {
		return nil
	}
	picked := func(v *ir.Value) *ir.Value {
		if v.Len() == 1 {
			return r.Cast(r.emit(ops.Reshape{}, v, ir.Ints[int]()), tensor.Float32)
		}
		return r.Cast(r.emit(ops.Unsqueeze{}, r.emit(ops.Gather{}, v, indices), ir.Ints(-1)), tensor.Float32)
	}
	return r.emit(ir.Map{Func: ir.Dequantised}, r.emit(op, c.x, indices), picked(c.scale),
		picked(c.zeroPointOr(c.x.Type)))
}

// hoistQuantise quantises values before they are rearranged or joined, where that can become part of what makes them.
// It also cancels a Quantise against the Dequantise before it.
func hoistQuantise(r *rewriter, op ir.Op, in []*ir.Value) *ir.Value {
	q, ok := op.(ir.Quantise)
	to := quantOperands{q.Granularity, input(in, 0), input(in, 1), input(in, 2)}
	if !ok || !to.isPerTensor() || to.x.Node == nil {
		return nil
	}
	if from, ok := dequantisedFrom(to.x); ok {
		if from.x.Type == q.To && isExactRoundTrip(from, to) {
			return from.x
		}
		return nil
	}

	moved := slices.Clone(to.x.Node.Inputs)
	parts := 1 // the inputs that are data
	switch to.x.Node.Op.(type) {
	case ops.Concat:
		parts = len(moved)
	case ops.Reshaper, ops.Transpose:
	default:
		return nil
	}
	if r.uses[to.x] > 1 {
		return nil
	}
	for i, part := range moved[:parts] {
		moved[i] = r.add(op, part, to.scale, to.zero)
	}
	return r.emit(to.x.Node.Op, moved...)
}

// isExactRoundTrip reports whether dequantising integers, and quantising them to the same type, gives them back. That
// needs equal parameters, and a real type that neither rounds the integers nor overflows or underflows with the scale.
func isExactRoundTrip(from, to quantOperands) bool {
	same := func(a, b *ir.Value) bool {
		x, knownA := soleElement(a)
		y, knownB := soleElement(b)
		return knownA && knownB && x == y
	}
	typ := from.x.Type
	scale, _ := soleElement(to.scale)
	isExact := typ.Bits() <= 16 && !ir.Is16BitFloat(to.x.Type) && scale > 1e-30 && scale < 1e30
	return isExact && same(from.scale, to.scale) && same(from.zeroPointOr(typ), to.zeroPointOr(typ))
}

// lowerQuantisation turns what is left of Quantise and Dequantise into element-wise functions, which can be fused.
func lowerQuantisation(r *rewriter, op ir.Op, in []*ir.Value) *ir.Value {
	c := quantOperands{x: input(in, 0), scale: input(in, 1), zero: input(in, 2)}
	m := ir.Map{Func: ir.Dequantised}
	switch op := op.(type) {
	case ir.Quantise:
		if op.To.Bits() > 16 {
			return nil
		}
		c.Granularity = op.Granularity
		m = ir.Map{Func: ir.Quantised, To: op.To}
	case ir.Dequantise:
		c.Granularity = op.Granularity
	default:
		return nil
	}
	if c.scale.Type != tensor.Float32 {
		return nil
	}
	scale, zero := c.broadcastable(r, c.scale), c.broadcastable(r,
		r.Cast(c.zeroPointOr(tensor.Float32), tensor.Float32))
	if scale == nil || zero == nil {
		return nil
	}
	return r.emit(m, c.x, scale, zero)
}

func isDynamicQuantise(op ir.Op) bool {
	_, ok := op.(ops.DynamicQuantise)
	return ok
}

// quantisedDynamically adds the ops.DynamicQuantise of a value, unless it has one.
func (r *rewriter) quantisedDynamically(x *ir.Value) []*ir.Value {
	if made := r.quantised[x]; made == nil || r.isGone(made[0]) {
		r.quantised[x] = r.AddAll(ops.DynamicQuantise{}, x)
	}
	return r.quantised[x]
}
