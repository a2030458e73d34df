package indexing

import (
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// A gatherTask copies the runs of a selection, one after another, to its output.
type gatherTask struct {
	*selection
	x, out  backend.Operand
	indices *backend.Buffer
	width   int // of an element, in bytes
	tiles   int
}

// Gather prepares an ops.Gather, an ops.GatherND or an ops.GatherElements.
func Gather(e *task.Engine, n *ir.Node) backend.Operator {
	op := n.Op
	known := constantSelection(op, n.Inputs[0], n.Inputs[1], n.Outputs[0].Info)
	plan := func(b backend.Builder, in, out []backend.Operand) error {
		t := &gatherTask{selection: known, x: in[0], out: out[0], indices: in[1].Buffer, width: ir.ElementSize(in[0].Type)}
		if known == nil {
			t.selection = newSelection(op, in[0].Shape, in[1].View, in[1].Type, out[0].Shape)
		}
		t.tiles = e.CountTiles(t.operations(e, t.width), t.runs)

		step := &task.Step{Task: t, Tiles: t.tiles, Scalar: t.length == 1}
		if t.isLookUp(t.width) {
			step.Task = lookUpTask{t}
		}
		b.Emit("gather", step)
		return nil
	}
	return backend.Operator{InputLayouts: []backend.Layout{backend.Dense, indexLayout(known)}, Plan: plan}
}

// indexLayout returns the layout of the indices, given the result of constantSelection.
func indexLayout(known *selection) backend.Layout {
	if known != nil {
		return backend.Prepacked
	}
	return backend.Strided
}

func (t *gatherTask) Tile(w *task.Worker, tile int) {
	x, out, indices, size := w.Dense(t.x), w.Dense(t.out), w.Bytes(t.indices), t.length*t.width
	for first, end := task.Span(t.runs, t.tiles, tile); first < end; first += batchRuns {
		starts, err := t.batch(w, indices, first, end)
		if err != nil {
			w.Fail(err)
			return
		}

		to := out[first*size:]
		switch size {
		case 1:
			gatherWords[[1]byte](to, x, starts, t.width)
		case 2:
			gatherWords[[2]byte](to, x, starts, t.width)
		case 4:
			gatherWords[[4]byte](to, x, starts, t.width)
		case 8:
			gatherWords[[8]byte](to, x, starts, t.width)
		default:
			for i, start := range starts {
				copy(to[i*size:], x[start*t.width:][:size])
			}
		}
	}
}

//go:noinline
func gatherWords[W word](out, x []byte, starts []int, width int) {
	words := kernel.As[W](out)[:len(starts)]
	for i, start := range starts {
		words[i] = W(x[start*width:])
	}
}

// A lookUpTask is a gather whose selection isLookUp. That takes one loop.
type lookUpTask struct{ *gatherTask }

func (t lookUpTask) Tile(w *task.Worker, tile int) {
	var err error
	if t.indexType == tensor.Int32 {
		err = lookUpLines[int32](t, w, tile)
	} else {
		err = lookUpLines[int64](t, w, tile)
	}
	if err != nil {
		w.Fail(err)
	}
}

func lookUpLines[I int32 | int64](t lookUpTask, w *task.Worker, tile int) error {
	x, out, all := w.Dense(t.x), w.Dense(t.out), kernel.As[I](w.Bytes(t.indices))
	size, length := t.length*t.width, t.indexed.Shape[0]
	wrap := t.wrap(length)
	first, end := task.Span(t.runs, t.tiles, tile)
	return t.eachLine(first, end, func(l line) error {
		to, table, indices := out[l.first*size:], x[l.origin*t.width:][:length*size], all[l.tuple:][:l.count]
		if done := lookUpWords(to, table, size, indices, wrap); done < len(indices) {
			return t.outOfRange(int64(indices[done]), length)
		}
		return nil
	})
}

// lookUpWords is lookUp for words of a size in bytes.
func lookUpWords[I int32 | int64](out, table []byte, size int, indices []I, wrap int64) int {
	switch size {
	case 1:
		return lookUp(kernel.As[[1]byte](out), kernel.As[[1]byte](table), indices, wrap)
	case 2:
		return lookUp(kernel.As[[2]byte](out), kernel.As[[2]byte](table), indices, wrap)
	case 4:
		return lookUp(kernel.As[[4]byte](out), kernel.As[[4]byte](table), indices, wrap)
	}
	return lookUp(kernel.As[[8]byte](out), kernel.As[[8]byte](table), indices, wrap)
}

// lookUp returns how many indices come before the first that is out of range. It is kept out of line so that its loop has the
// registers to itself.
//
//go:noinline
func lookUp[W word, I int32 | int64](out, table []W, indices []I, wrap int64) int {
	out = out[:len(indices)]
	for i, given := range indices {
		index := int64(given)
		if uint64(index) < uint64(len(table)) {
			out[i] = table[index]
			continue
		}
		index += wrap
		if uint64(index) >= uint64(len(table)) {
			return i
		}
		out[i] = table[index]
	}
	return len(indices)
}
