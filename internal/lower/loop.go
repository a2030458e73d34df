package lower

import (
	"math"
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
)

// Loop returns the loop of a body whose inputs are declared to fit every iteration. A node that adds to a carried value, or
// replaces a part of it, would copy all of it in each iteration. Unless the body reads the result, such a node becomes an
// ir.Update. The given graph stays as it is.
func Loop(body *ir.Graph, carried int) ir.Loop {
	rest := &ir.Graph{Inputs: body.Inputs, Outputs: slices.Clone(body.Outputs), Nodes: slices.Clone(body.Nodes)}
	loop := ir.Loop{Body: rest, Carried: carried}
	readers := body.Readers()
	for i := range carried {
		before, after := body.Inputs[2+i], body.Outputs[1+i]
		if after.Node == nil || len(readers[after]) != 1 {
			continue
		}
		update, operands := asUpdate(after.Node, before)
		if update.Op == nil {
			continue
		}

		update.Name, update.Carried, update.Operands = after.Node.Name, i, len(operands)
		loop.Updates = append(loop.Updates, update)
		rest.Outputs[1+i] = before
		rest.Outputs = append(rest.Outputs, operands...)
	}
	rest.Prune()
	return loop
}

// asUpdate returns the op and the other operands with which a node changes x. The op is nil if the node is no such change.
func asUpdate(n *ir.Node, x *ir.Value) (ir.Update, []*ir.Value) {
	position := slices.Index(n.Inputs, x)
	switch op := n.Op.(type) {
	case ops.Scatter:
		if op == (ops.Scatter{ND: true}) && position == 0 {
			return ir.Update{Op: op}, n.Inputs[1:]
		}
	case ops.Concat:
		if position >= 0 {
			return ir.Update{Op: op, Position: position}, slices.Delete(slices.Clone(n.Inputs), position, position+1)
		}
		if len(n.Inputs) != 3 {
			break
		}
		// This is how TensorFlow's converter writes to a list.
		start, head := sliceBounds(n.Inputs[0], x, op.Axis)
		tail, end := sliceBounds(n.Inputs[2], x, op.Axis)
		if isWithin(start, 0, 0) && isWithin(end, math.MaxInt32, math.MaxInt64) {
			return ir.Update{Op: ops.Splice(op)}, []*ir.Value{n.Inputs[1], head, tail}
		}
	}
	return ir.Update{}, nil
}

// sliceBounds returns the start and the end with which v is a slice of x along one axis, or nil.
func sliceBounds(v, x *ir.Value, axis int) (start, end *ir.Value) {
	n := v.Node
	if n == nil || x.Unranked {
		return nil, nil
	}
	if _, isSlice := n.Op.(ops.Slice); !isSlice || n.Inputs[0] != x || n.Input(4) != nil && !isWithin(n.Input(4), 1, 1) {
		return nil, nil
	}

	first, err := ir.NormaliseAxis(axis, x.Rank())
	fromStart, fromEnd := int64(first), int64(first-x.Rank())
	axes := n.Input(3)
	if err != nil || (axes != nil || first != 0) && !isWithin(axes, fromStart, fromStart) && !isWithin(axes, fromEnd, fromEnd) {
		return nil, nil
	}
	return n.Inputs[1], n.Inputs[2]
}

// isWithin reports whether v, which may be nil, is a constant of one integer in a range.
func isWithin(v *ir.Value, least, most int64) bool {
	if v == nil {
		return false
	}
	list, known := v.KnownInts()
	return known && len(list) == 1 && least <= list[0] && list[0] <= most
}
