package text

import (
	"context"
	"fmt"
	"slices"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/pretrained"
	"github.com/anylane/anylane/tokenizer"
)

const (
	// batchTokens give every thread whole blocks of a product, and keep a small model's activations in the last-level cache.
	batchTokens = 1024
	// mostPadding is the share of a batch's tokens that may be wasted, beyond the few that cost less than another run would.
	mostPadding, freePadding = 0.03, 16
)

// batches groups the indices of encodings of about the same length, the longest first.
func (e *encoder) batches(encodings []tokenizer.Encoding) (batches [][]int) {
	length := func(i int) int { return max(len(encodings[i].IDs), e.fixedLength) }
	order := pretrained.Count(0, len(encodings))
	slices.SortStableFunc(order, func(a, b int) int { return length(b) - length(a) })

	for len(order) > 0 {
		longest, rows, padding := length(order[0]), 1, 0
		for ; rows < len(order) && rows != e.fixedRows; rows++ {
			tokens := (rows + 1) * longest
			padding += longest - length(order[rows])
			isFull := e.fixedRows < 0 && (tokens > batchTokens || float64(padding) > freePadding+mostPadding*float64(tokens))
			if isFull || padding > 0 && !e.hasMask {
				break
			}
		}
		batches, order = append(batches, order[:rows]), order[rows:]
	}
	return batches
}

// run gives each encoding's part of the output to a function, which must not keep it. Where the output has a vector for each token,
// those of the padding are left out.
func (e *encoder) run(ctx context.Context, encodings []tokenizer.Encoding, take func(index int, values []float32)) error {
	out := anylane.Tensors{}
	for _, batch := range e.batches(encodings) {
		rows := make([]tokenizer.Encoding, max(len(batch), e.fixedRows))
		for row := range rows {
			rows[row] = encodings[batch[row%len(batch)]]
		}
		length := max(len(rows[0].IDs), e.fixedLength)
		in, err := e.inputs(rows, length)
		if err != nil {
			return err
		}
		if err := e.model.RunInto(ctx, in, out); err != nil {
			return err
		}

		result := out[e.output.Name]
		values, err := pretrained.Float32s(result)
		if err != nil {
			return fmt.Errorf("the output %q: %w", e.output.Name, err)
		}
		shape := result.Shape()
		if len(shape) == 0 || len(values) == 0 || shape[0] != len(rows) || len(shape) == 3 && shape[1] != length {
			return fmt.Errorf("the output %q is %v, for %d texts of %d tokens", e.output.Name, result, len(rows), length)
		}
		pitch := len(values) / len(rows)
		for row, index := range batch {
			own := values[row*pitch:][:pitch]
			if len(shape) == 3 {
				own = own[:len(encodings[index].IDs)*shape[2]]
			}
			take(index, own)
		}
	}
	return nil
}

// inputs pads each row at its end.
func (e *encoder) inputs(rows []tokenizer.Encoding, length int) (in anylane.Tensors, err error) {
	padded := func(padding int, of func(tokenizer.Encoding) []int) []int {
		values := slices.Repeat([]int{padding}, len(rows)*length)
		for i, row := range rows {
			copy(values[i*length:], of(row))
		}
		return values
	}
	ones, positions := slices.Repeat([]int{1}, length), pretrained.Count(e.firstPosition(), length)

	in = anylane.Tensors{}
	for _, port := range e.model.Inputs() {
		var values []int
		switch {
		case port.Name == pretrained.InputIDs:
			values = padded(max(e.config.PadID, 0), func(row tokenizer.Encoding) []int { return row.IDs })
		case port.Name == pretrained.TokenTypeIDs:
			values = padded(0, func(row tokenizer.Encoding) []int { return row.TypeIDs })
		case port.Name == pretrained.AttentionMask:
			values = padded(0, func(row tokenizer.Encoding) []int { return ones[:len(row.IDs)] })
		case port.Name == pretrained.PositionIDs:
			values = slices.Repeat(positions, len(rows))
		case pretrained.PresentOf(port.Name) != "": // a decoder that serves as an encoder
			in[port.Name], err = e.config.EmptyPast(port, len(rows))
		default:
			err = pretrained.UnknownInput(port)
		}
		if err != nil {
			return nil, err
		}
		if values != nil {
			in[port.Name] = pretrained.Integers(port, values, len(rows), length)
		}
	}
	return in, nil
}
