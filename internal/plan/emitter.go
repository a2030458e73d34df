package plan

import (
	"cmp"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/pages"
	"github.com/anylane/anylane/tensor"
)

// An emitter collects the steps of a plan and notes when each buffer is in use. It is the operators' backend.Builder.
type emitter struct {
	engine    backend.Engine
	alignment int
	result    *plan
	blocks    []block // until they are placed, a buffer's Index is its place in this list
	recent    []int   // the blocks that have been in use since the last writer began
	label     string
	now       int // counts nodes, from 1
	mostSteps int
	err       error
}

func (e *emitter) begin(label string) { e.label, e.now = label, e.now+1 }

func (e *emitter) aligned(size int) int { return (size + e.alignment - 1) / e.alignment * e.alignment }

func (e *emitter) port(index int, v ir.Info) backend.Operand {
	buffer := &backend.Buffer{Space: backend.InPort, Index: index, Size: v.Len() * ir.ElementSize(v.Type)}
	return backend.Operand{View: ir.Dense(v.Shape), Type: v.Type, Buffer: buffer}
}

// reserve returns dense memory in an arena, which takes no room unless it is touched.
func (e *emitter) reserve(t tensor.Type, shape ir.Shape) backend.Operand {
	size, err := tensor.Size(t, shape...)
	if err != nil {
		e.err = err
	}
	buffer := &backend.Buffer{Index: len(e.blocks), Size: size}
	e.blocks = append(e.blocks, block{Buffer: buffer})
	return backend.Operand{View: ir.Dense(shape), Type: t, Buffer: buffer}
}

// touch notes that the current node uses the operands.
func (e *emitter) touch(operands ...backend.Operand) {
	for _, o := range operands {
		switch {
		case o.Buffer == nil:
		case o.Buffer.Space == backend.InPort:
			e.result.Ports[o.Buffer.Index] = o.Buffer.Size
		case o.Buffer.Space == backend.InArena:
			b := &e.blocks[o.Buffer.Index]
			if !b.recent {
				b.recent = true
				e.recent = append(e.recent, o.Buffer.Index)
			}
			b.first, b.last = cmp.Or(b.first, e.now), e.now
		}
	}
}

// copy emits a copy, unless src is in place already.
func (e *emitter) copy(dst, src backend.Operand) {
	if e.err != nil || dst.Shape.Len() == 0 || dst.Buffer == src.Buffer && dst.Same(src.View) {
		return
	}
	e.touch(dst, src)
	if err := e.engine.Copy(e, dst, src); err != nil {
		e.err = err
	}
}

// Emit implements backend.Builder.
func (e *emitter) Emit(kernel string, work any) {
	e.result.Steps = append(e.result.Steps, backend.Step{Node: e.label, Kernel: kernel, Work: work})
	if len(e.result.Steps) > e.mostSteps && e.err == nil {
		e.err = ir.LimitError("Nodes", e.mostSteps, "the run has %d or more steps", len(e.result.Steps))
	}
}

// Temporary implements backend.Builder.
func (e *emitter) Temporary(t tensor.Type, shape ir.Shape) backend.Operand {
	o := e.reserve(t, shape)
	e.touch(o)
	return o
}

// Constant implements backend.Builder.
func (e *emitter) Constant(t *tensor.Tensor) backend.Operand {
	all := e.result.Constants
	buffer := &backend.Buffer{Space: backend.InConstants, Offset: e.aligned(len(all)), Size: len(t.Bytes())}
	e.result.Constants = pages.Append(append(all, make([]byte, buffer.Offset-len(all))...), t.Bytes()...)
	return backend.Operand{View: ir.Dense(t.Shape()), Type: t.Type(), Buffer: buffer, Const: t}
}

// ToLayout implements backend.Builder.
func (e *emitter) ToLayout(x backend.Operand, l backend.Layout) backend.Operand {
	if x.Buffer == nil || l.Admits(x.View) {
		return x
	}
	arranged := e.Temporary(x.Type, x.Shape)
	e.copy(arranged, x)
	return arranged
}
