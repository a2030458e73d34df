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

// productStackers returns two ways to see the output of a product. With one matrix on the right, the rows of all those
// on the left make one tall product. Otherwise each is a product of its own.
func productStackers(left, right ir.View) []stacker {
	each := func(v ir.View) (ir.View, bool) {
		_, _, v = ir.MatMul{}.Matrices(left, right, v)
		return v, true
	}
	tall := func(v ir.View) (ir.View, bool) {
		v, _ = each(v)
		v, ok := asMatrix(v)
		return v, ok && right.Shape[:max(0, len(right.Shape)-2)].Len() == 1
	}
	return []stacker{tall, each}
}

// leftRows returns where each left operand starts, and from there each of its rows, for one of the productStackers.
func leftRows(left, right ir.View, out ir.Shape, stacker int) (stack, lines ir.View) {
	left, _, _ = ir.MatMul{}.Matrices(left, right, ir.Dense(out))
	rank := len(left.Shape)
	if left.Shape[rank-1] == 0 {
		left.Strides = make([]int, rank)
	}
	outer := []int{0, rank - 2}[stacker]
	return ir.View{Shape: left.Shape[:outer], Strides: left.Strides[:outer], Offset: left.Offset},
		ir.View{Shape: left.Shape[outer : rank-1], Strides: left.Strides[outer : rank-1]}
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
		p.slabs = slabs([]int{0}, p.weights.depth)
		t.plan(e, b, in, out[0], head[0].Shape, func(f finish, stacker int) {
			p.stack, p.lines = leftRows(in[0].View, in[1].View, head[0].Shape, stacker)
			if p.finish = f; len(p.stack.Shape) > 0 {
				p.weights.stack = p.weights.stack.Broadcast(p.stack.Shape)
			}
			e.emitProduct(b, "gemm", p)
		}, productStackers(in[0].View, in[1].View)...)
		return nil
	}
	return backend.Operator{Reads: t.layouts(backend.Rows, reads), Writes: backend.Rows, Plan: plan}
}
