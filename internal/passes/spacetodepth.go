package passes

import (
	"math"
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
)

// mostImageChannels is the most channels of an image. With more, a 3×3 filter is worth keeping for Winograd's method.
const mostImageChannels = 4

// Models take every second or fourth row and column, with a slice for each axis. These keep the search short.
const (
	mostPhases = 64
	mostSlices = 8
)

// foldSpaceToDepth lets a convolution read an image itself, where it reads a concatenation of all the slices that
// take every n-th row and column. Its filters, strides and pads grow n times, and nothing is copied. YOLOv5's Focus
// layer is an example.
func foldSpaceToDepth(r *rewriter, op ir.Op, in []*ir.Value) *ir.Value {
	conv, ok := op.(ops.Conv)
	if !ok || in[0].Rank() != 4 || in[1].Const == nil {
		return nil
	}
	isDilated := slices.ContainsFunc(conv.Dilations, func(d int) bool { return d != 1 })
	if isDilated || conv.Groups != 1 || conv.AutoPad != ops.ExplicitPads || conv.CeilMode {
		return nil
	}

	x, order := in[0], ir.Iota(4)
	if transpose, behind, ok := producer[ops.Transpose](x); ok {
		x, order = behind[0], transpose.Resolve(4)
	}
	concat, parts, ok := producer[ops.Concat](x)
	n := int(math.Sqrt(float64(len(parts))))
	axis, _ := ir.NormaliseAxis(concat.Axis, 4)
	joinsChannels := ok && axis == order[3]
	if !joinsChannels || n < 2 || n*n != len(parts) || n*n > mostPhases {
		return nil
	}

	image, _ := traceSlices(parts[0])
	var phases []int
	for _, part := range parts {
		phases = append(phases, phaseOf(part, image, order, n))
	}
	if !slices.Equal(slices.Sorted(slices.Values(phases)), ir.Iota(n*n)) {
		return nil
	}

	// The channels of each phase become taps of a kernel that is n times as high and as wide.
	filters, height, width, planes := in[1].Dim(0), in[1].Dim(1), in[1].Dim(2), image.Dim(order[3])
	w := r.add(ops.Reshape{}, in[1], ir.Ints(filters, height, width, n*n, planes))
	w = r.add(ops.Gather{Axis: 3}, w, ir.Ints(ir.InversePermutation(phases)...))
	w = r.add(ops.Reshape{}, w, ir.Ints(filters, height, width, n, n, planes))
	w = r.add(ops.Transpose{Perm: []int{0, 1, 3, 2, 4, 5}}, w)
	w = r.add(ops.Reshape{}, w, ir.Ints(filters, height*n, width*n, planes))

	grown := ops.Conv{Window: ops.Window{Strides: []int{n, n}, Pads: make([]int, 4)}, Groups: 1}
	for i, stride := range conv.Strides {
		grown.Strides[i] *= stride
	}
	for i, pad := range conv.Pads {
		grown.Pads[i] = n * pad
	}
	if !slices.IsSorted(order) {
		image = r.add(ops.Transpose{Perm: order}, image)
	}
	return r.add(grown, image, w, input(in, 2))
}

// traceSlices returns the value of which v is a slice, up to mostSlices times over, and the slices from the first on.
func traceSlices(v *ir.Value) (whole *ir.Value, chain []*ir.Node) {
	for len(chain) < mostSlices {
		_, in, ok := producer[ops.Slice](v)
		if !ok {
			break
		}
		chain = slices.Insert(chain, 0, v.Node)
		v = in[0]
	}
	return v, chain
}

// phaseOf returns n·row + column if a value is every n-th row and column of an image from those on, and otherwise -1.
// The order of the axes makes both channels-last.
func phaseOf(v, image *ir.Value, order []int, n int) int {
	whole, chain := traceSlices(v)
	if whole != image || image.Rank() != 4 || v.Rank() != 4 {
		return -1
	}
	shape := slices.Clone(image.Shape)
	if shape[order[0]] == ir.Unknown {
		shape[order[0]] = 1
	}
	if slices.Min(shape) < 1 || shape[order[3]] > mostImageChannels ||
		shape[order[1]]%n != 0 || shape[order[2]]%n != 0 {
		return -1
	}

	all := ir.Dense(shape)
	view := all
	for _, cut := range chain {
		if slices.ContainsFunc(cut.Inputs[1:], func(v *ir.Value) bool { return v != nil && v.Const == nil }) {
			return -1
		}
		view, _ = ops.Slice{}.View(view, cut.Infos(), nil)
	}

	for phase := range n * n {
		want := all.Slice(order[1], phase/n, shape[order[1]]/n, n).Slice(order[2], phase%n, shape[order[2]]/n, n)
		if slices.Equal(view.Shape, want.Shape) && view.Same(want) {
			return phase
		}
	}
	return -1
}
