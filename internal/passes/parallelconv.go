package passes

import (
	"fmt"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

const (
	// mergedFilters is the lanes of the widest vector. A convolution with fewer filters takes as long as one with so many.
	mergedFilters = 16
	// leastMergedDepth is the terms in a sum from which saving it pays for copying a result out of the merged one.
	leastMergedDepth = 32
)

// hasFewFilters reports whether a node is a convolution that gains by being merged with others.
func hasFewFilters(n *ir.Node) bool {
	conv, ok := n.Op.(ops.Conv)
	if !ok || conv.Groups != 1 {
		return false
	}
	weights, bias := n.Input(1), n.Input(2)
	if weights.Const == nil || weights.Type != tensor.Float32 || bias != nil && bias.Const == nil {
		return false
	}
	return weights.Dim(0) < mergedFilters && weights.Shape[1:].Len() >= leastMergedDepth
}

// A siblingKey is equal for convolutions that read the same windows.
type siblingKey struct {
	input   *ir.Value
	windows string
}

func siblingKeyOf(n *ir.Node) siblingKey {
	return siblingKey{n.Inputs[0], fmt.Sprintf("%#v %v", n.Op, n.Inputs[1].Shape[1:])}
}

// siblings indexes the convolutions of one graph that may be merged, so that finding a group takes constant time.
type siblings struct {
	// waiting has a stack for each number of filters, whose top is the latest in the graph. The entries index nodes.
	waiting map[siblingKey]*[mergedFilters][]int
	nodes   []*ir.Node
	taken   map[*ir.Node]bool
	merged  map[*ir.Node]*ir.Value // what has been made for a node ahead of its turn
}

func newSiblings(g *ir.Graph, readers map[*ir.Value][]*ir.Node) *siblings {
	s := &siblings{
		waiting: map[siblingKey]*[mergedFilters][]int{}, nodes: g.Nodes,
		taken: map[*ir.Node]bool{}, merged: map[*ir.Node]*ir.Value{},
	}
	for i, n := range g.Nodes {
		if !hasFewFilters(n) || readers[n.Outputs[0]] == nil {
			continue
		}
		key, filters := siblingKeyOf(n), n.Inputs[1].Dim(0)
		if s.waiting[key] == nil {
			s.waiting[key] = new([mergedFilters][]int)
		}
		s.waiting[key][filters] = append(s.waiting[key][filters], i)
	}
	return s
}

// group takes a convolution, and then repeatedly the latest of its siblings whose filters still fit.
func (s *siblings) group(first *ir.Node) []*ir.Node {
	group := []*ir.Node{first}
	room := mergedFilters - first.Inputs[1].Dim(0)
	s.taken[first] = true
	stacks := s.waiting[siblingKeyOf(first)]
	for stacks != nil {
		latest := -1
		for filters := range min(room+1, mergedFilters) {
			stack := stacks[filters]
			for len(stack) > 0 && s.taken[s.nodes[stack[len(stack)-1]]] {
				stack = stack[:len(stack)-1]
			}
			stacks[filters] = stack
			if len(stack) > 0 {
				latest = max(latest, stack[len(stack)-1])
			}
		}
		if latest < 0 {
			break
		}

		n := s.nodes[latest]
		s.taken[n] = true
		group = append(group, n)
		room -= n.Inputs[1].Dim(0)
	}
	return group
}

// mergeParallelConvs makes one convolution of several with few filters that read the same windows, as the heads of a
// detector do. Each becomes a slice of its result.
func mergeParallelConvs(r *rewriter, op ir.Op, in []*ir.Value) *ir.Value {
	own := r.current
	if _, ok := op.(ops.Conv); !ok || !hasFewFilters(own) || own.Inputs[1] != in[1] {
		return nil
	}
	merged := r.siblings().merged
	if merged[own] != nil {
		return merged[own]
	}
	group := r.siblings().group(own)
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
	all := r.emit(op, in[0], r.emit(ops.Concat{}, weights...), r.emit(ops.Concat{}, biases...))

	first := 0
	for _, n := range group {
		end := first + n.Inputs[1].Dim(0)
		merged[n] = r.emit(ops.Slice{}, all, ir.Ints(first), ir.Ints(end), ir.Ints(-1))
		first = end
	}
	return merged[own]
}
