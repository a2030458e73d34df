package plan

import (
	"context"
	"encoding/binary"
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// A decoder's shapes change with every token, and so would its plan. A generic plan serves every length up to the capacity
// of the KV caches. It is the plan for the greatest of those lengths, in which the integers that follow the length are
// arguments of each run: where to append, how many keys are valid, and the positions of the tokens.
//
// No particular spelling of a mask is recognised. The planner computes all that follows from the shapes and from a mask of
// ones, at three lengths (lengthanalysis.go). What is left to run may then meet the length only in these ways:
//
//   - A CacheWrite appends in place.
//   - Attention reads such a cache up to a length that is an argument, with a mask whose elements are all equal. That is what
//     causality leaves for a single token.
//   - Any step reads arguments.
//
// Otherwise each length gets a plan of its own, and the caches still grow in place.

// mostGenericTokens is the most tokens in a run for which a generic plan is sought. It covers speculative decoding. A longer
// run takes far more time than its plan.
const mostGenericTokens = 16

// A lengthRange is the lengths of a KV cache from first to last, both included.
type lengthRange struct{ first, last int }

func (r lengthRange) contains(length int) bool { return r.first <= length && length <= r.last }

// A generality is what a generic plan has beyond an ordinary one.
type generality struct {
	lengthRange
	isRefused bool // there is no generic plan for these lengths; this one only saves looking again
	arguments []argument
	portBytes int // of the arguments
}

// An argument is an integer that is an affine function of the length.
type argument struct {
	typ          tensor.Type
	index        int // among the elements of that type in the port
	atLast, step int64
}

// fillArguments writes the arguments for a length to a port.
func (g *generality) fillArguments(port []byte, length int) {
	for _, a := range g.arguments {
		value := a.atLast - a.step*int64(g.last-length)
		if a.typ == tensor.Int32 {
			binary.NativeEndian.PutUint32(port[4*a.index:], uint32(value))
		} else {
			binary.NativeEndian.PutUint64(port[8*a.index:], uint64(value))
		}
	}
}

// makeGenericPlan returns the generic plan for the inputs that are in the frame, or else one that is marked as refused.
func (r *staticRunner) makeGenericPlan(ctx context.Context, f *executionFrame) *plan {
	length := r.decoding.length
	refusal := &plan{generic: &generality{lengthRange: lengthRange{length, length}, isRefused: true}}
	probe := func(at int) *planner {
		p := r.newPlanner(ctx, f, at-length)
		if p.propagateShapes() != nil { // if that matters, the ordinary plan reports it
			return nil
		}
		p.chooseCacheOutputs()
		return p
	}

	first := probe(length)
	if first == nil {
		return refusal
	}
	refusal.generic.last = max(length, first.lastLength(length))
	last := refusal.generic.last
	if last < length+2 {
		return refusal
	}

	analysis := lengthAnalysis{probes: [3]*planner{first, probe(length + 1), probe(last)}, span: last - length}
	if !analysis.run() {
		return refusal
	}
	p := analysis.probes[2]
	p.result.generic = &generality{lengthRange: lengthRange{length, last}}
	if !analysis.placeVarying(p) || p.finish() != nil {
		return refusal
	}
	return p.result
}

// lastLength returns the greatest length at which all the caches that grow in place still have room, or 0 if none does.
func (p *planner) lastLength(length int) (last int) {
	for i, c := range p.result.caches {
		if !c.isInPlace {
			continue
		}
		added := p.result.outputs[i].Shape[ops.CacheAxis] - length
		if added > mostGenericTokens {
			return 0
		}
		if last == 0 || c.capacity-added < last {
			last = c.capacity - added
		}
	}
	return last
}

// placeVarying checks that what is left to run meets the length only as a generic plan may, and places the values through
// which it does.
func (a *lengthAnalysis) placeVarying(p *planner) bool {
	isRead := map[*value]bool{}
	for i, id := range p.outputs {
		isRead[p.byID[id]] = true
		if v := a.variation[id]; v.varies || v.grows && !a.isInPlace(i) {
			return false
		}
	}

	port := argumentPort{generality: p.result.generic, placed: map[string]int{}}
	port.buffer = &backend.Buffer{Space: backend.InPort, Index: len(p.in)}
	for i := len(p.nodes) - 1; i >= 0; i-- {
		n := &p.nodes[i]
		_, selects := n.op.(selectBranch)
		runs := func(id int) bool { return isRead[p.byID[id]] && p.byID[id].Const == nil }
		if !p.visited[i] || selects || !slices.ContainsFunc(n.out, runs) {
			continue
		}
		if !a.canRun(n) {
			return false
		}

		for input, id := range n.in {
			if id == none || ir.IsShapeInput(n.op, input) || isRead[p.byID[id]] {
				continue
			}
			isRead[p.byID[id]] = true
			if p.byID[id].Const != nil && !a.placeKnown(p, id, &port) {
				return false
			}
		}
	}
	return true
}

// isInPlace reports whether an output is a cache that grows in place at every length.
func (a *lengthAnalysis) isInPlace(output int) bool {
	return !slices.ContainsFunc(a.probes[:], func(p *planner) bool { return !p.result.caches[output].isInPlace })
}

// canRun reports whether the steps of a node for the greatest length serve the others too.
func (a *lengthAnalysis) canRun(n *node) bool {
	p := a.probes[2]
	grows := func(id int) bool { return id != none && a.variation[id].grows }
	switch op := n.op.(type) {
	case ops.CacheWrite:
		output := slices.IndexFunc(p.outputs, func(id int) bool { return p.byID[id] == p.byID[n.out[0]] })
		if output >= 0 && a.isInPlace(output) {
			return !grows(n.in[ops.CacheRows])
		}
	case ops.Transpose:
		return true
	case ops.Expand:
		return !a.variation[n.in[1]].varies
	case ops.Attention:
		if op.Grouped && grows(n.in[ops.AttentionKeys]) {
			isComputedMask := func(id int) bool { return grows(id) && p.byID[id].Const == nil }
			return !grows(n.out[0]) && a.staysWithinKeys(n) && !slices.ContainsFunc(ops.ScoreOperands(n.in), isComputedMask)
		}
	}

	for input, id := range n.in {
		if grows(id) || id != none && ir.IsShapeInput(n.op, input) && a.variation[id].varies {
			return false
		}
	}
	return !slices.ContainsFunc(n.out, grows)
}

// staysWithinKeys reports whether an attention is known to stop at the keys that exist, although the plan has more.
func (a *lengthAnalysis) staysWithinKeys(n *node) bool {
	if len(n.in) <= ops.AttentionLengths || n.in[ops.AttentionLengths] == none {
		return false
	}
	for _, p := range a.probes {
		lengths, keys := p.byID[n.in[ops.AttentionLengths]].Const, p.byID[n.in[ops.AttentionKeys]].Dim(-1)
		if lengths.Len() == 0 || slices.Max(ir.ToInt64(lengths)) > int64(keys) {
			return false
		}
	}
	return true
}

// placeKnown places a value that the planner has computed and a step reads. It fails if no one place serves every length.
func (a *lengthAnalysis) placeKnown(p *planner, id int, port *argumentPort) bool {
	v, variation := p.byID[id], a.variation[id]
	switch {
	case variation.grows:
		element, ok := a.samplesOf(id).soleElement()
		if ok {
			v.location = p.Constant(element)
			v.location.View = v.location.Broadcast(v.Shape)
		}
		v.hidesContents = true
		return ok
	case variation.varies && ir.IsIndex(v.Type):
		v.location = port.add(v.Const, a.probes[0].byID[id].Const, a.span)
		v.hidesContents = true
		return true
	}
	return !variation.varies
}

// An argumentPort is the port of a generic plan's arguments while they are collected.
type argumentPort struct {
	*generality
	buffer *backend.Buffer
	placed map[string]int // the offsets of values, by their contents; each layer computes the same few
}

// add returns the place of a value, given its contents at the last length and at one that is so much less.
func (port *argumentPort) add(atLast, atFirst *tensor.Tensor, span int) backend.Operand {
	typ := atLast.Type()
	key := typ.String() + string(atLast.Bytes()) + string(atFirst.Bytes())
	offset, ok := port.placed[key]
	if !ok {
		offset = port.portBytes / ir.ElementSize(typ)
		port.placed[key] = offset
		for i := range atLast.Len() {
			step := (indexAt(atLast, i) - indexAt(atFirst, i)) / int64(span)
			port.arguments = append(port.arguments, argument{typ: typ, index: offset + i, atLast: indexAt(atLast, i), step: step})
		}
		port.portBytes += (len(atLast.Bytes()) + 7) / 8 * 8
		port.buffer.Size = port.portBytes
	}

	view := ir.Dense(atLast.Shape())
	view.Offset = offset
	return backend.Operand{View: view, Type: typ, Buffer: port.buffer}
}
