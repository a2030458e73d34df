package ref

import (
	"math"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/pages"
	"github.com/anylane/anylane/tensor"
)

// attention builds the unfused graph, and runs that.
func attention(op ops.Attention, c *call) (err error) {
	if op.Grouped {
		return groupedAttention(op, c)
	}

	var b ir.Builder
	product := b.Add(ops.MatMul{}, ir.Const(c.in[ops.AttentionQueries]), ir.Const(c.in[ops.AttentionKeys]))
	probabilities := b.Add(ops.Softmax{Axis: -1}, addScores(&b, op, product, c))
	if op.ZeroNaN {
		probabilities = b.Map(ir.Where, b.Map(ir.IsNaN, probabilities), ir.Scalar(probabilities.Type, 0), probabilities)
	}
	b.Graph.Outputs = []*ir.Value{b.Add(ops.MatMul{}, probabilities, ir.Const(c.in[ops.AttentionValues]))}
	c.out, err = Run(c.ctx, &b.Graph)
	return err
}

// addScores applies the element-wise functions of the scores, such as a scale and a mask.
func addScores(b *ir.Builder, op ops.Attention, product *ir.Value, c *call) *ir.Value {
	if len(op.Scores.Links) == 0 {
		return product
	}
	in := []*ir.Value{product}
	for _, t := range ops.ScoreOperands(c.in) {
		in = append(in, ir.Const(t))
	}
	return b.Add(op.Scores, in...)
}

// A groupedQuery is one query of a grouped attention.
type groupedQuery struct {
	row        int // among the queries of all heads
	head       int
	shared     int // its head of keys and values, among those of all entries
	first, end int // the keys that it sees
}

func groupedQueries(op ops.Attention, c *call) []groupedQuery {
	q, k := c.infos[ops.AttentionQueries].Shape, c.infos[ops.AttentionKeys].Shape
	heads, length, keys := q[1], q[2], k[3]
	offsets, lengths := ir.ToInt64(c.input(ops.AttentionOffsets)), ir.ToInt64(c.input(ops.AttentionLengths))

	queries := pages.Make[groupedQuery](q[:3].Len())
	for row := range queries {
		entry, head := row/length/heads, row/length%heads
		first, end := op.KeyRange(row%length, ops.ForEntry(offsets, entry, 0), ops.ForEntry(lengths, entry, int64(keys)), keys)
		queries[row] = groupedQuery{row: row, head: head, shared: entry*k[1] + head/(heads/k[1]), first: first, end: end}
	}
	return queries
}

func groupedAttention(op ops.Attention, c *call) error {
	queries := groupedQueries(op, c)
	scores, err := groupedScores(op, c, queries)
	if err != nil {
		return err
	}

	keys, width := c.infos[ops.AttentionValues].Dim(2), c.infos[ops.AttentionValues].Dim(3)
	values, sinks := ir.ToFloat64(c.in[ops.AttentionValues]), ir.ToFloat64(c.input(ops.AttentionSinks))
	out := pages.Make[float64](c.out[0].Len())
	for _, query := range queries {
		sink := math.Inf(-1)
		if len(sinks) > 0 {
			sink = sinks[query.head]
		}
		weights := scores[query.row*keys:][query.first:query.end]
		softmaxWithSink(weights, sink)

		for i, weight := range weights {
			if op.ZeroNaN && math.IsNaN(weight) {
				weight = 0
			}
			for j, value := range values[(query.shared*keys+query.first+i)*width:][:width] {
				out[query.row*width+j] += weight * value
			}
		}
	}
	ir.StoreFloats(c.out[0], out)
	return nil
}

