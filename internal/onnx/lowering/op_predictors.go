package lowering

import (
	"math"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// ONNX specifies these operators loosely, above all for two classes. Converters are tested against ONNX Runtime, and so
// they do what that does. Trees and support vector machines have files of their own.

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
