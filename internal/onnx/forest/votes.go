package forest

import (
	"cmp"
	"slices"

	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/pages"
)

// CertainTargets counts targets that get a vote whatever the row. It finds them all if each leaf lists its votes in the
// order of their targets, as converters do.
func CertainTargets(f *ops.Forest) (count int) {
	type span struct{ first, end int32 }
	ofLeaf := func(votes []ops.Vote) (s span) {
		for i, v := range votes {
			if i == 0 {
				s = span{v.Target, v.Target}
			}
			if v.Target == s.end {
				s.end++
			}
		}
		return s
	}
	ofSplit := func(_ *ops.Split, a, b span) span { return span{max(a.first, b.first), min(a.end, b.end)} }

	spans := ops.FoldTrees(f, ofLeaf, ofSplit)
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.first, b.first) })
	var counted int32 // the end of those so far
	for _, s := range spans {
		if first := max(s.first, counted); first < s.end {
			count, counted = count+int(s.end-first), s.end
		}
	}
	return count
}

// WithVotes returns the same trees with each vote changed, and without those that then have no weight. That is right only
// for a sum.
func WithVotes(f *ops.Forest, targets int, change func(ops.Vote) ops.Vote) *ops.Forest {
	count := 0
	for _, votes := range f.Leaves {
		for _, v := range votes {
			if change(v).Weight != 0 {
				count++
			}
		}
	}

	changed := *f
	changed.Targets, changed.Leaves = targets, pages.Make[[]ops.Vote](len(f.Leaves))
	all := pages.Make[ops.Vote](count)[:0]
	for leaf, votes := range f.Leaves {
		first := len(all)
		for _, v := range votes {
			if v = change(v); v.Weight != 0 {
				all = append(all, v)
			}
		}
		changed.Leaves[leaf] = all[first:]
	}
	changed.Measure()
	return &changed
}
