package ref

import (
	"math"
	"slices"

	"github.com/anylane/anylane/internal/ir/ops"
)

func treeEnsemble(op ops.TreeEnsemble, c *call) {
	f, x := op.Forest, load[float64](c.in[0])
	rows, features := c.infos[0].Dim(0), c.infos[0].Dim(1)
	totals := filled(NoVotes(op.Aggregate), rows*f.Targets)
	for row := range rows {
		for _, root := range f.Roots {
			if c.ctx.Err() != nil {
				return
			}
			CountVotes(op.Aggregate, totals[row*f.Targets:], f.Leaves[findLeaf(f, root, x[row*features:])])
		}
	}
	store(c.out[0], totals)
}

// NoVotes returns the total with which a target of an ops.TreeEnsemble starts.
func NoVotes(aggregate ops.Reduction) float64 {
	switch aggregate {
	case ops.ReduceMax:
		return math.Inf(-1)
	case ops.ReduceMin:
		return math.Inf(1)
	}
	return 0
}

// CountVotes folds the votes of a leaf into the totals of one row.
func CountVotes(aggregate ops.Reduction, totals []float64, votes []ops.Vote) {
	for _, v := range votes {
		total := &totals[v.Target]
		switch aggregate {
		case ops.ReduceSum:
			*total += v.Weight
		case ops.ReduceMax:
			*total = max(*total, v.Weight)
		default:
			*total = min(*total, v.Weight)
		}
	}
}

func findLeaf(f *ops.Forest, at ops.Branch, row []float64) int {
	for {
		if leaf, isLeaf := at.Leaf(); isLeaf {
			return leaf
		}
		s := &f.Splits[at]
		at = s.False
		if x := row[s.Feature]; passes(f, s, x) || s.MissingIsTrue && math.IsNaN(x) {
			at = s.True
		}
	}
}

func passes(f *ops.Forest, s *ops.Split, x float64) bool {
	switch s.Comparison {
	case ops.AtMost:
		return x <= s.Threshold
	case ops.Below:
		return x < s.Threshold
	case ops.AtLeast:
		return x >= s.Threshold
	case ops.Above:
		return x > s.Threshold
	case ops.EqualTo:
		return x == s.Threshold
	case ops.UnequalTo:
		return x != s.Threshold
	}
	_, found := slices.BinarySearch(f.Sets[s.Set], x)
	return found
}
