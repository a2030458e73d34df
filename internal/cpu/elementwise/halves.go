package elementwise

import (
	"cmp"

	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// A program computes in float32. Any of its float32 operands may be stored as halves, which it finds from their types as it
// runs, and converts a tile at a time.

func loadHalves(w *task.Worker, out kernel.Matrix, src []byte, from task.Plane, rows, columns int) kernel.Matrix {
	if from.Row == 0 {
		rows, out.Pitch = 1, 0
	}
	w.WidenHalves(out.Data, task.RowMajor(columns), src, from, rows, columns)
	return out
}

func storeHalves(w *task.Worker, dst []byte, to task.Plane, from kernel.Matrix, rows, columns int) {
	w.NarrowFloats(dst, to, from.Data, task.RowMajor(from.Pitch), rows, columns)
}

// roundToHalves fills a register with the nearest halves, as float32. It keeps them meanwhile in the part of the register that
// only int64 needs.
func roundToHalves(w *task.Worker, out, in kernel.Matrix, rows, columns int) {
	halves, dense := kernel.As[byte](out.Data[tileElements:]), task.RowMajor(columns)
	w.NarrowFloats(halves, dense, in.Data, task.RowMajor(in.Pitch), rows, columns)
	w.WidenHalves(out.Data, dense, halves, dense, rows, columns)
}

// IsInPairs reports whether the output and the residual are what a kernel on halves can use: see task.Pairs.
func (o *Output) IsInPairs() bool {
	_, ok := task.Pairs(o.Out)
	if ok && o.Residual != nil {
		_, ok = task.Pairs(*o.Residual)
	}
	return ok
}

// InPairs returns what a kernel on halves writes and adds in registers, without the program.
func (o *Output) InPairs() Output {
	pairs := Output{Clamp: o.Clamp}
	pairs.Out, _ = task.Pairs(o.Out)
	if o.Residual != nil {
		residual, _ := task.Pairs(*o.Residual)
		pairs.Residual = &residual
	}
	return pairs
}

// FromFloat32 returns the output for an anchor that applies only the bias, and leaves float32 elsewhere. Its program, which
// is never nil, does the rest. The caller says where its first input is.
func (o *Output) FromFloat32() Output {
	whole := Output{Expression: o.Expression}
	whole.Program = cmp.Or(o.afterBias, identity)
	whole.In[0].Type = tensor.Float32
	return whole
}

var identity = Compile(
	ir.Chain{Links: []ir.Link{{Map: ir.Map{Func: ir.Cast, To: tensor.Float32}, Args: []int{0}}}},
	[]ir.Info{{Type: tensor.Float32, Unranked: true}})
