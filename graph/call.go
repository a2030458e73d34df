package graph

import (
	"fmt"

	"github.com/anylane/anylane/internal/bridge"
	"github.com/anylane/anylane/internal/ir"
)

// Call applies another graph, such as one from anylane.Read, to values of this one. Inputs and results are in the
// order in which that graph declares them; anylane.Ports lists them. Its operators are copied in as they stand, so
// that the two are optimised as one, and its constants are shared. If it has variables, each call gives this graph a set of
// its own, which a stream carries.
func (g *Graph) Call(callee *Graph, inputs ...Value) []Value {
	model, err := callee.builder().Model()
	if err != nil {
		_, outputs := callee.builder().Ports()
		return bridge.BuildAll[Value](g.builder(), max(1, len(outputs)),
			func(b *ir.Builder, _ []*ir.Value) []*ir.Value {
				b.Fail(fmt.Errorf("in the called graph: %w", err))
				return nil
			})
	}
	return bridge.BuildAll(g.builder(), len(model.Outputs), func(_ *ir.Builder, in []*ir.Value) []*ir.Value {
		return g.builder().Inline(model, in)
	}, inputs...)
}
