package classical

import (
	"math"

	"github.com/anylane/anylane/internal/cpu/kernel/vector"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/pages"
)

// A column is a feature as a key.
type column struct {
	feature int32
	missing uint64 // the key of NaN: either the lowest or the highest
}

// A walkedForest is trees that are evaluated by following a path from each root.
type walkedForest struct {
	trees   *vector.Trees
	columns []column // after vector.LeafColumn
	targets []int32  // of each tree
}

type walkCompiler struct {
	walkedForest
	pairs   [][2]vector.TreeNode
	indices map[column]uint32
}

func newWalkedForest(f *ops.Forest, leaves *leafTable, trees []tree) walkedForest {
	if len(trees) == 0 {
		return walkedForest{}
	}
	c := walkCompiler{indices: map[column]uint32{}}
	compiled := pages.Make[vector.TreeNode](len(f.Splits))
	nodeOf := func(b ops.Branch) vector.TreeNode {
		if leaf, isLeaf := b.Leaf(); isLeaf {
			return vector.TreeNode{Cut: leaves.payloads[leaf], Column: vector.LeafColumn}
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
		sides := [2]vector.TreeNode{nodeOf(s.False), nodeOf(s.True)}
		if first {
			sides[0], sides[1] = sides[1], sides[0]
		}
		compiled[i] = c.split(s.Feature, cuts, sides)
	}

	var roots []vector.TreeNode
	for _, t := range trees {
		roots, c.targets = pages.Append(roots, nodeOf(t.root)), pages.Append(c.targets, t.target)
	}
	c.trees = vector.NewTrees(c.pairs, roots)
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
func (c *walkCompiler) split(feature int32, cuts []uint64, sides [2]vector.TreeNode) vector.TreeNode {
	col := column{feature, missingKey}
	if len(cuts)%2 == 0 && len(cuts) > 0 && cuts[0] == missingKey {
		// NaN goes with the greatest values. Making it one of them saves a cut.
		col.missing, cuts = math.MaxUint64, cuts[1:]
		sides[0], sides[1] = sides[1], sides[0]
	}
	if c.indices[col] == vector.LeafColumn {
		c.columns = pages.Append(c.columns, col)
		c.indices[col] = uint32(len(c.columns))
	}
	return c.search(c.indices[col], cuts, sides)
}

// search makes a binary search of the cuts.
func (c *walkCompiler) search(column uint32, cuts []uint64, sides [2]vector.TreeNode) vector.TreeNode {
	if len(cuts) == 0 {
		return sides[0]
	}
	middle := len(cuts) / 2
	below := c.search(column, cuts[:middle], sides)
	above := c.search(column, cuts[middle+1:], [2]vector.TreeNode{sides[(middle+1)%2], sides[middle%2]})

	c.pairs = pages.Append(c.pairs, [2]vector.TreeNode{below, above})
	return vector.TreeNode{Cut: cuts[middle], Column: column, Pair: uint32(len(c.pairs) - 1)}
}

// width returns the keys of a row.
func (f *walkedForest) width() int { return 1 + len(f.columns) }

func storeKeys[T float](f *walkedForest, keys []uint64, row []T) {
	keys = keys[vector.LeafColumn+1:][:len(f.columns)]
	for i, c := range f.columns {
		key := c.missing
		if x := float64(row[c.feature]); !math.IsNaN(x) {
			key = keyOfNumber(x)
		}
		keys[i] = key
	}
}

// voteByRows counts the votes of one tree, given the leaf of each row.
func (f *walkedForest) voteByRows(leaves *leafTable, totals []float64, tree int, payloads []uint64) {
	if !leaves.areWeights {
		for row, payload := range payloads {
			leaves.vote(totals[row*leaves.targets:], payload)
		}
		return
	}

	totals = totals[f.targets[tree]:]
	for row, payload := range payloads {
		totals[row*leaves.targets] += math.Float64frombits(payload)
	}
}

// voteByTrees counts the votes for one row, given its leaf in each tree from first on. They come in the same order.
func (f *walkedForest) voteByTrees(leaves *leafTable, totals []float64, first int, payloads []uint64) {
	if !leaves.areWeights {
		for _, payload := range payloads {
			leaves.vote(totals, payload)
		}
		return
	}

	targets := f.targets[first:][:len(payloads)]
	for i := 0; i < len(targets); {
		target := targets[i]
		total := totals[target] // in a register, since memory would add its latency to each sum
		for ; i < len(targets) && targets[i] == target; i++ {
			total += math.Float64frombits(payloads[i])
		}
		totals[target] = total
	}
}
