// Package indexing has the CPU's operators that use or make positions: gathers, scatters and whatever sorts.
//
//	selection.go  the runs of memory that some indices pick
//	gather.go     Gather, GatherElements and GatherND
//	scatter.go    the scatters, with their reductions
//	range.go      Range and BitCast
//	order.go      the keys by which elements of every type are compared
//	sort.go       sorting those keys
//	topk.go       TopK
//
// The results of the rest have sizes that depend on data, so that each is a backend.DynamicKernel:
//
//	nonzero.go      NonZero
//	unique.go       Unique
//	suppression.go  non-maximum suppression
//	dynamic.go      what they share
package indexing

import (
	"github.com/anylane/anylane/internal/cpu/kernel/vector"
	"github.com/anylane/anylane/internal/cpu/task"
)

// A local is each worker's own memory.
type local struct {
	starts [batchRuns]int
	fold   vector.FoldArgs
}

func (l *local) Forget() { l.fold.Forget() }

var locals = task.NewLocal[local]()
