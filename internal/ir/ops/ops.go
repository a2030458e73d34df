// Package ops defines the primitives of neural networks, from Conv and MatMul to Reshape and Gather.
//
// Each is an ir.Op: a struct of parameters with one rule that validates its inputs and derives its outputs. A file
// holds one primitive or a family of them. Package ref computes them, and the back ends have faster kernels for most.
package ops

import (
	"fmt"
	"math"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

func unranked(t tensor.Type) ([]ir.Info, error) { return []ir.Info{{Type: t, Unranked: true}}, nil }

// dimension turns an element of a shape tensor into a dimension.
func dimension(n int64) (int, error) {
	switch {
	case n == ir.UnknownInt:
		return ir.Unknown, nil
	case n < 0 || n > math.MaxInt:
		return 0, fmt.Errorf("%d cannot be a dimension", n)
	}
	return int(n), nil
}

// tracked reports whether a value is the kind of short list whose contents shape arithmetic follows.
func tracked(v ir.Info) bool {
	return ir.IsIndex(v.Type) && v.Rank() <= 1 && v.Len() != ir.Unknown && v.Len() <= 2*ir.MaxRank
}

// singleDimension returns the dimension in an input of one element, or Unknown.
func singleDimension(name string, v ir.Info) (int, error) {
	if err := ir.ExpectOneElement(name, v); err != nil {
		return 0, err
	}
	if ints, ok := v.KnownInts(); ok {
		if ints[0] < 0 {
			return 0, fmt.Errorf("%s is %d, expected at least 0", name, ints[0])
		}
		return dimension(ints[0])
	}
	return ir.Unknown, nil
}

// singleAxis returns the axis in an input of one element, counted from 0, or Unknown.
func singleAxis(v ir.Info, rank int) (int, error) {
	if err := ir.ExpectOneElement("the axis", v); err != nil {
		return 0, err
	}
	if ints, ok := v.KnownInts(); ok && rank != ir.Unknown {
		return ir.NormaliseAxis(ints[0], rank)
	}
	return ir.Unknown, nil
}

// listedAxes returns the axes in an optional input, which are the first n when it is left out.
func listedAxes(v ir.Info, n, rank int) (axes []int, known bool, err error) {
	if v.Absent() {
		axes, err = ir.NormaliseAxes(ir.Iota(max(n, 0)), rank)
		return axes, n != ir.Unknown, err
	}
	listed, known := v.KnownInts()
	if !known {
		return nil, false, nil
	}
	axes, err = ir.NormaliseAxes(listed, rank)
	return axes, true, err
}
