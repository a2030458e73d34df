package passes

import "github.com/anylane/anylane/internal/ir"

// producer returns the op that makes v and its inputs, if it is a T.
func producer[T ir.Op](v *ir.Value) (op T, in []*ir.Value, ok bool) {
	if v == nil || v.Node == nil {
		return op, nil, false
	}
	if op, ok = v.Node.Op.(T); !ok {
		return op, nil, false
	}
	return op, v.Node.Inputs, true
}

// argumentsOf returns the arguments of f if v is its result, and otherwise nil.
func argumentsOf(f ir.Func, v *ir.Value) []*ir.Value {
	if m, in, ok := producer[ir.Map](v); ok && m.Func == f {
		return in
	}
	return nil
}

// isFunc reports whether op is the element-wise function f.
func isFunc(op ir.Op, f ir.Func) bool {
	m, ok := op.(ir.Map)
	return ok && m.Func == f
}

// broadcastScalar returns the element of a constant that has just one and cannot change the shape of x by broadcasting.
// If the rank of x is unknown, only a constant of rank 0 is sure not to.
func broadcastScalar(v, x *ir.Value) (float64, bool) {
	if v == nil || v.Const == nil || v.Len() != 1 || v.Rank() > max(x.Rank(), 0) {
		return 0, false
	}
	return ir.ToFloat64(v.Const)[0], true
}

// soleElement returns the element of a constant that has just one.
func soleElement(v *ir.Value) (float64, bool) {
	if v == nil || v.Const == nil || v.Len() != 1 {
		return 0, false
	}
	return ir.ToFloat64(v.Const)[0], true
}

// isScalarEqualTo reports whether v is the constant want, and broadcasting it leaves the shape of x as it is.
func isScalarEqualTo(v, x *ir.Value, want float64) bool {
	got, ok := broadcastScalar(v, x)
	return ok && got == want
}

// isLastAxis reports whether an axis is known to be the last of v.
func isLastAxis(axis int64, v *ir.Value) bool {
	return axis == -1 || !v.Unranked && axis == int64(v.Rank()-1)
}

// constantLast orders the two arguments of a commutative function so that a constant comes second.
func constantLast(in []*ir.Value) (x, c *ir.Value) {
	if in[0].Const != nil {
		return in[1], in[0]
	}
	return in[0], in[1]
}

// perChannel returns the elements of a constant that varies only along the last axis of x, one for each channel.
// A single element is repeated for every channel.
func perChannel(v, x *ir.Value) ([]float64, bool) {
	channels := x.Dim(-1)
	if v.Const == nil || channels == ir.Unknown || v.Rank() > x.Rank() {
		return nil, false
	}
	if v.Len() != 1 && (v.Len() != channels || v.Dim(-1) != channels) {
		return nil, false
	}
	given, all := ir.ToFloat64(v.Const), make([]float64, channels)
	for i := range all {
		all[i] = given[i%len(given)]
	}
	return all, true
}

// input returns in[i], or nil when the list is shorter.
func input(in []*ir.Value, i int) *ir.Value { return (&ir.Node{Inputs: in}).Input(i) }

func infos(in []*ir.Value) []ir.Info { return (&ir.Node{Inputs: in}).Infos() }
