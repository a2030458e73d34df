package passes

import (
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
	if indices.Const == nil || indices.Rank() != 2 || slices.Min(indices.Shape) < 2 {
		return nil
	}

	places, length := ir.ToInt64(indices.Const), indices.Shape[1]
	axis, _ := ir.NormaliseAxis(gather.Axis, x.Rank())
	first, last := places[0], places[len(places)-1]
	if first < 0 || places[length] <= first || places[length] > last || last >= int64(x.Shape[axis]) {
		return nil
	}
	step := places[length] - first
	for i, place := range places {
		if place != first+int64(i/length)*step+int64(i%length) {
			return nil
		}
	}

	x = r.add(ops.Slice{}, x, ir.Ints(first), ir.Ints(last+1), ir.Ints(axis))
	return r.add(ops.Frames{Axis: axis}, x, ir.Ints(length), ir.Ints(step))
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
