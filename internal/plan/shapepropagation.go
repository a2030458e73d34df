package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/ref"
	"github.com/anylane/anylane/tensor"
)

// Shape propagation applies each node's shape rule again, now that the shapes of the inputs are known, and folds the
// shape arithmetic to constants. It goes depth first from the outputs, so that it never enters the branch of an inlined
// If that is not taken.

// propagateShapes gives a concrete shape to every value on which an output or a shape check depends.
func (p *planner) propagateShapes() error {
	// The checks come first, since their errors say more than those of the formulas that they guard.
	for _, id := range p.checks {
		if err := p.inferValue(id); err != nil {
			return err
		}
	}
	for _, id := range p.outputs {
		if err := p.inferValue(id); err != nil {
			return err
		}
		p.result.outputs = append(p.result.outputs, p.byID[id].Info)
	}
	return nil
}

// inferValue works out the shape of a value, and its contents if it is shape arithmetic.
func (p *planner) inferValue(id int) error {
	if id == none {
		return nil
	}
	producer := p.values[id].producer
	if producer == none || p.visited[producer] {
		return nil
	}
	p.visited[producer] = true

	n := &p.nodes[producer]
	if _, ok := n.op.(selectBranch); ok {
		return p.inferTakenBranch(n)
	}
	for _, input := range n.in {
		if err := p.inferValue(input); err != nil {
			return err
		}
	}

	out, err := p.inferNode(n)
	if err != nil {
		return fmt.Errorf("%s: %w", n.label, err)
	}
	for i, info := range out {
		if info.Len() == ir.Unknown {
			return fmt.Errorf("%s: the shape %v of its result is not determined", n.label, info.Shape)
		}
		// The limits are checked before any operator makes tables for the value.
		if err := cmp.Or(p.budget.CheckRank(info.Shape), p.budget.checkBytes(bytesOf(info))); err != nil {
			return fmt.Errorf("%s: %w", n.label, err)
		}
		p.byID[n.out[i]].Info = info
	}
	return nil
}

// inferTakenBranch evaluates the condition of a selectBranch, and makes its output the value of the branch that is
// taken.
func (p *planner) inferTakenBranch(n *node) error {
	if err := p.inferValue(n.in[0]); err != nil {
		return err
	}
	taken, err := isTrue(p.byID[n.in[0]].Const)
	if err != nil {
		return fmt.Errorf("%s: %w", n.label, err)
	}

	selected := n.in[2]
	if taken {
		selected = n.in[1]
	}
	err = p.inferValue(selected)
	p.byID[n.out[0]] = p.byID[selected]
	return err
}

// inputInfos describes the inputs of a node, in memory that the next call reuses.
func (p *planner) inputInfos(n *node) []ir.Info {
	p.infos = p.infos[:0]
	for _, id := range n.in {
		var info ir.Info
		if id != none {
			info = p.byID[id].Info
		}
		p.infos = append(p.infos, info)
	}
	return p.infos
}

// inferNode applies a node's shape rule. For shape arithmetic, it computes the outputs too.
func (p *planner) inferNode(n *node) ([]ir.Info, error) {
	in := p.inputInfos(n)
	out, err := ir.Infer(n.op, in)
	if err != nil || !n.isShapeArithmetic || out[0].Const != nil {
		return out, err
	}
	return p.evaluate(n.op, in...)
}

// evaluate computes an op whose inputs are all known.
func (p *planner) evaluate(op ir.Op, in ...ir.Info) (out []ir.Info, _ error) {
	constants := make([]*tensor.Tensor, len(in))
	for i, v := range in {
		constants[i] = v.Const
	}
	if err := p.budget.checkBytes(p.foldedBytes + ref.PeakBytes(op, in)); err != nil {
		return nil, err
	}

	results, err := ref.EvalCancellable(p.ctx, op, constants...)
	for _, t := range results {
		out = append(out, ir.InfoOf(t))
		p.foldedBytes += float64(len(t.Bytes()))
	}
	return out, err
}

// maxFoldedElements bounds a value that fold computes. It covers a few rows of a mask for a million keys.
const maxFoldedElements = 1 << 22

// fold computes a value that is not shape arithmetic, if it follows from what the planner knows, and reports whether the
// contents are then known. An error is left for the step to meet.
func (p *planner) fold(id int) bool {
	if id == none {
		return true
	}
	v := p.byID[id]
	if v.Const != nil || v.producer == none || v.triedFolding {
		return v.Const != nil
	}
	v.triedFolding = true

	n := &p.nodes[v.producer]
	if _, isRandom := n.op.(ops.Random); isRandom || v.Len() > maxFoldedElements {
		return false
	}
	if slices.ContainsFunc(n.in, func(id int) bool { return !p.fold(id) }) {
		return false
	}
	out, err := p.evaluate(n.op, p.inputInfos(n)...)
	if err != nil {
		return false
	}
	for i, info := range out {
		p.byID[n.out[i]].Info = info
	}
	return true
}
