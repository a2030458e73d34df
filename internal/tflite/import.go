// Package tflite turns a TFLite file into a graph of primitives. An operator on quantised tensors becomes dequantise,
// operator, quantise, unless it only moves elements.
//
// These files read the model:
//
//   - flatbuffer.go and flexbuffer.go: the two encodings, with every offset checked;
//   - file.go and builtins.go: TFLite's schema, and its names for operators;
//   - tensors.go and sparse.go: types, quantisation parameters and the contents of constants;
//   - signatures.go and metadata.go: the entry points, and the labels and the normalisation of their ports;
//   - describe.go: a summary, for which no weight is read.
//
// These lower it:
//
//   - import.go: the walk over a graph's operators;
//   - operators.go: the table of operators, and op_*.go: one family of them each;
//   - variables.go: what the model's variables hold, at each operator and between runs;
//   - node.go, weights.go and blockwise.go: an operator's view of its inputs and outputs;
//   - builder.go and check.go: shorthand for emitting primitives and assertions;
//   - rounding.go: the rounding of LiteRT's integer kernels, where it shows in results.
//
// An operator reads its options by the numbers of their fields in the schema.
package tflite

import (
	"errors"
	"fmt"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ref"
	"github.com/anylane/anylane/tensor"
)

// A value is what a tensor holds so far.
type value struct {
	*ir.Value
	imaginary *ir.Value // of a complex tensor
	failed    bool      // its operator was refused, or depends on one that was
}

// An importState holds what lasts for one import.
type importState struct {
	*file
	lowerings   lowerings
	steps       int // tensors set up and nodes made, in every graph as often as it is called
	unsupported []ir.UnsupportedNode
	loopDepth   int // of the graph that is being lowered

	variables      *variableSet
	scopes         map[*ir.Builder]*scope
	handles        map[*ir.Value]*variable
	calledOnce     map[int]bool // by graph
	isInitialising bool         // such a graph is being lowered
}

// A graphImporter lowers one call of a graph.
type graphImporter struct {
	*ir.Builder
	*importState
	*fileGraph
	values []value // by tensor
	depth  int
}

func (p *importState) newGraphImporter(b *ir.Builder, graph, depth int) *graphImporter {
	g := p.graphs[graph]
	if depth > 0 {
		p.steps += len(g.tensors) + len(g.operators)
	}
	return &graphImporter{b, p, g, make([]value, len(g.tensors)), depth}
}

// Import reads a model. Its constants may share memory with data, which is never changed. If operators or types are not
// supported, the error is one *ir.UnsupportedError.
func Import(load ir.Load, data []byte, limits ir.Limits) (*ir.Model, error) {
	f, err := readFile(load, data, limits)
	if err != nil {
		return nil, err
	}
	return f.model()
}

func (f *file) lowerModel(variables *variableSet) (*ir.Model, error) {
	entry, err := f.entryPoint(f.load.Choice.Signature)
	if err != nil {
		return nil, err
	}
	if err := f.load.Choice.Resize(entry.inputPorts); err != nil {
		return nil, err
	}
	metadata := f.metadata(entry)

	budget := ref.FoldBudget(f.constantBudget)
	fold := func(n *ir.Node) []*tensor.Tensor { return budget.Fold(f.load, n) }
	state := &importState{
		file: f, lowerings: operators(), variables: variables,
		scopes: map[*ir.Builder]*scope{}, handles: map[*ir.Value]*variable{}, calledOnce: map[int]bool{},
	}
	m := state.newGraphImporter(&ir.Builder{Fold: fold}, entry.graph, 0)
	m.openScope(m.Builder, atStartOfRun)

	model := &ir.Model{Inputs: entry.inputPorts, Outputs: entry.outputPorts, Metadata: metadata}
	for i, index := range entry.inputs {
		port := model.Inputs[i]
		m.values[index].failed = !m.checkPort(index, port.Name, "input")
		if !m.values[index].failed {
			m.values[index].Value = m.Input(port.Name, ir.Info{Type: port.Type, Shape: port.Shape})
		}
	}

	m.lowerOperators()
	for i, index := range entry.outputs {
		if port := &model.Outputs[i]; !m.values[index].failed && m.checkPort(index, port.Name, "output") {
			v := m.value(index).Value
			port.Shape = v.Shape
			m.Graph.Outputs = append(m.Graph.Outputs, v)
		}
		if reason, refused := errors.AsType[refusal](m.Err); refused { // of an output that is a constant
			m.refuse(model.Outputs[i].Name, "output", reason)
			m.Err = nil
		}
	}
	m.settle()

	switch {
	case f.load.Err() != nil:
		return nil, f.load.Err()
	case errors.Is(m.Err, ir.ErrLimit):
		return nil, m.Err
	case m.unsupported != nil:
		return nil, &ir.UnsupportedError{Nodes: m.unsupported}
	case f.err != nil:
		return nil, f.err
	case m.Err != nil && f.load.Choice.Shapes != nil:
		return nil, ir.ResizeError(m.Err)
	case m.Err != nil:
		return nil, fmt.Errorf("the TFLite model is corrupt or invalid: %w", m.Err)
	case len(model.Outputs) == 0:
		return nil, errors.New("the TFLite model has no outputs")
	}

	model.Variables = m.threadVariables()
	model.Graph = new(m.Graph) // a copy, so that the model does not keep the importer alive
	model.Graph.Prune()
	return model, nil
}

