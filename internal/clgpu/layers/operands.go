package layers

import (
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/clgpu/clruntime"
	"github.com/anylane/anylane/internal/clgpu/elementwise"
	"github.com/anylane/anylane/internal/clgpu/kernels"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// optional returns an input that may be left out.
func optional(in []backend.Operand, i int) backend.Operand {
	if i >= len(in) {
		return backend.Operand{}
	}
	return in[i]
}

// isGiven reports whether an input has not been left out.
func isGiven(o backend.Operand) bool { return o.Type != 0 }

// wordsOf returns how many words AsWords makes of each element.
func wordsOf(o backend.Operand) int { return max(o.Type.Bits()/32, 1) }

// addOperands adds an INPUT or an OUTPUT for each operand.
func addOperands(l *clruntime.Launch, operands ...backend.Operand) {
	for _, o := range operands {
		l.Operand(o)
	}
}

// withRoles returns a spec that knows each operand by a letter.
func withRoles(s kernels.Spec, letters string, operands ...backend.Operand) kernels.Spec {
	for i, o := range operands {
		s = s.WithOperand(letters[i], clruntime.StorageType(o))
	}
	return s
}

// asWordsIfAlike returns operands as words if they are all stored in one type, so that a kernel moves them without conversion.
func asWordsIfAlike(operands ...backend.Operand) []backend.Operand {
	differs := func(o backend.Operand) bool { return clruntime.StorageType(o) != clruntime.StorageType(operands[0]) }
	if slices.ContainsFunc(operands, differs) {
		return operands
	}
	words := make([]backend.Operand, len(operands))
	for i, o := range operands {
		words[i] = elementwise.AsWords(o)
	}
	return words
}

// reshaped returns a dense operand in another shape.
func reshaped(o backend.Operand, shape ...int) backend.Operand {
	v := ir.Dense(shape)
	v.Offset = o.Offset
	return o.With(v)
}

// intTable returns integers as a constant of the plan.
func intTable(b backend.Builder, values []int) backend.Operand {
	table := ir.Zeros(tensor.Int32, len(values))
	for i, v := range values {
		ir.Elements[int32](table)[i] = int32(v)
	}
	return b.Constant(table)
}

// fill sets every element of an operand.
func fill(e *clruntime.Engine, b backend.Builder, dst backend.Operand, value float64) {
	element := ir.Zeros(dst.Type)
	ir.StoreFloats(element, []float64{value})
	src := b.Constant(element)
	elementwise.Copy(e, b, dst, src.With(src.Broadcast(dst.Shape)))
}

// float32Temporary is a temporary that no copy turns into halves.
func float32Temporary(e *clruntime.Engine, b backend.Builder, shape ir.Shape) backend.Operand {
	o := b.Temporary(tensor.Float32, shape)
	e.ChooseStorage(o, false)
	return o
}

// is16BitFloat reports whether an operand has elements, and stores them as float16 or bfloat16.
func is16BitFloat(o backend.Operand) bool {
	return o.Buffer != nil && ir.Is16BitFloat(clruntime.StorageType(o))
}

// A planFunc emits the launches of a node.
type planFunc = func(e *clruntime.Engine, b backend.Builder, in, out []backend.Operand) error

// inFloat32 returns a plan for a kernel whose floating-point operands must be stored in 32 bits. It copies those that are not.
func inFloat32(plan planFunc) planFunc {
	return func(e *clruntime.Engine, b backend.Builder, in, out []backend.Operand) error {
		wideIn, wideOut := slices.Clone(in), slices.Clone(out)
		for i, o := range in {
			if is16BitFloat(o) {
				wideIn[i] = float32Temporary(e, b, o.Shape)
				elementwise.Copy(e, b, wideIn[i], o)
			}
		}
		for i, o := range out {
			e.ChooseStorage(o, false)
			if is16BitFloat(o) {
				wideOut[i] = float32Temporary(e, b, o.Shape)
			}
		}

		if err := plan(e, b, wideIn, wideOut); err != nil {
			return err
		}
		for i, o := range out {
			if is16BitFloat(o) {
				elementwise.Copy(e, b, o, wideOut[i])
			}
		}
		return nil
	}
}

// withDenseOperands returns the preparer of a node that has nothing to prepare, and whose operands are all dense.
func withDenseOperands(plan planFunc) clruntime.Preparer {
	return clruntime.Stateless(backend.Operator{}, plan)
}
