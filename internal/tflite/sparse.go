package tflite

import (
	"errors"
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// TFLite stores a sparse tensor as TACO does (Kjolstad et al., "The Tensor Algebra Compiler", 2017): each dimension is
// either dense or compressed as in CSR, and further dimensions may run within blocks. The importer makes it dense.

var errSparse = errors.New("its sparse indices do not fit its shape and its data")

// A sparseDimension is one of the nested loops that visit the stored elements. A dense one counts up to its size. A
// compressed one has a segment of indices for each iteration of the loops around it.
type sparseDimension struct {
	size, stride      int
	segments, indices []int
	isUnknown         bool // its format is from a newer schema
}

// indexWidths has the bytes in an element of each type of the schema's SparseIndexVector.
var indexWidths = map[int]int{1: 4, 2: 2, 3: 1}

func readSparseDimension(t table) sparseDimension {
	const dense, compressed = 0, 1
	if t.enum(0) == dense {
		return sparseDimension{size: t.integer(1, 0)}
	}
	if t.enum(0) != compressed || t.enum(2) > len(indexWidths) || t.enum(4) > len(indexWidths) {
		return sparseDimension{isUnknown: true}
	}
	numbers := func(field int) []int {
		width := indexWidths[t.enum(field)]
		if width == 0 {
			t.corruptf("its sparse indices have the type %d", t.enum(field))
			return nil
		}
		return list(t.table(field+1), 0, width, func(at int64) int { return int(int32(t.unsigned(at, width))) })
	}
	return sparseDimension{segments: append([]int{}, numbers(2)...), indices: numbers(4)}
}

// readSparseDimensions returns the loops from the outermost. Those past the tensor's rank run within a block.
func readSparseDimensions(t *fileTensor) ([]sparseDimension, error) {
	order, blocked := t.sparsity.integers(0), t.sparsity.integers(1)
	dimensions := tables(t.sparsity, 2, "sparse dimension", readSparseDimension)
	rank := len(t.shape)
	if t.sparsity.err != nil {
		return nil, t.sparsity.err
	}
	if slices.ContainsFunc(dimensions, func(d sparseDimension) bool { return d.isUnknown }) {
		return nil, refusal("only dense and CSR dimensions are supported in a sparse tensor")
	}

	axes, err := ir.NormaliseAxes(blocked, rank)
	isPermutation := slices.Equal(slices.Sorted(slices.Values(order)), ir.Iota(len(dimensions)))
	if err != nil || len(dimensions) != rank+len(axes) || !isPermutation {
		return nil, errSparse
	}

	sizes := slices.Clone(t.shape)
	strides := ir.Dense(t.shape).Strides
	for i, axis := range axes {
		block := dimensions[slices.Index(order, rank+i)].size
		if block < 1 || sizes[axis]%block != 0 {
			return nil, errSparse
		}
		sizes, strides = append(sizes, block), append(strides, strides[axis])
		sizes[axis], strides[axis] = sizes[axis]/block, strides[axis]*block
	}

	for i, axis := range order {
		dimensions[i].size, dimensions[i].stride = sizes[axis], strides[axis]
	}
	return dimensions, nil
}

// densify puts the elements of a sparse tensor in their places among zeros.
func densify(t *fileTensor, dense *tensor.Tensor) error {
	dimensions, err := readSparseDimensions(t)
	if err != nil || dense.Len() == 0 {
		return err
	}

	offsets := []int{0}
	for _, l := range dimensions {
		var inner []int
		for parent, offset := range offsets {
			indices, ok := l.indicesUnder(parent)
			if !ok {
				return errSparse
			}
			for _, index := range indices {
				if index < 0 || index >= l.size || len(inner) == dense.Len() {
					return errSparse
				}
				inner = append(inner, offset+index*l.stride)
			}
		}
		offsets = inner
	}

	width := ir.ElementSize(dense.Type())
	if len(offsets)*width != len(t.data) {
		return errSparse
	}
	for i, offset := range offsets {
		copy(dense.Bytes()[offset*width:][:width], t.data[i*width:])
	}
	return nil
}

// indicesUnder returns the indices that a dimension visits in one iteration of the loops around it.
func (d sparseDimension) indicesUnder(parent int) (indices []int, ok bool) {
	if d.segments == nil {
		return ir.Iota(d.size), true
	}
	if parent+1 >= len(d.segments) {
		return nil, false
	}

	start, end := d.segments[parent], d.segments[parent+1]
	if start < 0 || start > end || end > len(d.indices) {
		return nil, false
	}
	return d.indices[start:end], true
}
