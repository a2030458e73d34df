package layers

import (
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/clgpu/clruntime"
	"github.com/anylane/anylane/internal/clgpu/elementwise"
	"github.com/anylane/anylane/internal/clgpu/gemm"
	"github.com/anylane/anylane/internal/clgpu/kernels"
	"github.com/anylane/anylane/internal/clgpu/strided"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// MinRoundedColumns is from where each row of a float32 left operand is read by so many tiles that a launch which
// rounds it first is worth while.
const MinRoundedColumns = 2048

// roundsLeftFirst reports whether a launch rounds the left operand to halves before the product.
func roundsLeftFirst(j ProductOperands, q gemm.Problem) bool {
	return q.Left != tensor.Float16 && q.Columns >= MinRoundedColumns && q.Channels%8 == 0 && j.Left.Shape.Len() > 0
}

// tensorCoreAccess corrects leftInEights to say how the halves of the left operand can be read.
func tensorCoreAccess(j ProductOperands, q gemm.Problem, aligned access) access {
	switch {
	case q.Left == tensor.Float16:
		return aligned
	case roundsLeftFirst(j, q):
		return aligned | leftInEights
	}
	return aligned &^ leftInEights
}

// tensorCoreOperands returns the last parameters of gemm_tensor.cl.
func (p *product) tensorCoreOperands(b clruntime.Emitter, j ProductOperands, q gemm.Problem) (extras []backend.Operand) {
	if roundsLeftFirst(j, q) {
		extras = append(extras, b.Temporary(tensor.Float16, j.Left.Shape))
		elementwise.Copy(p.Engine, b, extras[0], j.Left)
	}
	if q.Right != tensor.Float16 {
		extras = append(extras, strided.Transposed(j.Right))
	}
	return extras
}

func fragmentSpec(from tensor.Type) kernels.Spec {
	return kernels.Spec{Kernel: "pack_fragments"}.WithOperand('X', from).WithOperand('Y', tensor.Float16)
}

// emitPackFragments is emitPack for fragments, in one launch.
func emitPackFragments(e *clruntime.Engine, b clruntime.Emitter, taps int, y, x backend.Operand) {
	size := ir.Shape{y.Shape[0], y.Shape[1], y.Shape[2], y.Shape[3] / (gemm.Fragments.Lines * gemm.Fragments.Depth)}
	l := e.NewLaunch(fragmentSpec(clruntime.StorageType(x)), size.Len()*32)
	l.Vector(size...)
	l.Ints(x.Shape[2], taps, x.Shape[3]/taps)
	l.Strided(x)
	l.Operand(y)
	b.Emit("pack", l)
}
