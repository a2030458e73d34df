package ops

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// The inputs of Attention.
const (
	AttentionQueries     = iota // [..., M, D]
	AttentionKeys               // [..., D, N]
	AttentionValues             // [..., N, E]
	AttentionOffsets            // optional; int64 [batch] or [1]: the position among the keys of the first query, or else 0
	AttentionLengths            // optional; int64 [batch] or [1]: the valid keys, which come first, or else N
	AttentionSinks              // optional; [heads]: the score of one more key, whose value is zero
	AttentionScoreInputs        // the first of the further inputs of Scores, such as a scale and a mask
)

// Attention is MatMul(Softmax(Scores(MatMul(q, k))), v), with the softmax along the last axis, in one node so that a
// back end need never store all the scores. The first input of Scores, which may be empty, is the product.
type Attention struct {
	Scores  ir.Chain
	ZeroNaN bool // probabilities that are NaN, as in a row that is masked whole, count as 0

	// Grouped says that the operands are [batch, heads, ..., ...], and that each head of keys and values serves a group of
	// neighbouring heads of queries (Ainslie et al., "GQA", 2023). Nothing but the inputs of Scores is broadcast then, and
	// those cannot enlarge the scores. Keys and values may be float16 beside float32 queries, as a KV cache often is.
	//
	// Only this form has the optional inputs and the fields below. With them, a query sees the keys that KeyRange gives. The
	// others are never read, and a query that sees none gives zeros.
	Grouped bool
	Causal  bool // a query sees no key after its own position
	Window  int  // if it is positive, a query sees at most so many keys: the last ones
}

// KeyRange returns the keys that a query sees, given the offset and the length of its entry of the batch.
func (a Attention) KeyRange(query int, offset, length int64, keys int) (first, end int) {
	end = int(min(max(length, 0), int64(keys)))
	if a.Causal {
		position := min(offset, int64(keys)) + int64(query)
		end = int(min(max(position+1, 0), int64(end)))
	}
	if a.Window > 0 {
		first = max(end-a.Window, 0)
	}
	return first, end
}

// ScoreOperands returns the inputs of Scores after the product, from a list with one element for each input of the op.
func ScoreOperands[T any](in []T) []T { return in[min(len(in), AttentionScoreInputs):] }

// Product describes the product of the queries and the keys.
func (a Attention) Product(in []ir.Info) (ir.Info, error) {
	if len(in) < 3 || !ir.IsFloat(in[0].Type) || min(in[0].Rank(), in[1].Rank(), in[2].Rank()) < 2 {
		return ir.Info{}, fmt.Errorf("expected three floating-point stacks of matrices, got %v", in)
	}
	keys, err := a.forEachQueryHead(in[AttentionQueries], in[AttentionKeys], "keys")
	if err != nil {
		return ir.Info{}, err
	}
	product, err := ir.Infer(MatMul{}, []ir.Info{in[AttentionQueries], keys})
	if err != nil {
		return ir.Info{}, err
	}
	return product[0], nil
}

// forEachQueryHead describes keys or values as a plain product would need them: repeated, and of the type of the queries.
func (a Attention) forEachQueryHead(q, x ir.Info, name string) (ir.Info, error) {
	if !a.Grouped {
		return x, nil
	}
	batch, sameBatch := ir.MergeDims(q.Dim(0), x.Dim(0))
	heads, shared := q.Dim(1), x.Dim(1)
	switch {
	case q.Rank() != 4 || x.Rank() != 4:
		return x, fmt.Errorf("the queries are %v and the %s %v, expected 4 dimensions", q, name, x)
	case x.Type != q.Type && (x.Type != tensor.Float16 || q.Type != tensor.Float32):
		return x, fmt.Errorf("the %s are %v, expected %v like the queries", name, x.Type, q.Type)
	case !sameBatch:
		return x, fmt.Errorf("the %s have a batch of %d, but the queries of %d", name, x.Dim(0), q.Dim(0))
	case heads > 0 && shared != ir.Unknown && (shared == 0 || heads%shared != 0):
		return x, fmt.Errorf("cannot share %d heads of %s among %d of queries", shared, name, heads)
	}
	return ir.Info{Type: q.Type, Shape: ir.Shape{batch, heads, x.Dim(2), x.Dim(3)}}, nil
}

