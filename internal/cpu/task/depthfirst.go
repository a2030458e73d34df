package task

import (
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
)

// Depth-first fusion runs several convolutions and pools together, a few rows at a time, where the images between them would
// not fit in L2 (Alwani et al., "Fused-layer CNN accelerators", 2016). Of each such image only a line buffer exists, in a
// worker's scratch, which slides down. The arithmetic stays the same to the bit, so that the choice to fuse may depend on
// the shapes and the threads.

const mostStages = 12

// FusionLimits say when steps are fused. Sizes are in float32, and suit an L2 cache of 1 MB. Only tests change them.
var FusionLimits = struct {
	LeastImage  int // a smaller one stays in L2 between two steps anyway
	Footprint   int // of the line buffers and the weights, which should stay there
	Chunk       int // what a stage reads or writes at a time, unless two rows are more
	LeastPixels int // that pay for a product's reading its weights
	// Two neighbouring tiles both compute the rows that they share. These bound that share of all rows: where any two tiles
	// meet, since a tile may be stolen, and summed over the places where two threads meet.
	MostOverlap, MostTotalOverlap float64
}{LeastImage: 240 << 10, Footprint: 256 << 10, Chunk: 12 << 10, LeastPixels: 96, MostOverlap: 0.04, MostTotalOverlap: 0.15}

// A RowTask computes any rows of one image of a stack. Rows are counted through all the images.
type RowTask interface {
	ComputeRows(w *Worker, first, end int)
}

// A Stage is a step that makes rows of one stack of images from a few rows of another.
type Stage struct {
	Task      RowTask
	In, Out   *backend.Buffer // In is nil for a stage that can only be the first
	Vertical  ops.WindowAxis  // which rows of the input a row of the output reads
	Weights   int             // float32 that every row reads
	LeastRows int             // the fewest that pay for reading those

	images    int
	rowFloats int // of the output
	chunk     int // the most rows at a time
	offset    int // of the output's line buffer in the scratch
}

// StagesOf returns Step.Stages for a stage whose output has the given shape. That is nil, unless it is a stack of images.
func StagesOf(s Stage, out ir.Shape) []Stage {
	if len(out) != 4 {
		return nil
	}
	s.images, s.rowFloats = out[0], out[2]*out[3]
	return []Stage{s}
}

// Identity returns the window axis that leaves an axis as it is.
func Identity(length int) ops.WindowAxis {
	return ops.WindowAxis{In: length, Out: length, Size: 1, Stride: 1, Dilation: 1}
}

func (s *Stage) rows() int { return s.images * s.Vertical.Out }

// inputRows returns the rows of the input that some rows of one image read.
func (s *Stage) inputRows(first, end int) (int, int) {
	v := &s.Vertical
	image := first / v.Out
	top := (first-image*v.Out)*v.Stride - v.Before
	bottom := top + (end-first-1)*v.Stride + v.Span()
	return image*v.In + min(max(top, 0), v.In), image*v.In + min(max(bottom, 0), v.In)
}

// A depthFirstTask is fused stages. Its tiles are runs of the last one's rows.
type depthFirstTask struct {
	stages []Stage
	rows   Split
}

// A lineBuffer is the rows of an image that a worker has.
type lineBuffer struct {
	data       []float32
	first, end int
	origin     int // the element of the image with which data begins
}

