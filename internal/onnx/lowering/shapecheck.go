package lowering

import (
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/lower"
)

// These are short for package lower's checks, which apply to fixed and dynamic shapes alike.

func (b *builder) require(got *ir.Value, relation ir.Relation, want *ir.Value, message string, details ...*ir.Value) {
	lower.Require(&b.Builder, got, relation, want, message, details...)
}

func (b *builder) requireShape(name string, x *ir.Value, parts ...*ir.Value) {
	lower.RequireShape(&b.Builder, name, x, parts...)
}

func (b *builder) requireRank(name string, x *ir.Value, rank int) {
	lower.RequireRank(&b.Builder, name, x, rank)
}

func (b *builder) requireBroadcast(name string, x *ir.Value, parts ...*ir.Value) {
	lower.RequireBroadcast(&b.Builder, name, x, parts...)
}

// requireLength asserts that x, unless it is left out, has a number of elements, in whatever shape.
func (b *builder) requireLength(name string, x, length *ir.Value) {
	if x == nil {
		return
	}
	got := b.shape(x)
	if x.Rank() != 1 {
		got = b.product(got)
	}
	b.require(got, ir.Matches, length, name+" has %d elements, expected %d", got, length)
}

// addBroadcast adds y, unless it is left out. It asserts that y broadcasts to the shape of x, and so cannot enlarge the
// sum.
func (b *builder) addBroadcast(x *ir.Value, name string, y *ir.Value) *ir.Value {
	b.requireBroadcast(name, y, b.shape(x))
	return b.addOptional(x, y)
}
