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

// Placement decides which buffer each value is written to, with the aim of eliding copies. Every value is a strided
// view of a buffer. It takes two walks over the nodes.
//
// The first goes backwards and gives values a preferred placement: the place where an output, a concatenation or a pad
// wants them, seen through any transposes and reshapes on the way. The second goes forwards and emits the steps. An
// operator writes to its output's preferred placement if it can; a transpose, slice, reshape or expansion is only a new
// view; and a copy is emitted wherever a value is not yet in the place or the layout in which it is needed.

// placeAndEmit places every live value and emits the steps of the plan.
func (p *planner) placeAndEmit() error {
	outputPorts := p.placePorts()
	p.noteReader(len(p.nodes), p.outputs)

	var live []int // last first
	for i := len(p.nodes) - 1; i >= 0; i-- {
		if n := &p.nodes[i]; p.visited[i] && p.isLive(n) {
			live = append(live, i)
			p.countReaders(n)
			p.noteReader(i, n.in)
			p.propagatePreference(n)
		}
	}

	for _, i := range slices.Backward(live) {
		n := &p.nodes[i]
		p.deviceNode = p.firstNode + i
		p.beginNode(n.label)
		if isDataMovement(n.op) {
			p.lowerMovement(n)
		} else if !p.placeAsView(n) {
			p.emitOperator(i)
		}
		p.noteResidents(n.in)
		p.noteResidents(n.out)
		if p.err != nil {
			return fmt.Errorf("%s: %w", n.label, p.err)
		}
	}

	p.deviceNode = p.firstNode
	p.beginNode("output")
	for i, id := range p.outputs {
		if outputPorts[i].Buffer != nil {
			p.emitCopy(outputPorts[i], p.locate(p.byID[id]))
		}
	}
	return p.err
}

// placePorts puts each input in its port, and has each output prefer its own. It returns the ports of the outputs, with
// no Buffer for an output that is constant, empty or a KV cache.
func (p *planner) placePorts() []backend.Operand {
	p.result.Inputs = p.inputPorts()
	p.result.Ports = make([]int, p.result.Inputs+len(p.out))
	for i, v := range p.byID[:len(p.in)] {
		switch cache := p.cacheInputs[i]; {
		case v.hidesContents: // a generic plan has placed it
		case cache.capacity > 0:
			v.location = cachePort(i, v.Info, cache.cacheLayout)
		default:
			v.location = portOperand(i, v.Info)
		}
	}

	ports := make([]backend.Operand, len(p.outputs))
	for i, id := range p.outputs {
		v := p.byID[id]
		if v.Const != nil || v.Len() == 0 {
			continue
		}
		v.readers++
		if cache := p.result.caches[i]; cache.capacity > 0 {
			p.placeCache(v, p.result.Inputs+i, cache)
		} else {
			ports[i] = portOperand(p.result.Inputs+i, v.Info)
			v.prefer(ports[i])
		}
	}
	return ports
}

// isLive reports whether a node has to run. The readers of its outputs must have been counted.
func (p *planner) isLive(n *node) bool {
	_, selects := n.op.(selectBranch)
	return !selects && slices.ContainsFunc(n.out, func(id int) bool {
		v := p.byID[id]
		return v.readers > 0 && v.Const == nil && v.Len() > 0
	})
}

// prefer sets the preferred placement, unless a later node has done so.
func (v *value) prefer(place backend.Operand) {
	if v.preferred.Buffer == nil {
		v.preferred = place
	}
}

// destination returns the place for a value that is about to be written in a layout no more general than the given one.
// A preferred placement with unusual strides is not worth it when other readers might then need a copy.
func (p *planner) destination(v *value, layout backend.Layout) backend.Operand {
	if v.readers > 1 {
		layout = min(layout, backend.RowStrided)
	}
	if v.preferred.Buffer != nil && !v.isCache && layout.Admits(v.preferred.View) {
		return v.preferred
	}
	return p.newBuffer(v.storedType(), v.Shape)
}

// countReaders counts a node as a reader of its inputs. Where an operator cannot read any strides and its input is a
// view, that input prefers a dense buffer, which the node behind the view may be able to write directly.
func (p *planner) countReaders(n *node) {
	for i, id := range n.in {
		if id == none || ir.IsShapeInput(n.op, i) {
			continue
		}
		v := p.byID[id]
		v.readers++

		needsLayout := !isDataMovement(n.op) && n.inputLayout(i) < backend.Strided
		if needsLayout && v.preferred.Buffer == nil && p.isView(v) {
			v.preferred = p.newBuffer(v.storedType(), v.Shape)
		}
	}
}

func (p *planner) isView(v *value) bool {
	if v.producer == none {
		return false
	}
	_, ok := p.nodes[v.producer].op.(ir.Viewer)
	return ok
}

