// Package onnxfile decodes the protocol buffer of an ONNX file, and reads its weights. It knows nothing of operators.
//
// It uses no generated code, so that weights stay in the file's memory and limits apply while it is being decoded.
//
//   - messages.go: the types that mirror the messages of onnx.proto;
//   - protobuf.go: the wire format, and the limits on the number and the depth of messages;
//   - decode.go: a function for each message;
//   - datatype.go: ONNX's element types;
//   - weights.go: the contents of tensors, inside the file or in external files;
//   - narrow.go: those of the types that no tensor holds;
//   - describe.go: a summary of a model, for which no weight is read.
package onnxfile

import (
	"slices"

	"github.com/anylane/anylane/internal/ir"
)

// A Model is a ModelProto.
type Model struct {
	IRVersion int64
	Producer  string
	Opsets    Opsets
	Graph     *Graph
	Functions []*Function
	Metadata  map[string]string // its properties, and where those leave room its description and its version
	Cost      int               // the sum of the costs of all nodes
}

// Opsets holds the version of each domain.
type Opsets map[string]int64

// A Graph is a GraphProto. Its initialisers include the sparse ones.
type Graph struct {
	Nodes           []*Node
	Initialisers    []*Tensor
	Inputs, Outputs []ValueInfo
}

// FreeInputs returns the inputs that no initialiser gives a value.
func (g *Graph) FreeInputs() []ValueInfo {
	given := map[string]bool{}
	for _, t := range g.Initialisers {
		given[t.Name] = true
	}
	return slices.DeleteFunc(slices.Clone(g.Inputs), func(p ValueInfo) bool { return given[p.Name] })
}

// A Function is a FunctionProto: an operator that the model defines by a list of nodes.
type Function struct {
	OperatorID
	Opsets          Opsets
	Inputs, Outputs []string
	Defaults        []*Attribute
	Nodes           []*Node
}

// A OperatorID names an operator or a function. The default domain is "".
type OperatorID struct{ Domain, OpType, Overload string }

func (id OperatorID) String() string {
	if id.Domain == "" {
		return id.OpType
	}
	return id.Domain + "." + id.OpType
}

// A Node is a NodeProto. An empty name among its inputs or outputs is one that is left out.
type Node struct {
	OperatorID
	Name            string
	Inputs, Outputs []string
	Attributes      []*Attribute
	Cost            int // the work of reading its names and attributes, which counts against an import's budget
}

// bytesPerCostUnit is how much of a name or a list takes about as long to read as a node does to lower.
const bytesPerCostUnit = 256

// Label returns what messages call the node.
func (n *Node) Label() string {
	if n.Name == "" && len(n.Outputs) > 0 {
		return n.Outputs[0]
	}
	return n.Name
}

// A Attribute holds a single number or text as a list of one.
type Attribute struct {
	Name      string
	Reference string // inside a function, the attribute of the call that this one stands for
	Ints      []int64
	Floats    []float32
	Strings   []string
	Tensor    *Tensor
	Graph     *Graph
	Type      *Type
}

// A ValueInfo is a ValueInfoProto: an input or an output of a graph.
type ValueInfo struct {
	Name string
	Type
}

// A Type is a tensor, or a sequence or an optional of them.
type Type struct {
	DataType           DataType // zero for a map or a sparse tensor
	Sequence, Optional bool
	Map                bool
	Ranked             bool
	Shape              ir.Shape
	DimNames           []string
}

// A Tensor is a TensorProto or a SparseTensorProto whose elements have not been decoded. Weights decodes them.
type Tensor struct {
	Name       string
	DataType   DataType
	Dims       []int64
	Strings    []string // the elements, if they are text
	rawData    []byte   // little-endian elements
	varints    []byte   // elements that are one varint each
	external   map[string]string
	isExternal bool
	// A sparse tensor has its dims, and these in place of elements.
	Values, Indices *Tensor
}

// Port describes an input or an output as the file declares it.
func (p ValueInfo) Port() ir.Port {
	typ, _ := p.DataType.TensorType()
	return ir.Port{Name: p.Name, Type: typ, Shape: p.Shape, Unranked: !p.Ranked, DimNames: p.DimNames}
}
