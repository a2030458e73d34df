package plan

import (
	"fmt"
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/pages"
	"github.com/anylane/anylane/tensor"
)

// A routine is a graph ready to run: stages that pass values to each other in numbered slots. The first slots are its
// inputs. It refers to no weight of the graph it came from, so that the model file's bytes can be freed.
type routine struct {
	inputs    int
	slots     int
	constants map[int]*tensor.Tensor // slots that hold a constant
	resident  map[int]bool           // slots that the device both writes and reads
	outputs   []int
	stages    []stage
}

// A stage is a part of a routine.
type stage interface {
	// start returns the stage's part of a frame.
	start() (runner, error)
}

// A compiler turns graphs into routines for one model.
type compiler struct {
	target  Target
	engines [alone]backend.Engine // opened on first need
	held    [alone]map[*tensor.Tensor]*backend.Buffer
	// unread has the uses of constants that are still to be compiled.
	unread *ir.References
}

// consume notes that one use of a value has been compiled, so that memory which held a constant can go back.
func (c *compiler) consume(v *ir.Value) {
	if v != nil && v.Const != nil {
		pages.MarkRead(v.Const.Bytes())
		c.unread.Drop(v)
	}
}

func (c *compiler) engine(place int) (engine backend.Engine, err error) {
	if c.engines[place] == nil {
		driver, settings := c.target.Device, c.target.Settings
		if place == onFallback {
			driver, settings.Precision = c.target.Fallback, backend.F32
		}
		if engine, err = driver.Open(settings); err != nil {
			return nil, err
		}
		c.engines[place], c.held[place] = engine, map[*tensor.Tensor]*backend.Buffer{}
	}
	return c.engines[place], nil
}

// model compiles the outermost graph. A panic, as on reading a mapped file that has been cut short, is an error, so that
// the caller closes the engines.
func (c *compiler) model(g *ir.Graph) (_ *routine, err error) {
	defer func() {
		if fault := recover(); fault != nil {
			err = backend.PanicError(fault)
		}
	}()
	return c.routine(g, false)
}

func (c *compiler) routine(g *ir.Graph, nested bool) (*routine, error) {
	p, err := divide(g, c.target)
	if err != nil {
		return nil, err
	}
	p.widths, err = c.widths(&p.Graph, nested)
	if err != nil {
		return nil, err
	}
	// Inlining an If turns its one use of a constant into those of its branches.
	p.EachUse(c.unread.Add)
	g.EachUse(c.unread.Drop)

	r := &routine{inputs: len(g.Inputs), constants: map[int]*tensor.Tensor{}, resident: map[int]bool{}}
	numbers := map[*ir.Value]int{nil: -1}
	slots := func(values []*ir.Value) []int {
		list := make([]int, len(values))
		for i, v := range values {
			if _, ok := numbers[v]; !ok {
				if numbers[v] = r.slots; v.Const != nil {
					r.constants[r.slots] = retained(v.Const)
				}
				r.slots++
			}
			list[i] = numbers[v]
		}
		return list
	}
	slots(p.Inputs)
	for _, region := range p.regions() {
		var s stage
		var err error
		if n := region.Nodes[0]; region.place == alone {
			s, err = c.solo(n, slots(n.Inputs), slots(n.Outputs))
			for _, v := range n.Inputs {
				c.consume(v)
			}
		} else {
			s, err = c.segment(region, p, slots(region.Inputs), slots(region.Outputs))
		}
		if err != nil {
			return nil, err
		}
		for _, v := range region.Inputs {
			r.resident[numbers[v]] = r.resident[numbers[v]] || region.place == onDevice && v.Node != nil
		}
		r.stages = append(r.stages, s)
	}
	r.outputs = slots(p.Outputs)
	return r, nil
}

// A segment is a stage whose shapes all follow from those of its inputs and from the contents of the keyed ones.
type segment struct {
	engine  backend.Engine
	limits  backend.Limits
	values  []value // as they are before planning; the first are the inputs
	nodes   []node
	outputs []int  // among values
	checks  []int  // likewise
	keyed   []bool // for each input
	in, out []int  // slots
	plans   cache
}

