package ir

import (
	"fmt"
	"slices"

	"github.com/anylane/anylane/internal/pages"
	"github.com/anylane/anylane/tensor"
)

// A Builder appends nodes to a graph and checks each as it comes. After the first error it keeps that error and hands
// out placeholders, so that a caller can write a whole formula and check once.
type Builder struct {
	Graph Graph
	Label string // the name given to the nodes that follow
	Err   error
	// Fold, if set, may compute a new node on the spot and return its outputs; otherwise it returns nil.
	Fold func(n *Node) []*tensor.Tensor
}

// A NodeError is the error of a node whose inputs the rule of its op refuses.
type NodeError struct {
	Node *Node
	Err  error
}

func (e *NodeError) Error() string { return fmt.Sprintf("%v: %v", e.Node, e.Err) }

// Unwrap returns the error of the rule.
func (e *NodeError) Unwrap() error { return e.Err }

// Input adds an input to the graph.
func (b *Builder) Input(name string, info Info) *Value {
	if err := info.Check(); err != nil {
		b.Fail(fmt.Errorf("input %q: %w", name, err))
	}
	v := &Value{Name: name, Info: info}
	b.Graph.Inputs = append(b.Graph.Inputs, v)
	return v
}

// Add applies an op and returns its first output.
func (b *Builder) Add(op Op, inputs ...*Value) *Value {
	if out := b.AddAll(op, inputs...); len(out) > 0 {
		return out[0]
	}
	return Placeholder()
}

// Placeholder returns what stands for a value after an error.
func Placeholder() *Value { return &Value{Info: Info{Type: tensor.Float32, Unranked: true}} }

// AddAll applies an op and returns its outputs, or nil after an error. When the rule of an op with one output already
// knows the contents, as for the shape of a fixed-size value, the result is a constant and no node is added.
func (b *Builder) AddAll(op Op, inputs ...*Value) []*Value {
	if b.Err != nil {
		return nil
	}

	pages.Require(NodeBytes)
	n := &Node{Name: b.Label, Op: op, Inputs: slices.Clone(inputs)}
	infos, err := Infer(op, n.Infos())
	if err != nil {
		b.Fail(&NodeError{n, err})
		return nil
	}
	if len(infos) == 1 && infos[0].Const != nil {
		return []*Value{Const(infos[0].Const)}
	}

	for _, info := range infos {
		n.Outputs = append(n.Outputs, &Value{Info: info, Node: n})
	}
	if b.Fold != nil {
		if folded := b.Fold(n); folded != nil {
			for i, t := range folded {
				n.Outputs[i] = Const(t)
			}
			return n.Outputs
		}
	}
	b.Graph.Nodes = append(b.Graph.Nodes, n)
	return n.Outputs
}

// Map applies an element-wise function.
func (b *Builder) Map(f Func, inputs ...*Value) *Value { return b.Add(Map{Func: f}, inputs...) }

// Cast converts x, unless it has that type already.
func (b *Builder) Cast(x *Value, to tensor.Type) *Value {
	if x != nil && x.Type == to {
		return x
	}
	return b.Add(Map{Func: Cast, To: to}, x)
}

// Fail records an error, unless there was an earlier one.
func (b *Builder) Fail(err error) {
	if b.Err == nil {
		b.Err = err
	}
}

// Const returns a value that holds t.
func Const(t *tensor.Tensor) *Value { return &Value{Info: InfoOf(t)} }

// Ints returns a constant int64 vector.
func Ints[T int | int64](list ...T) *Value {
	wide := make([]int64, len(list))
	for i, e := range list {
		wide[i] = int64(e)
	}
	return Const(tensor.Of(wide, len(wide)))
}

// Scalar returns a constant of no dimensions.
func Scalar(t tensor.Type, value float64) *Value {
	scalar := Zeros(t)
	StoreFloats(scalar, []float64{value})
	return Const(scalar)
}
