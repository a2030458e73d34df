package plan

import (
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/imageops"
	"github.com/anylane/anylane/internal/ir/ops"
)

// Data movement has no kernels of its own. It is lowered to views, which cost nothing, and to the engine's strided
// copy.

// isDataMovement reports whether the planner lowers op to views and copies.
func isDataMovement(op ir.Op) bool {
	switch op.(type) {
	case ir.Viewer, ops.Concat, ops.Pad, imageops.ToStrided, selectBranch:
		return true
	}
	return false
}

// lowerMovement places the output of a node that moves data, and copies whatever was not written there directly.
func (p *planner) lowerMovement(n *node) {
	x, out := p.byID[n.in[0]], p.byID[n.out[0]]
	switch op := n.op.(type) {
	case ops.Concat:
		out.location = out.preferred
		p.eachConcatPart(op, n, out.location, func(v *value, part backend.Operand) { p.emitCopy(part, p.locate(v)) })
	case ops.Pad:
		out.location = out.preferred
		p.lowerPad(op, n, out.location)
	case imageops.ToStrided:
		out.location = out.preferred
		rows := op.Rows(out.location.View, p.inputInfos(n))
		p.emitCopy(out.location.With(rows), p.locate(x))
	case ir.Viewer:
		out.location = p.lowerView(op, n, x, out)
	}
}

// lowerView returns the output of a view op. Only a reshape of a value that is not dense can need a copy.
func (p *planner) lowerView(op ir.Viewer, n *node, x, out *value) backend.Operand {
	source := p.locate(x)
	if view, ok := op.View(source.View, p.inputInfos(n), out.Shape); ok {
		return source.With(view)
	}
	if place, ok := beforeReshape(out.preferred, x.Shape); ok {
		p.emitCopy(place, source)
		return out.preferred
	}

	dense := p.inLayout(x, backend.Dense)
	view, _ := op.View(dense.View, p.inputInfos(n), out.Shape)
	return dense.With(view)
}

// eachConcatPart visits each input of a concatenation with its part of the whole.
func (p *planner) eachConcatPart(op ops.Concat, n *node, whole backend.Operand, visit func(*value, backend.Operand)) {
	axis, _ := ir.NormaliseAxis(op.Axis, len(whole.Shape))
	start := 0
	for _, id := range n.in {
		v := p.byID[id]
		visit(v, whole.With(whole.Slice(axis, start, v.Shape[axis], 1)))
		start += v.Shape[axis]
	}
}

// padInterior returns the part of a pad's input that negative pads do not crop, and the part of its output where that
// goes.
func padInterior(op ops.Pad, in []ir.Info, x, whole ir.View) (kept, interior ir.View) {
	before, after, _, _ := op.Amounts(in)
	for axis := range before {
		length := x.Shape[axis] + min(before[axis], 0) + min(after[axis], 0)
		x = x.Slice(axis, max(-before[axis], 0), length, 1)
		whole = whole.Slice(axis, max(before[axis], 0), length, 1)
	}
	return x, whole
}

// lowerPad copies the interior, then grows the filled part to the full length along one axis after another.
func (p *planner) lowerPad(op ops.Pad, n *node, whole backend.Operand) {
	x := p.locate(p.byID[n.in[0]])
	kept, filled := padInterior(op, p.inputInfos(n), x.View, whole.View)
	p.emitCopy(whole.With(filled), x.With(kept))

	var constant backend.Operand
	if op.Border == ops.BorderConstant {
		constant = p.padConstant(n, whole)
	}

	before, _, _, _ := op.Amounts(p.inputInfos(n))
	for axis := len(before) - 1; axis >= 0; axis-- {
		start, length := max(before[axis], 0), filled.Shape[axis]

		// fill writes the border between two indices, which count from the start of the interior.
		fill := func(at, end int) {
			for at < end && p.err == nil {
				count, source := end-at, constant
				if op.Border == ops.BorderConstant {
					source.View = constant.Broadcast(filled.Slice(axis, at, count, 1).Shape)
				} else {
					var step int
					count, step = borderRun(op.Border, at, end, length)
					source = whole.With(filled.Slice(axis, op.Border.SourceIndex(at, length), count, step))
				}
				p.emitCopy(whole.With(filled.Slice(axis, at, count, 1)), source)
				at += count
			}
		}
		fill(-start, 0)
		fill(length, whole.Shape[axis]-start)
		filled = filled.Slice(axis, -start, whole.Shape[axis], 1)
	}
}

// padConstant returns the scalar with which a pad fills its border: its third input, or else zero.
func (p *planner) padConstant(n *node, whole backend.Operand) backend.Operand {
	var constant backend.Operand
	if len(n.in) > 2 && n.in[2] != none {
		constant = p.locate(p.byID[n.in[2]])
	} else {
		constant = p.Constant(ir.Zeros(whole.Type))
	}
	constant.View = ir.View{Offset: constant.Offset}
	return constant
}

// borderRun returns how many border elements, from at up to end, have evenly spaced sources, and that spacing. One
// strided copy fills them.
func borderRun(b ops.Border, at, end, length int) (count, step int) {
	first := b.SourceIndex(at, length)
	step = b.SourceIndex(at+1, length) - first
	count = 1
	for at+count < end && b.SourceIndex(at+count, length) == first+count*step {
		count++
	}
	return count, step
}
