package lowering

import (
	"fmt"
	"math"
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/lower"
	"github.com/anylane/anylane/internal/onnx/onnxfile"
	"github.com/anylane/anylane/tensor"
)

// toEnd is the end of a slice that keeps all the rest.
const toEnd int64 = math.MaxInt64

// A builder writes formulas of primitives. Dimensions are int64 vectors of one element, and shapes are lists of those:
// both fold to constants where they are known, so that one formula serves fixed and changing sizes.
type builder struct {
	limits ir.Limits
	load   ir.Load
	ir.Builder
	stepsLeft int   // of the import's budget; see stepsPerNode
	fatal     error // a fault of the whole file, which no untaken branch excuses
}

// failf records that the model is invalid. Only the first error is kept.
func (b *builder) failf(format string, args ...any) { b.Fail(fmt.Errorf(format, args...)) }

// refusef records that the model is valid, but not supported.
func (b *builder) refusef(format string, args ...any) {
	b.Fail(onnxfile.Unsupported(fmt.Sprintf(format, args...)))
}

// abort ends the whole import, even from a branch that may never run.
func (b *builder) abort(err error) {
	if b.fatal == nil {
		b.fatal = err
	}
	b.Fail(err)
}

// charge counts steps of work, and reports whether the import may go on.
func (b *builder) charge(steps int) bool {
	b.stepsLeft = max(b.stepsLeft-steps, -1)
	if b.stepsLeft < 0 && b.fatal == nil {
		b.fatal = ir.LimitError("Nodes", b.limits.Nodes,
			"the model's functions and nested graphs expand to too many nodes")
	}
	if b.fatal == nil {
		b.fatal = b.load.Err()
	}
	if b.fatal != nil {
		b.Fail(b.fatal)
	}
	return b.fatal == nil
}

func orPlaceholder(v *ir.Value) *ir.Value {
	if v == nil {
		return ir.Placeholder()
	}
	return v
}

// ints returns a constant list.
func ints(list ...int) *ir.Value { return ir.Ints(list...) }

// These are shorthand for the functions of the same names in package lower.

func scalarLike(x *ir.Value, v float64) *ir.Value { return lower.ScalarLike(x, v) }

func (b *builder) mulScalar(x *ir.Value, by float64) *ir.Value {
	return lower.MulScalar(&b.Builder, x, by)
}
func (b *builder) addOptional(x, y *ir.Value) *ir.Value   { return lower.AddOptional(&b.Builder, x, y) }
func (b *builder) atLeastFloat32(x *ir.Value) *ir.Value   { return lower.AtLeastFloat32(&b.Builder, x) }
func (b *builder) dim(x *ir.Value, axes ...int) *ir.Value { return lower.Dim(&b.Builder, x, axes...) }
func (b *builder) joinInts(parts ...*ir.Value) *ir.Value  { return lower.JoinInts(&b.Builder, parts...) }

func (b *builder) reshape(x *ir.Value, parts ...*ir.Value) *ir.Value {
	return lower.Reshape(&b.Builder, x, parts...)
}

func (b *builder) slice(x *ir.Value, axis int, from, to *ir.Value) *ir.Value {
	return lower.Slice(&b.Builder, x, axis, from, to)
}

// intScalar returns an int64 scalar.
func intScalar(i int) *ir.Value { return ir.Scalar(tensor.Int64, float64(i)) }

func (b *builder) add(x, y *ir.Value) *ir.Value  { return b.Map(ir.Add, x, y) }
func (b *builder) sub(x, y *ir.Value) *ir.Value  { return b.Map(ir.Sub, x, y) }
func (b *builder) mul(x, y *ir.Value) *ir.Value  { return b.Map(ir.Mul, x, y) }
func (b *builder) div(x, y *ir.Value) *ir.Value  { return b.Map(ir.Div, x, y) }
func (b *builder) less(x, y *ir.Value) *ir.Value { return b.Map(ir.Less, x, y) }

func (b *builder) where(condition, yes, no *ir.Value) *ir.Value {
	return b.Map(ir.Where, condition, yes, no)
}

func (b *builder) matMul(x, y *ir.Value) *ir.Value { return b.Add(ops.MatMul{}, x, y) }

// axis counts an axis of a ranked value from 0. The rank may be that of a result.
func (b *builder) axis(axis, rank int) int {
	axis, err := ir.NormaliseAxis(axis, rank)
	if err != nil {
		b.Fail(err)
	}
	return axis
}

func (b *builder) shape(x *ir.Value) *ir.Value { return b.Add(ir.ShapeOf{}, x) }

// rank returns the number of dimensions as a scalar.
func (b *builder) rank(x *ir.Value) *ir.Value { return b.toScalar(b.shape(b.shape(x))) }

// gatherInts returns the listed elements of a list.
func (b *builder) gatherInts(list *ir.Value, indices ...int) *ir.Value {
	return b.Add(ops.Gather{}, list, ints(indices...))
}

// dimRange returns a range of dimensions, as a Python slice would.
func (b *builder) dimRange(x *ir.Value, from, to int64) *ir.Value {
	return b.slice(b.shape(x), 0, ir.Ints(from), ir.Ints(to))
}

// product returns the product of a list as a dimension.
func (b *builder) product(list *ir.Value) *ir.Value {
	return b.Add(ops.Reduce{Kind: ops.ReduceProd, KeepDims: true}, list)
}

