package imaging

import (
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/cpu/kernel/pixel"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
)

// A pipeline is the task that runs a chain.
type pipeline struct {
	kernels         *pixel.Set
	stages          []*stage
	in              []backend.Operand
	out             backend.Operand
	width, channels int               // of the last stage so far
	contiguous      *contiguousFilter // set while the chain is one that needs no line buffers
	scratchBytes    int
	work            float64 // in operations
	strips          int
}

// A rowFunc makes row y of the stage that b belongs to.
type rowFunc func(b *lineBuffer, out []byte, y int)

// A stage is one step of a pipeline. The first stands for the input.
type stage struct {
	makeRow          rowFunc
	height, rowBytes int

	// The rest describes its line buffer, which is what the next stage asks for.
	lines          int // rows in it; with none, the input is read in place
	margin         int // bytes of border on each side of a row
	border         *border
	offset, stride int // in the scratch
}

// newPipeline returns one that has only the input's stage. That copies rows only if a filter needs margins round them.
func newPipeline(kernels *pixel.Set, in []backend.Operand, out backend.Operand, image ir.Shape) *pipeline {
	p := &pipeline{kernels: kernels, in: in, out: out, width: image[1], channels: image[2]}
	input := p.addStage(image[0], 0, func(b *lineBuffer, out []byte, y int) { copy(out, b.imageRow(y)) })
	input.lines = 0
	return p
}

func (s *stage) isReadInPlace() bool { return s.lines == 0 }

func (p *pipeline) last() *stage { return p.stages[len(p.stages)-1] }

// addStage appends a stage whose rows have the current width and channels. Its cost is a rough count of the operations
// for each byte, which only decides how many strips are worth making.
func (p *pipeline) addStage(height, cost int, makeRow rowFunc) *stage {
	s := &stage{makeRow: makeRow, height: height, rowBytes: p.width * p.channels, lines: 1}
	p.stages = append(p.stages, s)
	p.contiguous = nil
	p.work += float64(height) * float64(s.rowBytes) * float64(cost)
	return s
}

// addRowwise appends a stage that makes each row from the same row of the last.
func (p *pipeline) addRowwise(cost int, apply func(b *lineBuffer, out, in []byte)) *stage {
	return p.addStage(p.last().height, cost, func(b *lineBuffer, out []byte, y int) {
		apply(b, out, b.producer.row(y))
	})
}

// reserve returns the offset of some scratch.
func (p *pipeline) reserve(size int) int {
	offset := p.scratchBytes
	p.scratchBytes += wholeCacheLines(size)
	return offset
}

func wholeCacheLines(size int) int { return task.CeilDiv(size, task.CacheLine) * task.CacheLine }

// placeLineBuffers reserves one for each stage but the last, which writes the output itself.
func (p *pipeline) placeLineBuffers() {
	for _, s := range p.stages[:len(p.stages)-1] {
		// The pixels of a row, after its left margin, start on a cache line.
		lead := wholeCacheLines(s.margin)
		s.lines = min(s.lines, s.height)
		s.stride = lead + wholeCacheLines(s.rowBytes+s.margin)
		s.offset = p.reserve(s.lines*s.stride) + lead - s.margin
	}
}

// countStrips keeps a strip at least four times as long as its overlap: the rows that its neighbour computes too.
func (p *pipeline) countStrips(e *task.Engine) int {
	height := p.last().height
	overlap := 1
	for _, s := range p.stages[:len(p.stages)-1] {
		overlap += max(s.lines-1, 0) * height / s.height
	}
	return e.CountTiles(p.work, height/(4*overlap))
}

// A workerState is what each worker keeps from one strip to the next.
type workerState struct{ buffers []*lineBuffer }

var workerStates = task.NewLocal[workerState]()

// attach returns the worker's line buffers, emptied and set up for the stages.
func (p *pipeline) attach(w *task.Worker) []*lineBuffer {
	state := workerStates.Of(w)
	var producer *lineBuffer
	for i, s := range p.stages {
		if i == len(state.buffers) {
			state.buffers = append(state.buffers, &lineBuffer{worker: w, producer: producer})
		}
		b := state.buffers[i]
		b.reset(s, kernel.As[byte](w.Scratch))
		producer = b
	}

	input := state.buffers[0]
	input.image, input.imageStride = rowOf(w, &p.in[0], 0), p.in[0].Strides[0]
	return state.buffers[:len(p.stages)]
}

// Tile makes one strip of the result.
func (p *pipeline) Tile(w *task.Worker, strip int) {
	buffers := p.attach(w)
	last := buffers[len(buffers)-1]
	for y, end := task.Span(last.height, p.strips, strip); y < end; {
		if rows := p.contiguous.rowsFrom(y, end, last.height); rows > 0 {
			p.contiguous.makeRows(last, rowOf(w, &p.out, y), y, rows)
			y += rows
			continue
		}

		var out []byte // a stage that makes a tensor finds its own
		if len(p.out.Shape) == 3 {
			out = rowOf(w, &p.out, y)[:last.rowBytes]
			last.PrefetchOut = rowOf(w, &p.out, min(y+1, end-1))
		}
		last.makeRow(last, out, y)
		y++
	}

	for _, b := range buffers {
		b.detach()
	}
}

// rowOf returns a row of an operand in memory, and all that follows it.
func rowOf(w *task.Worker, o *backend.Operand, y int) []byte {
	return w.Bytes(o.Buffer)[o.Offset+y*o.Strides[0]:]
}
