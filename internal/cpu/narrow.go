package cpu

import (
	"encoding/binary"
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

const (
	// mostRun keeps a slab a whole number of runs.
	mostRun = 128
	// fewRows are multiplied by the codes one by one. For more, expanding the weights once costs less.
	fewRows = 2
)

// narrowWeights are the whole panels of an ir.NarrowMatMul, each a kernel.Narrow.
type narrowWeights struct {
	op            ir.NarrowMatMul
	run, runs     int // rows in a run, and runs in a panel, of which the last is padded
	codes         []uint32
	scales, zeros []float32
	uniform       bool      // there is one zero point, and so just one row of them
	placeValues   []float32 // for a run
}

// narrowRun returns the rows in a run, which must be whole words, or else 0.
func narrowRun(op ir.NarrowMatMul) int {
	for run := mostRun; run*op.Bits >= 32; run /= 2 {
		if op.Block%run == 0 && op.Blocks() > 1 || op.Blocks() == 1 && (run < 2*op.Depth || run*op.Bits == 32) {
			return run
		}
	}
	return 0
}

func multipliesNarrow(op ir.NarrowMatMul, n *ir.Node) bool {
	varies := func(v *ir.Value) bool { return v.Const.Len() == 0 }
	return narrowRun(op) > 0 && finishes(n) && !slices.ContainsFunc(n.Inputs[1:4], varies)
}

func (e *engine) packNarrow(op ir.NarrowMatMul, in []*ir.Value) *narrowWeights {
	columns, pitch, panel := in[1].Dim(0), in[1].Dim(1), e.set.Panel
	scales, zeros := ir.Elements[float32](in[2].Const), ir.Elements[float32](in[3].Const)
	p := &narrowWeights{op: op, run: narrowRun(op), uniform: slices.Min(zeros) == slices.Max(zeros)}
	p.runs = ceilDiv(op.Depth, p.run)
	width, words := ceilDiv(columns, panel)*panel, p.runs*p.run*op.Bits/32
	p.codes, p.scales = as[uint32](aligned[float32](width*words)), aligned[float32](width*p.runs)
	if p.zeros = aligned[float32](panel); !p.uniform {
		p.zeros = aligned[float32](len(p.scales))
	}
	fill(p.zeros, zeros[0])
	row := make([]byte, 4*words)
	for column := range columns {
		first, j := column/panel*panel, column%panel
		copy(row, in[1].Const.Bytes()[column*pitch:][:pitch])
		for i := range words {
			p.codes[first*words+i*panel+j] = binary.LittleEndian.Uint32(row[4*i:])
		}
		for run := range p.runs {
			at, block := first*p.runs+run*panel+j, column*op.Blocks()+run*p.run/op.Block
			if p.scales[at] = scales[block]; !p.uniform {
				p.zeros[at] = zeros[block]
			}
		}
	}
	for k := range p.run {
		p.placeValues = append(p.placeValues, kernel.PlaceValue(op.Bits, k))
	}
	return p
}

// aim points the worker's kernel at some runs of the panel that starts at a column.
func (p *narrowWeights) aim(w *worker, column, first, runs int) *kernel.Narrow {
	n, at := &w.narrow, column*p.runs+first*w.set.Panel
	n.Bits, n.Runs, n.Words = p.op.Bits, runs, p.run*p.op.Bits/32
	n.Codes, n.Scales, n.Zeros = p.codes[at*n.Words:], p.scales[at:], kernel.Matrix{Data: p.zeros}
	if !p.uniform {
		n.Zeros = kernel.Matrix{Data: p.zeros[at:], Pitch: w.set.Panel}
	}
	return n
}

type narrowTask struct {
	grid
	finish
	*narrowWeights
	in           *backend.Buffer
	stack, lines ir.View
}

func (e *engine) narrowMatMul(n *ir.Node) backend.Operator {
	op, t, columns := ir.Unfuse(n).Head.(ir.NarrowMatMul), wholeTail(n), n.Inputs[1].Dim(0)
	weights, right := e.packNarrow(op, n.Inputs), ir.Dense(ir.Shape{op.Depth, columns})
	plan := func(b backend.Builder, in, out []backend.Operand) error {
		head, err := ir.MatMul{}.Infer([]ir.Info{in[0].Info(), {Type: tensor.Float32, Shape: right.Shape}})
		if err != nil {
			return err
		}
		t.plan(e, b, in, out[0], head[0].Shape, func(f finish, stacker int) {
			p := &narrowTask{finish: f, narrowWeights: weights, in: in[0].Buffer}
			p.stack, p.lines = leftRows(in[0].View, right, head[0].Shape, stacker)
			p.lines, p.grid = ir.Coalesce(p.lines)[0], e.productGrid(f.out.Shape, op.Depth, mostRows)
			scratch := max(weights.runs*(weights.run+1), slabDepth*e.set.Panel) + e.set.Panel
			b.Emit("narrow gemm", &step{task: p, tiles: p.tiles, scratch: scratch})
		}, productStackers(in[0].View, right)...)
		return nil
	}
	return backend.Operator{
		Reads: t.layouts(backend.Rows, backend.Absorbed, backend.Absorbed, backend.Absorbed), Writes: backend.Rows, Plan: plan,
	}
}

func (t *narrowTask) tile(w *worker, tile int) {
	for i, end := t.blocks(tile); i < end; i++ {
		b := t.block(i)
		starts, out := w.starts[:b.rows], w.view(&t.out, b)
		locate(starts, &t.lines, b.row, t.stack.At(b.matrix, len(t.stack.Shape)))
		// The choice is by all the rows, so that the results do not depend on how they were divided.
		if t.rows.length > fewRows {
			t.expanded(w, b, out)
		} else {
			for row, start := range starts {
				t.direct(w, b, w.floats(t.in)[start:][:t.op.Depth], out.From(row, 0).Data)
			}
		}
		t.complete(w, b)
	}
}

// direct multiplies one row by the codes.
func (t *narrowTask) direct(w *worker, b block, x, out []float32) {
	defer kernel.FlushDenormals().Restore()
	factors, totals := w.scratch[w.set.Panel:][:t.runs*t.run], w.scratch[w.set.Panel+t.runs*t.run:]
	clear(factors[copy(factors, x):])
	r, runs := &w.rows, kernel.Matrix{Data: factors, Pitch: t.run}
	r.Out, r.In[0], r.Rows, r.Columns, r.X = kernel.Matrix{Data: totals, Pitch: 1}, runs, t.runs, t.run, -1
	w.set.Fold(kernel.RowTotal, r)
	r.Out, r.In[1] = runs, kernel.Matrix{Data: t.placeValues}
	w.set.Map(kernel.Mul, r)
	for column := 0; column < b.columns; column += w.set.Panel {
		n := t.aim(w, b.column+column, 0, t.runs)
		n.In, n.Totals, n.Out = factors, totals, kernel.Matrix{Data: w.scratch}
		w.set.MultiplyNarrow(n)
		copy(out[column:b.columns], w.scratch[:w.set.Panel])
	}
}

// expanded turns one slab of one panel at a time into float32, and multiplies all the rows by that.
func (t *narrowTask) expanded(w *worker, b block, out kernel.Matrix) {
	defer kernel.FlushDenormals().Restore()
	g, tap := &w.gemm, w.tap[:]
	g.In, g.Starts, g.Taps, g.Skip, g.Bias = w.floats(t.in), w.starts[:b.rows], tap, 0, zeros[:]
	for column := 0; column < b.columns; column += w.set.Panel {
		g.Out, g.Columns, g.Epilogue = out.From(0, column), min(w.set.Panel, b.columns-column), kernel.Epilogue{}
		for tap[0] = 0; tap[0] < t.op.Depth; tap[0] += slabDepth {
			g.Depth = min(slabDepth, t.op.Depth-tap[0])
			n := t.aim(w, b.column+column, tap[0]/t.run, ceilDiv(g.Depth, t.run))
			n.Out = kernel.Matrix{Data: w.scratch, Pitch: w.set.Padded(g.Columns)}
			w.set.ExpandNarrow(n)
			g.Weights = kernel.Panels{Data: w.scratch, Rows: g.Depth}
			w.set.Gemm(g)
			g.Residual = g.Out
		}
	}
}
