package gemm

import (
	"context"

	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/cpu/kernel/matrix"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// MultiplyNow is an ir.Multiplier, for constant folding. It packs one panel at a time, and so needs little memory.
func MultiplyNow(ctx context.Context, e *task.Engine, out, a, b *tensor.Tensor) error {
	depth, columns := b.Shape()[0], b.Shape()[1]
	left := kernel.Matrix{Data: ir.Elements[float32](a), Pitch: depth}
	result := kernel.Matrix{Data: ir.Elements[float32](out), Pitch: columns}
	w, k, rows := e.NewWorker(), e.Matrix[matrix.Float32], a.Len()/depth

	panel := task.Aligned[float32](depth * k.Padded(min(k.NR, columns)))
	product := Small{B: PanelsOf(panel, depth), Depth: MatMulDepth(depth)}
	for column := 0; column < columns; column += k.NR {
		product.Columns = min(k.NR, columns-column)
		Pack(w, panel, ir.Elements[float32](b)[column:], task.RowMajor(columns), depth, product.Columns)
		for row := 0; row < rows; row += MostRows {
			if err := ctx.Err(); err != nil {
				return err
			}
			product.A, product.C, product.Rows = left.From(row, 0), result.From(row, column), min(MostRows, rows-row)
			product.Multiply(w)
		}
	}
	return nil
}
