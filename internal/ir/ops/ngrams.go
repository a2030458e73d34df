package ops

import (
	"fmt"
	"math"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// CountNGrams counts the n-grams of one length in each row of tokens [..., T], and gives float32 [..., Columns]. Its second
// input is an int64 table, in lexicographic order, with a row for each n-gram: its n tokens, and then the column that counts
// it. The tokens of an n-gram may also lie evenly apart, with up to MaxSkip others between each two.
type CountNGrams struct {
	Columns, MaxSkip int
}

// Infer implements ir.Op.
func (c CountNGrams) Infer(in []ir.Info) ([]ir.Info, error) {
	in, err := ir.CheckInputs(in, ir.Required("the input", ir.IndexTypes), ir.Required("the table", ir.OnlyType(tensor.Int64)))
	if err != nil {
		return nil, err
	}
	if in[1].Rank() != 2 || in[1].Dim(1) < 2 || c.Columns < 1 || c.MaxSkip < 0 {
		return nil, fmt.Errorf("cannot count a table of %v into %d columns, skipping up to %d tokens", in[1], c.Columns, c.MaxSkip)
	}
	if in[0].Unranked {
		return unranked(tensor.Float32)
	}
	out, err := ir.WithDim(in[0], -1, c.Columns)
	return []ir.Info{out.WithType(tensor.Float32)}, err
}

// Strides returns how many distances there are between the tokens of an n-gram that fits in a row.
func (c CountNGrams) Strides(n, tokens int) int {
	if n == 1 {
		return 1
	}
	return min(c.MaxSkip, (tokens-1)/(n-1)-1) + 1
}

// Flops implements ir.FlopCounter. Each n-gram takes a binary search.
func (c CountNGrams) Flops(in []ir.Info, out ir.Shape) float64 {
	n := in[1].Dim(1) - 1
	searches := float64(in[0].Len()) * float64(c.Strides(n, in[0].Dim(-1)))
	return float64(out.Len()) + searches*float64(n)*math.Log2(float64(in[1].Dim(0))+2)
}