func (b *builder) concat(axis int, parts ...*ir.Value) *ir.Value {
	if len(parts) == 1 {
		return parts[0]
	}
	return b.Add(ops.Concat{Axis: axis}, parts...)
}

// reshapeTo reshapes to a pattern in which 0 keeps a dimension and -1 takes what is left.
func (b *builder) reshapeTo(x *ir.Value, pattern ...int) *ir.Value {
	return b.Add(ops.Reshape{}, x, ints(pattern...))
}

func (b *builder) flatten(x *ir.Value) *ir.Value { return b.reshapeTo(x, -1) }

// toScalar removes the dimensions of a value with one element.
func (b *builder) toScalar(x *ir.Value) *ir.Value {
	if x.Rank() == 0 {
		return x
	}
	return b.reshapeTo(x)
}

func (b *builder) unsqueeze(x *ir.Value, axes ...int) *ir.Value {
	if len(axes) == 0 {
		return x
	}
	return b.Add(ops.Unsqueeze{}, x, ints(axes...))
}

func (b *builder) squeeze(x *ir.Value, axis int) *ir.Value {
	return b.Add(ops.Squeeze{}, x, ints(axis))
}

func (b *builder) transpose(x *ir.Value, order ...int) *ir.Value {
	if len(order) == x.Rank() && slices.Equal(order, ir.Iota(len(order))) {
		return x
	}
	return b.Add(ops.Transpose{Perm: append([]int{}, order...)}, x)
}

// withRank checks, now or when the model runs, that x has a number of dimensions.
func (b *builder) withRank(x *ir.Value, rank int) *ir.Value {
	return b.transpose(x, ir.Iota(max(rank, 0))...)
}

// moveAxis moves one axis of a ranked value to another place.
func (b *builder) moveAxis(x *ir.Value, from, to int) *ir.Value {
	from, to = b.axis(from, x.Rank()), b.axis(to, x.Rank())
	if b.Err != nil {
		return x
	}
	return b.transpose(x, slices.Insert(slices.Delete(ir.Iota(x.Rank()), from, from+1), to, from)...)
}

// expand broadcasts x with the shape that the parts make when joined.
func (b *builder) expand(x *ir.Value, parts ...*ir.Value) *ir.Value {
	return b.Add(ops.Expand{}, x, b.joinInts(parts...))
}

// sliceAt returns one slice along an axis, without that axis.
func (b *builder) sliceAt(x *ir.Value, axis, index int) *ir.Value {
	return b.squeeze(b.slice(x, axis, ints(index), ints(index+1)), axis)
}

func (b *builder) arange(limit *ir.Value) *ir.Value { return lower.Arange(&b.Builder, limit) }

// axesFrom lists the axes of x from first onwards.
func (b *builder) axesFrom(x *ir.Value, first int) *ir.Value {
	if first < 0 {
		return b.Add(ops.Range{}, intScalar(max(first, -ir.MaxRank-1)), intScalar(0), intScalar(1))
	}
	return b.Add(ops.Range{}, intScalar(first), b.rank(x), intScalar(1))
}

func (b *builder) alongAxisOf(vector, x *ir.Value, axis int) *ir.Value {
	return lower.AlongAxis(&b.Builder, vector, x, axis)
}

// reduce folds x along the listed axes, and keeps them as dimensions of 1.
func (b *builder) reduce(kind ops.Reduction, x, axes *ir.Value) *ir.Value {
	return b.Add(ops.Reduce{Kind: kind, KeepDims: true, NoopWithEmptyAxes: true}, x, axes)
}

// isLastAxis reports whether an axis is known to be the last of x.
func isLastAxis(x *ir.Value, axis int) bool { return axis == -1 || axis == x.Rank()-1 && !x.Unranked }

// These are short for package lower's checks, which apply to fixed and dynamic shapes alike.

func (b *builder) require(got *ir.Value, relation ir.Relation, want *ir.Value, message string, details ...*ir.Value) {
	lower.Require(&b.Builder, got, relation, want, message, details...)
}

func (b *builder) requireShape(name string, x *ir.Value, parts ...*ir.Value) {
	lower.RequireShape(&b.Builder, name, x, parts...)
}

func (b *builder) requireRank(name string, x *ir.Value, rank int) {
	lower.RequireRank(&b.Builder, name, x, rank)
}

func (b *builder) requireBroadcast(name string, x *ir.Value, parts ...*ir.Value) {
	lower.RequireBroadcast(&b.Builder, name, x, parts...)
}

// requireLength asserts that x, unless it is left out, has a number of elements, in whatever shape.
func (b *builder) requireLength(name string, x, length *ir.Value) {
	if x == nil {
		return
	}
	got := b.shape(x)
	if x.Rank() != 1 {
		got = b.product(got)
	}
	b.require(got, ir.Matches, length, name+" has %d elements, expected %d", got, length)
}

// addBroadcast adds y, unless it is left out. It asserts that y broadcasts to the shape of x, and so cannot enlarge the
// sum.
func (b *builder) addBroadcast(x *ir.Value, name string, y *ir.Value) *ir.Value {
	b.requireBroadcast(name, y, b.shape(x))
	return b.addOptional(x, y)
}
