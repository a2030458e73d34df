package passes

import (
	"reflect"
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

const (
	// mergedFilters is the lanes of the widest vector. A convolution with fewer filters takes as long as one with so many.
	mergedFilters = 16
	// leastMergedDepth is the terms in a sum from which sparing it pays for copying a result out of the merged one.
	leastMergedDepth = 32
)

// mergeSiblings makes one convolution of several with few filters that read the same windows, as the heads of a detector
// do. Each becomes a slice of its result.
func mergeSiblings(r *rewriter, op ir.Op, in []*ir.Value) *ir.Value {
	own := r.current
	narrow := func(n *ir.Node) bool {
		conv, ok := n.Op.(ir.Conv)
		return ok && conv.Groups == 1 && n.Inputs[1].Const != nil && (n.Input(2) == nil || n.Inputs[2].Const != nil) &&
			n.Inputs[1].Type == tensor.Float32 && n.Inputs[1].Dim(0) < mergedFilters &&
			n.Inputs[1].Shape[1:].Len() >= leastMergedDepth
	}
	if _, ok := op.(ir.Conv); !ok || !narrow(own) || own.Inputs[1] != in[1] {
		return nil
	}
	if r.merged[own] != nil {
		return r.merged[own]
	}
	group, filters := []*ir.Node{own}, in[1].Dim(0)
	for _, n := range r.readers[own.Inputs[0]] {
		if n != nil && narrow(n) && r.merged[n] == nil && !slices.Contains(group, n) && n.Inputs[0] == own.Inputs[0] &&
			reflect.DeepEqual(n.Op, op) && slices.Equal(n.Inputs[1].Shape[1:], in[1].Shape[1:]) &&
			filters+n.Inputs[1].Dim(0) <= mergedFilters {
			group, filters = append(group, n), filters+n.Inputs[1].Dim(0)
		}
	}
	if len(group) == 1 {
		return nil
	}
	var weights, biases []*ir.Value
	for _, n := range group {
		bias := n.Input(2)
		if bias == nil {
			bias = ir.Const(ir.Zeros(tensor.Float32, n.Inputs[1].Dim(0)))
		}
		weights, biases = append(weights, n.Inputs[1]), append(biases, bias)
	}
	all, first := r.emit(op, in[0], r.emit(ir.Concat{}, weights...), r.emit(ir.Concat{}, biases...)), 0
	for _, n := range group {
		end := first + n.Inputs[1].Dim(0)
		r.merged[n], first = r.emit(ir.Slice{}, all, ir.Ints(first), ir.Ints(end), ir.Ints(-1)), end
	}
	return r.merged[own]
}
