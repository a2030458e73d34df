package plan

import (
	"bytes"
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// From one token to the next, some inputs of a decoder change in step with the length of its KV cache. This file tells which,
// so that a plan can be keyed on what stays the same. It only guesses: a wrong guess costs a plan, and never an answer.

// An inputRole says how an input follows the length of the cache.
type inputRole uint8

const (
	fixedInput   inputRole = iota
	growingCache           // a KV cache that has that length
	growingMask            // it has equal elements, and its last axis is longer than the cache: an attention mask of ones
	risingCount            // a few integers that decide shapes or bounds, each at least the length, such as seqlens_k
)

// A decodingState is what a runner has found in the inputs of a run.
type decodingState struct {
	length int // of the first cache that the run could append to in place; 0 if there is none
	roles  []inputRole
	// hasPadding says that some mask has unequal elements, which no generic plan can serve.
	hasPadding bool
	// isShared says which inputs are caches that have other holders. It is noted once, since a fork may let go at any time.
	isShared []bool
	misses   int // the runs in a row whose key for a generic plan was new
}

// findCacheReaders notes whether the stage writes a KV cache, and which inputs decide by their contents where the rows go and
// which keys are seen. It keeps in float32 any cache that attention does not read, since that may hold numbers of any size.
func (s *staticStage) findCacheReaders() {
	decides := make([]bool, len(s.values))
	isAttended := make([]bool, len(s.nodes))
	for i := len(s.nodes) - 1; i >= 0; i-- {
		n := &s.nodes[i]
		var read []int
		switch op := n.op.(type) {
		case ops.CacheWrite:
			s.writesCache = true
			n.mayStoreHalves = n.mayStoreHalves && isAttended[i]
			read = n.in[ops.CacheStarts:]
		case ops.Attention:
			keys, values := s.cacheBehind(n.in[ops.AttentionKeys]), s.cacheBehind(n.in[ops.AttentionValues])
			if op.Grouped && keys != none && values != none {
				isAttended[keys], isAttended[values] = true, true
				read = n.in[ops.AttentionOffsets:]
			}
		case ir.ShapeOf:
		default:
			if slices.ContainsFunc(n.out, func(id int) bool { return decides[id] }) {
				read = n.in
			}
		}

		for _, id := range read {
			if id != none {
				decides[id] = true
			}
		}
	}
	s.decidesKeys = decides[:len(s.in):len(s.in)]
}

// cacheBehind returns the CacheWrite of whose result a value is a view, or none.
func (s *staticStage) cacheBehind(id int) int {
	for producer := s.values[id].producer; producer != none; producer = s.values[s.nodes[producer].in[0]].producer {
		switch s.nodes[producer].op.(type) {
		case ops.CacheWrite:
			return producer
		case ir.Viewer:
		default:
			return none
		}
	}
	return none
}

// findRoles sets r.decoding for the inputs that are in the frame.
func (r *staticRunner) findRoles(f *executionFrame) {
	d := &r.decoding
	d.length, d.hasPadding = 0, false
	clear(d.roles)
	for i, id := range r.in {
		t := f.tensors[id]
		cache := t.cacheOn(r.engine)
		d.isShared[i] = cache != nil && cache.isShared()
		if d.length == 0 && r.writesCache && cache != nil && !d.isShared[i] {
			d.length = t.shape[ops.CacheAxis]
		}
	}
	if d.length == 0 {
		return
	}

	for i, id := range r.in {
		t := f.tensors[id]
		switch {
		case t.cacheOn(r.engine) != nil && t.shape[ops.CacheAxis] == d.length:
			d.roles[i] = growingCache
		case t.cache != nil || t.resident:
		case r.decidesKeys[i] && couldBeMask(t.host, d.length):
			if isUniform(t.host) {
				d.roles[i] = growingMask
			} else {
				d.hasPadding = true
			}
		case (r.contentsInKey[i] || r.decidesKeys[i]) && isCountFrom(t.host, d.length):
			d.roles[i] = risingCount
		}
	}
}

// couldBeMask reports whether t has a last axis that could cover a cache and some new tokens.
func couldBeMask(t *tensor.Tensor, length int) bool {
	shape := t.Shape()
	return len(shape) >= 2 && t.Len() > 0 && shape[len(shape)-1] > length
}

// isUniform reports whether all the elements of t have the same bits.
func isUniform(t *tensor.Tensor) bool {
	data, size := t.Bytes(), ir.ElementSize(t.Type())
	return len(data) == 0 || bytes.Equal(data[size:], data[:len(data)-size])
}

func isCountFrom(t *tensor.Tensor, length int) bool {
	if !ir.IsIndex(t.Type()) || t.Len() > maxShapeElements {
		return false
	}
	for i := range t.Len() {
		if indexAt(t, i) < int64(length) {
			return false
		}
	}
	return true
}

// indexAt returns an element of an int32 or int64 tensor.
func indexAt(t *tensor.Tensor, i int) int64 {
	if t.Type() == tensor.Int32 {
		return int64(ir.Elements[int32](t)[i])
	}
	return ir.Elements[int64](t)[i]
}

// growingAxis returns the axis that follows the length, in an input of some rank, or none.
func (role inputRole) growingAxis(rank int) int {
	switch role {
	case growingCache:
		return ops.CacheAxis
	case growingMask:
		return rank - 1
	}
	return none
}

// describeInput returns what the planner may know of an input, as it would be after so many more tokens.
func (r *staticRunner) describeInput(f *executionFrame, i, later int) ir.Info {
	t, role := f.tensors[r.in[i]], r.decoding.roles[i]
	typ, shape := t.typeAndShape()
	v := ir.Info{Type: typ, Shape: slices.Clone(shape)}
	if axis := role.growingAxis(len(shape)); axis != none {
		v.Shape[axis] += later
	}

	switch {
	case role == growingMask:
		v.Const = ir.Zeros(typ, v.Shape...)
		element := t.host.Bytes()[:ir.ElementSize(typ)]
		for rest := v.Const.Bytes(); len(rest) > 0; {
			rest = rest[copy(rest, element):]
		}
	case role == risingCount:
		counts := ir.ToInt64(t.host)
		for j := range counts {
			counts[j] += int64(later)
		}
		v.Const = ir.Zeros(typ, v.Shape...)
		ir.StoreIntegers(v.Const, counts)
	case r.contentsInKey[i]:
		v.Const = ir.Allocated(t.host.Clone())
	}
	return v
}
