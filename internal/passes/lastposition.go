package passes

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
)

// This pass slices the last position from some outputs, and hoists each slice up the graph for as long as nothing reads
// the whole value. A decoder's output layer and last MLP then run on one position. It comes before the other passes,
// which see its slices as if the model had them.

const (
	sequenceRank = 3 // [batch, positions, features]
	positionAxis = 1
)

// keepLastPosition returns a model in which the listed outputs have one position.
func keepLastPosition(source *ir.Model, outputs []int) (*ir.Model, error) {
	model := *source
	model.Outputs = slices.Clone(source.Outputs)
	for _, i := range outputs {
		if v := source.Graph.Outputs[i]; !mayHavePositions(v) {
			return nil, fmt.Errorf("output %q is %v, expected [batch, positions, features]", model.Outputs[i].Name, v.Info)
		}
		model.Outputs[i] = withOnePosition(model.Outputs[i])
	}

	b := sliceOutputs(source.Graph, outputs)
	for _, i := range outputs {
		// The rank may not be known yet, and the slice of an empty sequence is empty.
		b.Label = model.Outputs[i].Name
		shape := b.Add(ir.ShapeOf{}, b.Graph.Outputs[i])
		message := fmt.Sprintf("output %q has no last position", b.Label)
		message = strings.ReplaceAll(message, "%", "%%") + ": its slice has shape %v, expected [batch, 1, features]"
		b.Add(ir.ShapeCheck{Relation: ir.Matches, Message: message}, shape, ir.Ints(ir.Unknown, 1, ir.Unknown), shape)
	}
	model.Graph = &b.Graph
	return &model, b.Err
}

func mayHavePositions(v *ir.Value) bool { return v.Unranked || v.Rank() == sequenceRank }

func withOnePosition(port ir.Port) ir.Port {
	if len(port.Shape) != sequenceRank {
		port.Shape, port.Unranked, port.DimNames = ir.UnknownShape(sequenceRank), false, nil
	}
	port.Shape, port.DimNames = slices.Clone(port.Shape), slices.Clone(port.DimNames)
	port.Shape[positionAxis] = 1
	if len(port.DimNames) > 0 {
		port.DimNames[positionAxis] = ""
	}
	return port
}

// A lastSlice stands for the last position of a value along an axis.
type lastSlice struct {
	of   *ir.Value
	axis int
}

// A hoist says how to compute only the last position of a node's output.
type hoist struct {
	axis     int   // of the output
	operands []int // the axis at which to slice each input, or whole
}

// findHoists returns the nodes whose readers all want only the last position, and which can compute that by itself.
func findHoists(g *ir.Graph, outputs []int) map[*ir.Node]hoist {
	reads := map[lastSlice]int{}
	wantedAxis := map[*ir.Value]int{}
	want := func(v *ir.Value, axis int) {
		reads[lastSlice{v, axis}]++
		wantedAxis[v] = axis
	}
	for _, i := range outputs {
		want(g.Outputs[i], positionAxis)
	}

	readers, hoists := g.Readers(), map[*ir.Node]hoist{}
	for _, n := range slices.Backward(g.Nodes) {
		if len(n.Outputs) != 1 {
			continue
		}
		v := n.Outputs[0]
		axis, isWanted := wantedAxis[v]
		if !isWanted || reads[lastSlice{v, axis}] < len(readers[v]) || v.Dim(axis) == 1 {
			continue
		}
		operands := operandAxes(n, axis)
		if operands == nil {
			continue
		}

		hoists[n] = hoist{axis, operands}
		for i, operandAxis := range operands {
			if operandAxis != whole {
				want(n.Inputs[i], operandAxis)
			}
		}
	}
	return hoists
}

// A slicer copies a graph, and adds a node for the last position beside each that is hoisted over. The copy of such a
// node is left with no reader, or with only readers of its shape.
type slicer struct {
	ir.Builder
	copies ir.ValueMap
	sliced map[lastSlice]*ir.Value // by the values of the old graph
}

