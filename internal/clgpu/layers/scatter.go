package layers

import (
	"fmt"
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/clgpu/clruntime"
	"github.com/anylane/anylane/internal/clgpu/elementwise"
	"github.com/anylane/anylane/internal/clgpu/kernels"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// A scatter has the CPU's result for repeated indices, in every run. Without a reduction the last update of a slot claims it by
// an atomic maximum. With one, the updates are sorted by slot, and each slot folds its own in order.

// tuples say how indices pick the slots of a dense operand, as locate_tuples.cl describes. A slot has size elements.
type tuples struct {
	indices     backend.Operand
	count, size int
	axes, width int
	table       []int
	wraps       bool
}

// wholeTuples describes the indices of ops.GatherND, given the shape of what they index.
func wholeTuples(indices backend.Operand, shape ir.Shape) tuples {
	last := len(indices.Shape) - 1
	t := tuples{indices: indices, count: indices.Shape[:last].Len(), width: indices.Shape[last], wraps: true}
	t.size = shape[t.width:].Len()
	for axis, step := range ir.Dense(shape[:t.width]).Strides {
		t.table = append(t.table, shape[axis], step)
	}
	return t
}

// elementTuples describes the indices of ops.GatherElements.
func elementTuples(indices backend.Operand, shape ir.Shape, axis int) tuples {
	axis, _ = ir.NormaliseAxis(axis, len(shape))
	t := tuples{indices: indices, count: indices.Shape.Len(), size: 1, axes: len(shape), width: 1, wraps: true}
	steps := ir.Dense(shape).Strides
	for i, length := range slices.Backward(indices.Shape) {
		t.table = append(t.table, length, steps[i]*kernels.Flag(i != axis))
	}
	t.table = append(t.table, shape[axis], steps[axis])
	return t
}

// locate returns the launch that fills in an entry for each tuple, or with claims the last tuple for each slot.
func (t tuples) locate(e *clruntime.Engine, b backend.Builder, results backend.Operand, claims bool) *clruntime.Launch {
	l := e.NewLaunch(kernels.Spec{Kernel: "locate_tuples"}, t.count)
	l.Ints(t.axes, t.width, wordsOf(t.indices), kernels.Flag(t.wraps), kernels.Flag(claims))
	addOperands(l, intTable(b, t.table), elementwise.AsWords(t.indices), results)
	l.IndexFault(ops.Assertion{})
	return l
}

// LowerScatter lowers a scatter. One without a reduction moves elements of any type.
func LowerScatter(op ops.Scatter) clruntime.Preparer {
	return withDenseOperands(func(e *clruntime.Engine, b backend.Builder, in, out []backend.Operand) error {
		x, updates, y := in[0], in[2], out[0]
		var t tuples
		if op.ND {
			t = wholeTuples(in[1], x.Shape)
		} else {
			t = elementTuples(in[1], x.Shape, op.Axis)
		}

		switch {
		case t.count == 0:
			elementwise.Copy(e, b, y, x)
		case op.Reduction == ir.Cast:
			emitReplacement(e, b, t, y, x, updates)
		default:
			emitScatterReduction(e, b, t, op.Reduction, y, x, updates)
		}
		return nil
	})
}

func emitReplacement(e *clruntime.Engine, b backend.Builder, t tuples, y, x, updates backend.Operand) {
	slots := x.Shape.Len() / t.size
	claims := b.Temporary(tensor.Int32, ir.Shape{slots})
	fill(e, b, claims, -1)
	b.Emit("locate", t.locate(e, b, claims, true))

	e.ChooseStorage(y, clruntime.IsHalf(x) && clruntime.IsHalf(updates))
	moved := asWordsIfAlike(x, updates, y)
	l := e.NewGridLaunch(withRoles(kernels.Spec{Kernel: "scatter"}, "XUY", moved...), t.size*wordsOf(x), slots, 1)
	l.Operand(claims)
	addOperands(l, moved...)
	b.Emit("scatter", l)
}

func emitScatterReduction(e *clruntime.Engine, b backend.Builder, t tuples, f ir.Func, y, x, updates backend.Operand) {
	e.ChooseStorage(y, false)
	elementwise.Copy(e, b, y, x)

	entries := newEntries(b, 1, t.count, 1)
	l := t.locate(e, b, entries, false)
	prebuildMerge(e, l, 1)
	b.Emit("locate", l)
	entries = sortEntries(e, b, entries, t.count)

	s := wordsSpec("scatter_reduce", 1)
	s.Defines += fmt.Sprintf(" %s FOLD(a,b)=%s", accumulatorDefines(x.Type), foldFormula(f, x.Type))
	l = e.NewGridLaunch(withRoles(s, "UY", updates, y), t.size, t.count, 1)
	addOperands(l, entries, updates, y)
	b.Emit("scatter_reduce", l)
}

// foldFormula returns the FOLD of scatter_reduce.cl.
func foldFormula(f ir.Func, t tensor.Type) string {
	switch {
	case f == ir.Max || f == ir.Add && t == tensor.Bool:
		return "LARGER(a,b)"
	case f == ir.Min:
		return "SMALLER(a,b)"
	case f == ir.Add:
		return "(WRAPPING)a+(WRAPPING)b"
	}
	return "(WRAPPING)a*(WRAPPING)b"
}
