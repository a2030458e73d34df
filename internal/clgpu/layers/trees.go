package layers

import (
	"math"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/clgpu/clruntime"
	"github.com/anylane/anylane/internal/clgpu/intmath"
	"github.com/anylane/anylane/internal/clgpu/kernels"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/pages"
	"github.com/anylane/anylane/tensor"
)

const (
	// maxForestPieces bounds the work-items that share the trees for a row, since one of them adds the totals of all.
	maxForestPieces = 128
	// maxPieceTotals bounds the memory for those totals, unless there is only one piece.
	maxPieceTotals = 1 << 20
)

// The flags for the comparisons of tree_walk.cl.
const (
	keyAtMost   = 0
	keyEqualTo  = 2
	keyMemberOf = 4
)

// noKey is below the key of every number.
const noKey = math.MinInt32

// featureKey returns an integer in the order of a number that is not NaN. Both zeros have one key.
func featureKey(v float32) int32 {
	magnitude := int32(math.Float32bits(v) & math.MaxInt32)
	if v < 0 {
		return -magnitude
	}
	return magnitude
}

// floorKey returns the key of the greatest float32 that is at most a threshold, and whether the two are equal.
func floorKey(threshold float64) (key int32, exact bool) {
	if math.IsNaN(threshold) {
		return noKey, false
	}
	rounded := float32(threshold)
	if float64(rounded) > threshold {
		return featureKey(rounded) - 1, false
	}
	return featureKey(rounded), float64(rounded) == threshold
}

// forestTables are the operands of tree_walk.cl.
type forestTables struct{ roots, splits, sets, leaves, votes []int32 }

func newForestTables(f *ops.Forest) *forestTables {
	t := &forestTables{leaves: []int32{0}}
	for _, root := range f.Roots {
		t.roots = pages.Append(t.roots, int32(root))
	}

	setPlaces := pages.Make[int32](len(f.Sets))
	for i, set := range f.Sets {
		setPlaces[i] = t.addSet(set)
	}
	for _, s := range f.Splits {
		t.addSplit(s, setPlaces)
	}

	for _, votes := range f.Leaves {
		for _, v := range votes {
			high := float32(v.Weight)
			low := float32(v.Weight - float64(high))
			t.votes = pages.Append(t.votes, v.Target, int32(math.Float32bits(high)), int32(math.Float32bits(low)), 0)
		}
		t.leaves = pages.Append(t.leaves, int32(len(t.votes)/4))
	}
	return t
}

// addSet returns the place of a set. It leaves out what no float32 equals.
func (t *forestTables) addSet(set []float64) int32 {
	place := len(t.sets)
	t.sets = pages.Append(t.sets, 0)
	for _, member := range set {
		if key, exact := floorKey(member); exact {
			t.sets = pages.Append(t.sets, key)
			t.sets[place]++
		}
	}
	return int32(place)
}

// addSplit adds a split as one of the kernel's three comparisons, or as its opposite with the branches exchanged.
func (t *forestTables) addSplit(s ops.Split, setPlaces []int32) {
	key, exact := floorKey(s.Threshold)
	comparison := int32(keyAtMost)
	switch s.Comparison {
	case ops.Below, ops.AtLeast:
		key -= int32(kernels.Flag(exact))
	case ops.EqualTo, ops.UnequalTo:
		comparison = keyEqualTo
		if !exact {
			key = noKey
		}
	case ops.MemberOf:
		comparison, key = keyMemberOf, setPlaces[s.Set]
	}

	nanPasses := s.MissingIsTrue || s.Comparison == ops.UnequalTo
	isGreater := s.Comparison == ops.AtLeast || s.Comparison == ops.Above
	if s.Comparison == ops.UnequalTo || isGreater && !math.IsNaN(s.Threshold) {
		s.True, s.False, nanPasses = s.False, s.True, !nanPasses
	}
	t.splits = pages.Append(t.splits, s.Feature<<3|comparison|int32(kernels.Flag(nanPasses)), key, int32(s.True), int32(s.False))
}

// upload returns the operands. One with no elements has no memory.
func (t *forestTables) upload(e *clruntime.Engine) (operands []backend.Operand, err error) {
	for _, table := range [][]int32{t.roots, t.splits, t.sets, t.leaves, t.votes} {
		var o backend.Operand
		if len(table) > 0 {
			if o, err = e.UploadConstant(tensor.Of(table, len(table))); err != nil {
				return nil, err
			}
		}
		operands = append(operands, o)
	}
	return operands, nil
}

func lowerTrees(op ops.TreeEnsemble) (clruntime.Preparer, error) {
	if op.Result == tensor.Float64 {
		return nil, clruntime.ErrNoFloat64Kernel
	}
	trees, aggregate := len(op.Forest.Roots), int(op.Aggregate)

	return func(e *clruntime.Engine) (backend.Operator, error) {
		tables, err := newForestTables(op.Forest).upload(e)
		if err != nil {
			return backend.Operator{}, err
		}
		return withDenseOperands(inFloat32(func(e *clruntime.Engine, b backend.Builder, in, out []backend.Operand) error {
			x, y := in[0], out[0]
			rows, targets := y.Shape[0], y.Shape[1]
			pieces := max(min(trees, maxForestPieces, e.Family.SaturatingItems/rows, maxPieceTotals/y.Shape.Len()), 1)
			parts := b.Temporary(tensor.Float32, ir.Shape{pieces, targets, rows, 2})

			l := e.NewGridLaunch(kernels.Spec{Kernel: "tree_walk"}, rows, pieces, 1)
			l.Ints(x.Shape[1], targets, trees, intmath.CeilDiv(trees, pieces), aggregate)
			addOperands(l, tables...)
			addOperands(l, x, parts)
			b.Emit("tree_walk", l)

			l = e.NewGridLaunch(kernels.Spec{Kernel: "tree_finish"}, rows, targets, 1)
			l.Ints(pieces, aggregate)
			addOperands(l, parts, y)
			b.Emit("tree_finish", l)
			return nil
		}))(e)
	}, nil
}
