package onnx

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/anylane/anylane/internal/ir"
)

// A value is what a name stands for. The zero value is an input that is left out.
type value struct {
	tensor   *ir.Value
	sequence *sequence
	present  *ir.Value   // for an optional, the bool that says whether the tensor or sequence means anything
	stored   *fileTensor // an initialiser, which is decoded only if it is used
	lost     bool        // it comes from a node that could not be lowered
}

// A scope holds the names of one graph or one call of a function.
type scope struct {
	*importer
	parent *scope // nil in a function, which sees no outer names
	names  map[string]value
	opsets opsets
	bound  map[string]*attribute // the attributes with which the enclosing function was called
	depth  int
}

// A refusal says that a node is valid but not supported.
type refusal string

func (r refusal) Error() string { return string(r) }

func (refusal) Is(target error) bool { return target == errors.ErrUnsupported }

// A nodeError says which node of the file is at fault.
type nodeError struct {
	node *fileNode
	err  error
}

func (e nodeError) Error() string {
	kind := strconv.Quote(e.node.String()) // a function may have any name
	return fmt.Sprintf("%s %q: %v", kind[1:len(kind)-1], e.node.label(), e.err)
}

func (e nodeError) Unwrap() error { return e.err }

// errLost fails whatever depends on a node whose own fault has been recorded.
var errLost = errors.New("an input comes from a node that cannot run")

func (s *scope) find(name string) value {
	for in := s; in != nil; in = in.parent {
		if v, ok := in.names[name]; ok {
			return v
		}
	}
	s.abort(fmt.Errorf("%q is used before any node makes it: the graph is out of order, cyclic or incomplete", name))
	return value{lost: true}
}

func (s *scope) decode(v value) value {
	if v.stored != nil {
		return value{tensor: s.constant(v.stored)}
	}
	return v
}

// graph lowers the nodes of g, whose inputs have been named, and returns its outputs.
func (s *scope) graph(g *fileGraph) []value {
	s.spend(len(g.initialisers) + len(g.inputs))
	for _, t := range g.initialisers {
		if _, given := s.names[t.name]; !given {
			s.names[t.name] = value{stored: t}
		}
	}
	names := make([]string, len(g.outputs))
	for i, p := range g.outputs {
		names[i] = p.name
	}
	return s.walk(g.nodes, names)
}

// walk goes on past a node that fails, so as to list all that are not supported, and then reports the first failure.
func (s *scope) walk(nodes []*fileNode, outputs []string) []value {
	if s.depth > s.limits.Nesting {
		s.abort(ir.LimitError("Nesting", s.limits.Nesting, "graphs and functions are nested %d or more deep", s.depth))
	}
	s.spend(len(outputs))
	first, label := s.Err, s.Label
	var invalid error // once the graph is known to be wrong, the rest is only searched for unknown operators
	for _, from := range nodes {
		if !s.spend(from.cost) {
			return slices.Repeat([]value{{lost: true}}, len(outputs))
		}
		s.Err, s.Label = invalid, from.label()
		made := s.lower(from)
		if s.Err != nil {
			first = cmp.Or(first, s.blame(from))
			if s.unsupported == nil {
				invalid = first
			}
			made = slices.Repeat([]value{{lost: true}}, len(from.outputs))
		}
		for i, name := range from.outputs[:min(len(made), len(from.outputs))] {
			if s.names[name] = made[i]; made[i].tensor != nil && made[i].tensor.Name == "" {
				made[i].tensor.Name = name
			}
		}
	}
	s.Err, s.Label = first, label
	results := make([]value, len(outputs))
	for i, name := range outputs {
		if results[i] = s.decode(s.find(name)); results[i].lost {
			s.Fail(errLost)
		}
	}
	return results
}

