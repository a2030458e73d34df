package cpu

import (
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

type chainTask struct {
	grid
	expression
	rowFloats int // of an image, as a tier
}

// chainReads returns the layouts for the operands of a chain.
func chainReads(in []ir.Info) []backend.Layout {
	reads := make([]backend.Layout, len(in))
	for i, v := range in {
		if reads[i] = backend.Rows; isScalar(v) {
			reads[i] = backend.Absorbed
		}
	}
	return reads
}

func (e *engine) elementwise(n *ir.Node) backend.Operator {
	chain, _ := ir.ChainOf(n.Op)
	f := compile(chain, n.Infos(), 0)
	return backend.Operator{
		Reads: chainReads(n.Infos()), Writes: backend.Rows,
		Plan: func(b backend.Builder, in, out []backend.Operand) error {
			e.emitChain(b, f, in, out[0])
			return nil
		},
	}
}

func (e *engine) emitChain(b backend.Builder, f *formula, in []backend.Operand, out backend.Operand) {
	views := make([]ir.View, 0, len(in)+1)
	for _, o := range in {
		views = append(views, o.Broadcast(out.Shape))
	}
	views = stacked(ir.Coalesce(append(views, out.View)...))
	t := &chainTask{expression: expression{formula: f, out: out.With(views[len(in)])}}
	for i, o := range in {
		t.in = append(t.in, o.With(views[i]))
	}
	shape, last := t.out.Shape, len(t.out.Shape)-1
	t.grid = e.newGrid(shape[:last-1].Len(), whole(shape[last-1], 1), whole(shape[last], chainColumns),
		float64(shape.Len())*float64(f.cost(e.set.Lanes)))
	work := &step{task: t, tiles: t.tiles}
	if out.Type == tensor.Float32 && len(out.Shape) == 4 && out.Contiguous(0) {
		work.tiers = newTier(tier{task: t, to: out.Buffer, down: still(out.Shape[1])}, out.Shape)
		t.rowFloats = work.tiers[0].rowFloats
	}
	b.Emit("chain", work)
}

func (t *chainTask) strip(w *worker, first, end int) {
	height, width := t.rows.length, t.columns.length
	for at, left := first*t.rowFloats, (end-first)*t.rowFloats; left > 0; {
		b := block{matrix: at / width / height, row: at / width % height, rows: 1, column: at % width}
		if b.columns = min(left, width-b.column); b.columns == width {
			b.rows = min(left/width, height-b.row)
		}
		t.evaluate(w, b)
		at, left = at+b.rows*b.columns, left-b.rows*b.columns
	}
}

func (t *chainTask) tile(w *worker, tile int) {
	for i, end := t.blocks(tile); i < end; i++ {
		t.evaluate(w, t.block(i))
	}
}
