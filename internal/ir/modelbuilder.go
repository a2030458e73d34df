package ir

import (
	"errors"
	"fmt"
	"slices"
)

// A ModelBuilder is a model that a program is building. A graph.Graph holds one.
type ModelBuilder struct {
	builder         Builder
	inputs, outputs []Port
	portNames       map[portName]bool // made when the first port is added
	initialised     []string
	metadata        map[string]string
	variables       []threadedVariable // whose values are not yet among the inputs and outputs of the graph
	dimNames        map[int]string
}

type portName struct{ kind, name string }

// ModelBuilderOf returns a ModelBuilder that starts as m.
func ModelBuilderOf(m *Model) *ModelBuilder {
	d := &ModelBuilder{builder: Builder{Graph: *m.Graph}, inputs: m.Inputs, outputs: m.Outputs,
		initialised: m.Initialised, metadata: m.Metadata}

	g := &d.builder.Graph
	for i, v := range m.Variables {
		d.variables = append(d.variables, threadedVariable{v, g.Inputs[len(m.Inputs)+i], g.Outputs[len(m.Outputs)+i]})
	}
	g.Inputs, g.Outputs = slices.Clip(g.Inputs[:len(m.Inputs)]), slices.Clip(g.Outputs[:len(m.Outputs)])
	return d
}

// Ports describes the inputs and the outputs so far. The caller must not change their shapes.
func (d *ModelBuilder) Ports() (inputs, outputs []Port) {
	if d == nil {
		return nil, nil
	}
	return d.portsWithQuantParams()
}

// State describes the variables so far, as their files declare them.
func (d *ModelBuilder) State() (ports []Port) {
	for _, v := range d.variables {
		ports = append(ports, v.Port)
	}
	return ports
}

// Builder returns what the nodes are added to.
func (d *ModelBuilder) Builder() *Builder { return &d.builder }

// Input adds an input, whose shape may hold numbers from Dim.
func (d *ModelBuilder) Input(name string, info Info) *Value {
	info.Shape = slices.Clone(info.Shape)
	names := make([]string, len(info.Shape))
	for i, n := range info.Shape {
		if dimName, own := d.dimNames[n]; own {
			info.Shape[i], names[i] = Unknown, dimName
		} else if IsNamedDim(n) {
			d.builder.Fail(fmt.Errorf("input %q: dimension %d is a Dim of another graph", name, i))
		}
	}
	d.inputs = d.add(d.inputs, "inputs", Port{
		Name: name, Type: info.Type, Shape: info.Shape, Unranked: info.Unranked, DimNames: names,
	})
	return d.builder.Input(name, info)
}

// Output adds an output.
func (d *ModelBuilder) Output(name string, v *Value) {
	d.outputs = d.add(d.outputs, "outputs", Port{Name: name, Type: v.Type, Shape: v.Shape, Unranked: v.Unranked})
	d.builder.Graph.Outputs = append(d.builder.Graph.Outputs, v)
}

func (d *ModelBuilder) add(ports []Port, kind string, port Port) []Port {
	if d.portNames == nil {
		d.portNames = map[portName]bool{}
		for _, p := range d.inputs {
			d.portNames[portName{"inputs", p.Name}] = true
		}
		for _, p := range d.outputs {
			d.portNames[portName{"outputs", p.Name}] = true
		}
	}

	if d.portNames[portName{kind, port.Name}] {
		d.builder.Fail(fmt.Errorf("two %s are named %q", kind, port.Name))
	}
	d.portNames[portName{kind, port.Name}] = true
	return append(ports, port)
}

// Model returns the model so far, or the first error in it.
func (d *ModelBuilder) Model() (*Model, error) {
	switch {
	case d == nil:
		return nil, errors.New("the graph is nil")
	case d.builder.Err != nil:
		return nil, d.builder.Err
	case len(d.outputs) == 0:
		return nil, errors.New("the graph has no output; name one with Output")
	}
	inputs, outputs := d.portsWithQuantParams()
	m := &Model{Graph: new(d.builder.Graph), Inputs: inputs, Outputs: outputs, Initialised: d.initialised, Metadata: d.metadata}

	g := m.Graph
	g.Inputs, g.Outputs = slices.Clip(g.Inputs), slices.Clip(g.Outputs)
	for _, v := range d.variables {
		m.Variables = append(m.Variables, v.Variable)
		g.Inputs, g.Outputs = append(g.Inputs, v.before), append(g.Outputs, v.after)
	}
	return m, nil
}
