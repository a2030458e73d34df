package ref

import (
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/pages"
	"github.com/anylane/anylane/tensor"
)

const (
	// foldGrowth is the size in bytes up to which a result may be larger than the constants that it replaces. It
	// admits position tables and masks, but never lets a weight be widened or a small file fill memory.
	foldGrowth = 16 << 10
	// tableGrowth is the same for a bank of filters, which a product can then prepack, and for the masks of windowed
	// attention. indexGrowth is for the indices that make those.
	tableGrowth, indexGrowth = 1 << 20, 256 << 10
	// foldFlops keeps the folding of one node, in plain Go, well under a second.
	foldFlops = 2e8
	// A product of more than leastFastFlops goes to the load's Multiplier, whose operations count as fastShare of one here.
	// Without vector units that may take seconds, but so would each run.
	leastFastFlops, fastShare = 4e6, 1.0 / 32
)

// isFastProduct reports whether a load's Multiplier would fold a node, as it does DeBERTa's projections of its relative positions.
func isFastProduct(load ir.Load, n *ir.Node) bool {
	_, isProduct := n.Op.(ops.MatMul)
	return isProduct && load.Multiply != nil && n.Inputs[0].Type == tensor.Float32 && n.Inputs[1].Rank() == 2 &&
		ir.Flops(n.Op, n.Infos(), n.Outputs[0].Shape) > leastFastFlops
}

// foldingCost is in operations of this package.
func foldingCost(load ir.Load, n *ir.Node) float64 {
	flops := ir.Flops(n.Op, n.Infos(), n.Outputs[0].Shape)
	if isFastProduct(load, n) {
		return fastShare * flops
	}
	return flops
}

// A FoldBudget limits the folding of a whole graph, in which each node might double the last. It counts bytes made and
// operations done alike.
type FoldBudget float64

// Fold is the function Fold for as long as the budget lasts.
func (b *FoldBudget) Fold(load ir.Load, n *ir.Node) []*tensor.Tensor {
	if *b < 0 {
		return nil
	}
	out, failed := fold(load, n)
	if failed { // perhaps at its last element
		*b -= FoldBudget(PeakBytes(n.Op, n.Infos()) + foldingCost(load, n))
	}
	if _, free := n.Op.(ops.Reshaper); out != nil && !free {
		*b -= FoldBudget(foldingCost(load, n))
		for _, t := range out {
			*b -= FoldBudget(len(t.Bytes()))
		}
	}
	return out
}

// Fold is for ir.Builder: it computes a node whose inputs are all constants. It leaves one that fails, so that the
// error arises only if the node is ever run.
func Fold(n *ir.Node) []*tensor.Tensor {
	out, _ := fold(ir.Load{}, n)
	return out
}

func allowedGrowth(n *ir.Node) int {
	switch op := n.Op.(type) {
	case ops.Triangles:
		return tableGrowth
	case ir.Map:
		if op.Func == ir.Sub || op.Func == ir.Where {
			return tableGrowth
		}
	case ops.Expand:
		if n.Inputs[0].Type == tensor.Int64 {
			return indexGrowth
		}
	}
	return foldGrowth
}

// fold returns no outputs for a node that is not worth folding, or that has failed.
func fold(load ir.Load, n *ir.Node) (out []*tensor.Tensor, failed bool) {
	switch n.Op.(type) {
	case ir.ControlFlow, ir.DataDependent, ir.Dequantise: // quantised weights stay quantised, however small
		return nil, false
	case ops.RoiAlign, ops.MaxRoiPool: // their work depends on the regions, and so is not in their Flops
		return nil, false
	}

	in := make([]*tensor.Tensor, len(n.Inputs))
	room := allowedGrowth(n) // the bytes that the outputs may take
	for i, v := range n.Inputs {
		if v == nil {
			continue
		}
		if v.Const == nil {
			return nil, false
		}
		in[i] = v.Const
		room += len(v.Const.Bytes())
	}
	for _, v := range n.Outputs {
		room -= v.Len() * ir.ElementSize(v.Type)
		if v.Len() == ir.Unknown || room < 0 {
			return nil, false
		}
	}
	if len(n.Outputs) == 0 || foldingCost(load, n) > foldFlops {
		return nil, false
	}

	// A view that leaves the elements in order, such as a reshape, shares its input's memory.
	if viewer, ok := n.Op.(ir.Viewer); ok && n.Outputs[0].Len() == in[0].Len() && in[0].Len() > 0 {
		shape := n.Outputs[0].Shape
		if v, _ := viewer.View(dense(in[0]), n.Infos(), shape); v.Same(ir.Dense(shape)) {
			return []*tensor.Tensor{ir.Borrow(in[0].Type(), in[0].Bytes(), shape...)}, false
		}
	}

	var err error
	if isFastProduct(load, n) {
		out = []*tensor.Tensor{load.NewTensor(tensor.Float32, n.Outputs[0].Shape...)}
		err = load.Multiply(load.Ctx(), out[0], in[0], in[1])
	} else {
		out, err = evalIn(load.Ctx(), load.Scratch, n.Op, in)
	}
	if err != nil {
		return nil, true
	}
	for _, t := range in {
		pages.MarkRead(t.Bytes())
	}
	return out, false
}
