package layers

import (
	"fmt"

	"github.com/anylane/anylane/internal/clgpu/clruntime"
	"github.com/anylane/anylane/internal/clgpu/intmath"
	"github.com/anylane/anylane/internal/clgpu/kernels"
	"github.com/anylane/anylane/tensor"
)

// The kernels that include group_reduce.cl see a tensor as [outer, length, inner], and reduce each line along the
// middle axis. A power of two of a work-group's items shares each line, and combines its results by a tree in local
// memory.

const (
	// minElementsPerItem is the fewest elements for which a work-item shares in a line, since each doubling costs a
	// barrier.
	minElementsPerItem = 4
	// minAdjacentLines is how many neighbouring lines a group keeps, so that it reads at least 32 bytes together.
	minAdjacentLines = 8
)

// accumulatorDefines returns the definitions with which group_reduce.cl reduces values of type t.
func accumulatorDefines(t tensor.Type) string {
	return fmt.Sprintf("VALUE=%s WRAPPING=%s", kernels.ValueType(t), kernels.WrappingType(t))
}

// pairAccumulatorDefines is accumulatorDefines for the two sums of average.cl.
const pairAccumulatorDefines = "VALUE=float2 WRAPPING=float2"

// groupReduction starts the launch of a kernel that includes group_reduce.cl, in which the items of a line reduce share
// elements of it. It passes the first four arguments.
func groupReduction(
	e *clruntime.Engine, s kernels.Spec, values string, lines, length, share, inner int,
) *clruntime.Launch {
	s.Defines += fmt.Sprintf(" GROUP=%d %s", e.Family.GroupSize, values)
	size := min(e.Family.GroupSize/min(inner, minAdjacentLines), share/minElementsPerItem)
	if inner > 1 {
		size = min(size, intmath.CeilDiv(e.Family.SaturatingItems, lines))
	}
	size = intmath.FloorPowerOfTwo(size)
	l := e.NewLaunch(s, lines)
	l.GlobalSize[0] = lines * size
	l.Ints(length, inner, size)
	return l
}
