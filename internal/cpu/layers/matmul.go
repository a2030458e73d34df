package layers

import (
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/elementwise"
	"github.com/anylane/anylane/internal/cpu/gemm"
	"github.com/anylane/anylane/internal/cpu/kernel/matrix"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
)

// MatMul prepares an ops.MatMul with its epilogue.
func MatMul(e *task.Engine, n *ir.Node) backend.Operator {
	right := n.Inputs[1]
	reads, biasColumns := backend.Strided, ir.Unknown
	var prepacked gemm.Packed
	if right.Const != nil {
		reads, prepacked = backend.Prepacked, gemm.Prepack(e, right.Const, gemm.RightMatrices(ir.Dense(right.Shape)))
		if right.Rank() == 2 {
			biasColumns = right.Dim(-1)
		}
	}
	epilogue := elementwise.SplitEpilogue(n, biasColumns)
	if epilogue.Bias != nil {
		pitch := e.Matrix[matrix.Float32].Padded(biasColumns)
		prepacked.Bias = task.ConstantBuffer(gemm.PadRows(1, biasColumns, pitch, epilogue.Bias))
	}

	plan := func(b backend.Builder, in, out []backend.Operand) error {
		result, err := ops.MatMul{}.Infer(backend.Infos(in[:2]))
		if err != nil {
			return err
		}
		weights := prepacked
		if reads != backend.Prepacked {
			weights = gemm.EmitPack(e, b, in[1].Buffer, gemm.RightMatrices(in[1].View))
		}

		anchor := elementwise.Anchor{Shape: result[0].Shape, Reshapers: gemm.MatMulReshapers(in[0].View, in[1].View)}
		anchor.Emit = func(output elementwise.Output, reshaper int) {
			input := gemm.MatMulInput(in[0], in[1].View, anchor.Shape, reshaper)
			if len(input.Stack.Shape) > 0 {
				weights.Stack = weights.Stack.Broadcast(input.Stack.Shape)
			}
			b.Emit("gemm", gemm.NewFloat32(e, input, gemm.MatMulDepth(weights.Depth), weights, output).Step(e))
		}
		return epilogue.Plan(e, b, in, out[0], anchor)
	}
	return backend.Operator{InputLayouts: epilogue.InputLayouts(backend.InnerContiguous,
		reads), OutputLayout: backend.InnerContiguous, Plan: plan}
}
