package plan

import (
	"cmp"
	"container/heap"
	"slices"
	"unsafe"

	"github.com/anylane/anylane/tensor"
)

// A caller may pass one tensor as both an input and an output, or tensors that are slices of one array. Kernels assume
// that an output overlaps nothing, so each run first looks for such aliasing.

// fewOutputs is the most outputs that are compared with every other tensor, which for so few is cheaper than sorting.
const fewOutputs = 16

// A span is the addresses that a tensor's elements occupy, or could grow to occupy without being reallocated.
type span struct {
	start, end uintptr
	output     int // the index of the output, or none for an input, which thus comes before every output
}

// spanOf returns the span of a tensor, which is empty for nil. A tensor that has no memory yet gets the first byte of
// its own struct, so that it still overlaps itself.
func spanOf(t *tensor.Tensor, output int) span {
	if t == nil {
		return span{}
	}
	data := t.Bytes()
	if cap(data) == 0 {
		start := uintptr(unsafe.Pointer(t))
		return span{start, start + 1, output}
	}
	start := uintptr(unsafe.Pointer(unsafe.SliceData(data)))
	return span{start, start + uintptr(cap(data)), output}
}

func (s span) overlapsAny(others []stageTensor) bool {
	for i := range others {
		if other := spanOf(others[i].host, none); s.start < other.end && other.start < s.end {
			return true
		}
	}
	return false
}

// An aliasFinder keeps its memory between runs, so that a warm run allocates nothing.
type aliasFinder struct {
	aliased []bool
	spans   []span
	open    spanHeap
}

// find reports for each output whether it overlaps an input or an earlier output. The next call reuses the result.
func (a *aliasFinder) find(inputs, outputs []stageTensor) []bool {
	if len(a.aliased) != len(outputs) {
		a.aliased = make([]bool, len(outputs))
	}
	if len(outputs) > fewOutputs {
		a.findBySorting(inputs, outputs)
		return a.aliased
	}

	for i := range outputs {
		s := spanOf(outputs[i].host, i)
		a.aliased[i] = s.overlapsAny(inputs) || s.overlapsAny(outputs[:i])
	}
	return a.aliased
}

// findBySorting is a sweep line over the addresses, in O(n log n). The spans that are open at an address all overlap
// each other, so all but the earliest are marked already, and a new span need only be compared with that one.
func (a *aliasFinder) findBySorting(inputs, outputs []stageTensor) {
	a.spans = a.spans[:0]
	for i := range inputs {
		a.spans = append(a.spans, spanOf(inputs[i].host, none))
	}
	for i := range outputs {
		a.spans = append(a.spans, spanOf(outputs[i].host, i))
	}
	slices.SortFunc(a.spans, func(x, y span) int { return cmp.Compare(x.start, y.start) })

	clear(a.aliased)
	a.open = slices.Grow(a.open[:0], len(a.spans))
	for i := range a.spans {
		s := &a.spans[i]
		for len(a.open) > 0 && a.open[0].end <= s.start {
			heap.Pop(&a.open)
		}
		if len(a.open) > 0 {
			if later := max(s.output, a.open[0].output); later != none {
				a.aliased[later] = true
			}
		}
		heap.Push(&a.open, s)
	}
}

// A spanHeap has the earliest span on top. It holds pointers, which pass through package heap without being allocated.
type spanHeap []*span

func (h spanHeap) Len() int           { return len(h) }
func (h spanHeap) Less(i, j int) bool { return h[i].output < h[j].output }
func (h spanHeap) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *spanHeap) Push(s any)        { *h = append(*h, s.(*span)) }

func (h *spanHeap) Pop() any {
	last := len(*h) - 1
	s := (*h)[last]
	*h = (*h)[:last]
	return s
}
