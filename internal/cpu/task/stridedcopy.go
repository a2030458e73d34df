package task

import (
	"cmp"
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/cpu/kernel/vector"
	"github.com/anylane/anylane/internal/ir"
)

// A stridedCopy copies a stack of matrices, a block at a time. Its views are coalesced, and in the order of the output's memory.
type stridedCopy struct {
	Grid
	dst, src *backend.Buffer
	to, from ir.View
	width    int // of an element, in bytes
	method   copyMethod

	shuffle *vector.Shuffle
	// Each place in the views stands for a group of neighbours in the output, which are a stride apart in the input.
	group, stride int
}

// A copyMethod is the kernel for a block. CopyPlane takes any block that is too small for it.
type copyMethod uint8

const (
	byPlane copyMethod = iota
	byFloats
	byRows
	byFilling
	byTransposing
	byShuffling
)

const (
	// transposeBlock is the side of the square that is transposed at once: its source and its result stay in L1.
	transposeBlock = 64
	// A shuffle goes over a block several times, so that must stay in L1 too.
	shuffleColumns, shuffleBlock = 1024, 4096
	// largestGroup is the longest last axis that is shuffled together with the one before, as the channels of pixels are.
	largestGroup = 8
	// longestShortRow is in bytes. Go's copy aligns its stores, which pays on longer ones that start within a cache line.
	longestShortRow = 2048
	// fewRows do not pay for locating their block.
	fewRows = 4
)

// plan chooses the method and the blocks, and returns the step with the name of its kernel.
func (t *stridedCopy) plan(e *Engine) (string, *Step) {
	operations := 4 * float64(t.to.Shape.Len())
	name, isScalar := "copy", false
	last := len(t.to.Shape) - 1
	contiguous := slices.Index(t.from.Strides, 1)
	transposes := contiguous >= 0 && t.from.Strides[last] != 0 && t.from.Strides[last] != 1
	if transposes {
		name = "transpose"
	}

	var rows, columns Split
	switch {
	case t.chooseGroupShuffle(e) || t.chooseLineShuffle(e, contiguous):
		t.method = byShuffling
		rows, columns = t.splitBy(1, max(fewRows, shuffleBlock/t.group/t.to.Shape.Dim(-1)), shuffleColumns)
	case transposes:
		// The axis along which the source runs becomes the rows, so that both sides use whole cache lines.
		t.moveAxis(contiguous, last-1)
		isScalar = t.chooseTranspose(e)
		side := max(transposeBlock, transposeBlock*transposeBlock/min(t.to.Shape[last-1], t.to.Shape[last]))
		unit := max(e.Vector.Lanes, 16/t.width)
		rows, columns = t.splitBy(unit, side+unit, side+CacheLine)
	default:
		t.preferManyRows()
		isScalar = t.chooseRowCopy(e)
		rows, columns = Whole(t.to.Shape[last-1], 1), Whole(t.to.Shape[last], CacheLine)
	}

	t.Grid = e.NewGrid(t.to.Shape[:len(t.to.Shape)-2].Len(), rows, columns, operations)
	return name, &Step{Task: t, Tiles: t.Tiles, Scalar: isScalar}
}

func (t *stridedCopy) splitBy(rowUnit, mostRows, mostColumns int) (rows, columns Split) {
	return SplitBy(t.to.Shape.Dim(-2), rowUnit, mostRows), SplitBy(t.to.Shape.Dim(-1), CacheLine, mostColumns)
}

func (t *stridedCopy) moveAxis(from, to int) {
	order := slices.Insert(slices.Delete(ir.Iota(len(t.to.Shape)), from, from+1), to, from)
	t.to, t.from = t.to.Permute(order), t.from.Permute(order)
}

// preferManyRows exchanges a few rows, as when a resize repeats each pixel, for the axis before them.
func (t *stridedCopy) preferManyRows() {
	if rows := len(t.to.Shape) - 2; rows >= 1 && t.to.Shape[rows] < min(fewRows, t.to.Shape[rows-1]) {
		t.moveAxis(rows-1, rows)
	}
}

// chooseGroupShuffle is for an output whose last axis is short, and follows on from one index of the axis before to the next.
func (t *stridedCopy) chooseGroupShuffle(e *Engine) bool {
	last := len(t.to.Shape) - 1
	group := t.to.Shape[last]
	isPacked := t.to.Strides[last] == 1 && t.to.Strides[last-1] == group
	if !isPacked || group > largestGroup || t.to.Shape[last-1]*t.width < 16 || e.Vector.CanMoveRows(group*t.width) {
		return false
	}
	t.shuffle = e.Vector.NewShuffle(t.width, group, t.from.Strides[last-1], t.from.Strides[last])
	if t.shuffle == nil {
		return false
	}

	t.group, t.stride = group, t.from.Strides[last]
	views := CoalesceToMatrices(t.to.Slice(last, 0, 1, 1), t.from.Slice(last, 0, 1, 1))
	t.to, t.from = views[0], views[1]
	t.preferManyRows()
	return true
}

