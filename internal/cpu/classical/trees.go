package classical

import (
	"cmp"
	"math"
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/kernel/vector"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/pages"
	"github.com/anylane/anylane/internal/ref"
	"github.com/anylane/anylane/tensor"
)

// The target of a tree is the one that all its leaves vote for, or else one of these.
const (
	noTarget    = -1
	manyTargets = -2
)

// A tree has what the choice of a method needs. Its sizes count a shared subtree once for each way to it, and saturate.
type tree struct {
	root            ops.Branch
	target          int32
	leaves, changes int // see the type change
	depth           int
}

func (t tree) bytes() int { return task.CeilDiv(t.leaves, 8) }

// measureTrees also returns the changes of all the splits, each counted once.
func measureTrees(f *ops.Forest) (trees []tree, changes int64) {
	ofLeaf := func(votes []ops.Vote) tree {
		t := tree{target: noTarget, leaves: 1}
		for _, v := range votes {
			t.target = jointTarget(t.target, v.Target)
		}
		return t
	}
	var cuts []uint64
	ofSplit := func(s *ops.Split, a, b tree) tree {
		_, cuts = cutsOf(f, s, cuts)
		changes += int64(1 + len(cuts))
		return tree{
			target: jointTarget(a.target, b.target), depth: 1 + max(a.depth, b.depth),
			leaves: min(a.leaves+b.leaves, blockBits+1), changes: min(a.changes+b.changes+1+len(cuts), mostBlockChanges+1),
		}
	}

	trees = ops.FoldTrees(f, ofLeaf, ofSplit)
	for i, root := range f.Roots {
		trees[i].root = root
	}
	return trees, changes
}

func jointTarget(a, b int32) int32 {
	switch {
	case a == noTarget:
		return b
	case b == noTarget || a == b:
		return a
	}
	return manyTargets
}

// A leafTable gives each leaf a payload of 64 bits, which both methods keep at hand.
type leafTable struct {
	aggregate ops.Reduction
	targets   int
	// areWeights is set for a sum in which each tree has one target, as in boosting. A payload is then the leaf's weight.
	// Otherwise its halves are the ends of a range of votes.
	areWeights bool
	votes      []ops.Vote
	payloads   []uint64 // by leaf; only until the trees are compiled
}

func newLeafTable(op ops.TreeEnsemble, trees []tree) leafTable {
	hasManyTargets := func(t tree) bool { return t.target == manyTargets }
	t := leafTable{
		aggregate: op.Aggregate, targets: op.Forest.Targets, payloads: pages.Make[uint64](len(op.Forest.Leaves)),
		areWeights: op.Aggregate == ops.ReduceSum && !slices.ContainsFunc(trees, hasManyTargets),
	}

	// Most leaves of a random forest have one vote, of which there are as many kinds as classes. Shared, those stay in L1.
	const mostShared = 1 << 10
	shared := map[ops.Vote]uint64{}
	for i, votes := range op.Forest.Leaves {
		switch {
		case t.areWeights:
			t.payloads[i] = math.Float64bits(sumOf(votes))
		case len(votes) == 1 && shared[votes[0]] != 0:
			t.payloads[i] = shared[votes[0]]
		default:
			t.payloads[i] = uint64(len(t.votes))<<32 | uint64(len(t.votes)+len(votes))
			t.votes = pages.Append(t.votes, votes...)
			if len(votes) == 1 && len(shared) < mostShared {
				shared[votes[0]] = t.payloads[i]
			}
		}
	}
	return t
}

func sumOf(votes []ops.Vote) (sum float64) {
	for _, v := range votes {
		sum += v.Weight
	}
	return sum
}

// vote counts the votes of a leaf, if the payloads are not weights.
func (t *leafTable) vote(totals []float64, payload uint64) {
	ref.CountVotes(t.aggregate, totals, t.votes[payload>>32:uint32(payload)])
}

// An ensemble is a forest that is ready to run. The order in which it counts votes is fixed at load, and so depends on
// neither the threads nor the other rows.
type ensemble struct {
	leaves leafTable
	groups []group
	walked walkedForest
}

func newEnsemble(op ops.TreeEnsemble) *ensemble {
	trees, changes := measureTrees(op.Forest)
	trees = slices.DeleteFunc(trees, func(t tree) bool { return t.target == noTarget })
	slices.SortStableFunc(trees, func(a, b tree) int { return cmp.Compare(a.target, b.target) })

	e := &ensemble{leaves: newLeafTable(op, trees)}
	blocks, walked := chooseMethods(op.Forest, trees, changes)
	e.groups = newGroups(op.Forest, &e.leaves, blocks)
	e.walked = newWalkedForest(op.Forest, &e.leaves, walked)
	e.leaves.payloads = nil
	return e
}

// chooseMethods packs into blocks the trees for which bit vectors are faster, and returns the others.
func chooseMethods(f *ops.Forest, trees []tree, changes int64) (blocks []block, walked []tree) {
	// Bit vectors repeat a shared subtree, which must not let a small file fill memory.
	const mostRepeats = 2
	budget := mostRepeats * changes

	var packed []block
	for _, t := range trees {
		if !new(block).hasRoomFor(t) || int64(t.changes) > budget {
			walked = pages.Append(walked, t)
			continue
		}
		budget -= int64(t.changes)
		if len(packed) == 0 || !packed[len(packed)-1].hasRoomFor(t) {
			packed = pages.Append(packed, block{})
		}
		packed[len(packed)-1].add(t)
	}

	// These are times in steps of a walk, as measured on Zen 3: of a feature's line in a block, and of the search for its
	// bin, which the blocks of a group share.
	const stepsPerLine, stepsPerSearch = 2, 16
	stepsPerFeature := stepsPerLine + stepsPerSearch/float64(min(len(packed), vector.MostBlocks))
	for _, b := range packed {
		b.findFeatures(f)
		steps := 0
		for _, t := range b.trees {
			steps += t.depth + 1
		}
		if float64(len(b.features))*stepsPerFeature <= float64(steps) {
			blocks = pages.Append(blocks, b)
		} else {
			walked = pages.Append(walked, b.trees...)
		}
	}
	return blocks, walked
}

