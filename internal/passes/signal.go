package passes

import (
	"math"
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
)

// recogniseFrames turns a Gather of evenly spaced runs into ops.Frames, which is a view. Exporters write TensorFlow's
// signal.frame and PyTorch's unfold as such a Gather.
func recogniseFrames(r *rewriter, op ir.Op, in []*ir.Value) *ir.Value {
	gather, ok := op.(ops.Gather)
	if !ok || in[0].Const != nil || in[0].Unranked {
		return nil
	}
	x, indices := in[0], in[1]
	if indices.Rank() != 2 || slices.Min(indices.Shape) < 2 {
		return nil
	}

	// Indices that are a column plus a row are too many to have been folded.
	terms := argumentsOf(ir.Add, indices)
	if terms == nil {
		terms = []*ir.Value{indices}
	}
	var first, step, spacing int64
	for _, term := range terms {
		g, ok := asGrid(term)
		if !ok {
			return nil
		}
		first, step, spacing = first+g.first, step+g.down, spacing+g.across
	}

	axis, _ := ir.NormaliseAxis(gather.Axis, x.Rank())
	length := indices.Shape[1]
	end := first + step*int64(indices.Shape[0]-1) + int64(length)
	if step < 1 || spacing != 1 || end > int64(min(x.Shape[axis], math.MaxInt32)) {
		return nil
	}
	x = r.add(ops.Slice{}, x, ir.Ints(first), ir.Ints(end), ir.Ints(axis))
	return r.add(ops.Frames{Axis: axis}, x, ir.Ints(length), ir.Ints(step))
}

// A grid is a matrix of integers that change evenly along both axes.
type grid struct{ first, down, across int64 }

// asGrid is for a constant of at most two axes. It admits only elements from 0 to 2³¹, so that no sum of a few overflows.
func asGrid(v *ir.Value) (g grid, ok bool) {
	if v.Const == nil || v.Rank() == 0 {
		return g, false
	}
	elements, columns := ir.ToInt64(v.Const), v.Dim(-1)
	g.first = elements[0]
	if columns > 1 {
		g.across = elements[1] - g.first
	}
	if columns < len(elements) {
		g.down = elements[columns] - g.first
	}
	for i, e := range elements {
		if e < 0 || e > math.MaxInt32 || e != g.first+int64(i/columns)*g.down+int64(i%columns)*g.across {
			return g, false
		}
	}
	return g, true
}

// sumPairs turns a sum along a last axis of two into the sum of two slices, which joins a chain. Exporters write the power and the
// magnitude of a spectrum as such a sum, of the squares of its parts.
func sumPairs(r *rewriter, op ir.Op, in []*ir.Value) *ir.Value {
	reduce, ok := op.(ops.Reduce)
	if !ok || reduce.Kind != ops.ReduceSum || !ir.IsFloat(in[0].Type) || in[0].Rank() < 2 || in[0].Dim(-1) != 2 {
		return nil
	}
	if axes, _, _ := reduce.Axes(infos(in)); !slices.Equal(axes, []int{in[0].Rank() - 1}) {
		return nil
	}

	x, factors := in[0], argumentsOf(ir.Mul, in[0])
	isSquare := factors != nil && factors[0] == factors[1]
	if isSquare {
		x = factors[0]
	}
	term := func(i int) *ir.Value {
		part := r.add(ops.Slice{}, x, ir.Ints(i), ir.Ints(i+1), ir.Ints(-1))
		if !reduce.KeepDims {
			part = r.add(ops.Squeeze{}, part, ir.Ints(-1))
		}
		if isSquare {
			return r.apply(ir.Mul, part, part)
		}
		return part
	}
	return r.apply(ir.Add, term(0), term(1))
}

// fuseWindow joins a forward transform with the product by a window before it, so that overlapping frames are read in place.
// There may be reshapes between the two.
func (f fuser) fuseWindow(r *rewriter, op ir.Op, in []*ir.Value) *ir.Value {
	dft, ok := op.(ops.DFT)
	if !ok || dft.Inverse || in[0].Unranked {
		return nil
	}
	axis, _, _ := dft.Signal(infos(in))
	if axis == ir.Unknown {
		return nil
	}

	var reshapes []*ir.Node // last first
	product := in[0]
	for r.uses[product] == 1 {
		if _, _, isReshaped := producer[ops.Reshaper](product); !isReshaped {
			break
		}
		reshapes = append(reshapes, product.Node)
		product = product.Node.Inputs[0]
	}
	factors := argumentsOf(ir.Mul, product)
	if factors == nil || r.uses[product] != 1 {
		return nil
	}

	for i, window := range factors {
		x := factors[1-i]
		if !isWindow(window, x, in[0].Shape[axis:]) {
			continue
		}
		for _, n := range slices.Backward(reshapes) {
			x = r.emit(n.Op, append([]*ir.Value{x}, n.Inputs[1:]...)...)
		}
		fused, operands := ops.WindowedDFT{OneSided: dft.OneSided}, []*ir.Value{x, in[1], in[2], window}
		if _, err := fused.Infer(infos(operands)); err == nil && f(r.candidate(fused, operands)) {
			return r.emit(fused, operands...)
		}
	}
	return nil
}

// isWindow reports whether v is a vector along one axis of x, which a reshape to a shape with the given end makes the first
// axis of that end.
func isWindow(v, x *ir.Value, end ir.Shape) bool {
	length := end[0]
	if length < 2 || !end.Known() || v.Len() != length || x.Unranked || v.Rank() > x.Rank() {
		return false
	}
	axis := slices.Index(v.Shape, length)
	if axis < 0 {
		return false
	}
	rest := x.Shape[axis+x.Rank()-v.Rank():]
	return rest[0] == length && rest.Known() && rest.Len() == end.Len()
}
