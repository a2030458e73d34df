package lowering

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/onnx/onnxfile"
)

// A value is what a name stands for. The zero value is an input that is left out.
type value struct {
	tensor      *ir.Value
	sequence    *sequence
	vocabulary  *vocabulary       // for strings, what the elements of the tensor are indices of
	present     *ir.Value         // for an optional, the bool that says whether the tensor or sequence means anything
	initialiser *onnxfile.Tensor  // an initialiser, which is decoded only if it is used
	float4      *float4Matrix     // dequantised weights, which are widened only if they are used so
	narrow      onnxfile.DataType // the type in the file, if the tensor only stands in for it; see op_narrow.go
	failed      bool              // it comes from a node that could not be lowered
}

// A scope holds the names of one graph or one call of a function.
type scope struct {
	*importer
	parent *scope // nil in a function, which sees no outer names
	names  map[string]value
	opsets onnxfile.Opsets
	bound  map[string]*onnxfile.Attribute // the attributes with which the enclosing function was called
	depth  int
}

// A nodeError says which node of the file is at fault.
type nodeError struct {
	node *onnxfile.Node
	err  error
}

func (e nodeError) Error() string {
	kind := strconv.Quote(e.node.String()) // a function may have any name
	return fmt.Sprintf("%s %q: %v", kind[1:len(kind)-1], e.node.Label(), e.err)
}

func (e nodeError) Unwrap() error { return e.err }

// errFailedInput fails whatever depends on a node whose own fault has been recorded.
var errFailedInput = errors.New("an input comes from a node that cannot run")

func (s *scope) find(name string) value {
	for in := s; in != nil; in = in.parent {
		if v, ok := in.names[name]; ok {
			return v
		}
	}
	s.abort(fmt.Errorf("%q is used before any node makes it: the graph is out of order, cyclic or incomplete", name))
	return value{failed: true}
}

func (s *scope) decode(v value) value {
	switch {
	case v.initialiser != nil:
		return s.constantValue(v.initialiser)
	case v.float4 != nil:
		return value{tensor: s.widen(v.float4)}
	}
	return v
}

// lowerGraph lowers the nodes of g, whose inputs have been named, and returns its outputs.
func (s *scope) lowerGraph(g *onnxfile.Graph) []value {
	s.charge(len(g.Initialisers) + len(g.Inputs))
	for _, t := range g.Initialisers {
		if _, given := s.names[t.Name]; !given {
			s.names[t.Name] = value{initialiser: t}
		}
	}
	names := make([]string, len(g.Outputs))
	for i, p := range g.Outputs {
		names[i] = p.Name
	}
	return s.lowerNodes(g.Nodes, names)
}

// lowerNodes returns the values of the named outputs. It goes on past a node that fails, so as to list all that are not
// supported, and then reports the first failure.
func (s *scope) lowerNodes(nodes []*onnxfile.Node, outputs []string) []value {
	if s.depth > s.limits.Nesting {
		s.abort(ir.LimitError("Nesting", s.limits.Nesting, "graphs and functions are nested %d or more deep", s.depth))
	}
	s.charge(len(outputs))

	firstErr, outerLabel := s.Err, s.Label
	var invalid error // once the graph is known to be wrong, the rest is only searched for unknown operators
	for _, source := range nodes {
		if !s.charge(source.Cost) {
			return failedValues(len(outputs))
		}
		s.Err = invalid
		s.Label = source.Label()
		results := s.lowerNode(source)
		if s.Err != nil {
			firstErr = cmp.Or(firstErr, s.recordFailure(source))
			if s.unsupported == nil {
				invalid = firstErr
			}
			results = failedValues(len(source.Outputs))
		}
		s.define(source.Outputs, results)
	}
	s.Err, s.Label = firstErr, outerLabel

	results := make([]value, len(outputs))
	for i, name := range outputs {
		results[i] = s.decode(s.find(name))
		if results[i].failed {
			s.Fail(errFailedInput)
		}
	}
	return results
}

func failedValues(count int) []value { return slices.Repeat([]value{{failed: true}}, count) }

// define binds the names of a node's outputs. A tensor keeps the first name that it is given.
func (s *scope) define(names []string, results []value) {
	for i, name := range names[:min(len(results), len(names))] {
		s.names[name] = results[i]
		if t := results[i].tensor; t != nil && t.Name == "" {
			t.Name = name
		}
	}
}

// recordFailure records the failure of a node, and returns it with the node's name.
func (s *scope) recordFailure(source *onnxfile.Node) error {
	_, named := errors.AsType[nodeError](s.Err)
	if reason, refused := errors.AsType[onnxfile.Unsupported](s.Err); refused && !named && !s.reported[source] {
		s.refuseNode(source, reason)
	}
	s.reportUnknownOperators(source, 0)
	if named {
		return s.Err
	}
	// ir.Builder wraps an error with the name of the primitive, which the user never wrote.
	return nodeError{source, cmp.Or(errors.Unwrap(s.Err), s.Err)}
}

