// Package forest turns the lists in which ONNX spells decision trees into an ops.Forest, in linear time. It rejects
// cycles, and every index that is out of range.
//
//	forest.go   what both spellings share: the order of the splits, and the sets of categorical ones
//	byid.go     the spelling of TreeEnsembleRegressor and TreeEnsembleClassifier
//	byindex.go  the spelling of TreeEnsemble
//	votes.go    which targets get votes, and forests with other votes
package forest

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/pages"
)

// Nodes has the attributes nodes_* that both spellings have.
type Nodes struct {
	Features      []int64
	Thresholds    []float64
	True, False   []int64
	MissingIsTrue []int64 // may be empty
}

// check takes the lengths of the other lists that have an element for each node.
func (n Nodes) check(lengths ...int) error {
	lengths = append(lengths, len(n.Features), len(n.Thresholds), len(n.True), len(n.False))
	if len(n.MissingIsTrue) > 0 {
		lengths = append(lengths, len(n.MissingIsTrue))
	}
	return checkLengths("nodes", lengths...)
}

func checkLengths(what string, lengths ...int) error {
	least, most := slices.Min(lengths), slices.Max(lengths)
	switch {
	case least != most:
		return fmt.Errorf("the lists of its %s have from %d to %d elements, expected equal numbers", what, least, most)
	case most >= math.MaxInt32:
		return fmt.Errorf("it has %d %s, expected fewer than 2³¹", most, what)
	}
	return nil
}

// split returns node i without its branches.
func (n Nodes) split(i int, comparison ops.Comparison) (ops.Split, error) {
	if n.Features[i] < 0 || n.Features[i] >= math.MaxInt32 {
		return ops.Split{}, fmt.Errorf("a node tests feature %d, expected the index of a column", n.Features[i])
	}
	return ops.Split{
		Threshold: n.Thresholds[i], Feature: int32(n.Features[i]), Comparison: comparison,
		MissingIsTrue: len(n.MissingIsTrue) > 0 && n.MissingIsTrue[i] == 1,
	}, nil
}

func newVote(target int64, weight float64, targets int) (ops.Vote, error) {
	if target < 0 || target >= int64(targets) {
		return ops.Vote{}, fmt.Errorf("a leaf has a weight for target or class %d, expected 0 to %d", target, targets-1)
	}
	return ops.Vote{Target: int32(target), Weight: weight}, nil
}

// nodesPerLook is how often the context is looked at: every few milliseconds.
const nodesPerLook = 1 << 15

func look(load ir.Load, node int) error {
	if node%nodesPerLook != 0 {
		return nil
	}
	return load.Err()
}

// A sorter copies the splits that can be reached, each after those that it leads to.
type sorter struct {
	*ops.Forest
	listed  []ops.Split
	parents []uint8 // of each listed split, up to 2
	states  []state
	places  []ops.Branch // where each has gone
}

type state uint8

const (
	unseen state = iota
	onPath
	placed
)

var errCycle = errors.New("a tree has a cycle: a node leads back to itself")

// finish completes a forest whose indices are in range, but whose splits are in the file's order.
func finish(load ir.Load, f *ops.Forest) (*ops.Forest, error) {
	if len(f.Roots) == 0 {
		return nil, errors.New("it has no trees")
	}
	count := len(f.Splits)
	s := sorter{
		Forest: f, listed: f.Splits,
		parents: pages.Make[uint8](count), states: pages.Make[state](count), places: pages.Make[ops.Branch](count),
	}
	for _, root := range f.Roots {
		s.countParent(root)
	}
	for _, split := range s.listed {
		s.countParent(split.True)
		s.countParent(split.False)
	}

	f.Splits = pages.Make[ops.Split](count)[:0]
	for i, root := range f.Roots {
		if err := s.placeTree(load, root); err != nil {
			return nil, err
		}
		f.Roots[i] = s.placeOf(root)
	}

	for _, set := range f.Sets {
		slices.Sort(set)
	}
	f.Measure()
	return f, nil
}

func (s *sorter) countParent(b ops.Branch) {
	if _, isLeaf := b.Leaf(); !isLeaf {
		s.parents[b] = min(s.parents[b]+1, 2)
	}
}

func (s *sorter) stateOf(b ops.Branch) state {
	if _, isLeaf := b.Leaf(); isLeaf {
		return placed
	}
	return s.states[b]
}

func (s *sorter) placeOf(b ops.Branch) ops.Branch {
	if _, isLeaf := b.Leaf(); isLeaf {
		return b
	}
	return s.places[b]
}

// placeTree searches depth first. It has a stack of its own, since a tree may be as deep as the file is long.
func (s *sorter) placeTree(load ir.Load, root ops.Branch) error {
	if s.stateOf(root) == placed {
		return nil
	}
	for path, steps := []ops.Branch{root}, 0; len(path) > 0; steps++ {
		if err := look(load, steps); err != nil {
			return err
		}
		at := path[len(path)-1]
		s.states[at] = onPath

		next := s.listed[at].True
		if s.stateOf(next) == placed {
			next = s.listed[at].False
		}
		switch s.stateOf(next) {
		case unseen:
			path = pages.Append(path, next)
		case onPath:
			return errCycle
		case placed:
			s.places[at], s.states[at] = s.place(s.listed[at]), placed
			path = path[:len(path)-1]
		}
	}
	return nil
}

// place adds a split whose branches have their places. Before opset 5 a categorical split is a chain of tests for
// equality with one true branch, which this makes into one test of a set again.
func (s *sorter) place(split ops.Split) ops.Branch {
	_, endsChain := split.False.Leaf()
	mayChain := !endsChain && s.parents[split.False] == 1 && isCategory(split)
	split.True, split.False = s.placeOf(split.True), s.placeOf(split.False)

	if mayChain {
		next := &s.Splits[split.False]
		if next.Feature == split.Feature && next.True == split.True && (isCategory(*next) || next.Comparison == ops.MemberOf) {
			if next.Comparison == ops.EqualTo {
				next.Comparison, next.Set = ops.MemberOf, int32(len(s.Sets))
				s.Sets = pages.Append(s.Sets, []float64{next.Threshold})
			}
			s.Sets[next.Set] = pages.Append(s.Sets[next.Set], split.Threshold)
			next.MissingIsTrue = next.MissingIsTrue || split.MissingIsTrue
			return split.False
		}
	}

	s.Splits = append(s.Splits, split)
	return ops.Branch(len(s.Splits) - 1)
}

func isCategory(s ops.Split) bool { return s.Comparison == ops.EqualTo && !math.IsNaN(s.Threshold) }
