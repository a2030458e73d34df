package suite

import (
	"maps"
	"math"
	"slices"
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// A ForestShape says what kind of forest to draw.
type ForestShape struct {
	Trees, MostLeaves int
	Features, Targets int
	Votes             int  // the most of a leaf, for any targets; with 0, each tree has one target
	Shares            bool // some branches lead to an earlier split
}

// edgeValues are thresholds and features at which comparisons are easily got wrong. Two of them are neighbours, and
// another two are one float32.
var edgeValues = []float64{
	0, math.Copysign(0, -1), 1, 1 + 0x1p-52, 0.1, float64(float32(0.1)), -2, 0x1p-140,
	math.MaxFloat32, math.Inf(1), math.Inf(-1), math.NaN(),
}

// featureValue returns one of so few values that features often equal thresholds.
func (s *TestGraph) featureValue() float64 {
	if s.Random.IntN(4) == 0 {
		return edgeValues[s.Random.IntN(len(edgeValues))]
	}
	return float64(s.Random.IntN(61)-30) / 8
}

// Features returns a matrix for the trees of RandomForest.
func (s *TestGraph) Features(typ tensor.Type, rows, features int) *tensor.Tensor {
	t, values := tensor.New(typ, rows, features), make([]float64, rows*features)
	for i := range values {
		values[i] = s.featureValue()
	}
	ir.StoreFloats(t, values)
	return t
}

// RandomForest returns trees of any size up to the greatest, with every kind of split.
func (s *TestGraph) RandomForest(shape ForestShape) *ops.Forest {
	f := &ops.Forest{Targets: shape.Targets}
	var grow func(leaves, target int) ops.Branch
	grow = func(leaves, target int) ops.Branch {
		if leaves == 1 && shape.Shares && len(f.Splits) > 0 && s.Random.IntN(8) == 0 {
			return ops.Branch(s.Random.IntN(len(f.Splits)))
		}
		if leaves == 1 {
			f.Leaves = append(f.Leaves, s.randomVotes(shape, target))
			return ops.LeafBranch(len(f.Leaves) - 1)
		}
		split, first := s.randomSplit(f, shape.Features), 1+s.Random.IntN(leaves-1)
		split.True, split.False = grow(first, target), grow(leaves-first, target)
		f.Splits = append(f.Splits, split)
		return ops.Branch(len(f.Splits) - 1)
	}

	for tree := range shape.Trees {
		f.Roots = append(f.Roots, grow(1+s.Random.IntN(shape.MostLeaves), tree%shape.Targets))
	}
	f.Measure()
	return f
}

func (s *TestGraph) randomVotes(shape ForestShape, target int) (votes []ops.Vote) {
	if shape.Votes == 0 {
		return []ops.Vote{{Target: int32(target), Weight: s.Random.NormFloat64()}}
	}
	for range s.Random.IntN(shape.Votes + 1) {
		votes = append(votes, ops.Vote{Target: int32(s.Random.IntN(shape.Targets)), Weight: s.Random.NormFloat64()})
	}
	return votes
}

func (s *TestGraph) randomSplit(f *ops.Forest, features int) ops.Split {
	split := ops.Split{
		Threshold: s.featureValue(), Feature: int32(s.Random.IntN(features)), MissingIsTrue: s.Random.IntN(2) == 0,
		Comparison: ops.Comparison(s.Random.IntN(int(ops.Comparisons))),
	}
	if split.Comparison == ops.MemberOf {
		set := make([]float64, s.Random.IntN(24))
		for i := range set {
			set[i] = s.featureValue()
		}
		set = slices.DeleteFunc(set, math.IsNaN)
		slices.Sort(set)
		split.Set, f.Sets = int32(len(f.Sets)), append(f.Sets, set)
	}
	return split
}

// Classical checks the primitives of classical machine learning, none of which may be left to package ref.
func Classical(t *testing.T, options ...anylane.Option) {
	all := map[string]func(*TestGraph){}
	forests(all)
	pairwise(all)
	for i, name := range slices.Sorted(maps.Keys(all)) {
		t.Run(name, func(t *testing.T) {
			s := NewTestGraph(uint64(i))
			s.DynamicShapes = i%2 == 1
			all[name](s)
			steps, err := s.Check(t, 1e-6, options...).Profile(t.Context(), s.Inputs)
			if err != nil || slices.ContainsFunc(steps, func(s anylane.Step) bool { return s.Kernel == "plain" }) {
				t.Errorf("the steps are %v: %v", steps, err)
			}
		})
	}
}

func forests(all map[string]func(*TestGraph)) {
	for name, shape := range map[string]ForestShape{
		"boosted": {Trees: 211, MostLeaves: 37, Features: 7, Targets: 1},
		"classes": {Trees: 53, MostLeaves: 71, Features: 5, Targets: 11},
		"stumps":  {Trees: 2203, MostLeaves: 2, Features: 3, Targets: 2},
		"deep":    {Trees: 13, MostLeaves: 907, Features: 3, Targets: 5, Votes: 3},
		"wide":    {Trees: 43, MostLeaves: 41, Features: 701, Targets: 3},
		"shared":  {Trees: 29, MostLeaves: 19, Features: 4, Targets: 3, Votes: 2, Shares: true},
		"leaves":  {Trees: 3, MostLeaves: 1, Features: 1, Targets: 5},
	} {
		all["trees/"+name] = func(s *TestGraph) {
			f := s.RandomForest(shape)
			for _, typ := range []tensor.Type{tensor.Float32, tensor.Float64} {
				x := s.InputOf(s.Features(typ, 43, shape.Features))
				s.Out(s.Add(ops.TreeEnsemble{Forest: f, Aggregate: ops.ReduceSum, Result: x.Type}, x))
			}
			x := s.InputOf(s.Features(tensor.Float32, 9, shape.Features+2))
			s.Out(s.Add(ops.TreeEnsemble{Forest: f, Aggregate: ops.ReduceMax, Result: tensor.Float64}, x),
				s.Add(ops.TreeEnsemble{Forest: f, Aggregate: ops.ReduceMin, Result: tensor.Float32}, x))
		}
	}
}

func pairwise(all map[string]func(*TestGraph)) {
	for _, typ := range []tensor.Type{tensor.Float32, tensor.Float64} {
		all["distances/"+typ.String()] = func(s *TestGraph) {
			x := s.InputOf(s.RandomTensor(typ, 37, 13))
			s.Out(s.Add(ops.SquaredDistances{}, x, ir.Const(s.RandomTensor(typ, 211, 13))),
				s.Add(ops.SquaredDistances{}, x, s.InputOf(s.RandomTensor(typ, 2, 13))))
		}
	}
	all["coupling"] = func(s *TestGraph) {
		s.Out(s.Add(ops.PairwiseCoupling{Classes: 2}, s.Map(ir.Sigmoid, s.In(5, 1))),
			s.Add(ops.PairwiseCoupling{Classes: 7}, s.Map(ir.Sigmoid, s.In(67, 21))))
	}
	all["find"] = func(s *TestGraph) {
		s.Out(s.Add(ops.Find{}, s.InputOf(s.RandomTensor(tensor.Int64, 3, 101)), ir.Ints(-7, -1, 0, 4, 5)),
			s.Add(ops.Find{}, s.InputOf(s.RandomTensor(tensor.Int64, 3)), ir.Ints[int]()),
			s.Add(ops.Find{}, s.InputOf(s.Features(tensor.Float64, 31, 7)), ir.Const(tensor.Of([]float64{0, 0.1, 1}, 3))),
			s.Add(ops.Find{}, s.InputOf(s.Features(tensor.Float32, 31, 7)),
				ir.Const(tensor.Of([]float32{float32(math.NaN()), -2, 0, 0.1}, 4))))
	}
}
