package tflite

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
)

// A graph of primitives is pure, so the importer keeps track of what each variable holds, as in the construction of SSA
// form. A read is the value that was last assigned. What a run finds in a variable is a hidden input of the model, and what
// it leaves there a hidden output.

// A variable is a resource variable, or a tensor in which a fused recurrent operator keeps its state.
type variable struct {
	port       ir.Port // its name and its quantisation
	isResource bool
	initial    *ir.Value // a constant, or nil if the file gives none

	// These two are learnt by lowering the model, which is then lowered again; see settle.
	changes changeability
	shape   ir.Shape // at the start of any run
}

// A changeability says whether runs assign a variable.
type changeability uint8

const (
	mayChange    changeability = iota
	neverChanges               // so that it is a constant
	doesChange
)

// A variableSet has the variables of a model. It lasts through all the times that the model is lowered.
type variableSet struct {
	resources map[resourceName]*variable
	fused     map[*fileTensor]*variable
	isStale   bool // this lowering has assumed something of a variable that is not so, or less than is known
}

// maxLowerings bounds how often a model is lowered, and so keeps a load linear. Converted models need up to three times.
const maxLowerings = 8

// model lowers the model until what it assumes of its variables holds.
func (f *file) model() (*ir.Model, error) {
	variables := &variableSet{resources: map[resourceName]*variable{}, fused: map[*fileTensor]*variable{}}
	readBudget, constantBudget := f.budget, f.constantBudget
	for range maxLowerings {
		f.budget, f.constantBudget = readBudget, constantBudget
		variables.isStale = false
		for _, v := range variables.resources {
			v.initial = nil
		}

		model, err := f.lowerModel(variables)
		if !variables.isStale {
			return model, err
		}
	}

	reason := fmt.Sprintf("variables whose shapes go on changing each other for over %d runs are not supported", maxLowerings)
	return nil, &ir.UnsupportedError{Nodes: []ir.UnsupportedNode{{Node: "variables", Operator: "ASSIGN_VARIABLE", Reason: reason}}}
}

// A scope has what the variables hold in one graph of primitives: the model's own, or a branch or a loop's body.
type scope struct {
	// before returns what a variable holds when the graph starts, or nil if that is nothing.
	before func(*variable) *ir.Value

	used     []*variable // in the order of their first use
	inputs   map[*variable]*ir.Value
	assigned map[*variable]*ir.Value
}

// openScope lets the operators that are lowered onto a builder use variables.
func (p *importState) openScope(b *ir.Builder, before func(*variable) *ir.Value) *scope {
	s := &scope{before: before, inputs: map[*variable]*ir.Value{}, assigned: map[*variable]*ir.Value{}}
	p.scopes[b] = s
	return s
}

// input returns what stands for a variable at the start of the graph, or nil. The caller makes it an input of the graph.
func (s *scope) input(v *variable) *ir.Value {
	input, isUsed := s.inputs[v]
	if !isUsed {
		input = s.before(v)
		s.inputs[v] = input
		s.used = append(s.used, v)
	}
	return input
}

// read returns what a variable holds now, or nil.
func (s *scope) read(v *variable) *ir.Value { return cmp.Or(s.assigned[v], s.input(v)) }

func (s *scope) assign(v *variable, y *ir.Value) {
	s.input(v)
	s.assigned[v] = y
}

// standIn returns a value like x for another graph to take as an input. That of nil is nil.
func standIn(x *ir.Value) *ir.Value {
	if x == nil {
		return nil
	}
	return &ir.Value{Info: x.Like()}
}

// atStartOfRun is scope.before for the model's own graph.
func atStartOfRun(v *variable) *ir.Value {
	if v.initial == nil {
		return nil
	}
	if v.shape == nil {
		v.shape = v.initial.Shape
	}
	return &ir.Value{Name: v.port.Name, Info: ir.Info{Type: v.initial.Type, Shape: v.shape}}
}

// scope returns that of the graph which is being built.
func (m *graphImporter) scope() *scope {
	if m.scopes[m.Builder] == nil {
		m.Fail(refusal("variables are not supported in this kind of nested graph"))
		return m.openScope(m.Builder, atStartOfRun)
	}
	return m.scopes[m.Builder]
}

// peek returns what a variable holds now, or nil.
func (m *graphImporter) peek(v *variable) *ir.Value {
	if v.changes == neverChanges && !m.isInitialising {
		return v.initial
	}
	return m.scope().read(v)
}

