// Package reduction has the CPU's operators that fold elements along axes, on the kernels of vector.Fold. Package layers has
// the sums, means and extremes of float32.
//
// Sums and products are kept in float64 or int64, as package ref keeps them.
//
//	reduction.go   the types of element, and an operand as rows or as columns
//	reduce.go      sums, means, products, maxima and minima
//	quantised.go   means of quantised bytes
//	argreduce.go   ArgMax and ArgMin
//	cumulative.go  running sums and products
package reduction

import (
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/cpu/kernel/vector"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

var preparers = map[tensor.Type]task.Preparer{
	tensor.Float32: prepare[float64, float32], tensor.Float64: prepare[float64, float64],
	tensor.Int8: prepare[int64, int8], tensor.Uint8: prepare[int64, uint8], tensor.Bool: prepare[int64, uint8],
	tensor.Int32: prepare[int64, int32], tensor.Int64: prepare[int64, int64],
}

// For returns the preparer of an ops.Reduce, SumOfPowers, ArgReduce or Cumulative on elements of a type, or nil.
func For(t tensor.Type) task.Preparer { return preparers[t] }

// CanSumPowers reports whether an ops.SumOfPowers has vector kernels for a type.
func CanSumPowers(s *vector.Set, t tensor.Type) bool {
	fold := vector.NewFold[float64, float32](s, vector.FoldSquares)
	return (t == tensor.Float32 || t == tensor.Float64) && !fold.IsScalar(fold.Lanes)
}

func prepare[Wide, T vector.Foldable](e *task.Engine, n *ir.Node) backend.Operator {
	operator := backend.Operator{InputLayouts: []backend.Layout{backend.Strided}}
	switch op := n.Op.(type) {
	case ops.ArgReduce:
		operator.Plan = planArgReduce[T](e, op)
	case ops.Cumulative:
		operator.Plan = planCumulative[Wide, T](e, op)
	case ops.SumOfPowers:
		fold := vector.FoldMagnitudes
		if op.Square {
			fold = vector.FoldSquares
		}
		operator.Plan = planReduce[Wide, T](e, op.Reduce, fold)
	case ops.Reduce:
		if op.Kind == ops.ReduceMax || op.Kind == ops.ReduceMin {
			operator.Plan = planReduce[T, T](e, op, foldOps[op.Kind])
		} else {
			operator.Plan = planReduce[Wide, T](e, op, foldOps[op.Kind])
		}
	}
	return operator
}

type planFunc = func(b backend.Builder, in, out []backend.Operand) error

// blockLines is the most rows or columns whose totals are kept at once.
const blockLines = 1024

// pieceLength is the most elements of one line that are folded between looks at the context.
const pieceLength = 1 << 18

// A local is each worker's own memory.
type local struct{ vector.FoldArgs }

var locals = task.NewLocal[local]()

// totalsOf returns a part of the worker's scratch, of which a step has asked for scratchFor.
func totalsOf[A vector.Foldable](w *task.Worker, part, count int) []A {
	return kernel.As[A](w.Scratch[scratchFor(part):scratchFor(part+1)])[:count]
}

func scratchFor(parts int) int { return parts * 2 * blockLines }

// A layout is an operand as lines, each of which has one result: the rows of a matrix, or the columns of a stack of them.
type layout struct {
	task.Grid // whose Columns are the lines
	x         backend.Operand
	byColumns bool
	length    int // of a line
}

// foldedLayout is newLayout for lines that each have one result, so that short rows may become columns.
func foldedLayout(e *task.Engine, b backend.Builder, x backend.Operand, axes []int, leastColumns int) layout {
	x, axes = e.ShortRowsToColumns(b, x, axes)
	return newLayout(e, b, x, axes, leastColumns)
}

// newLayout takes the lines along some axes. Those are columns if that needs no copy, and there are enough side by side.
func newLayout(e *task.Engine, b backend.Builder, x backend.Operand, axes []int, leastColumns int) layout {
	var l layout
	if view, ok := task.AsColumns(x.View, axes); ok && view.Shape[2] >= leastColumns {
		l = layout{x: x.With(view), byColumns: true, length: view.Shape[1]}
		l.Grid = e.NewGrid(view.Shape[0], task.Whole(1, 1), task.SplitBy(view.Shape[2], task.CacheLine, blockLines), operations(x))
		return l
	}

	x = task.MoveToEnd(x, axes...)
	kept := len(x.Shape) - len(axes)
	shape := ir.Shape{x.Shape[:kept].Len(), x.Shape[kept:].Len()}
	view, ok := x.Reshape(shape)
	if !ok || !view.Contiguous(1) {
		x = b.ToLayout(x, backend.Dense)
		view, _ = x.Reshape(shape)
	}
	l = layout{x: x.With(view), length: shape[1]}
	l.Grid = e.NewGrid(1, task.Whole(1, 1), task.SplitBy(shape[0], 1, blockLines), operations(x)+40*float64(e.Vector.Lanes)*float64(shape[0]))
	return l
}

func operations(x backend.Operand) float64 {
	return float64(x.Shape.Len()) * float64(max(4, ir.ElementSize(x.Type)))
}

// contiguous returns how many elements lie side by side.
func (l *layout) contiguous() int {
	if l.byColumns {
		return l.Columns.Length
	}
	return l.length
}

// firstResult returns the number of a block's first line.
func (l *layout) firstResult(b task.Block) int { return b.Matrix*l.Columns.Length + b.Column }

// linesOf returns the matrix whose rows, or else whose columns, are the lines of a block.
func linesOf[T vector.Foldable](w *task.Worker, l *layout, b task.Block) vector.RowView[T] {
	data, x := kernel.As[T](w.Bytes(l.x.Buffer)), &l.x
	if l.byColumns {
		return vector.RowView[T]{Data: data, Offset: x.Offset + b.Matrix*x.Strides[0] + b.Column, Pitch: x.Strides[1]}
	}
	return vector.RowView[T]{Data: data, Offset: x.Offset + b.Column*x.Strides[0], Pitch: x.Strides[0]}
}

// line returns where line i of a block starts, as the first column of a matrix.
func line[T vector.Foldable](l *layout, block vector.RowView[T], i int) vector.RowView[T] {
	if l.byColumns {
		block.Offset += i
		return block
	}
	return vector.RowView[T]{Data: block.Data, Offset: block.Offset + i*block.Pitch, Pitch: 1}
}
