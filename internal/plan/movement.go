package plan

import (
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/imageops"
	"github.com/anylane/anylane/internal/ir/ops"
)

// move lowers data movement to views and strided copies.
func (p *planner) move(n *node) {
	x, out := p.of[n.in[0]], p.of[n.out[0]]
	switch op := n.op.(type) {
	case ops.Concat:
		out.at = out.wish
		p.parts(op, n, out.at, func(v *value, part backend.Operand) { p.copy(part, p.locate(v)) })
	case ops.Pad:
		out.at = out.wish
		p.pad(op, n, out.at)
	case imageops.ToStrided:
		out.at = out.wish
		p.copy(out.at.With(op.Rows(out.at.View, p.describe(n))), p.locate(x))
	case ir.Viewer:
		at := p.locate(x)
		if view, ok := op.View(at.View, p.describe(n), out.Shape); ok {
			out.at = at.With(view)
		} else if wish, ok := unshaped(out.wish, x.Shape); ok {
			out.at = out.wish
			p.copy(wish, at)
		} else {
			at = p.read(x, backend.Dense)
			view, _ = op.View(at.View, p.describe(n), out.Shape)
			out.at = at.With(view)
		}
	}
}

// parts visits each input of a concatenation with its part of the whole.
func (p *planner) parts(op ops.Concat, n *node, whole backend.Operand, visit func(*value, backend.Operand)) {
	axis, _ := ir.NormaliseAxis(op.Axis, len(whole.Shape))
	start := 0
	for _, id := range n.in {
		v := p.of[id]
		visit(v, whole.With(whole.Slice(axis, start, v.Shape[axis], 1)))
		start += v.Shape[axis]
	}
}

// padded returns the part of a pad's input that is not cut off, and the part of its output where that goes.
func padded(op ops.Pad, in []ir.Info, x, whole ir.View) (kept, interior ir.View) {
	before, after, _, _ := op.Amounts(in)
	for axis := range before {
		length := x.Shape[axis] + min(before[axis], 0) + min(after[axis], 0)
		x = x.Slice(axis, max(-before[axis], 0), length, 1)
		whole = whole.Slice(axis, max(before[axis], 0), length, 1)
	}
	return x, whole
}

// pad copies the interior, then grows it to the full length along one axis after another.
func (p *planner) pad(op ops.Pad, n *node, whole backend.Operand) {
	x := p.locate(p.of[n.in[0]])
	kept, done := padded(op, p.describe(n), x.View, whole.View)
	before, _, _, _ := op.Amounts(p.describe(n))
	p.copy(whole.With(done), x.With(kept))
	var constant backend.Operand
	if op.Border == ops.BorderConstant {
		if len(n.in) > 2 && n.in[2] >= 0 {
			constant = p.locate(p.of[n.in[2]])
		} else {
			constant = p.Constant(ir.Zeros(whole.Type))
		}
		constant.View = ir.View{Offset: constant.Offset}
	}
	for axis := len(before) - 1; axis >= 0; axis-- {
		start, length := max(before[axis], 0), done.Shape[axis]
		for _, side := range [][2]int{{-start, 0}, {length, whole.Shape[axis] - start}} {
			for at, end := side[0], side[1]; at < end && p.err == nil; {
				count, source := end-at, constant
				if op.Border == ops.BorderConstant {
					source.View = constant.Broadcast(done.Slice(axis, at, count, 1).Shape)
				} else {
					var step int
					count, step = borderRun(op.Border, at, end, length)
					source = whole.With(done.Slice(axis, op.Border.SourceIndex(at, length), count, step))
				}
				p.copy(whole.With(done.Slice(axis, at, count, 1)), source)
				at += count
			}
		}
		done = done.Slice(axis, -start, whole.Shape[axis], 1)
	}
}

// borderRun returns how many places, from at up to end, repeat places of a row that are evenly spaced, and the spacing.
func borderRun(b ops.Border, at, end, length int) (count, step int) {
	first := b.SourceIndex(at, length)
	step = b.SourceIndex(at+1, length) - first
	for count = 1; at+count < end && b.SourceIndex(at+count, length) == first+count*step; {
		count++
	}
	return count, step
}
