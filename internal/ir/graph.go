// Package ir describes a computation: values, the nodes that make them, and the primitives that nodes apply.
//
// Each primitive is defined once, as a struct of parameters with a rule that validates its inputs and derives its
// outputs. The same rule serves at load, when dimensions and ranks may be unknown, and in the planner, when all are
// known. Package ref computes the primitives.
//
// This package has only the primitives that the graph itself must understand: element-wise functions and epilogues,
// control flow, shapes, and quantisation. The others are in packages ops, for networks, and imageops, for images.
//
// The graph:
//
//	graph.go         ops, values, nodes, graphs and models
//	info.go          what is known of a value: its type, its shape, perhaps its contents
//	types.go         classes of element types
//	infer.go         shape inference, and the checks that shape rules share
//	view.go          strided views of memory
//	elements.go      reading and writing a tensor of any element type
//	flops.go         the arithmetic that an op costs
//
// Making a graph:
//
//	builder.go       appending nodes, each checked as it comes
//	modelbuilder.go  a builder with named inputs and outputs
//	dimname.go       named dimensions
//	quantparams.go   the scale and zero point of a model's inputs and outputs
//	variable.go      the state that a model keeps between runs
//	inline.go        adding one model to another
//	load.go          what the stages of a load share: cancellation, and memory for weights
//	allocate.go      allocating tensors when memory may be refused
//	outputchoice.go  the part of its outputs that a caller wants
//	limits.go        what a model may ask for
//	summary.go       what a file says of itself
//	unsupported.go   the error for nodes that cannot run
//
// Primitives:
//
//	elementwise.go   element-wise functions
//	chain.go         several of those in one pass
//	epilogue.go      an op with a fused epilogue
//	quantise.go      Quantise and Dequantise
//	controlflow.go   If and Loop
//	failure.go       a branch that is known to fail
//	shapeof.go       the shape of a value, as a value
//	shapecheck.go    assertions on shapes
package ir

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/anylane/anylane/tensor"
)

// An Op is a primitive with its parameters. Ops are immutable values.
type Op interface {
	// Infer checks the inputs as far as they are known and describes the outputs. Given whole shapes, and the contents
	// of its shape inputs, it returns whole shapes unless the op is DataDependent. It never changes in, and the shapes
	// that it returns may share memory with those of in.
	Infer(in []Info) ([]Info, error)
}

// A HasShapeInputs op has inputs whose contents decide its output shapes, such as the target of a reshape. The planner
// computes these on the host, so that a back end always sees them as constants.
type HasShapeInputs interface {
	ShapeInputs() []int
}

// A DataDependent op has output shapes that are only known once it has run.
type DataDependent interface {
	DataDependent()
}

// IsShapeInput reports whether an input of op is one of its shape inputs.
func IsShapeInput(op Op, input int) bool {
	c, ok := op.(HasShapeInputs)
	return ok && slices.Contains(c.ShapeInputs(), input)
}

// Name returns what messages and profiles call op.
func Name(op Op) string {
	if s, ok := op.(fmt.Stringer); ok {
		return s.String()
	}
	return reflect.TypeOf(op).Name()
}

// A Value is an input of a graph, a constant, or an output of a node.
type Value struct {
	Info
	Name string
	Node *Node // the producer; nil for inputs and constants
}

// A Node applies an op to values. An optional input that is left out is nil.
type Node struct {
	Name    string // where the node came from, for messages
	Op      Op
	Inputs  []*Value
	Outputs []*Value
}

// Input returns input i, or nil when it is left out.
func (n *Node) Input(i int) *Value {
	if i >= len(n.Inputs) {
		return nil
	}
	return n.Inputs[i]
}

// Infos describes the inputs.
func (n *Node) Infos() []Info {
	in := make([]Info, len(n.Inputs))
	for i, v := range n.Inputs {
		if v != nil {
			in[i] = v.Info
		}
	}
	return in
}

func (n *Node) String() string {
	if n.Name == "" {
		return Name(n.Op)
	}
	return fmt.Sprintf("%s %q", Name(n.Op), n.Name)
}

// A Graph is a list of nodes in which every value is made before it is used. It refers to nothing outside itself but
// constants: a nested graph takes what it needs from its parent as inputs.
type Graph struct {
	Inputs  []*Value
	Outputs []*Value
	Nodes   []*Node
}

// A Model is a graph with the public description of each of its inputs and outputs.
type Model struct {
	Graph           *Graph
	Inputs, Outputs []Port
	Variables       []Variable
	// Initialised names what the file lists as inputs but gives values to. They are constants of the graph.
	Initialised []string
	// Metadata is the text that the file has about itself.
	Metadata map[string]string
}

// MetadataFault is the key in Model.Metadata that says why a part of the metadata could not be read.
const MetadataFault = "anylane.fault"

// A Port names an input or an output of a model.
type Port struct {
	Name     string
	Type     tensor.Type
	Shape    Shape
	Unranked bool
	DimNames []string // empty, or one for each dimension, where "" is no name
	// Mean and Std normalise an input's raw values, such as pixels. Each has one element, or one for each channel.
	Mean, Std []float32
	// Labels names the classes that an output scores along its last axis, or whose indices it holds.
	Labels []string
	// If Scale is not 0, an element q stands for (q − ZeroPoint) · Scale.
	Scale     float32
	ZeroPoint int
}

// Prune removes the nodes on which no output and no ShapeCheck depends.
func (g *Graph) Prune() {
	isCheck := func(n *Node) bool {
		_, ok := n.Op.(ShapeCheck)
		return ok
	}
	wanted := slices.Clone(g.Outputs)
	for _, n := range g.Nodes {
		if isCheck(n) {
			wanted = append(wanted, n.Inputs...)
		}
	}

	live := g.Ancestors(wanted)
	g.Nodes = slices.DeleteFunc(g.Nodes, func(n *Node) bool { return !live[n] && !isCheck(n) })
}

// Ancestors returns the nodes on which some values depend.
func (g *Graph) Ancestors(values []*Value) map[*Node]bool {
	found := map[*Node]bool{}
	mark := func(values []*Value) {
		for _, v := range values {
			if v != nil && v.Node != nil {
				found[v.Node] = true
			}
		}
	}

	mark(values)
	for _, n := range slices.Backward(g.Nodes) {
		if found[n] {
			mark(n.Inputs)
		}
	}
	return found
}

// Readers lists, for each value whose elements an output depends on, the nodes that read those elements, once for each
// use. An output of the graph has a nil reader. A value that is wanted only for its shape is absent.
func (g *Graph) Readers() map[*Value][]*Node {
	readers := map[*Value][]*Node{}
	for _, v := range g.Outputs {
		readers[v] = append(readers[v], nil)
	}

	for _, n := range slices.Backward(g.Nodes) {
		_, readsOnlyShape := n.Op.(ShapeOf)
		_, dataDependent := n.Op.(DataDependent)
		computed := dataDependent || slices.ContainsFunc(n.Outputs, func(v *Value) bool { return readers[v] != nil })
		for i, v := range n.Inputs {
			if v != nil && !readsOnlyShape && (computed || IsShapeInput(n.Op, i)) {
				readers[v] = append(readers[v], n)
			}
		}
	}
	return readers
}
