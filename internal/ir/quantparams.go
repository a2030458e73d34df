package ir

import "slices"

// A quantParams is the scale and the zero point of a value that is quantised as a whole. It is zero for any other.
type quantParams struct {
	scale float32
	zero  int
}

// quantParamsOf reads the operands of a Quantise or a Dequantise.
func quantParamsOf(n *Node) quantParams {
	scale, zero := n.Inputs[1], n.Input(2)
	if scale.Const.Len() != 1 || zero != nil && zero.Const.Len() != 1 {
		return quantParams{}
	}
	l := quantParams{scale: float32(ToFloat64(scale.Const)[0])}
	if zero != nil {
		l.zero = int(ToInt64(zero.Const)[0])
	}
	return l
}

// producerParams returns the parameters with which each value of g was quantised, before it was perhaps rearranged.
func producerParams(g *Graph) map[*Value]quantParams {
	levels := map[*Value]quantParams{}
	for _, n := range g.Nodes {
		switch n.Op.(type) {
		case Quantise:
			levels[n.Outputs[0]] = quantParamsOf(n)
		case Viewer:
			levels[n.Outputs[0]] = levels[n.Inputs[0]]
		}
	}
	return levels
}

// consumerParams returns the parameters with which every reader of v dequantises it, if they agree.
func consumerParams(v *Value, readers map[*Value][]*Node) (agreed quantParams) {
	for i, n := range readers[v] {
		var l quantParams
		if n != nil && n.Inputs[0] == v {
			switch n.Op.(type) {
			case Dequantise:
				l = quantParamsOf(n)
			case Viewer:
				l = consumerParams(n.Outputs[0], readers)
			}
		}
		if i > 0 && l != agreed {
			return quantParams{}
		}
		agreed = l
	}
	return agreed
}

// described returns the ports, with the quantisation that the graph shows wherever none was declared.
func (d *ModelBuilder) described() (inputs, outputs []Port) {
	g := &d.builder.Graph
	var readers map[*Value][]*Node
	var levels map[*Value]quantParams
	describe := func(ports []Port, find func(i int) quantParams) []Port {
		ports = slices.Clone(ports)
		for i := range ports {
			if p := &ports[i]; p.Scale == 0 && IsInteger(p.Type) && p.Type.Bits() <= 16 {
				l := find(i)
				p.Scale, p.ZeroPoint = l.scale, l.zero
			}
		}
		return ports
	}
	return describe(d.inputs, func(i int) quantParams {
			if readers == nil {
				readers = g.Readers()
			}
			return consumerParams(g.Inputs[i], readers)
		}), describe(d.outputs, func(i int) quantParams {
			if levels == nil {
				levels = producerParams(g)
			}
			return levels[g.Outputs[i]]
		})
}
