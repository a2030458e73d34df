package clgpu

import (
	"fmt"
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// longestPiece is the most of a line that one team folds while the device has nothing else to do.
const longestPiece = 1 << 13

// accumulator returns the type in which elements of t are folded: the widest there is, so that a mean does not wrap.
func (d *Driver) accumulator(t tensor.Type) tensor.Type {
	if ir.IsFloat(t) {
		return tensor.Float32
	}
	widest := [2][2]tensor.Type{{tensor.Uint32, tensor.Uint64}, {tensor.Int32, tensor.Int64}}
	return widest[flag(ir.IsSigned(t))][flag(d.device.Int64)]
}

// extremes defines what the largest and the smallest of no elements are.
func extremes(t tensor.Type) string {
	switch {
	case ir.IsFloat(t):
		return "LOWEST=-INFINITY HIGHEST=INFINITY"
	case ir.IsSigned(t):
		return fmt.Sprintf("LOWEST=(-HIGHEST-1) HIGHEST=((VALUE)%d)", uint64(1)<<(t.Bits()-1)-1)
	case t == tensor.Bool:
		return "LOWEST=0 HIGHEST=1"
	}
	return "LOWEST=0 HIGHEST=((VALUE)-1)"
}

// A fold is one pass of a reduction.
type fold struct {
	kind                 ops.Reduction
	outer, length, inner int
	pieces               int // that remain of the length
	divisor              int
}

func (d *Driver) lowerReduce(op ops.Reduce) preparer {
	return planned(backend.Operator{}, func(e *engine, b backend.Builder, in, out []backend.Operand) error {
		axes, _, _ := op.Axes(backend.Infos(in))
		x := in[0]
		e.settle(out[0], op.Kind != ops.ReduceSum && op.Kind != ops.ReduceProd && isHalf(x))
		folds := e.folds(op.Kind, x.Shape, axes)
		if op.Kind == ops.ReduceMean && ir.IsFloat(x.Type) {
			e.mean(b, folds, out[0], x)
			return nil
		}

		for i, f := range folds {
			y := out[0]
			if i < len(folds)-1 {
				y = b.Temporary(d.accumulator(x.Type), ir.Shape{f.outer, f.pieces, f.inner})
			}
			s := spec{kernel: "reduce", defines: extremes(in[0].Type)}.role('X', stored(x)).role('Y', stored(y))
			chunk := ceilDiv(f.length, f.pieces)
			l := e.teams(s, folding(d.accumulator(x.Type)), f.outer*f.pieces*f.inner, f.length, chunk, f.inner)
			l.ints(f.pieces, chunk, int(f.kind), max(f.divisor, 1))
			l.operand(x)
			l.operand(y)
			b.Emit("reduce", l)
			x = y
		}
		return nil
	})
}

// mean emits the passes of mean.cl.
func (e *engine) mean(b emitter, folds []fold, out, x backend.Operand) {
	const partialFloats = 3

	weight, total := 1, 1
	for i, f := range folds {
		y, last := out, i == len(folds)-1
		if !last {
			y = b.Temporary(tensor.Float32, ir.Shape{f.outer, f.pieces, f.inner, partialFloats})
		}
		if i == 0 || folds[i-1].pieces == 1 { // it starts on another run of axes
			weight, total = total, total*f.length
		}

		s := spec{kernel: "mean"}.role('X', stored(x)).role('Y', stored(y))
		chunk := ceilDiv(f.length, f.pieces)
		l := e.teams(s, foldingPairs, f.outer*f.pieces*f.inner, f.length, chunk, f.inner)
		l.ints(f.pieces, chunk, weight, total, flag(i > 0)|flag(!last)<<1)
		l.operand(x)
		l.operand(y)
		b.Emit("reduce", l)
		x, weight = y, weight*chunk
	}
}

// folds returns a pass for each run of neighbouring axes, and two for a run that is too long for one team.
func (e *engine) folds(kind ops.Reduction, shape ir.Shape, axes []int) (folds []fold) {
	count := 1
	for shape = slices.Clone(shape); len(axes) > 0 || folds == nil; {
		first, end := len(shape), len(shape)
		if len(axes) > 0 {
			first, end = axes[len(axes)-1]+1, axes[len(axes)-1]+1
		}
		for len(axes) > 0 && axes[len(axes)-1] == first-1 {
			first, axes = first-1, axes[:len(axes)-1]
		}
		f := fold{kind, shape[:first].Len(), shape[first:end].Len(), shape[end:].Len(), 1, 1}
		count *= f.length
		if f.length > longestPiece && f.outer*f.inner*e.family.group < e.family.busy {
			pieces := f
			pieces.pieces = ceilDiv(f.length, longestPiece)
			folds, f.length = append(folds, pieces), pieces.pieces
		}
		folds, shape = append(folds, f), slices.Delete(shape, first, end)
	}
	if kind == ops.ReduceMean {
		folds[len(folds)-1].divisor = count
	}
	return folds
}

func lowerArgReduce(op ops.ArgReduce) preparer {
	return planned(backend.Operator{}, func(e *engine, b backend.Builder, in, out []backend.Operand) error {
		x, key := in[0], tensor.Uint32
		if x.Type.Bits() == 64 {
			key = tensor.Uint64
		}
		outer, length, inner := around(x.Shape, op.Axis)
		defines := fmt.Sprintf("FLOATING=%d SIGNED=%d", flag(ir.IsFloat(x.Type)), flag(ir.IsSigned(x.Type)))
		s := spec{kernel: "extreme", defines: defines}.role('X', stored(x))
		l := e.teams(s, folding(key), outer*inner, length, length, inner)
		l.ints(flag(op.Min), flag(op.SelectLastIndex))
		l.operand(x)
		l.operand(asWords(out[0]))
		b.Emit("extreme", l)
		return nil
	})
}
