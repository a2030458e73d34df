package classical

import (
	"math"
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/pages"
	"github.com/anylane/anylane/internal/ref"
	"github.com/anylane/anylane/tensor"
)

type findTask[T int64 | float] struct {
	x, keys, out backend.Operand
	tiles        int
}

// integerKeys are distinct and ascend. If they lie close together, as labels and categories do, a table has their positions.
type integerKeys struct {
	keys      []int64
	positions []int32 // of each integer from the first key on, and then of any other; or nil
}

func newIntegerKeys(keys []int64) *integerKeys {
	const allowance, mostGap = 1 << 10, 8
	k := &integerKeys{keys: keys}
	if len(keys) == 0 || len(keys) > math.MaxInt32/(2*mostGap) || uint64(keys[len(keys)-1]-keys[0]) > uint64(allowance+mostGap*len(keys)) {
		return k
	}
	k.positions = pages.Make[int32](int(keys[len(keys)-1]-keys[0]) + 2)
	task.Fill(k.positions, int32(len(keys)))
	for i, key := range keys {
		k.positions[key-keys[0]] = int32(i)
	}
	return k
}

// find is ops.Find.
func (k *integerKeys) find(out, x []int64) {
	if k.positions == nil {
		ref.Find(out, x, k.keys)
		return
	}
	positions, least, other := k.positions, k.keys[0], uint64(len(k.positions)-1)
	out = out[:len(x)]
	for i, key := range x {
		at := uint64(key - least)
		out[i] = int64(positions[at^(at^other)&-exceeds(at, other)]) // as min would, but without a branch
	}
}

type findIntegersTask struct {
	*integerKeys
	x, out backend.Operand
	tiles  int
}

func (t *findIntegersTask) Tile(w *task.Worker, tile int) {
	out := task.Elements[int64](w, t.out)
	first, end := task.Span(len(out), t.tiles, tile)
	t.find(out[first:end], task.Elements[int64](w, t.x)[first:end])
}

// Find prepares an ops.Find.
func Find(e *task.Engine, n *ir.Node) backend.Operator {
	var known *integerKeys
	if keys := n.Inputs[1]; keys.Const != nil && keys.Type == tensor.Int64 {
		known = newIntegerKeys(slices.Clone(ir.Elements[int64](keys.Const)))
	}

	return backend.Operator{Plan: func(b backend.Builder, in, out []backend.Operand) error {
		const operationsPerProbe = 20 // half of them are mispredicted
		count, probes := out[0].Shape.Len(), math.Log2(float64(in[1].Shape.Len()+2))
		step := &task.Step{Tiles: scalarTiles(e, float64(count)*probes*operationsPerProbe, count)}
		switch typ := in[0].Type; {
		case known != nil:
			step.Task = &findIntegersTask{known, in[0], out[0], step.Tiles}
		case typ == tensor.Int64:
			step.Task = &findTask[int64]{in[0], in[1], out[0], step.Tiles}
		case typ == tensor.Float32:
			step.Task = &findTask[float32]{in[0], in[1], out[0], step.Tiles}
		default:
			step.Task = &findTask[float64]{in[0], in[1], out[0], step.Tiles}
		}
		step.Scalar = true
		b.Emit("find", step)
		return nil
	}}
}

func (t *findTask[T]) Tile(w *task.Worker, tile int) {
	out := task.Elements[int64](w, t.out)
	first, end := task.Span(len(out), t.tiles, tile)
	ref.Find(out[first:end], task.Elements[T](w, t.x)[first:end], task.Elements[T](w, t.keys))
}
