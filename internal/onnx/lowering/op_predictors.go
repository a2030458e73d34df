package lowering

import (
	"math"
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/onnx/forest"
	"github.com/anylane/anylane/internal/onnx/onnxfile"
	"github.com/anylane/anylane/internal/pages"
	"github.com/anylane/anylane/tensor"
)

// ONNX specifies these operators loosely, above all for two classes. Converters are tested against ONNX Runtime, and so
// this file does what that does.

const (
	nodeAttributes = "nodes_featureids nodes_truenodeids nodes_falsenodeids nodes_modes nodes_missing_value_tracks_true " +
		"nodes_hitrates post_transform "
	treeAttributes = nodeAttributes + "nodes_treeids nodes_nodeids nodes_values nodes_values_as_tensor " +
		"nodes_hitrates_as_tensor base_values base_values_as_tensor "
	linearAttributes = "coefficients intercepts post_transform "
	svmAttributes    = "coefficients rho support_vectors kernel_type kernel_params post_transform "
)

func predictors() family {
	return family{"Classifiers and regressors (ai.onnx.ml)", map[string]operator{
		classical + "TreeEnsembleRegressor": op(treeRegressor, 1, treeAttributes+
			"target_treeids target_nodeids target_ids target_weights target_weights_as_tensor n_targets aggregate_function"),
		classical + "TreeEnsembleClassifier": op(treeClassifier, 1, treeAttributes+
			"class_treeids class_nodeids class_ids class_weights class_weights_as_tensor classlabels_int64s classlabels_strings"),
		classical + "TreeEnsemble": op(treeEnsemble, 1, nodeAttributes+"nodes_splits nodes_trueleafs nodes_falseleafs "+
			"tree_roots membership_values leaf_targetids leaf_weights n_targets aggregate_function"),
		classical + "LinearRegressor":  op(linearRegressor, 1, linearAttributes+"targets"),
		classical + "LinearClassifier": op(linearClassifier, 1, linearAttributes+"classlabels_ints classlabels_strings multi_class"),
		classical + "SVMRegressor":     op(svmRegressor, 1, svmAttributes+"n_supports one_class"),
		classical + "SVMClassifier": op(svmClassifier, 1, svmAttributes+
			"vectors_per_class prob_a prob_b classlabels_ints classlabels_strings"),
		microsoft + "CDist": op(cDist, 2, "metric"),
	}}
}

// A transform turns raw scores into the final ones. The numbers are those of TreeEnsemble as ONNX Runtime reads
// it. The standard has 1 for the softmax, and 2 for the logistic function.
type transform int

const (
	noTransform transform = iota
	logisticTransform
	softmaxTransform
	softmaxZeroTransform
	probitTransform
)

func (n *node) transform() transform {
	return choice(n, "post_transform", "NONE", map[string]transform{
		"NONE": noTransform, "SOFTMAX": softmaxTransform, "LOGISTIC": logisticTransform,
		"SOFTMAX_ZERO": softmaxZeroTransform, "PROBIT": probitTransform,
	})
}

// transformed applies a transform to rows of scores. To a single column only the probit applies.
func (b *builder) transformed(scores *ir.Value, t transform) *ir.Value {
	switch {
	case t == probitTransform:
		return b.probit(scores)
	case t == noTransform || scores.Dim(1) == 1:
		return scores
	case t == logisticTransform:
		return b.Map(ir.Sigmoid, scores)
	case t == softmaxZeroTransform: // a score of 0 stays so
		const leastNonZero = 1e-7
		isNonZero := b.less(scalarLike(scores, leastNonZero), b.Map(ir.Abs, scores))
		scores = b.where(isNonZero, scores, scalarLike(scores, math.Inf(-1)))
	}
	return b.Add(ops.Softmax{Axis: 1}, scores)
}

// probit is √2·erf⁻¹(2p − 1), with Winitzki's approximation of erf⁻¹, whose relative error is 2·10⁻³.
func (b *builder) probit(p *ir.Value) *ir.Value {
	const a = 0.147
	one := scalarLike(p, 1)
	x := b.sub(b.mulScalar(p, 2), one)
	log := b.Map(ir.Log, b.mul(b.sub(one, x), b.add(one, x)))
	t := b.add(b.mulScalar(log, 0.5), scalarLike(p, 2/(math.Pi*a)))
	square := b.sub(b.Map(ir.Sqrt, b.sub(b.mul(t, t), b.mulScalar(log, 1/a))), t)
	return b.mul(b.mulScalar(b.Map(ir.Sign, x), math.Sqrt2), b.Map(ir.Sqrt, square))
}