// groupedScores returns the scores of all the queries. Those of keys that a query does not see mean nothing.
func groupedScores(op ops.Attention, c *call, queries []groupedQuery) ([]float64, error) {
	info, _ := op.Product(c.infos)
	depth, keys := c.infos[ops.AttentionKeys].Dim(2), c.infos[ops.AttentionKeys].Dim(3)
	q, k := ir.ToFloat64(c.in[ops.AttentionQueries]), ir.ToFloat64(c.in[ops.AttentionKeys])
	sums := pages.Make[float64](info.Len())
	for _, query := range queries {
		if err := c.ctx.Err(); err != nil {
			return nil, err
		}
		for i, x := range q[query.row*depth:][:depth] {
			for key := query.first; key < query.end; key++ {
				sums[query.row*keys+key] += x * k[(query.shared*depth+i)*keys+key]
			}
		}
	}

	product := ir.Zeros(info.Type, info.Shape...)
	ir.StoreFloats(product, sums)
	var b ir.Builder
	b.Graph.Outputs = []*ir.Value{addScores(&b, op, ir.Const(product), c)}
	scores, err := Run(c.ctx, &b.Graph)
	if err != nil {
		return nil, err
	}
	return ir.ToFloat64(scores[0]), nil
}

// softmaxWithSink turns scores into probabilities, of which one more score takes its share.
func softmaxWithSink(scores []float64, sink float64) {
	peak := sink
	for _, score := range scores {
		peak = max(peak, score)
	}
	total := math.Exp(sink - peak)
	for i, score := range scores {
		scores[i] = math.Exp(score - peak)
		total += scores[i]
	}
	for i := range scores {
		scores[i] /= total
	}
}

func cacheWrite(c *call) error {
	past, rows, out := c.in[ops.CachePast], c.in[ops.CacheRows], c.out[0]
	if rows.Type() != out.Type() {
		rows = ir.Zeros(out.Type(), rows.Shape()...)
		ir.StoreFloats(rows, ir.ToFloat64(c.in[ops.CacheRows]))
	}

	starts, ends := ir.ToInt64(c.in[ops.CacheStarts]), ir.ToInt64(c.in[ops.CacheEnds])
	rowsOf := func(t *tensor.Tensor) int { return t.Shape()[ops.CacheAxis] }
	for entry := range out.Shape()[0] {
		start, end := ops.ForEntry(starts, entry, 0), ops.ForEntry(ends, entry, 0)
		if !ops.ValidCacheBounds(start, end, rowsOf(past), rowsOf(rows), rowsOf(out)) {
			return ops.ErrCacheBounds
		}
		part := func(t *tensor.Tensor, first, count int64) ir.View {
			return ir.Dense(t.Shape()).Slice(0, entry, 1, 1).Slice(ops.CacheAxis, int(first), int(count), 1)
		}
		move(out, part(out, 0, start), past, part(past, 0, start))
		move(out, part(out, start, end-start), rows, part(rows, 0, end-start))
	}
	return nil
}

func rotary(op ops.Rotary, c *call) error {
	shape, table := c.infos[ops.RotaryHeads].Shape, c.infos[ops.RotaryCosines].Shape
	heads, length, size, angles := shape[1], shape[2], shape[3], table[1]
	x, positions := ir.ToFloat64(c.in[ops.RotaryHeads]), ir.ToInt64(c.in[ops.RotaryPositions])
	cosines, sines := ir.ToFloat64(c.in[ops.RotaryCosines]), ir.ToFloat64(c.in[ops.RotarySines])

	for row := range shape[:3].Len() {
		token := row/length/heads*length + row%length
		position := positions[token%len(positions)]
		if position < 0 || position >= int64(table[0]) {
			return ops.ErrRotaryPosition
		}
		head := x[row*size:][:size]
		for i := range angles {
			first, second := i, angles+i
			if op.Interleaved {
				first, second = 2*i, 2*i+1
			}
			cos, sin := cosines[int(position)*angles+i], sines[int(position)*angles+i]
			head[first], head[second] = head[first]*cos-head[second]*sin, head[first]*sin+head[second]*cos
		}
	}
	ir.StoreFloats(c.out[0], x)
	return nil
}
