package plan

import (
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// This file decides where a plan writes the KV caches that a stream carries: after the rows of the past if its buffer has room
// and no other holder, and otherwise in a new buffer. A cache thus grows by an ordinary copying run, on any device.

// capacityUnit is the rows to which a capacity is rounded up. With growth by half, 32,000 tokens move a cache 12 times.
const capacityUnit = 256

// A cacheInput is an input of a stage that is a KV cache on its engine.
type cacheInput struct {
	cacheLayout
	isShared bool
}

// A cacheOutput says how a plan writes an output. It is zero unless that is a KV cache.
type cacheOutput struct {
	cacheLayout
	isInPlace bool
	past      int // the input whose buffer it then shares
}

// chooseCacheOutputs fills in the plan's caches. Shapes have been propagated.
func (p *planner) chooseCacheOutputs() {
	p.result.caches = make([]cacheOutput, len(p.outputs))
	taken := map[*value]bool{} // the caches that have an output, and the pasts that are being appended to
	for i, id := range p.outputs {
		v := p.byID[id]
		if !p.isCarried[i] || v.producer == none || v.Len() == 0 || taken[v] {
			continue
		}
		n := &p.nodes[v.producer]
		if _, ok := n.op.(ops.CacheWrite); !ok || n.operator.OutputLayout < backend.InnerContiguous {
			continue
		}
		taken[v] = true

		stored := v.Type
		if n.mayStoreHalves && stored == tensor.Float32 {
			stored = tensor.Float16
		}
		p.result.caches[i].cacheLayout = p.newCacheLayout(v.Shape, stored)

		past := p.byID[n.in[ops.CachePast]]
		input := slices.Index(p.byID[:len(p.in)], past)
		if input < 0 || taken[past] {
			continue
		}
		given := p.cacheInputs[input]
		if given.stored == stored && !given.isShared && given.capacity >= v.Shape[ops.CacheAxis] && p.onlyAppends(n) {
			p.result.caches[i] = cacheOutput{cacheLayout: given.cacheLayout, isInPlace: true, past: input}
			taken[past] = true
		}
	}
}

// newCacheLayout leaves room for half as many rows again, if the device can allocate that.
func (p *planner) newCacheLayout(shape ir.Shape, stored tensor.Type) cacheLayout {
	rows := shape[ops.CacheAxis]
	roomy := cacheLayout{(rows + rows/2 + capacityUnit) / capacityUnit * capacityUnit, stored}
	rowBytes := float64(shape.Len()/rows) * float64(ir.ElementSize(stored))
	if p.sparesNoRows || rowBytes*float64(roomy.capacity) > float64(p.limits.MaxAllocation) {
		return cacheLayout{rows, stored}
	}
	return roomy
}

// onlyAppends reports whether a CacheWrite is known to keep all of the past, and to fill all that it adds.
func (p *planner) onlyAppends(n *node) bool {
	allEqual := func(input, want int) bool {
		id := n.in[input]
		return p.fold(id) && !slices.ContainsFunc(ir.ToInt64(p.byID[id].Const), func(e int64) bool { return e != int64(want) })
	}
	return allEqual(ops.CacheStarts, p.byID[n.in[ops.CachePast]].Shape[ops.CacheAxis]) &&
		allEqual(ops.CacheEnds, p.byID[n.out[0]].Shape[ops.CacheAxis])
}

// cachePort returns a port of the stage that holds a KV cache.
func cachePort(index int, v ir.Info, layout cacheLayout) backend.Operand {
	whole := portOperand(index, layout.storage(v.Shape))
	return whole.With(rowsIn(whole.View, v.Shape))
}

// placeCache gives an output that is a KV cache its place, which its CacheWrite then takes whatever other readers prefer.
func (p *planner) placeCache(v *value, port int, c cacheOutput) {
	v.preferred, v.isCache = cachePort(port, v.Info, c.cacheLayout), true
	if c.isInPlace {
		v.preferred.Buffer = p.byID[c.past].location.Buffer
	}
}

// isHalfCache reports whether a value is a float32 KV cache, or a view of one, that is stored as halves.
func (v *value) isHalfCache() bool {
	return v.location.Buffer != nil && v.location.Buffer.Space == backend.InPort && v.location.Type != v.Type
}

// widenCache copies a cache that is stored as halves for a reader that does not expect those.
func (p *planner) widenCache(v *value) {
	wide := p.newBuffer(v.Type, v.Shape)
	p.emitCopy(wide, v.location)
	v.location = wide
}
