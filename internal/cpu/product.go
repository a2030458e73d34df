package cpu

import (
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/ir"
)

// A block of a product is a few rows by all the columns of its tile, and is made one slab of depth at a time. The rows
// of a slab stay in L2 while the panels of the weights pass by.
const (
	slabDepth   = 512      // a panel of this is 32 KB with AVX2 or NEON and 128 KB with AVX-512
	blockFloats = 48 << 10 // of the left operand, or of the output: under half of the smallest L2 in use, 512 KB
	mostRows    = kernel.MostEven
	mostColumns = 4096
	// sharedFloats is the most weights that can be counted on to stay in L3 while all the rows pass by.
	sharedFloats = 2 << 20
)

// A slab is a run of the taps of a product, or part of one tap.
type slab struct {
	taps        []int
	depth, skip int
}

// slabs cuts taps of a given depth into even slabs.
func slabs(taps []int, depth int) (all []slab) {
	if depth <= slabDepth {
		cut := splitBy(len(taps), 1, slabDepth/max(depth, 1))
		for i := range cut.parts {
			first, count := cut.part(i)
			all = append(all, slab{taps[first : first+count], depth, first * depth})
		}
		return all
	}
	cut := splitBy(depth, 4, slabDepth)
	for t, tap := range taps {
		for i := range cut.parts {
			first, count := cut.part(i)
			all = append(all, slab{[]int{tap + first}, count, t*depth + first})
		}
	}
	return all
}

// A product multiplies a stack of left operands by packed weights. It serves matrix products and convolutions.
type product struct {
	grid
	finish
	in      *backend.Buffer
	stack   ir.View // where each left operand starts
	lines   ir.View // where each of its rows starts, from there
	slabs   []slab
	weights packed
	tiers   []tier // for a convolution
}

// emitProduct fills in the tiling of a product, whose other fields are set, and emits it.
func (e *engine) emitProduct(b backend.Builder, name string, p *product) {
	p.lines, p.grid = ir.Coalesce(p.lines)[0], e.productGrid(p.out.Shape, p.weights.depth, p.blockRows())
	b.Emit(name, &step{task: p, tiles: p.tiles, tiers: p.tiers})
}

// productGrid cuts a stack of products with sums of k terms into blocks of at most so many rows.
func (e *engine) productGrid(out ir.Shape, k, rows int) (p grid) {
	last := len(out) - 1
	m, n := out[last-1], out[last]
	p.matrices, p.rows = out[:last-1].Len(), splitBy(m, kernel.TileRows, rows)
	p.columns = splitBy(n, e.set.Panel, mostColumns)
	// Each slab comes back to the sums of the block, which must then still be in L2.
	narrowed := k > slabDepth && p.rows.longest()*n > 2*blockFloats
	if narrowed {
		p.columns = splitBy(n, e.set.Panel, slabDepth)
	}
	// Weights that are read once cost as much as several rows.
	p.tiles = e.tilesOf(mostArithmetic, float64(p.matrices)*float64(m+4)*float64(n)*float64(k+8),
		p.matrices*p.rows.units()*p.columns.units())
	// Each thread reads all of the operand that is not divided, so that the smaller one should be it.
	p.byColumns = n > m || narrowed && float64(k)*float64(n) > sharedFloats
	first, second := &p.rows, &p.columns
	if p.byColumns {
		first, second = second, first
	}
	for _, s := range []*split{first, second} {
		others := p.matrices * p.rows.parts * p.columns.parts / s.parts
		s.parts = min(s.units(), max(s.parts, ceilDiv(p.tiles, others)))
	}
	if blocks := p.matrices * p.rows.parts * p.columns.parts; p.tiles > 1 && blocks < 8*p.tiles {
		if blocks%e.threads != 0 {
			first.parts = min(first.units(), ceilDiv(first.parts, e.threads)*e.threads)
		}
		p.tiles = p.matrices * p.rows.parts * p.columns.parts
	}
	return p
}

// blockRows returns how many rows stay in L2.
func (p *product) blockRows() int {
	perRow := max(len(p.slabs[0].taps)*p.slabs[0].depth, min(p.weights.columns, 512), 1)
	return min(mostRows, blockFloats/perRow)
}

func (p *product) strip(w *worker, first, end int) {
	width := p.rows.length / (p.tiers[0].images * p.tiers[0].down.Out)
	band := grid{
		matrices: p.matrices, rows: splitBy((end-first)*width, kernel.TileRows, p.blockRows()), tiles: 1,
		columns: splitBy(p.columns.length, p.columns.unit, mostColumns),
	}
	for i, count := band.blocks(0); i < count; i++ {
		b := band.block(i)
		b.row += first * width
		p.multiply(w, b)
	}
}

func (p *product) tile(w *worker, tile int) {
	for i, end := p.blocks(tile); i < end; i++ {
		p.multiply(w, p.block(i))
	}
}

func (p *product) multiply(w *worker, b block) {
	g := &w.gemm
	base, last := p.stack.At(b.matrix, len(p.stack.Shape))-w.originOf(p.in), len(p.lines.Shape)-1
	if length := p.lines.Shape[last]; b.row%length+b.rows <= length {
		g.In = w.floats(p.in)[base+p.lines.At(b.row, last+1):]
		g.Evenly(b.rows, p.lines.Strides[last])
	} else {
		g.In, g.Starts = w.floats(p.in), w.starts[:b.rows]
		locate(g.Starts, &p.lines, b.row, base)
	}
	g.Columns = b.columns
	g.Weights, g.Bias = p.weights.panels(w, b.matrix, b.column)
	g.Epilogue = p.clamp
	g.Out, g.Residual = p.place(w, b)
	w.accumulate(p.slabs)
	p.complete(w, b)
}

// accumulate runs the worker's product slab by slab: the bias and the residual go with the first, the clamp with the
// last.
func (w *worker) accumulate(slabs []slab) {
	defer kernel.FlushDenormals().Restore()
	g, clamps := &w.gemm, w.gemm.Clamps
	for i, s := range slabs {
		if i%16 == 15 && w.ctx.Err() != nil { // a sum is never divided among tiles, however long
			return
		}
		g.Taps, g.Depth, g.Skip, g.Clamps = s.taps, s.depth, s.skip, clamps && i == len(slabs)-1
		w.set.Gemm(g)
		g.Bias, g.Residual = zeros[:], g.Out
	}
}

// times sets out to the plain product of at most mostRows rows and some packed columns.
func (w *worker) times(out, left kernel.Matrix, rows int, right kernel.Panels, columns int, slabs []slab) {
	g := &w.gemm
	g.In = left.Data
	g.Evenly(rows, left.Pitch)
	for column := 0; column < columns; column += mostColumns {
		g.Out, g.Weights, g.Columns = out.From(0, column), right.From(column), min(mostColumns, columns-column)
		g.Bias, g.Epilogue = zeros[:], kernel.Epilogue{}
		w.accumulate(slabs)
	}
}

// locate lists the places of a view's elements from the first on, moved by base.
func locate(places []int, v *ir.View, first, base int) {
	last := len(v.Shape) - 1
	length, stride := v.Shape[last], v.Strides[last]
	for len(places) > 0 {
		at, n := base+v.At(first, last+1), min(len(places), length-first%length)
		for i := range places[:n] {
			places[i] = at + i*stride
		}
		places, first = places[n:], first+n
	}
}