// chooseLineShuffle is for contiguous rows from an input that goes backwards, or in short steps. It takes the axis along which
// the input is contiguous, or -1.
func (t *stridedCopy) chooseLineShuffle(e *Engine, contiguous int) bool {
	last := len(t.to.Shape) - 1
	stride, length := t.from.Strides[last], t.to.Shape[last]
	suitsTranspose := contiguous >= 0 && t.to.Shape[contiguous]*t.width >= 16
	if t.to.Strides[last] != 1 || stride == 0 || stride == 1 || length*t.width < 16 || suitsTranspose {
		return false
	}
	t.shuffle = e.Vector.NewShuffle(t.width, 1, stride, 0)
	if t.shuffle == nil {
		return false
	}

	if contiguous >= 0 { // so that the lines which share the input's memory are close together
		t.moveAxis(contiguous, last-1)
	}
	if length < shuffleColumns {
		t.preferManyRows()
	}

	// The matrices follow the input's memory, since each reads only a part of the cache lines that it touches.
	order := ir.Iota(last + 1)
	distance := func(axis int) int { return max(t.from.Strides[axis], -t.from.Strides[axis]) }
	slices.SortStableFunc(order[:last-1], func(i, j int) int { return cmp.Compare(distance(j), distance(i)) })
	t.to, t.from = t.to.Permute(order), t.from.Permute(order)
	return true
}

func (t *stridedCopy) chooseTranspose(e *Engine) (isScalar bool) {
	last := len(t.to.Shape) - 1
	rows, columns := t.to.Shape[last-1], t.to.Shape[last]
	switch {
	case t.to.Strides[last] != 1:
		return true
	case t.width == 4:
		t.method = byFloats
		interleaves := columns <= 4 && t.to.Strides[last-1] == columns && rows > e.Vector.Lanes
		return t.from.Strides[last] < 0 || !interleaves && (rows < 4 || columns < e.Vector.Lanes)
	}
	t.method = byTransposing
	return !e.Vector.CanTranspose(rows, columns, t.width)
}

func (t *stridedCopy) chooseRowCopy(e *Engine) (isScalar bool) {
	last := len(t.to.Shape) - 1
	stride, size := t.from.Strides[last], t.to.Shape[last]*t.width
	isShort := size <= longestShortRow
	isAligned := (t.to.Offset|t.to.Strides[last-1])*t.width%(CacheLine/2) == 0
	switch {
	case t.to.Strides[last] != 1 || stride != 0 && stride != 1:
		return true
	case t.width == 4 && t.from.Strides[last-1] >= 0 && (!isShort || !e.Vector.CanMoveRows(size)):
		t.method = byFloats
		return false
	case stride == 0:
		t.method = byFilling
		return !e.Vector.CanMoveRows(size)
	case isShort, isAligned:
		t.method = byRows
	}
	return size < 16
}

// A moveLocal is a worker's argument for the kernels.
type moveLocal struct{ vector.Move }

func (m *moveLocal) Forget() { m.Out.Data, m.In.Data = nil, nil }

var moves = NewLocal[moveLocal]()

func (t *stridedCopy) Tile(w *Worker, tile int) {
	dst, src, m := w.Bytes(t.dst), w.Bytes(t.src), &moves.Of(w).Move
	m.Out.Data, m.In.Data, m.Width = dst, src, t.width
	for i, end := t.BlocksOf(tile); i < end; i++ {
		b := t.Block(i)
		to, from := PlaneOf(&t.to, b), PlaneOf(&t.from, b)
		if t.method == byFloats {
			w.CopyFloats(kernel.As[float32](dst), to, kernel.As[float32](src), from, b.Rows, b.Columns)
			continue
		}

		m.Rows, m.Columns = b.Rows, b.Columns
		m.Out.Offset, m.Out.Pitch = to.Offset*t.width, to.Row*t.width
		m.In.Offset, m.In.Pitch = from.Offset*t.width, from.Row*t.width
		if t.runKernel(w.Vector, m, from) {
			continue
		}
		for range t.group {
			copyElements(dst, to, src, from, t.width, b.Rows, b.Columns)
			to.Offset, from.Offset = to.Offset+1, from.Offset+t.stride
		}
	}
}

func (t *stridedCopy) runKernel(s *vector.Set, m *vector.Move, from Plane) (ok bool) {
	switch t.method {
	case byRows:
		return s.CopyRows(m)
	case byFilling:
		return s.FillRows(m)
	case byTransposing:
		m.In.Pitch = from.Column * t.width
		return s.TransposeElements(m)
	case byShuffling:
		return s.Shuffle(m, t.shuffle)
	}
	return false
}

// CopyTile copies a small matrix of elements of any width, whose strides were not known when the step was planned.
func (w *Worker) CopyTile(dst []byte, to Plane, src []byte, from Plane, width, rows, columns int) {
	switch {
	case width == 4:
		w.CopyFloats(kernel.As[float32](dst), to, kernel.As[float32](src), from, rows, columns)
	case to.Column == 1 && (from.Column == 0 || from.Column == 1) && w.Vector.CanMoveRows(columns*width):
		m := &moves.Of(w).Move
		m.Out = vector.ByteRows{Data: dst, Offset: to.Offset * width, Pitch: to.Row * width}
		m.In = vector.ByteRows{Data: src, Offset: from.Offset * width, Pitch: from.Row * width}
		m.Rows, m.Columns, m.Width = rows, columns, width
		if from.Column == 0 {
			w.Vector.FillRows(m)
		} else {
			w.Vector.CopyRows(m)
		}
	default:
		copyElements(dst, to, src, from, width, rows, columns)
	}
}

func copyElements(dst []byte, to Plane, src []byte, from Plane, width, rows, columns int) {
	switch width {
	case 1:
		CopyPlane(dst, to, src, from, rows, columns)
	case 2:
		CopyPlane(kernel.As[uint16](dst), to, kernel.As[uint16](src), from, rows, columns)
	case 4:
		CopyPlane(kernel.As[uint32](dst), to, kernel.As[uint32](src), from, rows, columns)
	default:
		CopyPlane(kernel.As[uint64](dst), to, kernel.As[uint64](src), from, rows, columns)
	}
}
