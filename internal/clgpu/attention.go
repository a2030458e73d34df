package clgpu

import (
	"fmt"
	"slices"
	"sync"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// These are fixed by attention.cl.
const (
	attentionGroup       = 128
	attentionQueries     = 32
	attentionColumns     = 64
	attentionLocalMemory = 16 * (64*9 + 64*17 + 16*9)
)

// mostAttentionParts is the widest head, in 32s, whose queries and sums fit a work-item's registers on tensor cores.
const mostAttentionParts = 4

// leastQueries is the fewest for which one fused kernel beats three. With fewer, as in decoding, its work-groups are
// mostly padding and too few to fill a device.
const leastQueries = 8

// An attention is a prepared ops.Attention. It runs as one kernel on a GPU that takes tiles, and otherwise as two
// products around a softmax.
type attention struct {
	op             ops.Attention
	scores, values product
	spares         []*function
	sparing        sync.Once
}

func (d *Driver) lowerAttention(op ops.Attention, n *ir.Node, wide bool) (preparer, error) {
	in := n.Infos()
	t, err := d.checkedTail(op.Scores, append([]ir.Info{{Type: in[0].Type}}, in[3:]...), true, productArgumentBytes+16)
	if err != nil {
		return nil, err
	}
	return func(e *engine) (backend.Operator, error) {
		rows, plain := ir.Shape{in[0].Dim(-2)}, plainTail(in[0].Type, headInput)
		a := &attention{op: op, scores: e.newProduct(n, t, rows), values: e.newProduct(n, plain, rows)}
		a.scores.exact, a.values.exact = true, true
		a.scores.wide, a.values.wide = wide, wide
		reads := append([]backend.Layout{backend.InnerContiguous, backend.Strided, backend.Strided}, t.reads()...)
		return backend.Operator{InputLayouts: reads, OutputLayout: backend.InnerContiguous, Plan: a.plan}, nil
	}, nil
}

func (a *attention) plan(b backend.Builder, in, out []backend.Operand) error {
	weights, err := a.op.Probabilities(backend.Infos(in))
	if err != nil {
		return err
	}
	e, shape, rank := a.scores.engine, weights.Shape, len(weights.Shape)
	e.settle(out[0], true)
	fusible := e.family.rules[0].tiled() && largestGroup(&e.device.Info) >= attentionGroup &&
		e.device.LocalMemory >= attentionLocalMemory
	if fusible && a.scores.leastRows > 0 {
		a.sparing.Do(func() {
			var both script
			if a.fused(&both, shape, in, out[0]); a.scores.leastRows < leastQueries {
				_ = a.apart(&both, shape, in, out[0]) // it cannot fail for shapes that the rule has accepted
			}
			a.spares = both.functions()
		})
		b = sparing{b, a.spares}
	}
	queries, keys := in[0].Info().Dim(-2), in[1].Info().Dim(-1)
	stretched := queries != shape[rank-2] || keys != shape[rank-1] // by a mask, from 1
	if fusible && queries >= leastQueries && keys > 0 && !stretched {
		a.fused(b, shape, in, out[0])
		return nil
	}
	return a.apart(b, shape, in, out[0])
}

// sparing is a builder that adds spares to every launch.
type sparing struct {
	backend.Builder
	spares []*function
}

func (s sparing) Emit(kernel string, work any) {
	l := work.(*launch)
	l.spares = slices.Concat(l.spares, s.spares)
	s.Builder.Emit(kernel, l)
}

func (a *attention) apart(b emitter, shape ir.Shape, in []backend.Operand, out backend.Operand) error {
	e, weights := a.scores.engine, b.Temporary(out.Type, shape)
	if shape.Len() > 0 {
		scores := b.Temporary(tensor.Float32, shape)
		e.settle(scores, false)
		e.settle(weights, !a.values.wide)
		if err := a.scores.multiply(b, slices.Concat(in[:2], in[3:]), scores); err != nil {
			return err
		}
		e.softmax(b, ops.Softmax{Axis: -1}, a.op.ZeroNaN, weights, scores)
	}
	return a.values.multiply(b, []backend.Operand{weights, in[2]}, out)
}

func (a *attention) fused(b emitter, shape ir.Shape, in []backend.Operand, out backend.Operand) {
	e, t, batch := a.scores.engine, a.scores.tail, out.Shape[:len(out.Shape)-2]
	batched := func(o backend.Operand) backend.Operand {
		return o.With(o.Broadcast(slices.Concat(batch, o.Shape[len(o.Shape)-2:])))
	}
	operands := t.list(out, slices.Concat(batch, shape[len(shape)-2:]), in[3:])
	s := spec{kernel: "attention", tail: t.spec(operands)}
	s = s.role('Q', stored(in[0])).role('K', stored(in[1])).role('V', stored(in[2]))
	queries, columns := attentionQueries, attentionColumns
	parts := max(1, ceilDiv(max(in[0].Info().Dim(-1), in[2].Info().Dim(-1)), 32))
	halves := isHalf(in[0]) && isHalf(in[1]) && isHalf(in[2]) && !a.values.wide
	if halves && parts <= mostAttentionParts && e.onCores() {
		s = spec{kernel: "attention_tensor", defines: fmt.Sprint("WEIGHT_SPACE=local PARTS=", parts), tail: s.tail}
		queries, columns = attentionGroup, 32*parts
	}
	all := append([]backend.Operand{batched(in[0]), transposed(batched(in[1])), batched(in[2])}, operands...)
	slabs(coalesce(all, 2), func(slab []backend.Operand) {
		q, v := slab[0], slab[2]
		size := append(q.Shape[:2:2], ceilDiv(q.Shape[2], queries), ceilDiv(v.Shape[3], columns))
		l := e.launch(s, size.Len()*attentionGroup)
		l.group, l.exact = attentionGroup, true
		l.vector(size...)
		aligned := flag(inQuads(q.View)) | flag(inQuads(slab[1].View))<<1 | flag(inQuads(v.View))<<2
		l.ints(q.Shape[2], v.Shape[2], q.Shape[3], v.Shape[3], flag(a.op.ZeroNaN), aligned)
		for _, o := range slab[:3] {
			l.strided(o)
		}
		t.pass(l, slab[3:], inQuads(slab[3].View))
		b.Emit(s.kernel, l)
	})
}
