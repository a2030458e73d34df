package clgpu

import (
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
)

func lowerGather(op ir.Gather) preparer {
	return planned(backend.Operator{}, func(e *engine, b backend.Builder, in, out []backend.Operand) error {
		x, indices, y := in[0], in[1], out[0]
		outer, length, inner := around(x.Shape, op.Axis)
		if e.settle(y, isHalf(x)); stored(x) == stored(y) {
			inner *= 1 + flag(x.Type.Bits() == 64)
			x, y = asWords(x), asWords(y)
		}
		count := indices.Shape.Len()
		l := e.launch(spec{kernel: "gather"}.role('X', stored(x)).role('Y', stored(y)), outer*count*inner)
		l.vector(1, outer, count, inner)
		l.ints(length, indices.Type.Bits()/32)
		l.operand(asWords(indices))
		l.operand(x)
		l.operand(y)
		l.arguments = append(l.arguments, argument{kind: faultArgument}, argument{kind: stepArgument})
		b.Emit("gather", l)
		return nil
	})
}

// around returns the number of elements before, along and after an axis.
func around(shape ir.Shape, axis int) (outer, length, inner int) {
	axis, _ = ir.Axis(axis, len(shape))
	return shape[:axis].Len(), shape[axis], shape[axis+1:].Len()
}
