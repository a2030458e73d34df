package cpu

const (
	// leastWork is the least that is worth a tile, in vector instructions: a few microseconds, against the fraction of
	// one that it takes to hand a tile to another core.
	leastWork = 8_000
	// These keep a tile to about a millisecond, after which the context is looked at: one that goes at the speed of
	// memory, which it may be the first to touch, and one that goes at the speed of arithmetic.
	mostWork       = 250_000
	mostArithmetic = 4_000_000
	// tilesPerThread leaves something for a fast core to take from a slow one.
	tilesPerThread = 4
	// unevenTiles is the same where some cores are little: at a third of the speed, one then ends a fifth late at most.
	unevenTiles = 16
)

// tiles returns into how many tiles to cut work of so many operations on single float32, given how many it can be.
func (e *engine) tiles(operations float64, most int) int {
	return e.tilesOf(mostWork, operations, most)
}

func (e *engine) tilesOf(size, operations float64, most int) int {
	work := operations / float64(e.set.Lanes)
	n := int(min(work/size+1, 1<<30))
	if e.threads > 1 {
		each := tilesPerThread
		if e.uneven {
			each = unevenTiles
		}
		if n = max(n, int(min(work/leastWork, float64(each*e.threads)))); n > e.threads {
			n = ceilDiv(n, e.threads) * e.threads
		}
	}
	return max(1, min(n, most))
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }

// span returns part i of n things that are cut into even parts.
func span(n, parts, i int) (first, end int) {
	return int(int64(n) * int64(i) / int64(parts)), int(int64(n) * int64(i+1) / int64(parts))
}

// A split cuts an axis into even parts, at multiples of a unit.
type split struct{ length, unit, parts int }

// splitBy returns the split into the fewest parts no longer than most, or than one unit.
func splitBy(length, unit, most int) split {
	return split{length, unit, ceilDiv(ceilDiv(length, unit), max(1, most/unit))}
}

func (s split) units() int { return ceilDiv(s.length, s.unit) }

// longest returns the length of the longest part.
func (s split) longest() int { return min(s.length, ceilDiv(s.units(), s.parts)*s.unit) }

func (s split) part(i int) (first, count int) {
	if s.parts == 1 {
		return 0, s.length
	}
	first, end := span(s.units(), s.parts, i)
	return first * s.unit, min(end*s.unit, s.length) - first*s.unit
}

// A grid cuts a stack of matrices into blocks. Each tile is a run of blocks.
type grid struct {
	matrices      int
	rows, columns split
	tiles         int
	byColumns     bool // the order of the blocks, and so what the threads divide between them
}

// newGrid cuts as coarsely as it can: between matrices, then between rows, then between columns.
func (e *engine) newGrid(matrices int, rows, columns split, operations float64) grid {
	g := grid{matrices: matrices, rows: rows, columns: columns}
	g.tiles = e.tiles(operations, matrices*rows.units()*columns.units())
	g.rows.parts = max(rows.parts, min(rows.units(), ceilDiv(g.tiles, matrices*columns.parts)))
	g.columns.parts = max(columns.parts, min(columns.units(), ceilDiv(g.tiles, matrices*g.rows.parts)))
	return g
}

// A block is part of one matrix of a stack.
type block struct{ matrix, row, rows, column, columns int }

// blocks returns the range of the blocks in a tile.
func (g *grid) blocks(tile int) (first, end int) {
	return span(g.matrices*g.rows.parts*g.columns.parts, g.tiles, tile)
}

func (g *grid) block(i int) (b block) {
	each := g.rows.parts * g.columns.parts
	b.matrix, i = i/each, i%each
	row, column := i/g.columns.parts, i%g.columns.parts
	if g.byColumns {
		row, column = i%g.rows.parts, i/g.rows.parts
	}
	b.row, b.rows = g.rows.part(row)
	b.column, b.columns = g.columns.part(column)
	return b
}

// whole is the split of an axis that need not be cut.
func whole(length, unit int) split { return split{length, unit, 1} }
