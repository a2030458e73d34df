package forest

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/onnx/onnxfile"
	"github.com/anylane/anylane/internal/pages"
)

// ByIndex lists splits and leaves apart, and names each by its position. A leaf has one vote.
type ByIndex struct {
	Nodes
	Roots                   []int64
	Modes                   []int64
	TrueIsLeaf, FalseIsLeaf []int64
	Members                 []float64 // the sets, in the order of their nodes, each ended by a NaN

	LeafTargets []int64
	Weights     []float64
	Targets     int
}

// Forest checks the lists and converts them.
func (l ByIndex) Forest(load ir.Load) (*ops.Forest, error) {
	err := cmp.Or(l.check(len(l.Modes), len(l.TrueIsLeaf), len(l.FalseIsLeaf)),
		checkLengths("leaves", len(l.LeafTargets), len(l.Weights)))
	if err != nil {
		return nil, err
	}

	f := &ops.Forest{
		Targets: l.Targets, Roots: pages.Make[ops.Branch](len(l.Roots)),
		Splits: pages.Make[ops.Split](len(l.Modes)), Leaves: pages.Make[[]ops.Vote](len(l.Weights)),
	}
	for i, root := range l.Roots {
		if f.Roots[i], err = l.branch(root, 0); err != nil {
			return nil, err
		}
	}
	for i := range f.Splits {
		if f.Splits[i], err = l.wholeSplit(i); err != nil {
			return nil, err
		}
	}
	votes := pages.Make[ops.Vote](len(l.Weights))
	for i, weight := range l.Weights {
		if votes[i], err = newVote(l.LeafTargets[i], weight, l.Targets); err != nil {
			return nil, err
		}
		f.Leaves[i] = votes[i : i+1]
	}

	if err := l.addSets(f); err != nil {
		return nil, err
	}
	return finish(load, f)
}

func (l ByIndex) branch(index, isLeaf int64) (ops.Branch, error) {
	kind, count, branch := "node", len(l.Modes), ops.Branch(index)
	if isLeaf != 0 {
		kind, count, branch = "leaf", len(l.Weights), ops.LeafBranch(int(index))
	}
	if index < 0 || index >= int64(count) {
		return 0, fmt.Errorf("a tree leads to %s %d, but only %d are listed", kind, index, count)
	}
	return branch, nil
}

func (l ByIndex) wholeSplit(i int) (ops.Split, error) {
	if l.Modes[i] < 0 || l.Modes[i] >= int64(ops.Comparisons) {
		return ops.Split{}, onnxfile.Unsupported(fmt.Sprintf("the node mode %d is not supported", l.Modes[i]))
	}
	split, err := l.split(i, ops.Comparison(l.Modes[i]))
	var trueErr, falseErr error
	split.True, trueErr = l.branch(l.True[i], l.TrueIsLeaf[i])
	split.False, falseErr = l.branch(l.False[i], l.FalseIsLeaf[i])
	return split, cmp.Or(err, trueErr, falseErr)
}

func (l ByIndex) addSets(f *ops.Forest) error {
	rest := l.Members
	for i := range f.Splits {
		if f.Splits[i].Comparison != ops.MemberOf {
			continue
		}
		if len(rest) == 0 {
			return errors.New("membership_values has fewer sets than there are nodes that test one")
		}
		size := slices.IndexFunc(rest, math.IsNaN)
		if size < 0 {
			size = len(rest)
		}
		f.Splits[i].Set = int32(len(f.Sets))
		f.Sets = pages.Append(f.Sets, pages.Append(nil, rest[:size]...))
		rest = rest[min(size+1, len(rest)):]
	}
	return nil
}