// twoColumns makes the scores of two classes from the score of the second, which is either a probability or a margin.
func (b *builder) twoColumns(score *ir.Value, t transform, isProbability bool) *ir.Value {
	opposed := b.mul(score, floats([]float32{-1, 1}))
	if t == logisticTransform {
		return b.Map(ir.Sigmoid, opposed)
	}
	if isProbability {
		opposed = b.add(opposed, floats([]float32{1, 0}))
	}
	if t == probitTransform {
		return b.probit(opposed)
	}
	return opposed
}

// exceeds returns 1 where a score is above a threshold and 0 elsewhere, as the index of a class.
func (b *builder) exceeds(score *ir.Value, threshold float64) *ir.Value {
	return b.Cast(b.less(scalarLike(score, threshold), score), tensor.Int64)
}

func (b *builder) argMax(scores *ir.Value) *ir.Value { return b.Add(ops.ArgReduce{Axis: 1}, scores) }

// outClasses appends the two outputs of a classifier, given a column with the index of each row's class.
func (n *node) outClasses(classes value, indices, scores *ir.Value) {
	n.outputs = append(n.outputs, value{tensor: n.pick(classes.tensor, n.squeeze(indices, 1)), vocabulary: classes.vocabulary})
	n.out(scores)
}

// samples returns the first input as rows of float32.
func (n *node) samples() *ir.Value { return n.rows(n.Cast(n.in(0), tensor.Float32)) }

// matrix returns an attribute as float32 with so many rows.
func (n *node) matrix(name string, rows int) *ir.Value {
	list := n.floats(name)
	if rows < 1 || len(list) == 0 || len(list)%rows != 0 {
		n.failf("the attribute %q has %d elements, which do not make %d rows", name, len(list), rows)
		return floats(nil)
	}
	return ir.Const(tensor.Of(list, rows, len(list)/rows))
}

// vector returns an attribute that has so many float32.
func (n *node) vector(name string, length int) *ir.Value {
	list := n.floats(name)
	if len(list) != length {
		n.failf("the attribute %q has %d elements, expected %d", name, len(list), length)
	}
	return floats(list)
}

// dotProducts returns those of each row of x with each of the rows of a model's matrix.
func (n *node) dotProducts(x, rows *ir.Value) *ir.Value {
	n.requireFeatures(x, rows)
	return n.matMul(x, n.transpose(rows, 1, 0))
}

func (n *node) requireFeatures(x, rows *ir.Value) {
	got, want := n.dim(x, 1), n.dim(rows, 1)
	n.require(got, ir.Matches, want, "the input has %d features, expected %d", got, want)
}

func (n *node) linearScores(columns int) *ir.Value {
	scores := n.dotProducts(n.samples(), n.matrix("coefficients", columns))
	if len(n.floats("intercepts")) == 0 {
		return scores
	}
	return n.add(scores, n.vector("intercepts", columns))
}

func linearRegressor(n *node) {
	n.out(n.transformed(n.linearScores(n.positive("targets", 1)), n.transform()))
}

func linearClassifier(n *node) {
	classes := n.requiredList("classlabels_ints", "classlabels_strings")
	if classes.tensor.Len() == 2 && len(n.floats("intercepts")) == 1 {
		score := n.linearScores(1)
		n.outClasses(classes, n.exceeds(score, 0), n.twoColumns(score, n.transform(), true))
	} else {
		scores := n.linearScores(classes.tensor.Len())
		n.outClasses(classes, n.argMax(scores), n.transformed(scores, n.transform()))
	}
	n.nameColumns(n.outputs[1].tensor, classes)
}

// svmKernels returns the kernel of each sample with each of so many support vectors.
func (n *node) svmKernels(count int) *ir.Value {
	x, vectors := n.samples(), n.matrix("support_vectors", count)
	var gamma, offset, degree float64
	if given := n.floats("kernel_params"); len(given) == 3 {
		gamma, offset, degree = float64(given[0]), float64(given[1]), float64(given[2])
	} else if len(given) > 0 {
		n.failf("kernel_params has %d elements, expected 3", len(given))
	}
	affine := func() *ir.Value { return n.add(n.mulScalar(n.dotProducts(x, vectors), gamma), scalarLike(x, offset)) }

	kernel := choice(n, "kernel_type", "LINEAR", map[string]func() *ir.Value{
		"LINEAR":  func() *ir.Value { return n.dotProducts(x, vectors) },
		"POLY":    func() *ir.Value { return n.power(affine(), degree) },
		"SIGMOID": func() *ir.Value { return n.Map(ir.Tanh, affine()) },
		"RBF":     func() *ir.Value { return n.Map(ir.Exp, n.radialExponents(x, vectors, gamma)) },
	})
	if n.Err != nil {
		return ir.Placeholder()
	}
	return kernel()
}

