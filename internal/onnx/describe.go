package onnx

import "github.com/anylane/anylane/internal/ir"

// A Summary is what a file says of itself, whether or not the model can run.
type Summary struct {
	Producer  string
	IRVersion int64
	Opsets    map[string]int64 // the version of each domain; the default one is "ai.onnx"
	// Operators counts the nodes of each kind, in nested graphs and functions too. A kind outside the default domain
	// is named as in "com.microsoft.Gelu".
	Operators      map[string]int
	Parameters     int64 // the elements in initialisers and constant nodes
	ParameterBytes int64
	// Inputs and Outputs are as declared. The Type is zero for what a tensor cannot hold.
	Inputs, Outputs []ir.Port
}

// Describe summarises a model without decoding its weights.
func Describe(data []byte) (Summary, error) {
	file, err := readModel(data)
	if err != nil {
		return Summary{}, err
	}
	s := Summary{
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
	return s, nil
}

func (s *Summary) count(g *fileGraph) {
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

func (s *Summary) weigh(t *fileTensor) {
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
