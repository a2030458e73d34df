// Package underflow finds the nodes of a graph that must stay in 32 bits on a device that stores halves.
//
// A half has an absolute error of up to 3·10⁻⁸, however small it is. That is harmless unless a whole value is about as
// small, or a later operator amplifies the error, as a logarithm, a division or a large factor does. One walk forwards
// estimates which values may be tiny, and one backwards how much an error in each is amplified. Both take linear time.
package underflow

import (
	"context"
	"math"
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/pages"
)

// harmfulGain is the amplification from which an error of underflow matters. It is then 3·10⁻⁵, a sixteenth of the
// rounding error of a half near 1.
const harmfulGain = 0x1p10

// unbounded is the gain of a function whose slope has no bound near 0.
var unbounded = math.Inf(1)

// Width says how much of a node must stay in 32 bits.
type Width uint8

// The widths. Each includes those before it.
const (
	Any      Width = iota
	Result         // how its result is stored
	Operands       // also the weights and other operands of its products, which must not be rounded to half
)

// A term is a value of the graph, or one inside a node, such as a link of a chain.
type term struct {
	magnitude
	from []edge
	// amplification is the most by which an absolute error here grows on its way to an output.
	amplification float64
	// If the term is at risk, node needs width. Node is nil for a term that is never rounded to half.
	node  *ir.Node
	width Width
}

// An edge leads to an operand of a term.
type edge struct {
	operand *term
	gain    float64 // of the operator itself, at least 1
	// carries says that the term is tiny where the operand is, so that what amplifies the one amplifies the other.
	carries bool
}

func carried(operand *term, gain float64) edge { return edge{operand, gain, true} }

// atRisk reports whether underflow would spoil a value whose errors are amplified so much.
func (m magnitude) atRisk(amplification float64) bool {
	return m.small() || m.tiny() && amplification >= harmfulGain
}

// A survey holds the terms of one graph, each after its operands.
type survey struct {
	terms  []*term
	values map[*ir.Value]*term
	widths map[*ir.Node]Width
}

// Survey returns the width of each node that needs one. The outputs of a nested graph may go anywhere, and so count as
// amplified.
func Survey(ctx context.Context, g *ir.Graph, nested bool) (map[*ir.Node]Width, error) {
	s := &survey{values: map[*ir.Value]*term{}, widths: map[*ir.Node]Width{}}
	for _, n := range g.Nodes {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		result := s.operator(n)
		for _, v := range n.Outputs {
			if ir.IsFloat(v.Type) {
				s.values[v] = s.add(result.magnitude, carried(result, 1))
				s.values[v].node, s.values[v].width = n, Result
			} else {
				s.values[v] = s.add(unknown)
			}
		}
	}

	for _, v := range g.Outputs {
		t := s.value(v)
		if nested {
			t.amplification = unbounded
		} else if t.faint() { // the caller sees each channel by itself
			t.amplification = 1 / t.least
		}
	}
	for _, t := range slices.Backward(s.terms) {
		s.passBack(t)
	}
	return s.widths, nil
}

// passBack settles a term, all of whose readers are settled, and passes its amplification on to its operands.
func (s *survey) passBack(t *term) {
	risky := t.atRisk(t.amplification)
	for _, e := range t.from {
		amplification := e.gain
		if e.carries && t.tiny() {
			amplification *= max(t.amplification, 1)
		}
		e.operand.amplification = max(e.operand.amplification, amplification)
		risky = risky || t.width == Operands && e.operand.atRisk(amplification)
	}
	if risky && t.node != nil {
		s.require(t.node, t.width)
	}
}

func (s *survey) require(n *ir.Node, width Width) { s.widths[n] = max(s.widths[n], width) }

// add appends a term that is computed.
func (s *survey) add(m magnitude, from ...edge) *term {
	t := &term{magnitude: m.computed(), from: from}
	s.terms = append(s.terms, t)
	return t
}

// value returns the term of a value. One that has none yet is a constant or an input.
func (s *survey) value(v *ir.Value) *term {
	if s.values[v] == nil {
		s.values[v] = &term{magnitude: unknown}
		if v.Const != nil {
			s.values[v].magnitude = measure(v.Const)
			pages.MarkRead(v.Const.Bytes())
		}
	}
	return s.values[v]
}
