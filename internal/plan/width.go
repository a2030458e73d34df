package plan

import (
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/plan/underflow"
)

// widths finds the nodes of a graph that a device must not keep in halves. The host, which has no fallback, never does.
func (c *compiler) widths(g *ir.Graph, nested bool) (map[*ir.Node]underflow.Width, error) {
	if c.target.Settings.Precision == backend.F32 || c.target.Fallback == nil {
		return nil, nil
	}
	return underflow.Survey(c.target.Load.Ctx(), g, nested)
}

// prepare readies a node, with as much of it in 32 bits as it needs.
func prepare(engine backend.Engine, n *ir.Node, width underflow.Width) (backend.Operator, error) {
	if narrower, ok := engine.(backend.Narrower); ok && width != underflow.Any {
		return narrower.PrepareWide(n, width == underflow.Operands)
	}
	return engine.Prepare(n)
}
