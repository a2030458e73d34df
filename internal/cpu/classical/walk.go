package classical

import (
	"math"
	"unsafe"

	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/pages"
)

// lanes is how many paths are walked at once. A step waits about 14 cycles for its two loads, and keeps the core busy for
// two. More paths would not fit the registers of x86.
const lanes = 8

// A node sends a key that is above its cut to the second of two neighbouring nodes, and any other to the first.
//
// A leaf is a node too, so that paths of different lengths can be walked together without branches. It reads leafColumn,
// whose keys are above nothing, and leads to itself. Its cut is then free to hold its payload.
type node struct {
	cut      uint64
	column   uint32 // the offset in a tile of keys
	children uint32
}

const leafColumn = 0

// A column holds the keys of one feature for the rows of a tile.
type column struct {
	feature int32
	missing uint64 // the key of NaN: either the lowest or the highest
}

// A walkedForest is trees that are evaluated by following a path from each root. The walks do not check indices, which only
// newWalkedForest makes.
type walkedForest struct {
	nodes   []node   // the roots come first
	columns []column // after leafColumn
	targets []int32  // of each tree
}

type walkCompiler struct {
	walkedForest
	offsets map[column]uint32
}

func newWalkedForest(f *ops.Forest, leaves *leafTable, trees []tree) walkedForest {
	if len(trees) == 0 {
		return walkedForest{}
	}
	c := walkCompiler{offsets: map[column]uint32{}}
	c.nodes = pages.Make[node](len(trees))
	compiled := pages.Make[node](len(f.Splits))
	nodeOf := func(b ops.Branch) node {
		if leaf, isLeaf := b.Leaf(); isLeaf {
			return node{cut: leaves.payloads[leaf], column: leafColumn}
		}
		return compiled[b]
	}

	var cuts []uint64
	for i, isUsed := range reachableSplits(f, trees) {
		if !isUsed {
			continue
		}
		s := &f.Splits[i]
		var first bool
		first, cuts = cutsOf(f, s, cuts)
		sides := [2]node{nodeOf(s.False), nodeOf(s.True)}
		if first {
			sides[0], sides[1] = sides[1], sides[0]
		}
		compiled[i] = c.split(s.Feature, cuts, sides)
	}

	for i, t := range trees {
		c.place(i, nodeOf(t.root))
		c.targets = pages.Append(c.targets, t.target)
	}
	return c.walkedForest
}

func reachableSplits(f *ops.Forest, trees []tree) []bool {
	reached := pages.Make[bool](len(f.Splits))
	reach := func(b ops.Branch) {
		if _, isLeaf := b.Leaf(); !isLeaf {
			reached[b] = true
		}
	}

	for _, t := range trees {
		reach(t.root)
	}
	for i := len(reached) - 1; i >= 0; i-- {
		if reached[i] {
			reach(f.Splits[i].True)
			reach(f.Splits[i].False)
		}
	}
	return reached
}

// split returns the node that leads to the first side for NaN, and changes sides at each cut.
func (c *walkCompiler) split(feature int32, cuts []uint64, sides [2]node) node {
	col := column{feature, missingKey}
	if len(cuts)%2 == 0 && len(cuts) > 0 && cuts[0] == missingKey {
		// NaN goes with the greatest values. Making it one of them saves a cut.
		col.missing, cuts = math.MaxUint64, cuts[1:]
		sides[0], sides[1] = sides[1], sides[0]
	}
	if c.offsets[col] == leafColumn {
		c.columns = pages.Append(c.columns, col)
		c.offsets[col] = uint32(len(c.columns) * lanes)
	}
	return c.search(c.offsets[col], cuts, sides)
}

// search makes a binary search of the cuts.
func (c *walkCompiler) search(column uint32, cuts []uint64, sides [2]node) node {
	if len(cuts) == 0 {
		return sides[0]
	}
	middle := len(cuts) / 2
	below := c.search(column, cuts[:middle], sides)
	above := c.search(column, cuts[middle+1:], [2]node{sides[(middle+1)%2], sides[middle%2]})

	children := len(c.nodes)
	c.nodes = pages.Append(c.nodes, node{}, node{})
	c.place(children, below)
	c.place(children+1, above)
	return node{cuts[middle], column, uint32(children)}
}

func (c *walkCompiler) place(at int, n node) {
	if n.column == leafColumn {
		n.children = uint32(at)
	}
	c.nodes[at] = n
}

