package passes

import (
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
)

// The rules of this file move an element-wise function before the reshapes that follow a product, where it can become its
// epilogue.

// hoistOverReshape is for a function of one value and scalars.
// Exporters scale queries and keys only after splitting them into heads.
func hoistOverReshape(r *rewriter, op ir.Op, in []*ir.Value) *ir.Value {
	varying := slices.IndexFunc(in, func(v *ir.Value) bool { return v != nil && v.Const == nil })
	if _, ok := op.(ir.Map); !ok || varying < 0 || r.uses[in[varying]] != 1 {
		return nil
	}
	reshape, source, ok := producer[ops.Reshaper](in[varying])
	if !ok || r.uses[source[0]] != 1 || source[0].Node == nil {
		return nil
	}

	hoisted := slices.Clone(in)
	for i, v := range in {
		if _, ok := broadcastScalar(v, source[0]); i != varying && (!ok || v.Rank() > in[varying].Rank()) {
			return nil
		}
	}
	hoisted[varying] = source[0]
	return r.add(reshape, append([]*ir.Value{r.add(op, hoisted...)}, source[1:]...)...)
}

// hoistSum is for the sum with a residual or a mask, where the shapes are fixed. The other term is reshaped to match.
func hoistSum(r *rewriter, op ir.Op, in []*ir.Value) *ir.Value {
	if !isFunc(op, ir.Add) {
		return nil
	}
	for i, v := range in {
		source := productBehind(r, v)
		if source == nil {
			continue
		}
		if shape, ok := shapeBeforeReshape(in[1-i], v.Shape, source.Shape); ok {
			sum := r.emit(op, source, r.reshape(in[1-i], shape))
			return r.reshape(sum, v.Shape)
		}
	}
	return nil
}

// cancelReshapes removes those that together give a value its own shape back, as they do once a sum has left them.
func cancelReshapes(r *rewriter, op ir.Op, in []*ir.Value) *ir.Value {
	if _, ok := op.(ops.Reshaper); !ok {
		return nil
	}
	out, _ := op.Infer(infos(in))
	for source := reshapedFrom(in[0]); source != nil && !out[0].Unranked; source = reshapedFrom(source) {
		if slices.Equal(source.Shape, out[0].Shape) {
			return source
		}
	}
	return nil
}

// reshape gives a value a fixed shape.
func (r *rewriter) reshape(v *ir.Value, shape ir.Shape) *ir.Value {
	if source := reshapedFrom(v); source != nil {
		return r.reshape(source, shape)
	}
	if slices.Equal(v.Shape, shape) {
		return v
	}
	return r.emit(ops.Reshape{AllowZero: true}, v, ir.Ints(shape...))
}

// reshapedFrom returns the value whose elements v has in the same order, if both have fixed shapes. Otherwise it returns nil.
func reshapedFrom(v *ir.Value) *ir.Value {
	if v.Node == nil || len(v.Node.Inputs) == 0 || v.Len() <= 0 {
		return nil
	}
	source := v.Node.Inputs[0]
	switch op := v.Node.Op.(type) {
	case ops.Reshaper:
		if source.Len() == v.Len() {
			return source
		}
	case ops.Transpose:
		if source.Len() == v.Len() && ir.Dense(source.Shape).Permute(op.Resolve(source.Rank())).Contiguous(0) {
			return source
		}
	}
	return nil
}

// productBehind returns the matrix product, or its sum with a bias, that is reshaped to v and read by nothing else.
func productBehind(r *rewriter, v *ir.Value) *ir.Value {
	source := v
	for r.uses[source] <= 1 && reshapedFrom(source) != nil {
		source = reshapedFrom(source)
	}
	isProduct := func(v *ir.Value) bool {
		_, _, ok := producer[ops.MatMul](v)
		return ok
	}
	if source == v || r.uses[source] > 1 || !isProduct(source) && !slices.ContainsFunc(argumentsOf(ir.Add, source), isProduct) {
		return nil
	}
	return source
}

// shapeBeforeReshape returns the shape in which an operand that broadcasts to one shape would broadcast alike to another. It
// must have all the elements, or the two shapes differ only by axes of 1.
func shapeBeforeReshape(operand *ir.Value, after, before ir.Shape) (ir.Shape, bool) {
	if operand.Len() <= 0 || operand.Rank() > len(after) {
		return nil, false
	}
	var own, whole ir.Shape // along the axes that are not 1
	for axis, size := range after {
		length := 1
		if fromEnd := axis - len(after); -fromEnd <= operand.Rank() {
			length = operand.Dim(fromEnd)
		}
		if length != 1 && length != size {
			return nil, false
		}
		if size != 1 {
			own, whole = append(own, length), append(whole, size)
		}
	}
	if slices.Equal(own, whole) {
		return before, true
	}

	shape := slices.Clone(before)
	for axis, size := range before {
		if size == 1 {
			continue
		}
		if len(whole) == 0 || whole[0] != size {
			return nil, false
		}
		shape[axis], own, whole = own[0], own[1:], whole[1:]
	}
	return shape, true
}
