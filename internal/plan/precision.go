package plan

import (
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/plan/underflow"
)

// findFloat32Needs finds the nodes of a graph that a device must not keep in float16. The CPU, which is the one target
// without a fallback, keeps everything in float32 anyway.
func (c *compiler) findFloat32Needs(g *ir.Graph, nested bool) (map[*ir.Node]underflow.Need, error) {
	if c.target.Settings.Precision == backend.F32 || c.target.Fallback == nil {
		return nil, nil
	}
	return underflow.Analyse(c.target.Load.Ctx(), g, nested)
}

// prepare readies a node, with as much of it in float32 as it needs.
func prepare(engine backend.Engine, n *ir.Node, need underflow.Need) (backend.Operator, error) {
	if mixed, ok := engine.(backend.Narrower); ok && need != underflow.None {
		return mixed.PrepareWide(n, need == underflow.Float32Operands)
	}
	return engine.Prepare(n)
}
