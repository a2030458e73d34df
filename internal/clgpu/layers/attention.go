package layers

import (
	"fmt"
	"slices"
	"sync"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/clgpu/clcache"
	"github.com/anylane/anylane/internal/clgpu/clruntime"
	"github.com/anylane/anylane/internal/clgpu/elementwise"
	"github.com/anylane/anylane/internal/clgpu/gemm"
	"github.com/anylane/anylane/internal/clgpu/intmath"
	"github.com/anylane/anylane/internal/clgpu/kernels"
	"github.com/anylane/anylane/internal/clgpu/strided"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// The fused kernels never store the scores. Like FlashAttention (Dao et al., 2022), they walk the keys a tile at a time
// with the online softmax of Milakov and Gimelshein (2018).

// These are fixed by attention.cl.
const (
	attentionGroup       = 128
	attentionQueries     = 32
	attentionColumns     = 64
	attentionLocalMemory = 16 * (64*9 + 64*17 + 16*9)
)

// maxAttentionParts is the widest head, in 32s, whose queries and sums fit a work-item's registers on tensor cores.
const maxAttentionParts = 4

// tensorCoreQueries are those of a work-group there.
const tensorCoreQueries = 64

// MinFusedQueries is the fewest for which one fused kernel beats three. With fewer, as in decoding, its work-groups are
// mostly padding and too few to fill a device.
const MinFusedQueries = 8

// An attention is a prepared ops.Attention. It runs as one kernel on a GPU that takes tiles, and otherwise as two
// products around a softmax.
type attention struct {
	op             ops.Attention
	scores, values product
	prebuild       []*clcache.Program
	prebuildOnce   sync.Once
}

func lowerAttention(d *clruntime.Device, op ops.Attention, n *ir.Node, wide bool) (clruntime.Preparer, error) {
	if op.Grouped {
		return lowerGroupedAttention(d, op, n, wide)
	}
	in := n.Infos()
	t, err := elementwise.NewEpilogue(d, op.Scores, append([]ir.Info{{Type: in[0].Type}}, ops.ScoreOperands(in)...), true,
		productArgumentBytes+16)
	if err != nil {
		return nil, err
	}
	return func(e *clruntime.Engine) (backend.Operator, error) {
		a := &attention{op: op}
		a.scores = product{Engine: e, epilogue: t, shapes: operandsRange(n, in[0], in[1]), noTensorCores: true, wide: wide}
		a.values = a.scores
		a.values.epilogue = plainStore
		a.values.shapes = matMulRange(n, in[0].Dim(-2), in[2].Dim(-2), in[2].Dim(-1))
		reads := make([]backend.Layout, ops.AttentionScoreInputs)
		copy(reads, []backend.Layout{backend.InnerContiguous, backend.Strided, backend.Strided})
		reads = append(reads, t.InputLayouts()...)
		return backend.Operator{InputLayouts: reads, OutputLayout: backend.InnerContiguous, Plan: a.plan}, nil
	}, nil
}

func (a *attention) plan(builder backend.Builder, in, out []backend.Operand) error {
	weights, err := a.op.Probabilities(backend.Infos(in))
	if err != nil {
		return err
	}
	e := a.scores.Engine
	shape := weights.Shape
	rank := len(weights.Shape)
	e.ChooseStorage(out[0], true)
	fusible := hasAttentionTiles(e)
	var b clruntime.Emitter = builder
	if fusible && a.scores.shapes.varies() {
		a.prebuildOnce.Do(func() {
			var both clruntime.Recorder
			a.emitFused(&both, shape, in, out[0])
			if a.scores.shapes.minRows < MinFusedQueries {
				_ = a.emitUnfused(&both, shape, in, out[0]) // it cannot fail for shapes that the rule has accepted
			}
			a.prebuild = both.Programs()
		})
		b = clruntime.Prebuilder{Emitter: b, Prebuild: a.prebuild}
	}

	queries, keys := in[0].Info().Dim(-2), in[1].Info().Dim(-1)
	stretched := queries != shape[rank-2] || keys != shape[rank-1] // by a mask, from 1
	if fusible && queries >= MinFusedQueries && keys > 0 && !stretched {
		a.emitFused(b, shape, in, out[0])
		return nil
	}
	return a.emitUnfused(b, shape, in, out[0])
}

func (a *attention) emitUnfused(b clruntime.Emitter, shape ir.Shape, in []backend.Operand, out backend.Operand) error {
	e := a.scores.Engine
	weights := b.Temporary(out.Type, shape)
	if shape.Len() > 0 {
		scores := b.Temporary(tensor.Float32, shape)
		e.ChooseStorage(scores, false)
		e.ChooseStorage(weights, !a.values.wide)
		if err := a.scores.multiply(b, slices.Concat(in[:2], ops.ScoreOperands(in)), scores); err != nil {
			return err
		}
		emitSoftmax(e, b, ops.Softmax{Axis: -1}, a.op.ZeroNaN, weights, scores)
	}
	return a.values.multiply(b, []backend.Operand{weights, in[2]}, out)
}

func (a *attention) emitFused(b clruntime.Emitter, shape ir.Shape, in []backend.Operand, out backend.Operand) {
	e := a.scores.Engine
	t := a.scores.epilogue
	batch := out.Shape[:len(out.Shape)-2]
	batched := func(o backend.Operand) backend.Operand {
		return o.With(o.Broadcast(slices.Concat(batch, o.Shape[len(o.Shape)-2:])))
	}
	operands := t.BroadcastOperands(out, slices.Concat(batch, shape[len(shape)-2:]), ops.ScoreOperands(in))
	q, k, v := batched(in[0]), strided.Transposed(batched(in[1])), batched(in[2])
	tiles := chooseAttentionTiles(e, q, k, v, a.values.wide)
	tiles.spec.Defines += " GROUPED=0"
	tiles.spec.Epilogue = t.Spec(operands)

	strided.ForEachLaunch(strided.Coalesce(append([]backend.Operand{q, k, v}, operands...), 2), func(views []backend.Operand) {
		l := tiles.newLaunch(e, views[0], views[1], views[2], a.op.ZeroNaN)
		t.AddArguments(l, views[3:], strided.InQuads(views[3].View))
		b.Emit(tiles.spec.Kernel, l)
	})
}

// hasAttentionTiles reports whether a device runs the tiled kernels.
func hasAttentionTiles(e *clruntime.Engine) bool {
	return e.Family.Tiled() && gemm.MaxGroupSize(&e.CL.Info) >= attentionGroup && e.CL.LocalMemory >= attentionLocalMemory
}

// attentionTiles are one of those kernels, and the results that each of its work-groups makes.
type attentionTiles struct {
	spec             kernels.Spec
	queries, columns int
}

// chooseAttentionTiles takes operands whose last axes are [lines, depth]. With wide set, it rounds no weight to half.
func chooseAttentionTiles(e *clruntime.Engine, q, k, v backend.Operand, wide bool) attentionTiles {
	parts := max(1, intmath.CeilDiv(max(q.Info().Dim(-1), v.Info().Dim(-1)), 32))
	halves := clruntime.IsHalf(q) && clruntime.IsHalf(k) && clruntime.IsHalf(v) && !wide
	if halves && parts <= maxAttentionParts && e.UsesTensorCores() {
		s := kernels.Spec{Kernel: "attention_tensor", Defines: fmt.Sprint("WEIGHT_SPACE=local PARTS=", parts)}
		return attentionTiles{spec: s, queries: tensorCoreQueries, columns: 32 * parts}
	}

	s := kernels.Spec{Kernel: "attention"}.WithOperand('Q', clruntime.StorageType(q))
	s = s.WithOperand('K', clruntime.StorageType(k)).WithOperand('V', clruntime.StorageType(v))
	return attentionTiles{spec: s, queries: attentionQueries, columns: attentionColumns}
}

// newLaunch adds the arguments up to the values. The operands have four axes.
func (t attentionTiles) newLaunch(e *clruntime.Engine, q, k, v backend.Operand, zeroNaN bool) *clruntime.Launch {
	size := append(q.Shape[:2:2], intmath.CeilDiv(q.Shape[2], t.queries), intmath.CeilDiv(v.Shape[3], t.columns))
	l := e.NewLaunch(t.spec, size.Len()*attentionGroup)
	l.GroupSize = attentionGroup
	l.MinGroupSize = attentionGroup
	l.Vector(size...)

	operands := []backend.Operand{q, k, v}
	aligned := 0
	for bit, o := range operands {
		aligned |= kernels.Flag(strided.InQuads(o.View))<<bit | kernels.Flag(strided.InRuns(o.View, 8))<<(len(operands)+bit)
	}
	l.Ints(q.Shape[2], v.Shape[2], q.Shape[3], v.Shape[3], kernels.Flag(zeroNaN), aligned)
	for _, o := range operands {
		l.Strided(o)
	}
	return l
}
