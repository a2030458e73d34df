package lower

import (
	"fmt"

	"github.com/anylane/anylane/internal/ir"
)

// Require asserts a relation between two lists of sizes: at load if they are known, and otherwise when a run is
// planned. The message is a format for the details, as for ir.ShapeCheck.
func Require(b *ir.Builder, got *ir.Value, relation ir.Relation, want *ir.Value, message string, details ...*ir.Value) {
	b.Add(ir.ShapeCheck{Relation: relation, Message: message}, append([]*ir.Value{got, want}, details...)...)
}

// Shape returns the list of the dimensions of x.
func Shape(b *ir.Builder, x *ir.Value) *ir.Value { return b.Add(ir.ShapeOf{}, x) }

// RequireShape asserts that x, unless it is left out, has the shape that the parts make when joined.
func RequireShape(b *ir.Builder, name string, x *ir.Value, parts ...*ir.Value) {
	if x == nil {
		return
	}
	got, want := Shape(b, x), JoinInts(b, parts...)
	Require(b, got, ir.Matches, want, name+" has shape %v, expected %v", got, want)
}

// RequireRank asserts that x, unless it is left out, has a number of dimensions. After a failure that number may come from
// placeholders, and be negative.
func RequireRank(b *ir.Builder, name string, x *ir.Value, rank int) {
	if x == nil || x.Rank() == rank || b.Err != nil {
		return
	}
	got := Shape(b, x)
	message := fmt.Sprintf("%s has shape %%v, expected %d dimensions", name, rank)
	Require(b, got, ir.Matches, ir.Ints(ir.UnknownShape(rank)...), message, got)
}

// RequireBroadcast asserts that x, unless it is left out, broadcasts to the shape that the parts make when joined, and
// does not enlarge it. ONNX calls this unidirectional broadcasting.
func RequireBroadcast(b *ir.Builder, name string, x *ir.Value, parts ...*ir.Value) {
	if x == nil || x.Rank() == 0 {
		return
	}
	got, want := Shape(b, x), JoinInts(b, parts...)
	Require(b, got, ir.BroadcastsTo, want, name+" has shape %v, which does not broadcast to %v", got, want)
}
