package onnx

import "github.com/anylane/anylane/internal/ir"

type summary ir.Summary

// Describe summarises a model without decoding its weights.
func Describe(data []byte, limits ir.Limits) (ir.Summary, error) {
	file, err := readModel(ir.Load{}, data, limits.WithDefaults())
	if err != nil {
		return ir.Summary{}, err
	}
	s := summary{
		Producer: file.producer, IRVersion: file.irVersion, Opsets: map[string]int64{}, Operators: map[string]int{},
	}
	for name, version := range file.opsets {
		if name == "" {
			name = "ai.onnx"
		}
		s.Opsets[name] = version
	}
	for _, p := range file.graph.freeInputs() {
		s.Inputs = append(s.Inputs, p.port())
	}
	for _, p := range file.graph.outputs {
		s.Outputs = append(s.Outputs, p.port())
	}
	s.count(file.graph)
	for _, fn := range file.functions {
		s.count(&fileGraph{nodes: fn.nodes})
	}
	return ir.Summary(s), nil
}

func (s *summary) count(g *fileGraph) {
	for _, t := range g.initialisers {
		s.weigh(t)
	}
	for _, n := range g.nodes {
		s.Operators[n.String()]++
		for _, a := range n.attributes {
			if a.graph != nil {
				s.count(a.graph)
			}
			if a.tensor != nil && n.kind == "Constant" {
				s.weigh(a.tensor)
			}
		}
	}
}

func (s *summary) weigh(t *fileTensor) {
	if t.values != nil {
		t = t.values
	}
	const most = 1 << 38 // keeps the sums of a damaged file from overflowing
	count := 1.0
	for _, d := range t.dims {
		count = min(count*float64(max(d, 0)), most)
	}
	s.Parameters += int64(count)
	s.ParameterBytes += (int64(count)*int64(t.element.bits()) + 7) / 8
}
