package layers

import (
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/cpu/kernel/isa"
	"github.com/anylane/anylane/internal/cpu/kernel/vector"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// This file has attention for few queries, which goes at the speed of memory. It reads each key and value once, in place,
// for all the queries of its group. Threads divide the keys into parts, each with a softmax of its own, and a second step
// merges those (Dao, Haziza, Massa and Sizov, "Flash-Decoding for long-context inference", 2023).

// partKeys is the keys in a part. Parts begin at its multiples, whatever the threads. The keys of one take 32 KB at the
// usual size, so that the later rows of a group find them in L1, and the results to merge are a thirtieth of what was read.
const partKeys = 128

// A decodeTask has a unit of work for each head and each part. Its rows are the members of the group for each query in turn.
// The scratch holds the scores, the queries, and a part's keys or values if they cannot be read in place.
type decodeTask struct {
	*attention
	partials backend.Operand // for each unit, the weighted sums of values for all rows, and then their states

	rows                             int
	scorePitch, queryPitch, sumPitch int
	partialSize                      int
	queriesAt, copiedAt              int // in the scratch
}

func emitDecoding(e *task.Engine, b backend.Builder, a *attention) {
	t := &decodeTask{
		attention: a, rows: a.group * a.queries,
		scorePitch: task.Skewed(partKeys + vector.ScoreSlack), queryPitch: e.Vector.Padded(a.depth), sumPitch: e.Vector.Padded(a.width),
	}
	groupAsRows := func(o backend.Operand) backend.Operand { return task.MoveToEnd(o, len(o.Shape)-3, len(o.Shape)-1) }
	a.q, a.out = groupAsRows(a.q), groupAsRows(a.out)
	for i, o := range a.chain.In {
		a.chain.In[i] = groupAsRows(o)
	}
	t.setPitch(t.scorePitch)

	mostParts := task.CeilDiv(a.keys, partKeys)
	t.partialSize = task.RoundUp(t.rows*(t.sumPitch+stateFloats), task.LineFloats)
	t.partials = b.Temporary(tensor.Float32, ir.Shape{a.heads, mostParts, t.partialSize})
	t.queriesAt = t.rows * t.scorePitch
	t.copiedAt = t.queriesAt + t.rows*t.queryPitch
	scratch := t.copiedAt
	if !isReadInPlace(e, &a.k) || !isReadInPlace(e, &a.v) {
		scratch += min(a.keys, partKeys) * max(t.queryPitch, t.sumPitch)
	}

	b.Emit("attention decode", &task.Step{Task: t, CountTiles: t.countTiles, Scratch: scratch, Temporaries: t.chain.Temporaries()})
	if mostParts > 1 {
		merge := mergeTask{t}
		b.Emit("attention merge", &task.Step{Task: merge, CountTiles: merge.countTiles, Scratch: t.sumPitch + stateFloats + mostParts})
	}
}

// isReadInPlace reports whether the decoding kernels take keys or values as they are.
func isReadInPlace(e *task.Engine, o *backend.Operand) bool {
	last := len(o.Shape) - 1
	hasWholeVectors := o.Strides[last] == 1 && o.Shape[last] == e.Vector.Padded(o.Shape[last])
	return hasWholeVectors && o.Strides[last-1] >= 0 && (o.Type == tensor.Float32 || e.Vector.ReadsHalves())
}

// parts returns how many parts a range touches. An empty one has one, which writes the zeros.
func (r keyRange) parts() int { return max(task.CeilDiv(r.end, partKeys)-r.first/partKeys, 1) }

// part returns the keys in one of those.
func (r keyRange) part(i int) keyRange {
	first := (r.first/partKeys + i) * partKeys
	return keyRange{first, first + partKeys}.within(r)
}

// longestRange returns the most parts and the most keys that any entry of the batch has in this run.
func (t *decodeTask) longestRange(w *task.Worker) (parts, keys int) {
	for entry := range t.heads / t.headsPerEntry {
		seen := t.visibilityOf(w, entry).seenByAny(0, t.queries)
		parts, keys = max(parts, seen.parts()), max(keys, seen.count())
	}
	return parts, keys
}

func (t *decodeTask) countTiles(w *task.Worker) int {
	// Reading an element from memory costs about as much as 12 more rows.
	parts, keys := t.longestRange(w)
	return w.CountTiles(float64(t.heads)*float64(keys)*float64(t.depth+t.width)*float64(t.rows+12), t.heads*parts)
}

// A partial is the result of one unit.
type partial struct {
	sums   kernel.Matrix
	states []vector.SoftmaxState
}

func (t *decodeTask) partialOf(w *task.Worker, unit int) partial {
	data := task.Elements[float32](w, t.partials)[unit*t.partialSize:]
	return partial{kernel.Matrix{Data: data, Pitch: t.sumPitch}, statesIn(data[t.rows*t.sumPitch:], t.rows)}
}

func (t *decodeTask) Tile(w *task.Worker, tile int) {
	defer isa.FlushDenormals().Restore()
	parts, _ := t.longestRange(w)
	first, end := task.Span(t.heads*parts, w.Tiles(), tile)

	// The thread is likely to go on to the next tile, unless the range of another begins there.
	lookAhead := end
	if (tile+1)%task.CeilDiv(w.Tiles(), w.Threads) != 0 {
		lookAhead = t.heads * parts
	}

	for unit := first; unit < end; unit++ {
		head, part := unit/parts, unit%parts
		v := t.visibilityOf(w, head/t.headsPerEntry)
		seen := v.seenByAny(0, t.queries)
		if part >= seen.parts() {
			continue
		}
		if unit == first || part == 0 {
			t.copyQueries(w, head)
		}

		var next []byte
		if unit+1 < lookAhead {
			nextHead := (unit + 1) / parts
			nextSeen := t.visibilityOf(w, nextHead/t.headsPerEntry).seenByAny(0, t.queries)
			next = contiguousRows(w, &t.k, nextHead, nextSeen.part((unit+1)%parts))
		}
		result := t.partialOf(w, unit)
		t.beginPart(w, head, part, result)
		t.attend(w, v, head, seen.part(part), result, next)
		if seen.parts() == 1 {
			t.finish(w, v, head, result)
		}
	}
}

// copyQueries puts the queries of a head in the scratch, padded with zeros to whole vectors.
func (t *decodeTask) copyQueries(w *task.Worker, head int) {
	queries, to := w.Scratch[t.queriesAt:t.copiedAt], task.RowMajor(t.queryPitch)
	if t.queryPitch > t.depth {
		clear(queries)
	}
	for query := range t.queries {
		from := task.PlaneOf(&t.q.View, task.Block{Matrix: head*t.queries + query})
		w.CopyFloats(queries[query*t.group*t.queryPitch:], to, w.Floats(t.q.Buffer), from, t.group, t.depth)
	}
}

// beginPart sets the states. A sink counts as a key of the first part.
func (t *decodeTask) beginPart(w *task.Worker, head, part int, result partial) {
	for row := range result.states {
		result.states[row] = vector.EmptySoftmax
		if part == 0 && t.sinks.Buffer != nil {
			result.states[row] = t.firstState(w, head*t.group+row%t.group)
		}
	}
}

// contiguousRows returns the memory of some keys or values, or nil if it has gaps.
func contiguousRows(w *task.Worker, o *backend.Operand, head int, keys keyRange) []byte {
	from, size, width := rowsOf(o, head, keys.first), o.Shape.Dim(-1), ir.ElementSize(o.Type)
	if keys.count() == 0 || from.Column != 1 || from.Row != size {
		return nil
	}
	return w.Bytes(o.Buffer)[from.Offset*width:][:keys.count()*size*width]
}

// aimAtCache points a product at some keys or values, after a copy to the scratch if it cannot read them in place.
func (t *decodeTask) aimAtCache(w *task.Worker, c *vector.CacheProduct, o *backend.Operand, head int, keys keyRange) {
	from, size := rowsOf(o, head, keys.first), o.Shape.Dim(-1)
	c.Keys, c.Size = keys.count(), w.Vector.Padded(size)
	if isReadInPlace(w.Engine, o) {
		width := ir.ElementSize(o.Type)
		c.Cache = kernel.Bytes{Data: w.Bytes(o.Buffer)[from.Offset*width:], Pitch: from.Row * width}
		c.IsHalves = o.Type == tensor.Float16
		return
	}

	copied := kernel.Matrix{Data: w.Scratch[t.copiedAt:][:c.Keys*c.Size], Pitch: c.Size}
	if c.Size > size {
		clear(copied.Data)
	}
	copyAsFloats(w, copied.Data, task.RowMajor(c.Size), o, from, c.Keys, size)
	c.Cache, c.IsHalves = copied.Bytes(), false
}

// attend computes the partial result for the keys of one part, and prefetches those of the next.
func (t *decodeTask) attend(w *task.Worker, v visibility, head int, keys keyRange, result partial, next []byte) {
	if keys.count() == 0 {
		clear(result.sums.Data[:t.rows*t.sumPitch])
		return
	}
	c, scores := &locals.Of(w).cache, kernel.Matrix{Data: w.Scratch[:t.queriesAt], Pitch: t.scorePitch}
	t.aimAtCache(w, c, &t.k, head, keys)
	c.Factors = kernel.Matrix{Data: w.Scratch[t.queriesAt:t.copiedAt], Pitch: t.queryPitch}
	c.Out, c.Rows, c.Next = scores, t.rows, contiguousRows(w, &t.v, head, keys)
	w.Vector.ScoreKeys(c)

	for query := range t.queries {
		seen, row := v.seenBy(query).within(keys), query*t.group
		if seen.count() > 0 {
			b := task.Block{Matrix: head*t.queries + query, Rows: t.group, Column: seen.first, Columns: seen.count()}
			t.weigh(w, b, row*t.scorePitch+seen.first-keys.first, result.states[row:][:t.group])
		}
	}

	// Queries that see different keys are summed apart, since a weight of 0 would not hide a NaN.
	together := 1
	if v.isUniform(0, t.queries, keys) {
		together = t.queries
	}
	for query := 0; query < t.queries; query += together {
		seen, row := v.seenBy(query).within(keys), query*t.group
		c.Out, c.Rows = result.sums.From(row, 0), together*t.group
		if seen.count() == 0 {
			clear(c.Out.Data[:c.Rows*t.sumPitch])
			continue
		}
		t.aimAtCache(w, c, &t.v, head, seen)
		c.Factors, c.Next = scores.From(row, seen.first-keys.first), next
		w.Vector.SumValues(c)
	}
}

// finish writes the output of a head that has only one part.
func (t *decodeTask) finish(w *task.Worker, v visibility, head int, result partial) {
	for query := range t.queries {
		seen, states := v.seenBy(query), result.states[query*t.group:][:t.group]
		for i := range states {
			states[i].Factor = t.normaliser(states[i].Total, seen)
		}
		out := w.FloatBlock(&t.out, task.Block{Matrix: head*t.queries + query})
		t.scaleRows(w, out, result.sums.From(query*t.group, 0), states)
	}
}

// A mergeTask writes the output of the heads that have several parts. It is attention over those: the peak of a part is its
// score, and its sums are its value. The scratch holds one row of sums, a state, and the weights of the parts.
type mergeTask struct{ *decodeTask }

func (t mergeTask) countTiles(w *task.Worker) int {
	parts, _ := t.longestRange(w)
	if parts == 1 {
		return 0
	}

	// The partial results are in the caches of other cores, from which an element costs about as much as 100 operations.
	rows := t.heads * t.rows
	return w.CountTiles(100*float64(rows)*float64(parts)*float64(t.sumPitch+task.LineFloats), rows)
}

func (t mergeTask) Tile(w *task.Worker, tile int) {
	defer isa.FlushDenormals().Restore()
	parts, _ := t.longestRange(w)
	for i, end := task.Span(t.heads*t.rows, w.Tiles(), tile); i < end; i++ {
		head, row := i/t.rows, i%t.rows
		v := t.visibilityOf(w, head/t.headsPerEntry)
		if count := v.seenByAny(0, t.queries).parts(); count > 1 {
			out := w.FloatBlock(&t.out, task.Block{Matrix: head*t.queries + row/t.group, Row: row % t.group})
			t.merge(w, out, t.partialOf(w, head*parts).sums.Data, row, count, v.seenBy(row/t.group))
		}
	}
}

// merge computes one row from so many consecutive partial results.
func (t mergeTask) merge(w *task.Worker, out kernel.Matrix, partials []float32, row, count int, seen keyRange) {
	sums, state := kernel.Matrix{Data: w.Scratch[:t.sumPitch]}, statesIn(w.Scratch[t.sumPitch:], 1)
	weights := kernel.Matrix{Data: w.Scratch[t.sumPitch+stateFloats:][:count]}
	stateOf := func(part int) *vector.SoftmaxState {
		return &statesIn(partials[part*t.partialSize+t.rows*t.sumPitch:], t.rows)[row]
	}

	for part := range count {
		weights.Data[part] = stateOf(part).Peak
	}
	state[0] = vector.EmptySoftmax
	p := &locals.Of(w).softmax
	p.Scores, p.Scale, p.Mask, p.States, p.Columns = weights, 1, kernel.Matrix{}, state, count
	w.Vector.Exponentiate(p)

	var total float32
	for part, weight := range weights.Data {
		total += weight * stateOf(part).Total
	}
	state[0].Factor = t.normaliser(total, seen)
	if state[0].Factor == 0 { // the weights may be NaN
		clear(weights.Data)
	}

	c := &locals.Of(w).cache
	c.Factors, c.Out, c.Rows, c.Keys, c.Size, c.Next = weights, sums, 1, count, t.sumPitch, nil
	c.Cache, c.IsHalves = kernel.Matrix{Data: partials[row*t.sumPitch:], Pitch: t.partialSize}.Bytes(), false
	w.Vector.SumValues(c)
	t.scaleRows(w, out, sums, state)
}
