package ref

import (
	"encoding/binary"
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/pages"
	"github.com/anylane/anylane/tensor"
)

// encodeSequence writes for each element its type and its rank as bytes, its dimensions as varints, and its data.
func encodeSequence(elements []*tensor.Tensor) *tensor.Tensor {
	var data []byte
	for _, t := range elements {
		head := []byte{byte(t.Type()), byte(len(t.Shape()))}
		for _, d := range t.Shape() {
			head = binary.AppendUvarint(head, uint64(d))
		}
		data = pages.Append(pages.Append(data, head...), t.Bytes()...)
	}
	return tensor.Of(data, len(data))
}

func decodeSequence(encoded *tensor.Tensor) (elements []*tensor.Tensor) {
	for data := encoded.Bytes(); len(data) > 0; {
		typ, shape := tensor.Type(data[0]), make([]int, data[1])
		data = data[2:]
		for i := range shape {
			d, size := binary.Uvarint(data)
			shape[i], data = int(d), data[size:]
		}

		t := ir.Zeros(typ, shape...)
		data = data[copy(t.Bytes(), data):]
		elements = append(elements, t)
	}
	return elements
}

func sequenceOp(op ops.SequenceOp, c *call) error {
	switch op := op.(type) {
	case ops.SequenceConstruct:
		c.out[0] = encodeSequence(c.in)
	case ops.SequenceLength:
		c.out[0] = tensor.Of([]int64{int64(len(decodeSequence(c.in[0])))})
	case ops.SplitToSequence:
		return splitToSequence(op, c)
	case ops.ConcatFromSequence:
		return concatFromSequence(op, c)
	default:
		return atPosition(op, c)
	}
	return nil
}

// atPosition computes the ops that take a position.
func atPosition(op ops.SequenceOp, c *call) error {
	elements := decodeSequence(c.in[0])
	_, inserts := op.(ops.SequenceInsert)
	given := c.input(1)
	if inserts {
		given = c.input(2)
	}
	position := int64(len(elements))
	if given != nil {
		position = ir.ToInt64(given)[0]
	}
	at, err := ops.SequencePosition(position, len(elements), inserts)
	if err != nil {
		return err
	}

	switch op.(type) {
	case ops.SequenceInsert:
		c.out[0] = encodeSequence(slices.Insert(elements, at, c.in[1]))
	case ops.SequenceErase:
		c.out[0] = encodeSequence(slices.Delete(elements, at, at+1))
	case ops.SequenceAt:
		c.out[0] = elements[at]
	}
	return nil
}

func splitToSequence(op ops.SplitToSequence, c *call) error {
	pieces, err := op.Pieces(c.in[0].Shape(), c.in[1])
	if err != nil {
		return err
	}

	var elements []*tensor.Tensor
	for i, start := 0, 0; i < pieces.Count; i++ {
		end := start + pieces.Length(i)
		piece, err := sliceOf(c.ctx, c.in[0], pieces.Axis, int64(start), int64(end))
		if err != nil {
			return err
		}
		if op.DropAxis {
			piece = ir.Borrow(piece.Type(), piece.Bytes(), slices.Delete(slices.Clone(piece.Shape()), pieces.Axis, pieces.Axis+1)...)
		}
		elements, start = append(elements, piece), end
	}
	c.out[0] = encodeSequence(elements)
	return nil
}

func concatFromSequence(op ops.ConcatFromSequence, c *call) (err error) {
	elements := decodeSequence(c.in[0])
	if len(elements) == 0 {
		return ops.ErrEmptySequence
	}
	for i := 0; op.NewAxis && i < len(elements); i++ {
		out, err := Eval(c.ctx, ops.Unsqueeze{}, elements[i], ir.Ints(op.Axis).Const)
		if err != nil {
			return err
		}
		elements[i] = out[0]
	}
	c.out, err = Eval(c.ctx, ops.Concat{Axis: op.Axis}, elements...)
	return err
}
