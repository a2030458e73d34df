package layers

import (
	"math"
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/elementwise"
	"github.com/anylane/anylane/internal/cpu/gemm"
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/cpu/kernel/isa"
	"github.com/anylane/anylane/internal/cpu/kernel/matrix"
	"github.com/anylane/anylane/internal/cpu/kernel/vector"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// This file computes softmax(f(Q·K))·V (Vaswani et al., 2017) for a block of queries at a time, so that the scores never
// leave the cache. That is the query chunking of Rabe and Staats, "Self-attention does not need O(n²) memory" (2021). A
// block has the scores of all the keys, so that the softmax is an ordinary one and not an online one.

// queryBlock is how many queries go through both products together: enough to pay for streaming the keys and values from L2
// or beyond, and few enough that their scores stay in cache. It is a multiple of every MR.
const queryBlock = 48

// An attentionTask packs the keys and values of one head in a worker's scratch, and then takes its queries through. The
// scratch holds the scores, the keys and the values, in that order.
type attentionTask struct {
	task.Grid
	q, k, v, out backend.Operand
	onScores     elementwise.Expression // such as a scale and a mask
	zeroNaN      bool

	keys, scorePitch     int
	keysAt, valuesAt     int // in the scratch
	keyDepth, valueDepth []gemm.DepthBlock
}

// scoreInputs describes the inputs of the chain on the scores.
func scoreInputs(n *ir.Node) []ir.Info {
	product, _ := n.Op.(ops.Attention).Product(n.Infos())
	return append([]ir.Info{product}, ops.ScoreOperands(n.Infos())...)
}

// CanAttend reports whether Attention takes a node.
func CanAttend(op ops.Attention, n *ir.Node) bool {
	return !op.Grouped && (len(op.Scores.Links) == 0 || elementwise.CanCompile(op.Scores, scoreInputs(n)))
}

// Attention prepares an ops.Attention.
func Attention(e *task.Engine, n *ir.Node) backend.Operator {
	op, infos := n.Op.(ops.Attention), scoreInputs(n)
	var program *elementwise.Program
	if len(op.Scores.Links) > 0 {
		program = elementwise.Compile(op.Scores, infos)
	}

	plan := func(b backend.Builder, in, out []backend.Operand) error {
		keys, depth, width := in[2].Info().Dim(-2), in[0].Info().Dim(-1), out[0].Shape.Dim(-1)
		if keys == 0 || depth == 0 || float64(keys)*float64(queryBlock+depth+width) > math.MaxInt/8 { // no scratch holds that
			return e.PlanReference(b, op, in, out[0])
		}
		t := &attentionTask{out: out[0], onScores: elementwise.Expression{Program: program}, zeroNaN: op.ZeroNaN, keys: keys}
		b.Emit("attention", t.step(e, in, depth))
		return nil
	}
	reads := make([]backend.Layout, ops.AttentionScoreInputs)
	copy(reads, []backend.Layout{backend.InnerContiguous, backend.Strided, backend.Strided})
	reads = append(reads, elementwise.InputLayouts(infos[1:])...)
	return backend.Operator{InputLayouts: reads, OutputLayout: backend.InnerContiguous, Plan: plan}
}

func (t *attentionTask) step(e *task.Engine, in []backend.Operand, depth int) *task.Step {
	last, k := len(t.out.Shape)-1, e.Matrix[matrix.Float32]
	heads, queries, width := t.out.Shape[:last-1], t.out.Shape[last-1], t.out.Shape[last]
	perHead := func(o backend.Operand, rows, columns int) backend.Operand {
		return o.With(o.Broadcast(append(slices.Clip(heads), rows, columns)))
	}
	t.q, t.k, t.v = perHead(in[0], queries, depth), perHead(in[1], depth, t.keys), perHead(in[2], t.keys, width)
	t.keyDepth, t.valueDepth = gemm.MatMulDepth(depth), gemm.MatMulDepth(t.keys)

	t.scorePitch = k.Padded(t.keys)
	t.keysAt = min(queries, queryBlock) * t.scorePitch
	t.valuesAt = t.keysAt + depth*t.scorePitch

	scores := backend.Operand{View: ir.Dense(ir.Shape{queries, t.keys}), Type: tensor.Float32, Buffer: task.ScratchBuffer}
	scores = perHead(scores, queries, t.keys)
	scores.Strides[last-1], scores.Strides[last] = t.scorePitch, 1
	t.onScores.In, t.onScores.Out = []backend.Operand{scores}, scores
	for _, o := range ops.ScoreOperands(in) {
		t.onScores.In = append(t.onScores.In, perHead(o, queries, t.keys))
	}

	// Packing costs about as much as 8 more queries, and the softmax as 20 more terms.
	work := float64(heads.Len()) * float64(queries+8) * float64(t.keys) * float64(depth+width+20)
	t.Grid = e.NewGrid(heads.Len(), task.Whole(queries, queryBlock), task.Whole(1, 1), work)
	return &task.Step{Task: t, Tiles: t.Tiles, Scratch: t.valuesAt + t.keys*k.Padded(width), Temporaries: t.onScores.Temporaries()}
}

func (t *attentionTask) Tile(w *task.Worker, tile int) {
	defer isa.FlushDenormals().Restore()
	for i, end := t.BlocksOf(tile); i < end; i++ {
		b := t.Block(i)
		t.packHead(w, b.Matrix)
		for row := b.Row; row < b.Row+b.Rows; row += queryBlock {
			t.attend(w, task.Block{Matrix: b.Matrix, Row: row, Rows: min(queryBlock, b.Row+b.Rows-row), Columns: t.keys})
		}
	}
}

// A packedHead identifies keys and values by where they are, since a group of heads may share them.
type packedHead struct {
	step         uint64
	keys, values task.Plane
}

// packHead packs the keys and values of a head, unless the worker's last tile has left them in the scratch.
func (t *attentionTask) packHead(w *task.Worker, head int) {
	whole := task.Block{Matrix: head}
	wanted := packedHead{w.StepNumber(), task.PlaneOf(&t.k.View, whole), task.PlaneOf(&t.v.View, whole)}
	packed := &locals.Of(w).packedHead
	if *packed == wanted {
		return
	}
	*packed = wanted

	gemm.Pack(w, w.Scratch[t.keysAt:], w.Floats(t.k.Buffer), wanted.keys, t.q.Shape.Dim(-1), t.keys)
	gemm.Pack(w, w.Scratch[t.valuesAt:], w.Floats(t.v.Buffer), wanted.values, t.keys, t.out.Shape.Dim(-1))
}

// attend computes the output for a block of the scores.
func (t *attentionTask) attend(w *task.Worker, b task.Block) {
	scores := kernel.Matrix{Data: w.Scratch[:t.keysAt], Pitch: t.scorePitch}
	product := gemm.Small{
		A: w.FloatBlock(&t.q, b), B: gemm.PanelsOf(w.Scratch[t.keysAt:], t.q.Shape.Dim(-1)), C: scores,
		Rows: b.Rows, Columns: t.keys, Depth: t.keyDepth,
	}
	product.Multiply(w)

	w.ScratchOrigin = b.Row * scores.Pitch
	t.onScores.Evaluate(w, b)
	r := &w.Rows
	r.Out, r.In[0], r.Rows, r.Columns = scores, scores, b.Rows, t.keys
	w.Vector.MapRows(vector.Softmax, r)
	for i := 0; i < b.Rows && t.zeroNaN; i++ {
		if row := scores.Row(i, t.keys); math.IsNaN(float64(row[0])) { // one NaN spoils the total, and so the whole row
			clear(row)
		}
	}

	product.A, product.B, product.C = scores, gemm.PanelsOf(w.Scratch[t.valuesAt:], t.keys), w.FloatBlock(&t.out, b)
	product.Columns, product.Depth = t.out.Shape.Dim(-1), t.valueDepth
	product.Multiply(w)
}
