package onnx

import (
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/lower"
)

const (
	gemmAttributes      = "alpha beta transA transB broadcast"
	transposeAttributes = "alpha transA transB transBatchA transBatchB"
)

func products() family {
	return family{"Matrix products", map[string]operator{
		"Einsum":                      op(einsumOfAnyRank, many, "equation"),
		"Det":                         direct(ir.Determinant{}, 1),
		"MatMul":                      direct(ir.MatMul{}, 2),
		"Gemm":                        op(gemm, 3, gemmAttributes),
		microsoft + "FusedGemm":       op(fusedGemm, 3, gemmAttributes+" activation activation_alpha activation_beta"),
		microsoft + "FusedMatMul":     op(fusedMatMul, 2, transposeAttributes).needsRanks(2),
		microsoft + "TransposeMatMul": op(fusedMatMul, 2, transposeAttributes).needsRanks(2),
	}}
}

func (n *node) gemm(a, b, c *ir.Value) *ir.Value {
	matrix := func(x *ir.Value, transposed string) *ir.Value {
		if n.flag(transposed) {
			return n.transpose(x, 1, 0)
		}
		return n.ranked(x, 2)
	}
	if n.opset < 29 {
		a = matrix(a, "transA")
	} else if n.flag("transA") { // a may have any rank
		a = first(n.byRank(a, func(a *ir.Value) []value { return values(n.flipped(a)) }))
	}
	return lower.Gemm(&n.Builder, n.float("alpha", 1), a, matrix(b, "transB"), n.float("beta", 1), c)
}

// flipped swaps the last two axes of a ranked value, unless it is a vector.
func (b *builder) flipped(x *ir.Value) *ir.Value {
	if x.Rank() == 1 {
		return x
	}
	return b.moveAxis(x, -1, -2)
}

func gemm(n *node) { n.out(n.gemm(n.in(0), n.in(1), n.optional(2))) }

func fusedGemm(n *node) {
	parameters := []float32{float32(n.float("activation_alpha", 0)), float32(n.float("activation_beta", 0))}
	n.out(n.activate(n.gemm(n.in(0), n.in(1), n.optional(2)), parameters))
}

func fusedMatMul(n *node) {
	operand := func(x *ir.Value, side string) *ir.Value {
		if n.flag("transBatch" + side) {
			x = n.moveAxis(x, 0, -2)
		}
		if n.flag("trans" + side) {
			x = n.flipped(x)
		}
		return x
	}
	n.out(n.times(n.matMul(operand(n.in(0), "A"), operand(n.in(1), "B")), n.float("alpha", 1)))
}
