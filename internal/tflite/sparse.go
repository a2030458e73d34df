package tflite

import (
	"errors"
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

var errSparse = errors.New("its sparse indices do not fit its shape and its data")

// A sparseDimension is one of the nested loops that visit the stored elements of a sparse tensor. Either it counts up
// to its size, or the segment of each turn of the loops around it lists the indices.
type sparseDimension struct {
	size, stride      int
	segments, indices []int
}

func readSparseDimension(t table) sparseDimension {
	if t.enum(0) == 0 {
		return sparseDimension{size: t.integer(1, 0)}
	}
	numbers := func(field int) []int {
		width := map[int]int{1: 4, 2: 2, 3: 1}[t.enum(field)]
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
	dimensions, rank := tables(t.sparsity, 2, "sparse dimension", readSparseDimension), len(t.shape)
	if t.sparsity.err != nil {
		return nil, t.sparsity.err
	}
	axes, err := ir.NormaliseAxes(blocked, rank)
	if err != nil || len(dimensions) != rank+len(axes) || !slices.Equal(slices.Sorted(slices.Values(order)),
		ir.Iota(len(dimensions))) {
		return nil, errSparse
	}
	sizes, strides := slices.Clone(t.shape), ir.Dense(t.shape).Strides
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
			var indices []int
			if l.segments == nil {
				indices = ir.Iota(l.size)
			} else if parent+1 < len(l.segments) &&
				slices.IsSorted([]int{0, l.segments[parent], l.segments[parent+1], len(l.indices)}) {
				indices = l.indices[l.segments[parent]:l.segments[parent+1]]
			} else {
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
