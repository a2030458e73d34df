package ops

import (
	"fmt"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/pages"
	"github.com/anylane/anylane/tensor"
)

// TreeEnsemble sends each row of x [N, features] down every tree of a forest. For each target it folds the votes of the
// leaves that the row reaches, in float64, and returns [N, targets]. A target without a vote gets what Reduce gives for
// no elements.
type TreeEnsemble struct {
	Forest    *Forest
	Aggregate Reduction   // ReduceSum, ReduceMax or ReduceMin
	Result    tensor.Type // float32 or float64
}

// A Forest is a list of decision trees, which may share subtrees. Its maker must keep every index in range and then
// call Measure, since the shape rule runs for each plan and cannot afford to look at the nodes.
type Forest struct {
	Roots   []Branch
	Splits  []Split     // each comes after those that it leads to, so that there is no cycle
	Sets    [][]float64 // each ascending, without NaN
	Leaves  [][]Vote
	Targets int

	features int     // one more than the greatest that is tested
	work     float64 // the most splits and votes that one row meets
}

// A Branch is the index of a split, or the complement of the index of a leaf.
type Branch int32

// LeafBranch returns the branch to a leaf.
func LeafBranch(leaf int) Branch { return ^Branch(leaf) }

// Leaf returns the index of the leaf that b leads to, if it leads to one.
func (b Branch) Leaf() (leaf int, isLeaf bool) { return int(^b), b < 0 }

// A Comparison is how a split tests a feature. It is exact, whatever the feature's type.
type Comparison uint8

// The comparisons, in the order of ONNX's node modes.
const (
	AtMost Comparison = iota
	Below
	AtLeast
	Above
	EqualTo
	UnequalTo
	MemberOf
	Comparisons
)

// A Split is an inner node of a tree.
type Split struct {
	Threshold     float64
	Feature       int32
	Set           int32 // for MemberOf, in place of the threshold
	True, False   Branch
	Comparison    Comparison
	MissingIsTrue bool // a NaN passes the test, which otherwise it does only for UnequalTo
}

// A Vote is what a leaf contributes to one target.
type Vote struct {
	Target int32
	Weight float64
}

// FoldTrees returns a value for each tree, which is made from its leaves up. It visits a shared subtree once.
func FoldTrees[T any](f *Forest, ofLeaf func(votes []Vote) T, ofSplit func(s *Split, ifTrue, ifFalse T) T) []T {
	leaves, splits := pages.Make[T](len(f.Leaves)), pages.Make[T](len(f.Splits))
	of := func(b Branch) T {
		if leaf, isLeaf := b.Leaf(); isLeaf {
			return leaves[leaf]
		}
		return splits[b]
	}

	for i, votes := range f.Leaves {
		leaves[i] = ofLeaf(votes)
	}
	for i := range f.Splits {
		s := &f.Splits[i]
		splits[i] = ofSplit(s, of(s.True), of(s.False))
	}

	trees := pages.Make[T](len(f.Roots))
	for i, root := range f.Roots {
		trees[i] = of(root)
	}
	return trees
}

// Measure completes a forest, which must not change afterwards.
func (f *Forest) Measure() {
	f.features, f.work = 0, 0
	for _, s := range f.Splits {
		f.features = max(f.features, int(s.Feature)+1)
	}

	ofLeaf := func(votes []Vote) float64 { return float64(1 + len(votes)) }
	ofSplit := func(_ *Split, ifTrue, ifFalse float64) float64 { return 1 + max(ifTrue, ifFalse) }
	for _, work := range FoldTrees(f, ofLeaf, ofSplit) {
		f.work += work
	}
}

// Infer implements ir.Op.
func (t TreeEnsemble) Infer(in []ir.Info) ([]ir.Info, error) {
	in, err := ir.CheckInputs(in, ir.Required("the input", float32Or64))
	if err != nil {
		return nil, err
	}
	x, err := ir.ExpectRank("the input", in[0], 2)
	if err != nil {
		return nil, err
	}
	if x[1] != ir.Unknown && x[1] < t.Forest.features {
		return nil, fmt.Errorf("the input has %d features, but a tree tests feature %d, counting from 0",
			x[1], t.Forest.features-1)
	}
	return ir.OneOutput(t.Result, ir.Shape{x[0], t.Forest.Targets})
}

// Flops implements ir.FlopCounter. A node takes several operations, to fetch it and its feature as well as to compare.
func (t TreeEnsemble) Flops(_ []ir.Info, out ir.Shape) float64 {
	const operationsPerNode = 8
	return float64(out[0])*t.Forest.work*operationsPerNode + float64(out.Len())
}
