package recurrent

import (
	"github.com/anylane/anylane/internal/cpu/kernel/vector"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/pages"
)

// An activation is kernels that apply one after another.
type activation []stage

// A stage is a kernel, with the rows that are its second and third arguments.
type stage struct {
	kernel vector.Func
	b, c   []float32
}

// newActivation returns the one for rows of up to a length, or nil if it has no kernels. A clip above zero bounds its argument.
func newActivation(a ops.Activation, clip float64, length int) activation {
	row := func(v float64) []float32 {
		values := pages.Make[float32](length)
		task.Fill(values, float32(v))
		return values
	}

	var stages activation
	if clip > 0 {
		stages = activation{{vector.Clamp, row(-clip), row(clip)}}
	}
	switch a.Kind {
	case ops.SigmoidActivation:
		return append(stages, stage{kernel: vector.Sigmoid})
	case ops.TanhActivation:
		return append(stages, stage{kernel: vector.Tanh})
	case ops.ReluActivation:
		return append(stages, stage{vector.Max, row(0), nil})
	case ops.AffineActivation:
		return append(stages, stage{vector.MulAdd, row(a.Alpha), row(a.Beta)})
	case ops.LeakyReluActivation:
		return append(stages, stage{vector.PRelu, row(a.Alpha), nil})
	case ops.ScaledTanhActivation:
		return append(stages, stage{vector.Mul, row(a.Beta), nil}, stage{kernel: vector.Tanh}, stage{vector.Mul, row(a.Alpha), nil})
	case ops.HardSigmoidActivation:
		return append(stages, stage{vector.MulAdd, row(a.Alpha), row(a.Beta)}, stage{vector.Clamp, row(0), row(1)})
	case ops.NegativeActivation:
		return append(stages, stage{vector.Less, row(0), nil})
	case ops.ClampActivation:
		if a.Alpha <= a.Beta {
			return append(stages, stage{vector.Clamp, row(a.Alpha), row(a.Beta)})
		}
	}
	return nil
}

func (a activation) apply(w *task.Worker, out, in []float32) {
	for i := range a {
		w.MapLine(a[i].kernel, out, in, a[i].b, a[i].c)
		in = out
	}
}
