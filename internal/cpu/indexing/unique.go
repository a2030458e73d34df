package indexing

import (
	"cmp"
	"context"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// A unique sorts the slices along its axis, by one element after another from the last. Equal slices are then neighbours, and
// form a group.
type unique struct {
	ops.Unique
	shaper
	entries, spare []entry

	order
	outer, length, inner int // the elements before, along and after the axis
}

// Unique returns a kernel for an ops.Unique.
func Unique(op ops.Unique) backend.DynamicKernel { return &unique{Unique: op} }

func (*unique) Name() string { return "unique" }

func (k *unique) Run(ctx context.Context, in, out []*tensor.Tensor) error {
	x, shape := in[0].Bytes(), ir.Shape(in[0].Shape())
	axis, _ := ir.NormaliseAxis(k.Axis, len(shape))
	k.order = newOrder(in[0].Type(), false)
	k.outer, k.length, k.inner = shape[:axis].Len(), shape[axis], shape[axis+1:].Len()
	if len(x) == 0 {
		k.outer, k.inner = 0, 0
	}

	inverse, err := k.resetIndices(ctx, out[2], k.length)
	if err := cmp.Or(err, resize(ctx, &k.entries, k.length), resize(ctx, &k.spare, k.length)); err != nil {
		return err
	}
	groups := k.findGroups(ctx, x, inverse)
	if !k.Sorted && ctx.Err() == nil {
		k.renumber(ctx, inverse, groups)
	}

	firsts, firstsErr := k.resetIndices(ctx, out[1], groups)
	counts, countsErr := k.resetIndices(ctx, out[3], groups)
	k.shape = append(k.shape[:0], shape...)
	k.shape[axis] = groups
	values, valuesErr := k.reset(ctx, out[0], in[0].Type(), k.shape...)
	if err := cmp.Or(ctx.Err(), firstsErr, countsErr, valuesErr); err != nil {
		return err
	}

	clear(counts)
	counted := eachPiece(ctx, k.length, func(first, end int) {
		for i := k.length - 1 - first; i >= k.length-end; i-- {
			firsts[inverse[i]] = int64(i)
			counts[inverse[i]]++
		}
	})
	if counted {
		k.copySlices(ctx, values, x, firsts)
	}
	return ctx.Err()
}

// loadElement sets the keys from element i of each slice.
func (k *unique) loadElement(ctx context.Context, x []byte, i int) {
	start := i/k.inner*k.length*k.inner + i%k.inner
	eachPiece(ctx, k.length, func(first, end int) { k.load(k.entries[first:end], x[start*k.width:], k.inner) })
}

// findGroups numbers the groups in their order, and notes that of each slice. It returns how many there are.
func (k *unique) findGroups(ctx context.Context, x []byte, inverse []int64) (groups int) {
	entries, size := k.entries, k.outer*k.inner
	numbered := eachPiece(ctx, k.length, func(first, end int) {
		number(entries[first:end], first)
		clear(inverse[first:end])
	})
	if !numbered || k.length <= 1 {
		return k.length
	}
	for i := size - 1; i >= 0 && ctx.Err() == nil; i-- {
		k.loadElement(ctx, x, i)
		sortBest(ctx, entries, k.spare, k.length)
	}

	// For now the inverse has a 1 for each slice that differs from the one before it in order.
	for i := 0; i < size && ctx.Err() == nil; i++ {
		if i > 0 {
			k.loadElement(ctx, x, i)
		}
		eachPiece(ctx, k.length-1, func(first, end int) {
			for j := first; j < end; j++ {
				inverse[entries[j+1].index] |= int64(oneIf(entries[j+1].key != entries[j].key))
			}
		})
	}
	if ctx.Err() != nil {
		return 0
	}

	var group int64
	eachPiece(ctx, k.length, func(first, end int) {
		for _, e := range entries[first:end] {
			group += inverse[e.index]
			inverse[e.index] = group
		}
	})
	return int(group) + 1
}

// renumber puts the groups in the order in which they first appear.
func (k *unique) renumber(ctx context.Context, inverse []int64, groups int) {
	numbers, seen := k.spare[:groups], 0 // the index is one more than the new number, or 0
	clear(numbers)
	eachPiece(ctx, k.length, func(first, end int) {
		for i := first; i < end; i++ {
			group := &numbers[inverse[i]]
			if group.index == 0 {
				seen++
				group.index = seen
			}
			inverse[i] = int64(group.index - 1)
		}
	})
}

func (k *unique) copySlices(ctx context.Context, out, x []byte, picks []int64) {
	size := k.inner * k.width
	for i := 0; i < k.outer && ctx.Err() == nil; i++ {
		to, from := out[i*len(picks)*size:], x[i*k.length*size:][:k.length*size]
		eachPiece(ctx, len(picks), func(first, end int) {
			if isWord(size) {
				lookUpWords(to[first*size:], from, size, picks[first:end], 0)
				return
			}
			for j := first; j < end; j++ {
				copy(to[j*size:][:size], from[int(picks[j])*size:])
			}
		})
	}
}
