package layers

import (
	"fmt"
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/clgpu/clruntime"
	"github.com/anylane/anylane/internal/clgpu/elementwise"
	"github.com/anylane/anylane/internal/clgpu/intmath"
	"github.com/anylane/anylane/internal/clgpu/kernels"
	"github.com/anylane/anylane/internal/clgpu/strided"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// MaxPieceLength is the most of a line that one work-group reduces while the device has nothing else to do.
const MaxPieceLength = 1 << 13

// accumulator returns the type in which elements of t are reduced: the widest there is, so that a mean does not wrap.
func accumulator(d *clruntime.Device, t tensor.Type) tensor.Type {
	switch {
	case t == tensor.Float64:
		return t
	case ir.IsFloat(t):
		return tensor.Float32
	case ir.IsSigned(t) && d.CL.Int64:
		return tensor.Int64
	case ir.IsSigned(t):
		return tensor.Int32
	case d.CL.Int64:
		return tensor.Uint64
	}
	return tensor.Uint32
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

// divideDefine returns a space and the macro DIVIDE for integers of 64 bits, which a phone's compiler cannot divide briefly.
func divideDefine(t tensor.Type) string {
	if t.Bits() < 64 || ir.IsFloat(t) {
		return ""
	}
	return " DIVIDE=quotient_" + kernels.ValueType(t)
}

// A reductionPass is one pass of a reduction.
type reductionPass struct {
	outer, length, inner int
	pieces               int // that remain of the length
	divisor              int
}

func lowerReduce(d *clruntime.Device, op ops.Reduce) clruntime.Preparer {
	return clruntime.Stateless(backend.Operator{},
		func(e *clruntime.Engine, b backend.Builder, in, out []backend.Operand) error {
			axes, _, _ := op.Axes(backend.Infos(in))
			x := in[0]
			e.ChooseStorage(out[0], op.Kind != ops.ReduceSum && op.Kind != ops.ReduceProd && clruntime.IsHalf(x))
			passes := reductionPasses(e, op.Kind, x.Shape, axes)
			if op.Kind == ops.ReduceMean && ir.IsFloat(x.Type) {
				emitMean(e, b, passes, out[0], x)
				return nil
			}

			defines := fmt.Sprintf("KIND=%d %s%s", op.Kind, extremes(x.Type), divideDefine(accumulator(d, x.Type)))
			for i, f := range passes {
				y := out[0]
				if i < len(passes)-1 {
					y = b.Temporary(accumulator(d, x.Type), ir.Shape{f.outer, f.pieces, f.inner})
				}
				s := kernels.Spec{Kernel: "reduce", Defines: defines}.WithOperand('X',
					clruntime.StorageType(x)).WithOperand('Y', clruntime.StorageType(y))
				chunk := intmath.CeilDiv(f.length, f.pieces)
				l := groupReduction(e, s, accumulatorDefines(accumulator(d, x.Type)),
					f.outer*f.pieces*f.inner, f.length,
					chunk, f.inner)
				l.Ints(f.pieces, chunk, max(f.divisor, 1))
				l.Operand(x)
				l.Operand(y)
				b.Emit("reduce", l)
				x = y
			}
			return nil
		})
}

// emitMean emits the passes of mean.cl.
func emitMean(e *clruntime.Engine, b clruntime.Emitter, passes []reductionPass, out, x backend.Operand) {
	const partialFloats = 3

	weight, total := 1, 1
	for i, f := range passes {
		y := out
		last := i == len(passes)-1
		if !last {
			y = b.Temporary(tensor.Float32, ir.Shape{f.outer, f.pieces, f.inner, partialFloats})
		}
		if i == 0 || passes[i-1].pieces == 1 { // it starts on another run of axes
			weight, total = total, total*f.length
		}

		s := kernels.Spec{Kernel: "mean"}.WithOperand('X', clruntime.StorageType(x)).WithOperand('Y',
			clruntime.StorageType(y))
		chunk := intmath.CeilDiv(f.length, f.pieces)
		l := groupReduction(e, s, pairAccumulatorDefines, f.outer*f.pieces*f.inner, f.length, chunk, f.inner)
		l.Ints(f.pieces, chunk, weight, total, kernels.Flag(i > 0)|kernels.Flag(!last)<<1)
		l.Operand(x)
		l.Operand(y)
		b.Emit("reduce", l)
		x, weight = y, weight*chunk
	}
}

// reductionPasses returns a pass for each run of neighbouring axes, and two for a run that is too long for one
// work-group.
func reductionPasses(e *clruntime.Engine, kind ops.Reduction, shape ir.Shape, axes []int) (passes []reductionPass) {
	count := 1
	for shape = slices.Clone(shape); len(axes) > 0 || passes == nil; {
		first, end := len(shape), len(shape)
		if len(axes) > 0 {
			first, end = axes[len(axes)-1]+1, axes[len(axes)-1]+1
		}
		for len(axes) > 0 && axes[len(axes)-1] == first-1 {
			first = first - 1
			axes = axes[:len(axes)-1]
		}
		f := reductionPass{shape[:first].Len(), shape[first:end].Len(), shape[end:].Len(), 1, 1}
		count *= f.length
		if f.length > MaxPieceLength && f.outer*f.inner*e.Family.GroupSize < e.Family.SaturatingItems {
			pieces := f
			pieces.pieces = intmath.CeilDiv(f.length, MaxPieceLength)
			passes = append(passes, pieces)
			f.length = pieces.pieces
		}
		passes = append(passes, f)
		shape = slices.Delete(shape, first, end)
	}

	if kind == ops.ReduceMean {
		passes[len(passes)-1].divisor = count
	}
	return passes
}

func lowerArgReduce(op ops.ArgReduce) clruntime.Preparer {
	return clruntime.Stateless(backend.Operator{},
		func(e *clruntime.Engine, b backend.Builder, in, out []backend.Operand) error {
			x, key := in[0], tensor.Uint32
			if x.Type.Bits() == 64 {
				key = tensor.Uint64
			}
			outer, length, inner := strided.SplitAtAxis(x.Shape, op.Axis)
			defines := fmt.Sprintf("FLOATING=%d SIGNED=%d", kernels.Flag(ir.IsFloat(x.Type)),
				kernels.Flag(ir.IsSigned(x.Type)))
			s := kernels.Spec{Kernel: "arg_reduce", Defines: defines}.WithOperand('X', clruntime.StorageType(x))
			l := groupReduction(e, s, accumulatorDefines(key), outer*inner, length, length, inner)
			l.Ints(kernels.Flag(op.Min), kernels.Flag(op.SelectLastIndex))
			l.Operand(x)
			l.Operand(elementwise.AsWords(out[0]))
			b.Emit("arg_reduce", l)
			return nil
		})
}
