package layers

import (
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/elementwise"
	"github.com/anylane/anylane/internal/cpu/gemm"
	"github.com/anylane/anylane/internal/cpu/kernel/matrix"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
)

// These operators round their input and their constant weights to bfloat16, and sum in float32.

// A product that is shallower or narrower than this gains less than rounding its input costs. That leaves a network's first
// layer exact too, unless its filter is large.
const leastBFloat16Depth, leastBFloat16Columns = 32, 16

// BFloat16Product returns the preparer for a float32 ops.Conv or ops.MatMul, or nil if it is better left in float32.
func BFloat16Product(e *task.Engine, n *ir.Node) task.Preparer {
	fused, weights := ir.AsFused(n), n.Inputs[1]
	isVariable := func(v *ir.Value) bool { return v != nil && v.Const == nil }
	if slices.ContainsFunc(n.Inputs[1:fused.AnchorInputs], isVariable) {
		return nil
	}

	prepare, matrices := bfloat16MatMul, weights.Shape
	if op, isConv := fused.Anchor.(ops.Conv); isConv {
		// Winograd's method saves more than a dot product of pairs does.
		hasOnlyPairs := e.Matrix[matrix.BFloat16].KR == 1 && !e.HasAMX()
		if gemm.IsDepthwise(op, weights.Shape) || hasOnlyPairs && suitsWinograd(op, weights.Shape) {
			return nil
		}
		prepare, matrices = bfloat16Conv, gemm.GroupMatrices(op, ir.Dense(weights.Shape)).Shape[1:]
	}
	if len(matrices) != 2 || matrices[0] < leastBFloat16Depth || matrices[1] < leastBFloat16Columns {
		return nil
	}
	if e.WasRefusedAMX() { // on such a core, AVX512-BF16 is slower than float32
		return nil
	}
	return prepare
}

func bfloat16MatMul(e *task.Engine, n *ir.Node) backend.Operator {
	right := n.Inputs[1]
	depth, columns := right.Dim(0), right.Dim(1)
	epilogue := elementwise.SplitEpilogue(n, columns)
	weights := gemm.PrepackBFloat16(e, right.Const, ir.Dense(right.Shape), epilogue.Bias)

	plan := func(b backend.Builder, in, out []backend.Operand) error {
		shape := append(slices.Clone(in[0].Shape[:len(in[0].Shape)-1]), columns)
		anchor := elementwise.Anchor{Shape: shape, Reshapers: gemm.MatMulReshapers(in[0].View, in[1].View)}
		anchor.Emit = func(output elementwise.Output, reshaper int) {
			input := gemm.MatMulInput(in[0], in[1].View, shape, reshaper)
			b.Emit("bf16 gemm", gemm.NewBFloat16(e, input, []int{0}, depth, weights, output))
		}
		return epilogue.Plan(e, b, in, out[0], anchor)
	}
	layouts := epilogue.InputLayouts(backend.InnerContiguous, backend.Prepacked)
	return backend.Operator{InputLayouts: layouts, OutputLayout: backend.InnerContiguous, Plan: plan}
}

func bfloat16Conv(e *task.Engine, n *ir.Node) backend.Operator {
	op, given := ir.AsFused(n).Anchor.(ops.Conv), n.Inputs[1]
	epilogue := elementwise.SplitEpilogue(n, given.Dim(0))
	weights := gemm.PrepackBFloat16(e, given.Const, gemm.GroupMatrices(op, ir.Dense(given.Shape)), constantBias(n), epilogue.Bias)

	plan := func(b backend.Builder, in, out []backend.Operand) error {
		result, err := op.Infer(backend.Infos(in[:epilogue.AnchorInputs]))
		if err != nil {
			return err
		}
		axes, _ := op.WindowAxes(in[0].Shape.Spatial(), in[1].Shape.Spatial())
		x := gemm.PadWithZeros(e, b, in[0], axes)
		anchor := elementwise.Anchor{Shape: result[0].Shape, Reshapers: []elementwise.Reshaper{gemm.ByGroup(op.Groups)}}
		anchor.Emit = func(output elementwise.Output, _ int) {
			b.Emit("bf16 conv", gemm.NewBFloat16Conv(e, x, axes, weights, output))
		}
		return epilogue.Plan(e, b, in, out[0], anchor)
	}
	layouts := epilogue.InputLayouts(convInputLayout(op, given.Shape), backend.Prepacked, backend.Prepacked)
	return backend.Operator{InputLayouts: layouts, OutputLayout: backend.RowStrided, Plan: plan}
}
