package passes

import (
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
)

// whole stands, in place of an axis, for an operand that every position needs all of.
const whole = -1

// operandAxes returns, if each position along an axis of a node's output depends only on the same position of its
// inputs, the axis of each input that holds the positions. Otherwise it returns nil.
func operandAxes(n *ir.Node, axis int) []int {
	isUnranked := func(v *ir.Value) bool { return v != nil && v.Unranked }
	if n.Outputs[0].Unranked || len(n.Inputs) == 0 || slices.ContainsFunc(n.Inputs, isUnranked) {
		return nil
	}

	axes := slices.Repeat([]int{whole}, len(n.Inputs))
	if _, isElementwise := n.Op.(ir.Map); isElementwise {
		// An operand that turns out to be broadcast along the axis is its own last position.
		for i, v := range n.Inputs {
			if aligned := axis - (n.Outputs[0].Rank() - v.Rank()); aligned >= 0 && v.Dim(aligned) != 1 {
				axes[i] = aligned
			}
		}
		return axes
	}

	var ok bool
	if axes[0], ok = inputAxis(n, axis); !ok {
		return nil
	}
	return axes
}

// inputAxis is operandAxes for the ops in which only the first input has positions.
func inputAxis(n *ir.Node, axis int) (int, bool) {
	x := n.Inputs[0]
	isInner := axis < x.Rank()-1
	isAxis := func(other int) bool { return other == axis || other == axis-x.Rank() }

	switch op := n.Op.(type) {
	case ops.MatMul:
		// Products of batches are left whole, so that attention can still be recognised.
		return axis, isInner && n.Inputs[1].Rank() == 2
	case ops.IntegerProduct:
		_, isMatMul := op.Op.(ops.MatMul)
		return axis, isMatMul && isInner && n.Inputs[ops.IntegerWeights].Rank() == 2
	case ops.BlockQuantisedMatMul, ops.Norm:
		return axis, isInner
	case ops.Softmax:
		return axis, !isAxis(op.Axis)
	case ir.Quantise, ir.Dequantise:
		isPerTensor := n.Inputs[1].Len() == 1 && (n.Input(2) == nil || n.Inputs[2].Len() == 1)
		return axis, isPerTensor
	case ops.Slice:
		sliced, known := axesOrDefault(n.Input(3), n.Inputs[1].Len())
		return axis, known && !slices.ContainsFunc(sliced, isAxis)
	case ops.Reduce:
		// Without KeepDims, a reduced axis before the positions would move them.
		reduced, known, _ := op.Axes(n.Infos())
		return axis, known && (len(reduced) == 0 || reduced[0] > axis)
	case ops.Reshaper:
		return reshapedAxis(n, axis)
	}
	return 0, false
}

// reshapedAxis returns the axis of its input that a reshape is known to turn into the given one.
func reshapedAxis(n *ir.Node, axis int) (int, bool) {
	from, to := n.Inputs[0].Shape, n.Outputs[0].Shape
	var listed []int64
	if n.Input(1) != nil {
		listed, _ = n.Inputs[1].Ints()
	}

	switch op := n.Op.(type) {
	case ops.Unsqueeze:
		added, _ := ir.NormaliseAxes(listed, len(to))
		source := slices.Index(remainingAxes(len(to), added), axis)
		return source, source >= 0
	case ops.Squeeze:
		if len(listed) > 0 {
			removed, _ := ir.NormaliseAxes(listed, len(from))
			return remainingAxes(len(from), removed)[axis], true
		}
	case ops.Reshape:
		isExplicit := func(size int64) bool { return size != 0 }
		if !op.AllowZero && !slices.ContainsFunc(listed[:axis+1], isExplicit) {
			return axis, true
		}
	}

	// Both shapes have as many elements. So if two of the three factors agree, the third does too.
	for source := range from {
		agreeing := 0
		ours, theirs := factorsAround(from, source), factorsAround(to, axis)
		for i, factor := range ours {
			if factor > 0 && factor == theirs[i] {
				agreeing++
			}
		}
		if agreeing >= 2 {
			return source, true
		}
	}
	return 0, false
}

// factorsAround returns the number of elements before an axis, along it and after it. Each may be unknown.
func factorsAround(shape ir.Shape, axis int) [3]int {
	return [3]int{shape[:axis].Len(), shape[axis], shape[axis+1:].Len()}
}

func remainingAxes(rank int, removed []int) []int {
	return slices.DeleteFunc(ir.Iota(rank), func(axis int) bool { return slices.Contains(removed, axis) })
}
