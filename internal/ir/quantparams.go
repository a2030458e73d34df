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
	params := quantParams{scale: float32(ToFloat64(scale.Const)[0])}
	if zero != nil {
		params.zero = int(ToInt64(zero.Const)[0])
	}
	return params
}

// producerParams returns the parameters with which each value of g was quantised, before it was perhaps rearranged.
func producerParams(g *Graph) map[*Value]quantParams {
	produced := map[*Value]quantParams{}
	for _, n := range g.Nodes {
		switch n.Op.(type) {
		case Quantise:
			produced[n.Outputs[0]] = quantParamsOf(n)
		case Viewer:
			produced[n.Outputs[0]] = produced[n.Inputs[0]]
		}
	}
	return produced
}

// consumerParams returns the parameters with which every reader of v dequantises it, if they agree.
func consumerParams(v *Value, readers map[*Value][]*Node) (agreed quantParams) {
	for i, n := range readers[v] {
		var params quantParams
		if n != nil && n.Inputs[0] == v {
			switch n.Op.(type) {
			case Dequantise:
				params = quantParamsOf(n)
			case Viewer:
				params = consumerParams(n.Outputs[0], readers)
			}
		}
		if i > 0 && params != agreed {
			return quantParams{}
		}
		agreed = params
	}
	return agreed
}

// portsWithQuantParams returns the ports, with the quantisation that the graph shows wherever none was declared.
func (d *ModelBuilder) portsWithQuantParams() (inputs, outputs []Port) {
	g := &d.builder.Graph

	inputs = slices.Clone(d.inputs)
	var readers map[*Value][]*Node // made on first need, as is produced
	for i := range inputs {
		if port := &inputs[i]; port.lacksQuantParams() {
			if readers == nil {
				readers = g.Readers()
			}
			port.setQuantParams(consumerParams(g.Inputs[i], readers))
		}
	}

	outputs = slices.Clone(d.outputs)
	var produced map[*Value]quantParams
	for i := range outputs {
		if port := &outputs[i]; port.lacksQuantParams() {
			if produced == nil {
				produced = producerParams(g)
			}
			port.setQuantParams(produced[g.Outputs[i]])
		}
	}
	return inputs, outputs
}

func (p *Port) lacksQuantParams() bool {
	return p.Scale == 0 && IsInteger(p.Type) && p.Type.Bits() <= 16
}

func (p *Port) setQuantParams(params quantParams) { p.Scale, p.ZeroPoint = params.scale, params.zero }
