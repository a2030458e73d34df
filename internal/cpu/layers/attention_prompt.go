package layers

import (
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/gemm"
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/cpu/kernel/isa"
	"github.com/anylane/anylane/internal/cpu/kernel/matrix"
	"github.com/anylane/anylane/internal/cpu/kernel/vector"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/tensor"
)

// This file has attention for many queries. A block of queries goes through a block of keys at a time, so that the scores
// never leave the cache, and it skips the keys that none of them sees (Dao, "FlashAttention-2", 2023). Both products are
// GEMMs, for which each thread packs the head that it is working on.

const (
	// queryBlock is how many queries go through both products together: enough to pay for streaming the keys and values from
	// L2 or beyond, and few enough that their scores stay in cache. It is a multiple of every MR.
	queryBlock = 48
	// keyBlock is the depth of the product with the values. It is a multiple of every NR.
	keyBlock = gemm.KC

	// hiddenBelow is the mask under which a key is taken to have no weight. Exporters hide keys by −∞ or the lowest float32.
	hiddenBelow = -1e30
	// leastPeak is the score that a query must reach for that to be so.
	leastPeak = hiddenBelow / 2
)

// A promptTask has a unit of work for each head, each block of queries and each member of the group, in that order. The
// scratch holds the scores, the states of their rows, a panel of keys on its way from halves, and the packed keys and values.
type promptTask struct {
	*attention
	blocks, tiles int // of queries, and of the step

	scorePitch                            int
	statesAt, widenedAt, keysAt, valuesAt int // in the scratch
	keyDepth                              []gemm.DepthBlock
}

// A promptMemo is what a worker keeps from one unit to the next.
type promptMemo struct {
	packed     packedHead
	masked     maskBlock
	unmasked   keyRange // of that block
	valueDepth [1]gemm.DepthBlock
}

// A packedHead identifies keys and values by where they are, since heads may share them by broadcasting.
type packedHead struct {
	step         uint64
	keys, values task.Plane
	keyRange
}

// A maskBlock identifies part of a mask in the same way.
type maskBlock struct {
	step         uint64
	offset, rows int
	keyRange
}

func emitPrompt(e *task.Engine, b backend.Builder, a *attention) {
	k := e.Matrix[matrix.Float32]
	t := &promptTask{attention: a, blocks: task.CeilDiv(a.queries, queryBlock), keyDepth: gemm.MatMulDepth(a.depth)}
	t.scorePitch = task.Skewed(k.Padded(min(a.keys, keyBlock)))
	t.setPitch(t.scorePitch)

	t.statesAt = min(a.queries, queryBlock) * t.scorePitch
	t.widenedAt = t.statesAt + task.RoundUp(queryBlock*stateFloats, task.LineFloats)
	t.keysAt = t.widenedAt
	if a.k.Type == tensor.Float16 {
		t.keysAt += task.RoundUp(k.NR*a.depth, task.LineFloats)
	}
	t.valuesAt = t.keysAt + a.depth*k.Padded(a.keys)

	// Packing costs about as much as 8 more queries, and the softmax as 20 more terms.
	work := float64(a.heads) * float64(a.group*a.queries+8) * float64(a.keys) * float64(a.depth+a.width+20)
	t.tiles = e.CountTiles(work, t.units())
	b.Emit("attention", &task.Step{
		Task: t, Tiles: t.tiles, Scratch: t.valuesAt + a.keys*k.Padded(a.width), Temporaries: t.chain.Temporaries(),
	})
}

func (t *promptTask) units() int { return t.heads * t.blocks * t.group }

func (t *promptTask) Tile(w *task.Worker, tile int) {
	defer isa.FlushDenormals().Restore()
	for unit, end := task.Span(t.units(), t.tiles, tile); unit < end; unit++ {
		head, turn := unit/t.group/t.blocks, unit/t.group%t.blocks

		// Blocks are taken from both ends by turns, so that under a causal mask any run of them is about as much work.
		block := turn / 2
		if turn%2 == 1 {
			block = t.blocks - 1 - block
		}
		row := block * queryBlock
		t.computeBlock(w, head, task.Block{Matrix: head*t.group + unit%t.group, Row: row, Rows: min(queryBlock, t.queries-row)})
	}
}