// power multiplies out the usual degrees.
func (b *builder) power(x *ir.Value, degree float64) *ir.Value {
	switch degree {
	case 2:
		return b.mul(x, x)
	case 3:
		return b.mul(b.mul(x, x), x)
	}
	return b.Map(ir.Pow, x, scalarLike(x, degree))
}

// radialExponents returns −γ·|x − v|² for each sample and each constant vector. Where it can, it expands the square into a
// matrix product, around the vectors' mean so that less cancels.
func (n *node) radialExponents(x, vectors *ir.Value, gamma float64) *ir.Value {
	// The product's error is a few roundings of its largest term. Up to this size, that is 10⁻⁵ of the kernel.
	const mostTerm = 32

	count, width := vectors.Dim(0), vectors.Dim(1)
	centred := pages.Append(nil, ir.Elements[float32](vectors.Const)...)
	mean, terms := pages.Make[float32](width), pages.Make[float32](count)
	for i, v := range centred {
		mean[i%width] += v / float32(count)
	}
	for i := range centred {
		centred[i] -= mean[i%width]
		terms[i/width] -= float32(gamma) * centred[i] * centred[i]
		centred[i] *= 2 * float32(gamma)
	}

	n.requireFeatures(x, vectors)
	if !(slices.Min(terms) >= -mostTerm) {
		return n.mulScalar(n.Add(ops.SquaredDistances{}, x, vectors), -gamma)
	}
	x = n.sub(x, floats(mean))
	own := n.mulScalar(n.reduce(ops.ReduceSum, n.mul(x, x), ints(1)), gamma)
	return n.sub(n.add(n.dotProducts(x, ir.Const(tensor.Of(centred, count, width))), floats(terms)), own)
}

// firstRho returns the offset of an SVM that has one for all its scores.
func (n *node) firstRho() *ir.Value {
	return n.Add(ops.Gather{}, n.Cast(n.requiredList("rho").tensor, tensor.Float32), intScalar(0))
}

// svmRegressor checks post_transform, but does not apply it.
func svmRegressor(n *node) {
	n.transform()
	x := n.samples()
	if count := n.integer("n_supports", 0); count > 0 {
		x = n.svmKernels(count)
		n.vector("coefficients", count)
	}
	y := n.add(n.dotProducts(x, n.matrix("coefficients", 1)), n.firstRho())
	if n.flag("one_class") {
		y = n.where(n.less(scalarLike(y, 0), y), scalarLike(y, 1), scalarLike(y, -1))
	}
	n.out(y)
}

func svmClassifier(n *node) {
	classes := n.requiredList("classlabels_ints", "classlabels_strings")
	count, sizes := classes.tensor.Len(), n.integers("vectors_per_class")
	if !slices.ContainsFunc(sizes, func(size int) bool { return size != 0 }) {
		n.linearSVM(classes)
		return
	}
	pairs := int64(count) * int64(count-1) / 2
	if count < 2 || len(sizes) != count || slices.Min(sizes) < 0 || int64(len(n.floats("rho"))) != pairs {
		n.failf("its %d classes need as many counts in vectors_per_class, and an element of rho for each pair", count)
		return
	}

	margins := n.pairwiseMargins(sizes)
	winners, t := n.mostWins(margins, count), n.transform()
	hasProbabilities := len(n.floats("prob_a")) > 0
	var scores *ir.Value
	switch {
	case hasProbabilities:
		scores = n.transformed(n.Add(ops.PairwiseCoupling{Classes: count}, n.plattScaled(margins)), t)
	case count == 2:
		scores = n.twoColumns(margins, t, t != noTransform)
	default:
		scores = n.transformed(margins, t)
	}
	n.outClasses(classes, winners, scores)
	if hasProbabilities || count == 2 { // otherwise the columns are pairs, even if there are three
		n.nameColumns(scores, classes)
	}
}

