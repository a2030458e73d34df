// Package elementwise runs fused chains of element-wise functions, alone or as the epilogue of a product.
//
// It is a vectorised interpreter, as NumExpr is: a chain is compiled to instructions, each of which applies one kernel to a
// tile of elements that stays in L1.
//
//	elementwise.go  the operator for a chain by itself
//	compile.go      from a chain to instructions, with a type for each register
//	peephole.go     pairs of instructions that one kernel computes
//	program.go      instructions, and the memory of their registers
//	evaluate.go     cutting a block into tiles
//	interpreter.go  running the instructions on one tile
//	epilogue.go     the chain that follows a product or a convolution
//	halves.go       epilogues at precision F16
package elementwise

import (
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// InputLayouts returns the layouts for the operands of a chain.
func InputLayouts(in []ir.Info) []backend.Layout {
	reads := make([]backend.Layout, len(in))
	for i, v := range in {
		reads[i] = backend.InnerContiguous
		if isHeld(v) {
			reads[i] = backend.Prepacked
		}
	}
	return reads
}

// Prepare readies a node whose chain CanCompile.
func Prepare(e *task.Engine, n *ir.Node) backend.Operator {
	chain, _ := ir.ChainOf(n.Op)
	program := Compile(chain, n.Infos())
	return backend.Operator{
		InputLayouts: InputLayouts(n.Infos()), OutputLayout: backend.InnerContiguous,
		Plan: func(b backend.Builder, in, out []backend.Operand) error {
			emit(e, b, program, in, out[0])
			return nil
		},
	}
}

type chainTask struct {
	task.Grid
	Expression
	rowFloats int // of the output, if that is a stack of images
}

func emit(e *task.Engine, b backend.Builder, program *Program, in []backend.Operand, out backend.Operand) {
	views := make([]ir.View, 0, len(in)+1)
	for _, o := range in {
		views = append(views, o.Broadcast(out.Shape))
	}
	views = task.CoalesceToMatrices(append(views, out.View)...)
	hasStages := out.Type == tensor.Float32 && len(out.Shape) == 4 && out.Contiguous(0)
	if !hasStages {
		preferLargeMatrices(views)
	}
	t := &chainTask{Expression: Expression{Program: program, Out: out.With(views[len(in)])}}
	for i, o := range in {
		t.In = append(t.In, o.With(views[i]))
	}

	shape, last := t.Out.Shape, len(t.Out.Shape)-1
	t.Grid = e.NewGrid(shape[:last-1].Len(), task.Whole(shape[last-1], 1), task.Whole(shape[last], tileColumns),
		float64(shape.Len())*float64(program.cost(e)))
	step := &task.Step{Task: t, Tiles: t.Tiles, Temporaries: t.Temporaries(), Scalar: program.IsScalar(e)}
	if hasStages {
		step.Stages = task.StagesOf(task.Stage{Task: t, Out: out.Buffer, Vertical: task.Identity(out.Shape[1])}, out.Shape)
		t.rowFloats = out.Shape[2:].Len()
	}
	b.Emit("elementwise", step)
}

// preferLargeMatrices exchanges the rows of matrices that do not pay for starting the interpreter, such as the heads of one
// token, for a longer axis before them.
func preferLargeMatrices(views []ir.View) {
	shape := views[0].Shape
	rows := len(shape) - 2
	if rows < 1 || shape[rows:].Len() > tileColumns || shape[rows] >= shape[rows-1] {
		return
	}
	order := ir.Iota(len(shape))
	order[rows-1], order[rows] = rows, rows-1
	for i, v := range views {
		views[i] = v.Permute(order)
	}
}

func (t *chainTask) Tile(w *task.Worker, tile int) {
	for i, end := t.BlocksOf(tile); i < end; i++ {
		t.Evaluate(w, t.Block(i))
	}
}

// ComputeRows covers rows of the images with blocks of the coalesced matrices, whose own rows may have any length.
func (t *chainTask) ComputeRows(w *task.Worker, first, end int) {
	height, width := t.Rows.Length, t.Columns.Length
	for at, left := first*t.rowFloats, (end-first)*t.rowFloats; left > 0; {
		b := task.Block{Matrix: at / width / height, Row: at / width % height, Rows: 1, Column: at % width}
		b.Columns = min(left, width-b.Column)
		if b.Columns == width {
			b.Rows = min(left/width, height-b.Row)
		}
		t.Evaluate(w, b)
		at, left = at+b.Rows*b.Columns, left-b.Rows*b.Columns
	}
}
