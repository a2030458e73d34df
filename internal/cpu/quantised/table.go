package quantised

import (
	"context"
	"slices"

	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ref"
	"github.com/anylane/anylane/tensor"
)

// A quantised model's head is often a product, and then a function such as the logistic of its 8-bit result. That function
// is a table of 256 bytes.

// mostLookUps bounds the results for each entry of a batch that go through a table. The interpreter's vectors are as fast
// for more, but take 0.3 µs to start. The batch has no say, so that results do not depend on it.
const mostLookUps = 256

// A byteTable has the last byte of an epilogue for each that is requantised, as if that were unsigned.
type byteTable [256]byte

// apply replaces some rows of bytes.
func (t *byteTable) apply(m kernel.Bytes, rows, columns int) {
	for i := range rows {
		row := m.Data[i*m.Pitch:][:columns]
		for j, b := range row {
			row[j] = t[b]
		}
	}
}

// tabulate returns a chain's result as a function of one of its values, which has 8 bits. It returns nil if the result has
// more, or depends on anything else but scalars. Values are numbered as in ir.Link.
func tabulate(links []ir.Link, values []ir.Info, from int) *byteTable {
	last, inputs := values[len(values)-1], len(values)-len(links)
	if !ir.Is8Bit(last.Type) {
		return nil
	}

	known := make([]*tensor.Tensor, len(values))
	for i, v := range values[:inputs] {
		if v.Const.Len() == 1 {
			known[i] = v.Const
		}
	}
	known[from] = tensor.New(values[from].Type, len(byteTable{}))
	for i := range known[from].Bytes() {
		known[from].Bytes()[i] = byte(i) ^ signFlip(tensor.Uint8, values[from].Type)
	}

	for at := max(from+1, inputs); at < len(values); at++ {
		link := links[at-inputs]
		args := ir.Permute(known, link.Args)
		if slices.Contains(args, nil) {
			return nil
		}
		out, err := ref.Eval(context.Background(), link.Map, args...)
		if err != nil {
			return nil
		}
		known[at] = out[0]
	}
	if result := known[len(values)-1].Bytes(); len(result) == len(byteTable{}) {
		return new(byteTable(result))
	}
	return nil
}

// hasFewResults reports whether a value is small enough for a table.
func hasFewResults(v ir.Info) bool {
	if v.Rank() < 1 {
		return false
	}
	each := v.Shape[1:].Len()
	return each != ir.Unknown && each <= mostLookUps
}
