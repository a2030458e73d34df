package passes

import (
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
)

// saveLaunches applies the rewrites that pay only where each step has a large fixed cost.
func saveLaunches(load ir.Load, g *ir.Graph) (*ir.Graph, error) {
	readers := g.Readers()
	l := launchRules{readers}
	return rewrite(load, g, newConstantBudget(g), findProjections(g, readers).merge, splitIntegerScale, l.gatherRows, l.dequantiseEarly)
}

// launchRules are those that look at the readers in the old graph. They leave nested graphs alone.
type launchRules struct{ readers map[*ir.Value][]*ir.Node }

// dequantiseEarly lets a dequantisation become an epilogue where its reader could not take the bytes anyway: before a
// reduction, and as an output. Fuse holds back the bare function, and not a chain of it.
func (l launchRules) dequantiseEarly(r *rewriter, op ir.Op, in []*ir.Value) *ir.Value {
	takesFloats := func(reader *ir.Node) bool {
		if reader == nil {
			return true
		}
		_, reduces := reader.Op.(ops.Reduce)
		return reduces
	}
	if !isFunc(op, ir.Dequantised) || !slices.ContainsFunc(l.readers[r.current.Outputs[0]], takesFloats) {
		return nil
	}
	chain, _ := ir.ChainOf(op)
	return r.emit(chain, in...)
}

// scaleFactors takes apart the scale of an integer product, if it is a constant times that of a dynamically quantised input.
func scaleFactors(in []*ir.Value) (dynamic, constant *ir.Value) {
	factors := argumentsOf(ir.Mul, beforeReshapes(input(in, ops.IntegerScale)))
	if factors == nil {
		return nil, nil
	}
	dynamic, constant = constantLast(factors)
	if constant.Const == nil || dynamic.Rank() != 0 {
		return nil, nil
	}
	return dynamic, constant
}

// splitIntegerScale has the epilogue of such a product apply one factor after the other, so that no step multiplies the two.
func splitIntegerScale(r *rewriter, op ir.Op, in []*ir.Value) *ir.Value {
	if _, ok := op.(ops.IntegerProduct); !ok {
		return nil
	}
	dynamic, constant := scaleFactors(in)
	if dynamic == nil {
		return nil
	}

	operands := append(slices.Clone(in[:ops.IntegerScale]), r.emit(ops.Reshape{}, constant, ir.Ints(-1)))
	y := r.emit(ir.Map{Func: ir.Mul}, r.emit(op, operands...), dynamic)
	if bias := input(in, ops.IntegerBias); bias != nil {
		return r.emit(ir.Map{Func: ir.Add}, y, bias)
	}
	return y
}