// Probabilities describes the result of the softmax.
func (a Attention) Probabilities(in []ir.Info) (ir.Info, error) {
	product, err := a.Product(in)
	if err != nil || len(a.Scores.Links) == 0 {
		return product, err
	}
	scores, err := ir.Infer(a.Scores, append([]ir.Info{product}, ScoreOperands(in)...))
	if err != nil {
		return ir.Info{}, err
	}
	if !a.Grouped {
		return scores[0], nil
	}
	return product, ir.ExpectShape("the masked scores", scores[0], product.Shape...)
}

// Infer implements ir.Op.
func (a Attention) Infer(in []ir.Info) ([]ir.Info, error) {
	weights, err := a.Probabilities(in)
	if err != nil {
		return nil, err
	}
	values, err := a.forEachQueryHead(in[AttentionQueries], in[AttentionValues], "values")
	if err := cmp.Or(err, a.checkGroupedInputs(in)); err != nil {
		return nil, err
	}
	return MatMul{}.Infer([]ir.Info{weights, values})
}

func (a Attention) checkGroupedInputs(in []ir.Info) error {
	q, k, v := in[AttentionQueries], in[AttentionKeys], in[AttentionValues]
	offsets, lengths, sinks := ir.InputAt(in, AttentionOffsets), ir.InputAt(in, AttentionLengths), ir.InputAt(in, AttentionSinks)
	if !a.Grouped {
		isPresent := func(v ir.Info) bool { return !v.Absent() }
		if a.Causal || a.Window > 0 || slices.ContainsFunc([]ir.Info{offsets, lengths, sinks}, isPresent) {
			return errors.New("only grouped attention has positions and sinks")
		}
		return nil
	}

	if _, ok := ir.MergeDims(k.Dim(1), v.Dim(1)); !ok {
		return fmt.Errorf("there are %d heads of values, but %d of keys", v.Dim(1), k.Dim(1))
	}
	if !sinks.Absent() && sinks.Type != q.Type {
		return fmt.Errorf("the sinks are %v, expected %v like the queries", sinks.Type, q.Type)
	}
	return cmp.Or(expectForEachEntry("the offsets", offsets, q.Dim(0)), expectForEachEntry("the lengths", lengths, q.Dim(0)),
		ir.ExpectShape("the array of sinks", sinks, q.Dim(1)))
}

// expectForEachEntry checks that a value which is present has an int64 for each entry of a batch, or one for all.
func expectForEachEntry(name string, v ir.Info, batch int) error {
	if v.Absent() {
		return nil
	}
	_, matches := ir.MergeDims(v.Dim(0), batch)
	if v.Type != tensor.Int64 || v.Rank() != 1 || !matches && v.Dim(0) != 1 {
		return fmt.Errorf("%s are %v, expected int64 of shape [1] or %v", name, v, ir.Shape{batch})
	}
	return nil
}

// ForEntry returns the element for an entry of a batch, from a list that has one for each or one for all. An empty list, as
// for an input that is left out, gives the default.
func ForEntry(list []int64, entry int, otherwise int64) int64 {
	if len(list) == 0 {
		return otherwise
	}
	return list[min(entry, len(list)-1)]
}

// Flops implements ir.FlopCounter.
func (Attention) Flops(in []ir.Info, out ir.Shape) float64 {
	return 2 * float64(out[:len(out)-1].Len()) * float64(in[2].Dim(-2)) * float64(in[0].Dim(-1)+in[2].Dim(-1))
}
