package indexing

import (
	"unsafe"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/cpu/kernel/vector"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// A scatterTask updates the runs of a selection in its output, which already holds x. Updates that could meet are made in
// order, by one tile.
type scatterTask struct {
	*selection
	out, updates backend.Operand
	indices      *backend.Buffer
	width        int // of an element, in bytes
	reduction    ir.Func
	update       updater
	tiles        task.Split // of the runs
}

// An updater applies the updates of a batch of runs.
type updater func(t *scatterTask, w *task.Worker, out, updates []byte, starts []int)

// reducers has the updater for a scatter with a reduction, by the type of its elements.
var reducers = map[tensor.Type]updater{
	tensor.Float32: reduceRuns[float32], tensor.Float64: reduceRuns[float64],
	tensor.Int8: reduceRuns[int8], tensor.Uint8: reduceRuns[uint8],
	tensor.Int32: reduceRuns[int32], tensor.Int64: reduceRuns[int64],
}

var vectorReductions = map[ir.Func]vector.Func{ir.Add: vector.Add, ir.Mul: vector.Mul, ir.Max: vector.Max, ir.Min: vector.Min}

// CanScatter reports whether Scatter takes elements of a type.
func CanScatter(op ops.Scatter, t tensor.Type) bool {
	_, isKnown := vectorReductions[op.Reduction]
	return op.Reduction == ir.Cast || isKnown && reducers[t] != nil
}

// Scatter prepares an ops.Scatter.
func Scatter(e *task.Engine, n *ir.Node) backend.Operator {
	op := n.Op.(ops.Scatter)
	var gather ir.Op = ops.GatherElements{Axis: op.Axis}
	if op.ND {
		gather = ops.GatherND{}
	}
	known := constantSelection(gather, n.Inputs[0], n.Inputs[1], n.Inputs[2].Info)

	plan := func(b backend.Builder, in, out []backend.Operand) error {
		x, indices, updates := in[0], in[1], in[2]
		if x.Buffer != out[0].Buffer || !x.Same(out[0].View) {
			if err := e.Copy(b, out[0], x); err != nil {
				return err
			}
		}
		if updates.Buffer == nil {
			return nil
		}

		t := &scatterTask{
			selection: known, out: out[0], updates: updates, indices: indices.Buffer,
			width: ir.ElementSize(x.Type), reduction: op.Reduction,
		}
		if known == nil {
			t.selection = newSelection(gather, x.Shape, indices.View, indices.Type, updates.Shape)
		}
		t.divide(e, op)
		isScalar := t.chooseUpdater(e)
		b.Emit("scatter", &task.Step{Task: t, Tiles: t.tiles.Parts, Scalar: isScalar})
		return nil
	}
	return backend.Operator{InputLayouts: []backend.Layout{backend.Strided, indexLayout(known)}, InPlace: true, Plan: plan}
}

// divide cuts the runs into tiles. Only elements that differ on an axis before the indexed one are sure not to meet.
func (t *scatterTask) divide(e *task.Engine, op ops.Scatter) {
	t.tiles = task.Whole(t.runs, t.runs)
	if op.ND {
		return
	}
	axis, _ := ir.NormaliseAxis(op.Axis, len(t.updates.Shape))
	if outer := t.updates.Shape[:axis].Len(); t.runs%outer == 0 {
		t.tiles = task.Split{Length: t.runs, Unit: t.runs / outer, Parts: e.CountTiles(t.operations(e, t.width), outer)}
	}
}

func (t *scatterTask) chooseUpdater(e *task.Engine) (isScalar bool) {
	switch {
	case t.reduction == ir.Cast:
		t.update = replaceRuns
		return t.length == 1
	case t.out.Type == tensor.Float32 && t.length >= e.Vector.Lanes:
		t.update = reduceVectors
		return false
	}
	t.update = reducers[t.out.Type]
	return true
}

func (t *scatterTask) Tile(w *task.Worker, tile int) {
	// A tile may be long, so it looks at the context after this many bytes.
	const bytesPerLook = 1 << 20
	first, count := t.tiles.Part(tile)
	step, isLookUp := 1+bytesPerLook/(t.length*t.width), t.reduction == ir.Cast && t.isLookUp(t.width)
	for end := first + count; first < end && !w.Cancelled(); first += step {
		var err error
		last := min(end, first+step)
		switch {
		case !isLookUp:
			err = t.updateRuns(w, first, last)
		case t.indexType == tensor.Int32:
			err = placeLines[int32](t, w, first, last)
		default:
			err = placeLines[int64](t, w, first, last)
		}
		if err != nil {
			w.Fail(err)
			return
		}
	}
}

func (t *scatterTask) updateRuns(w *task.Worker, first, end int) error {
	out, updates, indices := w.Dense(t.out), w.Dense(t.updates), w.Bytes(t.indices)
	for first < end {
		starts, err := t.batch(w, indices, first, end)
		if err != nil {
			return err
		}
		t.update(t, w, out, updates[first*t.length*t.width:], starts)
		first += len(starts)
	}
	return nil
}

// placeLines replaces the words of a selection that isLookUp, in one loop.
func placeLines[I int32 | int64](t *scatterTask, w *task.Worker, first, end int) error {
	out, updates, all := w.Dense(t.out), w.Dense(t.updates), kernel.As[I](w.Bytes(t.indices))
	size, length := t.length*t.width, t.indexed.Shape[0]
	wrap := t.wrap(length)
	return t.eachLine(first, end, func(l line) error {
		table, words, indices := out[l.origin*t.width:][:length*size], updates[l.first*size:], all[l.tuple:][:l.count]
		var done int
		switch size {
		case 1:
			done = place(kernel.As[[1]byte](table), kernel.As[[1]byte](words), indices, wrap)
		case 2:
			done = place(kernel.As[[2]byte](table), kernel.As[[2]byte](words), indices, wrap)
		case 4:
			done = place(kernel.As[[4]byte](table), kernel.As[[4]byte](words), indices, wrap)
		default:
			done = place(kernel.As[[8]byte](table), kernel.As[[8]byte](words), indices, wrap)
		}
		if done < len(indices) {
			return t.outOfRange(int64(indices[done]), length)
		}
		return nil
	})
}

// place is the inverse of lookUp.
//
//go:noinline
func place[W word, I int32 | int64](table, words []W, indices []I, wrap int64) int {
	words = words[:len(indices)]
	for i, given := range indices {
		index := int64(given)
		if uint64(index) < uint64(len(table)) {
			table[index] = words[i]
			continue
		}
		index += wrap
		if uint64(index) >= uint64(len(table)) {
			return i
		}
		table[index] = words[i]
	}
	return len(indices)
}

func replaceRuns(t *scatterTask, _ *task.Worker, out, updates []byte, starts []int) {
	switch size := t.length * t.width; size {
	case 1:
		scatterWords[[1]byte](out, updates, starts, t.width)
	case 2:
		scatterWords[[2]byte](out, updates, starts, t.width)
	case 4:
		scatterWords[[4]byte](out, updates, starts, t.width)
	case 8:
		scatterWords[[8]byte](out, updates, starts, t.width)
	default:
		for i, start := range starts {
			copy(out[start*t.width:][:size], updates[i*size:])
		}
	}
}

//go:noinline
func scatterWords[W word](out, updates []byte, starts []int, width int) {
	words := kernel.As[W](updates)[:len(starts)]
	for i, start := range starts {
		*(*W)(unsafe.Pointer(&out[start*width:][:len(words[i])][0])) = words[i]
	}
}

func reduceVectors(t *scatterTask, w *task.Worker, out, updates []byte, starts []int) {
	f, x, from := vectorReductions[t.reduction], kernel.As[float32](out), kernel.As[float32](updates)
	for i, start := range starts {
		run := x[start:][:t.length]
		w.MapLine(f, run, run, from[i*t.length:], nil)
	}
}

func reduceRuns[T float32 | float64 | int8 | uint8 | int32 | int64](t *scatterTask, _ *task.Worker, out, updates []byte, starts []int) {
	x, from, length, reduction := kernel.As[T](out), kernel.As[T](updates), t.length, t.reduction
	if length == 1 && reduction == ir.Add { // as in a histogram, or the messages of a graph network
		for i, update := range from[:len(starts)] {
			x[starts[i]] += update
		}
		return
	}

	for i, start := range starts {
		run := x[start:][:length]
		for j, update := range from[i*length:][:length] {
			switch reduction {
			case ir.Add:
				run[j] += update
			case ir.Mul:
				run[j] *= update
			case ir.Max:
				run[j] = max(run[j], update)
			default:
				run[j] = min(run[j], update)
			}
		}
	}
}