func (m *graphImporter) refuse(name, operator string, reason error) {
	m.unsupported = append(m.unsupported, ir.UnsupportedNode{Node: name, Operator: operator, Reason: reason.Error()})
}

// checkPort reports whether a tensor can be an input or an output of the model.
func (m *graphImporter) checkPort(index int, name, role string) bool {
	t := &m.tensors[index]
	err := t.supported()
	if err == nil && t.quantised() {
		_, err = m.quantisation(t)
	}
	if reason, refused := errors.AsType[refusal](err); refused {
		m.refuse(name, role, reason)
		return false
	}
	m.Fail(err)
	return true
}

// value returns a tensor, or after a failure a placeholder.
func (m *graphImporter) value(index int) value {
	t := &m.tensors[index]
	if m.values[index].Value != nil {
		return m.values[index]
	}
	if t.variable {
		return value{Value: m.read(m.fusedVariable(t, t.shape))}
	}
	if t.isComplex() && len(t.data) > 0 && t.sparsity.reader == nil {
		m.values[index] = m.complexConstant(t)
		return m.values[index]
	}
	if err := t.supported(); err != nil {
		m.Fail(err)
	} else if !t.constant() {
		m.Fail(fmt.Errorf("tensor %q has no data, and no earlier operator makes it", t.name))
	} else if contents, err := m.contents(t); err != nil {
		m.Fail(fmt.Errorf("tensor %q: %w", t.name, err))
	} else {
		m.values[index].Value = ir.Const(contents)
		return m.values[index]
	}
	return value{Value: ir.Placeholder()}
}

func (m *graphImporter) lowerOperators() {
	for i := 0; i < len(m.operators) && m.Err == nil; i++ {
		before := len(m.Graph.Nodes)
		m.lowerOperator(i)
		m.countSteps(len(m.Graph.Nodes) - before)
	}
}

// countSteps ends an import that has been cancelled, or has grown too large.
func (m *graphImporter) countSteps(steps int) {
	m.Fail(m.load.Err())
	m.steps += steps
	if m.steps > m.limits.Nodes {
		m.Fail(ir.LimitError("Nodes", m.limits.Nodes, "the model expands to %d or more nodes", m.steps))
	}
}

// lowerOperator marks the outputs of a refused operator as failed, and so too those of all that depend on it. The
// import can then go on to find the other refusals.
func (m *graphImporter) lowerOperator(index int) {
	operator := &m.operators[index]
	m.Label = fmt.Sprint("#", index)
	m.location = location{"operator", index}
	if len(operator.outputIndices) > 0 && m.tensors[operator.outputIndices[0]].name != "" {
		m.Label = m.tensors[operator.outputIndices[0]].name
	}

	n := &node{graphImporter: m, fileOperator: operator}
	lowering := m.lowerings[operator.kind]
	failed := false
	for _, input := range operator.inputIndices {
		if input != absent && m.values[input].failed {
			failed = true
		}
	}

	if lowering == nil {
		n.refusef("this operator is not supported")
	} else if operator.unsupported != "" {
		n.Fail(operator.unsupported)
	} else if !failed {
		lowering(n)
		if n.outputCount < len(operator.outputIndices) {
			n.failf("it has %d outputs, expected %d", len(operator.outputIndices), n.outputCount)
		}
	}

	if errors.Is(m.Err, errNestedUnsupported) {
		m.Err, failed = nil, true
	} else if reason := m.asRefusal(m.Err); reason != nil {
		m.refuse(m.Label, operator.kind, reason)
		m.Err, failed = nil, true
	} else if m.Err != nil && !errors.Is(m.Err, ir.ErrLimit) {
		m.Err = fmt.Errorf("operator %d (%s): %w", index, operator.kind, m.Err)
	}

	for _, output := range operator.outputIndices {
		m.values[output].failed = failed
	}
}

// asRefusal returns the reason, if an operator's error need not be the fault of the file. Each version of LiteRT takes more
// element types, and so one that a primitive does not take counts as unsupported.
func (m *graphImporter) asRefusal(err error) error {
	if reason, ok := errors.AsType[refusal](err); ok {
		return reason
	}
	if reason, ok := errors.AsType[ir.TypeError](err); ok {
		return fmt.Errorf("this element type is not supported: %w", reason)
	}
	if err != nil && m.depth == 0 && m.unrankedInput != nil && m.load.Choice.Shapes == nil && !errors.Is(err, ir.ErrLimit) {
		return fmt.Errorf("input %q has no rank in the file; give it a shape with InputShape or --shape", m.unrankedInput.name)
	}
	return nil
}

// ports describes tensors under names that differ, as those in a file need not.
func (g *fileGraph) ports(indices []int) (ports []ir.Port) {
	names := ir.UniqueNames{}
	for _, index := range indices {
		port := g.tensors[index].port()
		port.Name = names.Take(port.Name)
		ports = append(ports, port)
	}
	return ports
}
