package plan

import (
	"fmt"
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/imageops"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/ref"
)

// lay decides where each value lives and emits the steps, in two walks.
//
// The first goes backwards and gives values a wish: the place where an output, a concatenation or a pad wants them,
// seen through any transposes and reshapes on the way. The second goes forwards. An operator writes to its output's
// wish if it can; a transpose, slice, reshape or expansion is only a new view; and a copy is emitted wherever a value
// is not yet where, or in the layout in which, it is needed.
func (p *planner) lay() error {
	p.result.Inputs, p.result.Ports = len(p.in), make([]int, len(p.in)+len(p.out))
	for i := range p.in {
		p.of[i].at = p.port(i, p.of[i].Info)
	}
	ports := make([]backend.Operand, len(p.outputs))
	for i, id := range p.outputs {
		if v := p.of[id]; v.Const == nil && v.Len() > 0 {
			ports[i] = p.port(len(p.in)+i, v.Info)
			v.readers++
			v.prefer(ports[i])
		}
	}
	var live []*node
	for i := len(p.nodes) - 1; i >= 0; i-- {
		if n := &p.nodes[i]; p.visited[i] && p.isLive(n) {
			live = append(live, n)
			p.wishFor(n)
		}
	}
	for _, n := range slices.Backward(live) {
		if p.begin(n.label); moves(n.op) {
			p.move(n)
		} else {
			p.operate(n)
		}
		if p.err != nil {
			return fmt.Errorf("%s: %w", n.label, p.err)
		}
	}
	p.begin("output")
	for i, id := range p.outputs {
		if ports[i].Buffer != nil {
			p.copy(ports[i], p.locate(p.of[id]))
		}
	}
	return p.err
}

func (p *planner) isLive(n *node) bool {
	_, chosen := n.op.(choose)
	return !chosen && slices.ContainsFunc(n.out, func(id int) bool {
		v := p.of[id]
		return v.readers > 0 && v.Const == nil && v.Len() > 0
	})
}

func (v *value) prefer(place backend.Operand) {
	if v.wish.Buffer == nil {
		v.wish = place
	}
}

// home returns the place for a value that is about to be written in a layout no more general than the given one. An
// unusual wish is not worth it when other readers might need a copy.
func (p *planner) home(v *value, writes backend.Layout) backend.Operand {
	if v.readers > 1 {
		writes = min(writes, backend.RowStrided)
	}
	if v.wish.Buffer != nil && writes.Admits(v.wish.View) {
		return v.wish
	}
	return p.reserve(v.Type, v.Shape)
}

// wishFor counts what a node reads, and passes the wish for its output on to its inputs.
func (p *planner) wishFor(n *node) {
	for i, id := range n.in {
		if id < 0 || ir.IsShapeInput(n.op, i) {
			continue
		}
		v := p.of[id]
		v.readers++
		if !moves(n.op) && n.reads(i) < backend.Strided && v.producer >= 0 && v.wish.Buffer == nil {
			if _, viewed := p.nodes[v.producer].op.(ir.Viewer); viewed {
				v.wish = p.reserve(v.Type, v.Shape)
			}
		}
	}
	out := p.of[n.out[0]]
	switch op := n.op.(type) {
	case ops.Concat:
		out.wish = p.home(out, backend.Strided)
		p.parts(op, n, out.wish, (*value).prefer)
	case ops.Pad:
		out.wish = p.home(out, backend.Strided)
		x := p.of[n.in[0]]
		if _, interior := padded(op, p.describe(n), ir.Dense(x.Shape), out.wish.View); slices.Equal(interior.Shape, x.Shape) {
			x.prefer(out.wish.With(interior))
		}
	case imageops.ToStrided:
		out.wish = p.home(out, backend.Dense)
		p.of[n.in[0]].prefer(out.wish.With(op.Rows(out.wish.View, p.describe(n))))
	case ops.Transpose:
		if out.wish.Buffer != nil {
			p.of[n.in[0]].prefer(out.wish.With(out.wish.Permute(ir.InversePermutation(op.Resolve(out.Rank())))))
		}
	case ops.Reshaper:
		if wish, ok := unshaped(out.wish, p.of[n.in[0]].Shape); ok {
			p.of[n.in[0]].prefer(wish)
		}
	}
}

// unshaped returns a wish as it applies to the value before a reshape.
func unshaped(wish backend.Operand, shape ir.Shape) (backend.Operand, bool) {
	if wish.Buffer == nil {
		return wish, false
	}
	view, ok := wish.Reshape(shape)
	return wish.With(view), ok
}

// locate returns where a value is. One that only the planner knows becomes a constant of the plan.
func (p *planner) locate(v *value) backend.Operand {
	switch {
	case v.Len() == 0:
		return backend.Operand{View: ir.Dense(v.Shape), Type: v.Type}
	case v.at.Buffer == nil:
		v.at = p.Constant(v.Const)
	}
	return v.at
}

// read returns a value in a layout. A copy that this takes serves later readers too.
func (p *planner) read(v *value, layout backend.Layout) backend.Operand {
	at := p.locate(v)
	if v.Len() > 0 && !layout.Admits(at.View) {
		v.at = p.home(v, layout)
		p.copy(v.at, at)
		at = v.at
	}
	at.Const = v.Const
	return at
}

func (p *planner) operate(n *node) {
	operands := make([]backend.Operand, len(n.in)+len(n.out))
	in, out := operands[:len(n.in):len(n.in)], operands[len(n.in):]
	for i, id := range n.in {
		switch {
		case id < 0:
		case ir.IsShapeInput(n.op, i) || n.reads(i) == backend.Prepacked:
			in[i] = backend.Operand{View: ir.Dense(p.of[id].Shape), Type: p.of[id].Type, Const: p.of[id].Const}
		default:
			in[i] = p.read(p.of[id], n.reads(i))
		}
	}
	for i, id := range n.out {
		if v := p.of[id]; v.Len() > 0 {
			v.at = p.home(v, n.operator.OutputLayout)
		}
		out[i] = p.locate(p.of[id])
	}
	p.touch(operands...)
	first := len(p.result.Steps)
	if err := n.operator.Plan(&p.emitter, in, out); err != nil {
		p.err = err
	}
	if len(p.result.Steps) > first {
		p.result.Steps[len(p.result.Steps)-1].Flops = ir.Flops(n.op, p.describe(n), out[0].Shape)
	}
	if slices.ContainsFunc(p.result.Steps[first:],
		func(s backend.Step) bool { return s.Kernel == backend.ReferenceKernel }) {
		p.result.bytes = max(p.result.bytes, ref.PeakBytes(n.op, p.describe(n)))
	}
	p.join(n, first)
}
