package graph

import (
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/lower"
)

// MatMul multiplies a [..., M, K] by b [..., K, N], and broadcasts the leading dimensions. A vector is a row on the left
// and a column on the right. A constant b is packed once, when the graph is compiled.
func (g *Graph) MatMul(a, b Value) Value { return g.apply(ops.MatMul{}, a, b) }

// Gemm returns alpha·MatMul(a, b) + beta·c. It broadcasts c, which is optional, and does not read it when beta is 0. To
// transpose an operand, pass it through Transpose.
func (g *Graph) Gemm(alpha float64, a, b Value, beta float64, c Value) Value {
	return g.build(func(b *ir.Builder, in []*ir.Value) *ir.Value {
		return lower.Gemm(b, alpha, in[0], in[1], beta, in[2])
	}, a, b, g.optional(c))
}