// linearSVM has a row of coefficients for each class. Of two classes, the second wins whenever either score is high.
func (n *node) linearSVM(classes value) {
	scores := n.add(n.dotProducts(n.samples(), n.matrix("coefficients", classes.tensor.Len())), n.firstRho())
	winners := n.argMax(scores)
	if classes.tensor.Len() == 2 && len(n.floats("prob_a")) == 0 {
		threshold := float64(math.Nextafter32(0.5, 0))
		if slices.ContainsFunc(n.floats("coefficients"), func(c float32) bool { return c < 0 }) {
			threshold = 0
		}
		winners = n.Map(ir.Max, winners, n.exceeds(n.reduce(ops.ReduceMax, scores, ints(1)), threshold))
	}
	n.outClasses(classes, winners, n.transformed(scores, n.transform()))
	n.nameColumns(n.outputs[1].tensor, classes)
}

// opponentColumns lays out a column for each class and each other class. For each pair i < j, in the order of their margins,
// it returns the column of i against j, and that of j against i.
func opponentColumns(classes int) (firsts, seconds []int) {
	for i := range classes {
		for j := i + 1; j < classes; j++ {
			firsts, seconds = pages.Append(firsts, i*(classes-1)+j-1), pages.Append(seconds, j*(classes-1)+i)
		}
	}
	return firsts, seconds
}

// pairwiseMargins returns a column for each pair of classes, given how many support vectors each class has. A vector has a
// coefficient against each of the other classes.
func (n *node) pairwiseMargins(sizes []int) *ir.Value {
	var total int64
	for _, size := range sizes {
		total += int64(size)
	}
	kernels, coefficients := n.svmKernels(clampToInt32(total)), n.matrix("coefficients", len(sizes)-1)
	if n.Err == nil && int64(coefficients.Dim(1)) != total {
		n.failf("it has coefficients for %d support vectors, expected %d", coefficients.Dim(1), total)
	}
	if len(sizes) == 2 {
		return n.add(n.dotProducts(kernels, coefficients), floats(n.floats("rho")))
	}

	var parts []*ir.Value
	for start := 0; len(parts) < len(sizes) && n.Err == nil; {
		from, to := ints(start), ints(start+sizes[len(parts)])
		start += sizes[len(parts)]
		parts = append(parts, n.dotProducts(n.slice(kernels, 1, from, to), n.slice(coefficients, 1, from, to)))
	}
	if n.Err != nil {
		return ir.Placeholder()
	}
	halves := n.concat(1, parts...)
	firsts, seconds := opponentColumns(len(sizes))
	sums := n.add(n.Add(ops.Gather{Axis: 1}, halves, ints(firsts...)), n.Add(ops.Gather{Axis: 1}, halves, ints(seconds...)))
	return n.add(sums, floats(n.floats("rho")))
}

// mostWins returns the first class that wins most of its pairs. A margin above 0 is a win for the first of a pair.
func (n *node) mostWins(margins *ir.Value, classes int) *ir.Value {
	firstWins := n.less(scalarLike(margins, 0), margins)
	secondWins := n.Map(ir.Not, firstWins)
	if classes == 2 {
		return n.Cast(secondWins, tensor.Int64)
	}

	firsts, seconds := opponentColumns(classes)
	sources := pages.Make[int](2 * len(firsts))
	for pair := range firsts {
		sources[firsts[pair]], sources[seconds[pair]] = pair, len(firsts)+pair
	}
	wins := n.concat(1, n.Cast(firstWins, tensor.Float32), n.Cast(secondWins, tensor.Float32))
	byClass := n.Add(ops.Gather{Axis: 1}, wins, n.reshapeTo(ints(sources...), classes, classes-1))
	return n.argMax(n.Add(ops.Reduce{Kind: ops.ReduceSum}, byClass, ints(2)))
}

// plattScaled turns each margin into the probability of the first of its pair, which LIBSVM keeps off 0 and 1.
func (n *node) plattScaled(margins *ir.Value) *ir.Value {
	const least = 1e-7
	pairs := len(n.floats("rho"))
	logits := n.Map(ir.Neg, n.add(n.mul(margins, n.vector("prob_a", pairs)), n.vector("prob_b", pairs)))
	return n.Map(ir.Clamp, n.Map(ir.Sigmoid, logits), scalarLike(margins, least), scalarLike(margins, 1-least))
}

func cDist(n *node) {
	distances := n.Add(ops.SquaredDistances{}, n.in(0), n.in(1))
	if choice(n, "metric", "sqeuclidean", map[string]bool{"sqeuclidean": false, "euclidean": true}) {
		distances = n.Map(ir.Sqrt, distances)
	}
	n.out(distances)
}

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
