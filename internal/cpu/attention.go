package cpu

import (
	"math"
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// scoreRows is how many queries go through both products together: enough to pay for streaming the keys and values
// from L2 or beyond, and few enough that their scores stay in cache.
const scoreRows = 8 * kernel.TileRows

// An attentionTask packs the keys and values of one head in a worker's scratch, and then takes its queries through.
// The scratch holds the scores, the keys and the values, in that order.
type attentionTask struct {
	grid
	expression // on the scores
	q, k, v, y backend.Operand
	zeroNaN    bool
	keys       int // how many, and below the sizes of the parts of the scratch
	scoreSize  int
	keySize    int
	depth      []slab
	length     []slab
}

// scoreInfos describes the inputs of the chain on the scores.
func scoreInfos(n *ir.Node) []ir.Info {
	product, _ := ir.MatMul{}.Infer(n.Infos()[:2])
	return append(product, n.Infos()[3:]...)
}

func attends(op ir.Attention, n *ir.Node) bool {
	return len(op.Scores.Links) == 0 || evaluates(op.Scores, scoreInfos(n))
}

func (e *engine) attention(n *ir.Node) backend.Operator {
	op, infos := n.Op.(ir.Attention), scoreInfos(n)
	var scores *formula
	if len(op.Scores.Links) > 0 {
		scores = compile(op.Scores, infos, 0)
	}
	plan := func(b backend.Builder, in, out []backend.Operand) error {
		y := out[0]
		last := len(y.Shape) - 1
		batch, m, width := y.Shape[:last-1], y.Shape[last-1], y.Shape[last]
		keys, d := in[2].Info().Dim(-2), in[0].Info().Dim(-1)
		if keys == 0 || d == 0 || float64(keys)*float64(scoreRows+d+width) > math.MaxInt/8 { // no scratch holds that
			return e.plainly(b, op, in, y)
		}
		stack := func(o backend.Operand, rows, columns int) backend.Operand {
			return o.With(o.Broadcast(append(slices.Clip(batch), rows, columns)))
		}
		t := &attentionTask{
			q: stack(in[0], m, d), k: stack(in[1], d, keys), v: stack(in[2], keys, width), y: y, zeroNaN: op.ZeroNaN,
			keys: keys, scoreSize: min(m, scoreRows) * e.set.Padded(keys), keySize: d * e.set.Padded(keys),
			depth: slabs([]int{0}, d), length: slabs([]int{0}, keys),
		}
		own := ir.View{Shape: ir.Shape{m, keys}, Strides: []int{e.set.Padded(keys), 1}}
		t.formula, t.out = scores, stack(backend.Operand{View: own, Type: tensor.Float32, Buffer: inScratch}, m, keys)
		t.out.Strides[last-1], t.out.Strides[last] = own.Strides[0], 1
		t.in = []backend.Operand{t.out}
		for _, o := range in[3:] {
			t.in = append(t.in, stack(o, m, keys))
		}
		work := float64(batch.Len()) * float64(m+8) * float64(keys) * float64(d+width+20)
		t.grid = e.newGrid(batch.Len(), whole(m, scoreRows), whole(1, 1), work)
		b.Emit("attention", &step{task: t, tiles: t.tiles, scratch: t.scoreSize + t.keySize + keys*e.set.Padded(width)})
		return nil
	}
	reads := append([]backend.Layout{backend.Rows, backend.Strided, backend.Strided}, chainReads(infos[1:])...)
	return backend.Operator{Reads: reads, Writes: backend.Rows, Plan: plan}
}

func (t *attentionTask) tile(w *worker, tile int) {
	defer kernel.FlushDenormals().Restore()
	last := len(t.y.Shape) - 1
	keys := kernel.Panels{Data: w.scratch[t.scoreSize:], Rows: t.q.Shape[last]}
	values := kernel.Panels{Data: w.scratch[t.scoreSize+t.keySize:], Rows: t.keys}
	scores := kernel.Matrix{Data: w.scratch[:t.scoreSize], Pitch: w.set.Padded(t.keys)}
	for i, end := t.blocks(tile); i < end; i++ {
		all := t.block(i)
		if head := (block{matrix: all.matrix}); w.packed.turn != w.turn || w.packed.matrix != head.matrix {
			w.pack(keys, t.keys, w.floats(t.k.Buffer), planeOf(&t.k.View, head))
			w.pack(values, t.y.Shape[last], w.floats(t.v.Buffer), planeOf(&t.v.View, head))
			w.packed.turn, w.packed.matrix = w.turn, head.matrix
		}
		for row := all.row; row < all.row+all.rows; row += scoreRows {
			b := block{matrix: all.matrix, row: row, rows: min(scoreRows, all.row+all.rows-row), columns: t.keys}
			w.times(scores, w.view(&t.q, b), b.rows, keys, t.keys, t.depth)
			if w.origin = row * scores.Pitch; t.formula != nil {
				t.evaluate(w, b)
			}
			r := &w.rows
			r.Out, r.In[0], r.Rows, r.Columns = scores, scores, b.rows, t.keys
			w.set.Fold(kernel.Softmax, r)
			// One NaN spoils the total, and with it the whole row.
			for j := 0; j < b.rows && t.zeroNaN; j++ {
				if line := scores.Row(j, t.keys); math.IsNaN(float64(line[0])) {
					clear(line)
				}
			}
			w.times(w.view(&t.y, b), scores, b.rows, values, t.y.Shape[last], t.length)
		}
	}
}
