package gemm

import (
	"github.com/anylane/anylane/internal/cpu/kernel/matrix"
	"github.com/anylane/anylane/internal/cpu/task"
)

// The MC × KC block of A stays in L2 while the panels of B pass by.
const (
	// KC is the most depth of a floating-point block. A float32 panel of it is 32 KB with AVX2 or NEON, and 128 KB with
	// AVX-512.
	KC = 512
	// L2Floats is the float32 of A, or of C, in a block: under half of the smallest L2 in use, 512 KB.
	L2Floats = 48 << 10
	// l3Floats is the most weights that can be counted on to stay in L3 while all the rows pass by.
	l3Floats = 2 << 20

	// fewThreads divide a product along one axis. More than that are partitioned in two.
	fewThreads = 2

	// MostRows and MostColumns bound any block.
	MostRows    = matrix.MostEvenRows
	MostColumns = 4096
)

// Blocking is the sizes of a product's blocks.
type Blocking struct {
	MC    int // the most rows, up to MostRows
	NC    int // the columns of a chunk, a multiple of NR; 0 for all those of a block
	Depth []DepthBlock
	// Cost is that of one element of the result, in float32 multiply-adds. For that format it is the depth.
	Cost int
}

// A DepthBlock is a run of the taps of a product, or part of one tap. The fields are those of a matrix.Call.
type DepthBlock struct {
	Taps        []int
	Depth, Skip int
}

// SplitDepth cuts a product into even blocks of at most KC. The taps are counted in elements of A, and each is so deep.
// Within a tap it cuts at multiples of a unit.
func SplitDepth(a matrix.Element, taps []int, depth, unit int) (blocks []DepthBlock) {
	offsets := make([]int, len(taps))
	for i, tap := range taps {
		offsets[i] = a.Size() * tap
	}

	if depth <= KC {
		runs := task.SplitBy(len(taps), 1, KC/max(depth, 1))
		for i := range runs.Parts {
			first, count := runs.Part(i)
			blocks = append(blocks, DepthBlock{offsets[first : first+count], depth, first * depth})
		}
		return blocks
	}

	parts := task.SplitBy(depth, unit, KC)
	for tap, offset := range offsets {
		for i := range parts.Parts {
			first, count := parts.Part(i)
			blocks = append(blocks, DepthBlock{[]int{offset + a.Size()*first}, count, tap*depth + first})
		}
	}
	return blocks
}

// Unroll is the unit for SplitDepth that keeps the float32 kernels in their main loop.
const Unroll = 4

// MatMulDepth is SplitDepth for a float32 matrix product, which has one tap.
func MatMulDepth(depth int) []DepthBlock { return SplitDepth(matrix.F32, []int{0}, depth, Unroll) }

// float32Blocking makes MC as many rows of A, or of C, as stay in L2.
func float32Blocking(depth []DepthBlock, weights *Packed) Blocking {
	perRow := max(len(depth[0].Taps)*depth[0].Depth, min(weights.Columns, KC), 1)
	return Blocking{MC: min(MostRows, L2Floats/perRow), Depth: depth, Cost: weights.Depth}
}

// newGrid cuts the output into blocks, and those into tiles for the threads.
func (p *Product) newGrid(e *task.Engine) task.Grid {
	out := p.Output.Out.Shape
	m, n, k := out.Dim(-2), out.Dim(-1), p.Cost
	g := task.Grid{
		Matrices: out[:len(out)-2].Len(),
		Rows:     task.SplitBy(m, p.Kernel.MR, p.MC), Columns: task.SplitBy(n, p.Kernel.NR, MostColumns),
	}

	// Each depth block comes back to the block of C, which must then still be in L2.
	narrowed := k > KC && g.Rows.Longest()*n > 2*L2Floats
	if narrowed {
		g.Columns = task.SplitBy(n, p.Kernel.NR, KC)
	}

	// Reading the weights costs about as much as 4 more rows, and starting and ending a sum as much as 8 more terms.
	work := float64(g.Matrices) * float64(m+4) * float64(n) * float64(k+8)
	g.Tiles = e.CountComputeBoundTiles(work, g.Matrices*g.Rows.Units()*g.Columns.Units())

	if e.Threads > fewThreads && g.Tiles >= e.Threads {
		return p.partition(g, e.Threads)
	}

	// Each thread reads all of the operand that is not divided, so that the smaller one should be it.
	byColumns := n > m || narrowed && float64(k)*float64(n) > l3Floats
	first, second := &g.Rows, &g.Columns
	if byColumns {
		first, second = second, first
	}
	for _, s := range []*task.Split{first, second} {
		others := g.CountBlocks() / s.Parts
		s.Parts = min(s.Units(), max(s.Parts, task.CeilDiv(g.Tiles, others)))
	}

	// Tiles of so few blocks would be uneven. Each block then becomes a tile, and the threads get equally many.
	if g.Tiles > 1 && g.CountBlocks() < 8*g.Tiles {
		if g.CountBlocks()%e.Threads != 0 {
			first.Parts = min(first.Units(), task.RoundUp(first.Parts, e.Threads))
		}
		g.Tiles = g.CountBlocks()
	}
	if byColumns {
		g.OrderByColumns()
	}
	return g
}
