package layers

import (
	"fmt"
	"math"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/clgpu/clruntime"
	"github.com/anylane/anylane/internal/clgpu/elementwise"
	"github.com/anylane/anylane/internal/clgpu/kernels"
	"github.com/anylane/anylane/internal/clgpu/strided"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// A work-item of merge_runs.cl searches each other run of its merge. Short runs take so few probes that it pays to save
// launches by merging more of them.
const (
	maxShortRun  = 8
	shortRunWays = 32
	longRunWays  = 8
)

// infinityBits has the leading bits of each floating-point type's infinity, at the top of a word.
var infinityBits = map[tensor.Type]int{
	tensor.Float16: 0x7C000000, tensor.BFloat16: 0x7F800000, tensor.Float32: 0x7F800000, tensor.Float64: 0x7FF00000,
}

// addEncoding adds the encoding of order_key.cl.
func addEncoding(l *clruntime.Launch, o backend.Operand) {
	t := clruntime.StorageType(o)
	l.Vector(math.MinInt32*kernels.Flag(ir.IsSigned(t)), infinityBits[t])
}

// wordsSpec returns the spec of a kernel whose keys or elements have one or two words.
func wordsSpec(kernel string, words int) kernels.Spec {
	return kernels.Spec{Kernel: kernel, Defines: fmt.Sprint("WORDS=", words)}
}

// newEntries returns memory for lines of sort_entry.cl's entries.
func newEntries(b backend.Builder, lines, length, words int) backend.Operand {
	return b.Temporary(tensor.Uint32, ir.Shape{lines, length, 2 * words})
}

// sortEntries returns the first k entries of each line, in order. It overwrites its input. Every pass drops what cannot be
// among those, so that a small k takes linear work.
func sortEntries(e *clruntime.Engine, b backend.Builder, entries backend.Operand, k int) backend.Operand {
	lines, length, words := entries.Shape[0], entries.Shape[1], entries.Shape[2]/2
	var spare backend.Operand
	for run := 1; run < length; {
		ways := longRunWays
		if run <= maxShortRun {
			ways = shortRunWays
		}
		joined := int(min(int64(run)*int64(ways), int64(length)))
		mergedRun := min(joined, k)
		mergedLength := length/joined*mergedRun + min(length%joined, k)
		if spare.Buffer == nil {
			spare = newEntries(b, lines, mergedLength, words)
		}

		l := e.NewGridLaunch(wordsSpec("merge_runs", words), length, lines, 1)
		l.Ints(run, ways, mergedRun, mergedLength)
		addOperands(l, entries, spare)
		b.Emit("merge", l)
		entries, spare = spare, entries
		run, length = mergedRun, mergedLength
	}
	return entries
}

// prebuildMerge has a launch build the program of sortEntries, which a line of one entry does not need.
func prebuildMerge(e *clruntime.Engine, l *clruntime.Launch, words int) {
	l.Prebuild = append(l.Prebuild, e.Program(wordsSpec("merge_runs", words)))
}

// LowerTopK lowers a selection among elements of any type.
func LowerTopK(op ops.TopK) clruntime.Preparer {
	return withDenseOperands(func(e *clruntime.Engine, b backend.Builder, in, out []backend.Operand) error {
		x, y := in[0], out[0]
		outer, length, inner := strided.SplitAtAxis(x.Shape, op.Axis)
		_, k, _ := strided.SplitAtAxis(y.Shape, op.Axis)
		words := wordsOf(x)
		e.ChooseStorage(y, clruntime.IsHalf(x))

		entries, bits := newEntries(b, outer*inner, length, words), elementwise.AsWords(x)
		l := e.NewGridLaunch(withRoles(wordsSpec("sort_keys", words), "X", bits), length, inner, outer)
		addEncoding(l, x)
		l.Ints(-kernels.Flag(!op.Smallest))
		addOperands(l, bits, entries)
		prebuildMerge(e, l, words)
		b.Emit("sort_keys", l)

		entries = sortEntries(e, b, entries, k)

		moved := asWordsIfAlike(x, y)
		l = e.NewGridLaunch(withRoles(wordsSpec("top_k", words), "XY", moved...), k, inner, outer)
		l.Ints(length)
		addOperands(l, entries, moved[0], moved[1], elementwise.AsWords(out[1]))
		b.Emit("top_k", l)
		return nil
	})
}

// LowerFind lowers a search among keys of any type.
func LowerFind() clruntime.Preparer {
	return withDenseOperands(inFloat32(func(e *clruntime.Engine, b backend.Builder, in, out []backend.Operand) error {
		x, keys := elementwise.AsWords(in[0]), elementwise.AsWords(in[1])
		l := e.NewLaunch(withRoles(wordsSpec("find", wordsOf(in[0])), "X", x), in[0].Shape.Len())
		l.Ints(in[1].Shape.Len())
		addEncoding(l, in[0])
		addOperands(l, x, keys, elementwise.AsWords(out[0]))
		b.Emit("find", l)
		return nil
	}))
}
