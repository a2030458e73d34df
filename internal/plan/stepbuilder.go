package plan

import (
	"cmp"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/pages"
	"github.com/anylane/anylane/tensor"
)

// A stepBuilder collects the steps of a plan and records the live range of each buffer. It is the backend.Builder that
// operators are given. After a failure it keeps the error, which the planner checks once for each node.
type stepBuilder struct {
	engine    backend.Engine
	alignment int
	maxSteps  int
	result    *plan
	err       error

	liveRanges []liveRange // until offsets are assigned, a buffer's Index is its index in this list
	recent     []int       // the live ranges that have been used since the previous operator began; see fuseSteps

	label    string // of the current node
	position int    // of the current node in the order of execution, from 1
	// deviceNode is the index of the current node in DeviceNodes, for a trace.
	deviceNode int
}

func (b *stepBuilder) beginNode(label string) {
	b.label = label
	b.position++
}

func (b *stepBuilder) aligned(size int) int {
	return (size + b.alignment - 1) / b.alignment * b.alignment
}

// portOperand returns the dense memory of an input or an output of the stage.
func portOperand(index int, v ir.Info) backend.Operand {
	buffer := &backend.Buffer{Space: backend.InPort, Index: index, Size: v.Len() * ir.ElementSize(v.Type)}
	return backend.Operand{View: ir.Dense(v.Shape), Type: v.Type, Buffer: buffer}
}

// newBuffer returns dense memory in an arena. It takes no space there unless it is passed to markUsed.
func (b *stepBuilder) newBuffer(t tensor.Type, shape ir.Shape) backend.Operand {
	size, err := tensor.Size(t, shape...)
	if err != nil {
		b.err = err
	}
	buffer := &backend.Buffer{Index: len(b.liveRanges), Size: size}
	b.liveRanges = append(b.liveRanges, liveRange{Buffer: buffer})
	return backend.Operand{View: ir.Dense(shape), Type: t, Buffer: buffer}
}

// markUsed extends the live ranges of the operands to the current node.
func (b *stepBuilder) markUsed(operands ...backend.Operand) {
	for _, o := range operands {
		switch {
		case o.Buffer == nil:
		case o.Buffer.Space == backend.InPort:
			b.result.Ports[o.Buffer.Index] = o.Buffer.Size
		case o.Buffer.Space == backend.InArena:
			r := &b.liveRanges[o.Buffer.Index]
			if !r.recent {
				r.recent = true
				b.recent = append(b.recent, o.Buffer.Index)
			}
			r.first, r.last = cmp.Or(r.first, b.position), b.position
		}
	}
}

// emitCopy emits a copy, unless src is in place already.
func (b *stepBuilder) emitCopy(dst, src backend.Operand) {
	if b.err != nil || dst.Shape.Len() == 0 {
		return
	}
	if dst.Buffer == src.Buffer && dst.Same(src.View) {
		return
	}

	b.markUsed(dst, src)
	first := len(b.result.Steps)
	if err := b.engine.Copy(b, dst, src); err != nil {
		b.err = err
	}
	if b.result.trace != nil {
		b.traceSteps(first, Operation{IsCopy: true, In: []backend.Operand{src}, Out: []backend.Operand{dst}})
	}
}

// Emit implements backend.Builder.
func (b *stepBuilder) Emit(kernel string, work any) {
	b.result.Steps = append(b.result.Steps, backend.Step{Node: b.label, Kernel: kernel, Work: work})
	if len(b.result.Steps) > b.maxSteps && b.err == nil {
		b.err = ir.LimitError("Nodes", b.maxSteps, "the run has %d or more steps", len(b.result.Steps))
	}
}

// Temporary implements backend.Builder.
func (b *stepBuilder) Temporary(t tensor.Type, shape ir.Shape) backend.Operand {
	o := b.newBuffer(t, shape)
	b.markUsed(o)
	return o
}

// Constant implements backend.Builder.
func (b *stepBuilder) Constant(t *tensor.Tensor) backend.Operand {
	all := b.result.Constants
	buffer := &backend.Buffer{Space: backend.InConstants, Offset: b.aligned(len(all)), Size: len(t.Bytes())}
	all = append(all, make([]byte, buffer.Offset-len(all))...)
	b.result.Constants = pages.Append(all, t.Bytes()...)
	return backend.Operand{View: ir.Dense(t.Shape()), Type: t.Type(), Buffer: buffer, Const: t}
}

// ToLayout implements backend.Builder.
func (b *stepBuilder) ToLayout(x backend.Operand, l backend.Layout) backend.Operand {
	if x.Buffer == nil || l.Admits(x.View) {
		return x
	}
	dense := b.Temporary(x.Type, x.Shape)
	b.emitCopy(dense, x)
	return dense
}
