// Package task is what every operator on the CPU is built from.
//
// An operator plans its work as steps. A step is a task of independent tiles, which the thread pool shares out. The order of
// the arithmetic never depends on how a task is tiled, so that neither do the results.
//
//	task.go        steps, and the engine that operators are prepared for
//	tiling.go      cutting work into tiles
//	state.go       running a program, and the memory that it needs
//	lookahead.go   which weights a thread will want next
//	worker.go      what one thread has during a run: operands, scratch and the arguments of kernels
//	memory.go      aligned allocation, and the cache of prepacked weights
//	copy.go        views as matrices, and copies between them
//	stridedcopy.go the choice of a kernel for such a copy
//	halves.go      operands that are stored as float16, and their conversion
//	reference.go   steps that package ref computes
//	depthfirst.go  depth-first fusion of neighbouring steps
package task

import (
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/kernel/isa"
	"github.com/anylane/anylane/internal/cpu/kernel/matrix"
	"github.com/anylane/anylane/internal/cpu/kernel/pixel"
	"github.com/anylane/anylane/internal/cpu/kernel/pointwise"
	"github.com/anylane/anylane/internal/cpu/kernel/vector"
	"github.com/anylane/anylane/internal/cpu/threadpool"
	"github.com/anylane/anylane/internal/ir"
)

// An Engine has the kernels and the threads that one model runs with.
type Engine struct {
	Vector    *vector.Set
	Halves    *vector.Set // its counterpart for float16
	Matrix    matrix.Set
	Pixel     *pixel.Set
	Pointwise *pointwise.Set

	threadpool.Size

	features  isa.Features
	prepacked map[PrepackKey]any // of weak pointers; used only at load, which is on one goroutine
}

// NewEngine returns an engine with the fastest kernels that the features allow. For 0 threads it takes the default.
func NewEngine(features isa.Features, threads int) *Engine {
	return &Engine{
		Vector: vector.Select(features), Halves: vector.SelectHalves(features),
		Matrix: matrix.Select(features), Pixel: pixel.Select(features), Pointwise: pointwise.Select(features),
		Size: threadpool.SizeFor(threads), features: features, prepacked: map[PrepackKey]any{},
	}
}

// HasAMX reports whether products may use the formats for AMX, and asks the system if need be. Tests give that feature alone, and
// so get the Go version of its instructions.
func (e *Engine) HasAMX() bool {
	return e.features.Has(isa.AMX) && (!e.features.Has(isa.AVX512) || isa.PermitAMX())
}

// WasRefusedAMX reports whether the processor has AMX that the system will not let this process use.
func (e *Engine) WasRefusedAMX() bool { return e.features.Has(isa.AMX) && !e.HasAMX() }

// A Preparer readies a node for its optimised kernels.
type Preparer func(*Engine, *ir.Node) backend.Operator

// A Task is the work of a step. Its tiles may run in any order and at once, each within about a millisecond.
type Task interface {
	Tile(w *Worker, i int)
}

// A Prefetcher is a Task whose weights a thread can fetch while it computes the tile or the step before.
type Prefetcher interface {
	// FirstWeights returns the memory from the first weights of a tile on, or nil.
	FirstWeights(w *Worker, tile int) []byte
}

// Func is a task of a single tile.
type Func func(w *Worker)

// Tile implements Task.
func (f Func) Tile(w *Worker, _ int) { f(w) }

// A Step is what an operator emits.
type Step struct {
	Task
	Tiles int
	// CountTiles, if it is set, gives the tiles of each run in place of Tiles, for work whose size is in its operands.
	CountTiles func(w *Worker) int
	// The float32 that a worker needs in Worker.Scratch and in Worker.Temporaries.
	Scratch, Temporaries int
	// Stages is the same work row by row, if it can be fused depth-first.
	Stages []Stage
	// Scalar is set if Go code computes or moves some of the work an element at a time. A profile marks such a step.
	Scalar bool
}

// IsScalar implements backend.ScalarWork.
func (s *Step) IsScalar() bool { return s.Scalar }

// RunNow runs a step on the calling goroutine, as for work on weights at load. Its operands must be constants, and it must
// need no scratch.
func (e *Engine) RunNow(s *Step) {
	w := e.NewWorker()
	for i := range s.Tiles {
		s.Tile(w, i)
	}
}
