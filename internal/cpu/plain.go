package cpu

import (
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ref"
	"github.com/anylane/anylane/tensor"
)

// A plainStep runs a node through package ref: on one thread, and with allocations.
type plainStep struct {
	op      ir.Op
	in, out []backend.Operand
}

// plain returns the Plan of an operator whose operands are Dense.
func plain(op ir.Op) func(b backend.Builder, in, out []backend.Operand) error {
	return func(b backend.Builder, in, out []backend.Operand) error {
		b.Emit(backend.Plain, &plainStep{op, in, out})
		return nil
	}
}

// plainly is the way out for a tuned operator that meets shapes which it does not handle.
func (e *engine) plainly(b backend.Builder, op ir.Op, in []backend.Operand, out backend.Operand) error {
	arranged := make([]backend.Operand, len(in))
	for i, o := range in {
		arranged[i] = b.Arrange(o, backend.Dense)
	}
	return e.through(b, out, backend.Dense, func(out backend.Operand) error {
		return plain(op)(b, arranged, []backend.Operand{out})
	})
}

// through lets write fill out, by way of a temporary if out does not have the layout that it needs.
func (e *engine) through(
	b backend.Builder, out backend.Operand, l backend.Layout, write func(backend.Operand) error,
) error {
	if l.Admits(out.View) {
		return write(out)
	}
	temporary := b.Temporary(out.Type, out.Shape)
	if err := write(temporary); err != nil {
		return err
	}
	return e.Copy(b, out, temporary)
}

func (s *state) dense(o backend.Operand) []byte {
	if o.Buffer == nil {
		return nil
	}
	width := ir.Width(o.Type)
	return s.bytes(o.Buffer)[o.Offset*width:][:o.Shape.Len()*width]
}

func (p *plainStep) run(s *state) error {
	in := make([]*tensor.Tensor, len(p.in))
	for i, o := range p.in {
		if in[i] = o.Const; o.Const == nil && o.Type != 0 {
			in[i] = ir.Allocated(tensor.OfBytes(o.Type, s.dense(o), o.Shape...))
		}
	}
	out, err := ref.Await(s.ctx, p.op, in...)
	for i, t := range out {
		copy(s.dense(p.out[i]), t.Bytes())
	}
	return err
}
