package ops

import (
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// A Reduction folds many elements into one.
type Reduction uint8

// The reductions. Over no elements they give 0, NaN (0 for integers), the lowest value, the highest value and 1.
// Each gives NaN if an element is NaN. Equal values are exactly their own mean.
const (
	ReduceSum Reduction = iota
	ReduceMean
	ReduceMax
	ReduceMin
	ReduceProd
)

var reductionNames = [...]string{"ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceProd"}

// Reduce folds x along the axes in its optional second input. With that left out or empty it folds along all of them,
// or with NoopWithEmptyAxes along none.
type Reduce struct {
	Kind              Reduction
	KeepDims          bool
	NoopWithEmptyAxes bool
}

func (r Reduce) String() string {
	return reductionNames[r.Kind]
}

// ShapeInputs implements ir.HasShapeInputs.
func (Reduce) ShapeInputs() []int { return []int{1} }

// Axes returns the axes that are folded, in order, if the inputs are known well enough.
func (r Reduce) Axes(in []ir.Info) (axes []int, known bool, err error) {
	listed, ok := ir.InputAt(in, 1).KnownInts()
	if in[0].Unranked || !ok && !ir.InputAt(in, 1).Absent() {
		return nil, false, nil
	}
	if len(listed) == 0 && !r.NoopWithEmptyAxes {
		return ir.Iota(in[0].Rank()), true, nil
	}
	axes, err = ir.NormaliseAxes(listed, in[0].Rank())
	slices.Sort(axes)
	return axes, err == nil, err
}

// Infer implements ir.Op.
func (r Reduce) Infer(in []ir.Info) ([]ir.Info, error) {
	accepted := ir.NumberTypes
	if r.Kind == ReduceMax || r.Kind == ReduceMin {
		accepted = ir.AnyType
	}
	in, err := ir.CheckInputs(in, ir.Required("the input", accepted), ir.Optional("the axes", ir.IndexTypes))
	if err != nil {
		return nil, err
	}

	x := in[0]
	axes, known, err := r.Axes(in)
	switch {
	case err != nil:
		return nil, err
	case !known && r.KeepDims && !x.Unranked:
		return ir.OneOutput(x.Type, ir.UnknownShape(x.Rank()))
	case !known && !r.KeepDims && !r.NoopWithEmptyAxes && in[1].Absent():
		return ir.OneOutput(x.Type, nil)
	case !known:
		return unranked(x.Type)
	}

	shape := make(ir.Shape, 0, x.Rank())
	for axis, d := range x.Shape {
		if !slices.Contains(axes, axis) {
			shape = append(shape, d)
		} else if r.KeepDims {
			shape = append(shape, 1)
		}
	}
	return ir.OneOutput(x.Type, shape)
}

// SumOfPowers is a Reduce that sums the magnitudes of the elements of x, or their squares, as the L1 and L2 norms do. Only
// fusion makes one.
type SumOfPowers struct {
	Reduce
	Square bool
}

func (s SumOfPowers) String() string {
	if s.Square {
		return "ReduceSumSquare"
	}
	return "ReduceL1"
}

// QuantisedMean is a Reduce that takes the mean of int8 or uint8, as float32, once they are dequantised. Only fusion makes one.
type QuantisedMean struct {
	Reduce
	Scale, ZeroPoint float64
}

func (QuantisedMean) String() string { return "QuantisedMean" }

// Infer implements ir.Op.
func (m QuantisedMean) Infer(in []ir.Info) ([]ir.Info, error) {
	out, err := m.Reduce.Infer(in)
	if err != nil {
		return nil, err
	}
	return []ir.Info{out[0].WithType(tensor.Float32)}, nil
}