// tileSize returns the keys in a tile, which has a lane of each column for each of its rows.
func (f *walkedForest) tileSize() int { return (1 + len(f.columns)) * lanes }

// storeKeys fills one lane of a tile.
func storeKeys[T float](f *walkedForest, tile []uint64, lane int, row []T) {
	tile[leafColumn+lane] = 0
	for i, c := range f.columns {
		key := keyOf(float64(row[c.feature]))
		if key == missingKey {
			key = c.missing
		}
		tile[(1+i)*lanes+lane] = key
	}
}

// step returns the node after one, and adds that one's column to the set bits of moving.
func step(nodes, keys unsafe.Pointer, lane, at, moving uint64) (next, moved uint64) {
	n := (*node)(unsafe.Add(nodes, at*uint64(unsafe.Sizeof(node{}))))
	column := uint64(n.column)
	return uint64(n.children) + exceeds(*(*uint64)(unsafe.Add(keys, 8*(column+lane))), n.cut), moving | column
}

// walkRows takes all the rows of a tile down one tree, and returns their leaves.
func (f *walkedForest) walkRows(tile []uint64, tree int) [lanes]uint64 {
	nodes, keys := unsafe.Pointer(&f.nodes[0]), unsafe.Pointer(&tile[:f.tileSize()][0])
	_ = f.targets[tree]
	root := uint64(tree)
	a, b, c, d, e, g, h, i := root, root, root, root, root, root, root, root
	for {
		var moving uint64
		a, moving = step(nodes, keys, 0, a, moving)
		b, moving = step(nodes, keys, 1, b, moving)
		c, moving = step(nodes, keys, 2, c, moving)
		d, moving = step(nodes, keys, 3, d, moving)
		e, moving = step(nodes, keys, 4, e, moving)
		g, moving = step(nodes, keys, 5, g, moving)
		h, moving = step(nodes, keys, 6, h, moving)
		i, moving = step(nodes, keys, 7, i, moving)
		if moving == leafColumn {
			return [lanes]uint64{a, b, c, d, e, g, h, i}
		}
	}
}

// walkTrees takes one row of a tile down the trees from first on, and returns its leaves. The last tree fills spare lanes.
func (f *walkedForest) walkTrees(tile []uint64, lane, first int) [lanes]uint64 {
	nodes, keys := unsafe.Pointer(&f.nodes[0]), unsafe.Pointer(&tile[:f.tileSize()][:lanes][lane])
	root := func(i int) uint64 { return min(uint64(first+i), uint64(len(f.targets)-1)) }
	a, b, c, d, e, g, h, i := root(0), root(1), root(2), root(3), root(4), root(5), root(6), root(7)
	for {
		var moving uint64
		a, moving = step(nodes, keys, 0, a, moving)
		b, moving = step(nodes, keys, 0, b, moving)
		c, moving = step(nodes, keys, 0, c, moving)
		d, moving = step(nodes, keys, 0, d, moving)
		e, moving = step(nodes, keys, 0, e, moving)
		g, moving = step(nodes, keys, 0, g, moving)
		h, moving = step(nodes, keys, 0, h, moving)
		i, moving = step(nodes, keys, 0, i, moving)
		if moving == leafColumn {
			return [lanes]uint64{a, b, c, d, e, g, h, i}
		}
	}
}

// vote counts the votes of the trees from first on, up to lanes of them, for so many rows. Whole tiles take one tree at a
// time, which keeps it in cache, and each row that is left over takes all at once. The votes come in the same order.
func (f *walkedForest) vote(leaves *leafTable, totals []float64, tiles []uint64, rows, first int) {
	targets, size := f.targets[first:min(first+lanes, len(f.targets))], f.tileSize()
	for i, target := range targets {
		for tile := range rows / lanes {
			ends := f.walkRows(tiles[tile*size:], first+i)
			for lane := range ends {
				leaves.vote(totals[(tile*lanes+lane)*leaves.targets:], target, f.nodes[ends[lane]].cut)
			}
		}
	}

	for row := rows / lanes * lanes; row < rows; row++ {
		ends := f.walkTrees(tiles[row/lanes*size:], row%lanes, first)
		for i, target := range targets {
			leaves.vote(totals[row*leaves.targets:], target, f.nodes[ends[i]].cut)
		}
	}
}
