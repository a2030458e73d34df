package gemm

import (
	"fmt"

	"github.com/anylane/anylane/internal/clgpu/intmath"
	"github.com/anylane/anylane/internal/clgpu/kernels"
)

// A Layout says how an operand of a product is packed, so that a kernel reads it in the order in which it lies. Its
// lines are the rows of a left operand or the columns of a right one. The zero value leaves it as it is.
//
// It is cut into blocks of Lines×Depth, padded with zeros. A row of the result holds Run neighbouring blocks for the
// start of the depth, then the same lines for the next part of the depth, and so on to its end.
type Layout struct {
	Lines int `json:"lines"`
	Depth int `json:"depth"`
	Run   int `json:"run"`
	// Deep lays a block's vectors along the depth instead of across the lines. That transposes a block of the right
	// operand, and leaves one of the left as it was.
	Deep bool `json:"deep,omitempty"`
	// Interleave takes one vector from each block of a run in turn, instead of one whole block after another.
	Interleave bool `json:"interleave,omitempty"`
	// Fragments orders the inside of a block as pack_fragments.cl describes.
	Fragments bool `json:"fragments,omitempty"`
}

// IsPacked reports whether the operand is copied into blocks.
func (k Layout) IsPacked() bool { return k.Run > 0 }

// Size returns the number of rows, and of elements in each.
func (k Layout) Size(lines, depth int) (rows, width int) {
	if k.Fragments {
		depth = intmath.RoundUp(max(depth, 1), MaxK0)
	}
	return intmath.CeilDiv(lines, k.Lines*k.Run), k.Lines * k.Run * intmath.RoundUp(max(depth, 1), k.Depth)
}

// VectorPitch returns the elements from one vector of a block to the next.
func (k Layout) VectorPitch() int {
	length := k.Lines
	if k.Deep {
		length = k.Depth
	}
	if k.Interleave {
		return length * k.Run
	}
	return length
}

// Defines returns the macros that describe the layout of an operand to packed.cl.
func (k Layout) Defines(role string) string {
	return fmt.Sprintf("%[1]s_LINES=%[2]d %[1]s_DEPTH=%[3]d %[1]s_RUN=%[4]d %[1]s_DEEP=%[5]d %[1]s_INTERLEAVE=%[6]d",
		role, k.Lines, k.Depth, k.Run, kernels.Flag(k.Deep), kernels.Flag(k.Interleave))
}

// PaddedDepth is the depth as kernels count it.
func PaddedDepth(taps, channels int) int { return taps * intmath.RoundUp(channels, 4) }
