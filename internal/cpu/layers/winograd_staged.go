package layers

import (
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/elementwise"
	"github.com/anylane/anylane/internal/cpu/gemm"
	"github.com/anylane/anylane/internal/cpu/kernel/isa"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// A small image has too few Winograd tiles for many threads, and each thread would read all the weights for its few. The
// method then takes three steps, so that the threads divide the products by points, and each weight is read once. The
// arithmetic is the same to the bit.

// prefersStages reports whether a thread would then fetch less, given the grid of the single step.
func (t *winogradTask) prefersStages(e *task.Engine) bool {
	if e.Threads <= 2 || t.weights.halves != nil {
		return false
	}
	// Costs are in float32 that are fetched, for each point. A transformed value is claimed by its writer, fetched by its reader, and
	// taken back from that.
	const handOver, barrierCost = 3, 400
	depth, columns, threads := float64(t.weights.Depth), float64(t.weights.Columns), float64(e.Threads)
	tiles := float64(t.Rows.Length)
	staged := (depth*columns+handOver*tiles*(depth+columns))/threads + 2*barrierCost

	// A core does about 32 multiply-adds while it fetches one float32.
	const multiplyAddsPerFetch = 32
	ownColumns, turns := float64(t.Columns.Longest()), float64(task.CeilDiv(t.Tiles, e.Threads))
	idle := (turns*float64(t.Rows.Longest())*ownColumns - tiles*columns/threads) * depth / multiplyAddsPerFetch
	return staged < depth*ownColumns+idle
}

// A stagedWinograd has the transformed inputs and the sums of all the tiles in the arena.
type stagedWinograd struct {
	*winogradTask
	allInputs, allSums *backend.Buffer
	parts              task.Split // of the tiles, for the transforms
}

type (
	winogradInputs  struct{ *stagedWinograd }
	winogradOutputs struct{ *stagedWinograd }
)

func (t *winogradTask) emitStages(e *task.Engine, b backend.Builder) {
	count, depth, columns := t.Rows.Length, t.weights.Depth, t.weights.Columns
	t.inputs, t.sums = newPointLayout(count, e.Vector.Padded(depth)), newPointLayout(count, e.Vector.Padded(columns))
	inputs := b.Temporary(tensor.Float32, ir.Shape{t.points(), t.inputs.point})
	sums := b.Temporary(tensor.Float32, ir.Shape{t.points(), t.sums.point})
	s := &stagedWinograd{t, inputs.Buffer, sums.Buffer, task.Whole(count, 1)}
	s.parts.Parts = min(count, 2*e.Threads)
	b.Emit("winograd input", &task.Step{Task: winogradInputs{s}, Tiles: s.parts.Parts, Scratch: t.transformScratch()})

	left := gemm.Input{
		Buffer: inputs.Buffer,
		Stack:  ir.View{Shape: ir.Shape{t.points()}, Strides: []int{t.inputs.point}},
		Rows:   ir.View{Shape: ir.Shape{count}, Strides: []int{t.inputs.row}},
	}
	weights := t.weights.Packed
	weights.Bias = nil // the output transform adds it
	sums.View = ir.View{Shape: ir.Shape{t.points(), count, columns}, Strides: []int{t.sums.point, t.sums.row, 1}}
	products := elementwise.Output{Expression: elementwise.Expression{Out: sums}}
	b.Emit("winograd products", gemm.NewFloat32(e, left, t.depth, weights, products).Step(e))

	b.Emit("winograd", &task.Step{
		Task: winogradOutputs{s}, Tiles: s.parts.Parts, Scratch: t.transformScratch(),
		Temporaries: t.out.Temporaries(), Scalar: t.out.Program.IsScalar(e),
	})
}

func (s *stagedWinograd) block(tile int) task.Block {
	first, count := s.parts.Part(tile)
	return task.Block{Row: first, Rows: count, Columns: s.weights.Columns}
}

func (s winogradInputs) Tile(w *task.Worker, tile int) {
	defer isa.FlushDenormals().Restore()
	b := s.block(tile)
	s.transformInputs(w, b, w.Floats(s.allInputs)[b.Row*s.inputs.row:])
}

func (s winogradOutputs) Tile(w *task.Worker, tile int) {
	b := s.block(tile)
	s.storeOutputs(w, b, w.Floats(s.allSums)[b.Row*s.sums.row:])
}