// FuseSteps implements backend.StepFuser.
func (e *Engine) FuseSteps(first, second any) (string, any) {
	before, after := first.(*Step), second.(*Step)
	if before.Stages == nil || after.Stages == nil || len(before.Stages) == mostStages {
		return "", nil
	}
	last, next := &before.Stages[len(before.Stages)-1], &after.Stages[0]
	between, size := last.Out, last.rows()*last.rowFloats
	if next.In != between || between.Space != backend.InArena || between.Size != 4*size || size < FusionLimits.LeastImage {
		return "", nil
	}

	t := &depthFirstTask{stages: append(slices.Clip(before.Stages), *next)}
	scratch, weights := t.placeLineBuffers()
	overlap := t.overlap()
	repeatsTooMuch := overlap > FusionLimits.MostOverlap || overlap*float64(e.Threads-1) > FusionLimits.MostTotalOverlap
	if scratch+weights > FusionLimits.Footprint || e.Threads > 1 && repeatsTooMuch {
		return "", nil
	}

	between.Space, between.Index = backend.InScratch, len(before.Stages)-1
	t.rows = Split{Length: next.rows(), Unit: 2}
	t.rows.Parts = min(t.rows.Units(), max(before.Tiles, after.Tiles))
	return "depth-first", &Step{
		Task: t, Tiles: t.rows.Parts, Stages: t.stages, Scalar: before.Scalar || after.Scalar,
		Scratch: scratch, Temporaries: max(before.Temporaries, after.Temporaries),
	}
}

// placeLineBuffers sizes the chunks and the line buffers, and returns the float32 that those and the weights take.
func (t *depthFirstTask) placeLineBuffers() (scratch, weights int) {
	for i := range t.stages {
		s := &t.stages[i]
		weights += s.Weights

		widest := s.rowFloats
		if i > 0 {
			widest = max(widest, t.stages[i-1].rowFloats*s.Vertical.Stride)
		}
		s.chunk = max(2, FusionLimits.Chunk/widest&^1, RoundUp(s.LeastRows, 2)) // the depthwise kernels make two rows at once

		if i > 0 {
			before := &t.stages[i-1]
			before.offset = scratch
			// With room to spare, the rows that one chunk shares with the next need not be moved up every time.
			spare := 2 * max(0, s.Vertical.Span()-s.Vertical.Stride)
			scratch += Skewed(((s.chunk-1)*s.Vertical.Stride + s.Vertical.Span() + spare) * before.rowFloats)
		}
		s.offset = scratch
	}
	return scratch, weights
}

// overlap returns the share of the first stage's rows that two neighbouring tiles both need.
func (t *depthFirstTask) overlap() float64 {
	rows := 0
	for _, s := range slices.Backward(t.stages[1:]) {
		rows = max(0, (rows-1)*s.Vertical.Stride+s.Vertical.Span())
	}
	return float64(rows) / float64(t.stages[0].rows())
}

// Tile finds the line buffers as the worker's last tile left them, so that going on from there repeats nothing.
func (t *depthFirstTask) Tile(w *Worker, tile int) {
	last := len(t.stages) - 1
	if w.lineBufferStep != w.StepNumber() {
		w.lineBufferStep = w.StepNumber()
		for i := range last {
			w.lineBuffers[i] = lineBuffer{data: w.Scratch[t.stages[i].offset:t.stages[i+1].offset]}
		}
	}
	first, count := t.rows.Part(tile)
	t.compute(w, last, first, first+count)
}

// compute runs a stage for some rows, and those before it as far as it needs them.
func (t *depthFirstTask) compute(w *Worker, stage, first, end int) {
	s := &t.stages[stage]
	for first < end {
		rows := min(end-first, s.Vertical.Out-first%s.Vertical.Out, s.chunk)
		if stage > 0 {
			top, bottom := s.inputRows(first, first+rows)
			t.slide(w, stage-1, top, bottom)
		}
		s.Task.ComputeRows(w, first, first+rows)
		first += rows
	}
}

// slide makes the line buffer of a stage hold some rows.
func (t *depthFirstTask) slide(w *Worker, stage, first, end int) {
	held, row := &w.lineBuffers[stage], t.stages[stage].rowFloats
	switch {
	case first < held.first || first >= held.end:
		held.first, held.end = first, first
	case (end-held.first)*row > len(held.data):
		copy(held.data, held.data[(first-held.first)*row:(held.end-held.first)*row])
		held.first = first
	}
	held.origin = held.first * row
	t.compute(w, stage, held.end, end)
	held.end = max(held.end, end)
}
