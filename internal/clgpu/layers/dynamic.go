package layers

import (
	"fmt"
	"iter"
	"math"

	"github.com/anylane/anylane/internal/clgpu/clruntime"
	"github.com/anylane/anylane/internal/clgpu/gemm"
	"github.com/anylane/anylane/internal/clgpu/kernels"
	"github.com/anylane/anylane/internal/ir"
)

// A node whose shapes vary builds, in its first run, every program that other shapes could lead to. Those are few, since a
// program depends on a class of sizes and never on a size.

// A shapeRange says how the sizes of a product can change. The zero value is for fixed shapes.
type shapeRange struct {
	// minRows is the fewest rows that it can have, and minWidth the fewest in a line of an image.
	minRows, minWidth                      int
	batchVaries, channelsVary, columnsVary bool
}

func (r shapeRange) varies() bool { return r.minRows > 0 }

// convRange returns the range of a convolution, given its weights and what is known of its result.
func convRange(n *ir.Node, weights, result ir.Info) shapeRange {
	if !clruntime.ShapesVary(n) {
		return shapeRange{}
	}
	r := shapeRange{
		minRows: 1, minWidth: max(result.Dim(-2), 1),
		channelsVary: weights.Dim(-1) == ir.Unknown, columnsVary: weights.Dim(0) == ir.Unknown,
	}
	for axis := range result.Rank() - 1 {
		r.minRows *= max(result.Dim(axis), 1)
	}
	return r
}

// matMulRange returns the range of a matrix product, given what is known of its sizes.
func matMulRange(n *ir.Node, rows, channels, columns int) shapeRange {
	if !clruntime.ShapesVary(n) {
		return shapeRange{}
	}
	return shapeRange{
		minRows: max(rows, 1), batchVaries: true, channelsVary: channels == ir.Unknown, columnsVary: columns == ir.Unknown,
	}
}

// smallest returns a problem with the fewest rows that the node can have.
func (r shapeRange) smallest(q gemm.Problem) gemm.Problem {
	q.Rows = r.minRows
	q.Window.Axes[0].Out = min(q.Window.Axes[0].Out, r.minWidth)
	if r.batchVaries {
		q.Batch = 1
	}
	return q
}

// reachable yields the configs of those rules that some shape of a problem may take, and whether it may split them.
func (p *product) reachable(q gemm.Problem, rules iter.Seq[gemm.Rule]) iter.Seq2[gemm.Config, bool] {
	return func(yield func(gemm.Config, bool) bool) {
		smallest := p.shapes.smallest(q)
		fixedRight := !p.shapes.channelsVary && !p.shapes.columnsVary
		taken := math.MaxInt // the rows from which an earlier rule takes every problem
		for r := range rules {
			if fixedRight && !r.Suits(q) || r.Rows >= taken {
				continue
			}

			maySplit := r.Occupancy <= 50 // a split needs half the device idle
			if fixedRight {
				maySplit = maySplit && p.Family.IdleSplits(smallest, r.Config) > 1
			}
			if !yield(r.Config, maySplit) || fixedRight && p.Family.Meets(smallest, r) {
				return
			}
			if fixedRight && r.Occupancy == 0 {
				taken = r.Rows
			}
		}
	}
}

// channelClass returns the macros, for whole quads of channels and for those left over, that gemm_direct.cl and
// gemm_int8.cl read.
func (r shapeRange) channelClass(channels int, padded bool) string {
	switch {
	case r.channelsVary && padded:
		return "WHOLE_QUADS=(channels>3) REMAINDER=0"
	case r.channelsVary:
		return "WHOLE_QUADS=(channels>3) REMAINDER=(channels&3)"
	}
	return fmt.Sprintf("WHOLE_QUADS=%d REMAINDER=%d", kernels.Flag(channels >= 4), channels%4)
}
