package clgpu

import (
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
)

func (d *Driver) lowerMatMul(n *ir.Node, wide bool) (preparer, error) {
	f, in := ir.AsFused(n), n.Infos()
	t, err := d.checkedTail(f.Epilogue, append([]ir.Info{{Type: in[0].Type}}, in[f.AnchorInputs:]...), true,
		productArgumentBytes)
	if err != nil {
		return nil, err
	}
	return func(e *engine) (backend.Operator, error) {
		p := e.newProduct(n, t, ir.Shape{in[0].Dim(-2)})
		p.wide = wide
		reads := append([]backend.Layout{backend.InnerContiguous, backend.Strided}, t.reads()...)
		if right := in[1]; right.Const.Len() > 0 && right.Rank() <= 2 {
			depth := right.Shape[0]
			columns := right.Len() / depth
			v := ir.View{Shape: ir.Shape{1, columns, depth}, Strides: []int{0, 1, columns}}
			if err := p.absorb(right.Const, v, 1); err != nil {
				return backend.Operator{}, err
			}
			reads[1] = backend.Prepacked
		}
		if e.precision != backend.F32 {
			t.tame = t.tame && fitsHalf(in[0].Const) && (reads[1] == backend.Prepacked || fitsHalf(in[1].Const))
		}
		plan := func(b backend.Builder, in, out []backend.Operand) error { return p.multiply(b, in, out[0]) }
		return backend.Operator{InputLayouts: reads, OutputLayout: backend.InnerContiguous, Plan: plan}, nil
	}, nil
}

// multiply plans an ops.MatMul of the first two inputs. The others are the tail's.
func (p *product) multiply(b emitter, in []backend.Operand, out backend.Operand) error {
	j, err := matMulJob(in[0], in[1], p.tail.operands(p.engine, out, in[2:]))
	if err == nil {
		p.plan(b, j)
	}
	return err
}

func matMulJob(x, y backend.Operand, operands []backend.Operand) (job, error) {
	var op ops.MatMul
	result, err := op.Infer([]ir.Info{x.Info(), y.Info().WithType(x.Type)})
	if err != nil {
		return job{}, err
	}
	left, right, head := op.Matrices(x.View, y.View, withRank(ir.Dense(result[0].Shape), len(operands[0].Shape)))
	rank := len(head.Shape)
	j := job{left: x.With(left), right: transposed(y.With(right)), head: head.Shape}
	j.operands = each(operands, func(v ir.View) ir.View {
		if len(y.Shape) == 1 {
			v = v.Unsqueeze(len(v.Shape))
		}
		if len(x.Shape) == 1 {
			v = v.Unsqueeze(len(v.Shape) - 1)
		}
		return v
	})
	// A batch that shares its right operand is one product with more rows.
	shared := !slices.ContainsFunc(right.Strides[:rank-2], func(stride int) bool { return stride != 0 })
	if rows, ok := flatten(left, 0, rank-1); ok && shared {
		j.left.View = rows
		j.right.View = ir.View{Shape: j.right.Shape[rank-2:], Strides: j.right.Strides[rank-2:], Offset: right.Offset}
	}
	return j, nil
}
