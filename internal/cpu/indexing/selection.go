package indexing

import (
	"slices"

	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/pages"
	"github.com/anylane/anylane/tensor"
)

// A selection is the elements of a dense x that a gather reads or a scatter writes, as runs of one length. A tuple of indices
// says where each run starts. Indices that are broadcast along the last axes make long runs, as whole rows do.
type selection struct {
	runs, length int

	// The runs are a stack of matrices. For each, these give its start but for the indices, and the place of its tuple.
	origins, tuples ir.View
	indexed         ir.View // the axes of x along which a tuple counts
	tupleStride     int     // between the indices of a tuple
	indexType       tensor.Type
	noWrap          bool
	assertion       ops.Assertion

	starts []int // of every run, in place of all that, if they were found at load
}

// newSelection returns what an ops.Gather, GatherND or GatherElements picks. That has a shape with elements in it.
func newSelection(op ir.Op, shape ir.Shape, indices ir.View, indexType tensor.Type, picked ir.Shape) *selection {
	s, x := &selection{indexType: indexType, length: 1}, ir.Dense(shape)
	origins, tuples := ir.View{Shape: picked}, ir.View{Shape: picked, Offset: indices.Offset}
	zeros := func(n int) []int { return make([]int, n) }
	var first, end int
	switch op := op.(type) {
	case ops.Gather:
		s.noWrap, s.assertion = op.NoWrap, op.Assertion
		first, _ = ir.NormaliseAxis(op.Axis, len(shape))
		end = first + 1
		origins.Strides = slices.Concat(x.Strides[:first], zeros(len(indices.Shape)), x.Strides[end:])
		tuples.Strides = slices.Concat(zeros(first), indices.Strides, zeros(len(shape)-end))
	case ops.GatherND:
		last := len(indices.Shape) - 1
		s.noWrap, s.tupleStride = op.NoWrap, indices.Strides[last]
		first, end = op.BatchDims, op.BatchDims+indices.Shape[last]
		origins.Strides = slices.Concat(x.Strides[:first], zeros(last-first), x.Strides[end:])
		tuples.Strides = slices.Concat(indices.Strides[:last], zeros(len(shape)-end))
	case ops.GatherElements:
		first, _ = ir.NormaliseAxis(op.Axis, len(shape))
		end = first + 1
		origins.Strides = slices.Concat(x.Strides[:first], zeros(1), x.Strides[end:])
		tuples.Strides = indices.Strides
	}
	s.indexed = ir.View{Shape: shape[first:end], Strides: x.Strides[first:end]}

	views := ir.Coalesce(origins, tuples)
	if last := len(views[0].Shape) - 1; views[0].Strides[last] == 1 && views[1].Strides[last] == 0 {
		s.length = views[0].Shape[last]
		views[0], views[1] = views[0].Slice(last, 0, 1, 1), views[1].Slice(last, 0, 1, 1)
	}
	views = task.CoalesceToMatrices(views...)
	s.origins, s.tuples, s.runs = views[0], views[1], views[0].Shape.Len()
	return s
}

// constantSelection finds the runs at load, and joins those that follow on. PyTorch exports an assignment to a slice as a
// scatter with a constant tuple for each element. It returns nil unless the indices are constant and in range, the shapes
// are fixed, and the starts take about as little memory as the indices.
func constantSelection(op ir.Op, x, indices *ir.Value, picked ir.Info) *selection {
	if indices.Const == nil || x.Len() <= 0 || picked.Len() <= 0 {
		return nil
	}
	s := newSelection(op, x.Shape, ir.Dense(indices.Shape), indices.Type, picked.Shape)
	if s.runs > indices.Len() {
		return nil
	}
	starts := pages.Make[int](s.runs)
	if s.locate(starts, indices.Const.Bytes(), 0) != nil {
		return nil
	}

	joined := s.runs // divides the number of every run that does not follow on
	for i := 1; i < s.runs && joined > 1; i++ {
		if starts[i] != starts[i-1]+s.length {
			joined = task.GCD(joined, i)
		}
	}
	known := &selection{runs: s.runs / joined, length: s.length * joined, starts: pages.Make[int](s.runs / joined)}
	for i := range known.starts {
		known.starts[i] = starts[i*joined]
	}
	return known
}

// A line is consecutive runs in one row of a selection.
type line struct{ first, count, origin, tuple int }

