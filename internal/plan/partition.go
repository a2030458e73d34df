package plan

import (
	"errors"
	"maps"
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/plan/underflow"
)

// Partitioning cuts a graph into a sequence of stages. A stage ends where the device changes, where a value computed
// from data decides a shape, and around a node whose output shapes depend on data.
//
// Stages are numbered by levels, whose kinds repeat: level 0 is on the device, 1 on the fallback, 2 dynamic, 3 on the
// device again, and so on. Each node takes the earliest level of its kind that its inputs allow, and empty levels are
// dropped. A graph with nothing unusual in it is therefore one stage, and any other has few.

// A stageKind says where and how the nodes of a stage run.
type stageKind int

const (
	onDevice   stageKind = iota
	onFallback           // the CPU, for what the device cannot run
	dynamic              // one node whose output shapes depend on data

	stageKinds  = 3
	engineCount = 2 // the kinds before dynamic each have an engine
)

func kindOfLevel(level int) stageKind { return stageKind(level % stageKinds) }

// nextLevel returns the first level of a kind that is not before the given one.
func nextLevel(level int, kind stageKind) int {
	return level + int(kind-kindOfLevel(level)+stageKinds)%stageKinds
}

// maxShapeElements is the size of the largest value that counts as shape arithmetic without being a shape input. It
// covers lists of dimensions and pads.
const maxShapeElements = 2 * ir.MaxRank

// Target says where a model runs.
type Target struct {
	Device   backend.Driver
	Fallback backend.Driver // runs whatever the device cannot; nil when that is nothing
	Strict   bool           // refuse to send arithmetic to the fallback
	Settings backend.Settings
	Limits   ir.Limits
	Load     ir.Load
	Outputs  ir.OutputChoice // which the source of the model applies
	// Supervisor, if there is one, loads the model, and the plans on the device have a Trace.
	Supervisor Supervisor
	Reason     string // why Device is the CPU, if the caller would have taken a GPU
}

// A partition divides the nodes of one graph among stages.
type partition struct {
	*inlinedGraph
	target          Target
	level           map[*ir.Node]int
	shapeArithmetic map[*ir.Node]bool  // nodes that the planner computes, and no device runs
	fallbackReason  map[*ir.Node]error // why a node is not on the device
	float32Needs    map[*ir.Node]underflow.Need
	widths          map[*ir.Value]backend.Width // of the values that have been compiled, on a backend.HalfEngine
}

// maxInlineRounds keeps partitioning linear where each If that cannot be inlined stops the next from being so. After so
// many rounds, none is inlined.
const maxInlineRounds = 8

// partitionGraph partitions g. It inlines every If, and starts again without inlining those that turn out not to fall
// into one stage that can run.
func partitionGraph(g *ir.Graph, target Target) (*partition, error) {
	notInlined := map[*ir.Node]bool{}
	for round := 0; ; round++ {
		if round == maxInlineRounds {
			for _, n := range g.Nodes {
				notInlined[n] = true
			}
		}

		before := len(notInlined)
		p := &partition{inlinedGraph: inlineIfs(g, notInlined), target: target}
		if err := target.Load.Err(); err != nil {
			return nil, err
		}
		if len(notInlined) > before {
			continue
		}

		p.findShapeArithmetic()
		if err := p.assignLevels(); err != nil {
			return nil, err
		}
		for _, inlined := range p.ifs {
			if !p.isOneStaticStage(inlined.nodes) {
				notInlined[inlined.origin] = true
			}
		}
		if len(notInlined) == before {
			return p, nil
		}
	}
}

// isOneStaticStage reports whether the nodes all lie in one static stage, and some device can run them.
func (p *partition) isOneStaticStage(nodes []*ir.Node) bool {
	for _, n := range nodes {
		unsupported := p.fallbackReason[n] != nil && p.target.Fallback == nil
		if unsupported || p.level[n] != p.level[nodes[0]] || kindOfLevel(p.level[n]) == dynamic {
			return false
		}
	}
	return true
}

// isDynamic reports whether op needs a dynamic stage.
func isDynamic(op ir.Op) bool {
	_, dataDependent := op.(ir.DataDependent)
	_, controlFlow := op.(ir.ControlFlow)
	return dataDependent || controlFlow
}

// isStaticShapeInput reports whether the planner needs the contents of an input. A dynamic stage reads its own at run
// time.
func isStaticShapeInput(op ir.Op, input int) bool {
	return ir.IsShapeInput(op, input) && !isDynamic(op)
}

func isShapeOf(op ir.Op) bool {
	_, ok := op.(ir.ShapeOf)
	return ok
}

func isShapeSized(v *ir.Value) bool { return v.Len() != ir.Unknown && v.Len() <= maxShapeElements }

// findShapeArithmetic marks the nodes that the planner computes. Those are the nodes that are small and follow from
// shapes and constants alone, and the nodes that lead to a shape input from shapes, constants and small integer inputs.
func (p *partition) findShapeArithmetic() {
	p.shapeArithmetic = map[*ir.Node]bool{}
	foldable := map[*ir.Value]bool{} // the planner could compute it
	for _, v := range p.Inputs {
		foldable[v] = isShapeSized(v) && !ir.IsFloat(v.Type)
	}

	for _, n := range p.Nodes {
		canFold := !isDynamic(n.Op)
		fromShapes := canFold
		for _, v := range n.Inputs {
			if v != nil && v.Const == nil && !isShapeOf(n.Op) {
				canFold = canFold && foldable[v]
				fromShapes = fromShapes && p.shapeArithmetic[v.Node]
			}
		}
		for _, v := range n.Outputs {
			foldable[v] = canFold
			fromShapes = fromShapes && (isShapeOf(n.Op) || isShapeSized(v))
		}
		_, isCheck := n.Op.(ir.ShapeCheck) // all its inputs are shape inputs
		p.shapeArithmetic[n] = fromShapes || isCheck
	}

	for _, n := range slices.Backward(p.Nodes) {
		readsContents := p.shapeArithmetic[n] && !isShapeOf(n.Op)
		for i, v := range n.Inputs {
			needed := readsContents || isStaticShapeInput(n.Op, i)
			if needed && v != nil && v.Node != nil && foldable[v] {
				p.shapeArithmetic[v.Node] = true
			}
		}
	}
}

