package ir

import "slices"

// A level is the scale and the zero point of a value that is quantised as a whole. It is zero for any other.
type level struct {
	scale float32
	zero  int
}

// levelOf reads the operands of a Quantise or a Dequantise.
func levelOf(n *Node) level {
	scale, zero := n.Inputs[1], n.Input(2)
	if scale.Const.Len() != 1 || zero != nil && zero.Const.Len() != 1 {
		return level{}
	}
	l := level{scale: float32(Floats(scale.Const)[0])}
	if zero != nil {
		l.zero = int(Integers(zero.Const)[0])
	}
	return l
}

// written returns the level to which each value of g was quantised, before it was perhaps rearranged.
func written(g *Graph) map[*Value]level {
	levels := map[*Value]level{}
	for _, n := range g.Nodes {
		switch n.Op.(type) {
		case Quantise:
			levels[n.Outputs[0]] = levelOf(n)
		case Viewer:
			levels[n.Outputs[0]] = levels[n.Inputs[0]]
		}
	}
	return levels
}

// read returns the level by which every reader of v dequantises it, if they agree.
func read(v *Value, readers map[*Value][]*Node) (agreed level) {
	for i, n := range readers[v] {
		var l level
		if n != nil && n.Inputs[0] == v {
			switch n.Op.(type) {
			case Dequantise:
				l = levelOf(n)
			case Viewer:
				l = read(n.Outputs[0], readers)
			}
		}
		if i > 0 && l != agreed {
			return level{}
		}
		agreed = l
	}
	return agreed
}

// described returns the ports, with the quantisation that the graph shows wherever none was declared.
func (d *Draft) described() (inputs, outputs []Port) {
	g := &d.builder.Graph
	var readers map[*Value][]*Node
	var levels map[*Value]level
	describe := func(ports []Port, find func(i int) level) []Port {
		ports = slices.Clone(ports)
		for i := range ports {
			if p := &ports[i]; p.Scale == 0 && IsInteger(p.Type) && p.Type.Bits() <= 16 {
				l := find(i)
				p.Scale, p.ZeroPoint = l.scale, l.zero
			}
		}
		return ports
	}
	return describe(d.inputs, func(i int) level {
			if readers == nil {
				readers = g.Readers()
			}
			return read(g.Inputs[i], readers)
		}), describe(d.outputs, func(i int) level {
			if levels == nil {
				levels = written(g)
			}
			return levels[g.Outputs[i]]
		})
}
