// Package classical has the CPU's operators for classical machine learning.
//
//	trees.go       tree ensembles: the choice of a method for each tree, and the step that runs them
//	cuts.go        every kind of split as cuts of the integers that features become
//	bitvectors.go  the method for small trees, which intersects bit vectors
//	walk.go        the method for any tree, which walks eight paths at once
//	coupling.go    the coupling of pairwise probabilities
//	find.go        the search of a table of keys
//	ngrams.go      counts of n-grams
package classical

import (
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/cpu/task"
)

type float interface{ float32 | float64 }

// scalarTiles returns into how many tiles, up to most, to cut work that uses no vectors.
func scalarTiles(e *task.Engine, operations float64, most int) int {
	return e.CountComputeBoundTiles(operations*float64(e.Vector.Lanes), most)
}

// A wideScratch hands out a worker's scratch as elements of 64 bits.
type wideScratch []float32

// wideScratchSize returns the float32 of scratch for so many such elements.
func wideScratchSize(elements int) int { return 2 * elements }

func take[T uint64 | float64](s *wideScratch, elements int) []T {
	taken := (*s)[:wideScratchSize(elements)]
	*s = (*s)[len(taken):]
	return kernel.As[T](taken)
}
