// Package bridge lets the public packages that build graphs add primitives to one, without showing primitives to users.
//
// Every mistake that passes through here is named after the call that the user's program made, with its file and line.
//
//	bridge.go   adds primitives and formulas, and records the first mistake
//	handle.go   converts between graph.Graph and graph.Value and the types of package ir
//	caller.go   finds the user's call on the stack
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

// A Formula adds primitives on operands that are known to be from the builder's graph, and returns its results. It
// reports a mistake with b.Fail.
type Formula func(b *ir.Builder, in []*ir.Value) []*ir.Value

// Apply adds one primitive.
func Apply[V any, P publicValue[V]](model *ir.ModelBuilder, op ir.Op, operands ...V) V {
	return Build[V, P](model, func(b *ir.Builder, in []*ir.Value) *ir.Value { return b.Add(op, in...) }, operands...)
}

// Build is BuildAll for a formula with one result.
func Build[V any, P publicValue[V]](
	model *ir.ModelBuilder, formula func(b *ir.Builder, in []*ir.Value) *ir.Value, operands ...V,
) V {
	asList := func(b *ir.Builder, in []*ir.Value) []*ir.Value { return []*ir.Value{formula(b, in)} }
	return BuildAll[V, P](model, 1, asList, operands...)[0]
}

// BuildAll adds a formula of the operands. The formula is not called after an earlier mistake, or if an operand is from
// another graph. After any mistake the results are placeholders, so that the user's program can go on.
func BuildAll[V any, P publicValue[V]](model *ir.ModelBuilder, results int, formula Formula, operands ...V) []V {
	in := make([]Value, len(operands))
	for i := range operands {
		in[i] = *P(&operands[i]).contents()
	}

	made, ok := build(model, formula, in)
	if !ok {
		made = slices.Repeat([]*ir.Value{ir.Placeholder()}, results)
	}

	out := make([]V, results)
	for i := range out {
		out[i] = Wrap[V, P](model, made[i])
	}
	return out
}

// Fail records a mistake, unless there was an earlier one, and returns a placeholder.
func Fail[V any, P publicValue[V]](model *ir.ModelBuilder, err error) V {
	return Build[V, P](model, func(b *ir.Builder, _ []*ir.Value) *ir.Value {
		b.Fail(err)
		return nil
	})
}

// build adds a formula whose nodes are named after the user's call. It reports whether the graph is free of mistakes.
func build(model *ir.ModelBuilder, formula Formula, operands []Value) (results []*ir.Value, ok bool) {
	if model == nil || model.Builder().Err != nil {
		return nil, false
	}
	call, place := caller()
	b := model.Builder()
	b.Label = place
	b.Fold = foldSmall

	in := make([]*ir.Value, len(operands))
	for i, operand := range operands {
		in[i] = operand.value
		if operand.owner != model {
			b.Fail(errors.New("a value is not from this graph"))
		}
	}

	if b.Err == nil {
		var err error
		if results, err = formula.call(b, in); err != nil {
			b.Fail(err)
		}
	}
	if b.Err == nil {
		return results, true
	}

	if inNode, ok := errors.AsType[*ir.NodeError](b.Err); ok && inNode.Node.Name == place {
		b.Err = inNode.Err // the message below gives the place already
	}
	b.Err = fmt.Errorf("%s at %s: %w", call, place, b.Err)
	return nil, false
}

// call runs the formula, and returns an error if the system refuses memory meanwhile.
func (f Formula) call(b *ir.Builder, in []*ir.Value) (_ []*ir.Value, err error) {
	defer pages.Recover(&err)
	return f(b, in), nil
}

// foldSmall computes arithmetic on shapes and scalars at once, so that each call knows its result's shape as well as
// it can. Weights wait for the passes, which have a budget.
func foldSmall(n *ir.Node) []*tensor.Tensor {
	if slices.ContainsFunc(n.Inputs, func(v *ir.Value) bool { return v != nil && v.Len() > 2*ir.MaxRank }) {
		return nil
	}
	return ref.Fold(n)
}
