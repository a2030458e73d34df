package cpu

import (
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
)

// rightMatrices returns a right operand as a stack of matrices.
func rightMatrices(v ir.View) ir.View {
	if len(v.Shape) == 1 {
		return v.Insert(1)
	}
	return v
}

func (e *engine) matMul(n *ir.Node) backend.Operator {
	right, constant := n.Inputs[1], n.Inputs[1].Const != nil
	reads, columns := backend.Strided, ir.Unknown
	var weights packed
	if constant {
		reads, weights = backend.Absorbed, e.packConstant(right.Const, rightMatrices(ir.Dense(right.Shape)))
		if right.Rank() == 2 {
			columns = right.Dim(-1)
		}
	}
	t := newTail(n, columns)
	if t.bias != nil {
		weights.bias = e.padRows(1, columns, t.bias)
	}
	plan := func(b backend.Builder, in, out []backend.Operand) error {
		head, err := ir.MatMul{}.Infer(backend.Infos(in[:2]))
		if err != nil {
			return err
		}
		p := &product{in: in[0].Buffer, weights: weights}
		if !constant {
			p.weights = e.packOperand(b, in[1].Buffer, rightMatrices(in[1].View))
		}
		left, _, _ := ir.MatMul{}.Matrices(in[0].View, in[1].View, ir.Dense(head[0].Shape))
		if p.slabs = slabs([]int{0}, p.weights.depth); p.weights.depth == 0 {
			left.Strides = make([]int, len(left.Strides))
		}
		rank := len(left.Shape)
		each := func(v ir.View) (ir.View, bool) {
			_, _, v = ir.MatMul{}.Matrices(in[0].View, in[1].View, v)
			return v, true
		}
		// With one matrix on the right, the rows of all those on the left make one tall product.
		tall := func(v ir.View) (ir.View, bool) {
			v, _ = each(v)
			v, ok := asMatrix(v)
			return v, ok && p.weights.stack.Shape.Len() == 1
		}
		t.plan(e, b, in, out[0], head[0].Shape, func(f finish, stacker int) {
			outer := []int{0, rank - 2}[stacker]
			p.stack = ir.View{Shape: left.Shape[:outer], Strides: left.Strides[:outer], Offset: left.Offset}
			p.lines = ir.View{Shape: left.Shape[outer : rank-1], Strides: left.Strides[outer : rank-1]}
			if p.finish = f; outer > 0 {
				p.weights.stack = p.weights.stack.Broadcast(p.stack.Shape)
			}
			e.emitProduct(b, "gemm", p)
		}, tall, each)
		return nil
	}
	return backend.Operator{Reads: t.layouts(backend.Rows, reads), Writes: backend.Rows, Plan: plan}
}
