package lowering

import (
	"math"
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

func nGrams() family {
	return family{"Tokens", map[string]operator{
		"TfIdfVectorizer": op(tfIdf, 1, "max_gram_length max_skip_count min_gram_length mode ngram_counts ngram_indexes "+
			"pool_int64s weights").withNote("Of integers, not strings."),
	}}
}

func tfIdf(n *node) {
	type weighting struct{ isBinary, isWeighted bool }
	mode := choice(n, "mode", "", map[string]weighting{"TF": {}, "IDF": {true, true}, "TFIDF": {false, true}})
	counts := n.countNGrams()
	if mode.isBinary {
		counts = n.Map(ir.Min, counts, scalarLike(counts, 1))
	}
	if weights := n.floats("weights"); mode.isWeighted && len(weights) > 0 {
		counts = n.mul(counts, n.columnWeights(weights, n.dim(counts, -1)))
	}
	n.out(counts)
}

// columnWeights puts the weight of each n-gram in the column that counts it.
func (n *node) columnWeights(weights []float32, width *ir.Value) *ir.Value {
	columns := n.required("ngram_indexes").Ints
	if len(weights) != len(columns) {
		n.failf("there are %d weights for %d n-grams", len(weights), len(columns))
		return ir.Placeholder()
	}

	first := map[int64]int{} // the first n-gram of each column
	for i, column := range columns {
		if other, seen := first[column]; !seen {
			first[column] = i
		} else if weights[other] != weights[i] {
			n.refusef("n-grams that share column %d but differ in their weights are not supported", column)
			break
		}
	}
	return n.Add(ops.Scatter{}, n.expand(ir.Scalar(tensor.Float32, 0), width), ir.Ints(columns...), floats(weights))
}

// countNGrams adds up the counts of the n-grams of each length. The pool has those of one length after another.
func (n *node) countNGrams() *ir.Value {
	pool, starts, columns := n.required("pool_int64s").Ints, n.required("ngram_counts").Ints, n.required("ngram_indexes").Ints
	shortest, longest := n.positive("min_gram_length", 0), n.positive("max_gram_length", 0)
	bounds := append(slices.Clip(starts), int64(len(pool)))
	switch {
	case shortest > longest || longest > len(starts):
		n.failf("the n-grams are from %d to %d long, but ngram_counts has %d lengths", shortest, longest, len(starts))
	case bounds[0] < 0 || !slices.IsSorted(bounds):
		n.failf("ngram_counts is not a rising list of places in the pool of %d", len(pool))
	case len(columns) == 0 || slices.Min(columns) < 0 || slices.Max(columns) >= math.MaxInt32:
		n.failf("ngram_indexes is empty, or has an index that is negative or over 31 bits")
	}
	if n.Err != nil {
		return ir.Placeholder()
	}

	op := ops.CountNGrams{Columns: int(slices.Max(columns)) + 1, MaxSkip: n.integer("max_skip_count", 0)}
	var sum *ir.Value
	for length := 1; length <= longest && n.charge(1); length++ {
		tokens := pool[bounds[length-1]:bounds[length]]
		count := len(tokens) / length
		if len(tokens)%length != 0 || count > len(columns) {
			n.failf("the pool has %d tokens for n-grams of %d, expected whole n-grams with an index each", len(tokens), length)
			break
		}
		if length >= shortest {
			sum = n.addOptional(n.Add(op, n.in(0), n.nGramTable(tokens, columns[:count], length)), sum)
		}
		columns = columns[count:]
	}
	return orPlaceholder(sum)
}

// nGramTable returns the table of an ops.CountNGrams.
func (n *node) nGramTable(tokens, columns []int64, length int) *ir.Value {
	nGram := func(i int) []int64 { return tokens[i*length:][:length] }
	order := ir.Iota(len(columns))
	slices.SortFunc(order, func(a, b int) int { return slices.Compare(nGram(a), nGram(b)) })

	table := make([]int64, 0, len(tokens)+len(columns))
	for place, i := range order {
		if place > 0 && slices.Equal(nGram(i), nGram(order[place-1])) {
			n.failf("the pool has n-gram %d of length %d twice", i, length)
			break
		}
		table = append(append(table, nGram(i)...), columns[i])
	}
	return ir.Const(tensor.Of(table, len(table)/(length+1), length+1))
}
