// Package lowering rewrites the operators of a decoded ONNX model as primitives. The history of operator sets ends
// here.
//
// The files that every operator shares are:
//
//   - lowering.go: the entry point, the model's inputs and outputs, and the budgets that bound an import;
//   - scope.go: the walk over a graph's nodes, with its names, its function calls and its errors;
//   - operators.go: the table of operators;
//   - node.go: an operator's view of its inputs, attributes and outputs;
//   - builder.go: shorthand for emitting primitives and assertions about shapes;
//   - labels.go: strings as indices, and the names of the classes that an output scores;
//   - subgraph.go and valuetype.go: the construction of branches and loops, and how values cross into them.
//
// Each file op_*.go lowers one family of operators, and most open with their rows of the table. The tests are in the
// parent package, because they start from a file's bytes.
package lowering

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/onnx/onnxfile"
	"github.com/anylane/anylane/internal/ref"
	"github.com/anylane/anylane/tensor"
)

const (
	// An import has a budget of steps: a step is a node read, a name followed or a primitive made. Beyond reading the
	// file once, it may take this many for each node that the limits allow. That stops functions whose calls to one
	// another expand exponentially.
	stepsPerNode = 3
	minSteps     = 1000 // so that a very low limit still admits the inputs and outputs
	// Folding may make foldFactor times the size of the weights, and foldAllowance bytes besides, counting an operation
	// as a byte. Past that, the rest is computed when the model runs.
	foldFactor    = 8
	foldAllowance = 64 << 20
)

// An importer holds what lasts for one import.
type importer struct {
	builder
	weights         *onnxfile.Weights
	operators       map[onnxfile.OperatorID]operator
	functions       map[onnxfile.OperatorID]*onnxfile.Function
	foldBudget      ref.FoldBudget         // what constant folding may still make
	expansionBudget float64                // the same, in bytes, for MatMulNBits's scales and zero points and for packed weights
	nodeCount       int                    // nodes, in all graphs
	columnNames     map[*ir.Value][]string // the classes along the last axis of scores
	sharedWeights   map[blockWeightsKey][]*ir.Value

	unsupported []ir.UnsupportedNode
	reported    map[*onnxfile.Node]bool // nodes that are listed as unsupported, or have been searched for such
}

// Lower turns a decoded file into a graph of primitives. The folder holds external weight files, and may be nil. The
// limits must have their defaults filled in.
func Lower(load ir.Load, file *onnxfile.Model, folder fs.FS, limits ir.Limits) (*ir.Model, error) {
	m := newImporter(load, file, folder, limits)
	top := &scope{importer: m, names: map[string]value{}, opsets: file.Opsets}
	model := &ir.Model{Metadata: file.Metadata}
	if err := top.declareInputs(model, file.Graph); err != nil {
		return nil, err
	}
	m.declareOutputs(model, file.Graph, top.lowerGraph(file.Graph))

	switch {
	case m.fatal != nil:
		return nil, m.fatal
	case m.unsupported != nil:
		return nil, &ir.UnsupportedError{Nodes: m.unsupported}
	case m.Err != nil && load.Choice.Shapes != nil:
		return nil, ir.ResizeError(m.Err)
	case m.Err != nil:
		return nil, m.Err
	case len(model.Outputs) == 0:
		return nil, errors.New("the model has no outputs")
	}

	graph := m.Graph // a copy, so that the model does not keep the importer alive
	graph.Prune()
	model.Graph = &graph
	completeCachePorts(model)
	return model, nil
}

func newImporter(load ir.Load, file *onnxfile.Model, folder fs.FS, limits ir.Limits) *importer {
	// Both terms are capped, so that the sum fits a 32-bit int.
	steps := min(file.Cost, math.MaxInt32/2) + stepsPerNode*min(limits.Nodes, math.MaxInt32/8) + minSteps
	m := &importer{
		builder:         builder{limits: limits, load: load, stepsLeft: steps},
		weights:         onnxfile.NewWeights(load, folder),
		operators:       operators(),
		functions:       map[onnxfile.OperatorID]*onnxfile.Function{},
		foldBudget:      foldAllowance,
		expansionBudget: foldAllowance,
		columnNames:     map[*ir.Value][]string{},
		sharedWeights:   map[blockWeightsKey][]*ir.Value{},
		reported:        map[*onnxfile.Node]bool{},
	}
	m.Fold = m.fold
	for _, fn := range file.Functions {
		m.functions[fn.OperatorID] = fn
	}
	return m
}

