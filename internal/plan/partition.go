package plan

import (
	"errors"
	"maps"
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/imageops"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/plan/underflow"
)

// A graph runs as a sequence of stages. Each node takes the earliest level that its inputs allow and whose remainder
// names its place, so that a graph with nothing unusual in it is one stage and the rest fall into as few as they can.
const (
	onDevice = iota
	onFallback
	alone // a node whose output shapes depend on data: it is a stage by itself
	places
)

// smallValue is the most elements in a value that the planner computes without having to, or keys a plan on without
// its being a shape input. It covers lists of dimensions and pads.
const smallValue = 2 * ir.MaxRank

// Target says where a model runs.
type Target struct {
	Device   backend.Driver
	Fallback backend.Driver // runs whatever the device cannot; nil when that is nothing
	Strict   bool           // refuse to send arithmetic to the fallback
	Settings backend.Settings
	Limits   ir.Limits
	Load     ir.Load
}

// A partition divides the nodes of one graph among stages.
type partition struct {
	*flat
	target  Target
	level   map[*ir.Node]int
	planned map[*ir.Node]bool  // computed by the planner
	cheap   map[*ir.Value]bool // could be
	refusal map[*ir.Node]error // why a node is not on the device
	widths  map[*ir.Node]underflow.Width
}

// mostRounds keeps partitioning linear where each If that cannot be inlined stops the next from being so. After so many
// rounds, none is inlined.
const mostRounds = 8

// divide partitions g. An If stays inlined if all of it falls into one stage that can run.
func divide(g *ir.Graph, target Target) (*partition, error) {
	dynamic := map[*ir.Node]bool{}
	for round := 0; ; round++ {
		if round == mostRounds {
			for _, n := range g.Nodes {
				dynamic[n] = true
			}
		}

		before := len(dynamic)
		p := &partition{flat: inline(g, dynamic), target: target}
		if err := target.Load.Err(); err != nil {
			return nil, err
		}
		if len(dynamic) > before {
			continue
		}

		p.findPlanned()
		if err := p.assignLevels(); err != nil {
			return nil, err
		}
		for _, b := range p.all {
			if slices.ContainsFunc(b.nodes, func(n *ir.Node) bool {
				return p.level[n] != p.level[b.nodes[0]] || p.level[n]%places == alone ||
					p.refusal[n] != nil && target.Fallback == nil
			}) {
				dynamic[b.origin] = true
			}
		}
		if len(dynamic) == before {
			return p, nil
		}
	}
}

func runsAlone(op ir.Op) bool {
	_, sized := op.(ir.DataDependent)
	_, nested := op.(ir.ControlFlow)
	return sized || nested
}

// moves reports whether the planner lowers op to views and copies.
func moves(op ir.Op) bool {
	switch op.(type) {
	case ir.Viewer, ops.Concat, ops.Pad, imageops.ToStrided, choose:
		return true
	}
	return false
}

func isSmall(v *ir.Value) bool { return v.Len() != ir.Unknown && v.Len() <= smallValue }

// findPlanned marks the shape arithmetic: what leads to a shape input from shapes, constants and small integer inputs,
// and whatever else is small and follows from shapes alone.
func (p *partition) findPlanned() {
	p.planned, p.cheap = map[*ir.Node]bool{}, map[*ir.Value]bool{}
	for _, v := range p.Inputs {
		p.cheap[v] = isSmall(v) && !ir.IsFloat(v.Type)
	}
	for _, n := range p.Nodes {
		_, measures := n.Op.(ir.ShapeOf)
		cheap, planned := !runsAlone(n.Op), !runsAlone(n.Op)
		for _, v := range n.Inputs {
			if v != nil && v.Const == nil && !measures {
				cheap, planned = cheap && p.cheap[v], planned && p.planned[v.Node]
			}
		}
		for _, v := range n.Outputs {
			p.cheap[v], planned = cheap, planned && (measures || isSmall(v))
		}
		_, asserts := n.Op.(ir.ShapeCheck) // all its inputs are shape inputs
		p.planned[n] = planned || asserts
	}
	for _, n := range slices.Backward(p.Nodes) {
		_, measures := n.Op.(ir.ShapeOf)
		for i, v := range n.Inputs {
			wanted := p.planned[n] && !measures || ir.IsShapeInput(n.Op, i) && !runsAlone(n.Op)
			if wanted && v != nil && v.Node != nil && p.cheap[v] {
				p.planned[v.Node] = true
			}
		}
	}
}

// after returns the earliest level at which a value can be used. A shape input that is computed from data must have
// been finished by an earlier stage.
func (p *partition) after(v *ir.Value, control bool) int {
	switch {
	case v == nil || v.Node == nil:
		return 0
	case control && !p.planned[v.Node]:
		return p.level[v.Node] + 1
	}
	return p.level[v.Node]
}

var errBetweenFallbacks = errors.New("it is light, and its inputs are on the CPU")

