package passes

import (
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
)

// extendConcat writes a concatenation as an earlier one and what it adds, at either end. In a DenseNet each layer joins all
// the maps before it. The planner then places each concatenation inside the next, and no map is copied.
func extendConcat(r *rewriter, op ir.Op, in []*ir.Value) *ir.Value {
	if _, ok := op.(ops.Concat); !ok || len(in) < 2 || in[0].Rank() < 2 {
		return nil
	}

	first, last := in[0], in[len(in)-1]
	parts := in
	if earlier := r.concats[concatEnd{first, false}]; earlier.isPartOf(op, in, 0) {
		parts = slices.Concat([]*ir.Value{earlier.result}, in[len(earlier.parts):])
	} else if earlier := r.concats[concatEnd{last, true}]; earlier.isPartOf(op, in, len(in)-len(earlier.parts)) {
		parts = slices.Concat(in[:len(in)-len(earlier.parts)], []*ir.Value{earlier.result})
	}

	made := concatenation{op, in, r.emit(op, parts...)}
	r.concats[concatEnd{first, false}], r.concats[concatEnd{last, true}] = made, made
	return made.result
}

// A concatEnd is the first or the last part of a concatenation.
type concatEnd struct {
	part   *ir.Value
	isLast bool
}

// A concatenation is one that the pass has made, with the parts that the model gave it.
type concatenation struct {
	op     ir.Op
	parts  []*ir.Value
	result *ir.Value
}

// isPartOf reports whether its parts are some but not all of those of another, from an index on.
func (c concatenation) isPartOf(op ir.Op, parts []*ir.Value, at int) bool {
	return c.op == op && c.result.Const == nil && len(c.parts) < len(parts) && slices.Equal(c.parts, parts[at:][:len(c.parts)])
}
