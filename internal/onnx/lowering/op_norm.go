package lowering

import (
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/lower"
	"github.com/anylane/anylane/tensor"
)

const layerNormAttributes = "axis epsilon stash_type"

func norms() family {
	return family{"Normalisation", map[string]operator{
		"BatchNormalization":           op(batchNorm, 5, "epsilon momentum spatial is_test training_mode"),
		"InstanceNormalization":        op(instanceNorm, 3, "epsilon"),
		"GroupNormalization":           op(groupNorm, 3, "epsilon num_groups stash_type"),
		"LayerNormalization":           op(layerNorm(false), 3, layerNormAttributes),
		"RMSNormalization":             op(layerNorm(true), 2, layerNormAttributes),
		"SimplifiedLayerNormalization": op(layerNorm(true), 2, layerNormAttributes),
		"LpNormalization":              op(lpNorm, 1, "axis p"),
		"MeanVarianceNormalization":    op(meanVarianceNorm, 1, "axes epsilon across_channels normalize_variance"),
		"LRN":                          op(localResponseNorm, 1, "alpha beta bias size"),

		microsoft + "SimplifiedLayerNormalization":     op(layerNorm(true), 2, layerNormAttributes),
		microsoft + "SkipLayerNormalization":           op(skipLayerNorm, 5, "epsilon"),
		microsoft + "SkipSimplifiedLayerNormalization": op(skipRMSNorm, 4, "epsilon"),
		microsoft + "EmbedLayerNormalization":          op(embedLayerNorm, 9, "epsilon mask_index_type"),
	}}
}

// moments returns the mean and the variance along the listed axes.
func (n *node) moments(x, axes *ir.Value) (mean, variance *ir.Value) {
	mean = n.reduce(ops.ReduceMean, x, axes)
	centred := n.sub(x, mean)
	return mean, n.reduce(ops.ReduceMean, n.mul(centred, centred), axes)
}

// perChannel multiplies x [N, C, ...] by one vector and adds another.
func (n *node) perChannel(x, scale, bias *ir.Value) *ir.Value {
	fit := func(v *ir.Value) *ir.Value {
		if n.integer("spatial", 1) != 0 { // otherwise a batch norm has parameters for each pixel
			v = n.alongAxisOf(v, x, 1)
		}
		return n.Cast(v, x.Type)
	}
	return n.add(n.mul(x, fit(scale)), fit(bias))
}

// requireParameters checks the scale against a number of channels or groups, and the inputs after it against the scale.
func (n *node) requireParameters(count *ir.Value) {
	n.requireLength("the scale", n.in(1), count)
	for i, name := range []string{"the bias", "the mean", "the variance"} {
		n.requireLength(name, n.optional(2+i), n.product(n.shape(n.in(1))))
	}
}

func batchNorm(n *node) {
	x, epsilon := n.atLeastFloat32(n.in(0)), n.float("epsilon", 1e-5)
	if n.integer("spatial", 1) == 0 {
		n.requireParameters(n.product(n.dimRange(x, 1, toEnd)))
	} else {
		n.requireParameters(n.product(n.dimRange(x, 1, 2))) // a vector has one channel
	}
	if !n.flag("training_mode") {
		factor, shift := lower.BatchNorm(&n.Builder, n.in(1), n.in(2), n.in(3), n.in(4), epsilon)
		n.outLike(n.perChannel(x, factor, shift))
		return
	}

	mean, variance := n.moments(x, n.joinInts(ints(0), n.axesFrom(x, 2)))
	normalised := n.div(n.sub(x, mean), lower.StdDev(&n.Builder, variance, epsilon))
	n.outLike(n.perChannel(normalised, n.in(1), n.in(2)))

	momentum := n.float("momentum", 0.9)
	running := func(old, batch *ir.Value) *ir.Value {
		return n.add(n.mulScalar(old, momentum), n.mulScalar(n.Cast(n.flatten(batch), old.Type), 1-momentum))
	}
	n.out(running(n.in(3), mean), running(n.in(4), variance))
}

func (n *node) groupNormalised(groups int) *ir.Value {
	return lower.GroupNorm(&n.Builder, n.in(0), groups, n.float("epsilon", 1e-5))
}

func instanceNorm(n *node) {
	n.requireParameters(n.dim(n.in(0), 1))
	n.out(n.perChannel(n.reshape(n.groupNormalised(0), n.shape(n.in(0))), n.in(1), n.in(2)))
}

func groupNorm(n *node) {
	y := n.groupNormalised(n.positive("num_groups", 0))
	shape := n.shape(n.in(0))
	if n.opset < 21 { // the parameters were for each group
		n.requireParameters(n.dim(y, 1))
		n.out(n.reshape(n.perChannel(y, n.in(1), n.in(2)), shape))
	} else {
		n.requireParameters(n.dim(n.in(0), 1))
		n.out(n.perChannel(n.reshape(y, shape), n.in(1), n.in(2)))
	}
}

// normalise applies a norm to the axes of x from axis onwards. The bias may be nil.
func (n *node) normalise(op ops.Norm, x *ir.Value, axis int, scale, bias *ir.Value) *ir.Value {
	// The primitive takes a scale or a bias only as a vector that needs no cast and no broadcast.
	fits := func(v *ir.Value) bool {
		if v == nil {
			return true
		}
		if v.Type != x.Type || v.Rank() != 1 {
			return false
		}
		return v.Dim(0) > 1 || v.Dim(0) == 1 && x.Dim(-1) == 1
	}

	var y *ir.Value
	last := isLastAxis(x, axis)
	switch {
	case last && fits(scale) && bias == nil:
		return n.Add(op, x, scale)
	case last && fits(scale) && fits(bias):
		return n.Add(op, x, scale, bias)
	case last:
		y = n.Add(op, x)
	default:
		y = n.reshape(n.Add(op, n.flattenFrom(x, axis)), n.shape(x))
	}

	n.requireBroadcast("the scale", scale, n.shape(x))
	n.requireBroadcast("the bias", bias, n.shape(x))
	return n.addOptional(n.mul(n.Cast(y, scale.Type), scale), bias)
}

