package cpu

import (
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/layers"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// bfloat16Engine is the engine for precision BF16. Values stay float32, and bfloat16 has their range, so that it needs no guards.
type bfloat16Engine struct{ engine }

// Prepare implements backend.Engine.
func (e bfloat16Engine) Prepare(n *ir.Node) (backend.Operator, error) {
	switch ir.AsFused(n).Anchor.(type) {
	case ops.Conv, ops.MatMul:
		if n.Inputs[0].Type != tensor.Float32 || preparerFor(n) == nil {
			break
		}
		if prepare := layers.BFloat16Product(e.Engine, n); prepare != nil {
			return prepare(e.Engine, n), nil
		}
	}
	return e.engine.Prepare(n)
}