const unknownOperator onnxfile.Unsupported = "the operator is not supported"

func (m *importer) refuseNode(n *onnxfile.Node, reason onnxfile.Unsupported) {
	if takesMap(n.OperatorID) {
		reason = noMaps
	}
	m.reported[n] = true
	m.refuse(n.Label(), n.String(), reason)
}

// reportUnknownOperators lists the unknown operators in and below a node that cannot be lowered.
func (m *importer) reportUnknownOperators(n *onnxfile.Node, depth int) {
	var below []*onnxfile.Node
	if fn := m.functions[n.OperatorID]; fn != nil {
		below = slices.Clip(fn.Nodes)
	} else if _, known := m.operators[n.OperatorID]; !known && !m.reported[n] {
		m.refuseNode(n, unknownOperator)
	}

	for _, a := range n.Attributes {
		if a.Graph != nil {
			below = append(below, a.Graph.Nodes...)
		}
	}

	for _, inner := range below {
		if m.charge(1) && !m.reported[inner] && depth < m.limits.Nesting {
			m.reportUnknownOperators(inner, depth+1)
			m.reported[inner] = true
		}
	}
}

// lowerNode returns a value for each output of a node, or fails.
func (s *scope) lowerNode(source *onnxfile.Node) []value {
	op, known := s.operators[source.OperatorID]
	fn := s.functions[source.OperatorID]
	if !known && fn == nil {
		s.Fail(unknownOperator)
	}

	n := &node{scope: s, file: source, opset: s.opsets[source.Domain]}
	n.attributes = s.resolveAttributes(source)
	n.inputs = s.resolveInputs(source, op)
	switch {
	case s.Err != nil:
	case fn != nil:
		n.call(fn)
	default:
		n.apply(op)
	}

	for i, name := range source.Outputs {
		if name != "" && (i >= len(n.outputs) || n.outputs[i] == value{}) {
			n.refusef("output %d is not supported", i)
		}
	}
	return n.outputs
}

// resolveAttributes returns a node's attributes by name. Inside a function, it follows references to those of the call.
func (s *scope) resolveAttributes(source *onnxfile.Node) map[string]*onnxfile.Attribute {
	attributes := map[string]*onnxfile.Attribute{}
	for _, a := range source.Attributes {
		resolved := a
		if a.Reference != "" {
			resolved = s.bound[a.Reference]
		}
		if resolved != nil {
			attributes[a.Name] = resolved
		}
	}
	return attributes
}

// resolveInputs looks up a node's inputs, and decodes those that are initialisers.
func (s *scope) resolveInputs(source *onnxfile.Node, op operator) []value {
	inputs := make([]value, len(source.Inputs))
	for i, name := range source.Inputs {
		if name == "" {
			continue
		}
		inputs[i] = s.find(name)
		if inputs[i].float4 == nil || !slices.Contains(op.float4Inputs, i) {
			inputs[i] = s.decode(inputs[i])
		}
		if inputs[i].failed {
			s.Fail(errFailedInput)
		}
	}
	return inputs
}

// apply lowers an operator. What its row does not list is refused, so that a newer operator set is never misread.
func (n *node) apply(op operator) {
	for _, name := range slices.Sorted(maps.Keys(n.attributes)) {
		isHint := strings.HasPrefix(name, "__") || name == "consumed_inputs" && n.opset < 6 // which allowed work in place
		if !slices.Contains(strings.Fields(op.attributes), name) && !isHint {
			n.refusef("the attribute %q is not supported", name)
		}
	}
	for i := op.inputs; i < len(n.inputs); i++ {
		if n.inputs[i] != (value{}) {
			n.refusef("input %d is not supported", i)
		}
	}
	for i, v := range n.inputs {
		if v.narrow != 0 && !slices.Contains(op.narrowInputs, i) {
			n.refusef("input %d is %v, which is not supported there; cast or dequantise it first", i, v.narrow)
		}
	}
	if n.file.Domain == "" && n.opset < 1 {
		n.failf("the model gives no version for the default operator set")
	}
	switch {
	case n.Err != nil:
	case slices.ContainsFunc(n.inputs, holdsStrings):
		n.applyToStrings(op)
	default:
		n.withRanks(op)
	}
}

// call expands a function of the model in place.
func (n *node) call(fn *onnxfile.Function) {
	if len(n.inputs) > len(fn.Inputs) {
		n.failf("got %d inputs, expected at most %d", len(n.inputs), len(fn.Inputs))
		return
	}

	inner := &scope{
		importer: n.importer, names: map[string]value{}, opsets: fn.Opsets, bound: n.attributes, depth: n.depth + 1,
	}
	n.charge(len(fn.Defaults) + len(fn.Inputs))
	for _, a := range fn.Defaults {
		if inner.bound[a.Name] == nil {
			inner.bound[a.Name] = a
		}
	}

	for i, name := range fn.Inputs {
		inner.names[name] = n.value(i)
	}
	n.outputs = inner.lowerNodes(fn.Nodes, fn.Outputs)
}
