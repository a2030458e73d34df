package classical

import (
	"cmp"
	"math"
	"slices"

	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/cpu/kernel/vector"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/pages"
)

// This is QuickScorer (Lucchese et al., 2015) with its loop over the splits replaced by tables. A tree has a bit for each
// leaf, with the true side of a split before the false. Each split that fails clears the bits of its true side, whether
// or not it is on the row's path, and the first bit that is left is the row's leaf.
//
// Which splits on a feature fail depends only on the feature's bin: the interval between cuts that its key is in. For a
// block of trees, whose bits fill a cache line, the intersection of those splits is stored for each bin. A row therefore
// costs one line for each feature of a block, however many splits that has.

const (
	blockBits = 8 * vector.BitVectorBytes
	// mostBlockChanges leaves room in a group for any one block, with its features.
	mostBlockChanges = min(vector.MostFeatures, vector.MostBitVectors-1)
)

// A block is trees whose bits, rounded up to bytes, fit one vector.
type block struct {
	trees    []tree
	bytes    int
	changes  int
	features []int32 // ascending
}

// hasRoomFor reports whether a tree can join the block.
func (b *block) hasRoomFor(t tree) bool {
	return b.bytes+t.bytes() <= vector.BitVectorBytes && b.changes+t.changes <= mostBlockChanges
}

func (b *block) add(t tree) {
	b.trees = append(b.trees, t)
	b.bytes += t.bytes()
	b.changes += t.changes
}

// findFeatures completes a block.
func (b *block) findFeatures(f *ops.Forest) {
	for _, t := range b.trees {
		unfold(f, t.root, 0, func(int, int) {}, func(s *ops.Split, _, _ int) { b.features = append(b.features, s.Feature) })
	}
	slices.Sort(b.features)
	b.features = slices.Clone(slices.Compact(b.features))
}

// unfold numbers the leaves below a branch from a bit on, and returns the next bit. It gives each split the bits of its
// true side. The recursion is no deeper than a block has bits.
func unfold(f *ops.Forest, b ops.Branch, bit int, atLeaf func(leaf, bit int), atSplit func(s *ops.Split, from, to int)) int {
	if leaf, isLeaf := b.Leaf(); isLeaf {
		atLeaf(leaf, bit)
		return bit + 1
	}
	s := &f.Splits[b]
	middle := unfold(f, s.True, bit, atLeaf, atSplit)
	atSplit(s, bit, middle)
	return unfold(f, s.False, middle, atLeaf, atSplit)
}

// A group is blocks that share the bins of their features, so that a row looks for those once.
type group struct {
	tables   *vector.BitTables
	features []binnedFeature
	payloads []uint64 // by bit
	runs     []run
	trees    int
}

type binnedFeature struct {
	feature  int32
	firstBin uint64
	cuts     []uint64 // ascending; there is at least one
}

// A run is neighbouring trees of one target.
type run struct {
	target int32
	trees  int
}

// A change says that, for the keys above a cut, one more or one fewer of the splits that clear some bits fails.
type change struct {
	cut             uint64
	feature         int32
	block, from, to uint16
	failures        int16 // +1 or −1
	isInitial       bool  // it holds for all keys
}

// newGroups divides blocks among as few groups as their indices allow.
func newGroups(f *ops.Forest, leaves *leafTable, blocks []block) (groups []group) {
	for len(blocks) > 0 {
		count, changes, features := 0, 0, map[int32]bool{}
		for _, b := range blocks[:min(len(blocks), vector.MostBlocks)] {
			changes += b.changes
			for _, feature := range b.features {
				features[feature] = true
			}
			if changes >= vector.MostBitVectors || len(features) > vector.MostFeatures {
				break
			}
			count++
		}
		groups, blocks = pages.Append(groups, newGroup(f, leaves, blocks[:count])), blocks[count:]
	}
	return groups
}

func newGroup(f *ops.Forest, leaves *leafTable, blocks []block) group {
	g := group{payloads: pages.Make[uint64]((len(blocks)-1)*blockBits + 8*blocks[len(blocks)-1].bytes)}
	var changes []change
	var fields []uint16
	var cuts []uint64
	for i, b := range blocks {
		atLeaf := func(leaf, bit int) { g.payloads[i*blockBits+bit] = leaves.payloads[leaf] }
		atSplit := func(s *ops.Split, from, to int) {
			var passes bool
			passes, cuts = cutsOf(f, s, cuts)
			c := change{feature: s.Feature, block: uint16(i), from: uint16(from), to: uint16(to), isInitial: true}
			changes = appendChanges(changes, c, passes, cuts)
		}
		start := 0
		for _, t := range b.trees {
			unfold(f, t.root, 8*start, atLeaf, atSplit)
			fields = append(fields, uint16(i*vector.BitVectorBytes+start))
			start += t.bytes()
			g.addTree(t.target)
		}
	}

	slices.SortFunc(changes, func(a, b change) int {
		if a.feature != b.feature {
			return cmp.Compare(a.feature, b.feature)
		}
		return cmp.Compare(a.firstKey(), b.firstKey())
	})
	t := &tabulator{vectors: []vector.BitVector{everyBit()}, features: make([][]int, len(blocks))}
	for len(changes) > 0 {
		var feature binnedFeature
		feature, changes = t.tabulate(len(g.features), changes)
		g.features = append(g.features, feature)
	}
	g.tables = vector.NewBitTables(aligned(t.vectors), aligned(t.choices), t.features, fields)
	return g
}

