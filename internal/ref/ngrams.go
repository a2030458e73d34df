package ref

import (
	"slices"
	"sort"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/pages"
)

func countNGrams(op ops.CountNGrams, c *call) error {
	tokens, table := ir.ToInt64(c.in[0]), ir.Elements[int64](c.in[1])
	length, entries, n := c.infos[0].Dim(-1), c.infos[1].Dim(0), c.infos[1].Dim(1)-1
	counts, nGram := pages.Make[float64](c.out[0].Len()), pages.Make[int64](n)
	for first := range tokens {
		if err := c.ctx.Err(); err != nil {
			return err
		}

		row, left := first/length, length-first%length
		for stride := 1; stride <= op.Strides(n, left); stride++ {
			for i := range nGram {
				nGram[i] = tokens[first+i*stride]
			}
			entry, found := sort.Find(entries, func(i int) int { return slices.Compare(nGram, table[i*(n+1):][:n]) })
			if !found {
				continue
			}
			column, err := ops.NormaliseIndex(table[entry*(n+1)+n], op.Columns, true)
			if err != nil {
				return err
			}
			counts[row*op.Columns+column]++
		}
	}
	store(c.out[0], counts)
	return nil
}
