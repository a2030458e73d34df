package opencl

import "testing"

func TestKernelRuns(t *testing.T) {
	onEachRuntime(t, func(_ *testing.T, b bench) { b.computes() })
}
