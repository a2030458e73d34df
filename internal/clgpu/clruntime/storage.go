package clruntime

import (
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/tensor"
)

// Below precision f32, the float32 values that a network's layers pass to each other are kept as halves. Inputs,
// outputs, sums along an axis, and whatever is computed from a value or a constant that half may not hold, are not.
// Nor is what might underflow, which depends on its readers: the planner finds that, and calls PrepareWide.

// StorageType returns the type of an operand's elements in memory.
func StorageType(o backend.Operand) tensor.Type {
	if o.Type == tensor.Float32 && o.Buffer != nil && o.Buffer.StorageType == tensor.Float16 {
		return tensor.Float16
	}
	return o.Type
}

// IsHalf reports whether an operand is stored as halves.
func IsHalf(o backend.Operand) bool { return StorageType(o) == tensor.Float16 }

// ChooseStorage decides how an output is kept, unless an earlier step has written to its buffer. One that is only
// part of a concatenation or a pad keeps its width, since half may not hold the parts that are still to come.
func (e *Engine) ChooseStorage(out backend.Operand, mayBeHalf bool) {
	buffer := out.Buffer
	if buffer == nil || buffer.Space != backend.InArena || buffer.StorageType != 0 {
		return
	}
	buffer.StorageType = out.Type
	if mayBeHalf && out.Type == tensor.Float32 && e.Precision != backend.F32 && out.Shape.Len() == buffer.Size/4 {
		buffer.StorageType = tensor.Float16
		buffer.Size = buffer.Size / 2
	}
}
