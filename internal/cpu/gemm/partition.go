package gemm

import (
	"math"

	"github.com/anylane/anylane/internal/cpu/task"
)

// Among many threads, a product is bound as much by what each must fetch as by its arithmetic. A core gets about 4 bytes
// in a cycle from L3, from memory or from another core, and does 32 multiply-adds. The result is therefore cut in two
// dimensions: into bands of rows, each of which a few threads divide by columns.

const (
	// sharedInputCost is that of an element of A which several threads read, where a weight costs 1. Whoever next writes
	// there has to take the line back from each of them.
	sharedInputCost = 2
	// ownInputCost is that of one which a single thread reads. It has often written the element itself.
	ownInputCost = 0.5
	// bandBytes of A stay in L2 while the panels of B pass by.
	bandBytes = 512 << 10
	// mostRounds of tiles leave a fast core something to steal. More were no quicker.
	mostRounds = 4
	// leastBlockRows take as long as their weights need to arrive.
	leastBlockRows = 24
)

// partition cuts a grid, whose parts are so far only those that the caches need, for so many threads.
func (p *Product) partition(g task.Grid, threads int) task.Grid {
	rounds := min(max(g.Tiles/threads, 1), mostRounds) // the tiles of a thread, unless there must be more to keep them short
	leastTiles := task.CeilDiv(g.Tiles, g.Matrices)
	if g.Matrices >= threads {
		threads, rounds = 1, 1
	}
	threads /= task.GCD(threads, g.Matrices) // those that share a matrix
	inputShare := 1 / max(p.Input.Reuse, 1)

	bands := p.cheapestBands(&g, threads, inputShare)
	sharers := threads / bands
	rowBytes := max(inputShare*float64(4*p.Cost), 1)
	bands *= task.CeilDiv(task.CeilDiv(g.Rows.Length, bands), max(p.MC, int(bandBytes/rowBytes)))
	bands = min(bands, g.Rows.Units())
	rows := task.CeilDiv(g.Rows.Length, bands)

	// A thread's tiles lie side by side, so that its weights arrive evenly, unless it has more of A than of those.
	blocks := max(task.CeilDiv(rounds*threads, bands), task.CeilDiv(leastTiles, bands), sharers)
	if sharers > 1 || inputShare*float64(rows) < float64(g.Columns.Length) {
		g.Columns.Parts = max(g.Columns.Parts, task.RoundUp(blocks, sharers))
		if g.Columns.Units() < 4*g.Columns.Parts { // which would differ by a quarter or more
			g.Columns.Parts = g.Columns.Units()
		}
	}

	mostParts := max(g.Rows.Units()/bands, 1)
	forStealing := min(task.CeilDiv(blocks, g.Columns.Parts), rows/leastBlockRows)
	g.Band = max(forStealing, 1, task.CeilDiv(g.Rows.Parts, bands))
	if g.Columns.Parts*g.Band < 8*sharers { // so few must come out even
		g.Band = task.RoundUp(g.Band, sharers/task.GCD(sharers, g.Columns.Parts))
	}
	g.Band = min(g.Band, mostParts)
	g.Rows.Parts = max(g.Rows.Parts, bands*g.Band)
	if g.CountBlocks() < 8*g.Tiles {
		g.Tiles = g.CountBlocks()
	}
	return g
}

// cheapestBands returns the number of bands with which a thread fetches least. It divides the number of threads.
func (p *Product) cheapestBands(g *task.Grid, threads int, inputShare float64) (best int) {
	least := math.Inf(1)
	for bands := 1; bands <= min(threads, g.Rows.Units()); bands++ {
		if threads%bands != 0 {
			continue
		}

		sharers, panels := threads/bands, g.Columns.Units()
		ownPanels := float64(panels) / float64(sharers)
		rows := float64(g.Rows.Length) / float64(bands) * min(ownPanels, 1)
		metPanels := float64(panels+sharers-task.GCD(panels, sharers)) / float64(sharers) // on average
		columns := metPanels * float64(g.Columns.Length) / float64(panels)

		inputCost := float64(sharedInputCost)
		if sharers == 1 {
			inputCost = ownInputCost
		}
		if cost := inputCost*inputShare*rows + columns; cost < least {
			best, least = bands, cost
		}
	}
	return best
}
