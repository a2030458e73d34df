package onnxfile

import (
	"fmt"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/pages"
	"github.com/anylane/anylane/tensor"
)

// decodeNarrow gives each element of a narrow type a byte: an integer's value, or a float's code.
func (w *Weights) decodeNarrow(t *Tensor, shape ir.Shape) (*tensor.Tensor, error) {
	bits := t.DataType.Bits()
	stride := bits // from one element to the next
	if bits == 6 && !t.isExternal && len(t.varints) > 0 {
		stride = 8 // unlike the others, these are not packed in int32_data
	}

	size := (int64(shape.Len())*int64(stride) + 7) / 8
	data, err := w.contents(t, tensor.Uint8, size)
	switch {
	case err != nil:
		return nil, err
	case int64(len(data)) != size:
		return nil, fmt.Errorf("%v%v needs %d bytes, got %d", t.DataType, shape, size, len(data))
	case bits == 8:
		return ir.Borrow(tensor.Uint8, data, shape...), nil
	}

	var sign byte
	if ir.IsSigned(t.DataType.ByteType()) {
		sign = 1 << (bits - 1)
	}
	unpacked := w.load.NewTensor(t.DataType.ByteType(), shape...)
	elements := unpacked.Bytes()
	var pending uint // the bits that have been read and not used, lowest first
	var count, next int
	for i := range elements {
		if i%pages.ResidentWindow == 0 && w.load.Err() != nil {
			return nil, w.load.Err()
		}
		if count < stride {
			pending |= uint(data[next]) << count
			count, next = count+8, next+1
		}
		elements[i] = (byte(pending)&(1<<bits-1) ^ sign) - sign // extends the sign
		pending, count = pending>>stride, count-stride
	}
	pages.MarkRead(data)
	return unpacked, nil
}
