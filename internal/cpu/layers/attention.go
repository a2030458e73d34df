package layers

import (
	"math"
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/elementwise"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// This file has what the two kernels for softmax(f(Q·K))·V (Vaswani et al., 2017) share: the operands, and the keys that a
// query sees. Offsets and lengths are read in each run. Nothing that decides the order of a sum depends on how many keys the
// operands have room for, so that the capacity of a KV cache changes no result.

// The most queries of a head that go to the decoding kernel. Its arithmetic is slower than a GEMM's, but it packs nothing.
// Grouped attention gains more from that, since it has few heads of keys, which every thread would pack again.
const (
	mostDecodedQueries        = 4
	mostGroupedDecodedQueries = 16
)

// An attention is a node's operands for one set of shapes. A head is one of keys and values, in any entry of the batch.
type attention struct {
	op                      ops.Attention
	q, out                  backend.Operand // [heads..., group, queries, size]
	k, v                    backend.Operand // [heads..., keys, size]
	offsets, lengths, sinks backend.Operand
	scoring

	heads, headsPerEntry int
	group, queries, keys int
	depth, width         int // the size of a key, and of a value
}

// CanAttend reports whether Attention takes a node.
func CanAttend(op ops.Attention, n *ir.Node) bool {
	return len(op.Scores.Links) == 0 || elementwise.CanCompile(op.Scores, scoreInputs(n))
}

// Attention prepares an ops.Attention. Its keys and values may be halves.
func Attention(e *task.Engine, n *ir.Node) backend.Operator {
	op := n.Op.(ops.Attention)
	formula := newScoreFormula(op.Scores, scoreInputs(n))

	plan := func(b backend.Builder, in, out []backend.Operand) error {
		keys, depth, width := in[2].Info().Dim(-2), in[0].Info().Dim(-1), out[0].Shape.Dim(-1)
		if keys == 0 || depth == 0 || float64(keys)*float64(queryBlock+depth+width) > math.MaxInt/8 { // no scratch holds that
			return e.PlanReference(b, op, in, out[0])
		}
		a := newAttention(op, in, out[0])
		a.scoring = formula.bind(b, ops.ScoreOperands(in), func(o backend.Operand) backend.Operand { return a.byGroup(o, keys) })
		if a.suitsDecoding(e) {
			emitDecoding(e, b, a)
		} else {
			emitPrompt(e, b, a)
		}
		return nil
	}

	reads := make([]backend.Layout, ops.AttentionScoreInputs)
	copy(reads, []backend.Layout{backend.InnerContiguous, backend.Strided, backend.Strided})
	reads = append(reads, formula.layouts...)
	return backend.Operator{InputLayouts: reads, OutputLayout: backend.InnerContiguous, Plan: plan}
}

func newAttention(op ops.Attention, in []backend.Operand, out backend.Operand) *attention {
	in = append(slices.Clip(in), make([]backend.Operand, ops.AttentionScoreInputs)...) // the optional ones may be left off
	q, k, v := in[ops.AttentionQueries], in[ops.AttentionKeys], in[ops.AttentionValues]
	a := &attention{
		op: op, offsets: in[ops.AttentionOffsets], lengths: in[ops.AttentionLengths], sinks: in[ops.AttentionSinks],
		group: 1, queries: out.Shape.Dim(-2), keys: v.Shape.Dim(-2), depth: q.Shape.Dim(-1), width: out.Shape.Dim(-1),
	}

	stack := slices.Clone(out.Shape[:len(out.Shape)-2])
	a.headsPerEntry = stack.Len()
	if op.Grouped {
		a.headsPerEntry, a.group = k.Shape[1], stack[1]/k.Shape[1]
		stack[1] = a.headsPerEntry
	}
	a.heads = stack.Len()

	stack = slices.Clip(stack)
	a.k = task.MoveToEnd(k.With(k.Broadcast(append(stack, a.depth, a.keys))), len(stack))
	a.v = v.With(v.Broadcast(append(stack, a.keys, a.width)))
	a.q, a.out = a.byGroup(q, a.depth), a.byGroup(out, a.width)
	return a
}

// byGroup broadcasts an operand that has a row for each query, and gives it the axis of the group.
func (a *attention) byGroup(o backend.Operand, columns int) backend.Operand {
	axis := len(a.v.Shape) - 2
	shape := append(slices.Clone(a.v.Shape[:axis]), a.queries, columns)
	if a.group == 1 {
		return o.With(o.Broadcast(shape).Unsqueeze(axis))
	}

	shape[1] *= a.group
	view := o.Broadcast(shape).Unsqueeze(axis)
	view.Shape[1], view.Shape[axis] = a.headsPerEntry, a.group
	view.Strides[1], view.Strides[axis] = a.group*view.Strides[1], view.Strides[1]
	return o.With(view)
}

// suitsDecoding chooses the kernel. For grouped attention that depends on nothing which a KV cache can change.
func (a *attention) suitsDecoding(e *task.Engine) bool {
	if a.op.Grouped {
		return a.queries <= mostGroupedDecodedQueries
	}
	return a.queries <= mostDecodedQueries && isReadInPlace(e, &a.k) && isReadInPlace(e, &a.v)
}

// A keyRange is the keys from first to before end. It is empty unless end is the greater.
type keyRange struct{ first, end int }

func (r keyRange) count() int { return max(r.end-r.first, 0) }

func (r keyRange) within(outer keyRange) keyRange {
	first := min(max(r.first, outer.first), outer.end)
	return keyRange{first, max(min(r.end, outer.end), first)}
}

// A visibility says which keys the queries of one entry of the batch see in this run. Both ends of the range only ever move
// on from one query to the next.
type visibility struct {
	*attention
	offset, length int64
}

func (a *attention) visibilityOf(w *task.Worker, entry int) visibility {
	offsets, lengths := task.Elements[int64](w, a.offsets), task.Elements[int64](w, a.lengths)
	return visibility{a, ops.ForEntry(offsets, entry, 0), ops.ForEntry(lengths, entry, int64(a.keys))}
}

// seenBy returns the keys that a query sees.
func (v visibility) seenBy(query int) (r keyRange) {
	r.first, r.end = v.op.KeyRange(query, v.offset, v.length, v.keys)
	return r
}

// seenByAny returns the keys that any of a run of queries sees.
func (v visibility) seenByAny(query, count int) keyRange {
	return keyRange{v.seenBy(query).first, v.seenBy(query + count - 1).end}
}

// isUniform reports whether a run of queries all see all of some keys.
func (v visibility) isUniform(query, count int, keys keyRange) bool {
	return v.seenBy(query+count-1).first <= keys.first && v.seenBy(query).end >= keys.end
}

// rowsOf returns where a head's keys or values are, from one of them on.
func rowsOf(o *backend.Operand, head, key int) task.Plane {
	return task.PlaneOf(&o.View, task.Block{Matrix: head, Row: key})
}

// copyAsFloats copies a matrix from an operand of float32 or of halves.
func copyAsFloats(w *task.Worker, dst []float32, to task.Plane, o *backend.Operand, from task.Plane, rows, columns int) {
	if o.Type == tensor.Float16 {
		w.WidenHalves(dst, to, w.Bytes(o.Buffer), from, rows, columns)
	} else {
		w.CopyFloats(dst, to, w.Floats(o.Buffer), from, rows, columns)
	}
}