// computeBlock computes the output for some queries of one member of a head's group.
func (t *promptTask) computeBlock(w *task.Worker, head int, b task.Block) {
	v := t.visibilityOf(w, head/t.headsPerEntry)
	t.packHead(w, head, v.seenByAny(0, t.queries))

	seen := v.seenByAny(b.Row, b.Rows)
	keys := t.trimByMask(w, b, seen)
	states := t.attend(w, v, b, keys)
	if keys != seen && slices.ContainsFunc(states, func(s vector.SoftmaxState) bool { return s.Peak < leastPeak }) {
		keys = seen // the hidden keys have weight after all, since some query has no others
		t.attend(w, v, b, keys)
	}

	// A value that a query does not see has a weight of 0, which is not enough if it is infinite or NaN. Such a value spoils
	// its column for all the queries.
	isSpoilt := func(x float32) bool { return !kernel.IsFinite(x) }
	if v.isUniform(b.Row, b.Rows, keys) || !slices.ContainsFunc(w.FloatBlock(&t.out, b).Row(0, t.width), isSpoilt) {
		return
	}
	for row := b.Row; row < b.Row+b.Rows; row++ {
		t.attend(w, v, task.Block{Matrix: b.Matrix, Row: row, Rows: 1}, keys.within(v.seenBy(row)))
	}
}

// packHead packs some keys and values of a head, unless the worker's last unit has left them in the scratch.
func (t *promptTask) packHead(w *task.Worker, head int, keys keyRange) {
	wanted := packedHead{w.StepNumber(), rowsOf(&t.k, head, keys.first), rowsOf(&t.v, head, keys.first), keys}
	packed := &locals.Of(w).prompt.packed
	if *packed == wanted {
		return
	}
	*packed = wanted

	k, count := w.Matrix[matrix.Float32], keys.count()
	for key := 0; key < count; key += k.NR {
		t.packKeys(w, w.Scratch[t.keysAt+key*t.depth:], rowsOf(&t.k, head, keys.first+key), min(k.NR, count-key))
	}
	for column := 0; column < t.width && count > 0; column += k.NR {
		columns, from := min(k.NR, t.width-column), wanted.values
		from.Offset = from.At(0, column)
		copyAsFloats(w, w.Scratch[t.valuesAt+column*count:], task.RowMajor(k.Padded(columns)), &t.v, from, count, columns)
	}
}

// packKeys fills one panel. Only float32 have a kernel that transposes.
func (t *promptTask) packKeys(w *task.Worker, panel []float32, from task.Plane, count int) {
	to := task.RowMajor(w.Matrix[matrix.Float32].Padded(count))
	if t.k.Type != tensor.Float16 || from.Column != 1 {
		copyAsFloats(w, panel, to, &t.k, from.Transposed(), t.depth, count)
		return
	}
	widened, rows := w.Scratch[t.widenedAt:t.keysAt], task.RowMajor(t.depth)
	copyAsFloats(w, widened, rows, &t.k, from, count, t.depth)
	w.CopyFloats(panel, to, widened, rows.Transposed(), t.depth, count)
}

// trimByMask leaves out the first and the last of some keys, as far as the mask hides them from a whole block of queries.
func (t *promptTask) trimByMask(w *task.Worker, b task.Block, keys keyRange) keyRange {
	if t.mask == nil || keys.count() == 0 {
		return keys
	}
	plane, memo := task.PlaneOf(&t.mask.View, b), &locals.Of(w).prompt
	if plane.Row == 0 {
		b.Rows = 1
	}
	wanted := maskBlock{w.StepNumber(), plane.Offset, b.Rows, keys}
	if memo.masked == wanted {
		return memo.unmasked
	}

	// Of a causal mask, the last row shows the last key and the first row the first. The others then need only a check.
	mask, shown := w.FloatBlock(t.mask, b), keyRange{keys.first, keys.first}
	for row := b.Rows - 1; row >= 0; row-- {
		if rest := mask.Row(row, keys.end)[shown.end:]; !t.hidesAll(w, rest) {
			for !isShown(rest[len(rest)-1]) {
				rest = rest[:len(rest)-1]
			}
			shown.end += len(rest)
		}
	}
	shown.first = shown.end
	for row := range b.Rows {
		if rest := mask.Row(row, shown.first)[keys.first:]; !t.hidesAll(w, rest) {
			shown.first = keys.first + slices.IndexFunc(rest, isShown)
		}
	}
	memo.masked, memo.unmasked = wanted, shown
	return shown
}

// isShown is true of a NaN too, which must reach the result.
func isShown(mask float32) bool { return max(mask, hiddenBelow) != hiddenBelow }

