package plan

import (
	"bytes"
	"context"
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/pages"
)

// findPlan returns the plan for the inputs that are in the frame, and makes it if it is not cached.
func (r *staticRunner) findPlan(ctx context.Context, f *executionFrame) (*plan, error) {
	isOnlyPlan := r.hasFixedInputs && !slices.ContainsFunc(r.in, func(id int) bool { return f.tensors[id].cache != nil })
	if isOnlyPlan && r.onlyPlan != nil {
		return r.onlyPlan, nil
	}

	r.findRoles(f)
	if r.decoding.length > 0 && !r.decoding.hasPadding {
		p, err := r.findGenericPlan(ctx, f)
		if err != nil || p != nil {
			return p, err
		}
	}

	if err := r.makeKey(f, 0); err != nil {
		return nil, err
	}
	p := r.cachedPlan()
	if p == nil {
		var err error
		if p, err = r.makePlan(ctx, f); err != nil {
			return nil, err
		}
		r.cachePlan(p)
	}
	r.last = p
	if isOnlyPlan {
		r.onlyPlan = p
	}
	return p, nil
}

// findGenericPlan is findPlan for a decoder. It returns nil if there is no generic plan.
func (r *staticRunner) findGenericPlan(ctx context.Context, f *executionFrame) (*plan, error) {
	if err := r.makeKey(f, r.decoding.length); err != nil {
		return nil, err
	}
	p := r.cachedPlan()
	if r.givesUp(p == nil) {
		return nil, nil
	}
	if p == nil || !p.generic.contains(r.decoding.length) {
		p = r.makeGenericPlan(ctx, f)
		if err := ctx.Err(); err != nil { // which says nothing of the plan
			return nil, err
		}
		r.cachePlan(p)
	}

	if p.generic.isRefused {
		p.use.mark()
		return nil, nil
	}
	r.last = p
	return p, nil
}

// givesUp reports whether a run is to do without a generic plan. Where the key changes with every token, as when the caches
// differ in length, such a plan is never used twice. The tries then become ever rarer, down to one in rarestTry.
func (r *staticRunner) givesUp(isNewKey bool) bool {
	const freeTries, rarestTry = 4, 64
	d := &r.decoding
	if !isNewKey {
		d.misses = 0
		return false
	}
	d.misses++
	return d.misses > freeTries && bits.OnesCount(uint(d.misses)) > 1 && d.misses%rarestTry != 0
}

// cachedPlan returns the plan for r.key, or nil.
func (r *staticRunner) cachedPlan() *plan {
	if p := r.last; p != nil && bytes.Equal(p.key, r.key) && (p.generic == nil || p.generic.contains(r.decoding.length)) {
		return p
	}
	return r.plans.get(r.key)
}

func (r *staticRunner) cachePlan(p *plan) {
	p.key = bytes.Clone(r.key)
	r.plans.put(p)
}

// makeKey sets r.key to all that the planner may know of the inputs and outputs. For a generic plan, origin is the length of
// the KV caches, and whatever follows that is counted from it.
func (r *staticRunner) makeKey(f *executionFrame, origin int) error {
	r.key = append(r.key[:0], asByte(origin > 0))
	for i, id := range r.in {
		if err := r.appendInputKey(f.tensors[id], i, origin); err != nil {
			return err
		}
	}
	for i := 0; r.writesCache && i < len(r.out); i++ {
		r.key = append(r.key, asByte(f.tensors[r.out[i]].isCarried))
	}
	return nil
}

// appendInputKey appends the shape of an input, its layout, and its contents where the planner reads those.
func (r *staticRunner) appendInputKey(t *stageTensor, input, origin int) error {
	role := r.decoding.roles[input]
	typ, shape := t.typeAndShape()
	key, growing := append(r.key, byte(role), byte(len(shape))), role.growingAxis(len(shape))
	for axis, d := range shape {
		if axis == growing {
			d -= origin
		}
		key = binary.AppendUvarint(key, uint64(d))
	}

	var layout cacheLayout
	if cache := t.cacheOn(r.engine); cache != nil {
		layout = cache.cacheLayout
	}
	key = binary.AppendUvarint(key, uint64(layout.capacity))
	r.key = append(key, byte(layout.stored), asByte(r.decoding.isShared[input]))

	switch {
	case role == growingMask:
		r.key = append(r.key, t.host.Bytes()[:ir.ElementSize(typ)]...)
	case role == risingCount:
		for i := range t.host.Len() {
			r.key = binary.AppendVarint(r.key, indexAt(t.host, i)-int64(origin))
		}
	case r.contentsInKey[input]:
		contents, err := t.toHost()
		if err != nil {
			return err
		}
		r.key = pages.Append(r.key, contents.Bytes()...)
	}
	return nil
}

func asByte(isSet bool) byte {
	if isSet {
		return 1
	}
	return 0
}
