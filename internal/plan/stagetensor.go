package plan

import (
	"context"
	"errors"
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/pages"
	"github.com/anylane/anylane/internal/plan/sequence"
	"github.com/anylane/anylane/tensor"
)

// A stageTensor holds a value between stages, or between the runs of a stream. It keeps its memory for the next value.
type stageTensor struct {
	host     *tensor.Tensor
	sequence sequence.Sequence // if the value is one; nothing else is then set

	keepOnDevice bool // a device that writes the value should not copy it to the host
	resident     bool // the value is on the device, and host is out of date unless mirrored is set
	// borrowed is set if memory is the caller's. That cannot grow, and a value stays in it when the host reads it.
	borrowed *borrowedPort
	mirrored bool

	isCarried bool         // by a stream, so that it may become a KV cache
	cache     *cacheBuffer // if it is one; host is then out of date unless mirrored is set

	// These describe the allocation on the device. The last two describe a KV cache too.
	memory   backend.Memory
	capacity int // in bytes
	typ      tensor.Type
	shape    []int
}

func (t *stageTensor) typeAndShape() (tensor.Type, []int) {
	if t.resident || t.cache != nil {
		return t.typ, t.shape
	}
	return t.host.Type(), t.host.Shape()
}

// reset readies the tensor for a value on the host.
func (t *stageTensor) reset(typ tensor.Type, shape []int) {
	_ = t.dropCache() // the value that it held is not wanted
	t.resident = false
	t.resizeHost(typ, shape)
}

func (t *stageTensor) resizeHost(typ tensor.Type, shape []int) {
	if t.host == nil {
		t.host = new(tensor.Tensor)
	}
	t.host.Reset(typ, shape...)
	ir.Allocated(t.host)
}

// allocateOnHost is reset for a value that may be so large that the context ends while it is allocated.
func (t *stageTensor) allocateOnHost(ctx context.Context, v *ir.Info) error {
	if t.cache == nil && t.host.Type() == v.Type && slices.Equal(t.host.Shape(), v.Shape) && t.host.Err() == nil {
		t.resident = false // as in every warm run
		return nil
	}

	if size := bytesOf(*v); size > pages.BriefBytes && size > float64(cap(t.host.Bytes())) {
		t.reset(v.Type, []int{0})
		*t.host = tensor.Tensor{}                   // so that the collector can reuse the old memory
		typ, shape := v.Type, slices.Clone(v.Shape) // the allocation may outlast the run
		fresh, err := pages.Await(ctx, func() *tensor.Tensor { return ir.Zeros(typ, shape...) })
		if err != nil {
			return err
		}
		*t.host = *fresh
	}
	t.reset(v.Type, v.Shape)
	return nil
}

// copyFrom makes the tensor hold a copy of source, on the host.
func (t *stageTensor) copyFrom(source *tensor.Tensor) {
	t.reset(source.Type(), source.Shape())
	copy(t.host.Bytes(), source.Bytes())
}

// assign makes the tensor hold a copy of source. The copy stays on the device if it is from there to the caller's memory.
func (t *stageTensor) assign(source *stageTensor) error {
	if source.sequence.IsSet() {
		t.sequence.Set(&source.sequence)
		return nil
	}
	if t.borrowed != nil && source.resident {
		if err := t.allocateOnDevice(nil, source.typ, source.shape, source.size()); err != nil {
			return err
		}
		return t.borrowed.holder.CopyFrom(source.memory, source.size())
	}

	value, err := source.toHost()
	if err == nil {
		t.copyFrom(value)
	}
	return err
}

// allocateOnDevice readies the tensor for a value that stays on a device. A borrowed tensor needs no engine.
func (t *stageTensor) allocateOnDevice(engine backend.Engine, typ tensor.Type, shape []int, size int) (err error) {
	if err = t.dropCache(); err != nil {
		return err
	}
	if size > t.capacity && t.borrowed != nil {
		return t.borrowed.tooSmall(typ, shape, size)
	}
	if size > t.capacity {
		// It grows by half, since a carried value may grow with every run.
		grown := min(max(size, t.capacity+t.capacity/2), max(size, engine.Limits().MaxAllocation))
		if err = t.release(); err != nil {
			return err
		}
		if t.memory, err = engine.Allocate(grown); err != nil {
			t.memory = nil
			return err
		}
		t.capacity = grown
	}

	t.resident, t.mirrored = true, false
	t.typ, t.shape = typ, append(t.shape[:0], shape...)
	return nil
}

// toHost returns the value on the host.
func (t *stageTensor) toHost() (*tensor.Tensor, error) {
	if !t.resident && t.cache == nil || t.mirrored {
		return t.host, nil
	}
	// If the memory is refused, the value must stay where it is.
	t.resizeHost(t.typ, t.shape)
	err := t.read(t.host)
	if t.borrowed != nil || t.cache != nil {
		t.mirrored = err == nil
	} else {
		t.resident = err != nil
	}
	return t.host, err
}

// read copies the value into a tensor of its type and shape.
func (t *stageTensor) read(into *tensor.Tensor) error {
	switch {
	case t.cache != nil:
		return t.readCache(into)
	case t.resident:
		return t.memory.Read(into.Bytes())
	}
	copy(into.Bytes(), t.host.Bytes())
	return nil
}

// size returns the bytes of the value.
func (t *stageTensor) size() int {
	if t.resident || t.cache != nil {
		return ir.Shape(t.shape).Len() * ir.ElementSize(t.typ)
	}
	return len(t.host.Bytes())
}

// shrink gives up the memory that the value does not need. If the value cannot be moved, it stays where it is.
func (t *stageTensor) shrink() {
	if t.resident || t.cache != nil {
		t.host, t.mirrored = nil, false
	} else {
		_ = t.release() // the value is safe on the host
	}
	held := max(t.capacity, cap(t.host.Bytes()))
	if t.cache != nil && !t.cache.isShared() {
		held = t.cache.memory.size()
	}
	if held/2 <= t.size() {
		return
	}

	if exact, err := t.clone(); err == nil {
		_ = t.release()
		t.host = exact
	}
}

// clone returns a copy of the value, and leaves the original where it is.
func (t *stageTensor) clone() (*tensor.Tensor, error) {
	typ, shape := t.typeAndShape()
	out := tensor.New(typ, shape...)
	if err := out.Err(); err != nil {
		return nil, err
	}
	if err := t.read(out); err != nil {
		return nil, err
	}
	return out, nil
}

func (t *stageTensor) release() (err error) {
	if t.memory != nil {
		err = t.memory.Release()
	}
	t.memory, t.capacity = nil, 0
	t.resident = false
	return errors.Join(err, t.dropCache())
}
