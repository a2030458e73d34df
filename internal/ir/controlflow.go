package ir

import (
	"fmt"
	"slices"

	"github.com/anylane/anylane/tensor"
)

// A ControlFlow op holds graphs of its own.
type ControlFlow interface {
	Op
	Subgraphs() []*Graph
	// WithSubgraphs returns the same op around other graphs, which have the same inputs and outputs.
	WithSubgraphs(graphs []*Graph) Op
}

// If runs one of two graphs. Its first input is the condition, and both graphs take all the others.
type If struct {
	Then, Else *Graph
}

// ShapeInputs implements HasShapeInputs.
func (If) ShapeInputs() []int { return []int{0} }

// Subgraphs implements ControlFlow.
func (f If) Subgraphs() []*Graph { return []*Graph{f.Then, f.Else} }

// WithSubgraphs implements ControlFlow.
func (If) WithSubgraphs(graphs []*Graph) Op { return If{graphs[0], graphs[1]} }

// Branch returns the graph that a condition picks.
func (f If) Branch(condition *tensor.Tensor) *Graph {
	if condition.Bytes()[0] != 0 {
		return f.Then
	}
	return f.Else
}

// Infer implements Op. Where the branches differ, a dimension or the rank is unknown.
func (f If) Infer(in []Info) ([]Info, error) {
	condition, err := CheckInputs(in[:min(1, len(in))], Required("the condition", boolType))
	if err != nil {
		return nil, err
	}

	if err := ExpectOneElement("the condition", condition[0]); err != nil {
		return nil, err
	}

	for _, g := range f.Subgraphs() {
		if err := checkSubgraphInputs(g, in[1:]); err != nil {
			return nil, err
		}
	}
	if len(f.Then.Outputs) != len(f.Else.Outputs) {
		return nil, fmt.Errorf("the branches have %d and %d outputs", len(f.Then.Outputs), len(f.Else.Outputs))
	}

	out := make([]Info, len(f.Then.Outputs))
	for i, a := range f.Then.Outputs {
		b := f.Else.Outputs[i]
		if a.Type != b.Type {
			return nil, fmt.Errorf("output %d is %v in one branch and %v in the other", i, a.Type, b.Type)
		}
		out[i] = Union(a.Info, b.Info)
	}
	return out, nil
}

// Union describes a value that is one of two, of the same type.
func Union(a, b Info) Info {
	if a.Unranked || a.Rank() != b.Rank() {
		return Info{Type: a.Type, Unranked: true}
	}
	shape := slices.Clone(a.Shape)
	for i, d := range b.Shape {
		if d != shape[i] {
			shape[i] = Unknown
		}
	}
	return Info{Type: a.Type, Shape: shape, IsSequence: a.IsSequence}
}

func checkSubgraphInputs(g *Graph, in []Info) error {
	if len(g.Inputs) != len(in) {
		return fmt.Errorf("a nested graph takes %d inputs, but is given %d", len(g.Inputs), len(in))
	}
	for i, v := range g.Inputs {
		if v.Type != in[i].Type {
			return fmt.Errorf("input %d of a nested graph is %v, but is given %v", i, v.Type, in[i].Type)
		}
	}
	return nil
}

// Loop runs a graph repeatedly, as ONNX's Loop does. Its inputs are the trip count (int64) and whether to start (bool),
// both optional, then the first values of the Carried state, then values that every iteration sees unchanged.
//
// The body takes the iteration number (an int64 scalar), the condition (a bool scalar) and those same values. It
// returns whether to go on, the next values of the state, any number of scan outputs, and the operands of the Updates.
// Without a condition among the loop's inputs, the body's is ignored.
//
// The outputs are the last values of the state, then each scan output stacked along a new first axis.
type Loop struct {
	Body    *Graph
	Carried int
	Updates []Update
}

// An Update is an op that a Loop applies to a carried value after each iteration, in place of a node of the body that
// would copy the whole value to change a part. The body passes the value on as it is. The shape that it declares for
// that input fits every result of the op.
type Update struct {
	Name     string // of the node
	Op       Op     // an ops.Concat, an ops.Splice, or an ops.Scatter by GatherND's indices with no reduction
	Carried  int    // which value it is
	Operands int    // the op's other inputs, which are outputs of the body
	Position int    // of the value among the op's inputs
}

func (u Update) String() string { return (&Node{Name: u.Name, Op: u.Op}).String() }

// ScanOutputs counts those of the loop.
func (l Loop) ScanOutputs() int {
	count := len(l.Body.Outputs) - 1 - l.Carried
	for _, u := range l.Updates {
		count -= u.Operands
	}
	return count
}

// DataDependent implements DataDependent.
func (Loop) DataDependent() {}

// Subgraphs implements ControlFlow.
func (l Loop) Subgraphs() []*Graph { return []*Graph{l.Body} }

// WithSubgraphs implements ControlFlow.
func (l Loop) WithSubgraphs(graphs []*Graph) Op { return Loop{graphs[0], l.Carried, l.Updates} }

// Infer implements Op.
func (l Loop) Infer(in []Info) ([]Info, error) {
	if len(in) < 2+l.Carried || l.ScanOutputs() < 0 {
		return nil, fmt.Errorf("the loop or its body lacks some of the %d carried values", l.Carried)
	}
	if _, err := CheckInputs(in[:2], Optional("the count", IndexTypes),
		Optional("the condition", boolType)); err != nil {
		return nil, err
	}
	for _, v := range []Info{in[0], in[1], l.Body.Outputs[0].Info} {
		if err := ExpectOneElement("the count or condition", v); err != nil {
			return nil, err
		}
	}
	if err := checkSubgraphInputs(l.Body, append([]Info{{Type: tensor.Int64}, {Type: tensor.Bool}},
		in[2:]...)); err != nil {
		return nil, err
	}
	if t := l.Body.Outputs[0].Type; t != tensor.Bool {
		return nil, fmt.Errorf("the body's condition is %v, expected bool", t)
	}

	out := make([]Info, l.Carried+l.ScanOutputs())
	for i, v := range l.Body.Outputs[1 : 1+len(out)] {
		switch {
		case i < l.Carried && v.Type != in[2+i].Type:
			return nil, fmt.Errorf("carried value %d changes from %v to %v", i, in[2+i].Type, v.Type)
		case i < l.Carried:
			out[i] = Union(in[2+i], v.Info)
		case v.Unranked:
			out[i] = v.Like()
		default:
			out[i] = Info{Type: v.Type, Shape: append(Shape{Unknown}, v.Shape...)}
		}
	}
	return out, nil
}
