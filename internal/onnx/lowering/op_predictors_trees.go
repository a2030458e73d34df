package lowering

import (
	"math"
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/onnx/forest"
	"github.com/anylane/anylane/internal/onnx/onnxfile"
	"github.com/anylane/anylane/tensor"
)

// attribute returns one that has empty lists if it is left out.
func (n *node) attribute(name string) *onnxfile.Attribute {
	if !n.has(name) {
		return &onnxfile.Attribute{}
	}
	return n.attributes[name]
}

// reals returns the numbers in an attribute, or in its twin for double precision.
func (n *node) reals(name string) []float64 {
	if list := n.list(name+"_as_tensor", name).tensor; list != nil {
		return ir.ToFloat64(list.Const)
	}
	return nil
}

func (n *node) treeNodes(thresholds string) forest.Nodes {
	return forest.Nodes{
		Features: n.attribute("nodes_featureids").Ints, Thresholds: n.reals(thresholds),
		True: n.attribute("nodes_truenodeids").Ints, False: n.attribute("nodes_falsenodeids").Ints,
		MissingIsTrue: n.attribute("nodes_missing_value_tracks_true").Ints,
	}
}

// forestByID reads the trees of a regressor or a classifier, whose votes are in attributes that start with a prefix. After a
// failure it returns nil.
func (n *node) forestByID(prefix string, targets int) *ops.Forest {
	f, err := forest.ByID{
		Nodes: n.treeNodes("nodes_values"), Trees: n.attribute("nodes_treeids").Ints, IDs: n.attribute("nodes_nodeids").Ints,
		Modes: n.attribute("nodes_modes").Strings, Targets: targets, Weights: n.reals(prefix + "_weights"),
		VoteTrees: n.attribute(prefix + "_treeids").Ints, VoteNodes: n.attribute(prefix + "_nodeids").Ints,
		VoteTargets: n.attribute(prefix + "_ids").Ints,
	}.Forest(n.load)
	n.Fail(err)
	return f
}

// foldVotes runs a forest on the first input. It also takes ReduceMean, which divides by the number of trees.
func (n *node) foldVotes(f *ops.Forest, aggregate ops.Reduction, result tensor.Type) *ir.Value {
	if aggregate == ops.ReduceMean {
		return n.div(n.foldVotes(f, ops.ReduceSum, result), ir.Scalar(result, float64(len(f.Roots))))
	}
	if aggregate == ops.ReduceSum { // most of the votes of a random forest are 0
		f = forest.WithVotes(f, f.Targets, func(v ops.Vote) ops.Vote { return v })
	}

	x := n.in(0)
	if x.Type != tensor.Float64 {
		x = n.Cast(x, tensor.Float32)
	}
	return n.Add(ops.TreeEnsemble{Forest: f, Aggregate: aggregate, Result: result}, n.rows(x))
}

// hasVotes returns whether each row gets any vote for each target, or nil if all rows get one for all.
func (n *node) hasVotes(f *ops.Forest) *ir.Value {
	if forest.CertainTargets(f) == f.Targets {
		return nil
	}
	counted := forest.WithVotes(f, f.Targets, func(v ops.Vote) ops.Vote { return ops.Vote{Target: v.Target, Weight: 1} })
	counts := n.foldVotes(counted, ops.ReduceSum, tensor.Float32)
	return n.less(scalarLike(counts, 0), counts)
}

// unlessVoted replaces the scores that have no vote, given the result of hasVotes.
func (n *node) unlessVoted(scores, hasVotes *ir.Value, otherwise float64) *ir.Value {
	if hasVotes == nil {
		return scores
	}
	return n.where(hasVotes, scores, scalarLike(scores, otherwise))
}

// baseValues returns one for each target, or nil.
func (n *node) baseValues(targets int) *ir.Value {
	base := n.list("base_values_as_tensor", "base_values").tensor
	if base == nil {
		return nil
	}
	if base.Len() != targets {
		n.failf("it has %d base values, expected %d", base.Len(), targets)
	}
	return n.Cast(base, tensor.Float32)
}

// regress gives a target without a vote 0, and not even its base value.
func (n *node) regress(f *ops.Forest, aggregate ops.Reduction, base *ir.Value, t transform, result tensor.Type) *ir.Value {
	y := n.addOptional(n.foldVotes(f, aggregate, result), base)
	if base != nil && f.Targets > 1 || aggregate == ops.ReduceMin || aggregate == ops.ReduceMax {
		y = n.unlessVoted(y, n.hasVotes(f), 0)
	}
	return n.transformed(y, t)
}

func treeRegressor(n *node) {
	aggregate := choice(n, "aggregate_function", "SUM", map[string]ops.Reduction{
		"SUM": ops.ReduceSum, "AVERAGE": ops.ReduceMean, "MIN": ops.ReduceMin, "MAX": ops.ReduceMax,
	})
	f := n.forestByID("target", n.positive("n_targets", 1))
	if n.Err == nil {
		n.out(n.regress(f, aggregate, n.baseValues(f.Targets), n.transform(), tensor.Float32))
	}
}

