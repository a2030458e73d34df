package passes

import (
	"bytes"
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// leastMergedProjections are queries, keys and values. The two products of a gated MLP would lose their epilogue.
const leastMergedProjections = 3

// A projection is a product by constant weights, in float32 or dynamically quantised.
type projection struct {
	last                 *ir.Node  // the product, or the sum that adds its bias
	weights, bias        *ir.Value // the bias may be nil
	zeroPoints, scalings *ir.Value // of quantised weights
}

func (p projection) columns() int { return p.weights.Dim(1) }

// A projectionKey is what the members of a group share: the input, and how it and the weights are quantised.
type projectionKey struct {
	x, zeroPoint, scale *ir.Value
	weights             tensor.Type
}

type projectionGroup struct {
	members []projection
	merged  *ir.Value // once it has been made
}

// projectionGroups has the group of each member's last node.
type projectionGroups map[*ir.Node]*projectionGroup

func findProjections(g *ir.Graph, readers map[*ir.Value][]*ir.Node) projectionGroups {
	byKey := map[projectionKey][]projection{}
	for _, n := range g.Nodes {
		if p, key, ok := projectionOf(n, readers); ok {
			byKey[key] = append(byKey[key], p)
		}
	}

	groups := projectionGroups{}
	for _, members := range byKey {
		if len(members) < leastMergedProjections {
			continue
		}
		group := &projectionGroup{members: members}
		for _, p := range members {
			groups[p.last] = group
		}
	}
	return groups
}

func projectionOf(n *ir.Node, readers map[*ir.Value][]*ir.Node) (p projection, key projectionKey, ok bool) {
	integer, isInteger := n.Op.(ops.IntegerProduct)
	op := n.Op
	if isInteger {
		op = integer.Op
	}
	if _, ok := op.(ops.MatMul); !ok || readers[n.Outputs[0]] == nil || n.Outputs[0].Type != tensor.Float32 {
		return p, key, false
	}
	p, key = projection{last: n, weights: n.Inputs[1]}, projectionKey{x: n.Inputs[0], weights: n.Inputs[1].Type}
	if p.weights.Const.Len() == 0 || p.weights.Rank() != 2 || p.columns()%8 != 0 { // eight keep each slice aligned
		return p, key, false
	}

	if isInteger {
		p.zeroPoints, p.bias = n.Inputs[ops.IntegerWeightsZeroPoint], n.Input(ops.IntegerBias)
		key.zeroPoint = n.Inputs[ops.IntegerInputZeroPoint]
		key.scale, p.scalings = scaleFactors(n.Inputs)
		return p, key, key.scale != nil && p.zeroPoints.Const != nil && (p.bias == nil || p.bias.Const != nil)
	}
	if next := readers[n.Outputs[0]]; len(next) == 1 && next[0] != nil && isFunc(next[0].Op, ir.Add) {
		if _, bias := constantLast(next[0].Inputs); bias.Const != nil && slices.Equal(bias.Shape, ir.Shape{p.columns()}) {
			p.last, p.bias = next[0], bias
		}
	}
	return p, key, true
}

// merge is the rule that makes one product of a group. Each member becomes a slice of its result.
func (groups projectionGroups) merge(r *rewriter, op ir.Op, in []*ir.Value) *ir.Value {
	group := groups[r.current]
	if group == nil {
		return nil
	}
	if isFunc(op, ir.Add) {
		product, _ := constantLast(in)
		if product.Const != nil { // it has been folded in this pass
			return nil
		}
		op, in = ops.MatMul{}, product.Node.Inputs
	}
	if group.merged == nil {
		group.merged = group.multiply(r, op, in)
	}
	if group.merged == nil {
		return nil
	}

	first := 0
	for _, p := range group.members[:slices.IndexFunc(group.members, func(p projection) bool { return p.last == r.current })] {
		first += p.columns()
	}
	end := first + r.current.Outputs[0].Dim(-1)
	return r.emit(ops.Slice{}, group.merged, ir.Ints(first), ir.Ints(end), ir.Ints(-1))
}

// multiply returns the merged product, given one member's. It returns nil if the budget does not cover the weights.
func (g *projectionGroup) multiply(r *rewriter, op ir.Op, in []*ir.Value) *ir.Value {
	var weights []*ir.Value
	for _, p := range g.members {
		weights = append(weights, p.weights)
	}
	all := r.emit(ops.Concat{Axis: 1}, weights...)
	if all.Const == nil {
		return nil
	}

	var y *ir.Value
	if dynamic, _ := scaleFactors(in); dynamic != nil {
		zeroPoints := g.forEachColumn(all.Type, func(p projection) *ir.Value { return p.zeroPoints })
		scales := g.forEachColumn(tensor.Float32, func(p projection) *ir.Value { return p.scalings })
		y = r.emit(ir.Map{Func: ir.Mul}, r.emit(op, in[0], all, in[ops.IntegerInputZeroPoint], zeroPoints, scales), dynamic)
	} else {
		y = r.emit(op, in[0], all)
	}
	return r.emit(ir.Map{Func: ir.Add}, y, g.forEachColumn(tensor.Float32, func(p projection) *ir.Value { return p.bias }))
}

// forEachColumn joins a constant of each member, which has one element or one for each column, or is nil for zeros.
func (g *projectionGroup) forEachColumn(t tensor.Type, of func(projection) *ir.Value) *ir.Value {
	var joined []byte
	for _, p := range g.members {
		own := ir.Zeros(t)
		if v := of(p); v != nil {
			own = v.Const
		}
		joined = append(joined, bytes.Repeat(own.Bytes(), p.columns()/own.Len())...)
	}
	return ir.Const(tensor.OfBytes(t, joined, len(joined)/ir.ElementSize(t)))
}
