// Package onnx turns an ONNX file into a graph of primitives. The history of operator sets ends here.
//
// wire.go, read.go and weights.go read the file into the types of file.go, and scope.go walks its graphs. Each family of
// operators has a file with a table and the functions that lower them, written with node.go and formula.go.
package onnx

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ref"
	"github.com/anylane/anylane/tensor"
)

const (
	// A step is a node read, a name followed or a primitive made. Beyond reading the file once, an import may take so
	// many for each node that the limits allow, so that functions which call each other twice over come to an end.
	stepsPerNode = 3
	// Folding may make foldFactor times the size of the weights, and foldSpare bytes besides, counting an operation as
	// a byte. Past that, the rest is computed when the model runs.
	foldFactor = 8
	foldSpare  = 64 << 20
)

// An importer holds what lasts for one import.
type importer struct {
	builder
	weights   weights
	operators map[operatorID]operator
	functions map[operatorID]*fileFunction
	foldRoom  ref.FoldBudget
	blockRoom float64 // the same for the scales and zero points of MatMulNBits, and for packed weights
	made      int     // nodes, in all graphs

	unsupported []ir.UnsupportedNode
	surveyed    map[*fileNode]bool
}

// Import reads a model. Its constants may share memory with data, which is never changed. The folder holds external
// weight files, and may be nil. If operators or types are not supported, the error is one *ir.UnsupportedError.
func Import(load ir.Load, data []byte, folder fs.FS, limits ir.Limits) (*ir.Model, error) {
	limits = limits.WithDefaults()
	file, err := readModel(load, data, limits)
	if err != nil {
		return nil, err
	}
	m := &importer{
		weights:   weights{load: load, folder: folder, decoded: map[*fileTensor]*ir.Value{}, consumed: map[string]int64{}},
		operators: operators(),
		functions: map[operatorID]*fileFunction{},
		foldRoom:  foldSpare,
		blockRoom: foldSpare,
		surveyed:  map[*fileNode]bool{},
	}
	m.Fold, m.steps = m.fold, min(file.cost, math.MaxInt32/2)+stepsPerNode*min(limits.Nodes, math.MaxInt32/8)+leastMessages
	m.limits, m.load = limits, load
	for _, fn := range file.functions {
		m.functions[fn.operatorID] = fn
	}
	model := &ir.Model{}
	top := &scope{importer: m, names: map[string]value{}, opsets: file.opsets}
	for _, p := range file.graph.freeInputs() {
		if _, taken := top.names[p.name]; taken {
			return nil, fmt.Errorf("two inputs are named %q", p.name)
		}
		model.Inputs = append(model.Inputs, p.port())
		top.names[p.name] = m.input(p)
	}
	for _, p := range file.graph.inputs {
		if _, free := top.names[p.name]; !free {
			model.Initialised = append(model.Initialised, p.name)
		}
	}
	if m.Err != nil {
		return nil, m.Err
	}
	listed := map[string]bool{}
	for i, v := range top.graph(file.graph) {
		p := file.graph.outputs[i]
		switch {
		case v.sequence != nil || v.present != nil:
			m.refuse(p.name, "output", onlyTensors)
		case v.tensor != nil && !listed[p.name]:
			listed[p.name] = true
			model.Outputs = append(model.Outputs, p.inferred(v.tensor.Info))
			m.Graph.Outputs = append(m.Graph.Outputs, v.tensor)
		}
	}
	switch {
	case m.fatal != nil:
		return nil, m.fatal
	case m.unsupported != nil:
		return nil, &ir.UnsupportedError{Nodes: m.unsupported}
	case m.Err != nil:
		return nil, m.Err
	case len(model.Outputs) == 0:
		return nil, errors.New("the model has no outputs")
	}
	graph := m.Graph // a copy, so that the model does not keep the importer alive
	graph.Prune()
	model.Graph = &graph
	return model, nil
}

func (m *importer) refuse(name, operator string, reason error) {
	m.unsupported = append(m.unsupported, ir.UnsupportedNode{Node: name, Operator: operator, Reason: reason.Error()})
}

const onlyTensors refusal = "a model's inputs and outputs must be tensors, not sequences, optionals or maps"

func (m *importer) input(p filePort) value {
	_, err := p.element.plain()
	if p.sequence || p.optional || p.element == 0 {
		err = onlyTensors
	}
	if err != nil {
		m.refuse(p.name, "input", err)
		return value{lost: true}
	}
	port := p.port()
	return value{tensor: m.Input(p.name, ir.Info{Type: port.Type, Shape: port.Shape, Unranked: port.Unranked})}
}

// port describes an input or an output as the file declares it.
func (p filePort) port() ir.Port {
	typ, _ := p.element.plain()
	return ir.Port{Name: p.name, Type: typ, Shape: p.shape, Unranked: !p.ranked, DimNames: p.dimNames}
}

// inferred describes an output as the graph computes it. Declared shapes are often stale, so only names are taken.
func (p filePort) inferred(v ir.Info) ir.Port {
	port := ir.Port{Name: p.name, Type: v.Type, Shape: v.Shape, Unranked: v.Unranked}
	if len(p.dimNames) == v.Rank() {
		port.DimNames = slices.Clone(p.dimNames)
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
	if !m.spend(1) {
		return nil
	}
	folded := m.foldRoom.Fold(m.load, n)
	if folded == nil {
		if m.made++; m.made > m.limits.Nodes {
			m.abort(ir.LimitError("Nodes", m.limits.Nodes, "the model expands to %d or more nodes", m.made))
		}
	}
	return folded
}

// constant returns a tensor of the file.
func (m *importer) constant(t *fileTensor) *ir.Value {
	if t.values != nil {
		return m.dense(t)
	}
	fresh := m.weights.decoded[t] == nil
	v, err := m.weights.constant(t)
	if _, refused := errors.AsType[refusal](err); refused {
		m.Fail(err)
	} else if err != nil {
		m.abort(fmt.Errorf("tensor %q: %w", t.name, err))
	} else if fresh {
		m.foldRoom += foldFactor * ref.FoldBudget(len(v.Const.Bytes()))
		m.blockRoom += foldFactor * float64(len(v.Const.Bytes()))
	}
	return orPlaceholder(v)
}
