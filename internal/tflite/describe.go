package tflite

import "github.com/anylane/anylane/internal/ir"

// Describe summarises a model without decoding its weights.
func Describe(data []byte, limits ir.Limits) (ir.Summary, error) {
	f, err := readFile(ir.Load{}, data, limits)
	if err != nil {
		return ir.Summary{}, err
	}

	first, err := f.entryPoint("")
	if err != nil {
		return ir.Summary{}, err
	}
	s := ir.Summary{
		Producer: f.description, Opsets: map[string]int64{"tflite": schemaVersion}, Operators: map[string]int{},
		Inputs: first.inputPorts, Outputs: first.outputPorts, Signatures: f.describeSignatures(), Metadata: f.metadata(first),
	}

	for _, g := range f.graphs {
		for _, o := range g.operators {
			s.Operators[o.kind]++
		}
		for _, t := range g.tensors {
			s.ParameterBytes += int64(len(t.data))
			s.Parameters += int64(len(t.data) / max(1, ir.ElementSize(t.typ())))
		}
	}
	return s, nil
}
