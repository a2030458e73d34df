package lowering

import (
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/lower"
)

const (
	gemmAttributes      = "alpha beta transA transB broadcast"
	transposeAttributes = "alpha transA transB transBatchA transBatchB"
)

func products() family {
	return family{"Matrix products", map[string]operator{
		"Einsum":                      op(einsumOfAnyRank, anyNumber, "equation"),
		"Det":                         direct(ops.Determinant{}, 1),
		"MatMul":                      op(matMul, 2, "").takingFloat4(1),
		"GroupedMatMul":               op(groupedMatMul, 4, "transB"),
		"Gemm":                        op(gemm, 3, gemmAttributes).takingFloat4(1),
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
		return n.withRank(x, 2)
	}
	if n.opset < 29 {
		a = matrix(a, "transA")
	} else if n.flag("transA") { // a may have any rank
		a = firstTensor(n.switchOnRank(a, func(a *ir.Value) []value { return values(n.transposeLastTwo(a)) }))
	}
	b = matrix(b, "transB")
	if c != nil && n.float("beta", 1) != 0 {
		n.requireBroadcast("the addend", c, n.dimRange(a, 0, -1), n.dim(b, 1))
	}
	return lower.Gemm(&n.Builder, n.float("alpha", 1), a, b, n.float("beta", 1), c)
}

// transposeLastTwo swaps the last two axes of a ranked value, unless it is a vector.
func (b *builder) transposeLastTwo(x *ir.Value) *ir.Value {
	if x.Rank() == 1 {
		return x
	}
	return b.moveAxis(x, -1, -2)
}

func matMul(n *node) {
	if y := n.float4Product(n.in(0), false); y != nil {
		n.out(y)
		return
	}
	n.primitive(ops.MatMul{})
}

func gemm(n *node) {
	a, c := n.in(0), n.optional(2)
	var product *ir.Value
	if a.Rank() == 2 && !n.flag("transA") {
		product = n.float4Product(a, n.flag("transB"))
	}
	if product == nil {
		n.out(n.gemm(a, n.in(1), c))
		return
	}

	y := n.mulScalar(product, n.float("alpha", 1))
	if beta := n.float("beta", 1); c != nil && beta != 0 {
		y = n.addBroadcast(y, "the addend", n.mulScalar(c, beta))
	}
	n.out(y)
}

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
			x = n.transposeLastTwo(x)
		}
		return x
	}
	n.out(n.mulScalar(n.matMul(operand(n.in(0), "A"), operand(n.in(1), "B")), n.float("alpha", 1)))
}

// groupedMatMul multiplies each token by the matrices of the groups, or experts, that it selects.
func groupedMatMul(n *node) {
	x := n.withRank(n.in(0), 2)
	w := n.withRank(n.in(1), 3)
	selected := n.joinInts(n.in(2))
	if n.flag("transB") {
		w = n.transpose(w, 0, 2, 1)
	}

	tokens, groups := n.dim(x, 0), n.dim(w, 0)
	n.requireShape("the array of group indices", n.in(2), tokens, ints(ir.Unknown))
	n.require(n.dim(w, 1), ir.Matches, n.dim(x, 1), "the tokens have %d elements, but the weights expect %d",
		n.dim(x, 1), n.dim(w, 1))
	n.requireShape("the bias", n.optional(3), n.dim(w, 0, 2))

	// A negative index must fail, and not count from the end.
	selected = n.where(n.less(selected, intScalar(0)), n.sub(selected, groups), selected)
	selected = n.reshape(selected, n.dim(n.in(2), 0, 1))

	// Gathering copies a matrix for each selection, so that with more selections than groups every product is made.
	gathering := func() []value {
		return values(n.squeeze(n.matMul(n.unsqueeze(x, 1, 2), n.Add(ops.Gather{}, w, selected)), 2))
	}
	exhaustive := func() []value {
		all := n.transpose(n.matMul(x, w), 1, 0, 2)
		return values(n.Add(ops.GatherND{BatchDims: 1}, all, n.unsqueeze(selected, 2)))
	}

	y := firstTensor(n.ifElse(n.less(groups, n.product(n.shape(selected))), exhaustive, gathering))
	if bias := n.optional(3); bias != nil {
		y = n.add(y, n.Add(ops.Gather{}, bias, selected))
	}
	n.out(y)
}
