package ops

import (
	"fmt"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// The ops here compare elements. A NaN counts as larger than any number.

// ArgReduce finds, as int64, the first index along an axis of the largest element. The axis stays, as a dimension of 1.
// As in NumPy, a NaN is chosen before any number, also when the smallest is wanted.
type ArgReduce struct {
	Axis                 int
	Min, SelectLastIndex bool
}

func (a ArgReduce) String() string {
	if a.Min {
		return "ArgMin"
	}
	return "ArgMax"
}

// Infer implements ir.Op.
func (a ArgReduce) Infer(in []ir.Info) ([]ir.Info, error) {
	in, err := ir.CheckInputs(in, ir.Required("the input", ir.AnyType))
	if err != nil {
		return nil, err
	}
	out, err := ir.WithDim(in[0].WithType(tensor.Int64), a.Axis, 1)
	if err == nil && in[0].Dim(a.Axis) == 0 && out.Len() > 0 {
		err = fmt.Errorf("axis %d of %v has no elements to choose from", a.Axis, in[0].Shape)
	}
	return []ir.Info{out}, err
}

// TopK returns the largest elements along an axis, in order, and their indices as int64. The second input says how
// many. Of equal elements the earlier comes first.
type TopK struct {
	Axis     int
	Smallest bool
}

// ShapeInputs implements ir.HasShapeInputs.
func (TopK) ShapeInputs() []int { return []int{1} }

// Infer implements ir.Op.
func (t TopK) Infer(in []ir.Info) ([]ir.Info, error) {
	in, err := ir.CheckInputs(in, ir.Required("the input", ir.NumberTypes), ir.Required("the count", ir.IndexTypes))
	if err != nil {
		return nil, err
	}
	k, err := singleDimension("the count", in[1])
	if err != nil {
		return nil, err
	}
	if length := in[0].Dim(t.Axis); length != ir.Unknown && k > length {
		return nil, fmt.Errorf("cannot take %d of %d elements", k, length)
	}
	out, err := ir.WithDim(in[0], t.Axis, k)
	return []ir.Info{out, out.WithType(tensor.Int64)}, err
}

// Unique returns the distinct slices of x along an axis, sorted or in the order in which they first appear. Three int64
// vectors follow: where each first appears, which of them each slice of x is, and how often each appears.
type Unique struct {
	Axis   int
	Sorted bool
}

// DataDependent implements ir.DataDependent.
func (Unique) DataDependent() {}

// Infer implements ir.Op.
func (u Unique) Infer(in []ir.Info) ([]ir.Info, error) {
	in, err := ir.CheckInputs(in, ir.Required("the input", ir.AnyType))
	if err != nil {
		return nil, err
	}
	out, err := ir.WithDim(in[0], u.Axis, ir.Unknown)
	list := ir.Info{Type: tensor.Int64, Shape: ir.UnknownShape(1)}
	return []ir.Info{out, list, list, list}, err
}

// NonZero lists the coordinates of the elements that are not zero, in order, as int64 [rank, count].
type NonZero struct{}

// DataDependent implements ir.DataDependent.
func (NonZero) DataDependent() {}

// Infer implements ir.Op.
func (NonZero) Infer(in []ir.Info) ([]ir.Info, error) {
	in, err := ir.CheckInputs(in, ir.Required("the input", ir.AnyType))
	if err != nil {
		return nil, err
	}
	return ir.OneOutput(tensor.Int64, ir.Shape{in[0].Rank(), ir.Unknown})
}

// Find gives, as int64, the position of each element of x among the keys in its second input. For one that is not among
// them it gives their number. The keys are distinct and ascend as for cmp.Compare, so that a NaN is first, and is found.
type Find struct{}

// Infer implements ir.Op.
func (Find) Infer(in []ir.Info) ([]ir.Info, error) {
	keyTypes := ir.TypeConstraint{Name: "int64, float32 or float64", Contains: func(t tensor.Type) bool {
		return t == tensor.Int64 || float32Or64.Contains(t)
	}}
	in, err := ir.CheckInputs(in, ir.Required("the input", keyTypes), ir.Required("the list of keys", ir.SameType))
	if err != nil {
		return nil, err
	}
	return []ir.Info{in[0].WithType(tensor.Int64)}, ir.ExpectShape("the list of keys", in[1], ir.Unknown)
}
