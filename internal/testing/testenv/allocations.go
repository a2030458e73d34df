package testenv

import (
	"math"
	"testing"
)

// WarmAllocations returns the fewest allocations that a run makes. Go counts those of the whole process, in which the timers of
// earlier tests' models fire for a second more, so that a slow run may take many tries.
func WarmAllocations(run func()) float64 {
	fewest := math.Inf(1)
	for try := 0; try < 100 && fewest > 0; try++ {
		fewest = min(fewest, testing.AllocsPerRun(1, run))
	}
	return fewest
}
