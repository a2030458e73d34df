package layers

import (
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/clgpu/clruntime"
	"github.com/anylane/anylane/internal/clgpu/elementwise"
	"github.com/anylane/anylane/internal/clgpu/kernels"
	"github.com/anylane/anylane/internal/clgpu/strided"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
)

func lowerMatMul(d *clruntime.Device, n *ir.Node, wide bool) (clruntime.Preparer, error) {
	f := ir.AsFused(n)
	in := n.Infos()
	t, err := elementwise.NewEpilogue(d, f.Epilogue, append([]ir.Info{{Type: in[0].Type}}, in[f.AnchorInputs:]...),
		true,
		productArgumentBytes)
	if err != nil {
		return nil, err
	}

	return func(e *clruntime.Engine) (backend.Operator, error) {
		p := product{Engine: e, epilogue: t, shapes: operandsRange(n, in[0], in[1]), wide: wide}
		reads := append([]backend.Layout{backend.InnerContiguous, backend.Strided}, t.InputLayouts()...)
		if right := in[1]; right.Const.Len() > 0 && right.Rank() <= 2 {
			depth := right.Shape[0]
			columns := right.Len() / depth
			v := ir.View{Shape: ir.Shape{1, columns, depth}, Strides: []int{0, 1, columns}}
			if err := p.prepack(right.Const, v, 1); err != nil {
				return backend.Operator{}, err
			}
			reads[1] = backend.Prepacked
		}

		if e.Precision != backend.F32 {
			t.FitsHalf = t.FitsHalf && ir.FitsHalf(in[0].Const) &&
				(reads[1] == backend.Prepacked || ir.FitsHalf(in[1].Const))
		}
		plan := func(b backend.Builder, in, out []backend.Operand) error { return p.multiply(b, in, out[0]) }
		return backend.Operator{InputLayouts: reads, OutputLayout: backend.InnerContiguous, Plan: plan}, nil
	}, nil
}

// operandsRange returns the range of the product of two matrices, either of which may be a vector.
func operandsRange(n *ir.Node, x, y ir.Info) shapeRange {
	channels, columns := y.Dim(-2), y.Dim(-1)
	if y.Rank() == 1 {
		channels, columns = columns, 1
	}
	return matMulRange(n, x.Dim(-2), max(x.Dim(-1), channels), columns)
}

// multiply plans an ops.MatMul of the first two inputs. The others are the epilogue's.
func (p *product) multiply(b clruntime.Emitter, in []backend.Operand, out backend.Operand) error {
	j, err := matMulOperands(in[0], in[1], p.epilogue.Operands(p.Engine, out, in[2:]))
	if err != nil {
		return err
	}
	return p.plan(b, j)
}

func matMulOperands(x, y backend.Operand, operands []backend.Operand) (ProductOperands, error) {
	var op ops.MatMul
	result, err := op.Infer([]ir.Info{x.Info(), y.Info().WithType(x.Type)})
	if err != nil {
		return ProductOperands{}, err
	}

	left, right, head := op.Matrices(x.View, y.View,
		strided.WithRank(ir.Dense(result[0].Shape), len(operands[0].Shape)))
	rank := len(head.Shape)
	j := ProductOperands{Left: x.With(left), Right: strided.Transposed(y.With(right)), ResultShape: head.Shape}
	j.EpilogueOperands = strided.MapViews(operands, func(v ir.View) ir.View {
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
	if rows, ok := strided.Flatten(left, 0, rank-1); ok && shared {
		j.Left.View = rows
		j.Right.View = ir.View{Shape: j.Right.Shape[rank-2:], Strides: j.Right.Strides[rank-2:], Offset: right.Offset}
	}
	return j, nil
}

// lowerAnyMatMul lowers a product of integers or of float64.
func lowerAnyMatMul() clruntime.Preparer {
	layouts := backend.Operator{InputLayouts: []backend.Layout{backend.Strided, backend.Strided}, OutputLayout: backend.Strided}
	return clruntime.Stateless(layouts, func(e *clruntime.Engine, b backend.Builder, in, out []backend.Operand) error {
		left, right, result := ops.MatMul{}.Matrices(in[0].View, in[1].View, out[0].View)
		s := withRoles(kernels.Spec{Kernel: "any_gemm", Defines: accumulatorDefines(out[0].Type)}, "X", out[0])
		operands := []backend.Operand{in[0].With(left), in[1].With(right), out[0].With(result)}
		strided.ForEachLaunch(strided.Coalesce(operands, 2), func(views []backend.Operand) {
			l := elementwise.NewLaunch(e, s, views[2].Shape)
			l.Ints(views[0].Shape[3])
			for _, o := range views {
				l.Strided(o)
			}
			b.Emit("any_gemm", l)
		})
		return nil
	})
}