// TreeEnsemble prepares an ops.TreeEnsemble.
func TreeEnsemble(e *task.Engine, n *ir.Node) backend.Operator {
	op := n.Op.(ops.TreeEnsemble)
	trees := newEnsemble(op)
	mostBins := 0
	for _, g := range trees.groups {
		mostBins = max(mostBins, len(g.features))
	}

	return backend.Operator{Plan: func(b backend.Builder, in, out []backend.Operand) error {
		rows, wordsPerRow := out[0].Shape[0], trees.walked.width()+op.Forest.Targets
		t := &treeTask{ensemble: trees, x: in[0], out: out[0], bins: mostBins}
		t.rows = task.SplitBy(rows, vector.WalkLanes, min(mostPaths, mostTileWords/wordsPerRow))
		// Threads get few tiles each, since every tile reads the whole forest.
		shares := min(scalarTiles(e, op.Flops(nil, out[0].Shape), t.rows.Units()), 2*e.Threads)
		if e.Threads > 1 {
			t.rows.Parts = max(t.rows.Parts, shares)
		}

		words := t.rows.Longest()*wordsPerRow + mostBins
		b.Emit("trees", &task.Step{Task: t, Tiles: t.rows.Parts, Scratch: wideScratchSize(words)})
		return nil
	}}
}

const (
	// mostPaths is how many are walked in one call, and so the most rows of a tile. They pay for bringing a tree into cache.
	mostPaths = 512
	// mostTileWords holds the keys and totals of a tile to half of a small L2.
	mostTileWords = 128 << 10 / 8
)

type treeTask struct {
	*ensemble
	x, out backend.Operand
	rows   task.Split
	bins   int
}

// A local is what each worker needs for the two methods.
type local struct {
	intersection vector.Intersection
	bits         [vector.MostBlocks * vector.BitVectorBytes]uint16
	walk         vector.Walk
	payloads     [mostPaths]uint64
}

var locals = task.NewLocal[local]()

func (l *local) Forget() { l.intersection.Bins, l.walk.Keys = nil, nil }

func (t *treeTask) Tile(w *task.Worker, tile int) {
	first, rows := t.rows.Part(tile)
	scratch := wideScratch(w.Scratch)
	totals := take[float64](&scratch, rows*t.leaves.targets)
	task.Fill(totals, ref.NoVotes(t.leaves.aggregate))

	if t.x.Type == tensor.Float32 {
		countVotes[float32](t, w, scratch, totals, first, rows)
	} else {
		countVotes[float64](t, w, scratch, totals, first, rows)
	}

	if t.out.Type == tensor.Float64 {
		copy(task.Elements[float64](w, t.out)[first*t.leaves.targets:], totals)
		return
	}
	out := task.Elements[float32](w, t.out)[first*t.leaves.targets:]
	for i, total := range totals {
		out[i] = float32(total)
	}
}

// countVotes looks at the context between the parts of a forest, since a tile may be long.
func countVotes[T float](t *treeTask, w *task.Worker, scratch wideScratch, totals []float64, first, rows int) {
	width := t.x.Shape[1]
	x := task.Elements[T](w, t.x)[first*width:]

	p := &locals.Of(w).intersection
	p.Bins, p.Out = take[uint64](&scratch, t.bins), locals.Of(w).bits[:]
	for i := range t.groups {
		g := &t.groups[i]
		p.Tables = g.tables
		for row := range rows {
			findBins(g, p.Bins, x[row*width:])
			w.Vector.Intersect(p)
			g.vote(&t.leaves, totals[row*t.leaves.targets:], p.Out)
		}
		if w.Cancelled() {
			return
		}
	}

	if f := &t.walked; f.trees != nil {
		keys := take[uint64](&scratch, rows*f.width())
		for row := range rows {
			storeKeys(f, keys[row*f.width():], x[row*width:])
		}
		t.walk(w, totals, keys, rows)
	}
}

// walk takes whole groups of rows down one tree at a time, which keeps it in cache. Each row that is left over takes many
// trees at once.
func (t *treeTask) walk(w *task.Worker, totals []float64, keys []uint64, rows int) {
	f, p, payloads := &t.walked, &locals.Of(w).walk, locals.Of(w).payloads[:]
	grouped := rows - rows%vector.WalkLanes
	p.Trees, p.Keys, p.Pitch, p.Out = f.trees, keys, f.width(), payloads[:grouped]
	for p.Tree = 0; grouped > 0 && p.Tree < len(f.targets) && !w.Cancelled(); p.Tree++ {
		w.Vector.WalkRows(p)
		f.voteByRows(&t.leaves, totals, p.Tree, p.Out)
	}

	for p.Tree = 0; p.Tree < len(f.targets) && !w.Cancelled(); p.Tree += mostPaths {
		trees := min(mostPaths, len(f.targets)-p.Tree)
		p.Out = payloads[:task.RoundUp(trees, vector.WalkLanes)]
		for row := grouped; row < rows; row++ {
			p.Keys = keys[row*f.width():]
			w.Vector.WalkTrees(p)
			f.voteByTrees(&t.leaves, totals[row*t.leaves.targets:], p.Tree, p.Out[:trees])
		}
	}
}