// declareInputs names the inputs of the main graph, and describes them in the model.
func (s *scope) declareInputs(model *ir.Model, g *onnxfile.Graph) error {
	inputs := g.FreeInputs()
	for _, p := range inputs {
		model.Inputs = append(model.Inputs, p.Port())
	}
	if err := s.load.Choice.Resize(model.Inputs); err != nil {
		return err
	}

	for i, p := range inputs {
		if _, taken := s.names[p.Name]; taken {
			return fmt.Errorf("two inputs are named %q", p.Name)
		}
		s.names[p.Name] = s.input(p, model.Inputs[i])
	}

	for _, p := range g.Inputs {
		if _, free := s.names[p.Name]; !free {
			model.Initialised = append(model.Initialised, p.Name)
		}
	}
	return s.Err
}

// declareOutputs makes the results of the main graph the model's outputs. A name that is listed twice counts once.
func (m *importer) declareOutputs(model *ir.Model, g *onnxfile.Graph, results []value) {
	m.spreadColumnNames()
	listed := map[string]bool{}
	for i, v := range results {
		p := g.Outputs[i]
		switch {
		case v.sequence != nil || v.present != nil:
			m.refuse(p.Name, "output", onlyTensors)
		case v.narrow != 0:
			m.refuse(p.Name, "output", narrowPortError(v.narrow))
		case v.tensor != nil && !listed[p.Name]:
			listed[p.Name] = true
			port := inferredPort(p, v.tensor.Info)
			port.Labels = m.labelsOf(v)
			model.Outputs = append(model.Outputs, port)
			m.Graph.Outputs = append(m.Graph.Outputs, v.tensor)
		}
	}
}

func (m *importer) refuse(name, operator string, reason error) {
	m.unsupported = append(m.unsupported, ir.UnsupportedNode{Node: name, Operator: operator, Reason: reason.Error()})
}

const onlyTensors onnxfile.Unsupported = "a model's inputs and outputs must be tensors, not sequences, optionals or maps"

func (m *importer) input(p onnxfile.ValueInfo, port ir.Port) value {
	_, err := p.DataType.TensorType()
	switch {
	case p.Map:
		err = noMaps
	case p.Sequence || p.Optional || p.DataType == 0:
		err = onlyTensors
	case p.DataType == onnxfile.String:
		err = noStringInputs
	case p.DataType.IsNarrow():
		err = narrowPortError(p.DataType)
	}
	if err != nil {
		m.refuse(p.Name, "input", err)
		return value{failed: true}
	}
	return value{tensor: m.Input(p.Name, ir.Info{Type: port.Type, Shape: port.Shape, Unranked: port.Unranked})}
}

// inferredPort describes an output as the graph computes it. Declared shapes are often stale, so only names are taken.
func inferredPort(p onnxfile.ValueInfo, v ir.Info) ir.Port {
	port := ir.Port{Name: p.Name, Type: v.Type, Shape: v.Shape, Unranked: v.Unranked}
	if len(p.DimNames) == v.Rank() {
		port.DimNames = slices.Clone(p.DimNames)
		for i, d := range v.Shape {
			if d != ir.Unknown {
				port.DimNames[i] = ""
			}
		}
	}
	return port
}

// fold is ref.Fold within the limits of the whole import.
func (m *importer) fold(n *ir.Node) []*tensor.Tensor {
	if !m.charge(1) {
		return nil
	}
	folded := m.foldBudget.Fold(m.load, n)
	if folded == nil {
		m.nodeCount++
		if m.nodeCount > m.limits.Nodes {
			m.abort(ir.LimitError("Nodes", m.limits.Nodes, "the model expands to %d or more nodes", m.nodeCount))
		}
	}
	return folded
}

// constant returns a tensor of the file. Package onnxfile says what stands for a narrow type.
func (m *importer) constant(t *onnxfile.Tensor) *ir.Value {
	if t.Values != nil {
		return m.densify(t)
	}
	fresh := m.weights.Decoded[t] == nil
	v, err := m.weights.Constant(t)
	if _, refused := errors.AsType[onnxfile.Unsupported](err); refused {
		m.Fail(err)
	} else if err != nil {
		m.abort(fmt.Errorf("tensor %q: %w", t.Name, err))
	} else if fresh {
		m.foldBudget += foldFactor * ref.FoldBudget(len(v.Const.Bytes()))
		m.expansionBudget += foldFactor * float64(len(v.Const.Bytes()))
	}
	return orPlaceholder(v)
}
