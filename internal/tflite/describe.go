package tflite

import (
	"slices"

	"github.com/anylane/anylane/internal/ir"
)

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
	s.State = f.describeState()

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

// describeState lists the variables that some graph may change. It lowers nothing, and so takes a handle that is passed to
// another graph to be assigned there.
func (f *file) describeState() []ir.Port {
	isInitialiser := map[int]bool{}
	for _, g := range f.graphs {
		for _, o := range g.operators {
			if o.kind == "CALL_ONCE" {
				isInitialiser[o.options.integer(initialiserGraph, 0)] = true
			}
		}
	}

	var fused []ir.Port
	var changing []resourceName
	isChanging := map[resourceName]bool{}
	contents := map[resourceName]*fileTensor{}
	for index, g := range f.graphs {
		for i := range g.tensors {
			if g.tensors[i].variable {
				fused = append(fused, g.tensors[i].port())
			}
		}
		g.eachResourceUse(func(name resourceName, o *fileOperator) {
			if t := g.accessedTensor(o); t != nil && (contents[name] == nil || !isInitialiser[index]) {
				contents[name] = t
			}
			if o.kind != "READ_VARIABLE" && !isInitialiser[index] && !isChanging[name] {
				isChanging[name] = true
				changing = append(changing, name)
			}
		})
	}

	var resources []ir.Port
	for _, name := range changing {
		port := ir.Port{Unranked: true}
		if t := contents[name]; t != nil {
			port = t.port()
		}
		port.Name = name.String()
		resources = append(resources, port)
	}

	state := slices.Concat(resources, fused)
	names := ir.UniqueNames{}
	for i := range state {
		state[i].Name = names.Take(state[i].Name)
	}
	return state
}

// eachResourceUse visits each operator for each of its inputs that is a handle which the graph itself makes.
func (g *fileGraph) eachResourceUse(visit func(resourceName, *fileOperator)) {
	handles := map[int]resourceName{}
	for i := range g.operators {
		o := &g.operators[i]
		for _, input := range o.inputIndices {
			if name, isHandle := handles[input]; isHandle {
				visit(name, o)
			}
		}
		if o.kind == "VAR_HANDLE" && len(o.outputIndices) == 1 {
			handles[o.outputIndices[0]] = readResourceName(o.options)
		}
	}
}

// accessedTensor returns the tensor that an operator reads from a resource variable or assigns to it, or nil.
func (g *fileGraph) accessedTensor(o *fileOperator) *fileTensor {
	switch {
	case o.kind == "READ_VARIABLE" && len(o.outputIndices) == 1:
		return &g.tensors[o.outputIndices[0]]
	case o.kind == "ASSIGN_VARIABLE" && len(o.inputIndices) == 2 && o.inputIndices[1] != absent:
		return &g.tensors[o.inputIndices[1]]
	}
	return nil
}
