package passes

import (
	"math"
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
)

// Operator fusion. Neighbouring element-wise nodes become one ir.Chain, which reads and writes memory once. A chain
// that follows a convolution or a product, its anchor, becomes the epilogue of an ir.Fused.

// These keep a chain's temporaries inside L1 on a CPU, and its operands within any GPU's limit on arguments.
const (
	mostLinks    = 16
	mostOperands = 8  // in memory
	mostValues   = 16 // with the constants of one element
)

// A fuser says whether a device runs a node.
type fuser func(*ir.Node) bool

// An expression is a chain with the values that it reads, none of them twice in the list.
type expression struct {
	ir.Chain
	in []*ir.Value
}

// extend appends a chain that reads the given values, of which any that is inside stands for the result so far.
// While the list of values grows, link i is referred to as ^i.
func (e *expression) extend(c ir.Chain, in []*ir.Value, inside *ir.Value) {
	base := len(e.Links)
	for _, link := range c.Links {
		args := make([]int, len(link.Args))
		for i, a := range link.Args {
			switch {
			case a >= len(in):
				args[i] = ^(base + a - len(in))
			case in[a] == inside:
				args[i] = ^(base - 1)
			default:
				if !slices.Contains(e.in, in[a]) {
					e.in = append(e.in, in[a])
				}
				args[i] = slices.Index(e.in, in[a])
			}
		}
		e.Links = append(e.Links, ir.Link{Map: link.Map, Args: args})
	}
}

// after returns e with the chain that makes v put in front of it. The first value of the result is first, if given.
func (e expression) after(v *ir.Value, c ir.Chain, in []*ir.Value, first ...*ir.Value) expression {
	joined := expression{in: first}
	joined.extend(c, in, nil)
	if len(c.Links) == 0 {
		v = nil
	}
	joined.extend(e.Chain, e.in, v)
	for _, link := range joined.Links {
		for i, a := range link.Args {
			if a < 0 {
				link.Args[i] = len(joined.in) + ^a
			}
		}
	}
	return joined
}

// reads counts the arguments that are v.
func (e expression) reads(v *ir.Value) (count int) {
	for _, link := range e.Links {
		for _, a := range link.Args {
			if a < len(e.in) && e.in[a] == v {
				count++
			}
		}
	}
	return count
}

// fuseElementwise is the rule that fuses an element-wise node with the nodes that make its inputs.
func (f fuser) fuseElementwise(r *rewriter, op ir.Op, in []*ir.Value) *ir.Value {
	chain, ok := ir.ChainOf(op)
	if !ok {
		return nil
	}
	inferred, _ := op.Infer(infos(in))
	out := &ir.Value{Info: inferred[0]}
	if isShapeArithmetic(out) { // which the planner follows node by node
		return nil
	}

	site := fusion{r, f, out}
	e := site.fuseProducers(expression{chain, in}.after(nil, ir.Chain{}, nil))
	// A value that is only dequantised waits for its reader, which may then take it from memory in 8 bits.
	if !isFunc(op, ir.Dequantised) {
		if fused := site.fuseAsEpilogue(e); fused != nil {
			return fused
		}
	}
	if len(e.Links) == len(chain.Links) {
		return nil
	}
	return r.emit(e.Chain, e.in...)
}

func isShapeArithmetic(v *ir.Value) bool {
	return !ir.IsFloat(v.Type) && v.Rank() <= 1 && v.Len() != ir.Unknown && v.Len() <= 2*ir.MaxRank
}

// A fusion is the search for the largest node that makes one value.
type fusion struct {
	*rewriter
	deviceRuns fuser
	out        *ir.Value
}

// accepts reports whether e is within the limits, and the device runs the node that holds it.
func (f fusion) accepts(e expression, op ir.Op, in []*ir.Value) bool {
	operands := slices.DeleteFunc(slices.Clone(e.in), func(v *ir.Value) bool { return v.Const.Len() == 1 })
	if len(e.Links) > mostLinks || len(operands) > mostOperands || len(e.in) > mostValues {
		return false
	}
	return f.deviceRuns(&ir.Node{Name: f.Label, Op: op, Inputs: in, Outputs: []*ir.Value{f.out}})
}

// isFusible reports whether v could be computed within e with no work done twice.
func (f fusion) isFusible(e expression, v *ir.Value) bool {
	return v.Node != nil && f.uses[v] == e.reads(v) && !isBroadcast(v.Info, f.out.Info)
}

// fuseProducers extends e backwards over the element-wise nodes that make its inputs.
func (f fusion) fuseProducers(e expression) expression {
	for i := 0; i < len(e.in); i++ {
		v := e.in[i]
		if !f.isFusible(e, v) {
			continue
		}
		before, ok := ir.ChainOf(v.Node.Op)
		if !ok {
			continue
		}
		if longer := e.after(v, before, v.Node.Inputs); f.accepts(longer, longer.Chain, longer.in) {
			e = longer
			i = -1 // its inputs are a new list
		}
	}
	return e
}

