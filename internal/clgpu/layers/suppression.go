package layers

import (
	"fmt"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/clgpu/clruntime"
	"github.com/anylane/anylane/internal/clgpu/elementwise"
	"github.com/anylane/anylane/internal/clgpu/intmath"
	"github.com/anylane/anylane/internal/clgpu/kernels"
	"github.com/anylane/anylane/tensor"
)

func planSoftNMS(e *clruntime.Engine, b backend.Builder, in, out []backend.Operand) error {
	boxes, scores := in[0], in[1]
	l := e.NewGroupLaunch(kernels.Spec{Kernel: "soft_nms", Defines: fmt.Sprint("GROUP=", e.Family.GroupSize)}, 1, 1, 1)
	l.GroupSize = min(l.GroupSize, intmath.CeilPowerOfTwo(scores.Shape.Len()))
	l.Ints(scores.Shape.Len(), out[0].Shape.Len())
	addOperands(l, boxes, scores, in[3], in[4], in[5], b.Temporary(tensor.Float32, scores.Shape))
	addOperands(l, elementwise.AsWords(out[0]), out[1], elementwise.AsWords(out[2]))
	b.Emit("soft_nms", l)
	return nil
}