// A node is an ir.Node whose values are numbered, with -1 for one that is left out.
type node struct {
	label    string
	op       ir.Op
	in, out  []int
	planned  bool
	operator backend.Operator
}

// keptConstant is the size in bytes up to which a constant's contents stay visible to operators as they plan.
const keptConstant = 1 << 10

func (c *compiler) segment(r *region, p *partition, in, out []int) (*segment, error) {
	engine, err := c.engine(r.place)
	if err != nil {
		return nil, err
	}
	s := &segment{engine: engine, limits: engine.Limits(), in: in, out: out, keyed: make([]bool, len(in))}
	numbers := map[*ir.Value]int{nil: -1}
	number := func(v *ir.Value, producer int) int {
		if _, ok := numbers[v]; !ok {
			numbers[v] = len(s.values)
			s.values = append(s.values, value{Info: v.Like(), producer: producer})
		}
		return numbers[v]
	}
	for _, v := range r.Inputs {
		number(v, -1)
	}
	readers := r.Readers()
	for index, n := range r.Nodes {
		if err := c.target.Load.Err(); err != nil {
			return nil, err
		}
		added := node{label: n.String(), op: n.Op, planned: p.planned[n]}
		_, measures := n.Op.(ir.ShapeOf)
		runs := !added.planned && isRead(n, readers)
		if runs && !moves(n.Op) {
			n.EachUse(c.unread.MarkLastRead)
			if added.operator, err = prepare(engine, n, p.widths[n]); err != nil {
				return nil, fmt.Errorf("%v: %w", n, err)
			}
		}
		for i, v := range n.Inputs {
			id := number(v, -1)
			added.in = append(added.in, id)
			known := added.planned && !measures || ir.IsShapeInput(n.Op, i)
			switch {
			case v == nil:
			case v.Const != nil:
				placed := runs && !known && added.reads(i) != backend.Prepacked
				if err := c.keep(r.place, &s.values[id], v.Const, known, placed); err != nil {
					return nil, fmt.Errorf("%v: %w", n, err)
				}
				c.consume(v)
			case known && id < len(in):
				s.keyed[id] = true
			}
		}
		for _, v := range n.Outputs {
			added.out = append(added.out, number(v, index))
		}
		s.nodes = append(s.nodes, added)
	}
	for _, v := range r.Outputs {
		s.outputs = append(s.outputs, numbers[v])
	}
	for _, v := range r.checks {
		s.checks = append(s.checks, numbers[v])
	}
	return s, nil
}

// retained returns a copy of a constant, which outlasts the load.
func retained(t *tensor.Tensor) *tensor.Tensor {
	kept := ir.Load{}.NewTensor(t.Type(), t.Shape()...)
	pages.Copy(kept.Bytes(), t.Bytes())
	return kept
}

// keep retains what a node needs of a constant: its contents for the planner, or a place on the device.
func (c *compiler) keep(place int, v *value, t *tensor.Tensor, known, placed bool) error {
	if v.Shape = slices.Clone(v.Shape); v.Const == nil && (known || len(t.Bytes()) <= keptConstant) {
		v.Const = retained(t)
	}
	if !placed || t.Len() == 0 {
		return nil
	}
	if c.held[place][t] == nil {
		memory, err := c.engines[place].StoreConstant(t)
		if err != nil {
			return err
		}
		c.held[place][t] = &backend.Buffer{Space: backend.InWeights, Size: len(t.Bytes()), Memory: memory}
	}
	v.at = backend.Operand{View: ir.Dense(v.Shape), Type: v.Type, Buffer: c.held[place][t]}
	return nil
}

func (n *node) reads(input int) backend.Layout {
	if input >= len(n.operator.InputLayouts) {
		return backend.Dense
	}
	return n.operator.InputLayouts[input]
}
