package layers

import (
	"fmt"
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/clgpu/clcache"
	"github.com/anylane/anylane/internal/clgpu/clruntime"
	"github.com/anylane/anylane/internal/clgpu/elementwise"
	"github.com/anylane/anylane/internal/clgpu/intmath"
	"github.com/anylane/anylane/internal/clgpu/kernels"
	"github.com/anylane/anylane/internal/clgpu/strided"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// Grouped attention reads the offsets and the lengths during the run, so that one plan serves a KV cache at every length.
// A prompt takes the tiled kernels of attention.go on a GPU that has them. All else takes attention_decode.cl.

// These are fixed by attention_decode.cl.
const (
	decodeArgumentBytes = 4*16 + 14*4 + 7*(8+4) + 8
	maxDecodeRowQuads   = 4
	decodeBytesPerGroup = 16*16 + 16 // of local memory
	decodeBytesPerItem  = 6 * 16
)

// maxKeySplits bounds the parts that one work-item merges, one after another.
const maxKeySplits = 32

// MinTiledQueries is a whole tile of attention.cl. With fewer, splitting the keys fills a device better.
const MinTiledQueries = attentionQueries

// A groupedAttention is a prepared ops.Attention that is Grouped.
type groupedAttention struct {
	*clruntime.Engine
	op         ops.Attention
	scores     *elementwise.Epilogue
	wide       bool // it stays off tensor cores
	shapesVary bool
	mayBeTiled bool // for some shape
}

// attentionOperands are those of a grouped attention for one set of shapes.
type attentionOperands struct {
	q, k, v                 backend.Operand // [batch, heads, lines, depth], with the depth contiguous
	offsets, lengths, sinks backend.Operand
	epilogue                []backend.Operand // the result, and the inputs of the scores
}

func lowerGroupedAttention(d *clruntime.Device, op ops.Attention, n *ir.Node, wide bool) (clruntime.Preparer, error) {
	in := n.Infos()
	inputs := append([]ir.Info{{Type: in[ops.AttentionQueries].Type}}, ops.ScoreOperands(in)...)
	t, err := elementwise.NewEpilogue(d, op.Scores, inputs, true, decodeArgumentBytes)
	if err != nil {
		return nil, err
	}

	return func(e *clruntime.Engine) (backend.Operator, error) {
		queries := in[ops.AttentionQueries].Dim(2)
		a := &groupedAttention{Engine: e, op: op, scores: t, wide: wide, shapesVary: clruntime.ShapesVary(n)}
		a.mayBeTiled = hasAttentionTiles(e) && (queries == ir.Unknown || queries >= MinTiledQueries)

		reads := make([]backend.Layout, ops.AttentionScoreInputs)
		copy(reads, []backend.Layout{backend.InnerContiguous, backend.Strided, backend.InnerContiguous})
		reads = append(reads, t.InputLayouts()...)
		return backend.Operator{InputLayouts: reads, OutputLayout: backend.InnerContiguous, Plan: a.plan}, nil
	}, nil
}

func (a *groupedAttention) plan(builder backend.Builder, in, out []backend.Operand) error {
	o := attentionOperands{
		q: in[ops.AttentionQueries], k: strided.Transposed(in[ops.AttentionKeys]), v: in[ops.AttentionValues],
		offsets: optional(in, ops.AttentionOffsets), lengths: optional(in, ops.AttentionLengths),
		sinks: optional(in, ops.AttentionSinks),
	}
	if o.k.Buffer != nil {
		o.k = builder.ToLayout(o.k, backend.InnerContiguous)
	}
	o.sinks.Type = o.q.Type
	a.ChooseStorage(out[0], true)
	scores := slices.Concat(o.q.Shape[:3], o.k.Shape[2:3])
	o.epilogue = a.scores.BroadcastOperands(out[0], scores, ops.ScoreOperands(in))

	b := clruntime.Prebuilder{Emitter: builder, Prebuild: a.programsForOtherShapes(o)}
	if a.mayBeTiled && o.q.Shape[2] >= MinTiledQueries {
		a.emitTiled(b, o)
	} else {
		a.emitDecode(b, o)
	}
	return nil
}

func (a *groupedAttention) programsForOtherShapes(o attentionOperands) []*clcache.Program {
	if !a.shapesVary {
		return nil
	}
	programs := []*clcache.Program{a.Program(a.decodeSpec(o))}
	if !a.Family.FusedSplitK {
		programs = append(programs, a.Program(a.mergeSpec(o)))
	}
	if a.mayBeTiled {
		programs = append(programs, a.Program(a.tiles(o).spec))
	}
	return programs
}

// addGrouped adds GROUPED_LIST of key_range.cl.
func (a *groupedAttention) addGrouped(l *clruntime.Launch, o attentionOperands) {
	window := o.k.Shape[2]
	if a.op.Window > 0 {
		window = min(window, a.op.Window)
	}
	l.Ints(o.q.Shape[1]/o.k.Shape[1], kernels.Flag(a.op.Causal), window)
	addForEachEntry(l, o.offsets)
	addForEachEntry(l, o.lengths)
	l.Ints(kernels.Flag(o.sinks.Buffer != nil))
	l.Operand(o.sinks)
}

func (a *groupedAttention) tiles(o attentionOperands) attentionTiles {
	t := chooseAttentionTiles(a.Engine, o.q, o.k, o.v, a.wide)
	t.spec.Defines += " GROUPED=1"
	t.spec.Epilogue = a.scores.Spec(o.epilogue)
	t.spec = t.spec.WithOperand('S', clruntime.StorageType(o.sinks))
	return t
}

func (a *groupedAttention) emitTiled(b clruntime.Emitter, o attentionOperands) {
	t := a.tiles(o)
	l := t.newLaunch(a.Engine, o.q, o.k, o.v, a.op.ZeroNaN)
	a.addGrouped(l, o)
	a.scores.AddArguments(l, o.epilogue, strided.InQuads(o.epilogue[0].View))
	b.Emit(t.spec.Kernel, l)
}

// decodeGroupSize returns the most work-items for which a work-group has the local memory.
func (a *groupedAttention) decodeGroupSize() int {
	return min(a.Family.GroupSize, intmath.FloorPowerOfTwo((a.CL.LocalMemory-decodeBytesPerGroup)/decodeBytesPerItem))
}

// loadBatch returns how many turns of a loop wait for their loads together. A phone has no registers for that.
func (a *groupedAttention) loadBatch() int {
	if !a.Family.Tiled() {
		return 1
	}
	return min(8, a.decodeGroupSize())
}

func (a *groupedAttention) decodeSpec(o attentionOperands) kernels.Spec {
	inQuads := func(x backend.Operand) bool { return strided.InQuads(x.View) || x.Buffer == nil && x.Shape[3]%4 == 0 }
	depthBatch := a.loadBatch()
	for intmath.CeilDiv(o.q.Shape[3], 4)%depthBatch != 0 {
		depthBatch /= 2
	}
	defines := fmt.Sprintf("GROUPED=1 GROUP=%d ALIGNED=%d BATCH=%d DEPTH_BATCH=%d FUSED_SPLIT_K=%d", a.decodeGroupSize(),
		kernels.Flag(inQuads(o.q) && inQuads(o.k) && inQuads(o.v)), a.loadBatch(), depthBatch,
		kernels.Flag(a.Family.FusedSplitK))
	s := kernels.Spec{
		Kernel: "attention_decode", Defines: defines, Epilogue: a.scores.Spec(o.epilogue), PackedArguments: a.Family.PackArguments,
	}
	s = s.WithOperand('Q', clruntime.StorageType(o.q)).WithOperand('K', clruntime.StorageType(o.k))
	return s.WithOperand('U', clruntime.StorageType(o.v)).WithOperand('S', clruntime.StorageType(o.sinks))
}

func (a *groupedAttention) mergeSpec(o attentionOperands) kernels.Spec {
	defines := fmt.Sprint("BATCH=", a.loadBatch())
	return kernels.Spec{Kernel: "attention_merge", Defines: defines, Epilogue: plainStore.Spec(o.epilogue)}
}

func (a *groupedAttention) emitDecode(b clruntime.Emitter, o attentionOperands) {
	entries, heads, queries, depth := o.q.Shape[0], o.q.Shape[1], o.q.Shape[2], o.q.Shape[3]
	shared, keys, width := o.v.Shape[1], o.v.Shape[2], o.v.Shape[3]
	columnQuads := intmath.CeilDiv(width, 4)
	allRowQuads := intmath.CeilDiv(queries*heads/shared, 4)

	size := a.decodeGroupSize()
	lanes := min(max(intmath.CeilPowerOfTwo(columnQuads), a.loadBatch()), size)
	rowQuads := min(intmath.CeilPowerOfTwo(allRowQuads), size/lanes, maxDecodeRowQuads)
	tiles := intmath.CeilDiv(allRowQuads, rowQuads)
	idle := a.Family.SaturatingItems / size / (tiles * entries * shared)
	splits := max(1, min(idle, intmath.CeilDiv(keys, size/rowQuads), maxKeySplits))
	parts := backend.Operand{}
	if splits > 1 {
		parts = b.Temporary(tensor.Float32, ir.Shape{entries, heads, queries, splits, 1 + columnQuads, 4})
	}

	l := a.NewGroupLaunch(a.decodeSpec(o), tiles, splits, entries*shared)
	l.GroupSize = size
	l.MinGroupSize = rowQuads * a.loadBatch()
	l.Vector(o.q.Strides...)
	l.Vector(o.k.Strides...)
	l.Vector(o.v.Strides...)
	l.Ints(shared, queries, keys, depth, width, kernels.Flag(a.op.ZeroNaN), rowQuads, lanes)
	for _, x := range []backend.Operand{o.q, o.k, o.v, parts} {
		l.Operand(x)
	}
	a.addGrouped(l, o)
	quads := strided.InQuads(o.epilogue[0].View)
	a.scores.AddArguments(l, o.epilogue, quads)
	if a.Family.FusedSplitK {
		l.SplitCounters(splits > 1)
	}
	b.Emit("attention_decode", l)

	if splits > 1 && !a.Family.FusedSplitK {
		l := a.NewGridLaunch(a.mergeSpec(o), columnQuads, queries, entries*heads)
		l.Ints(heads, width, splits, kernels.Flag(a.op.ZeroNaN))
		l.Operand(parts)
		plainStore.AddArguments(l, o.epilogue, quads)
		b.Emit("attention_merge", l)
	}
}
