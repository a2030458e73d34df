//go:build !noasm

package isa

import "testing"

// This is the way of kernels before 4.11, but it works on any.
func TestTheListOfCoresIsReadOnce(t *testing.T) {
	if got := listedPipeline(); got >= NumPipelines {
		t.Errorf("got pipeline %d", got)
	}
	if allocations := testing.AllocsPerRun(10_000, func() { listedPipeline() }); allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}
