package passes

import (
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// storeVariablesUnsigned makes uint8 of each int8 variable that holds only earlier results of quantised layers, as does the
// state of a streaming convolution. convertToUnsigned can then go on from run to run, where each would otherwise convert the
// whole state. The conversions that are added here cancel against that rule's.
func storeVariablesUnsigned(m *ir.Model) error {
	g := m.Graph
	before, after := g.Inputs[len(m.Inputs):], g.Outputs[len(m.Outputs):]
	chosen := chooseUnsigned(g, before, after)
	if len(chosen) == 0 {
		return nil
	}

	b := &ir.Builder{Label: "variable"}
	convert := func(x *ir.Value, to tensor.Type) *ir.Value {
		middle := map[tensor.Type]*ir.Value{tensor.Int8: ir.Scalar(tensor.Int8, 0), tensor.Uint8: ir.Scalar(tensor.Uint8, 128)}
		one := ir.Scalar(tensor.Float32, 1)
		return b.Add(ir.Quantise{To: to}, b.Add(ir.Dequantise{}, x, one, middle[x.Type]), one, middle[to])
	}

	b.Graph.Inputs = slices.Clone(g.Inputs)
	inputs := slices.Clone(g.Inputs)
	for _, i := range chosen {
		at := len(m.Inputs) + i
		b.Graph.Inputs[at] = &ir.Value{Name: before[i].Name, Info: before[i].WithType(tensor.Uint8)}
		inputs[at] = convert(b.Graph.Inputs[at], tensor.Int8)
	}
	b.Graph.Outputs = b.InlineGraph(g, inputs)
	for _, i := range chosen {
		at := len(m.Outputs) + i
		b.Graph.Outputs[at] = convert(b.Graph.Outputs[at], tensor.Uint8)
		m.Variables[i] = m.Variables[i].Unsigned()
	}
	m.Graph = &b.Graph
	return b.Err
}

// chooseUnsigned returns the int8 variables whose next values come only from themselves and from Quantise nodes, by way of
// ops that convertToUnsigned follows.
func chooseUnsigned(g *ir.Graph, before, after []*ir.Value) (chosen []int) {
	const quantised = -1
	source := map[*ir.Value]int{} // the one variable that is in a value, or else quantised
	for i, v := range before {
		if v.Type == tensor.Int8 {
			source[v] = i
		}
	}
	if len(source) == 0 {
		return nil
	}

	for _, n := range g.Nodes {
		var data []*ir.Value
		if q, ok := n.Op.(ir.Quantise); ok && q.To == tensor.Int8 {
			source[n.Outputs[0]] = quantised
		} else if _, ok := n.Op.(ops.Concat); ok {
			data = n.Inputs
		} else if onlySelects(n.Op) {
			data = n.Inputs[:1]
		}

		variable, isFollowed := quantised, len(data) > 0
		for _, v := range data {
			from, isKnown := source[v]
			isFollowed = isFollowed && isKnown && (from == quantised || variable == quantised || from == variable)
			variable = max(variable, from)
		}
		if isFollowed {
			source[n.Outputs[0]] = variable
		}
	}

	for i, v := range after {
		if from, isKnown := source[v]; isKnown && from == i && v != before[i] {
			chosen = append(chosen, i)
		}
	}
	return chosen
}
