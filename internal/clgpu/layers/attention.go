package layers

import (
	"errors"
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
		return nil, errors.New("there is no OpenCL kernel for it")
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
	fusible := e.Family.Tiled() && gemm.MaxGroupSize(&e.CL.Info) >= attentionGroup &&
		e.CL.LocalMemory >= attentionLocalMemory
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
	s := kernels.Spec{Kernel: "attention", Epilogue: t.Spec(operands)}
	s = s.WithOperand('Q', clruntime.StorageType(in[0])).WithOperand('K', clruntime.StorageType(in[1])).WithOperand('V',
		clruntime.StorageType(in[2]))
	queries := attentionQueries
	columns := attentionColumns
	parts := max(1, intmath.CeilDiv(max(in[0].Info().Dim(-1), in[2].Info().Dim(-1)), 32))
	halves := clruntime.IsHalf(in[0]) && clruntime.IsHalf(in[1]) && clruntime.IsHalf(in[2]) && !a.values.wide
	if halves && parts <= maxAttentionParts && e.UsesTensorCores() {
		s = kernels.Spec{Kernel: "attention_tensor", Defines: fmt.Sprint("WEIGHT_SPACE=local PARTS=",
			parts), Epilogue: s.Epilogue}
		queries = attentionGroup
		columns = 32 * parts
	}

	all := append([]backend.Operand{batched(in[0]), strided.Transposed(batched(in[1])), batched(in[2])}, operands...)
	strided.ForEachLaunch(strided.Coalesce(all, 2), func(views []backend.Operand) {
		q, v := views[0], views[2]
		size := append(q.Shape[:2:2], intmath.CeilDiv(q.Shape[2], queries), intmath.CeilDiv(v.Shape[3], columns))
		l := e.NewLaunch(s, size.Len()*attentionGroup)
		l.GroupSize = attentionGroup
		l.FixedGroupSize = true
		l.Vector(size...)
		aligned := kernels.Flag(strided.InQuads(q.View)) | kernels.Flag(strided.InQuads(views[1].View))<<1 | kernels.Flag(strided.InQuads(v.View))<<2
		l.Ints(q.Shape[2], v.Shape[2], q.Shape[3], v.Shape[3], kernels.Flag(a.op.ZeroNaN), aligned)
		for _, o := range views[:3] {
			l.Strided(o)
		}
		t.AddArguments(l, views[3:], strided.InQuads(views[3].View))
		b.Emit(s.Kernel, l)
	})
}