// statistics returns the mean and the inverse deviation that a norm used.
func (n *node) statistics(op ops.Norm, x *ir.Value, axis int) (mean, inverse *ir.Value) {
	axes := n.axesFrom(x, axis)
	x = n.Cast(x, n.elementType("stash_type", tensor.Float32))
	mean, variance := n.moments(x, axes)
	if op.RMS {
		variance = n.reduce(ops.ReduceMean, n.mul(x, x), axes)
	}
	return mean, n.Map(ir.Reciprocal, lower.StdDev(&n.Builder, variance, op.Epsilon))
}

func layerNorm(rms bool) func(*node) {
	return func(n *node) {
		op := ops.Norm{Epsilon: n.float("epsilon", 1e-5), RMS: rms}
		axis := n.integer("axis", -1)
		n.out(n.normalise(op, n.in(0), axis, n.in(1), n.optional(2)))
		if !n.hasOutput(1) && !n.hasOutput(2) {
			return
		}
		mean, inverse := n.statistics(op, n.in(0), axis)
		if !rms {
			n.out(mean)
		}
		n.out(inverse)
	}
}

func (n *node) skipNorm(rms bool, shift, bias *ir.Value) {
	width := n.dim(n.in(0), -1)
	n.requireBroadcast("the skip", n.in(1), n.shape(n.in(0)))
	n.requireShape("the scale", n.in(2), width)
	n.requireShape("the shift", shift, n.shape(n.in(2)))
	n.requireShape("the bias", bias, n.shape(n.in(2)))

	op := ops.Norm{Epsilon: n.float("epsilon", 1e-12), RMS: rms}
	sum := n.add(n.addOptional(n.in(0), bias), n.in(1))
	var mean, inverse *ir.Value
	if n.hasOutput(1) || n.hasOutput(2) {
		mean, inverse = n.statistics(op, sum, -1)
	}
	n.out(n.normalise(op, sum, -1, n.in(2), shift), mean, inverse, sum)
}

func skipLayerNorm(n *node) { n.skipNorm(false, n.optional(3), n.optional(4)) }
func skipRMSNorm(n *node)   { n.skipNorm(true, nil, n.optional(3)) }

func embedLayerNorm(n *node) {
	tokens, positions := n.in(0), n.optional(8)
	n.requireRank("the array of tokens", tokens, 2)
	n.requireShape("the array of segments", n.optional(1), n.shape(tokens))
	n.requireShape("the mask", n.optional(7), n.shape(tokens))
	n.requireShape("the array of positions", positions, ints(ir.Unknown), n.dim(tokens, 1))
	n.requireBroadcast("the array of positions", positions, n.shape(tokens))
	for i := 2; i <= 4; i++ {
		n.requireShape("a table of embeddings", n.optional(i), ints(ir.Unknown), n.shape(n.in(5)))
	}
	n.requireShape("the bias", n.in(6), n.shape(n.in(5)))

	if positions == nil {
		positions = n.arange(n.dim(tokens, 1))
	}
	sum := n.add(n.Add(ops.Gather{}, n.in(2), tokens), n.Add(ops.Gather{}, n.in(3), positions))
	if segments := n.optional(1); segments != nil {
		sum = n.add(sum, n.Add(ops.Gather{}, n.in(4), segments))
	}

	lengths := n.expand(ir.Scalar(tensor.Int32, 0), n.dim(tokens, 0))
	if mask := n.optional(7); mask != nil {
		lengths = n.Add(ops.Reduce{Kind: ops.ReduceSum},
			n.Cast(n.Map(ir.Equal, mask, scalarLike(mask, 1)), tensor.Int32),
			ints(1))
	}
	n.out(n.normalise(ops.Norm{Epsilon: n.float("epsilon", 1e-12)}, sum, -1, n.in(5), n.in(6)), lengths, sum)
}

func lpNorm(n *node) {
	n.out(lower.LpNormalise(&n.Builder, n.in(0), n.positive("p", 2), n.integer("axis", -1)))
}

// meanVarianceNorm squares its input, which would overflow float16.
func meanVarianceNorm(n *node) {
	x := n.atLeastFloat32(n.in(0))
	axes := n.attributeOrInput(1, "axes")
	switch {
	case axes == nil && n.flag("across_channels"):
		axes = ints(0, 1, 2, 3)
	case axes == nil:
		axes = ints(0, 2, 3)
	case axes.Len() == 0:
		axes = n.axesFrom(x, 0)
	}

	mean, variance := n.moments(x, axes)
	if n.integer("normalize_variance", 1) == 0 {
		n.outLike(n.sub(x, mean))
		return
	}
	n.outLike(n.div(n.sub(x, mean), n.add(n.Map(ir.Sqrt, variance), scalarLike(x, n.float("epsilon", 1e-9)))))
}

func localResponseNorm(n *node) {
	n.out(lower.LocalResponseNorm(&n.Builder, n.in(0), n.positive("size", 0),
		n.float("alpha", 1e-4), n.float("beta", 0.75), n.float("bias", 1)))
}