func (p *partition) assignLevels() error {
	p.level, p.refusal = map[*ir.Node]int{}, map[*ir.Node]error{}
	gates := map[*branching]int{}
	for _, n := range p.Nodes {
		if err := p.target.Load.Err(); err != nil {
			return err
		}
		level := 0
		for i, v := range n.Inputs {
			level = max(level, p.after(v, ir.IsShapeInput(n.Op, i) && !runsAlone(n.Op)))
		}
		for _, b := range p.within[n] {
			if _, ok := gates[b]; !ok {
				gate := p.after(b.condition, true)
				for _, v := range b.inputs {
					gate = max(gate, p.after(v, false))
				}
				gates[b] = (gate + places - 1) / places * places
			}
			level = max(level, gates[b])
		}
		place := p.place(n, level%places)
		p.level[n] = level + (place-level%places+places)%places
	}
	return nil
}

// place decides where a node runs, given the place of the level that its inputs have reached.
func (p *partition) place(n *ir.Node, reached int) int {
	stranded := reached == onFallback && p.target.Fallback != nil
	switch {
	case runsAlone(n.Op):
		return alone
	case stranded && (p.planned[n] || moves(n.Op)):
		return onFallback
	case p.planned[n] || moves(n.Op):
		return onDevice
	}
	err := p.target.Device.Supports(n, p.target.Settings)
	if err == nil && stranded && !p.target.Strict && isLight(n.Op) {
		err = errBetweenFallbacks
	}
	if err != nil {
		p.refusal[n] = err
		return onFallback
	}
	return onDevice
}

// isLight reports whether an op costs less than moving its operands between devices.
func isLight(op ir.Op) bool {
	_, elementwise := ir.ChainOf(op)
	_, costly := op.(ir.FlopCounter)
	return elementwise || !costly
}

// A region is the graph of one stage.
type region struct {
	ir.Graph
	place  int
	checks []*ir.Value
}

// regions cuts the graph at the levels. Values keep their identity across regions.
func (p *partition) regions() []*region {
	byLevel := map[int][]*ir.Node{}
	for _, n := range p.Nodes {
		byLevel[p.level[n]] = append(byLevel[p.level[n]], n)
	}
	var regions []*region
	home := map[*ir.Node]*region{}
	for _, level := range slices.Sorted(maps.Keys(byLevel)) {
		for i, n := range byLevel[level] {
			if i == 0 || level%places == alone {
				regions = append(regions, &region{place: level % places})
			}
			r := regions[len(regions)-1]
			r.Nodes, home[n] = append(r.Nodes, n), r
		}
	}
	for _, v := range p.checks {
		home[v.Node].checks = append(home[v.Node].checks, v)
	}
	exported := map[*ir.Value]bool{}
	export := func(v *ir.Value) {
		if v.Node != nil && !exported[v] {
			home[v.Node].Outputs, exported[v] = append(home[v.Node].Outputs, v), true
		}
	}
	for _, v := range p.Outputs {
		export(v)
	}
	for _, r := range regions {
		imported := map[*ir.Value]bool{}
		for _, n := range r.Nodes {
			for _, v := range n.Inputs {
				if v != nil && v.Const == nil && home[v.Node] != r && !imported[v] {
					r.Inputs, imported[v] = append(r.Inputs, v), true
					export(v)
				}
			}
		}
	}
	return regions
}

// Fallbacks lists the nodes of g that would not run on the target's device, and why. It fails when the target cannot
// run g at all. It allocates and builds nothing on the device.
func Fallbacks(g *ir.Graph, target Target) ([]ir.UnsupportedNode, error) {
	if err := target.Device.Check(target.Settings); err != nil {
		return nil, err
	}
	refused, err := refusals(g, target)
	if err != nil {
		return nil, err
	}
	if len(refused) > 0 && (target.Strict || target.Fallback == nil) {
		return nil, &ir.UnsupportedError{Nodes: refused}
	}
	return refused, nil
}

func refusals(g *ir.Graph, target Target) (refused []ir.UnsupportedNode, _ error) {
	p, err := divide(g, target)
	if err != nil {
		return nil, err
	}
	readers := p.Readers()
	for _, n := range p.Nodes {
		err := p.refusal[n]
		if nested, ok := n.Op.(ir.ControlFlow); ok {
			for _, inner := range nested.Subgraphs() {
				within, err := refusals(inner, target)
				if err != nil {
					return nil, err
				}
				refused = append(refused, within...)
			}
		} else if runsAlone(n.Op) && target.Fallback != nil {
			err = errors.New("the size of its result depends on the data")
		}
		if err != nil && isRead(n, readers) {
			refused = append(refused, ir.UnsupportedNode{Node: n.Name, Operator: ir.Name(n.Op), Reason: err.Error()})
		}
	}
	return refused, nil
}

func isRead(n *ir.Node, readers map[*ir.Value][]*ir.Node) bool {
	return slices.ContainsFunc(n.Outputs, func(v *ir.Value) bool { return readers[v] != nil })
}
