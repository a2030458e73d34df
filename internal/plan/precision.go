package plan

import (
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/plan/underflow"
	"github.com/anylane/anylane/tensor"
)

// findFloat32Needs finds the nodes of a graph that a device must not keep in float16. At Mixed the CPU, which is the one
// target without a fallback, keeps everything but KV caches in float32 anyway.
func (c *compiler) findFloat32Needs(g *ir.Graph, nested bool) (map[*ir.Node]underflow.Need, error) {
	precision := c.target.Settings.Precision
	onlyCaches := precision == backend.Mixed && c.target.Fallback == nil
	if !precision.StoresHalves() || onlyCaches && !slices.ContainsFunc(g.Nodes, isCacheWrite) {
		return nil, nil
	}
	return underflow.Analyse(c.target.Load.Ctx(), g, nested)
}

func isCacheWrite(n *ir.Node) bool {
	_, ok := n.Op.(ops.CacheWrite)
	return ok
}

// prepare readies a node, with as much of it in float32 as it needs.
func (p *partition) prepare(engine backend.Engine, n *ir.Node) (operator backend.Operator, err error) {
	need := p.float32Needs[n]
	if halves, ok := engine.(backend.HalfEngine); ok {
		in := make([]backend.Width, len(n.Inputs))
		for i, v := range n.Inputs {
			in[i] = p.widths[v]
		}
		operator, p.widths[n.Outputs[0]], err = halves.PrepareHalves(n, in, need != underflow.None)
		return operator, err
	}
	if mixed, ok := engine.(backend.Narrower); ok && need != underflow.None {
		return mixed.PrepareWide(n, need == underflow.Float32Operands)
	}
	return engine.Prepare(n)
}

// passWidth gives the output of a node that moves data the width of its widest source.
func (p *partition) passWidth(n *ir.Node) {
	sources := n.Inputs[:1]
	switch n.Op.(type) {
	case ops.Concat:
		sources = n.Inputs
	case selectBranch:
		sources = n.Inputs[1:]
	case ops.Pad:
		if fill := n.Input(2); fill != nil && !isHalfExactly(fill) {
			return
		}
	}

	width := backend.Half
	for _, v := range sources {
		width = min(width, p.widths[v])
	}
	if width != backend.Wide {
		p.widths[n.Outputs[0]] = width
	}
}

// isHalfExactly reports whether v is a constant of one element that rounding to a half leaves as it is.
func isHalfExactly(v *ir.Value) bool {
	if v.Const == nil || v.Len() != 1 {
		return false
	}
	given, half := ir.ToFloat64(v.Const), ir.Zeros(tensor.Float16)
	ir.StoreFloats(half, given)
	return ir.ToFloat64(half)[0] == given[0]
}

// storedType returns the type of a value's elements in an arena.
func (v *value) storedType() tensor.Type {
	if v.isHalf {
		return tensor.Float16
	}
	return v.Type
}
