package tflite

import (
	"fmt"
	"slices"

	"github.com/anylane/anylane/internal/ir"
)

// A signature is an entry point: a graph, and names for its ports. Tools that edit a model often leave its signatures
// stale, so their indices are checked only when one is used.
type signature struct {
	name            string
	graph           int
	inputs, outputs []namedTensor
}

type namedTensor struct {
	name  string
	index int
}

func readSignature(t table) signature {
	port := func(t table) namedTensor { return namedTensor{t.text(0), t.integer(1, 0)} }
	return signature{
		name: t.text(2), graph: t.integer(4, 0),
		inputs: tables(t, 0, "signature input", port), outputs: tables(t, 1, "signature output", port),
	}
}

// An entryPoint is the graph that runs, with a tensor for each of the model's ports.
type entryPoint struct {
	graph           int
	inputs, outputs []int
	inputPorts      []ir.Port
	outputPorts     []ir.Port
}

// entryPoint returns the named signature, or for "" the first graph with the names of its tensors.
func (f *file) entryPoint(name string) (entryPoint, error) {
	if name == "" {
		g := f.graphs[0]
		return entryPoint{0, g.inputs, g.outputs, g.ports(g.inputs), g.ports(g.outputs)}, nil
	}

	var names []string
	for _, s := range f.signatures {
		if s.name == name {
			return f.enter(s)
		}
		names = append(names, s.name)
	}
	if names == nil {
		return entryPoint{}, fmt.Errorf("there is no signature %q, nor any other; load the model without one", name)
	}
	return entryPoint{}, fmt.Errorf("there is no signature %q, expected one of %q", name, names)
}

func (f *file) enter(s signature) (entryPoint, error) {
	stale := func(cause error) error {
		return fmt.Errorf("signature %q does not fit the model: %w; load the model without it", s.name, cause)
	}
	if s.graph < 0 || s.graph >= len(f.graphs) {
		return entryPoint{}, stale(fmt.Errorf("it uses graph %d of %d", uint32(s.graph), len(f.graphs)))
	}

	g := f.graphs[s.graph]
	entry := entryPoint{graph: s.graph}
	var err error
	if entry.inputs, entry.inputPorts, err = g.namedPorts(s.inputs); err != nil {
		return entryPoint{}, stale(err)
	}
	if entry.outputs, entry.outputPorts, err = g.namedPorts(s.outputs); err != nil {
		return entryPoint{}, stale(err)
	}
	if !slices.Equal(slices.Sorted(slices.Values(entry.inputs)), slices.Sorted(slices.Values(g.inputs))) {
		return entryPoint{}, stale(fmt.Errorf("its inputs are the tensors %d, expected %d", entry.inputs, g.inputs))
	}
	return entry, nil
}

func (g *fileGraph) namedPorts(list []namedTensor) (indices []int, ports []ir.Port, err error) {
	taken := map[string]bool{}
	for _, t := range list {
		switch {
		case t.index < 0 || t.index >= len(g.tensors):
			return nil, nil, fmt.Errorf("%q is tensor %d of %d", t.name, uint32(t.index), len(g.tensors))
		case taken[t.name]:
			return nil, nil, fmt.Errorf("two ports are named %q", t.name)
		}
		taken[t.name] = true

		port := g.tensors[t.index].port()
		port.Name = t.name
		indices = append(indices, t.index)
		ports = append(ports, port)
	}
	return indices, ports, nil
}

// describeSignatures lists a stale signature too, without ports.
func (f *file) describeSignatures() (list []ir.Signature) {
	for _, s := range f.signatures {
		entry, _ := f.enter(s)
		list = append(list, ir.Signature{Name: s.name, Inputs: entry.inputPorts, Outputs: entry.outputPorts})
	}
	return list
}