// propagatePreference passes the preferred placement of a node's output on to its inputs, if it only moves data.
func (p *planner) propagatePreference(n *node) {
	out := p.byID[n.out[0]]
	switch op := n.op.(type) {
	case ops.Concat:
		out.preferred = p.destination(out, backend.Strided)
		p.eachConcatPart(op, n, out.preferred, (*value).prefer)
	case ops.Pad:
		out.preferred = p.destination(out, backend.Strided)
		x := p.byID[n.in[0]]
		_, interior := padInterior(op, p.inputInfos(n), ir.Dense(x.Shape), out.preferred.View)
		if slices.Equal(interior.Shape, x.Shape) { // no negative pad crops it
			x.prefer(out.preferred.With(interior))
		}
	case imageops.ToStrided:
		out.preferred = p.destination(out, backend.Dense)
		rows := op.Rows(out.preferred.View, p.inputInfos(n))
		p.byID[n.in[0]].prefer(out.preferred.With(rows))
	case ops.Transpose:
		if out.preferred.Buffer != nil {
			inverse := ir.InversePermutation(op.Resolve(out.Rank()))
			p.byID[n.in[0]].prefer(out.preferred.With(out.preferred.Permute(inverse)))
		}
	case ops.Reshaper:
		x := p.byID[n.in[0]]
		if place, ok := beforeReshape(out.preferred, x.Shape); ok {
			x.prefer(place)
		}
	}
}

// beforeReshape returns the preferred placement of a reshape's output in the shape of its input, if strides can say
// that.
func beforeReshape(preferred backend.Operand, shape ir.Shape) (backend.Operand, bool) {
	if preferred.Buffer == nil {
		return preferred, false
	}
	view, ok := preferred.Reshape(shape)
	return preferred.With(view), ok
}

// locate returns where a value is. A value that only the planner knows becomes a constant of the plan.
func (p *planner) locate(v *value) backend.Operand {
	switch {
	case v.Len() == 0:
		return backend.Operand{View: ir.Dense(v.Shape), Type: v.Type}
	case v.location.Buffer == nil:
		v.location = p.Constant(v.Const)
	}
	return v.location
}

// inLayout returns a value in a layout. If that takes a copy, the copy serves later readers too.
func (p *planner) inLayout(v *value, layout backend.Layout) backend.Operand {
	operand := p.locate(v)
	if v.Len() > 0 && !layout.Admits(operand.View) {
		v.location = p.destination(v, layout)
		p.emitCopy(v.location, operand)
		operand = v.location
	}
	if !v.hidesContents {
		operand.Const = v.Const
	}
	return operand
}

// emitOperator has the engine emit the steps of the node of an index, which computes.
func (p *planner) emitOperator(index int) {
	n := &p.nodes[index]
	in, out := p.placeOperands(index)
	first := len(p.result.Steps)
	var operation Operation
	if p.isTraced { // an operator may overwrite its operands
		operation = newOperation(n.op, in, out)
	}
	if err := n.operator.Plan(&p.stepBuilder, in, out); err != nil {
		p.err = err
	}
	p.traceSteps(first, operation)

	steps := p.result.Steps[first:]
	if len(steps) > 0 {
		steps[len(steps)-1].Flops = ir.Flops(n.op, p.inputInfos(n), out[0].Shape)
	}
	// A reference kernel allocates outside the arena, but only while its step runs.
	if slices.ContainsFunc(steps, func(s backend.Step) bool { return s.Kernel == backend.ReferenceKernel }) {
		p.result.runBytes = max(p.result.runBytes, ref.PeakBytes(n.op, p.inputInfos(n)))
	}

	p.fuseSteps(n, first)
}

// placeOperands brings the inputs of an operator into the layouts that it reads, and places its outputs.
func (p *planner) placeOperands(index int) (in, out []backend.Operand) {
	n := &p.nodes[index]
	operands := make([]backend.Operand, len(n.in)+len(n.out))
	in, out = operands[:len(n.in):len(n.in)], operands[len(n.in):]
	for i, id := range n.in {
		if id == none {
			continue
		}
		v := p.byID[id]
		if ir.IsShapeInput(n.op, i) || n.inputLayout(i) == backend.Prepacked {
			in[i] = backend.Operand{View: ir.Dense(v.Shape), Type: v.Type, Const: v.Const}
			continue
		}
		if v.isHalfCache() && !ops.ReadsCache(n.op, i) {
			p.widenCache(v)
		}
		in[i] = p.inLayout(v, n.inputLayout(i))
	}

	for i, id := range n.out {
		v := p.byID[id]
		switch {
		case v.isCache:
			v.location = v.preferred
		case i == 0 && p.canOverwrite(index, in):
			v.location = in[0].With(in[0].View)
		case v.Len() > 0:
			v.location = p.destination(v, n.operator.OutputLayout)
		}
		out[i] = p.locate(v)
	}
	p.markUsed(operands...)
	return in, out
}
