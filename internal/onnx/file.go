package onnx

import (
	"slices"

	"github.com/anylane/anylane/internal/ir"
)

// The file types mirror the messages of onnx.proto.

type fileModel struct {
	irVersion int64
	producer  string
	opsets    opsets
	graph     *fileGraph
	functions []*fileFunction
	cost      int // of lowering each node once
}

// opsets holds the version of each domain.
type opsets map[string]int64

type fileGraph struct {
	nodes           []*fileNode
	initialisers    []*fileTensor
	inputs, outputs []filePort
}

// freeInputs returns the inputs that no initialiser gives a value.
func (g *fileGraph) freeInputs() []filePort {
	given := map[string]bool{}
	for _, t := range g.initialisers {
		given[t.name] = true
	}
	return slices.DeleteFunc(slices.Clone(g.inputs), func(p filePort) bool { return given[p.name] })
}

type fileFunction struct {
	operatorID
	opsets          opsets
	inputs, outputs []string
	defaults        []*attribute
	nodes           []*fileNode
}

// An operatorID names an operator or a function. The default domain is "".
type operatorID struct{ domain, kind, overload string }

func (id operatorID) String() string {
	if id.domain == "" {
		return id.kind
	}
	return id.domain + "." + id.kind
}

type fileNode struct {
	operatorID
	name            string
	inputs, outputs []string
	attributes      []*attribute
	cost            int // in steps, of reading its names and attributes
}

// stepBytes is how much of a name or a list takes about as long to read as a node does to lower.
const stepBytes = 256

// label returns what messages call the node.
func (n *fileNode) label() string {
	if n.name == "" && len(n.outputs) > 0 {
		return n.outputs[0]
	}
	return n.name
}

// An attribute holds a single number or text as a list of one.
type attribute struct {
	name      string
	reference string // inside a function, the attribute of the call that this one stands for
	ints      []int64
	floats    []float32
	texts     []string
	tensor    *fileTensor
	graph     *fileGraph
	typ       *fileType
}

type filePort struct {
	name string
	fileType
}

// A fileType is a tensor, or a sequence or an optional of them.
type fileType struct {
	element            elementType // zero for a map or a sparse tensor
	sequence, optional bool
	ranked             bool
	shape              ir.Shape
	dimNames           []string
}

type fileTensor struct {
	name     string
	element  elementType
	dims     []int64
	fixed    []byte // little-endian elements
	varints  []byte // elements that are one varint each
	external map[string]string
	outside  bool
	// A sparse tensor has its dims, and these in place of elements.
	values, indices *fileTensor
}
