package clgpu

import (
	"fmt"
	"math/bits"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

const (
	// leastShare is the fewest elements for which a work-item joins a team, since each doubling costs a barrier.
	leastShare = 4
	// leastNeighbours is how many neighbouring lines a group keeps, so that it reads at least 32 bytes together.
	leastNeighbours = 8
)

func floorPowerOfTwo(n int) int { return 1 << (bits.Len(uint(max(n, 1))) - 1) }

// folding returns the definitions with which team.cl folds values of type t.
func folding(t tensor.Type) string { return fmt.Sprintf("VALUE=%s RING=%s", valueType(t), ring(t)) }

// foldingPairs is folding for the two sums of average.cl.
const foldingPairs = "VALUE=float2 RING=float2"

// teams starts the launch of a kernel that includes team.cl, in which a team folds share of a line. It passes the first
// four arguments.
func (e *engine) teams(s spec, values string, lines, length, share, inner int) *launch {
	s.defines += fmt.Sprintf(" GROUP=%d %s", e.family.group, values)
	size := min(e.family.group/min(inner, leastNeighbours), share/leastShare)
	if inner > 1 {
		size = min(size, ceilDiv(e.family.busy, lines))
	}
	size = floorPowerOfTwo(size)
	l := e.launch(s, lines)
	l.items = lines * size
	l.ints(length, inner, size)
	return l
}

func lowerSoftmax(op ops.Softmax) preparer {
	return planned(backend.Operator{}, func(e *engine, b backend.Builder, in, out []backend.Operand) error {
		e.softmax(b, op, false, out[0], in[0])
		return nil
	})
}

func (e *engine) softmax(b emitter, op ops.Softmax, zeroNaN bool, y, x backend.Operand) {
	outer, length, inner := around(x.Shape, op.Axis)
	e.settle(y, !op.Log)
	s := spec{kernel: "softmax"}.role('X', stored(x)).role('Y', stored(y))
	l := e.teams(s, folding(tensor.Float32), outer*inner, length, length, inner)
	l.ints(flag(op.Log), flag(zeroNaN))
	l.operand(x)
	l.operand(y)
	b.Emit("softmax", l)
}

func lowerNorm(op ops.Norm, in []ir.Info) preparer {
	tame := fitsHalf(ir.InputAt(in, 1).Const) && fitsHalf(ir.InputAt(in, 2).Const)
	return planned(backend.Operator{}, func(e *engine, b backend.Builder, in, out []backend.Operand) error {
		outer, length, _ := around(in[0].Shape, -1)
		e.settle(out[0], tame)
		operands, s := []backend.Operand{in[0], optional(in, 1), optional(in, 2), out[0]}, spec{kernel: "norm"}
		for i := range operands {
			operands[i].Type = in[0].Type
			s = s.role("XSBY"[i], stored(operands[i]))
		}
		l := e.teams(s, foldingPairs, outer, length, length, 1)
		l.ints(flag(op.RMS))
		l.float(op.Epsilon)
		l.ints(flag(operands[1].Buffer != nil), flag(operands[2].Buffer != nil))
		for _, o := range operands {
			l.operand(o)
		}
		b.Emit("norm", l)
		return nil
	})
}
