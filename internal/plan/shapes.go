package plan

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/pages"
	"github.com/anylane/anylane/internal/ref"
	"github.com/anylane/anylane/tensor"
)

// A plan is a segment's program for one set of input shapes.
type plan struct {
	backend.Program
	outputs []ir.Info // with Const for one that the planner worked out itself
	bytes   float64   // that a run of it takes
	// ownBytes are those of the tables and the values that the plan itself holds.
	ownBytes float64
	use      planUse
	key      []byte
	used     uint64
}

// A value is an ir.Value while it is being planned.
type value struct {
	ir.Info
	producer int             // among the segment's nodes, or -1
	readers  int             // uses of its elements by steps and outputs
	wish     backend.Operand // where it would save a copy; none without a Buffer
	at       backend.Operand // where it is; nowhere yet without a Buffer
}

// A planner makes one plan.
type planner struct {
	*segment
	ctx     context.Context
	meter   *meter
	kept    float64  // bytes of the values that it has worked out itself
	of      []*value // by number; the output of a choice is the very value that was chosen
	visited []bool
	infos   []ir.Info // reused for each node
	writer  writer
	emitter
}

func (s *segment) plan(ctx context.Context, f *frame) (*plan, error) {
	pages.Require(int64(len(s.nodes)) * ir.NodeBytes)
	p := &planner{segment: s, ctx: ctx, meter: &meter{Limits: f.meter.Limits}, of: make([]*value, len(s.values)), visited: make([]bool, len(s.nodes))}
	p.emitter = emitter{engine: s.engine, alignment: s.limits.Alignment, result: new(plan), mostSteps: f.meter.Nodes}
	values := slices.Clone(s.values)
	for i := range values {
		p.of[i] = &values[i]
	}
	for i, from := range s.in {
		typ, shape := f.slots[from].describe()
		if values[i].Info = (ir.Info{Type: typ, Shape: slices.Clone(shape)}); s.keyed[i] {
			values[i].Const = ir.Allocated(f.slots[from].host.Clone())
		}
	}
	// The checks come first, since their errors say more than those of the formulas that they guard.
	for _, id := range s.checks {
		if err := p.resolve(id); err != nil {
			return nil, err
		}
	}
	for _, id := range s.outputs {
		if err := p.resolve(id); err != nil {
			return nil, err
		}
		p.result.outputs = append(p.result.outputs, p.of[id].Info)
	}
	if err := p.lay(); err != nil {
		return nil, err
	}
	var err error
	for i, b := range p.blocks {
		p.blocks[i].room = p.aligned(b.Size) // only now, since an engine may have lowered it
	}
	p.result.Arenas, err = place(p.blocks, s.limits.MaxAllocation)
	p.result.ownBytes = p.kept + float64(len(p.result.Constants))
	p.result.bytes += p.result.ownBytes + s.engine.WorkspaceBytes(&p.result.Program)
	for _, size := range p.result.Arenas {
		p.result.bytes += float64(size)
	}
	for _, v := range p.result.outputs {
		p.result.bytes += bytesOf(v)
	}
	return p.result, cmp.Or(p.meter.fits(p.result.bytes), err)
}

// resolve works out the shape of a value, and its contents if it is shape arithmetic.
func (p *planner) resolve(id int) error {
	if id < 0 || p.values[id].producer < 0 || p.visited[p.values[id].producer] {
		return nil
	}
	p.visited[p.values[id].producer] = true
	n := &p.nodes[p.values[id].producer]
	if _, ok := n.op.(choose); ok {
		return p.decide(n)
	}
	for _, input := range n.in {
		if err := p.resolve(input); err != nil {
			return err
		}
	}
	out, err := p.evaluate(n)
	if err != nil {
		return fmt.Errorf("%s: %w", n.label, err)
	}
	for i, info := range out {
		if info.Len() == ir.Unknown {
			return fmt.Errorf("%s: the shape %v of its result is not determined", n.label, info.Shape)
		}
		// This comes before any operator makes tables for the value.
		if err := cmp.Or(p.meter.CheckRank(info.Shape), p.meter.fits(bytesOf(info))); err != nil {
			return fmt.Errorf("%s: %w", n.label, err)
		}
		p.of[n.out[i]].Info = info
	}
	return nil
}

func (p *planner) decide(n *node) error {
	if err := p.resolve(n.in[0]); err != nil {
		return err
	}
	taken, err := truth(p.of[n.in[0]].Const)
	if err != nil {
		return fmt.Errorf("%s: %w", n.label, err)
	}
	chosen := n.in[2]
	if taken {
		chosen = n.in[1]
	}
	err = p.resolve(chosen)
	p.of[n.out[0]] = p.of[chosen]
	return err
}

// describe returns the inputs of a node, in memory that the next call reuses.
func (p *planner) describe(n *node) []ir.Info {
	p.infos = p.infos[:0]
	for _, id := range n.in {
		if p.infos = append(p.infos, ir.Info{}); id >= 0 {
			p.infos[len(p.infos)-1] = p.of[id].Info
		}
	}
	return p.infos
}

func (p *planner) evaluate(n *node) ([]ir.Info, error) {
	in := p.describe(n)
	out, err := ir.Infer(n.op, in)
	if err != nil || !n.planned || out[0].Const != nil {
		return out, err
	}
	constants := make([]*tensor.Tensor, len(in))
	for i, v := range in {
		constants[i] = v.Const
	}
	if err := p.meter.fits(p.kept + ref.PeakBytes(n.op, in)); err != nil {
		return nil, err
	}
	results, err := ref.EvalCancellable(p.ctx, n.op, constants...)
	for i, t := range results {
		out[i], p.kept = ir.InfoOf(t), p.kept+float64(len(t.Bytes()))
	}
	return out, err
}
