// Package indexing has the CPU's operators that use or make positions: gathers, scatters and whatever sorts.
//
//	selection.go  the runs of memory that some indices pick
//	gather.go     Gather, GatherElements and GatherND
//	scatter.go    the scatters, with their reductions
package indexing

import "github.com/anylane/anylane/internal/cpu/task"

// A local is each worker's own memory.
type local struct {
	starts [batchRuns]int
}

var locals = task.NewLocal[local]()
