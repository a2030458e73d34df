package ref

import (
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/pages"
)

func matMul(op ops.MatMul, c *call) {
	if ir.IsFloat(c.in[0].Type()) {
		matMulIn[float64](op, c)
	} else {
		matMulIn[int64](op, c)
	}
}

func matMulIn[T wide](op ops.MatMul, c *call) {
	x, y := load[T](c.in[0]), load[T](c.in[1])
	out := pages.Make[T](c.out[0].Len())
	a, b, product := op.Matrices(dense(c.in[0]), dense(c.in[1]), dense(c.out[0]))
	rank := len(product.Shape)
	rows, columns, depth := product.Shape[rank-2], product.Shape[rank-1], a.Shape[rank-1]
	for row := 0; row < len(out)/columns && c.ctx.Err() == nil; row++ {
		left, right := x[a.OffsetOf(row, rank-1):], y[b.OffsetOf(row/rows, rank-2):]
		for k, factor := range left[:depth] {
			for j, v := range right[k*columns:][:columns] {
				out[row*columns+j] += factor * v
			}
		}
	}
	store(c.out[0], out)
}