// read returns what a variable holds now, or after a failure a placeholder.
func (m *graphImporter) read(v *variable) *ir.Value {
	x := m.peek(v)
	switch {
	case x != nil:
		return x
	case len(m.unsupported) > 0: // which may be what assigns it
		m.Fail(errNestedUnsupported)
	default:
		m.Fail(refusal(fmt.Sprintf("variable %q has no initial value, and may be read before this graph assigns it", v.port.Name)))
	}
	return ir.Placeholder()
}

// assign gives a variable the value that later operators and the next run read.
func (m *graphImporter) assign(v *variable, y *ir.Value) {
	if m.Err != nil {
		return
	}
	if !m.isInitialising {
		m.variables.isStale = m.variables.isStale || v.changes == neverChanges
		v.changes = doesChange
	}

	s := m.scope()
	if old := s.read(v); y.Unranked || old != nil && (old.Type != y.Type || old.Rank() != y.Rank()) {
		m.Fail(refusal(fmt.Sprintf("variable %q is assigned %v, but a change of its type or rank is not supported",
			v.port.Name, y.Info)))
		return
	}
	s.assign(v, y)
}

// settle compares what the lowering of the model's graph has assumed of each variable with what it has found.
func (m *graphImporter) settle() {
	s := m.scope()
	for _, v := range s.used {
		input, output := s.inputs[v], s.assigned[v]
		switch {
		case input == nil:
		case v.changes == mayChange && v.isResource:
			v.changes = neverChanges
			m.variables.isStale = true
		case output != nil:
			v.shape = ir.Union(input.Info, output.Info).Shape
			m.variables.isStale = m.variables.isStale || !slices.Equal(v.shape, input.Shape)
		}
	}
}

// threadVariables adds an input and an output to the model's graph for each variable that lasts from run to run.
func (m *graphImporter) threadVariables() (variables []ir.Variable) {
	s := m.scope()
	names := ir.UniqueNames{}
	for _, v := range s.used {
		input := s.inputs[v]
		if input == nil {
			continue
		}
		m.Graph.Inputs = append(m.Graph.Inputs, input)
		m.Graph.Outputs = append(m.Graph.Outputs, s.read(v))

		port := v.port
		port.Name, port.Type, port.Shape = names.Take(port.Name), input.Type, input.Shape
		initial := ir.Allocated(v.initial.Const.Clone()) // the constant may be in the file, or in scratch memory
		variables = append(variables, ir.Variable{Port: port, Initial: initial, NeedsStream: v.isResource})
	}
	return variables
}

// fusedVariable returns the variable of a tensor that is marked as one. If it is new, it starts with a shape.
func (m *graphImporter) fusedVariable(t *fileTensor, shape ir.Shape) *variable {
	if v := m.variables.fused[t]; v != nil {
		return v
	}
	v := &variable{port: t.port()}
	m.Fail(t.supported())
	if m.Err != nil {
		return v
	}

	resized := *t
	resized.shape = shape
	zeros, err := m.contents(&resized)
	if err != nil {
		m.Fail(fmt.Errorf("tensor %q: %w", t.name, err))
		return v
	}
	v.initial = ir.Const(zeros)
	m.variables.fused[t] = v
	return v
}

// isState reports whether input i is a variable. One that the file also lists as an input of its graph comes from there.
func (n *node) isState(i int) bool {
	return n.inputTensor(i).variable && n.values[n.inputIndices[i]].Value == nil
}

// readVariable returns the elements, as they are stored, of the state that a fused recurrent operator has in input i.
// If that is a matrix, it has batch rows, which is a vector of one int64. A state starts afresh, whatever batch
// the file declares for it. An input that is not a variable is read like any other.
func (n *node) readVariable(i int, batch *ir.Value) *ir.Value {
	t := n.inputTensor(i)
	if !n.isState(i) || len(t.shape) != 2 {
		return n.raw(i)
	}

	rows := 1 // which broadcasts to a batch that only a run knows
	if known, ok := batch.KnownInts(); ok && len(known) == 1 {
		rows = int(known[0])
	}
	state := n.read(n.fusedVariable(t, ir.Shape{rows, t.shape[1]}))
	if batch.Const != nil && state.Dim(0) == rows {
		return state
	}
	return n.Add(ops.Expand{}, state, n.concat(0, batch, ints(t.shape[1])))
}

// writeVariable gives the variable in input i the value that later operators and the next run read. Real numbers are
// quantised if the file says so, as for an output. An input that is not a variable keeps nothing.
func (n *node) writeVariable(i int, y *ir.Value) {
	t := n.inputTensor(i)
	if !n.isState(i) {
		return
	}
	y = n.quantise(y, t)
	if y.Type != t.typ() {
		n.failf("its state is %v, but tensor %q is %v", y.Type, t.name, t.element)
	}
	n.assign(n.fusedVariable(t, t.shape), y)
}
