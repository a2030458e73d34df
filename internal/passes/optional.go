package passes

import (
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// This file readies the primitives that not every device has: look-ups of block-quantised embeddings, products with a
// codebook, and overlap-add.

// A tableIndex lists the block-quantised weights of a graph and of its subgraphs.
type tableIndex struct {
	products    map[*tensor.Tensor]ops.BlockQuantisedMatMul // by their quantised weights
	hasOptional bool                                        // primitives
}

func (x *tableIndex) add(g *ir.Graph) {
	for _, n := range g.Nodes {
		switch op := n.Op.(type) {
		case ops.BlockQuantisedMatMul:
			x.products[n.Inputs[1].Const] = op
		case ops.BlockQuantisedGather, ops.CodebookMatMul, ops.OverlapAdd:
			x.hasOptional = true
		case ir.ControlFlow:
			for _, inner := range op.Subgraphs() {
				x.add(inner)
			}
		}
	}
}

// lowerOptional ties each ops.BlockQuantisedGather to the product that shares its table. What the device does not run
// becomes a formula of other primitives.
func lowerOptional(load ir.Load, g *ir.Graph, deviceRuns func(*ir.Node) bool) (*ir.Graph, error) {
	index := tableIndex{products: map[*tensor.Tensor]ops.BlockQuantisedMatMul{}}
	index.add(g)
	if !index.hasOptional {
		return g, nil
	}

	return rewrite(load, g, newConstantBudget(g), func(r *rewriter, op ir.Op, in []*ir.Value) *ir.Value {
		switch op := op.(type) {
		case ops.BlockQuantisedGather:
			if !deviceRuns(r.candidate(op, in)) {
				return gatherByFormula(r, op.Table, in)
			}
			op.Table.Int8Activations = index.products[in[1].Const].Int8Activations
			return r.emit(op, in...)
		case ops.CodebookMatMul:
			if !deviceRuns(r.candidate(op, in)) {
				return multiplyByDequantised(r, op, in)
			}
		case ops.OverlapAdd:
			if !deviceRuns(r.candidate(op, in)) {
				return overlapAddByScatter(r, op, in[0])
			}
		}
		return nil
	})
}

// multiplyByDequantised gives a product float32 weights, if they are constants and the budget allows.
func multiplyByDequantised(r *rewriter, op ops.CodebookMatMul, in []*ir.Value) *ir.Value {
	columns := in[1].Dim(0)
	if in[1].Const == nil || in[2].Const == nil || !r.budget.reserve(float64(columns)*float64(op.Depth)) {
		return nil
	}

	dequantised := r.load.NewTensor(tensor.Float32, columns, op.Depth)
	for column := range columns {
		quantised, scales := in[1].Const.Bytes()[column*in[1].Dim(1):], ir.Elements[float32](in[2].Const)[column*in[2].Dim(1):]
		weights := ir.Elements[float32](dequantised)[column*op.Depth:][:op.Depth]
		for k := range weights {
			weights[k] = op.Weight(quantised, scales, k)
		}
	}
	y := r.Add(ops.MatMul{}, r.Cast(in[0], tensor.Float32), r.Add(ops.Transpose{}, ir.Const(dequantised)))
	return r.Cast(y, in[0].Type)
}

// gatherByFormula gathers the bytes, the scales and the zero points of each embedding, and dequantises only those.
func gatherByFormula(r *rewriter, table ops.BlockQuantisedMatMul, in []*ir.Value) *ir.Value {
	integer := func(n int) *ir.Value { return ir.Scalar(tensor.Int64, float64(n)) }
	given, count := r.Cast(in[0], tensor.Int64), in[1].Dim(0)
	inRange := r.Map(ir.And, r.Map(ir.Less, integer(-count-1), given), r.Map(ir.Less, given, integer(count)))
	indices := r.Map(ir.Where, inRange, given, integer(0))

	// The last three axes are the block, the byte within it, and the weight within that.
	gather := func(v *ir.Value) *ir.Value {
		return r.Add(ops.Gather{}, r.Add(ops.Reshape{}, v, ir.Ints(count, table.Blocks(), -1, 1)), indices)
	}
	weights := gather(in[1])
	if table.Bits == 4 {
		shifted := r.Map(ir.ShiftRight, weights, ir.Const(tensor.Of([]uint8{0, 4}, 2)))
		weights = r.Map(ir.And, shifted, ir.Scalar(tensor.Uint8, 15))
	}
	zeroPoints := commonElement(in[3])
	if zeroPoints == nil {
		zeroPoints = gather(in[3])
	}

	y := r.Map(ir.Mul, r.Map(ir.Sub, r.Cast(weights, tensor.Float32), zeroPoints), gather(in[2]))
	y = r.Map(ir.Where, r.Add(ops.Unsqueeze{}, inRange, ir.Ints(-3, -2, -1)), y, ir.Scalar(tensor.Float32, 0))
	shape := r.Add(ops.Concat{}, r.Add(ir.ShapeOf{}, given), ir.Ints(table.Depth))
	return r.Add(ops.Reshape{AllowZero: true}, y, shape)
}

// commonElement returns a scalar for a float32 constant whose elements are all equal, and otherwise nil.
func commonElement(v *ir.Value) *ir.Value {
	if v.Const.Len() == 0 {
		return nil
	}
	elements := ir.Elements[float32](v.Const)
	for _, e := range elements {
		if e != elements[0] {
			return nil
		}
	}
	return ir.Scalar(tensor.Float32, float64(elements[0]))
}
