package clgpu

import (
	"fmt"
	"slices"

	"github.com/anylane/anylane/internal/clgpu/clruntime"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
)

// minNormal is the smallest float32 that is not denormal.
const minNormal = 0x1p-126

func isDenormal[T float32 | float64](v T) bool { return v != 0 && v > -minNormal && v < minNormal }

// checkDenormals refuses a node if the device would flush a denormal constant of its element-wise arithmetic, such as
// the epsilon in log(x + 1e-38). It also refuses one that reads such a node's result, which may be that constant.
// Products, convolutions and recurrent cells may flush their weights and biases.
func checkDenormals(d *clruntime.Device, n *ir.Node) error {
	if d.CL.Denormals {
		return nil
	}

	norm, _ := n.Op.(ops.Norm)
	groupNorm, _ := ir.AsFused(n).Anchor.(ops.GroupNorm)
	hasDenormalEpsilon := isDenormal(norm.Epsilon) || isDenormal(groupNorm.Epsilon)
	if hasDenormalEpsilon || slices.ContainsFunc(elementwiseInputs(n), mayHoldDenormalConstant) {
		return fmt.Errorf("it needs a denormal constant, which %s would take for zero", d.Name())
	}
	return nil
}

// elementwiseInputs returns the inputs of a node that are not the operands of a product.
func elementwiseInputs(n *ir.Node) []*ir.Value {
	fused := ir.AsFused(n)
	switch fused.Anchor.(type) {
	case ops.Conv, ops.ConvTranspose, ops.MatMul, ops.BlockQuantisedMatMul, ops.IntegerProduct:
		return n.Inputs[fused.AnchorInputs:]
	case ops.Attention:
		return ops.ScoreOperands(n.Inputs)
	case ops.Recurrent:
		return nil
	case ops.Gather, ops.GatherElements, ops.GatherND, ops.TopK, ops.Find, ops.BitCast: // these copy or compare bits
		return nil
	}
	return n.Inputs
}

// mayHoldDenormalConstant reports whether a value is a constant with a denormal element, or is a view of the result of
// a node that has one.
func mayHoldDenormalConstant(v *ir.Value) bool {
	for v != nil && v.Node != nil {
		if _, views := v.Node.Op.(ir.Viewer); !views {
			return slices.ContainsFunc(elementwiseInputs(v.Node), isDenormalConstant)
		}
		v = v.Node.Inputs[0]
	}
	return isDenormalConstant(v)
}

func isDenormalConstant(v *ir.Value) bool {
	return v != nil && v.Const != nil && slices.ContainsFunc(ir.Elements[float32](v.Const), isDenormal)
}