// appendChanges adds those of one split, given its outcome for NaN and its cuts. The first is there even if it does
// nothing, so that a split without cuts has one.
func appendChanges(changes []change, c change, passes bool, cuts []uint64) []change {
	if !passes {
		c.failures = 1
	}
	changes = append(changes, c)

	c.isInitial = false
	for _, c.cut = range cuts {
		c.failures = -1
		if passes {
			c.failures = 1
		}
		changes, passes = append(changes, c), !passes
	}
	return changes
}

// firstKey returns the least key for which the change holds.
func (c change) firstKey() uint64 {
	if c.isInitial {
		return missingKey
	}
	return c.cut + 1
}

func (g *group) addTree(target int32) {
	if len(g.runs) == 0 || g.runs[len(g.runs)-1].target != target {
		g.runs = append(g.runs, run{target: target})
	}
	g.runs[len(g.runs)-1].trees++
	g.trees++
}

func everyBit() (v vector.BitVector) {
	task.Fill(v[:], math.MaxUint8)
	return v
}

// aligned returns a copy that starts on a cache line.
func aligned[T any](list []T) []T {
	from := kernel.As[byte](list)
	to := task.Aligned[byte](len(from))
	copy(to, from)
	return kernel.As[T](to)
}

// A tabulator makes the tables of a group, one feature at a time.
type tabulator struct {
	vectors  []vector.BitVector // the first has every bit set
	choices  []vector.Choices
	features [][]int // of each block

	// For the current feature and bin: the bits of each block, and how many failing splits clear each.
	bits     [vector.MostBlocks]vector.BitVector
	failures [vector.MostBlocks][blockBits]int16
}

// tabulate sweeps over the bins of the feature that the first changes are for, and returns the other changes.
func (t *tabulator) tabulate(index int, changes []change) (binnedFeature, []change) {
	feature := binnedFeature{feature: changes[0].feature, firstBin: uint64(len(t.choices))}
	var chosen vector.Choices
	for len(changes) > 0 && changes[0].feature == feature.feature {
		first := changes[0]
		if !first.isInitial {
			feature.cuts = append(feature.cuts, first.cut)
		}

		var isChanged [vector.MostBlocks]bool
		for len(changes) > 0 && changes[0].feature == feature.feature && changes[0].firstKey() == first.firstKey() {
			t.apply(index, changes[0])
			isChanged[changes[0].block] = true
			changes = changes[1:]
		}
		for block := range t.features {
			if isChanged[block] {
				chosen[block] = t.store(t.bits[block])
			}
		}
		t.choices = append(t.choices, chosen)
	}

	if feature.cuts == nil {
		feature.cuts = []uint64{math.MaxUint64}
	}
	return feature, changes
}

func (t *tabulator) apply(feature int, c change) {
	bits, failures, features := &t.bits[c.block], &t.failures[c.block], &t.features[c.block]
	if len(*features) == 0 || (*features)[len(*features)-1] != feature {
		*features = append(*features, feature)
		*bits = t.vectors[0]
		clear(failures[:])
	}

	for bit := c.from; bit < c.to; bit++ {
		failures[bit] += c.failures
		bits[bit/8] &^= 1 << (bit % 8)
		if failures[bit] == 0 {
			bits[bit/8] |= 1 << (bit % 8)
		}
	}
}

// store returns the index of a vector. Those that clear nothing are common, and share one that stays in L1.
func (t *tabulator) store(v vector.BitVector) uint16 {
	if v == t.vectors[0] {
		return 0
	}
	t.vectors = append(t.vectors, v)
	return uint16(len(t.vectors) - 1)
}

// findBins writes the bin of each feature of a row.
func findBins[T float](g *group, bins []uint64, row []T) {
	for i := range g.features {
		f := &g.features[i]
		bins[i] = f.firstBin + countBelow(f.cuts, keyOf(float64(row[f.feature])))
	}
}

// vote counts the votes of the leaves at the bits that Intersect has found.
func (g *group) vote(leaves *leafTable, totals []float64, bits []uint16) {
	if !leaves.areWeights {
		for _, bit := range bits[:g.trees] {
			leaves.vote(totals, g.payloads[bit])
		}
		return
	}

	weights := kernel.As[float64](g.payloads)
	for _, r := range g.runs {
		totals[r.target] += sumAt(weights, bits[:r.trees])
		bits = bits[r.trees:]
	}
}

// sumAt has four partial sums, to hide the latency of an addition.
func sumAt(weights []float64, at []uint16) float64 {
	var a, b, c, d float64
	for ; len(at) >= 4; at = at[4:] {
		a, b, c, d = a+weights[at[0]], b+weights[at[1]], c+weights[at[2]], d+weights[at[3]]
	}
	for _, i := range at {
		a += weights[i]
	}
	return (a + b) + (c + d)
}
