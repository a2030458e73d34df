package indexing

import (
	"cmp"
	"math"
	"unsafe"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/cpu/kernel/vector"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// A topKTask selects from each row. Candidates pile up, and are cut to the best k whenever they fill their memory. The worst
// of those is a threshold for the rest of the row.
//
// A long row starts with a threshold. Its elements are dealt into groups, whose extremes a vector kernel finds. At least k
// elements are as good as the kth best extreme, so only about k groups have to be looked at.
type topKTask struct {
	order
	x, values, indices backend.Operand
	rows, length, k    int
	groups             int // element i is in group i mod groups; 0 for none
	fold               groupFolder
	capacity           int             // for candidates
	memory             backend.Operand // a row for each tile
	tiles              int
}

// A groupFolder finds the extreme of each column of a dense matrix.
type groupFolder func(w *task.Worker, extremes, matrix []byte, rows int)

// groupFolders has the function that makes one, by the type of the elements.
var groupFolders = map[tensor.Type]func(*vector.Set, vector.FoldOp) (fold groupFolder, lanes int){
	tensor.Float32: newGroupFolder[float32], tensor.Float64: newGroupFolder[float64], tensor.Uint8: newGroupFolder[uint8],
	tensor.Int32: newGroupFolder[int32], tensor.Int64: newGroupFolder[int64],
}

func newGroupFolder[T vector.Foldable](s *vector.Set, op vector.FoldOp) (_ groupFolder, lanes int) {
	f := vector.NewFold[T, T](s, op)
	if f.IsScalar(f.Lanes) {
		return nil, 0
	}
	return func(w *task.Worker, extremes, matrix []byte, rows int) {
		totals := kernel.As[T](extremes)
		in := vector.RowView[T]{Data: kernel.As[T](matrix), Pitch: len(totals)}
		copy(totals, in.Data)
		piece := 1 + 4*pieceLength/len(totals)
		for first := 1; first < rows && (first == 1 || !w.Cancelled()); first += piece {
			f.Columns(&locals.Of(w).fold, totals, in.From(first), min(piece, rows-first))
		}
	}, f.Lanes
}

// TopK prepares an ops.TopK.
func TopK(e *task.Engine, n *ir.Node) backend.Operator {
	op, typ := n.Op.(ops.TopK), n.Inputs[0].Type
	prepared, lanes := topKTask{order: newOrder(typ, !op.Smallest)}, 0
	if newFolder := groupFolders[typ]; newFolder != nil {
		extreme := vector.FoldMax
		if op.Smallest {
			extreme = vector.FoldMin
		}
		prepared.fold, lanes = newFolder(e.Vector, extreme)
	}

	plan := func(b backend.Builder, in, out []backend.Operand) error {
		axis, _ := ir.NormaliseAxis(op.Axis, len(in[0].Shape))
		t := new(prepared)
		t.x = b.ToLayout(task.MoveToEnd(in[0], axis), backend.RowStrided)
		t.length, t.k = in[0].Shape[axis], out[0].Shape[axis]
		t.rows = in[0].Shape.Len() / t.length
		t.divide(e, lanes)
		t.memory = b.Temporary(tensor.Int64, ir.Shape{t.tiles, t.memoryWords()})

		var indicesErr error
		valuesErr := e.WriteAs(b, task.MoveToEnd(out[0], axis), backend.Dense, func(values backend.Operand) error {
			indicesErr = e.WriteAs(b, task.MoveToEnd(out[1], axis), backend.Dense, func(indices backend.Operand) error {
				t.values, t.indices = values, indices
				b.Emit("topk", &task.Step{Task: t, Tiles: t.tiles, Scalar: true})
				return nil
			})
			return nil
		})
		return cmp.Or(indicesErr, valuesErr)
	}
	return backend.Operator{InputLayouts: []backend.Layout{backend.Strided}, Plan: plan}
}

// candidateBatch is the fewest candidates that there is room for beside the best k.
const candidateBatch = 256

// divide chooses the groups and the tiles. Each tile has memory of its own, so there are only a few for each thread.
func (t *topKTask) divide(e *task.Engine, lanes int) {
	t.capacity = t.length
	if t.k < (t.length-candidateBatch)/3 {
		t.capacity = 3*t.k + candidateBatch
	}
	if t.fold != nil && t.k < t.length/8 {
		// The work is sorting the groups, and looking through k of them.
		groups := task.RoundUp(max(2*t.k, int(math.Sqrt(float64(t.length)*float64(t.k))/2)), lanes)
		if groups <= t.length/4 {
			t.groups = groups
			t.capacity = max(t.capacity, t.k+groups)
		}
	}
	t.tiles = e.CountTiles(float64(t.rows)*float64(t.length)*float64(e.Vector.Lanes), min(t.rows, 2*e.Threads))
}

// memoryWords counts two lists of candidates, the entries of the groups, and their extremes.
func (t *topKTask) memoryWords() int {
	const entryWords = (int(unsafe.Sizeof(entry{})) + 7) / 8
	return task.RoundUp(entryWords*(2*t.capacity+t.groups)+t.groups, task.CacheLine/8)
}

// A selector is one tile's memory.
type selector struct {
	*topKTask
	w                 *task.Worker
	candidates, spare []entry
	chosen            []entry // the groups
	extremes          []byte
	count             int   // of the candidates
	threshold         int64 // the worst key that may be among the best
}

func (t *topKTask) Tile(w *task.Worker, tile int) {
	memory := task.Elements[int64](w, t.memory)[tile*t.memoryWords():][:t.memoryWords()]
	entries := kernel.As[entry](memory[t.groups:])
	s := selector{
		topKTask: t, w: w, extremes: kernel.As[byte](memory)[:t.groups*t.width],
		candidates: entries[:t.capacity], spare: entries[t.capacity:][:t.capacity], chosen: entries[2*t.capacity:][:t.groups],
	}

	x, values, indices, pitch := w.Bytes(t.x.Buffer), w.Dense(t.values), task.Elements[int64](w, t.indices), t.x.RowStride()
	for i, end := task.Span(t.rows, t.tiles, tile); i < end; i++ {
		row := x[(t.x.Offset+i*pitch)*t.width:][:t.length*t.width]
		s.selectFrom(row)
		if w.Cancelled() {
			return
		}
		for j, e := range s.candidates[:t.k] {
			indices[i*t.k+j] = int64(e.index)
		}
		lookUpWords(values[i*t.k*t.width:], row, t.width, indices[i*t.k:][:t.k], 0)
	}
}

// selectFrom leaves the best k elements of a row first among the candidates.
func (s *selector) selectFrom(row []byte) {
	s.count, s.threshold = 0, math.MaxInt64
	next := 0
	if s.groups > 0 {
		next = s.length / s.groups * s.groups
		s.offerGroups(row, s.chooseGroups(row), next)
	}
	for next < s.length && (next < pieceLength || !s.w.Cancelled()) {
		batch := s.room(1)
		batch = batch[:min(len(batch), s.length-next, pieceLength)]
		number(batch, next)
		s.offer(batch, row)
		next += len(batch)
	}
	sortBest(s.w.Context(), s.candidates[:s.count], s.spare, s.k)
}

// chooseGroups sets the threshold, and returns the groups that may have an element as good. A NaN hides the rest of its group.
func (s *selector) chooseGroups(row []byte) []entry {
	s.fold(s.w, s.extremes, row, s.length/s.groups)
	number(s.chosen, 0)
	s.load(s.chosen, s.extremes, 1)
	copy(s.candidates, s.chosen)
	sortBest(s.w.Context(), s.candidates[:s.groups], s.spare, s.k)
	s.threshold = s.candidates[s.k-1].key

	count := 0
	for _, group := range s.chosen {
		s.chosen[count] = group
		count += oneIf(group.key <= s.threshold) | oneIf(s.isNaN(group.key))
	}
	return s.chosen[:count]
}

// offerGroups offers the elements of some groups, up to an index. They go in order, so that the sort keeps equal ones so.
func (s *selector) offerGroups(row []byte, groups []entry, end int) {
	for first := 0; first < end && (first < pieceLength || !s.w.Cancelled()); {
		batch, count := s.room(len(groups)), 0
		for ; first < end && count+len(groups) <= len(batch); first += s.groups {
			for _, group := range groups {
				batch[count].index = first + group.index
				count++
			}
		}
		s.offer(batch[:count], row)
	}
}

// room returns the memory after the candidates, which has at least so many entries.
func (s *selector) room(least int) []entry {
	if s.count+least > s.capacity {
		sortBest(s.w.Context(), s.candidates[:s.count], s.spare, s.k)
		s.count, s.threshold = s.k, s.candidates[s.k-1].key
	}
	return s.candidates[s.count:]
}

// offer takes entries at the start of the room, which have their indices. It keeps those that pass the threshold.
func (s *selector) offer(batch []entry, row []byte) {
	s.load(batch, row, 1)
	kept, threshold := 0, s.threshold
	for _, e := range batch {
		batch[kept] = e
		kept += oneIf(e.key <= threshold)
	}
	s.count += kept
}

// oneIf is for counting without a branch, which would be mispredicted.
func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}
