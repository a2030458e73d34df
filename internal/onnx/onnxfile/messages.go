package onnxfile

import (
	"slices"

	"github.com/anylane/anylane/internal/ir"
)

// The file types mirror the messages of onnx.proto.

type Model struct {
	IRVersion int64
	Producer  string
	Opsets    Opsets
	Graph     *Graph
	Functions []*Function
	Cost      int // of lowering each node once
}

// Opsets holds the version of each domain.
type Opsets map[string]int64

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

type Node struct {
	OperatorID
	Name            string
	Inputs, Outputs []string
	Attributes      []*Attribute
	Cost            int // in steps, of reading its names and attributes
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

type ValueInfo struct {
	Name string
	Type
}

// A Type is a tensor, or a sequence or an optional of them.
type Type struct {
	DataType           DataType // zero for a map or a sparse tensor
	Sequence, Optional bool
	Ranked             bool
	Shape              ir.Shape
	DimNames           []string
}

type Tensor struct {
	Name       string
	DataType   DataType
	Dims       []int64
	rawData    []byte // little-endian elements
	varints    []byte // elements that are one varint each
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
