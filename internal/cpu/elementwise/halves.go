package elementwise

import (
	"cmp"

	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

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
