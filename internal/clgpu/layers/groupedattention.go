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
	decodeArgumentBytes = 16 + 21*4 + 7*(8+4)
	maxDecodeRowQuads   = 4
	decodeBytesPerGroup = 16*16 + 16 // of local memory
	decodeBytesPerItem  = 8 * 16     // and half of that if another launch merges
)

const (
	// maxSoftmaxParts bounds those of a row, which one work-item merges one after another.
	maxSoftmaxParts = 32
	// minTeamLanes is the fewest keys that are worth the two barriers of a step.
	minTeamLanes = 8
)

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

// describe adds to a spec the macros of key_range.cl and partial_softmax.cl. As arguments, they would leave no room for a mask on
// a device that allows only 256 bytes.
func (a *groupedAttention) describe(s kernels.Spec, o attentionOperands) kernels.Spec {
	s.Defines += fmt.Sprintf(" GROUPED=1 CAUSAL=%d SINKS=%d ZERO_NAN=%d", kernels.Flag(a.op.Causal),
		kernels.Flag(o.sinks.Buffer != nil), kernels.Flag(a.op.ZeroNaN))
	return s.WithOperand('S', clruntime.StorageType(o.sinks))
}

// addGrouped adds GROUPED_LIST of key_range.cl.
func (a *groupedAttention) addGrouped(l *clruntime.Launch, o attentionOperands) {
	window := o.k.Shape[2]
	if a.op.Window > 0 {
		window = min(window, a.op.Window)
	}
	l.Ints(o.q.Shape[1]/o.k.Shape[1], window)
	addForEachEntry(l, o.offsets)
	addForEachEntry(l, o.lengths)
	l.Operand(o.sinks)
}

func (a *groupedAttention) tiles(o attentionOperands) attentionTiles {
	t := chooseAttentionTiles(a.Engine, o.q, o.k, o.v, a.wide)
	t.spec.Epilogue = a.scores.Spec(o.epilogue)
	t.spec = a.describe(t.spec, o)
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
	return min(minTeamLanes, a.decodeGroupSize())
}

func (a *groupedAttention) decodeSpec(o attentionOperands) kernels.Spec {
	inQuads := func(x backend.Operand) bool { return strided.InQuads(x.View) || x.Buffer == nil && x.Shape[3]%4 == 0 }
	depthBatch := a.loadBatch()
	if depthBatch > 1 {
		depthBatch *= 2 // only the key is far away, and takes few registers
	}
	for intmath.CeilDiv(o.q.Shape[3], 4)%depthBatch != 0 {
		depthBatch /= 2
	}
	defines := fmt.Sprintf("GROUP=%d ALIGNED=%d BATCH=%d DEPTH_BATCH=%d FUSED_SPLIT_K=%d", a.decodeGroupSize(),
		kernels.Flag(inQuads(o.q) && inQuads(o.k) && inQuads(o.v)), a.loadBatch(), depthBatch,
		kernels.Flag(a.Family.FusedSplitK))
	s := kernels.Spec{
		Kernel: "attention_decode", Defines: defines, Epilogue: a.scores.Spec(o.epilogue), PackedArguments: a.Family.PackArguments,
	}
	s = s.WithOperand('Q', clruntime.StorageType(o.q)).WithOperand('K', clruntime.StorageType(o.k))
	return a.describe(s.WithOperand('U', clruntime.StorageType(o.v)), o)
}

func (a *groupedAttention) mergeSpec(o attentionOperands) kernels.Spec {
	s := kernels.Spec{Kernel: "attention_merge", Defines: fmt.Sprint("BATCH=", a.loadBatch()), Epilogue: plainStore.Spec(o.epilogue)}
	return a.describe(s, o)
}

// A decodeShape is how attention_decode.cl divides its work.
type decodeShape struct {
	rowQuads, teams int // of a work-group, and for each quad
	tiles, splits   int // of the rows that share a head, and of its keys
	parts           int // that a row has in memory
}

func (a *groupedAttention) decodeShape(o attentionOperands) (s decodeShape) {
	entries, shared, keys, width := o.v.Shape[0], o.v.Shape[1], o.v.Shape[2], o.v.Shape[3]
	allRowQuads := intmath.CeilDiv(o.q.Shape[1]/shared*o.q.Shape[2], 4)
	size := a.decodeGroupSize()
	lanes := min(max(intmath.CeilPowerOfTwo(intmath.CeilDiv(width, 4)), minTeamLanes), size)
	s.rowQuads = min(intmath.CeilPowerOfTwo(allRowQuads), size/lanes, maxDecodeRowQuads)
	s.teams = size / lanes / s.rowQuads
	s.tiles = intmath.CeilDiv(allRowQuads, s.rowQuads)

	partsOfSplit := s.teams
	if a.Family.FusedSplitK {
		partsOfSplit = 1
	}
	idle := a.Family.SaturatingItems / size / (s.tiles * entries * shared)
	s.splits = max(1, min(idle, intmath.CeilDiv(keys, lanes*s.teams), maxSoftmaxParts/partsOfSplit))
	s.parts = s.splits * partsOfSplit
	return s
}

func (a *groupedAttention) emitDecode(b clruntime.Emitter, o attentionOperands) {
	entries, heads, queries, depth := o.q.Shape[0], o.q.Shape[1], o.q.Shape[2], o.q.Shape[3]
	shared, keys, width := o.v.Shape[1], o.v.Shape[2], o.v.Shape[3]
	columnQuads := intmath.CeilDiv(width, 4)
	quads := strided.InQuads(o.epilogue[0].View)
	s := a.decodeShape(o)

	var parts backend.Operand
	if s.splits > 1 || !a.Family.FusedSplitK {
		parts = b.Temporary(tensor.Float32, ir.Shape{entries, heads, queries, s.parts, 1 + columnQuads, 4})
	}
	addParts := func(l *clruntime.Launch) {
		l.Ints(keys, width, s.parts)
		l.Operand(parts)
	}

	l := a.NewGroupLaunch(a.decodeSpec(o), s.tiles, s.splits, entries*shared)
	l.GroupSize = a.decodeGroupSize()
	l.MinGroupSize = s.rowQuads * s.teams * a.loadBatch()
	l.Ints(o.q.Strides[:3]...)
	l.Ints(o.k.Strides[:3]...)
	l.Ints(o.v.Strides[:3]...)
	l.Ints(shared, queries, depth, s.rowQuads, s.teams)
	l.Operand(o.q)
	l.Operand(o.k)
	l.Operand(o.v)
	addParts(l)
	a.addGrouped(l, o)
	a.scores.AddArguments(l, o.epilogue, quads)
	if a.Family.FusedSplitK {
		l.SplitCounters(s.splits > 1)
	}
	b.Emit("attention_decode", l)
	if a.Family.FusedSplitK {
		return
	}

	l = a.NewGridLaunch(a.mergeSpec(o), columnQuads, queries, entries*heads)
	l.Ints(heads)
	addParts(l)
	a.addGrouped(l, o)
	plainStore.AddArguments(l, o.epilogue, quads)
	b.Emit("attention_merge", l)
}
