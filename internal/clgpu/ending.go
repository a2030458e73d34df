package clgpu

import (
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// An ending is how a kernel that includes tail.cl disposes of a job's results. If they are in parts, or the tail cannot
// be walked like them, the kernel only stores them and the tail runs by itself.
type ending struct {
	spec   spec
	spares []*function
	tail   *tail
	out    []backend.Operand // the tail's operands, as [batch..., rows, columns]
	parts  *sums             // nil if the kernel applies the job's tail
}

// ending completes the spec of a kernel whose job has so many axes of batch. Each of the splits is one more, in front.
func (p *product) ending(b emitter, s spec, j job, batch, splits int) ending {
	plain := plainTail(tensor.Float32, headInput)
	whole, bare := s, s
	whole.tail, bare.tail = p.tail.spec(j.operands), plain.spec([]backend.Operand{{Type: tensor.Float32}})
	e, last := ending{spec: whole, tail: p.tail}, len(j.head)-1
	if p.leastRows > 0 && (p.splittable || p.tail.variesByRow(j.operands, batch)) {
		e.spares = []*function{p.function(whole), p.function(bare), p.function(elementwiseSpec(p.tail, j.operands, true))}
	}
	out, walkable := flattenAll(j.operands, batch, last)
	if e.out = out; walkable && splits == 1 && slices.Equal(j.head, j.operands[0].Shape) {
		return e
	}
	parts := b.Temporary(tensor.Float32, slices.Concat(ir.Shape{splits}, j.head))
	e.parts = &sums{parts.With(ir.Dense(j.head)), splits, j.head.Len()}
	e.spec, e.tail = bare, plain
	if e.out, _ = flattenAll([]backend.Operand{e.parts.Operand}, batch, last); splits > 1 {
		e.out, _ = flattenAll([]backend.Operand{parts}, 1+batch, 1+last)
	}
	return e
}

// variesByRow reports whether some input is other than a constant for each column, and so may broadcast in another way
// when the shapes change.
func (t *tail) variesByRow(operands []backend.Operand, batch int) bool {
	inMemory := slices.DeleteFunc(slices.Clone(t.inputs), func(in tailInput) bool { return in.kind != memoryInput })
	for i, o := range operands[1:] {
		if stride, ok := o.MergedStride(batch, len(o.Shape)-1); !inMemory[i].constant || !ok || stride != 0 {
			return true
		}
	}
	return false
}

// finish runs the tail, if the kernel has not.
func (p *product) finish(b emitter, name string, j job, e ending) {
	if e.parts != nil {
		p.elementwise(b, name, p.tail, j.operands, e.parts)
	}
}
