package passes

import (
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// recogniseNorm replaces d / √(mean(d·d) + ε) along the last axis, where d is x, or x less its mean. A scale and a bias
// are folded in later, by foldAffine.
func recogniseNorm(r *rewriter, op ir.Op, in []*ir.Value) *ir.Value {
	var d, deviation *ir.Value
	switch {
	case isFunc(op, ir.Div):
		d, deviation = in[0], in[1]
	case isFunc(op, ir.Mul) && argumentsOf(ir.Reciprocal, in[1]) != nil:
		d, deviation = in[0], in[1].Node.Inputs[0]
	case isFunc(op, ir.Mul) && argumentsOf(ir.Reciprocal, in[0]) != nil:
		d, deviation = in[1], in[0].Node.Inputs[0]
	}

	root := argumentsOf(ir.Sqrt, deviation)
	if root == nil || argumentsOf(ir.Add, root[0]) == nil {
		return nil
	}
	variance, small := constantLast(argumentsOf(ir.Add, root[0]))
	epsilon, ok := broadcastScalar(small, d)
	square := argumentsOf(ir.Mul, meanOperand(variance))
	if !ok || square == nil || square[0] != d || square[1] != d {
		return nil
	}

	if centred := argumentsOf(ir.Sub, d); centred != nil && meanOperand(centred[1]) == centred[0] {
		return r.add(ops.Norm{Epsilon: epsilon}, centred[0])
	}
	return r.add(ops.Norm{Epsilon: epsilon, RMS: true}, d)
}

// recogniseGroupNorm replaces a norm of the groups of an image that has been transposed from channels-last, and is then given its
// shape back. The instance norm of a signal needs no reshapes.
func recogniseGroupNorm(r *rewriter, op ir.Op, in []*ir.Value) *ir.Value {
	norm, isNorm := op.(ops.Norm)
	normInputs := in
	_, isReshape := op.(ops.Reshape)
	if isReshape {
		norm, normInputs, isNorm = producer[ops.Norm](beforeReshapes(in[0]))
	}
	if !isNorm || norm.RMS || input(normInputs, 1) != nil || input(normInputs, 2) != nil {
		return nil
	}

	grouped, planes := normInputs[0], beforeReshapes(normInputs[0])
	transpose, image, ok := producer[ops.Transpose](planes)
	if !ok || planes.Rank() < 3 || !slices.Equal(transpose.Perm, ops.ChannelsFirst(planes.Rank()).Perm) {
		return nil
	}
	groups, channels := grouped.Dim(1), planes.Dim(1)
	if grouped.Rank() != 3 || groups <= 0 || channels <= 0 || channels%groups != 0 || planes.Type == tensor.Float64 {
		return nil
	}

	hasShapeOfPlanes := isReshape && restoresShape(op, in, planes) || !isReshape && grouped == planes
	if !hasShapeOfPlanes || !keepsFirstAxis(grouped, planes) {
		return nil
	}
	return r.add(transpose, r.add(ops.GroupNorm{Groups: groups, Epsilon: norm.Epsilon}, image[0]))
}

func beforeReshapes(v *ir.Value) *ir.Value {
	for {
		_, in, ok := producer[ops.Reshape](v)
		if !ok {
			return v
		}
		v = in[0]
	}
}

// keepsFirstAxis reports whether the reshapes that make v from a source are known to leave its first axis as long.
func keepsFirstAxis(v, source *ir.Value) bool {
	if v == source || v.Dim(0) != ir.Unknown && v.Dim(0) == source.Dim(0) {
		return true
	}
	op, in, _ := producer[ops.Reshape](v)
	shape, known := in[1].KnownInts()
	return known && !op.AllowZero && len(shape) > 0 && shape[0] == 0 && keepsFirstAxis(in[0], source)
}

// restoresShape reports whether a reshape gives the shape of another value.
func restoresShape(op ir.Op, in []*ir.Value, original *ir.Value) bool {
	if _, of, ok := producer[ir.ShapeOf](in[1]); ok && of[0] == original && in[1].Len() == original.Rank() {
		return true
	}
	out, _ := op.Infer(infos(in))
	return original.Len() != ir.Unknown && !out[0].Unranked && slices.Equal(out[0].Shape, original.Shape)
}

// meanOperand returns the value of which v is the mean along the last axis, or nil.
func meanOperand(v *ir.Value) *ir.Value {
	op, in, ok := producer[ops.Reduce](v)
	if !ok || op.Kind != ops.ReduceMean || !op.KeepDims || input(in, 1) == nil {
		return nil
	}
	axes, known := in[1].KnownInts()
	if !known || len(axes) != 1 || !isLastAxis(axes[0], in[0]) {
		return nil
	}
	return in[0]
}
