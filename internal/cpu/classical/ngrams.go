package classical

import (
	"slices"
	"sort"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/pages"
	"github.com/anylane/anylane/tensor"
)

// longestCountedRow is the most tokens times strides whose counts are surely exact in float32.
const longestCountedRow = 1 << 24

// An nGramTable is that of an ops.CountNGrams, with an index of the first tokens.
type nGramTable struct {
	entries []int64
	n       int
	firsts  *integerKeys
	starts  []int // the first entry with each of those, and then the number of entries
}

// CanCountNGrams reports whether a node has int64 tokens, and a constant table whose columns exist.
func CanCountNGrams(op ops.CountNGrams, n *ir.Node) bool {
	if n.Inputs[0].Type != tensor.Int64 || n.Inputs[1].Const == nil {
		return false
	}
	for entry := range slices.Chunk(ir.Elements[int64](n.Inputs[1].Const), n.Inputs[1].Dim(1)) {
		if column := entry[len(entry)-1]; column < 0 || column >= int64(op.Columns) {
			return false
		}
	}
	return true
}

func newNGramTable(table *tensor.Tensor) *nGramTable {
	t := &nGramTable{entries: slices.Clone(ir.Elements[int64](table)), n: table.Shape()[1] - 1}
	var firsts []int64
	for i := range table.Shape()[0] {
		if first := t.entry(i)[0]; i == 0 || first != firsts[len(firsts)-1] {
			firsts, t.starts = pages.Append(firsts, first), pages.Append(t.starts, i)
		}
	}
	t.firsts, t.starts = newIntegerKeys(firsts), pages.Append(t.starts, table.Shape()[0])
	return t
}

func (t *nGramTable) entry(i int) []int64 { return t.entries[i*(t.n+1):][:t.n+1] }

// search returns the entry, from low up to high, whose later tokens are those a stride apart, or nil.
func (t *nGramTable) search(low, high int, tokens []int64, stride int) []int64 {
	for i := 1; i < t.n && low < high; i++ {
		token, first := tokens[i*stride], low
		if high-low > 1 {
			low += sort.Search(high-low, func(j int) bool { return t.entry(first + j)[i] >= token })
			high = first + sort.Search(high-first, func(j int) bool { return t.entry(first + j)[i] > token })
		} else if t.entry(low)[i] != token {
			return nil
		}
	}
	if low == high {
		return nil
	}
	return t.entry(low)
}

// nGramBatch is how many first tokens are looked up at once.
const nGramBatch = 256

type nGramTask struct {
	*nGramTable
	op          ops.CountNGrams
	tokens, out backend.Operand
	tiles       int
}

// CountNGrams prepares an ops.CountNGrams that CanCountNGrams.
func CountNGrams(e *task.Engine, n *ir.Node) backend.Operator {
	op, table := n.Op.(ops.CountNGrams), newNGramTable(n.Inputs[1].Const)
	return backend.Operator{Plan: func(b backend.Builder, in, out []backend.Operand) error {
		length := in[0].Shape.Dim(-1)
		if float64(length)*float64(op.Strides(table.n, length)) > longestCountedRow {
			return e.PlanReference(b, op, in, out[0])
		}
		t := &nGramTask{nGramTable: table, op: op, tokens: in[0], out: out[0]}
		t.tiles = scalarTiles(e, op.Flops(backend.Infos(in), out[0].Shape), out[0].Shape.Len()/op.Columns)
		b.Emit("n-grams", &task.Step{Task: t, Tiles: t.tiles, Scratch: wideScratchSize(nGramBatch), Scalar: true})
		return nil
	}}
}

func (t *nGramTask) Tile(w *task.Worker, tile int) {
	tokens, out, length := task.Elements[int64](w, t.tokens), task.Elements[float32](w, t.out), t.tokens.Shape.Dim(-1)
	for row, end := task.Span(len(out)/t.op.Columns, t.tiles, tile); row < end; row++ {
		t.count(w, out[row*t.op.Columns:][:t.op.Columns], tokens[row*length:][:length])
	}
}

func (t *nGramTask) count(w *task.Worker, counts []float32, tokens []int64) {
	clear(counts)
	for first := 0; first < len(tokens); first += nGramBatch {
		positions := kernel.As[int64](w.Scratch)[:min(nGramBatch, len(tokens)-first)]
		t.firsts.find(positions, tokens[first:][:len(positions)])
		for stride := 1; stride <= t.op.Strides(t.n, len(tokens)-first); stride++ {
			if w.Cancelled() {
				return
			}
			t.countAtStride(counts, tokens[first:], positions, stride)
		}
	}
}

// countAtStride counts the n-grams whose first tokens have some positions in the index.
func (t *nGramTable) countAtStride(counts []float32, tokens, positions []int64, stride int) {
	for i, position := range positions[:min(len(positions), len(tokens)-(t.n-1)*stride)] {
		if int(position) == len(t.starts)-1 {
			continue
		}
		if entry := t.search(t.starts[position], t.starts[position+1], tokens[i:], stride); entry != nil {
			counts[entry[t.n]]++
		}
	}
}
