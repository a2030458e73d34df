package fourier

import (
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/cpu/kernel/isa"
	"github.com/anylane/anylane/internal/cpu/kernel/vector"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
)

// A panel is the transforms that a worker has in its lanes, laid out as package vector says.
type panel[T vector.Real] struct {
	vector.Fourier[T]
	worker      *task.Worker
	data, spare []T
	lines       vector.Lines[T]

	run, number int // which run of lines it is in, and which of that run's panels it is
	used        int // how many lanes have a line
}

var panels32, panels64 = task.NewLocal[panel[float32]](), task.NewLocal[panel[float64]]()

// panelOf returns a worker's own panel, with the kernels of its engine.
func panelOf[T vector.Real](w *task.Worker) *panel[T] {
	var own any
	if _, isDouble := any(T(0)).(float64); isDouble {
		own = panels64.Of(w)
	} else {
		own = panels32.Of(w)
	}
	x := own.(*panel[T])
	x.worker = w
	x.Use(w.Vector)
	return x
}

// Forget lets go of the run's memory.
func (x *panel[T]) Forget() {
	x.Fourier.Forget()
	x.data, x.spare, x.lines.Data = nil, nil, nil
}

func (x *panel[T]) swap() { x.data, x.spare = x.spare, x.data }

func (x *panel[T]) memory(b *backend.Buffer) []T { return kernel.As[T](x.worker.Bytes(b)) }

// elements returns a range of the elements.
func (x *panel[T]) elements(first, end int) []T { return x.data[2*x.Lanes*first : 2*x.Lanes*end] }

// rows returns every row, or with a step of 2 those of the real parts.
func (x *panel[T]) rows(step int) vector.Strided[T] {
	return vector.Strided[T]{Data: x.data, Pitch: step * x.Lanes}
}

// An operation works on a panel. It leaves its result in the data, and may overwrite the spare.
type operation[T vector.Real] func(*panel[T])

// A sweep is a step that takes lines through a panel. They come in runs, and no panel has lines of two runs.
type sweep[T vector.Real] struct {
	from, to   side
	operations []operation[T]
	elements   int // that a load gives the panel, with zeros after those that it reads
	capacity   int // the elements that an operation needs, if that is more
	runLength  int

	size, transforms int // the length of its mixed-radix transforms, and how many a line takes

	panelsInRun, panels, tiles int
	panelSize                  int // in numbers
}

// emit adds a sweep to the plan.
func (p *planner[T]) emit(name string, s *sweep[T]) {
	k, width := &p.kernels, ir.ElementSize(p.in.Type)
	s.panelsInRun = task.CeilDiv(s.runLength, k.Lanes)
	s.panels = s.from.starts.Shape.Len() / s.runLength * s.panelsInRun

	// With this skew, a load and a store of a pass are never a multiple of 4 KiB apart, which would stall an x86 core.
	const skew = 5 * task.CacheLine
	bytes := task.RoundUp(max(s.capacity, s.elements)*2*k.Lanes*width, 4<<10) + skew
	s.panelSize = bytes / width

	cycles := float64(s.panels) * p.sizes().sweepCost(s.size, s.transforms, 1)
	s.tiles = p.engine.CountTiles(cycles*float64(p.engine.Vector.Lanes), s.panels)

	isScalar := func(s side) bool { return !s.isAcross && !k.TransposesInAssembly(s.count*s.parts) }
	p.builder.Emit(name, &task.Step{
		Task: s, Tiles: s.tiles, Scratch: 2 * bytes / 4, Scalar: !k.HasAssembly() || isScalar(s.from) || isScalar(s.to),
	})
}

// Tile implements task.Task.
func (s *sweep[T]) Tile(w *task.Worker, tile int) {
	defer isa.FlushDenormals().Restore()
	x, scratch := panelOf[T](w), kernel.As[T](w.Scratch)
	x.data, x.spare = scratch[:s.panelSize], scratch[s.panelSize:][:s.panelSize]

	for i, end := task.Span(s.panels, s.tiles, tile); i < end; i++ {
		x.run, x.number = i/s.panelsInRun, i%s.panelsInRun
		x.used = min(x.Lanes, s.runLength-x.number*x.Lanes)
		line := x.run*s.runLength + x.number*x.Lanes

		x.load(&s.from, line, s.elements)
		for _, apply := range s.operations {
			apply(x)
		}
		x.store(&s.to, line)
	}
}
