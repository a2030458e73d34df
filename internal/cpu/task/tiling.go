package task

// The sizes of tiles are in vector instructions.
const (
	// leastTile takes a few microseconds, against the fraction of one that it takes to hand a tile to another core.
	leastTile = 8_000
	// leastShare is the least that is worth a thread in a step of several such tiles. Its operands were written by other
	// cores, and one core fetches those at about 10 GB/s, a tenth of the speed of its own L2.
	leastShare = 1_000
	// These keep a tile to about a millisecond, after which the context is looked at. The first is for one that goes at the
	// speed of memory, which it may be the first to touch.
	mostMemoryBoundTile  = 250_000
	mostComputeBoundTile = 4_000_000

	// tilesPerThread leaves something for a fast core to steal from a slow one.
	tilesPerThread = 4
	// tilesPerUnevenThread is the same where some cores are little: at a third of the speed, one ends a fifth late at most.
	tilesPerUnevenThread = 16
)

// CountTiles returns into how many tiles, up to most, to cut work of so many operations on single float32.
func (e *Engine) CountTiles(operations float64, most int) int {
	return e.countTiles(mostMemoryBoundTile, operations, most)
}

// CountComputeBoundTiles is CountTiles for work that goes at the speed of arithmetic.
func (e *Engine) CountComputeBoundTiles(operations float64, most int) int {
	return e.countTiles(mostComputeBoundTile, operations, most)
}

func (e *Engine) countTiles(largest, operations float64, most int) int {
	work := operations / float64(e.Vector.Lanes)
	tiles := int(min(work/largest+1, 1<<30))
	if e.Threads > 1 {
		each := tilesPerThread
		if e.UsesLittleCores {
			each = tilesPerUnevenThread
		}
		tiles = max(tiles, int(min(work/leastTile, float64(each*e.Threads))))
		if tiles > 1 {
			tiles = max(tiles, int(min(work/leastShare, float64(e.Threads))))
		}
		if tiles > e.Threads {
			tiles = RoundUp(tiles, e.Threads)
		}
	}
	return max(1, min(tiles, most))
}

// CeilDiv divides, and rounds up.
func CeilDiv(a, b int) int { return (a + b - 1) / b }

// GCD returns the greatest common divisor.
func GCD(a, b int) int {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

// RoundUp returns the least multiple of a unit that is at least n.
func RoundUp(n, unit int) int { return CeilDiv(n, unit) * unit }

// Span returns part i of n things that are cut into even parts.
func Span(n, parts, i int) (first, end int) {
	if parts == 1 { // which spares a small step the divisions
		return 0, n
	}
	return int(int64(n) * int64(i) / int64(parts)), int(int64(n) * int64(i+1) / int64(parts))
}

// A Split cuts an axis into even parts, at multiples of a unit.
type Split struct{ Length, Unit, Parts int }

// Whole returns the split of an axis that need not be cut.
func Whole(length, unit int) Split { return Split{length, unit, 1} }

// SplitBy returns the split into the fewest parts no longer than most, or than one unit.
func SplitBy(length, unit, most int) Split {
	return Split{length, unit, CeilDiv(CeilDiv(length, unit), max(1, most/unit))}
}

// Units returns the most parts that there could be.
func (s Split) Units() int { return CeilDiv(s.Length, s.Unit) }

// Longest returns the length of the longest part.
func (s Split) Longest() int { return min(s.Length, CeilDiv(s.Units(), s.Parts)*s.Unit) }

// Part returns part i.
func (s Split) Part(i int) (first, count int) {
	if s.Parts == 1 {
		return 0, s.Length
	}
	first, end := Span(s.Units(), s.Parts, i)
	return first * s.Unit, min(end*s.Unit, s.Length) - first*s.Unit
}

// A Grid cuts a stack of matrices into blocks. Each tile is a run of blocks.
type Grid struct {
	Matrices      int
	Rows, Columns Split
	Tiles         int
	// The order of the blocks decides what the threads divide between them. It is row by row, unless Band is above 1: each
	// band of so many Rows.Parts is then gone through column by column.
	Band int
}

// NewGrid cuts as coarsely as it can: between matrices, then between rows, then between columns.
func (e *Engine) NewGrid(matrices int, rows, columns Split, operations float64) Grid {
	g := Grid{Matrices: matrices, Rows: rows, Columns: columns}
	g.Tiles = e.CountTiles(operations, matrices*rows.Units()*columns.Units())
	g.Rows.Parts = max(rows.Parts, min(rows.Units(), CeilDiv(g.Tiles, matrices*columns.Parts)))
	g.Columns.Parts = max(columns.Parts, min(columns.Units(), CeilDiv(g.Tiles, matrices*g.Rows.Parts)))
	return g
}

// OrderByColumns makes all the rows one band.
func (g *Grid) OrderByColumns() { g.Band = g.Rows.Parts }

// A Block is part of one matrix of a stack.
type Block struct{ Matrix, Row, Rows, Column, Columns int }

// CountBlocks returns how many there are in all.
func (g *Grid) CountBlocks() int { return g.Matrices * g.Rows.Parts * g.Columns.Parts }

// BlocksOf returns the range of the blocks in a tile.
func (g *Grid) BlocksOf(tile int) (first, end int) { return Span(g.CountBlocks(), g.Tiles, tile) }

// Block returns block i.
func (g *Grid) Block(i int) (b Block) {
	each := g.Rows.Parts * g.Columns.Parts
	if each == 1 {
		return Block{Matrix: i, Rows: g.Rows.Length, Columns: g.Columns.Length}
	}

	b.Matrix, i = i/each, i%each
	row, column := i/g.Columns.Parts, i%g.Columns.Parts
	if g.Band > 1 {
		top := row - row%g.Band
		height, within := min(g.Band, g.Rows.Parts-top), i-top*g.Columns.Parts
		row, column = top+within%height, within/height
	}
	b.Row, b.Rows = g.Rows.Part(row)
	b.Column, b.Columns = g.Columns.Part(column)
	return b
}
