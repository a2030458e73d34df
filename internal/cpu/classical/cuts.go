package classical

import (
	"math"
	"math/bits"

	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/pages"
)

// Trees compare keys, which are integers in the order of the features' values, with NaN below them all. Whatever its
// comparison, a split is then a list of cuts: its outcome changes for the keys above each.

const missingKey = 0

// keyOf returns the key of a feature or a threshold.
func keyOf(x float64) uint64 {
	if math.IsNaN(x) {
		return missingKey
	}
	return keyOfNumber(x)
}

func keyOfNumber(x float64) uint64 {
	pattern := math.Float64bits(x + 0) // the sum makes −0 into +0
	return pattern ^ (uint64(int64(pattern)>>63) | 1<<63)
}

// exceeds returns 1 if a key is above a cut, and otherwise 0. It has no branch, which would often be mispredicted.
func exceeds(key, cut uint64) uint64 {
	_, borrow := bits.Sub64(cut, key, 0)
	return borrow
}

// outcomes has the result of each comparison for a feature that is below its threshold, at it, and above it.
var outcomes = [ops.Comparisons]struct{ below, at, above bool }{
	ops.AtMost: {true, true, false}, ops.Below: {true, false, false},
	ops.AtLeast: {false, true, true}, ops.Above: {false, false, true},
	ops.EqualTo: {false, true, false}, ops.UnequalTo: {true, false, true}, ops.MemberOf: {false, true, false},
}

// cutsOf returns the outcome of a split for NaN, and its cuts in ascending order. It reuses the memory of buffer.
func cutsOf(f *ops.Forest, s *ops.Split, buffer []uint64) (first bool, cuts []uint64) {
	isUnequal := s.Comparison == ops.UnequalTo
	outcome, values := outcomes[s.Comparison], []float64{s.Threshold}
	switch {
	case s.Comparison == ops.MemberOf:
		values = f.Sets[s.Set]
	case math.IsNaN(s.Threshold):
		outcome.below, values = isUnequal, nil
	}

	first, cuts = s.MissingIsTrue || isUnequal, buffer[:0]
	last := first
	from := func(cut uint64, result bool) {
		if result != last {
			cuts, last = pages.Append(cuts, cut), result
		}
	}
	from(missingKey, outcome.below)
	for i, v := range values {
		if i == 0 || v != values[i-1] {
			from(keyOf(v)-1, outcome.at)
			from(keyOf(v), outcome.above)
		}
	}
	return first, cuts
}

// countBelow returns how many of the ascending cuts, of which there are some, a key is above. Inlined, its loop would
// lose its registers to the caller's.
//
//go:noinline
func countBelow(cuts []uint64, key uint64) uint64 {
	var count uint64
	for left := uint64(len(cuts)); left > 1; left -= left / 2 {
		count += left / 2 & -exceeds(key, cuts[count+left/2-1])
	}
	return count + exceeds(key, cuts[count])
}
