package layers

import (
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/clgpu/clruntime"
	"github.com/anylane/anylane/internal/clgpu/elementwise"
	"github.com/anylane/anylane/internal/clgpu/intmath"
	"github.com/anylane/anylane/internal/clgpu/kernels"
	"github.com/anylane/anylane/internal/clgpu/strided"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

func planSquaredDistances(e *clruntime.Engine, b backend.Builder, in, out []backend.Operand) error {
	rows, columns := out[0].Shape[0], out[0].Shape[1]
	l := e.NewGridLaunch(kernels.Spec{Kernel: "squared_distances"}, columns, intmath.CeilDiv(rows, 4), 1)
	l.Ints(rows, in[0].Shape[1])
	addOperands(l, in[0], in[1], out[0])
	b.Emit("squared_distances", l)
	return nil
}

func planPairwiseCoupling(e *clruntime.Engine, b backend.Builder, in, out []backend.Operand) error {
	rows, classes := out[0].Shape[0], out[0].Shape[1]
	l := e.NewLaunch(kernels.Spec{Kernel: "pairwise_coupling"}, rows)
	l.Ints(classes)
	addOperands(l, in[0], b.Temporary(tensor.Float32, ir.Shape{2, classes, rows}), out[0])
	b.Emit("pairwise_coupling", l)
	return nil
}

// LowerCountNGrams lowers a count of tokens of either width. It counts in integers, whose atomic sums do not depend on their order.
func LowerCountNGrams(op ops.CountNGrams) clruntime.Preparer {
	return withDenseOperands(func(e *clruntime.Engine, b backend.Builder, in, out []backend.Operand) error {
		tokens, table := in[0], in[1]
		counts := b.Temporary(tensor.Int32, out[0].Shape)
		fill(e, b, counts, 0)

		if rows, length, _ := strided.SplitAtAxis(tokens.Shape, -1); length > 0 {
			n := table.Shape[1] - 1
			l := e.NewGridLaunch(kernels.Spec{Kernel: "count_ngrams"}, length, rows, 1)
			l.Ints(n, table.Shape[0], op.Columns, op.Strides(n, length), wordsOf(tokens))
			addOperands(l, elementwise.AsWords(tokens), elementwise.AsWords(table), counts)
			l.IndexFault(ops.Assertion{})
			b.Emit("count_ngrams", l)
		}
		elementwise.Copy(e, b, out[0], counts)
		return nil
	})
}