func treeEnsemble(n *node) {
	aggregates := []ops.Reduction{ops.ReduceMean, ops.ReduceSum, ops.ReduceMin, ops.ReduceMax}
	aggregate, t := n.integer("aggregate_function", 1), transform(n.integer("post_transform", 0))
	if aggregate < 0 || aggregate >= len(aggregates) || t < noTransform || t > probitTransform {
		n.refusef("aggregate_function %d with post_transform %d is not supported", aggregate, t)
	}

	f, err := forest.ByIndex{
		Nodes: n.treeNodes("nodes_splits"), Roots: n.attribute("tree_roots").Ints,
		Modes: ir.ToInt64(n.requiredList("nodes_modes").tensor.Const), Members: n.reals("membership_values"),
		TrueIsLeaf: n.attribute("nodes_trueleafs").Ints, FalseIsLeaf: n.attribute("nodes_falseleafs").Ints,
		LeafTargets: n.attribute("leaf_targetids").Ints, Weights: n.reals("leaf_weights"), Targets: n.positive("n_targets", 1),
	}.Forest(n.load)
	n.Fail(err)
	if n.Err != nil {
		return
	}

	result := tensor.Float32
	if n.in(0).Type == tensor.Float64 {
		result = tensor.Float64
	}
	n.outLike(n.regress(f, aggregates[aggregate], nil, t, result))
}

func treeClassifier(n *node) {
	classes := n.requiredList("classlabels_int64s", "classlabels_strings")
	f := n.forestByID("class", classes.tensor.Len())
	if n.Err != nil {
		return
	}

	if f.Targets == 2 {
		n.binaryTrees(f, classes)
	} else {
		base := n.baseValues(f.Targets)
		scores := n.addOptional(n.foldVotes(f, ops.ReduceSum, tensor.Float32), base)
		candidates := scores
		if base == nil && hasNegativeVote(f) { // a class without a vote cannot win
			candidates = n.unlessVoted(scores, n.hasVotes(f), math.Inf(-1))
		}
		n.outClasses(classes, n.argMax(candidates), n.transformed(scores, n.transform()))
	}
	n.nameColumns(n.outputs[1].tensor, classes)
}

func hasNegativeVote(f *ops.Forest) bool {
	isNegative := func(v ops.Vote) bool { return v.Weight < 0 }
	return slices.ContainsFunc(f.Leaves, func(votes []ops.Vote) bool { return slices.ContainsFunc(votes, isNegative) })
}

// binaryTrees is a classifier of two classes. Converters put all its weights on one class, nearly always the first, and
// their sum is nevertheless the score of the second. If no weight is negative, that is taken for a probability.
func (n *node) binaryTrees(f *ops.Forest, classes value) {
	base := n.reals("base_values")
	if len(base) > 2 {
		n.failf("it has %d base values, expected at most 2", len(base))
	}
	voted := n.attribute("class_ids").Ints
	if slices.Contains(voted, 0) && slices.Contains(voted, 1) {
		n.opposedTrees(f, classes, base)
		return
	}

	class := 0
	if slices.Contains(voted, 1) {
		class = 1
	}
	single := forest.WithVotes(f, 1, func(v ops.Vote) ops.Vote { return ops.Vote{Weight: v.Weight} })
	score := n.plusBase(n.foldVotes(single, ops.ReduceSum, tensor.Float32), base, class)
	isProbability, threshold := !hasNegativeVote(f), 0.0
	if isProbability {
		threshold = 0.5
	}
	n.outClasses(classes, n.exceeds(score, threshold), n.scoresOfOneClass(score, class, len(base), isProbability))
}

func (n *node) plusBase(score *ir.Value, base []float64, class int) *ir.Value {
	if class >= len(base) {
		return score
	}
	return n.add(score, scalarLike(score, base[class]))
}

// scoresOfOneClass returns both columns where only one class has votes, given the number of base values.
func (n *node) scoresOfOneClass(score *ir.Value, class, bases int, isProbability bool) *ir.Value {
	if class == 0 && bases < 2 {
		return n.twoColumns(score, n.transform(), isProbability)
	}
	return n.transformed(n.Add(ops.Pad{}, score, ints(0, class, 0, 1-class)), n.transform())
}

// opposedTrees is a classifier of two classes that both have weights. The label is 1 if the score of the second class is
// above 0, whatever that of the first, and whatever numbers the classes have. A row with no vote for the second class is
// treated as in binaryTrees.
func (n *node) opposedTrees(f *ops.Forest, classes value, base []float64) {
	column := func(x *ir.Value, class int) *ir.Value { return n.slice(x, 1, ints(class), ints(class+1)) }
	sums, hasVotes := n.foldVotes(f, ops.ReduceSum, tensor.Float32), n.hasVotes(f)
	first := n.plusBase(column(sums, 0), base, 0)
	pair := n.concat(1, first, column(sums, 1))
	if len(base) == 2 { // the second class is then taken to mirror the first
		pair = n.twoColumns(n.plusBase(column(sums, 0), base, 1), noTransform, false)
	}

	deciding, scores := column(pair, 1), n.transformed(n.unlessVoted(pair, hasVotes, 0), n.transform())
	if hasVotes != nil {
		deciding = n.where(column(hasVotes, 1), deciding, first)
		scores = n.where(column(hasVotes, 1), scores, n.scoresOfOneClass(first, 0, len(base), false))
	}
	if !holdsStrings(classes) {
		classes = value{tensor: ints(0, 1)}
	}
	n.outClasses(classes, n.exceeds(deciding, 0), scores)
}
