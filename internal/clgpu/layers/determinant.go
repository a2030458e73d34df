package layers

import (
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/clgpu/clruntime"
	"github.com/anylane/anylane/internal/clgpu/elementwise"
	"github.com/anylane/anylane/internal/clgpu/intmath"
	"github.com/anylane/anylane/internal/clgpu/kernels"
)

func planDeterminant(e *clruntime.Engine, b backend.Builder, in, out []backend.Operand) error {
	x, y := in[0], out[0]
	n := x.Shape[len(x.Shape)-1]
	e.ChooseStorage(y, false)
	matrices := float32Temporary(e, b, x.Shape)
	if n > 0 {
		elementwise.Copy(e, b, matrices, x)
	}

	l := e.NewGroupLaunch(kernels.Spec{Kernel: "determinant"}, y.Shape.Len(), 1, 1)
	l.GroupSize = min(l.GroupSize, intmath.CeilPowerOfTwo(n))
	l.Ints(n)
	addOperands(l, matrices, y)
	b.Emit("determinant", l)
	return nil
}