// sliceOutputs rebuilds g with the last position in place of each listed output. It does not change g.
func sliceOutputs(g *ir.Graph, outputs []int) *ir.Builder {
	requireMemoryFor(g)
	s := &slicer{copies: ir.ValueMap{}, sliced: map[lastSlice]*ir.Value{}}
	for _, v := range g.Inputs {
		s.copies[v] = s.Input(v.Name, v.Like())
	}

	hoists, branchOutputs := findHoists(g, outputs), findBranchOutputs(g, outputs)
	for _, n := range g.Nodes {
		s.Label = n.Name
		op := n.Op
		if branchOutputs[n] != nil {
			op = s.sliceBranches(op.(ir.If), branchOutputs[n])
		}
		for i, v := range s.AddAll(op, s.copies.Lookup(n.Inputs)...) {
			s.copies[n.Outputs[i]] = v
		}
		for _, i := range branchOutputs[n] {
			s.sliced[lastSlice{n.Outputs[i], positionAxis}] = s.copies[n.Outputs[i]]
		}
		if h, isHoisted := hoists[n]; isHoisted && s.Err == nil {
			s.sliced[lastSlice{n.Outputs[0], h.axis}] = s.addHoisted(n, h)
		}
	}

	s.Graph.Outputs = s.copies.Lookup(g.Outputs)
	for _, i := range outputs {
		s.Graph.Outputs[i] = s.last(g.Outputs[i], positionAxis)
	}
	s.Graph.Prune()
	return &s.Builder
}

// copyOf returns what stands for a value of the old graph.
func (s *slicer) copyOf(v *ir.Value) *ir.Value { return s.copies.Lookup([]*ir.Value{v})[0] }

// last returns the last position of a value of the old graph.
func (s *slicer) last(v *ir.Value, axis int) *ir.Value {
	if v.Dim(axis) == 1 {
		return s.copyOf(v)
	}
	key := lastSlice{v, axis}
	if s.sliced[key] == nil {
		s.sliced[key] = s.Add(ops.Slice{}, s.copyOf(v), ir.Ints(-1), ir.Ints[int64](math.MaxInt64), ir.Ints(axis))
	}
	return s.sliced[key]
}

// addHoisted computes the last position of a node's output.
func (s *slicer) addHoisted(n *ir.Node, h hoist) *ir.Value {
	in, slicedOperands := s.copies.Lookup(n.Inputs), 0
	for i, axis := range h.operands {
		if axis != whole {
			in[i] = s.last(n.Inputs[i], axis)
			slicedOperands++
		}
	}

	output := s.copyOf(n.Outputs[0])
	if _, reshapes := n.Op.(ops.Reshaper); reshapes {
		before := s.dimensions(output, 0, h.axis)
		positions := s.dimensions(in[0], h.operands[0], h.operands[0]+1)
		after := s.dimensions(output, h.axis+1, output.Rank())
		return s.Add(ops.Reshape{AllowZero: true}, in[0], s.Add(ops.Concat{}, before, positions, after))
	}
	if slicedOperands > 1 {
		// Slices always broadcast together, even where the operands do not. This check cannot fail, but it keeps the
		// whole node in the graph, and so has the planner apply its shape rule.
		s.Add(ir.ShapeCheck{Relation: ir.AtLeast, Message: "a size is negative"}, s.Add(ir.ShapeOf{}, output), ir.Ints(0))
	}
	return s.Add(n.Op, in...)
}

func (s *slicer) dimensions(v *ir.Value, from, to int) *ir.Value {
	return s.Add(ops.Slice{}, s.Add(ir.ShapeOf{}, v), ir.Ints(from), ir.Ints(to))
}

// findBranchOutputs returns, for each If, those of its outputs that serve only as one of the listed outputs of g. A
// merged decoder is one such If, with a branch for the prompt and another for the tokens after it.
func findBranchOutputs(g *ir.Graph, outputs []int) map[*ir.Node][]int {
	uses := map[*ir.Value]int{}
	g.EachUse(func(v *ir.Value) { uses[v]++ })

	found := map[*ir.Node][]int{}
	for _, i := range outputs {
		v := g.Outputs[i]
		branching, _, isIf := producer[ir.If](v)
		if !isIf || uses[v] > 1 {
			continue
		}
		index := slices.Index(v.Node.Outputs, v)
		if canSlice(branching.Then.Outputs[index]) && canSlice(branching.Else.Outputs[index]) {
			found[v.Node] = append(found[v.Node], index)
		}
	}
	return found
}

func canSlice(v *ir.Value) bool { return v.Unranked || v.Rank() > positionAxis }

func (s *slicer) sliceBranches(op ir.If, outputs []int) ir.Op {
	var branches []*ir.Graph
	for _, branch := range op.Subgraphs() {
		b := sliceOutputs(branch, outputs)
		s.Fail(b.Err)
		branches = append(branches, &b.Graph)
	}
	return op.WithSubgraphs(branches)
}
