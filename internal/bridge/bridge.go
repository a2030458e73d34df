// Package bridge lets the public packages that build graphs add primitives to one, without showing primitives to users.
//
// A *graph.Graph converts to an *ir.ModelBuilder, and a graph.Value is a [Handle]. Every mistake that passes through
// here is named after the call that the user's program made, with its file and line.
package bridge

import (
	"errors"
	"fmt"
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/pages"
	"github.com/anylane/anylane/internal/ref"
	"github.com/anylane/anylane/tensor"
)

// A Value is a value of one ModelBuilder.
type Value struct {
	draft *ir.ModelBuilder
	value *ir.Value
}

// A Handle is a type that is declared as Value.
type Handle interface {
	~struct {
		draft *ir.ModelBuilder
		value *ir.Value
	}
}

// Wrap returns the handle of a value of d. That of nil stands for an optional operand which is left out.
func Wrap[H Handle](d *ir.ModelBuilder, v *ir.Value) H { return H{d, v} }

// Unwrap returns the value behind a handle, or nil for the zero one.
func Unwrap[H Handle](h H) *ir.Value { return Value(h).value }

// Apply adds one primitive.
func Apply[H Handle](d *ir.ModelBuilder, op ir.Op, operands ...H) H {
	return Build(d, func(b *ir.Builder, in []*ir.Value) *ir.Value { return b.Add(op, in...) }, operands...)
}

// Build adds a formula of the operands. The formula reports a mistake with b.Fail. It is not called after an earlier
// mistake, or if an operand is not from d.
func Build[H Handle](d *ir.ModelBuilder, formula func(b *ir.Builder, in []*ir.Value) *ir.Value, operands ...H) H {
	return BuildAll(d, 1, func(b *ir.Builder, in []*ir.Value) []*ir.Value {
		return []*ir.Value{formula(b, in)}
	}, operands...)[0]
}

// BuildAll is Build for any number of results. It returns that many even after a mistake.
func BuildAll[H Handle](
	d *ir.ModelBuilder, results int, formula func(b *ir.Builder, in []*ir.Value) []*ir.Value, operands ...H,
) []H {
	out := slices.Repeat([]H{{d, ir.Placeholder()}}, results)
	if d == nil || d.Builder().Err != nil {
		return out
	}
	b, in := d.Builder(), make([]*ir.Value, len(operands))
	call, place := caller()
	b.Label, b.Fold = place, foldSmall
	for i, h := range operands {
		if in[i] = Unwrap(h); Value(h).draft != d {
			b.Fail(errors.New("a value is not from this graph"))
		}
	}
	var made []*ir.Value
	if b.Err == nil {
		var err error
		if made, err = build(formula, b, in); err != nil {
			b.Fail(err)
		}
	}
	if b.Err != nil {
		if inNode, ok := errors.AsType[*ir.NodeError](b.Err); ok && inNode.Node.Name == place {
			b.Err = inNode.Err
		}
		b.Err = fmt.Errorf("%s at %s: %w", call, place, b.Err)
		return out
	}
	for i := range out {
		out[i] = H{d, made[i]}
	}
	return out
}

// build calls a formula, and returns an error if the system refuses memory meanwhile.
func build(formula func(*ir.Builder, []*ir.Value) []*ir.Value, b *ir.Builder, in []*ir.Value) (_ []*ir.Value, err error) {
	defer pages.Recover(&err)
	return formula(b, in), nil
}

// Fail records a mistake, unless there was an earlier one, and returns a placeholder.
func Fail[H Handle](d *ir.ModelBuilder, err error) H {
	return Build[H](d, func(b *ir.Builder, _ []*ir.Value) *ir.Value {
		b.Fail(err)
		return nil
	})
}

// foldSmall computes arithmetic on shapes and scalars at once, so that each call knows its result's shape as well as
// it can. Weights wait for the passes, which have a budget.
func foldSmall(n *ir.Node) []*tensor.Tensor {
	if slices.ContainsFunc(n.Inputs, func(v *ir.Value) bool { return v != nil && v.Len() > 2*ir.MaxRank }) {
		return nil
	}
	return ref.Fold(n)
}