// fuseAsEpilogue appends e to the epilogue of an anchor that makes one of its inputs. It returns nil if none takes it.
func (f fusion) fuseAsEpilogue(e expression) *ir.Value {
	anchors := slices.DeleteFunc(slices.Clone(e.in), func(v *ir.Value) bool {
		return !f.isFusible(e, v) || !isAnchor(v.Node)
	})
	// The anchor with the shortest epilogue so far is tried first: a sum of two branches then follows a bare product.
	slices.SortStableFunc(anchors, func(a, b *ir.Value) int {
		return len(ir.AsFused(a.Node).Epilogue.Links) - len(ir.AsFused(b.Node).Epilogue.Links)
	})
	// In a gated MLP one product stays bare instead, which lets a GPU compute both in one launch.
	if len(anchors) == 2 && areSiblingProducts(anchors[0].Node, anchors[1].Node) {
		slices.Reverse(anchors)
	}

	for _, v := range anchors {
		fused := ir.AsFused(v.Node)
		product := v
		if len(fused.Epilogue.Links) > 0 {
			product = new(ir.Value) // stands for the anchor's own result
		}
		earlierInputs := append([]*ir.Value{product}, v.Node.Inputs[fused.AnchorInputs:]...)
		epilogue := e.after(v, fused.Epilogue, earlierInputs, product)
		fused.Epilogue = epilogue.Chain

		in := slices.Concat(v.Node.Inputs[:fused.AnchorInputs], epilogue.in[1:])
		if f.accepts(epilogue, fused, in) {
			f.Label = v.Node.Name
			return f.emit(fused, in...)
		}
	}
	return nil
}

// isAnchor reports whether a node can take an epilogue.
func isAnchor(n *ir.Node) bool {
	switch ir.AsFused(n).Anchor.(type) {
	case ops.Conv, ops.MatMul, ops.IntegerProduct, ops.BlockQuantisedMatMul, ops.CodebookMatMul, ops.GroupNorm:
		return true
	}
	return false
}

// areSiblingProducts reports whether two anchors multiply the same input by block-quantised weights.
func areSiblingProducts(a, b *ir.Node) bool {
	_, first := ir.AsFused(a).Anchor.(ops.BlockQuantisedMatMul)
	_, second := ir.AsFused(b).Anchor.(ops.BlockQuantisedMatMul)
	return first && second && a.Inputs[0] == b.Inputs[0]
}

// isBroadcast reports whether v looks to be broadcast on its way to out. Fusing would then repeat the work of making
// it.
func isBroadcast(v, out ir.Info) bool {
	for axis := -1; axis >= -out.Rank() && !v.Unranked; axis-- {
		if (axis < -v.Rank() || v.Dim(axis) == 1) && out.Dim(axis) != 1 {
			return true
		}
	}
	return false
}

// fusePowers is the rule that fuses a sum with the squares or the magnitudes that only it reads.
func (f fuser) fusePowers(r *rewriter, op ir.Op, in []*ir.Value) *ir.Value {
	sum, ok := op.(ops.Reduce)
	if !ok || sum.Kind != ops.ReduceSum || sum.NoopWithEmptyAxes || !ir.IsFloat(in[0].Type) || r.uses[in[0]] != 1 {
		return nil
	}
	fused, arguments := ops.SumOfPowers{Reduce: sum}, argumentsOf(ir.Abs, in[0])
	if factors := argumentsOf(ir.Mul, in[0]); factors != nil && factors[0] == factors[1] {
		fused.Square, arguments = true, factors
	}
	if arguments == nil {
		return nil
	}

	operands := slices.Concat(arguments[:1], in[1:])
	if !f(r.candidate(fused, operands)) {
		return nil
	}
	return r.emit(fused, operands...)
}

// fuseQuantisedMean is the rule that takes a mean of bytes, such as a global pool, without dequantising each.
func (f fuser) fuseQuantisedMean(r *rewriter, op ir.Op, in []*ir.Value) *ir.Value {
	mean, ok := op.(ops.Reduce)
	if !ok || mean.Kind != ops.ReduceMean {
		return nil
	}
	arguments := argumentsOf(ir.Dequantised, in[0])
	if arguments == nil || !ir.Is8Bit(arguments[0].Type) || arguments[0].Unranked || arguments[0].Rank() != in[0].Rank() {
		return nil
	}
	scale, hasOneScale := soleElement(arguments[1])
	zeroPoint, hasOneZeroPoint := soleElement(arguments[2])
	if !hasOneScale || !hasOneZeroPoint || !(math.Abs(scale) < math.MaxFloat32/math.MaxUint8) {
		return nil
	}

	fused, operands := ops.QuantisedMean{Reduce: mean, Scale: scale, ZeroPoint: zeroPoint}, slices.Concat(arguments[:1], in[1:])
	if !f(r.candidate(fused, operands)) {
		return nil
	}
	return r.emit(fused, operands...)
}
