package classical

import (
	"slices"
	"testing"

	"github.com/anylane/anylane/internal/ir/ops"
)

// The shared suite checks the answers, on forests that take each method.

// balancedForest has trees with so many leaves, whose splits test the features in turn.
func balancedForest(features int, sizes ...int) *ops.Forest {
	f := &ops.Forest{Targets: 1, Leaves: [][]ops.Vote{{{Weight: 1}}}}
	var grow func(leaves int) ops.Branch
	grow = func(leaves int) ops.Branch {
		if leaves == 1 {
			return ops.LeafBranch(0)
		}
		split := ops.Split{True: grow(leaves / 2), False: grow(leaves - leaves/2)}
		split.Feature = int32(len(f.Splits) % features)
		f.Splits = append(f.Splits, split)
		return ops.Branch(len(f.Splits) - 1)
	}
	for _, leaves := range sizes {
		f.Roots = append(f.Roots, grow(leaves))
	}
	return f
}

func TestEachMethodGetsTheTreesThatSuitIt(t *testing.T) {
	boosted := slices.Repeat([]int{31}, 16*33)
	for name, c := range map[string]struct {
		forest         *ops.Forest
		groups, walked int
	}{
		"small trees":   {balancedForest(28, boosted...), 2, 0},
		"many features": {balancedForest(1000, boosted...), 0, len(boosted)},
		"a large tree":  {balancedForest(1, 7, 513, 7, 7, 7, 7, 7), 1, 1},
	} {
		e := newEnsemble(ops.TreeEnsemble{Forest: c.forest})
		if len(e.groups) != c.groups || len(e.walked.targets) != c.walked {
			t.Errorf("%s: got %d groups, and %d trees to walk", name, len(e.groups), len(e.walked.targets))
		}
	}
}

func TestSharedSubtreesAreNotMultiplied(t *testing.T) {
	// Each split leads twice to the one before, so that split i stands for 2^(i+1) leaves.
	f := &ops.Forest{Targets: 1, Leaves: [][]ops.Vote{{{Weight: 1}}}}
	for i := range ops.Branch(200) {
		f.Splits = append(f.Splits, ops.Split{Threshold: float64(i), True: i - 1, False: i - 1})
	}
	f.Roots = append(slices.Repeat([]ops.Branch{7}, 1000), 199)
	f.Measure()

	e := newEnsemble(ops.TreeEnsemble{Forest: f})
	if len(e.groups) > 1 || len(e.walked.targets) < len(f.Roots)-2 {
		t.Errorf("got %d groups and %d trees to walk", len(e.groups), len(e.walked.targets))
	}
}