// eachLine visits the runs from first up to end, and stops at an error.
func (s *selection) eachLine(first, end int, visit func(line) error) error {
	last := len(s.origins.Shape) - 1
	rows, columns := s.origins.Shape[last-1], s.origins.Shape[last]
	matrix, row, column := 0, 0, 0
	if first > 0 {
		matrix, row, column = first/columns/rows, first/columns%rows, first%columns
	}

	for ; first < end; matrix, row = matrix+1, 0 {
		origins, tuples := task.PlaneOf(&s.origins, task.Block{Matrix: matrix}), task.PlaneOf(&s.tuples, task.Block{Matrix: matrix})
		for ; row < rows && first < end; row, column = row+1, 0 {
			l := line{first, min(columns-column, end-first), origins.At(row, column), tuples.At(row, column)}
			if err := visit(l); err != nil {
				return err
			}
			first += l.count
		}
	}
	return nil
}

// steps returns how far the origin and the tuple move from one run of a line to the next.
func (s *selection) steps() (origin, tuple int) {
	last := len(s.origins.Shape) - 1
	return s.origins.Strides[last], s.tuples.Strides[last]
}

// isLookUp reports whether each line of indices picks words from one table, as on the last axis. The elements have a width in
// bytes.
func (s *selection) isLookUp(width int) bool {
	if len(s.indexed.Shape) != 1 || s.indexed.Strides[0] != s.length || !isWord(s.length*width) {
		return false
	}
	originStep, tupleStep := s.steps()
	return originStep == 0 && tupleStep == 1
}

// wrap returns what is added to an index below zero, on an axis of a length.
func (s *selection) wrap(length int) int64 {
	if s.noWrap {
		return 0
	}
	return int64(length)
}

// outOfRange returns the error for an index that is.
func (s *selection) outOfRange(index int64, length int) error {
	_, err := ops.NormaliseIndex(index, length, s.noWrap)
	return s.assertion.Explain(err)
}

// batchRuns are located at once, so that locating and moving each have a loop to themselves.
const batchRuns = 256

// batch returns where some of the runs from first up to end start. The indices are the whole buffer of their view.
func (s *selection) batch(w *task.Worker, indices []byte, first, end int) ([]int, error) {
	count := min(batchRuns, end-first)
	if s.starts != nil {
		return s.starts[first : first+count], nil
	}
	starts := locals.Of(w).starts[:count]
	return starts, s.locate(starts, indices, first)
}

// locate fills in where the runs from first on start.
func (s *selection) locate(starts []int, indices []byte, first int) error {
	originStep, _ := s.steps()
	return s.eachLine(first, first+len(starts), func(l line) (err error) {
		part := starts[l.first-first:][:l.count]
		for i := range part {
			part[i] = l.origin + i*originStep
		}
		for axis := 0; axis < len(s.indexed.Shape) && err == nil; axis++ {
			at := l.tuple + axis*s.tupleStride
			if s.indexType == tensor.Int32 {
				err = addIndices(s, part, kernel.As[int32](indices), at, axis)
			} else {
				err = addIndices(s, part, kernel.As[int64](indices), at, axis)
			}
		}
		return err
	})
}

// addIndices moves the starts of a line along one of the indexed axes.
func addIndices[I int32 | int64](s *selection, starts []int, indices []I, at, axis int) error {
	length, stride := s.indexed.Shape[axis], s.indexed.Strides[axis]
	_, step := s.steps()
	for i := range starts {
		index := int64(indices[at])
		if uint64(index) >= uint64(length) {
			index += s.wrap(length)
			if uint64(index) >= uint64(length) {
				return s.outOfRange(int64(indices[at]), length)
			}
		}
		starts[i] += int(index) * stride
		at += step
	}
	return nil
}

// A word is a run that one instruction moves. It needs no alignment.
type word interface {
	[1]byte | [2]byte | [4]byte | [8]byte
}

// isWord reports whether so many bytes are a word.
func isWord(size int) bool { return size <= 8 && size&(size-1) == 0 }

// operations estimates the work of moving the runs, for elements of a width in bytes.
func (s *selection) operations(e *task.Engine, width int) float64 {
	return float64(s.runs) * (float64(s.length)*float64(width) + 6*float64(e.Vector.Lanes))
}