// blame records the failure of a node, and returns it with the node's name.
func (s *scope) blame(from *fileNode) error {
	_, named := errors.AsType[nodeError](s.Err)
	if reason, refused := errors.AsType[refusal](s.Err); refused && !named && !s.surveyed[from] {
		s.refuseNode(from, reason)
	}
	if s.survey(from, 0); named {
		return s.Err
	}
	// ir.Builder wraps an error with the name of the primitive, which the user never wrote.
	return nodeError{from, cmp.Or(errors.Unwrap(s.Err), s.Err)}
}

const unknownOperator refusal = "the operator is not supported"

func (m *importer) refuseNode(n *fileNode, reason refusal) {
	m.surveyed[n] = true
	m.refuse(n.label(), n.String(), reason)
}

// survey lists the unknown operators in and below a node that cannot be lowered.
func (m *importer) survey(n *fileNode, depth int) {
	var below []*fileNode
	if fn := m.functions[n.operatorID]; fn != nil {
		below = slices.Clip(fn.nodes)
	} else if _, known := m.operators[n.operatorID]; !known && !m.surveyed[n] {
		m.refuseNode(n, unknownOperator)
	}
	for _, a := range n.attributes {
		if a.graph != nil {
			below = append(below, a.graph.nodes...)
		}
	}
	for _, inner := range below {
		if m.spend(1) && !m.surveyed[inner] && depth < m.limits.Nesting {
			m.survey(inner, depth+1)
			m.surveyed[inner] = true
		}
	}
}

// lower returns a value for each output of a node, or fails.
func (s *scope) lower(from *fileNode) []value {
	n := &node{scope: s, file: from, opset: s.opsets[from.domain], attributes: map[string]*attribute{}}
	for _, a := range from.attributes {
		resolved := a
		if a.reference != "" {
			resolved = s.bound[a.reference]
		}
		if resolved != nil {
			n.attributes[a.name] = resolved
		}
	}
	op, known := s.operators[from.operatorID]
	fn := s.functions[from.operatorID]
	if !known && fn == nil {
		s.Fail(unknownOperator)
	}
	for _, name := range from.inputs {
		var v value
		if name != "" {
			if v = s.find(name); op.nibbles {
				v = s.decodeNibbles(v)
			}
			v = s.decode(v)
		}
		if n.inputs = append(n.inputs, v); v.lost {
			s.Fail(errLost)
		}
	}
	switch {
	case s.Err != nil:
	case fn != nil:
		n.call(fn)
	default:
		n.apply(op)
	}
	for i, name := range from.outputs {
		if name != "" && (i >= len(n.outputs) || n.outputs[i] == value{}) {
			n.refusef("output %d is not supported", i)
		}
	}
	return n.outputs
}

// apply lowers an operator. What its row does not list is refused, so that a newer operator set is never misread.
func (n *node) apply(op operator) {
	for _, name := range slices.Sorted(maps.Keys(n.attributes)) {
		if !slices.Contains(strings.Fields(op.attributes), name) && !strings.HasPrefix(name, "__") {
			n.refusef("the attribute %q is not supported", name)
		}
	}
	for i := op.inputs; i < len(n.inputs); i++ {
		if n.inputs[i] != (value{}) {
			n.refusef("input %d is not supported", i)
		}
	}
	if n.file.domain == "" && n.opset < 1 {
		n.failf("the model gives no version for the default operator set")
	}
	if n.Err == nil {
		n.withRanks(op)
	}
}

// call expands a function of the model in place.
func (n *node) call(fn *fileFunction) {
	if len(n.inputs) > len(fn.inputs) {
		n.failf("got %d inputs, expected at most %d", len(n.inputs), len(fn.inputs))
		return
	}
	inner := &scope{
		importer: n.importer, names: map[string]value{}, opsets: fn.opsets, bound: n.attributes, depth: n.depth + 1,
	}
	n.spend(len(fn.defaults) + len(fn.inputs))
	for _, a := range fn.defaults {
		if inner.bound[a.name] == nil {
			inner.bound[a.name] = a
		}
	}
	for i, name := range fn.inputs {
		inner.names[name] = n.value(i)
	}
	n.outputs = inner.walk(fn.nodes, fn.outputs)
}
