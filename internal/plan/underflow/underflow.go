// Package underflow finds the nodes of a graph that must stay in float32 on a device that stores float16.
//
// A float16 has an absolute error of up to 3·10⁻⁸, however small it is. That is harmless unless a whole value is about
// as small, or a later operator amplifies the error, as a logarithm, a division or a large factor does. One walk
// forwards estimates which values may be tiny, and one backwards how much an error in each is amplified. Both take
// linear time.
//
// The estimates are heuristic, and not bounds. An amplification is called a gain.
//
//	underflow.go    the two walks, over a graph of terms
//	magnitude.go    the estimate of a value's size, and its arithmetic
//	operators.go    the rule for each kind of node
//	elementwise.go  the rules for element-wise functions
//	exact.go        the operands that need all their digits, whatever their size
//	products.go     the rules for matrix products, convolutions and attention
package underflow

import (
	"context"
	"math"
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/pages"
)

// harmfulGain is the amplification from which an error of underflow matters. It is then 3·10⁻⁵, a sixteenth of the
// rounding error of a float16 near 1.
const harmfulGain = 0x1p10

// unbounded is the gain of a function whose slope has no bound near 0.
var unbounded = math.Inf(1)

// A Need says how much of a node must stay in float32.
type Need uint8

// The needs. Each includes those before it.
const (
	None            Need = iota
	Float32Result        // how its result is stored
	Float32Operands      // also the weights and other operands of its products, which must not be rounded to float16
)

// A term is a value of the graph, or one inside a node, such as a link of a chain.
type term struct {
	magnitude
	from []edge // to its operands
	// amplification is the most by which an absolute error here grows on its way to an output.
	amplification float64
	// If the term is at risk, node has this need. Node is nil for a term that is never rounded to float16.
	node *ir.Node
	need Need
}

// An edge leads to an operand of a term.
type edge struct {
	operand *term
	gain    float64 // of the operator itself, at least 1
	// propagates says that the term is tiny where the operand is, so that what amplifies the one amplifies the other.
	propagates bool
}

// propagating returns an edge along which tininess, and so amplification, propagates.
func propagating(operand *term, gain float64) edge { return edge{operand, gain, true} }

// atRisk reports whether underflow would spoil a value whose errors are amplified so much.
func (m magnitude) atRisk(amplification float64) bool {
	return m.small() || m.mayBeTiny() && amplification >= harmfulGain
}

// An analysis holds the terms of one graph, each after its operands.
type analysis struct {
	terms  []*term
	values map[*ir.Value]*term
	needs  map[*ir.Node]Need
}

// Analyse returns the need of each node that has one. The outputs of a nested graph may go anywhere, and so count as
// amplified.
func Analyse(ctx context.Context, g *ir.Graph, nested bool) (map[*ir.Node]Need, error) {
	an := &analysis{values: map[*ir.Value]*term{}, needs: map[*ir.Node]Need{}}
	for _, n := range g.Nodes {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		result := an.operator(n)
		for _, v := range n.Outputs {
			if ir.IsFloat(v.Type) {
				an.values[v] = an.add(result.magnitude, propagating(result, 1))
				an.values[v].node, an.values[v].need = n, Float32Result
			} else {
				an.values[v] = an.add(unknown)
			}
		}
	}

	for _, v := range g.Outputs {
		t := an.value(v)
		if nested {
			t.amplification = unbounded
		} else if t.hasSmallChannel() { // the caller sees each channel by itself
			t.amplification = 1 / t.smallest
		}
	}
	for _, t := range slices.Backward(an.terms) {
		an.propagateBack(t)
	}
	an.keepExactOperands(g)
	return an.needs, nil
}

// propagateBack decides whether a term is at risk, once all its readers have been visited, and passes its amplification
// on to its operands.
func (an *analysis) propagateBack(t *term) {
	risky := t.atRisk(t.amplification)
	for _, e := range t.from {
		amplification := e.gain
		if e.propagates && t.mayBeTiny() {
			amplification *= max(t.amplification, 1)
		}
		e.operand.amplification = max(e.operand.amplification, amplification)
		risky = risky || t.need == Float32Operands && e.operand.atRisk(amplification)
	}
	if risky && t.node != nil {
		an.require(t.node, t.need)
	}
}

func (an *analysis) require(n *ir.Node, need Need) { an.needs[n] = max(an.needs[n], need) }

// add appends a term that is computed.
func (an *analysis) add(m magnitude, from ...edge) *term {
	t := &term{magnitude: m.computed(), from: from}
	an.terms = append(an.terms, t)
	return t
}

// value returns the term of a value. One that has none yet is a constant or an input.
func (an *analysis) value(v *ir.Value) *term {
	if an.values[v] == nil {
		an.values[v] = &term{magnitude: unknown}
		if v.Const != nil {
			an.values[v].magnitude = measure(v.Const)
			pages.MarkRead(v.Const.Bytes())
		}
	}
	return an.values[v]
}