// hidesAll reports whether part of a row of the mask hides all its keys.
func (t *promptTask) hidesAll(w *task.Worker, mask []float32) bool {
	if len(mask) == 0 || isShown(mask[0]) {
		return len(mask) == 0
	}
	r := &w.Rows
	r.Out, r.In[0], r.Rows, r.Columns = kernel.Matrix{Data: w.Scratch[:1]}, kernel.Matrix{Data: mask}, 1, len(mask)
	w.Vector.MapRows(vector.RowMax, r)
	return !isShown(w.Scratch[0])
}

// attend computes the output of a block of queries from some of the packed keys, and returns the states of its rows.
func (t *promptTask) attend(w *task.Worker, v visibility, b task.Block, keys keyRange) []vector.SoftmaxState {
	states, out := statesIn(w.Scratch[t.statesAt:], b.Rows), w.FloatBlock(&t.out, b)
	task.Fill(states, t.firstState(w, b.Matrix))
	if keys.count() == 0 {
		for row := range b.Rows {
			clear(out.Row(row, t.width))
		}
		return states
	}

	packed, nr := locals.Of(w).prompt.packed.keyRange, w.Matrix[matrix.Float32].NR
	for first := keys.first - (keys.first-packed.first)%nr; first < keys.end; first += keyBlock { // from the start of a panel
		piece := keyRange{first, first + keyBlock}.within(keys)
		t.scoreKeys(w, b, keyRange{first, min(first+task.RoundUp(piece.end-first, nr), packed.end)})
		t.weighPiece(w, v, b, piece, piece.first-first)

		var earlier kernel.Matrix
		if piece.first > keys.first {
			t.scaleRows(w, out, out, states)
			earlier = out
		}
		t.sumValues(w, b, piece, piece.first-first, earlier)
	}

	seen, isUniform := keys, v.isUniform(b.Row, b.Rows, keys)
	for i := range states {
		if !isUniform {
			seen = v.seenBy(b.Row + i)
		}
		states[i].Factor = t.normaliser(states[i].Total, seen)
	}
	t.scaleRows(w, out, out, states)
	return states
}

func (t *promptTask) scores(w *task.Worker) kernel.Matrix {
	return kernel.Matrix{Data: w.Scratch[:t.statesAt], Pitch: t.scorePitch}
}

// scoreKeys multiplies a block of queries by whole panels of keys.
func (t *promptTask) scoreKeys(w *task.Worker, b task.Block, keys keyRange) {
	skipped := keys.first - locals.Of(w).prompt.packed.first
	product := gemm.Small{
		A: w.FloatBlock(&t.q, b), B: gemm.PanelsOf(w.Scratch[t.keysAt+skipped*t.depth:], t.depth), C: t.scores(w),
		Rows: b.Rows, Columns: keys.count(), Depth: t.keyDepth,
	}
	product.Multiply(w)
}

// weighPiece turns the scores of some keys, which start at a column, into weights. A key that a query does not see gets 0.
func (t *promptTask) weighPiece(w *task.Worker, v visibility, b task.Block, keys keyRange, column int) {
	states := statesIn(w.Scratch[t.statesAt:], b.Rows)
	if v.isUniform(b.Row, b.Rows, keys) {
		b.Column, b.Columns = keys.first, keys.count()
		t.weigh(w, b, column, states)
		return
	}

	for i := range states {
		seen, at := v.seenBy(b.Row+i).within(keys), i*t.scorePitch+column
		weights := w.Scratch[at:][:keys.count()]
		clear(weights[:seen.first-keys.first])
		clear(weights[seen.end-keys.first:])
		states[i].Factor = 1
		if seen.count() > 0 {
			row := task.Block{Matrix: b.Matrix, Row: b.Row + i, Rows: 1, Column: seen.first, Columns: seen.count()}
			t.weigh(w, row, at+seen.first-keys.first, states[i:i+1])
		}
	}
}

// oneTap is the taps of a matrix product.
var oneTap = []int{0}

// sumValues multiplies the weights that start at a column by their values, and adds the earlier sums if there are any.
func (t *promptTask) sumValues(w *task.Worker, b task.Block, keys keyRange, column int, earlier kernel.Matrix) {
	memo := &locals.Of(w).prompt
	memo.valueDepth[0] = gemm.DepthBlock{Taps: oneTap, Depth: keys.count(), Skip: keys.first - memo.packed.first}
	product := gemm.Small{
		A: t.scores(w).From(0, column), B: gemm.PanelsOf(w.Scratch[t.valuesAt:], memo.packed.count()), C: w.FloatBlock(&t.out, b),
		Rows: b.Rows, Columns: t.width, Depth: memo.valueDepth[:], Epilogue: vector.Epilogue{Residual: earlier},
	}
	product.Multiply(w)
}
