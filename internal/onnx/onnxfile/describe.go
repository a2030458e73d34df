package onnxfile

import (
	"cmp"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

type summary ir.Summary

// Describe summarises a model without decoding its weights.
func Describe(data []byte, limits ir.Limits) (ir.Summary, error) {
	file, err := Read(ir.Load{}, data, limits)
	if err != nil {
		return ir.Summary{}, err
	}

	s := summary{
		Producer: file.Producer, IRVersion: file.IRVersion, Opsets: map[string]int64{}, Operators: map[string]int{},
		Metadata: file.Metadata,
	}
	for name, version := range file.Opsets {
		if name == "" {
			name = "ai.onnx"
		}
		s.Opsets[name] = version
	}

	for _, p := range file.Graph.FreeInputs() {
		s.Inputs = append(s.Inputs, p.Port())
	}
	s.Outputs = outputPorts(file.Graph)

	s.count(file.Graph)
	for _, fn := range file.Functions {
		s.count(&Graph{Nodes: fn.Nodes})
	}
	return ir.Summary(s), nil
}

// outputPorts describes a classifier's outputs as the tensors that they become: strings are indices, and a list of maps
// is a matrix of scores.
func outputPorts(g *Graph) (ports []ir.Port) {
	classes := map[string]int{} // of each list of maps
	for _, n := range g.Nodes {
		if n.OpType == "Identity" && len(n.Inputs) == 1 && len(n.Outputs) == 1 {
			classes[n.Outputs[0]] = classes[n.Inputs[0]]
		}
		for _, a := range n.Attributes {
			if n.OpType == "ZipMap" && len(n.Outputs) == 1 {
				classes[n.Outputs[0]] += len(a.Ints) + len(a.Strings)
			}
		}
	}

	for _, p := range g.Outputs {
		port := p.Port()
		switch {
		case p.Sequence && p.Map:
			port = ir.Port{Name: p.Name, Type: tensor.Float32, Shape: ir.Shape{ir.Unknown, cmp.Or(classes[p.Name], ir.Unknown)}}
		case p.DataType == String && !p.Sequence:
			port.Type = tensor.Int64
		}
		ports = append(ports, port)
	}
	return ports
}

func (s *summary) count(g *Graph) {
	for _, t := range g.Initialisers {
		s.countParameters(t)
	}
	for _, n := range g.Nodes {
		s.Operators[n.String()]++
		for _, a := range n.Attributes {
			if a.Graph != nil {
				s.count(a.Graph)
			}
			if a.Tensor != nil && n.OpType == "Constant" {
				s.countParameters(a.Tensor)
			}
		}
	}
}

func (s *summary) countParameters(t *Tensor) {
	if t.Values != nil {
		t = t.Values
	}
	const maxCount = 1 << 38 // keeps the sums of a damaged file from overflowing
	count := 1.0
	for _, d := range t.Dims {
		count = min(count*float64(max(d, 0)), maxCount)
	}
	s.Parameters += int64(count)
	s.ParameterBytes += (int64(count)*int64(t.DataType.Bits()) + 7) / 8
}
