package backend

import (
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// A Space is a kind of memory in a run.
type Space uint8

// The spaces.
const (
	InArena     Space = iota // arena number Index
	InPort                   // port number Index
	InConstants              // Program.Constants
	InWeights                // a constant of the model, from Engine.StoreConstant
	InScratch                // wherever a StepFuser keeps it
)

// A Buffer is a stretch of memory. Buffers in an arena are placed after all steps have been emitted, so a step keeps
// the pointer and reads Index and Offset when it runs.
type Buffer struct {
	Space  Space
	Index  int
	Offset int // in bytes, a multiple of Limits.Alignment
	Size   int // in bytes
	Memory Memory
	// StorageType is for an engine that keeps an arena's elements in another type than their operands say, such as
	// float16. It sets this, and lowers Size to match, when it plans the first step that writes to the buffer.
	StorageType tensor.Type
}

// An Operand is a value as a step sees it: a view, counted in elements, of a buffer. For an input that is left out the
// type is zero. Buffer is nil for that, for a shape input, for a Prepacked input and for a value with no elements.
type Operand struct {
	ir.View
	Type   tensor.Type
	Buffer *Buffer
	Const  *tensor.Tensor // the contents, if the planner knows them; always set for a shape input
}

// With returns another view of the same buffer.
func (o Operand) With(v ir.View) Operand { return Operand{View: v, Type: o.Type, Buffer: o.Buffer} }

// Info describes the operand to the rules of package ir.
func (o Operand) Info() ir.Info { return ir.Info{Type: o.Type, Shape: o.Shape, Const: o.Const} }

// Infos describes a list of operands.
func Infos(operands []Operand) []ir.Info {
	infos := make([]ir.Info, len(operands))
	for i, o := range operands {
		infos[i] = o.Info()
	}
	return infos
}

// A Layout is a family of views. Each includes those before it. In all of them a view may start at any element of its
// buffer, so that a kernel cannot count on alignment.
type Layout uint8

// The layouts.
const (
	Dense           Layout = iota // row-major with no gaps
	RowStrided                    // the last axis is contiguous, and one stride, at least its length, steps through all others
	InnerContiguous               // the last axis is contiguous, and no stride is negative
	Strided                       // anything; a stride is zero only in an input
	Prepacked                     // no memory: Prepare has taken all it needs from this constant
)

// Admits reports whether a view has this layout.
func (l Layout) Admits(v ir.View) bool {
	last := len(v.Shape) - 1
	switch {
	case l >= Strided || v.Contiguous(0):
		return true
	case l == RowStrided:
		stride, ok := v.MergedStride(0, last)
		return ok && v.Contiguous(last) && stride >= v.Shape[last]
	case l == InnerContiguous:
		for i, d := range v.Shape {
			if d > 1 && v.Strides[i] < 0 {
				return false
			}
		}
		return v.Contiguous(last)
	}
	return false
}

// RowStride returns the distance between the rows of a RowStrided operand.
func (o Operand) RowStride() int {
	if len(o.Shape) == 0 {
		return 1
	}
	stride, _ := o.MergedStride(0, len(o.Shape)-1)
	return max(stride, o.Shape[len(o.Shape)-1])
}
