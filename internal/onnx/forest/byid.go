package forest

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/onnx/onnxfile"
	"github.com/anylane/anylane/internal/pages"
)

// ByID lists splits and leaves together. A node is named by the ID of its tree and its own, and the first that is listed
// for a tree is the root.
type ByID struct {
	Nodes
	Trees, IDs []int64
	Modes      []string

	VoteTrees, VoteNodes, VoteTargets []int64
	Weights                           []float64
	Targets                           int
}

// modes is indexed by ops.Comparison.
var modes = []string{"BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"}

const leafMode = "LEAF"

type nodeID struct{ tree, node int64 }

// Forest checks the lists and converts them.
func (l ByID) Forest(load ir.Load) (*ops.Forest, error) {
	err := cmp.Or(l.check(len(l.Trees), len(l.IDs), len(l.Modes)),
		checkLengths("weights", len(l.VoteTrees), len(l.VoteNodes), len(l.VoteTargets), len(l.Weights)))
	if err != nil {
		return nil, err
	}

	f := &ops.Forest{Targets: l.Targets}
	branches, err := l.number(load, f)
	if err != nil {
		return nil, err
	}
	if err := l.addSplits(load, f, branches); err != nil {
		return nil, err
	}
	if err := l.addVotes(load, f, branches); err != nil {
		return nil, err
	}
	return finish(load, f)
}

// number gives f its roots, and room for its splits and leaves. It returns the branch to each node.
func (l ByID) number(load ir.Load, f *ops.Forest) (map[nodeID]ops.Branch, error) {
	const mapBytesPerNode = 80
	pages.Require(mapBytesPerNode * int64(len(l.IDs)))
	branches, hasRoot := make(map[nodeID]ops.Branch, len(l.IDs)), map[int64]bool{}

	splits, leaves := 0, 0
	for i, mode := range l.Modes {
		if err := look(load, i); err != nil {
			return nil, err
		}
		branch := ops.Branch(splits)
		if mode == leafMode {
			branch = ops.LeafBranch(leaves)
			leaves++
		} else {
			splits++
		}

		branches[nodeID{l.Trees[i], l.IDs[i]}] = branch
		if len(branches) == i {
			return nil, fmt.Errorf("tree %d has two nodes with the ID %d", l.Trees[i], l.IDs[i])
		}
		if !hasRoot[l.Trees[i]] {
			hasRoot[l.Trees[i]] = true
			f.Roots = pages.Append(f.Roots, branch)
		}
	}
	f.Splits, f.Leaves = pages.Make[ops.Split](splits)[:0], pages.Make[[]ops.Vote](leaves)
	return branches, nil
}

func (l ByID) addSplits(load ir.Load, f *ops.Forest, branches map[nodeID]ops.Branch) error {
	for i, mode := range l.Modes {
		if err := look(load, i); err != nil {
			return err
		}
		if mode == leafMode {
			continue
		}
		comparison := slices.Index(modes, mode)
		if comparison < 0 {
			return onnxfile.Unsupported(fmt.Sprintf("the node mode %q is not supported", mode))
		}
		split, err := l.split(i, ops.Comparison(comparison))
		if err != nil {
			return err
		}

		var hasTrue, hasFalse bool
		split.True, hasTrue = branches[nodeID{l.Trees[i], l.True[i]}]
		split.False, hasFalse = branches[nodeID{l.Trees[i], l.False[i]}]
		if !hasTrue || !hasFalse {
			return fmt.Errorf("node %d of tree %d leads to nodes %d and %d, but the tree does not have both",
				l.IDs[i], l.Trees[i], l.True[i], l.False[i])
		}
		f.Splits = append(f.Splits, split)
	}
	return nil
}

// addVotes ignores the weights of inner nodes, which old converters wrote.
func (l ByID) addVotes(load ir.Load, f *ops.Forest, branches map[nodeID]ops.Branch) error {
	owners, counts := pages.Make[ops.Branch](len(l.Weights)), pages.Make[int32](len(f.Leaves))
	for i := range owners {
		if err := look(load, i); err != nil {
			return err
		}
		var exists bool
		owners[i], exists = branches[nodeID{l.VoteTrees[i], l.VoteNodes[i]}]
		if !exists {
			return fmt.Errorf("a weight is for node %d of tree %d, which does not exist", l.VoteNodes[i], l.VoteTrees[i])
		}
		if leaf, isLeaf := owners[i].Leaf(); isLeaf {
			counts[leaf]++
		}
	}

	room := pages.Make[ops.Vote](len(l.Weights))
	for leaf, count := range counts {
		f.Leaves[leaf], room = room[:0:count], room[count:]
	}
	for i, owner := range owners {
		if leaf, isLeaf := owner.Leaf(); isLeaf {
			vote, err := newVote(l.VoteTargets[i], l.Weights[i], l.Targets)
			if err != nil {
				return err
			}
			f.Leaves[leaf] = append(f.Leaves[leaf], vote)
		}
	}
	return nil
}
