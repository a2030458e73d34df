package plan

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// A KV cache is the result of an ops.CacheWrite that a stream carries. It lives in a buffer with spare rows, so that the next
// run appends in place. The rows that a cache has are never written again: a run that fails leaves them as they were, going
// back to an earlier length only shortens the shape, and forks of a stream share the buffer until they next append.

// A cacheLayout says how a KV cache is stored: as a dense [batch, heads, capacity, size], of which it has the first rows. The
// zero layout stands for a value that is not a cache.
type cacheLayout struct {
	capacity int
	stored   tensor.Type // float16 for a float32 cache at Mixed or F16
}

// storage describes the buffer of a cache that has a shape.
func (l cacheLayout) storage(shape ir.Shape) ir.Info {
	whole := slices.Clone(shape)
	whole[ops.CacheAxis] = l.capacity
	return ir.Info{Type: l.stored, Shape: whole}
}

// rowsIn returns the part of a whole buffer that a cache of some shape occupies.
func rowsIn(buffer ir.View, shape ir.Shape) ir.View {
	return buffer.Slice(ops.CacheAxis, 0, shape[ops.CacheAxis], 1)
}

// A cacheBuffer is the memory of a KV cache.
type cacheBuffer struct {
	cacheLayout
	engine  backend.Engine // the one whose steps can reach it
	memory  stageTensor
	holders atomic.Int32 // the tensors that refer to it; a run may append in place only if there is just one
}

func (b *cacheBuffer) isShared() bool { return b.holders.Load() > 1 }

func (b *cacheBuffer) port() backend.Port {
	if b.memory.resident {
		return backend.Port{Resident: b.memory.memory}
	}
	return backend.Port{Host: b.memory.host.Bytes()}
}

// cacheOn returns the tensor's buffer if it is a KV cache that an engine can reach, and otherwise nil.
func (t *stageTensor) cacheOn(engine backend.Engine) *cacheBuffer {
	if t.cache == nil || t.cache.engine != engine {
		return nil
	}
	return t.cache
}

// sizeWithSpareRows is size, but for a KV cache it is that of the whole buffer.
func (t *stageTensor) sizeWithSpareRows() int {
	if t.cache != nil {
		return t.cache.memory.size()
	}
	return t.size()
}

// holdCache makes the tensor a KV cache in a buffer, and gives up any other memory.
func (t *stageTensor) holdCache(b *cacheBuffer, typ tensor.Type, shape []int) error {
	b.holders.Add(1)
	err := t.release()
	t.host, t.mirrored = nil, false
	t.cache, t.typ, t.shape = b, typ, append(t.shape[:0], shape...)
	return err
}

// dropCache gives up the tensor's hold on a buffer, if it has one. The last holder frees it.
func (t *stageTensor) dropCache() error {
	b := t.cache
	t.cache = nil
	if b == nil || b.holders.Add(-1) > 0 {
		return nil
	}
	return b.memory.release()
}

// allocateCache readies the tensor for a KV cache in a buffer of its own. One that it has already serves if it fits.
func (t *stageTensor) allocateCache(ctx context.Context, engine backend.Engine, v ir.Info, layout cacheLayout) (err error) {
	b := t.cacheOn(engine)
	if b == nil || b.isShared() || b.cacheLayout != layout {
		if err := t.dropCache(); err != nil {
			return err
		}
		b = &cacheBuffer{cacheLayout: layout, engine: engine}
	}
	if err := t.holdCache(b, v.Type, v.Shape); err != nil {
		return err
	}

	storage := layout.storage(v.Shape)
	if engine.Limits().HostMemory {
		return b.memory.allocateOnHost(ctx, &storage)
	}
	return b.memory.allocateOnDevice(engine, storage.Type, storage.Shape, int(bytesOf(storage)))
}

// readCache copies a KV cache into a dense tensor of its type and shape.
func (t *stageTensor) readCache(into *tensor.Tensor) error {
	storage := t.cache.memory.host
	if t.cache.memory.resident {
		var err error
		if storage, err = t.cache.memory.clone(); err != nil {
			return err
		}
	}
	copyFirstRows(into, storage)
	return nil
}

// copyFirstRows fills a cache [batch, heads, rows, size] from one that has as many rows or more, and perhaps a narrower type.
func copyFirstRows(dst, src *tensor.Tensor) {
	if dst.Len() == 0 {
		return
	}
	heads := dst.Shape()[0] * dst.Shape()[1]
	count := dst.Len() / heads
	ofHead := func(t *tensor.Tensor, head int) []byte {
		return t.Bytes()[head*(len(t.Bytes())/heads):][:count*ir.ElementSize(t.Type())]
	}
	for head := range heads {
		if dst.Type() == src.Type() {
			copy(ofHead(dst, head), ofHead(src, head))
		} else {
			ir.StoreFloats(ir.Borrow(dst.Type(), ofHead(dst, head), count), ir.ToFloat64(ir.Borrow(src.Type(), ofHead(src, head), count)))
		}
	}
}

// truncated returns a tensor that has the first rows of a dense KV cache.
func (t *stageTensor) truncated(rows int) (*tensor.Tensor, error) {
	whole, err := t.toHost()
	if err != nil {
		return nil, err
	}
	shape := slices.Clone(whole.Shape())
	shape[ops.CacheAxis] = rows
	short := tensor.New(whole.Type(), shape...)
	if err := short.Err(); err != nil {
		return nil, err
	}
	copyFirstRows(short, whole)
	return short, nil
}
