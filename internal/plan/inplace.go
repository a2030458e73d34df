package plan

import (
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
)

// An operator that changes only part of its input, as a scatter does, works in that input's memory if nothing reads the memory
// afterwards. Views share buffers, so that is decided for the buffer and not for the value.

// noteReader records that the node of an index reads some values.
func (p *planner) noteReader(index int, ids []int) {
	for _, id := range ids {
		if id != none {
			p.byID[id].lastReader = max(p.byID[id].lastReader, index)
		}
	}
}

// noteResidents records how long each value needs its buffer, and the one to which it may yet be copied. A view that is made
// later is covered until then by its source.
func (p *planner) noteResidents(ids []int) {
	for _, id := range ids {
		if id == none {
			continue
		}
		v := p.byID[id]
		for _, b := range [...]*backend.Buffer{v.location.Buffer, v.preferred.Buffer} {
			if b != nil && b.Space == backend.InArena {
				p.liveRanges[b.Index].lastReader = max(p.liveRanges[b.Index].lastReader, v.lastReader)
			}
		}
	}
}

// canOverwrite reports whether the node of an index may write its first output over its first operand.
func (p *planner) canOverwrite(index int, in []backend.Operand) bool {
	n := &p.nodes[index]
	if !n.operator.InPlace {
		return false
	}
	x := in[0]
	if x.Buffer == nil || x.Buffer.Space != backend.InArena || !x.Contiguous(0) || x.Type != p.byID[n.out[0]].storedType() {
		return false
	}

	p.noteResidents(n.in) // which may just have been copied
	sharesBuffer := func(other backend.Operand) bool { return other.Buffer == x.Buffer }
	return p.liveRanges[x.Buffer.Index].lastReader <= index && !slices.ContainsFunc(in[1:], sharesBuffer)
}

// placeAsView places the result of a Gather of one known index as a slice of its input, and reports whether it could. An index
// that is out of range is left for the step to report.
func (p *planner) placeAsView(n *node) bool {
	op, isGather := n.op.(ops.Gather)
	if !isGather || !p.limits.HostMemory { // another device may store the result in another type
		return false
	}
	x, indices, out := p.byID[n.in[0]], p.byID[n.in[1]], p.byID[n.out[0]]
	if indices.Const == nil || indices.Len() != 1 || indices.hidesContents || x.hidesContents {
		return false
	}
	axis, _ := ir.NormaliseAxis(op.Axis, x.Rank())
	at, err := ops.NormaliseIndex(ir.ToInt64(indices.Const)[0], x.Shape[axis], op.NoWrap)
	if err != nil {
		return false
	}

	source := p.locate(x)
	view, ok := source.Slice(axis, at, 1, 1).Reshape(out.Shape)
	if !ok || source.Type != out.storedType() {
		return false
	}
	out.location = source.With(view)
	return true
}