// readyLevel returns the earliest level at which a value can be used. A shape input that is computed from data must
// have been finished by an earlier stage.
func (p *partition) readyLevel(v *ir.Value, asShapeInput bool) int {
	switch {
	case v == nil || v.Node == nil:
		return 0
	case asShapeInput && !p.shapeArithmetic[v.Node]:
		return p.level[v.Node] + 1
	}
	return p.level[v.Node]
}

func (p *partition) assignLevels() error {
	p.level = map[*ir.Node]int{}
	p.fallbackReason = map[*ir.Node]error{}
	entryLevels := map[*inlinedIf]int{}
	for _, n := range p.Nodes {
		if err := p.target.Load.Err(); err != nil {
			return err
		}

		level := 0
		for i, v := range n.Inputs {
			level = max(level, p.readyLevel(v, isStaticShapeInput(n.Op, i)))
		}
		for _, inlined := range p.enclosing[n] {
			if _, ok := entryLevels[inlined]; !ok {
				entryLevels[inlined] = p.entryLevel(inlined)
			}
			level = max(level, entryLevels[inlined])
		}
		p.level[n] = nextLevel(level, p.chooseKind(n, kindOfLevel(level)))
	}
	return nil
}

// entryLevel returns the first level on the device at which the condition and all the inputs of an If are ready. No
// node of its branches comes earlier, so that they can share a stage.
func (p *partition) entryLevel(inlined *inlinedIf) int {
	level := p.readyLevel(inlined.condition, true)
	for _, v := range inlined.inputs {
		level = max(level, p.readyLevel(v, false))
	}
	return nextLevel(level, onDevice)
}

var errBetweenFallbacks = errors.New("it is light, and its inputs are on the CPU")

// chooseKind decides where a node runs, given the kind of the level that its inputs have reached.
func (p *partition) chooseKind(n *ir.Node, reached stageKind) stageKind {
	inputsOnFallback := reached == onFallback && p.target.Fallback != nil
	runsAnywhere := p.shapeArithmetic[n] || isDataMovement(n.Op)
	switch {
	case isDynamic(n.Op):
		return dynamic
	case runsAnywhere && inputsOnFallback:
		return onFallback
	case runsAnywhere:
		return onDevice
	}

	err := p.target.Device.Supports(n, p.target.Settings)
	if err == nil && inputsOnFallback && !p.target.Strict && isLight(n.Op) {
		err = errBetweenFallbacks
	}
	if err != nil {
		p.fallbackReason[n] = err
		return onFallback
	}
	return onDevice
}

// isLight reports whether an op costs less than moving its operands between devices.
func isLight(op ir.Op) bool {
	_, elementwise := ir.ChainOf(op)
	_, computeBound := op.(ir.FlopCounter)
	return elementwise || !computeBound
}

// A stageGraph is the part of a graph that one stage runs.
type stageGraph struct {
	ir.Graph
	kind   stageKind
	checks []*ir.Value // see inlinedGraph.checks
}

// stageGraphs cuts the graph at the levels. Values keep their identity across the cuts.
func (p *partition) stageGraphs() []*stageGraph {
	byLevel := map[int][]*ir.Node{}
	for _, n := range p.Nodes {
		byLevel[p.level[n]] = append(byLevel[p.level[n]], n)
	}

	var stages []*stageGraph
	stageOf := map[*ir.Node]*stageGraph{}
	for _, level := range slices.Sorted(maps.Keys(byLevel)) {
		kind := kindOfLevel(level)
		for i, n := range byLevel[level] {
			if i == 0 || kind == dynamic {
				stages = append(stages, &stageGraph{kind: kind})
			}
			s := stages[len(stages)-1]
			s.Nodes = append(s.Nodes, n)
			stageOf[n] = s
		}
	}

	for _, v := range p.checks {
		stageOf[v.Node].checks = append(stageOf[v.Node].checks, v)
	}
	connectStages(stages, stageOf, p.Outputs)
	return stages
}

// connectStages makes each value that crosses a cut an output of one stage and an input of the other.
func connectStages(stages []*stageGraph, stageOf map[*ir.Node]*stageGraph, graphOutputs []*ir.Value) {
	exported := map[*ir.Value]bool{}
	export := func(v *ir.Value) {
		if v.Node != nil && !exported[v] {
			exported[v] = true
			stageOf[v.Node].Outputs = append(stageOf[v.Node].Outputs, v)
		}
	}
	for _, v := range graphOutputs {
		export(v)
	}

	for _, s := range stages {
		imported := map[*ir.Value]bool{}
		for _, n := range s.Nodes {
			for _, v := range n.Inputs {
				fromOutside := v != nil && v.Const == nil && stageOf[v.Node] != s
				if fromOutside && !imported[v] {
					imported[v] = true
					s.Inputs = append(s.Inputs, v)
					export(v)
				}
			}
		}
	}
}
