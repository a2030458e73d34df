package gemm

import (
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/elementwise"
	"github.com/anylane/anylane/internal/cpu/kernel/matrix"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
)

// An Input is a stack of left operands, A. Its views count elements of the type that the kernel reads.
type Input struct {
	Buffer *backend.Buffer
	Stack  ir.View // where each matrix starts
	Rows   ir.View // where each of its rows starts, from there
	// Reuse is how many rows read each element, as the windows of a convolution do. It may be 0 for 1.
	Reuse float64
}

// locateRows points the call at the rows of a block.
func (p *Product) locateRows(w *task.Worker, own *local, b task.Block) {
	in, c, size := &p.Input, &own.call, p.Kernel.A.Size()
	if p.Kernel.C == matrix.I32 {
		c.A = w.BytesWithSlack(in.Buffer)
	} else {
		c.A = w.Bytes(in.Buffer)
	}

	base, rank := in.Stack.OffsetOf(b.Matrix, len(in.Stack.Shape)), len(in.Rows.Shape)
	origin := 4 * w.Origin(in.Buffer)
	length, stride := in.Rows.Shape[rank-1], in.Rows.Strides[rank-1]
	if b.Row%length+b.Rows <= length {
		c.A = c.A[size*(base+in.Rows.OffsetOf(b.Row, rank))-origin:]
		c.SetEvenRows(b.Rows, size*stride)
		return
	}

	c.Starts = own.starts[:b.Rows]
	for row, starts := b.Row, c.Starts; len(starts) > 0; {
		first, count := base+in.Rows.OffsetOf(row, rank), min(len(starts), length-row%length)
		for i := range starts[:count] {
			starts[i] = size*(first+i*stride) - origin
		}
		row, starts = row+count, starts[count:]
	}
}

// RightMatrices returns the right operand of an ops.MatMul as a stack of matrices.
func RightMatrices(v ir.View) ir.View {
	if len(v.Shape) == 1 {
		return v.Unsqueeze(1)
	}
	return v
}

// The two ways to see an ops.MatMul, as indices of its reshapers.
const (
	tall    = iota // with one matrix on the right, the rows of all those on the left make one product
	batched        // each is a product of its own
)

// MatMulReshapers returns the elementwise.Anchor.Reshapers of an ops.MatMul.
func MatMulReshapers(left, right ir.View) []elementwise.Reshaper {
	asBatch := func(v ir.View) (ir.View, bool) {
		_, _, v = ops.MatMul{}.Matrices(left, right, v)
		return v, true
	}
	asOne := func(v ir.View) (ir.View, bool) {
		v, _ = asBatch(v)
		v, ok := elementwise.AsMatrix(v)
		return v, ok && right.Shape[:max(0, len(right.Shape)-2)].Len() == 1
	}
	return []elementwise.Reshaper{tall: asOne, batched: asBatch}
}

// MatMulInput returns the left operand of an ops.MatMul, for one of its reshapers.
func MatMulInput(left backend.Operand, right ir.View, out ir.Shape, reshaper int) Input {
	a, _, _ := ops.MatMul{}.Matrices(left.View, right, ir.Dense(out))
	rank := len(a.Shape)
	if a.Shape[rank-1] == 0 { // there is no memory to step through
		a.Strides = make([]int, rank)
	}

	outer := 0
	if reshaper == batched {
		outer = rank - 2
	}
	return Input{
		Buffer: left.Buffer,
		Stack:  ir.View{Shape: a.Shape[:outer], Strides: a.Strides[:outer], Offset: a.Offset},
		Rows:   ir.View{Shape: a.Shape[outer : rank-1], Strides: a.Strides[outer : rank-1]},
	}
}

// MostDepthwiseTaps bounds the window of a depthwise convolution or a pool. A larger one runs another way.
const MostDepthwiseTaps = 1024

// IsDepthwise reports whether each channel has one filter to itself, of a size that the depthwise kernels take.
func IsDepthwise(op ops.Conv, weights ir.Shape) bool {
	return op.Groups > 1 && weights[0] == op.Groups && weights.Dim(-1) == 1 &&
		len(weights.Spatial()) <= 3 && weights[1:].Len() <= MostDepthwiseTaps
}

// ConvMatrices returns dense weights as the right operand of each group, or for a depthwise convolution as one matrix with
// a row for each tap.
func ConvMatrices(op ops.Conv, weights ir.View) ir.View {
	if IsDepthwise(op, weights.Shape) {
		depth := weights.Shape[1:].Len()
		return ir.View{Shape: ir.Shape{depth, op.Groups}, Strides: []int{1, depth}, Offset: weights.Offset}
	}
	return GroupMatrices(op, weights)
}

// GroupMatrices returns dense weights as the right operand of each group.
func GroupMatrices(op ops.Conv, weights ir.View) ir.View {
	filters, depth := weights.Shape[0]/op.Groups, weights.Shape[1:].Len()
	return ir.View{
		Shape: ir.Shape{op.Groups, depth, filters}, Strides: []int{filters * depth, 1, depth}, Offset: weights.Offset,
	}
}

// ByGroup returns the reshaper that sees the result of a convolution as a matrix for each group.
func ByGroup(groups int) elementwise.Reshaper {
	return func(v ir.View) (ir.View, bool) {
		v, ok := elementwise.AsMatrix(v)
		filters := v.Shape[1] / groups
		v.Shape = ir.Shape{groups, v.Shape[0], filters}
		v.Strides = []int{filters * v.Strides[1], v.Strides[0], v.Strides[1]}
		return v, ok
	}
}

// ConvInput returns the windows of an image that needs no padding, as the rows of a matrix for each group. The view says
// where each tap of a window is, from its first.
func ConvInput(x backend.Operand, axes []ops.WindowAxis, groups int) (in Input, window ir.View) {
	last := len(x.Shape) - 1
	in = Input{
		Buffer: x.Buffer,
		Stack:  ir.View{Shape: ir.Shape{groups}, Strides: []int{x.Shape[last] / groups}, Offset: x.Offset},
		Rows:   ir.View{Shape: slices.Clone(x.Shape[:last]), Strides: slices.Clone(x.Strides[:last])},
	}
	in.Reuse = 1
	window = ir.View{Shape: make(ir.Shape, len(axes), last), Strides: make([]int, len(axes), last)}
	for i, s := range axes {
		if s.Dilation == 1 { // dilated windows overlap only with distant ones
			in.Reuse *= max(1, float64(s.Size)/float64(s.Stride))
		}
		in.Rows.Shape[1+i], in.Rows.Strides[1+i] = s.Out, s.Stride*x.Strides[1+i]
		window.Shape[i], window.Strides[i] = s.Size, s.Dilation*x.Strides[1+i]
	}
	return in, window
}
